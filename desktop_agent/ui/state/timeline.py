"""Convert a chat's events to transcript items."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from desktop_agent.core import events
from desktop_agent.core.changes import Receipt
from desktop_agent.core.errors import Missing
from desktop_agent.core.formatting import summarize_changes, truncate_middle

_MAX_DETAIL_CHARS = 20_000  # characters of a step's call, and of its output

type ItemKind = Literal[
    "request", "reply", "thinking", "step", "plan", "progress", "refusal", "correction", "receipt", "notice", "error"
]


@dataclass(eq=False)
class TimelineItem:
    kind: ItemKind
    text: str = ""
    call: str = ""  # a step's raw call
    detail: str = ""  # a step's output
    running: bool = False
    failed: bool = False
    entry: int = 0  # its id in the saved transcript, or 0 if unknown
    attachments: tuple[str, ...] = ()
    receipt: Receipt | None = None
    answer: events.FinalAnswerEvent | None = None
    missing: Missing | None = None
    changed_no_files: bool = False  # an answer whose task changed no file
    is_expanded: bool = False
    edited_text: str | None = None  # a request's new text, while it is being edited
    shows_code: bool = False
    progress: events.ProgressEvent | None = None
    results: list[tuple[str, str]] = field(default_factory=list)  # the path and outcome of each finished item
    is_incomplete: bool = False  # a receipt whose task was stopped, or left something undone or uncertain
    can_continue: bool = False  # a stop notice of a task whose finished items are cached


class Timeline:
    """`changed` is called with each item that is added, modified or removed."""

    def __init__(self, entries: Iterable[tuple[int, events.Entry]] = ()) -> None:
        self.items: list[TimelineItem] = []
        self.changed: Callable[[TimelineItem], object] = lambda item: None
        self._settled_count = 0  # items before this index are final
        for entry_id, entry in entries:
            self.add_event(entry)
            if self.items and not self.items[-1].entry:
                self.items[-1].entry = entry_id
        self.finish_items()

    def add_event(self, event: events.Entry) -> None:
        match event:
            case events.UserEvent(text, attachments):
                self.finish_items()
                self._append_item(TimelineItem("request", text, attachments=attachments))
                self._settled_count = len(self.items)
            case events.TextEvent() | events.ThinkingEvent():
                self._append_text("reply" if isinstance(event, events.TextEvent) else "thinking", event.content)
            case events.StatusEvent():
                self._show_status(event)
            case events.PlanEvent(text):
                self._append_item(TimelineItem("plan", text))
            case events.ProgressEvent():
                self._show_progress(event)
            case events.ToolCallEvent() | events.ToolResultEvent():
                self._show_step(event)
            case events.RefusalEvent():
                self._show_refusal(event)
            case events.ChangesEvent(receipt):
                self._append_item(TimelineItem("receipt", receipt=receipt))
            case events.FinalAnswerEvent() | events.StoppedEvent() | events.ErrorEvent():
                self._show_outcome(event)

    def finish_items(self) -> None:
        """Mark the items of the last task as finished."""
        for item in self.items[self._find_last_index("request") :]:
            if item.running:
                item.running = False
                self.changed(item)
        self._settled_count = len(self.items)

    def get_task_items(self, item: TimelineItem) -> list[TimelineItem]:
        """Return the items of the task that `item` belongs to, starting with its request."""
        index = self.items.index(item)
        starts = [start for start, candidate in enumerate(self.items) if candidate.kind == "request"]
        start = max((start for start in starts if start <= index), default=0)
        return self.items[start : next((end for end in starts if end > index), None)]

    def list_corrections(self, item: TimelineItem) -> list[str]:
        return [candidate.text for candidate in self.get_task_items(item) if candidate.kind == "correction"]

    def prepend(self, items: list[TimelineItem]) -> None:
        self.items[:0] = items
        self._settled_count += len(items)
        for item in items[:1]:
            self.changed(item)

    def remove(self, item: TimelineItem) -> None:
        index = len(self.items) - 1 if self.items[-1] is item else self.items.index(item)
        if index < self._settled_count:
            self._settled_count -= 1
        del self.items[index]
        self.changed(item)

    def _get_open_item(self, kind: ItemKind) -> TimelineItem | None:
        """Return the last item if it has this kind and can still change."""
        return self.items[-1] if len(self.items) > self._settled_count and self.items[-1].kind == kind else None

    def _append_text(self, kind: ItemKind, text: str) -> None:
        if item := self._get_open_item(kind):
            item.text += text
            self.changed(item)
        else:
            self._append_item(TimelineItem(kind, text, running=True))

    def _show_status(self, event: events.StatusEvent) -> None:
        if event.kind == "output" and (step := self._get_open_item("step")):
            step.detail = (step.detail + event.content)[-_MAX_DETAIL_CHARS:]
            self.changed(step)
        elif event.kind == "notice":
            self._append_item(TimelineItem("notice", event.content))
        elif event.kind == "retry":
            self._remove_unsettled(lambda item: item.kind in ("reply", "thinking", "step", "progress"))
        elif event == events.StatusEvent("Thinking"):
            self._settled_count = len(self.items)

    def _show_step(self, event: events.ToolCallEvent | events.ToolResultEvent) -> None:
        if isinstance(event, events.ToolCallEvent):
            call = event.args.get("code") or event.args.get("command")
            call = call or f"{event.tool} {json.dumps(event.args, default=str, ensure_ascii=False)}"
            self._append_item(TimelineItem("step", call=truncate_middle(str(call), _MAX_DETAIL_CHARS), running=True))
            return
        step = self.items[self._find_last_index("step")]
        step.text = event.summary
        step.detail = truncate_middle(event.content, _MAX_DETAIL_CHARS)
        step.running = False
        step.failed = not event.ok
        self.changed(step)

    def _show_progress(self, event: events.ProgressEvent) -> None:
        """One item shows one pass over the files. A count that goes back, or a new total, starts another."""
        item = self.items[self._find_last_index("progress", "request")] if self.items else None
        if not (item and item.progress and item.progress.total == event.total and item.progress.done <= event.done):
            if item:
                item.running = False
                self.changed(item)
            item = TimelineItem("progress")
            self.items.append(item)
        item.progress = event
        item.running = event.done < event.total
        if event.path:
            item.results.append((event.path, event.result))
        self.changed(item)

    def _show_refusal(self, event: events.RefusalEvent) -> None:
        self._withdraw_streamed_answer()
        self._append_item(TimelineItem("refusal", event.summary))
        if event.correction:
            self._append_item(TimelineItem("correction", event.correction))
        self._settled_count = len(self.items)

    def _withdraw_streamed_answer(self) -> None:
        """Text that was streamed as the answer may contradict the real outcome."""
        self._settled_count = self._find_last_index("step", "request")
        self._remove_unsettled(lambda item: item.running and item.kind in ("reply", "step"))

    def _show_outcome(self, event: events.TerminalEvent) -> None:
        self._withdraw_streamed_answer()
        receipt_item = self.items[-1] if self.items and self.items[-1].receipt else None
        if receipt_item:
            receipt_item.is_incomplete = not isinstance(event, events.FinalAnswerEvent) or bool(event.doubts)
            self.changed(receipt_item)
        if isinstance(event, events.FinalAnswerEvent):
            self._show_answer(event, receipt_item)
        elif isinstance(event, events.StoppedEvent):
            self._show_stop(event, receipt_item)
        else:
            self._append_item(TimelineItem("error", event.message, missing=event.missing, failed=True))
        self.finish_items()

    def _show_answer(self, event: events.FinalAnswerEvent, receipt_item: TimelineItem | None) -> None:
        changes = receipt_item.receipt.changes if receipt_item and receipt_item.receipt else ()
        text = event.content.removesuffix(f"\n\n({' '.join(event.doubts)})")  # the card lists the doubts
        if receipt_item and text == f"{summarize_changes(changes, past=True)}.":
            text = ""  # the receipt says the same
            if not (event.citations or event.doubts):
                return
        changed_paths = {change.old_path for change in changes}
        answer = replace(event, sources=tuple(path for path in event.sources if path not in changed_paths))
        self._append_item(TimelineItem("reply", text, answer=answer, changed_no_files=not receipt_item))

    def _show_stop(self, event: events.StoppedEvent, receipt_item: TimelineItem | None) -> None:
        if receipt_item:
            receipt_item.text = event.reason
            self.changed(receipt_item)
        has_plan = (
            bool(self.items) and self.items[self._find_last_index("plan", "progress", "request")].kind != "request"
        )
        self._append_item(
            TimelineItem("notice", event.message, failed=True, can_continue=has_plan and event.reason == "user")
        )

    def _find_last_index(self, *kinds: str) -> int:
        return next((index for index in range(len(self.items) - 1, -1, -1) if self.items[index].kind in kinds), 0)

    def _remove_unsettled(self, predicate: Callable[[TimelineItem], bool]) -> None:
        for item in filter(predicate, self.items[self._settled_count :]):
            self.remove(item)

    def _append_item(self, item: TimelineItem) -> None:
        self.items.append(item)
        self.changed(item)
