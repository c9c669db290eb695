"""`Agent`: one chat with one model about one workspace."""

import asyncio
import contextlib
import inspect
import logging
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from desktop_agent import terminal
from desktop_agent.agent.conversation import Conversation
from desktop_agent.api.chat import SavedChat
from desktop_agent.api.execution_config import ExecutionConfig
from desktop_agent.api.mounts import Attachments
from desktop_agent.api.turn import TaskHooks, Turn
from desktop_agent.config import Config
from desktop_agent.core import blocking, formatting
from desktop_agent.core.changes import Dependencies, Receipt
from desktop_agent.core.concurrency import await_if_needed, await_shielded
from desktop_agent.core.decisions import Confirmer, Request
from desktop_agent.core.errors import AgentError, LandingError, RunStopped, SetupError
from desktop_agent.core.events import (
    Emit,
    ErrorEvent,
    Event,
    FinalAnswerEvent,
    StatusEvent,
    StoppedEvent,
    TerminalEvent,
    UserEvent,
)
from desktop_agent.core.evidence import Record
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.execution.tool_place import ManagedRuntime, ToolPlace
from desktop_agent.places.provider import ComputeError
from desktop_agent.tools.registry import resolve_tools

if TYPE_CHECKING:
    from desktop_agent.api.runner import TaskRunner

log = logging.getLogger(__name__)
_SYSTEM = "You are a helpful assistant who does tasks on the user's files. Answer briefly, in the user's language."
_DEFAULTS = Config(system=_SYSTEM, limits=ResourceLimits(), max_steps=20)
_STOPPED = StoppedEvent("user", "Stopped. Nothing was changed.")


