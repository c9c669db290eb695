"""One run of a routine, through an ordinary agent, so that the draft, gate, sandbox, audit log and undo all apply."""

import asyncio
import contextlib
import inspect
import os
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Literal

from desktop_agent.api.agent import Agent
from desktop_agent.api.data import Data
from desktop_agent.api.turn import TaskHooks
from desktop_agent.config import Config
from desktop_agent.core import events, formatting
from desktop_agent.core.changes import Receipt
from desktop_agent.core.concurrency import await_if_needed, await_shielded
from desktop_agent.core.decisions import Confirmer, Decision, Request, describe_doubts
from desktop_agent.core.errors import AgentError, SetupError
from desktop_agent.core.evidence import Record
from desktop_agent.routines.parameters import ParameterBinder
from desktop_agent.routines.plan import is_query, queries_model
from desktop_agent.routines.recorder import EXECUTION_TOOLS, READ_TOOLS, WRITE_TOOLS
from desktop_agent.routines.replay import NullModel, ReplayStrategy
from desktop_agent.routines.replay_workspace import ReplayWorkspace
from desktop_agent.routines.routine import Routine, Run
from desktop_agent.tools.base import Context, Effect, Tool
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.draft import Draft

ConfirmerOption = Confirmer | Literal[False] | None  # False never asks, as `confirm=False`; None is an unattended run
_MAX_LISTED_DOUBTS = 3


