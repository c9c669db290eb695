"""Events in a terminal: the answer on stdout, and all else on stderr."""

import dataclasses
import json
import sys
from typing import Any

from desktop_agent.core import events, formatting
from desktop_agent.core.changes import Change, Receipt, get_visible_changes
from desktop_agent.core.messages import OnProgress, Progress
from desktop_agent.terminal.console import print_message
from desktop_agent.terminal.evidence import describe_citation
from desktop_agent.terminal.progress import ProgressBar

_MAX_CITATIONS = 20


class EventPrinter:
    def __init__(self, as_json: bool) -> None:  # noqa: FBT001
        self._as_json = as_json
        self._receipt: Receipt | None = None  # printed with the terminal event, which says whether it is complete
        self._progress_bar = ProgressBar()

    def show_error(self, message: str) -> None:
        self.show_event(events.ErrorEvent(message))

    def show_event(self, event: events.Event) -> None:
        if self._as_json:
            print(json.dumps({"type": type(event).__name__, **_to_json(event)}, default=_to_json), flush=True)
            return
        if isinstance(event, events.ProgressEvent):
            self._progress_bar.update(event)
            return
        self._progress_bar.clear()
        match event:
            case events.StatusEvent():
                _show_status(event)
            case events.PlanEvent(content):
                print_message(content, "bold")
            case events.ToolResultEvent():
                print_message(f"· {event.summary}", "dim")
            case events.RefusalEvent(summary):
                print_message(f"Refused: {summary}", "yellow")
            case events.ChangesEvent(receipt):
                self._receipt = receipt
            case events.FinalAnswerEvent() | events.StoppedEvent() | events.ErrorEvent():
                self._show_outcome(event)

    def _show_outcome(self, event: events.TerminalEvent) -> None:
        is_answer = isinstance(event, events.FinalAnswerEvent)
        if self._receipt:
            show_receipt(self._receipt, is_complete=isinstance(event, events.FinalAnswerEvent) and not event.doubts)
        elif is_answer:
            print_message("No files changed.", "dim")
        self._receipt = None
        if isinstance(event, events.FinalAnswerEvent):
            _show_answer(event)
        else:
            print_message(event.message, "red")


def _show_status(event: events.StatusEvent) -> None:
    if event.kind == "output":
        print(formatting.escape_invisible(event.content), end="", file=sys.stderr, flush=True)
    elif event.kind == "notice":
        print_message(event.content, "yellow")
    elif event.content != "Thinking":
        print_message(f"{event.content}…", "dim")


def _show_answer(event: events.FinalAnswerEvent) -> None:
    answer = "\n".join([event.content, *(f"- {choice}" for choice in event.choices)])
    print(formatting.escape_invisible(answer) if sys.stdout.isatty() else answer, flush=True)
    citations = list(dict.fromkeys(event.citations))
    for citation in citations[:_MAX_CITATIONS]:
        print_message(f"  {describe_citation(citation)}", "dim")
    if len(citations) > _MAX_CITATIONS:
        print_message(
            f"  … and {formatting.format_count(len(citations) - _MAX_CITATIONS, 'more source')}; --json has all", "dim"
        )
    if len(event.sources) > 1:
        print_message(
            f"Read {len(event.sources):,} files: {formatting.truncate_middle(', '.join(event.sources), 300)}", "dim"
        )


def show_receipt(receipt: Receipt, *, is_complete: bool = True) -> None:
    if receipt.landed:
        for change in get_visible_changes(receipt.changes):
            description = formatting.describe_change(change, past=True)
            if is_complete:
                print_message(f"✓ {description}", "green")
            else:
                print_message(f"· {description}")
    elif receipt.changes:
        print_message(
            f"Not done: {formatting.summarize_changes(receipt.changes)}. "
            "The window offers this draft to keep or discard.",
            "yellow",
        )
    for act in receipt.outside:
        print_message(f"Cannot be undone: {act}", "yellow")


def create_progress_printer() -> OnProgress:
    """Return a callback that prints each phase, and each tenth of a download."""
    previous_step: tuple[str, int] | None = None

    def show(progress: Progress) -> None:
        nonlocal previous_step
        step = progress.text, progress.done * 10 // progress.total if progress.total else -1
        if step != previous_step:
            previous_step = step
            print_message(formatting.format_progress(progress))

    return show


def _to_json(value: object) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
        return fields | ({"kind": value.kind} if isinstance(value, Change) else {})
    return list(value) if isinstance(value, frozenset) else str(value)
