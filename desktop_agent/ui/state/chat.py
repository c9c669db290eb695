"""The view model of one chat: its transcript items and its commands."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from desktop_agent.api import Agent, Data
from desktop_agent.api.resend import Rewind
from desktop_agent.config import Config
from desktop_agent.core import events
from desktop_agent.core.changes import Receipt
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.decisions import Decision, Request, reviews_records
from desktop_agent.core.errors import AgentError, ConflictError, SetupError
from desktop_agent.core.events import UserEvent
from desktop_agent.core.formatting import summarize_changes
from desktop_agent.ui.i18n import get_catalog, tr, tr_plural, translate_message
from desktop_agent.ui.state import pasted
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.state.timeline import Timeline, TimelineItem

Choose = Callable[..., Awaitable[str | None]]  # (title, text, *options) -> the chosen option
Confirm = Callable[["Chat", Request], Awaitable[Decision]]
_WARM_SECONDS = 25 * 60
_PAGE_TASKS = 15
_SEARCH_PAGE_TASKS = 200


@dataclass(frozen=True)
class ChatServices:
    """The services that all chats of a window share."""

    data: Data
    tasks: BackgroundTasks
    config: Callable[[], Config]
    choose: Choose
    confirm: Confirm


class Chat(QObject):
    changed = Signal(object)  # the changed Item
    state_changed = Signal()
    workspace_changed = Signal()
    unsent_changed = Signal()  # not emitted for typing
    task_ended = Signal(object, object)  # the chat, and its TerminalEvent or None
    agent: Agent
    id: str

    def __init__(self, services: ChatServices) -> None:
        super().__init__()
        self._services = services
        self._tasks = services.tasks
        self._ask_choice = services.choose
        self._transcripts = services.data.sessions.transcripts
        self._timeline = Timeline()
        self.previous_page_cursor: int | None = None  # the entry before which more pages exist
        self.queue: list[UserEvent] = []
        self.unsent = UserEvent("")
        self.status = ""
        self.started_at = 0.0
        self.awaits_approval = self.has_stale_config = False
        self._pending_corrections: list[str] = []  # of a resent request; each answers one review in turn
        self._last_correction = ""
        self._run_task: asyncio.Task[object] | None = None
        self._is_streaming = False
        self._warmed_at = -float(_WARM_SECONDS)
        self._reconfigure_lock = asyncio.Lock()
        self._load_lock = asyncio.Lock()
        self._save_lock = asyncio.Lock()
        self._save_timer: asyncio.TimerHandle | None = None

    @property
    def items(self) -> list[TimelineItem]:
        return self._timeline.items

    @property
    def running(self) -> bool:
        return self._run_task is not None

    @property
    def has_corrections(self) -> bool:
        """Whether the user has corrected a draft of the running task."""
        return self.running and bool(self._timeline.list_corrections(self.items[-1]))

    async def load(self, session: str | None, workspace: str | Path | None) -> None:
        def read() -> None:
            with _as_setup_error():
                config = replace(self._services.config(), workspace=workspace)
                self.agent = Agent(config=config, session=session, ask_with=self._request_approval)
            self.id = self.agent.session.id
            page = self._transcripts.page(self.id, _PAGE_TASKS)
            self._timeline = Timeline(page.entries)
            self.previous_page_cursor = page.earlier
            self.unsent = self._services.data.sessions.get_unsent(self._unsent_key)

        await await_shielded(asyncio.to_thread(read))
        self._timeline.changed = self.changed.emit

    async def load_earlier(self, until_entry: int = 0) -> None:
        """Load one earlier page, or all pages back to the entry `down_to`."""
        async with self._load_lock:
            while self.previous_page_cursor and (not until_entry or until_entry < self.previous_page_cursor):
                page = await asyncio.to_thread(
                    self._transcripts.page,
                    self.id,
                    _SEARCH_PAGE_TASKS if until_entry else _PAGE_TASKS,
                    self.previous_page_cursor,
                )
                self.previous_page_cursor = page.earlier
                self._timeline.prepend(Timeline(page.entries).items)
                if not until_entry:
                    break

    async def close(self) -> None:
        await self.stop_and_wait()
        await self.save_unsent()
        await asyncio.to_thread(self.agent.close)

    def send(self, text: str, attachments: Sequence[str] = ()) -> None:
        """Start a run, or queue the message if one is in progress."""
        message = UserEvent(text, tuple(attachments))
        if self.running:
            self.queue.append(message)
            self.state_changed.emit()
        else:
            self._timeline.add_event(message)
            self._start_run(self._run(self.items[-1]))

    def send_unsent(self) -> None:
        message = self.unsent
        self.unsent = UserEvent("")
        self._tasks.start(self._save_unsent(self._unsent_key))
        self.unsent_changed.emit()
        self.send(message.content.strip(), message.attachments)

    def resend(self, item: TimelineItem, text: str | None = None) -> None:
        """Replace the task that `item` belongs to, and all later ones. Without `text`, its corrections are kept."""
        self._resend(item, text, [] if text else self._timeline.list_corrections(item))

    def unqueue_messages(self, messages: Sequence[UserEvent]) -> None:
        """Move `messages` from the queue back to the composer."""
        self.queue = [queued for queued in self.queue if all(queued is not message for message in messages)]
        parts = [*messages, self.unsent]
        attachments = dict.fromkeys(path for part in parts for path in part.attachments)
        self.set_unsent("\n\n".join(part.content for part in parts if part.content), [*attachments])
        self.unsent_changed.emit()
        self.state_changed.emit()

    def stop(self) -> None:
        if self._is_streaming:
            self.agent.stop()
        elif self._run_task:
            self._run_task.cancel()
        if self.running:
            self._set_status(tr("Stopping"))

    async def stop_and_wait(self) -> None:
        if run := self._run_task:
            self.stop()
            await asyncio.wait([run])

    def set_unsent(self, text: str, attachments: Sequence[str]) -> None:
        self.unsent = UserEvent(text, tuple(attachments))
        if not self._save_timer:
            self._save_timer = asyncio.get_running_loop().call_later(1, lambda: self._tasks.start(self.save_unsent()))

    async def save_unsent(self) -> None:
        if self._save_timer:
            self._save_timer.cancel()
            self._save_timer = None
            await self._save_unsent(self._unsent_key)

    def warm_model(self) -> None:
        async def warm_silently() -> None:
            with contextlib.suppress(AgentError):  # the next run reports it
                await self.agent.warm()

        if not (self.running or self.has_stale_config) and time.monotonic() - self._warmed_at > _WARM_SECONDS:
            self._warmed_at = time.monotonic()
            self._tasks.start(warm_silently())

    async def apply_settings(self) -> None:
        """Reconfigure the agent if the settings have changed."""
        async with self._reconfigure_lock:
            while self.has_stale_config and not self._is_streaming:
                self.has_stale_config = False
                try:
                    with _as_setup_error():
                        await await_shielded(asyncio.to_thread(self.agent.reconfigure, self._services.config()))
                except BaseException:
                    self.has_stale_config = True
                    raise
                self._warmed_at = -float(_WARM_SECONDS)

    async def undo(self, receipt_id: int, files: Sequence[str] | None = None) -> bool:
        """Return False if the user cancels after a conflict."""
        try:
            await asyncio.to_thread(self.agent.undo, files, errand=receipt_id)
        except ConflictError as conflict:
            undo_later_option = tr_plural(
                "Undo {count:,} later task first", "Undo {count:,} later tasks first", len(conflict.later)
            )
            options = [tr("Undo only the other files")]
            if conflict.later:
                options.insert(0, undo_later_option)
            if not (
                choice := await self._ask_choice(
                    tr("This cannot be undone as it stands"), translate_message(conflict), *options
                )
            ):
                return False
            with_later = choice == undo_later_option
            await asyncio.to_thread(
                self.agent.undo, files, errand=receipt_id, with_later=with_later, skip_conflicts=not with_later
            )
        finally:
            await self.refresh_receipts()
        return True

    async def redo(self, receipt_id: int, files: Sequence[str] | None = None) -> None:
        await asyncio.to_thread(self.agent.redo, files, errand=receipt_id)
        await self.refresh_receipts()

    async def apply_draft(self, receipt_id: int) -> None:
        """A correction in words resends the draft's request."""
        self._last_correction = ""
        try:
            await self.agent.keep_draft(receipt_id)
        except ConflictError as conflict:
            if await self._ask_choice(
                tr("Some files are in the way"), translate_message(conflict), tr("Change only the other files")
            ):
                await self.agent.keep_draft(receipt_id, skip_conflicts=True)
        await self.refresh_receipts()
        item = next((item for item in self.items if item.receipt and item.receipt.id == receipt_id), None)
        if self._last_correction and item:
            self._resend(item, None, [*self._timeline.list_corrections(item), self._last_correction])

    async def discard_draft(self, receipt_id: int) -> None:
        await asyncio.to_thread(self.agent.discard_draft, receipt_id)
        await self.refresh_receipts()

    async def refresh_receipts(self) -> None:
        receipt_items = [item for item in self.items if item.receipt]
        current = {receipt.id: receipt for receipt in await asyncio.to_thread(self.agent.history)}
        for item in receipt_items:
            assert item.receipt
            if receipt := current.get(item.receipt.id):
                item.receipt = receipt
                self.changed.emit(item)
            elif item in self.items:
                self._timeline.remove(item)
        self.workspace_changed.emit()

    @property
    def _unsent_key(self) -> str:
        return self.id if self.items else ""

    async def _save_unsent(self, key: str) -> None:
        unsent = self.unsent
        async with self._save_lock:
            await await_shielded(asyncio.to_thread(self._services.data.sessions.save_unsent, key, unsent))

    @reviews_records
    async def _request_approval(self, request: Request) -> Decision:
        if self._pending_corrections and not request.act:
            return Decision.refuse(self._pending_corrections.pop(0))
        self.awaits_approval = True
        self.state_changed.emit()
        try:
            decision = await self._services.confirm(self, request)
            self._last_correction = decision.reason
            return decision
        finally:
            self.awaits_approval = False
            self.state_changed.emit()

    def _resend(self, item: TimelineItem, text: str | None, corrections: Sequence[str]) -> None:
        if not self.running:
            request = self._timeline.get_task_items(item)[0]
            self._start_run(self._replace_request(request, text or request.text, corrections))

    def _start_run(self, run: Coroutine[Any, Any, events.TerminalEvent | None]) -> None:
        def finish(task: asyncio.Task[object]) -> None:
            outcome = None if task.cancelled() or task.exception() else task.result()
            self._run_task = None
            self._warmed_at = time.monotonic()
            if task.cancelled() and self.items and self.items[-1].kind == "request":
                self._timeline.add_event(events.StoppedEvent("user", tr("Stopped. Nothing was changed.")))
            self._timeline.finish_items()
            if self.queue and isinstance(outcome, events.FinalAnswerEvent):
                next_message = self.queue.pop(0)
                return self.send(next_message.content, next_message.attachments)
            if self.queue:  # queued messages assume that the task succeeded
                self.unqueue_messages(self.queue)
            self._set_status("")
            return self.task_ended.emit(self, outcome)

        self._run_task = self._tasks.start(run)
        self.started_at = time.monotonic()
        self._run_task.add_done_callback(finish)
        self._set_status(tr("Starting"))

    async def _run(self, request: TimelineItem) -> events.TerminalEvent:
        try:
            previous = await asyncio.to_thread(self._transcripts.get_last_request_id, self.id)
            request.attachments = await asyncio.to_thread(pasted.move_to_chat, self.id, request.attachments)
            await self.apply_settings()  # last, so that no reconfiguration starts before the run
        except SetupError as error:
            self._timeline.add_event(failure := events.ErrorEvent(str(error), error.missing))
            return failure
        self._is_streaming = True
        try:
            async with contextlib.aclosing(self.agent.astream(request.text, request.attachments)) as stream:
                async for event in stream:
                    self._handle_event(event)
            saved = await asyncio.to_thread(self._transcripts.get_last_request_id, self.id)
        finally:
            self._is_streaming = False
        request.entry = saved if saved > previous else 0
        assert isinstance(event, events.TerminalEvent)
        return event

    async def _replace_request(
        self, request: TimelineItem, text: str, corrections: Sequence[str]
    ) -> events.TerminalEvent | None:
        later = self.items[self.items.index(request) :]
        requests = [item for item in later if item.kind == "request"]
        first_entry = next((item.entry for item in requests if item.entry), 0)
        rewind = Rewind(first_entry, [item.receipt for item in later if item.receipt])
        if not await self._confirm_replacement(rewind.applied_receipts, len(requests) - 1):
            return None
        await await_shielded(asyncio.to_thread(rewind.apply, self.agent, self._services.data))
        for item in reversed(self.items[self.items.index(request) :]):
            self._timeline.remove(item)
        self._timeline.add_event(UserEvent(text, request.attachments))
        self._pending_corrections = list(corrections)
        try:
            return await self._run(self.items[-1])
        finally:
            # Corrections that no review has used become follow-up messages.
            self.queue[:0] = map(UserEvent, self._pending_corrections)
            self._pending_corrections = []

    async def _confirm_replacement(self, applied_receipts: Sequence[Receipt], later_request_count: int) -> bool:
        if not (applied_receipts or later_request_count):
            return True
        lines = [tr("This message, its answer and everything after it will be replaced.")]
        undo = tr("Undo and send")
        options = [tr("Send")]
        if applied_receipts:
            summary = summarize_changes(
                [change for receipt in applied_receipts for change in receipt.standing], get_catalog(), past=True
            )
            lines.append(tr("Since then: {changes}. Should that be undone first?", changes=summary))
            options = [tr("Keep the changes and send"), undo]
        self._set_status(tr("Waiting for your answer"))
        choice = await self._ask_choice(tr("Send this again?"), "\n\n".join(lines), *options)
        if choice == undo:
            for receipt in applied_receipts:
                if not await self.undo(receipt.id):
                    return False
        return bool(choice)

    def _handle_event(self, event: events.Event) -> None:
        self._timeline.add_event(event)
        match event:
            case events.StatusEvent(text, "waiting" | "retry"):
                self._set_status(translate_message(text))
            case events.TextEvent():
                self._set_status(tr("Writing"))
            case events.ToolCallEvent(tool):
                self._set_status(_describe_tool(tool))
            case events.ConfirmEvent():
                self._set_status(tr("Waiting for your answer"))
            case events.PlanEvent() | events.ProgressEvent():
                self._set_status(tr("Working"))
            case events.ChangesEvent():
                self.workspace_changed.emit()

    def _set_status(self, status: str) -> None:
        if status != self.status:
            self.status = status
            self.state_changed.emit()


@contextlib.contextmanager
def _as_setup_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # an invalid saved setting
        raise SetupError(str(error)) from error


def _describe_tool(tool: str) -> str:
    return {
        "list_files": tr("Looking through the folder"),
        "read_file": tr("Reading"),
        "search_files": tr("Searching your files"),
        "search_web": tr("Searching the web"),
        "fetch_url": tr("Reading a web page"),
        "execute_command": tr("Running a command on a draft"),
        "execute_code": tr("Running code on a draft"),
    }.get(tool, tr("Working"))