class Runner:
    def __init__(
        self, routine: Routine, run: Run, today: date, settle_seconds: float, ask_with: ConfirmerOption
    ) -> None:
        self._routine = routine
        self._run = run
        self._settle_seconds = settle_seconds
        self._ask_with = ask_with
        self._new_file = run.files[0] if run.files and routine.takes_a_file else None
        self._binder = ParameterBinder(routine.blanks, today, self._new_file)
        self._workspace: ReplayWorkspace | None = None
        self._recipe = routine.recipe if run.replayed else None
        self._records: tuple[Record, ...] = ()
        self._blocked_message = ""

    async def execute_run(self, config: Config, data: Data) -> Run:
        try:
            agent = await await_shielded(asyncio.to_thread(self._build_agent, config, data))
            async with agent:
                return await self._run_task(agent)
        except (AgentError, ValueError) as error:
            return self._build_stopped_run(str(error))

    def _build_agent(self, config: Config, data: Data) -> Agent:
        routine = self._routine
        replaced = {blank.was for blank in routine.blanks if self._new_file and blank.means == "the new file"}
        folders = [mount for mount in routine.folders if mount.name not in replaced]
        for path in (routine.workspace, *(mount.path for mount in folders)):
            if not os.path.exists(path):
                raise SetupError(f"{path} is gone. Put it back, or save the routine anew.")
        ask = None if self._ask_with is False else self._confirm
        config = replace(config, workspace=routine.workspace, confirm=ask or False)
        if self._recipe:
            if mismatched := [
                original_path
                for original_path in replaced
                if get_suffix(original_path) != get_suffix(self._new_file or "")
            ]:
                raise SetupError(
                    f"{self._new_file} is another kind of file than {mismatched[0]}, which the steps were for."
                )
            config = replace(
                config, tools=[*READ_TOOLS, *WRITE_TOOLS, *EXECUTION_TOOLS], max_steps=len(self._recipe.steps) + 1
            )
            if not any(map(queries_model, self._recipe.steps)):
                config = replace(config, model=NullModel())
        data.sessions.start_session(self._run.id, routine.name, routine.workspace)
        data.sessions.set_folders(self._run.id, folders)
        build_strategy = partial(ReplayStrategy, self._recipe, self._binder, self._run.files) if self._recipe else None
        hooks = TaskHooks(self._build_workspace, build_strategy, self._is_tool_offered)
        # With `ask_with`, sending the workspace to a cloud model needs consent.
        return Agent(config=config, session=self._run.id, ask_with=ask, hooks=hooks)

    def _is_tool_offered(self, tool: Tool) -> bool:
        """An unattended run gets no tool that has external effects without asking."""
        acts_without_asking = tool.effect is Effect.OUTSIDE and not tool.asks and Context not in tool.injected.values()
        return self._ask_with is not None or not acts_without_asking

    def _build_workspace(self, draft: Draft) -> ReplayWorkspace:
        self._workspace = ReplayWorkspace(draft, self._settle_seconds)
        return self._workspace

    async def _confirm(self, request: Request) -> Decision | bool:
        is_lossless = all(change.kind in ("move", "create") and not change.rewrites for change in request.changes)
        changed_paths = {change.old_path for change in request.changes}
        self._records = tuple(record for record in request.records if record.path in changed_paths)
        is_uncertain = any(record.is_uncertain for record in self._records)
        if self._routine.may_move and is_lossless and not (request.act or request.warnings or is_uncertain):
            return Decision.allow()
        if ask := self._ask_with:
            answer = ask(request) if inspect.iscoroutinefunction(ask) else await asyncio.to_thread(ask, request)
            return await await_if_needed(answer)
        if not request.act:
            return Decision.postpone()
        self._blocked_message = f"It has to ask you first: “{request.act}” Choose Run now to answer."
        if self._workspace:
            self._workspace.problem = self._blocked_message
        return Decision.refuse("Nobody is there to ask. Stop here.")

    async def _run_task(self, agent: Agent) -> Run:
        receipt = None
        attached = () if self._recipe or self._new_file else self._run.files
        async with contextlib.aclosing(agent.astream(self._binder.bind_text(self._routine.task), attached)) as stream:
            async for event in stream:
                if isinstance(event, events.ChangesEvent):
                    receipt = event.receipt
        assert isinstance(event, events.TerminalEvent)
        if isinstance(event, events.FinalAnswerEvent) and not event.choices:
            return self._build_done_run(event, receipt)
        if isinstance(event, events.StoppedEvent) and event.reason == "waiting" and receipt:
            doubts = [f" {record.path}: {describe_doubts(record)}." for record in self._records if record.is_uncertain]
            question = f"{formatting.summarize_changes(receipt.changes)}?"
            message = "".join([question, *doubts[:_MAX_LISTED_DOUBTS], self._describe_skipped()])
            return replace(
                self._run, state="waiting", message=message, errand=receipt.id, in_inbox=True, records=self._records
            )
        if receipt and not receipt.landed and not receipt.outside:
            await asyncio.to_thread(agent.discard_draft, receipt.id)
        if isinstance(event, events.FinalAnswerEvent):
            return self._build_stopped_run(
                f"The model had a question: “{event.content}” Put the answer in the request."
            )
        was_refused = bool(self._ask_with) and isinstance(event, events.StoppedEvent) and event.reason == "refused"
        return replace(self._build_stopped_run(self._blocked_message or event.message), in_inbox=not was_refused)

    def _build_done_run(self, answer: events.FinalAnswerEvent, receipt: Receipt | None) -> Run:
        message = answer.content
        is_answer = not self._recipe or is_query(self._recipe.steps[-1])
        if self._recipe and receipt:
            message = " ".join([f"{formatting.summarize_changes(receipt.changes, past=True)}.", *answer.doubts])
        receipt_id = receipt.id if receipt and receipt.landed else None
        # A text answer is the only result of the run, so it goes to the inbox.
        is_unattended = self._ask_with is None
        in_inbox = is_unattended and is_answer and not receipt_id
        if self._recipe:
            in_inbox |= bool(answer.unread) or (is_unattended and bool(answer.doubts))
        return replace(
            self._run, state="done", message=message + self._describe_skipped(), errand=receipt_id, in_inbox=in_inbox
        )

    def _build_stopped_run(self, message: str) -> Run:
        return replace(self._run, state="stopped", message=message, in_inbox=True)

    def _describe_skipped(self) -> str:
        assert self._workspace
        paths = formatting.truncate_middle(", ".join(self._workspace.skipped_paths), 200)
        return f" Left alone, as still being written: {paths}." if paths else ""