class Agent(SavedChat):
    """The keywords are the fields of `Config`, and override it. `session` resumes a saved chat.

    `ask_with` replaces the terminal as the confirmer; `confirm` still decides when it is called.
    """

    def __init__(
        self,
        *,
        config: Config | None = None,
        session: str | None = None,
        ask_with: Confirmer | None = None,
        hooks: TaskHooks | None = None,
        **keywords: Any,
    ) -> None:
        explicit = Config(**keywords).with_defaults(config or Config())
        resolved = _resolve_config(explicit)
        self._hooks = hooks or TaskHooks()
        self.tools = resolve_tools(resolved.tools)
        if hooks:  # Iterating imports every tool, which would delay the window's start.
            self.tools = {name: tool for name, tool in self.tools.items() if hooks.is_tool_offered(tool)}
        super().__init__(resolved.workspace, session, resolved.name)
        self._execution = ExecutionConfig(explicit, resolved, self.workspace, self.tools, can_ask=ask_with is not None)
        self._conversation = Conversation(self._data.sessions, self._id)
        self._ask_with = ask_with
        self._runner: TaskRunner | None = None
        self._config_lock = threading.Lock()
        self._stop: Callable[[], object] | None = None
        self.standing: set[str] = set()

    @property
    def config(self) -> Config:
        return self._execution.config

    @property
    def runtime(self) -> ManagedRuntime | None:
        return self._execution.runtime

    @property
    def tool_place(self) -> ToolPlace:
        return self._execution.tool_place

    def reconfigure(self, config: Config) -> None:
        """Between runs, apply `config` and the current settings. The workspace and the tools are kept.

        So are a container and MCP servers, unless the change affects them.
        """
        self._require_idle()
        explicit = replace(config, workspace=self.config.workspace, tools=self.config.tools)
        with self._config_lock:
            self._execution = self._execution.create_successor(explicit, _resolve_config(explicit))
            if self._runner:
                self._runner.reconfigure(self._execution)

    def run(self, task: str, attachments: Attachments = ()) -> str:
        """Return the answer, or raise `RunStopped` or another `AgentError`. Outside attachments are read-only."""
        *_, terminal_event = (event for event in self.stream(task, attachments) if isinstance(event, TerminalEvent))
        return _get_answer_or_raise(terminal_event)

    async def arun(self, task: str, attachments: Attachments = ()) -> str:
        async with contextlib.aclosing(self.astream(task, attachments)) as events:
            terminal_events = [event async for event in events if isinstance(event, TerminalEvent)]
        return _get_answer_or_raise(terminal_events[0])

    def stream(self, task: str, attachments: Attachments = ()) -> Generator[Event]:
        return blocking.iterate_sync(
            lambda call_in_caller: self._stream_events(task, attachments, self._get_confirmer(call_in_caller))
        )

    def astream(self, task: str, attachments: Attachments = ()) -> AsyncGenerator[Event]:
        return self._stream_events(task, attachments, self._get_confirmer(None))

    def stop(self) -> None:
        """End the run in progress. It may be called from any thread."""
        if stop := self._stop:
            with contextlib.suppress(RuntimeError):  # its loop has closed
                stop()

    def adopt_tool_place(self, place: ToolPlace) -> bool:
        """Join a team's place, unless this agent was given one of its own or has joined one before."""
        return self._execution.adopt_place(place)

    async def prepare(self) -> ModelCapabilities:
        """Find the server and the model. A run does this by itself."""
        return (await (await self._get_runner()).prepare_model()).capabilities

    async def warm(self) -> None:
        """Load the model and its fixed prompt, so that the next run starts at once."""
        await (await self._get_runner()).warm_model()

    async def keep_draft(
        self,
        errand: int,
        skip_conflicts: bool = False,  # noqa: FBT001, FBT002
        *,
        records: Sequence[Record] = (),
    ) -> Receipt:
        """Request approval for the draft of the task with id `errand`, and apply it. A refused draft is kept."""
        turn = await self._make_turn(self._get_confirmer(None), lambda event: None)
        draft = await asyncio.to_thread(turn.history.get_receipt, errand)
        changes = list(draft.changes)
        if skip_conflicts:
            changes = Dependencies(changes).exclude_changes(
                await asyncio.to_thread(turn.history.check_conflicts, draft, changes)
            )
            if not changes:
                raise LandingError("Every change of this task is in conflict, so there is nothing else to apply.")
        try:
            gate = (await self._get_runner()).build_gate(turn)
            allowed = (await gate.review_changes(draft, changes, (), records=records)).allowed
        except OSError as error:
            cause = error.strerror or error
            raise LandingError(f"Nothing was changed: {cause}. Free some disk space, then Retry.") from error
        if allowed:
            draft = await await_shielded(gate.apply_changes(draft, allowed))
            note = f"The user kept the draft: {formatting.summarize_changes(allowed, past=True)}."
            with contextlib.suppress(OSError, SetupError):  # the changes are applied, even if the disk is now full
                await asyncio.to_thread(self._append_note, errand, note)
        return draft

    def sandbox(self) -> str | None:
        """The sandbox that commands really get, or None."""
        return self._execution.get_sandbox_name(self._mounts.build_path_policy())

    def where_does_it_run(self) -> str:
        if self.runtime:
            return self._execution.describe_runtime()
        try:
            model = blocking.run_sync(self.prepare)
            lines = [f"Model: {model.name}, {model.location}"]
        except AgentError as error:
            lines = [f"Model: none. {error}"]
        tools = self._runner.setup.tools if self._runner and self._runner.setup else self.tools
        return "\n".join([*lines, *self._execution.describe_locations(self._mounts.build_path_policy(), tools)])

    def close(self) -> None:
        self.stop()
        if self._runner:
            self._runner.close()
        self._execution.close()
        super().close()

    async def _get_runner(self) -> TaskRunner:
        def load_runner() -> TaskRunner:
            from desktop_agent.api.runner import TaskRunner

            with self._config_lock:
                self._runner = self._runner or TaskRunner(
                    self._mounts, self._conversation, self._audit, self._execution
                )
                return self._runner

        return self._runner or await asyncio.to_thread(load_runner)

    async def _make_turn(self, confirmer: Confirmer | None, emit: Emit) -> Turn:
        return Turn(await asyncio.to_thread(lambda: self._history), confirmer, self.standing, emit)

    def _require_idle(self) -> None:
        if self._stop:
            raise RuntimeError("This agent is already running. Wait for it, stop it, or use another agent.")

    def _get_confirmer(self, call_in_caller: blocking.CallInCallerThread | None) -> Confirmer | None:
        confirm = self.config.confirm
        confirmer = (
            confirm
            if callable(confirm)
            else self._ask_with or (terminal.request_decision if confirm and terminal.can_ask() else None)
        )
        if confirmer is None or call_in_caller is None or inspect.iscoroutinefunction(confirmer):
            return confirmer

        @wraps(confirmer)  # keeps the mark of `reviews_records`
        async def confirm_in_caller_thread(request: Request) -> Any:
            return await await_if_needed(await call_in_caller(partial(confirmer, request)))

        return confirm_in_caller_thread

    async def _stream_events(
        self, task: str, attachments: Attachments, confirmer: Confirmer | None
    ) -> AsyncGenerator[Event]:
        self._require_idle()
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        run = asyncio.create_task(self._run_to_terminal_event(task, attachments, confirmer, events.put_nowait))
        run.add_done_callback(lambda _: events.put_nowait(None))
        self._stop = partial(asyncio.get_running_loop().call_soon_threadsafe, run.cancel)
        try:
            while event := await events.get():
                yield event
        finally:
            run.cancel()
            await await_shielded(asyncio.wait([run]))
            self._stop = None
        yield _STOPPED if run.cancelled() else run.result()

    async def _run_to_terminal_event(
        self, task: str, attachments: Attachments, confirmer: Confirmer | None, emit: Emit
    ) -> TerminalEvent:
        terminal_event: TerminalEvent
        try:
            terminal_event = await self._run_task(task, attachments, confirmer, emit)
        except asyncio.CancelledError:
            terminal_event = _STOPPED
        except RunStopped as stopped:
            terminal_event = StoppedEvent(stopped.reason, str(stopped))
        except ComputeError as error:
            terminal_event = ErrorEvent(str(error), "place")
        except AgentError as error:
            terminal_event = ErrorEvent(str(error), error.missing if isinstance(error, SetupError) else None)
        except OSError as error:
            log.exception("A file operation failed")
            terminal_event = ErrorEvent(
                f"{error}. Check the disk's free space and the folder's permissions, then try again."
            )
        self._conversation.add_entry(terminal_event)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self._conversation.save()
        except AgentError as error:
            emit(StatusEvent(str(error), "notice"))
        return terminal_event

    async def _run_task(
        self, task: str, attachments: Attachments, confirmer: Confirmer | None, emit: Emit
    ) -> FinalAnswerEvent:
        if not task.strip():
            raise SetupError("The request is empty. Say what should be done.")
        await await_shielded(asyncio.to_thread(self._conversation.start_task, task, str(self.workspace)))
        self._conversation.add_entry(UserEvent(task, tuple(map(str, attachments))))
        await self._conversation.save()
        if self.runtime:
            return await self._execution.delegate_task(task, attachments, self._conversation)
        return await (await self._get_runner()).run_task(
            task, attachments, self._hooks, await self._make_turn(confirmer, emit)
        )


def _resolve_config(explicit: Config) -> Config:
    resolved = explicit.resolve_defaults().with_defaults(_DEFAULTS)
    if (resolved.max_steps or 0) < 1:
        raise ValueError(f"max_steps must be at least 1, got {resolved.max_steps!r}")
    if not (callable(resolved.confirm) or resolved.confirm in (True, False, "always")):
        raise ValueError(f'confirm is {resolved.confirm!r}. Use True, False, "always" or a function.')
    return resolved


def _get_answer_or_raise(terminal_event: TerminalEvent) -> str:
    match terminal_event:
        case FinalAnswerEvent():
            return terminal_event.content
        case StoppedEvent():
            raise RunStopped(terminal_event.reason, terminal_event.message)
    if terminal_event.missing == "place":
        raise ComputeError(terminal_event.message)
    raise (
        SetupError(terminal_event.message, terminal_event.missing)
        if terminal_event.missing
        else AgentError(terminal_event.message)
    )
