"""`Routines`: saving tasks, running them, and the inbox."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from filelock import Timeout

from desktop_agent.api.agent import Agent
from desktop_agent.api.data import Data
from desktop_agent.config import Config
from desktop_agent.core.blocking import run_sync
from desktop_agent.core.changes import Receipt
from desktop_agent.core.closeable import Closeable
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.decisions import Confirmer
from desktop_agent.core.errors import LandingError, SetupError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.routines.plan import ORGANIZE_FILES, FilingPlan
from desktop_agent.routines.recorder import build_routine
from desktop_agent.routines.routine import Routine, Run
from desktop_agent.routines.run_log import RunLog
from desktop_agent.routines.runner import ConfirmerOption, Runner
from desktop_agent.routines.scheduler import Scheduler
from desktop_agent.routines.store import Record, Store
from desktop_agent.routines.triggers import Arrival, Schedule
from desktop_agent.workspace.path_policy import PathPolicy


class Routines(Closeable):
    """All saved routines. `config` gives the model and the place; a new file must be unchanged for `quiet` seconds."""

    def __init__(
        self, config: Config | None = None, *, clock: Callable[[], datetime] = datetime.now, quiet: float = 3
    ) -> None:
        self.config = config or Config()
        self.clock = clock
        self._settle_seconds = quiet
        self._data = Data()
        self._store = Store(self._data.folder / "routines")
        self._run_log = RunLog(self._store, self._data)
        self._scheduler = Scheduler(self._store, clock, quiet)
        self.on_start: Callable[[Run], object] = lambda run: None

    def from_errand(self, session: str, errand: int | None = None) -> Routine:
        """Return an unsaved routine from the task with the receipt id `errand`, or from the last task."""
        routine = build_routine(self._data, session, errand)
        used_names = {other.name.casefold() for other in self.all()}
        name = make_unique_name(routine.name, lambda name: name.casefold() in used_names, counter=" {}")
        return replace(routine, name=name)

    def save(self, routine: Routine) -> Routine:
        """Add or update `routine`. Past schedule times and existing files do not trigger it."""
        routine = self._validate_routine(routine)
        with self._store.edit_record(routine.id, Record(replace(routine, when=None))) as record:
            assert record
            old = record.routine
            record.routine = routine
            if (old.when, old.workspace, old.paused) != (routine.when, routine.workspace, routine.paused):
                self._scheduler.reset_trigger(record)
        return routine

    def all(self) -> list[Routine]:
        return [record.routine for record in self._store.list_records()]

    def get(self, name: str) -> Routine:
        routines = self.all()
        if found := next((item for item in routines if item.name.casefold() == name.strip().casefold()), None):
            return found
        known = f"There are: {', '.join(item.name for item in routines)}." if routines else "None has been saved yet."
        raise SetupError(f"There is no routine {name!r}. {known}")

    def remove(self, routine: Routine) -> None:
        """Its waiting drafts go too. What it has changed stays, and can still be undone."""
        for run in self.runs(routine):
            self._run_log.discard_run(run)
        self._store.remove_record(routine.id)

    @property
    def problems(self) -> list[str]:
        """Saved routines that cannot be read."""
        self._store.list_records()
        return self._store.problems

    def runs(self, routine: Routine | None = None) -> list[Run]:
        """Newest first."""
        self._run_log.reconcile_runs(holds_run_lock=False)
        records = (record for record in self._store.list_records() if not routine or record.routine.id == routine.id)
        return sorted((run for record in records for run in record.runs), key=lambda run: run.time)[::-1]

    def inbox(self) -> list[Run]:
        """The runs that await approval, that stopped, or that have an unread answer."""
        return [run for run in self.runs() if run.in_inbox]

    def run(
        self, routine: Routine, files: Sequence[str] = (), *, ask_with: ConfirmerOption = None, use_model: bool = False
    ) -> Run:
        """Run it now, for `files` as if they had arrived. Without `ask_with`, approvals go to the inbox.

        With `ask_with=False`, nothing is asked, and a change that always needs approval is refused.
        """
        return run_sync(lambda: self.arun(routine, files, ask_with=ask_with, use_model=use_model))

    async def arun(
        self, routine: Routine, files: Sequence[str] = (), *, ask_with: ConfirmerOption = None, use_model: bool = False
    ) -> Run:
        if routine.takes_a_file and len(files) > 1:
            raise SetupError(f"“{routine.name}” takes one file at a time.")
        files = [_get_relative_path(routine, path) for path in files]
        while True:
            async with self._acquire_run_lock() as interrupted:
                if interrupted is not None:
                    run = self._scheduler.build_run(routine, files, use_model=use_model)
                    await await_shielded(asyncio.to_thread(self._scheduler.claim_run, run, was_due=False))
                    return await self._execute_run(routine, run, ask_with)
            await asyncio.sleep(0.2)

    def run_due(self) -> list[Run]:
        """Run all that is due, unless another process is doing so. This suits cron."""

        async def poll_twice() -> list[Run]:
            runs = [run async for run in self.due()]
            if self._scheduler.is_waiting:  # new files need a second poll
                await asyncio.sleep(self._settle_seconds)
                runs += [run async for run in self.due()]
            return runs

        return run_sync(poll_twice)

    async def due(self) -> AsyncGenerator[Run]:
        """Run what is due at this moment, and yield each run as it ends. Call it every few seconds."""
        while await asyncio.to_thread(self._scheduler.has_pending_work):
            async with self._acquire_run_lock() as interrupted:
                if interrupted is None:
                    return
                ended = interrupted
                if claimed := await await_shielded(asyncio.to_thread(self._scheduler.claim_next)):
                    ended.append(await self._execute_run(*claimed, None))
            for run in ended:
                yield run
            if not claimed:
                return

    def receipt(self, run: Run) -> Receipt | None:
        """What the run changed, or would change."""
        return self._run_log.get_receipt(run)

    def approve(self, run: Run, *, skip_conflicts: bool = False) -> Receipt:
        """Apply a waiting run. If its files have changed since, this raises `ConflictError` and it keeps waiting."""
        return run_sync(lambda: self.review(run, lambda request: request.edits or True, skip_conflicts=skip_conflicts))

    async def review(self, run: Run, ask_with: Confirmer, *, skip_conflicts: bool = False) -> Receipt:
        """Submit a waiting run's changes to `ask_with`. A refusal leaves it waiting."""
        if run.errand is None or not await asyncio.to_thread(self.receipt, run):
            raise LandingError("That run has no changes that wait for a yes.")
        async with await asyncio.to_thread(self.agent, run, ask_with) as agent:
            receipt = await agent.keep_draft(run.errand, skip_conflicts, records=run.records)
        await asyncio.to_thread(self._run_log.reconcile_runs, holds_run_lock=False)
        return receipt

    def agent(self, run: Run, ask_with: Confirmer | None = None) -> Agent:
        """An agent in the run's workspace, for `undo` and `diff`."""
        # It runs no tools, so an unavailable backend must not block it.
        return Agent(workspace=run.workspace, confirm=ask_with, tools=[], tools_run_on="local")

    def undo(self, run: Run) -> Receipt:
        if not (receipt := self.receipt(run)):
            raise LandingError("That run changed nothing, or its undo data was cleared.")
        with self.agent(run) as agent:
            return agent.undo(errand=receipt.id)

    def dismiss(self, run: Run) -> None:
        """Take it out of the inbox. Changes that were waiting are discarded."""
        self._run_log.discard_run(run)
        self._run_log.reconcile_runs(holds_run_lock=False)
        with self._store.edit_record(run.routine) as record:
            if record and (stored := next((other for other in record.runs if other.id == run.id), None)):
                record.add_run(replace(stored, in_inbox=False))

    def close(self) -> None:
        self._data.close()

    @contextlib.asynccontextmanager
    async def _acquire_run_lock(self) -> AsyncIterator[list[Run] | None]:
        """Acquire the cross-process run lock. Yield the interrupted runs, or None if the lock is held."""
        lock = self._store.create_lock("running")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            yield None
            return
        try:
            yield await await_shielded(asyncio.to_thread(self._run_log.reconcile_runs, holds_run_lock=True))
        except BaseException:
            await await_shielded(asyncio.to_thread(self._run_log.reconcile_runs, holds_run_lock=True))
            raise
        finally:
            lock.release()

    async def _execute_run(self, routine: Routine, run: Run, ask_with: ConfirmerOption) -> Run:
        if run.state == "running":
            self.on_start(run)
            runner = Runner(routine, run, self.clock().date(), self._settle_seconds, ask_with)
            run = await runner.execute_run(self.config, self._data)
        return await await_shielded(asyncio.to_thread(self._run_log.close_run, run))

    def _validate_routine(self, routine: Routine) -> Routine:
        name = " ".join(routine.name.split())
        when = routine.when
        if not name or not routine.task.strip():
            raise SetupError("A routine needs a name and a request. Fill in both.")
        if any(other.name.casefold() == name.casefold() and other.id != routine.id for other in self.all()):
            raise SetupError(f"There already is a routine called “{name}”. Choose another name.")
        if not isinstance(when, Schedule | Arrival | None):
            raise ValueError(f"when must be a Schedule, an Arrival or None, got {when!r}.")
        for step in routine.recipe.steps if routine.recipe else ():
            if step.tool == ORGANIZE_FILES:
                FilingPlan.from_step(step).validate()
        if routine.paused:  # its directory may be missing
            return replace(routine, name=name)
        root = PathPolicy(Path(routine.workspace)).root
        if isinstance(when, Arrival):
            directory = (root / os.path.expanduser(when.folder)).resolve()
            if not directory.is_relative_to(root) or not directory.is_dir():
                raise SetupError(f"{when.folder} is not a folder inside {root}. Choose one that is.")
            when = replace(when, folder=directory.relative_to(root).as_posix())
        return replace(routine, name=name, workspace=str(root), when=when)


def _get_relative_path(routine: Routine, path: str) -> str:
    file = Path(os.path.normpath(Path(routine.workspace, os.path.expanduser(path))))
    if not file.is_relative_to(routine.workspace):
        raise SetupError(f"{path} is outside {routine.workspace}. Put it in that folder first.")
    return file.relative_to(routine.workspace).as_posix()
