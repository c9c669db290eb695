"""Selecting the routine that is due. A run is stored before it starts, so that a crash cannot repeat it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from desktop_agent.core.errors import SetupError
from desktop_agent.routines import directory_watcher
from desktop_agent.routines.plan import ORGANIZE_FILES, queries_model
from desktop_agent.routines.routine import Routine, Run
from desktop_agent.routines.store import Record, Store
from desktop_agent.routines.triggers import Arrival, Schedule

_MAX_CLOCK_SKEW = timedelta(days=2)  # no change of time zone sets a clock back this far
_MODEL_BATCH_SIZE = 20


class Scheduler:
    """Every method blocks."""

    def __init__(self, store: Store, clock: Callable[[], datetime], settle_seconds: float) -> None:
        self._store = store
        self._clock = clock
        self._watchers = defaultdict[str, directory_watcher.DirectoryWatcher](
            lambda: directory_watcher.DirectoryWatcher(settle_seconds)
        )

    @property
    def is_waiting(self) -> bool:
        return any(watcher.is_waiting for watcher in self._watchers.values())

    def reset_trigger(self, record: Record) -> None:
        routine = record.routine
        if isinstance(routine.when, Schedule):
            record.served = routine.when.get_latest_time(self._clock()).isoformat()
        elif isinstance(routine.when, Arrival) and not routine.paused:
            record.seen += [
                fingerprint
                for item in directory_watcher.list_watched_files(routine).items()
                for fingerprint in directory_watcher.get_fingerprints(*item)
            ]

    def build_run(self, routine: Routine, files: Sequence[str] = (), *, use_model: bool = False) -> Run:
        replayed = routine.replays and not use_model
        return Run(routine.id, routine.name, routine.workspace, self._clock().timestamp(), tuple(files), replayed)

    def has_pending_work(self) -> bool:
        records = self._store.list_records()
        return any(run.state == "running" for record in records for run in record.runs) or any(
            map(self._get_due_run, records)
        )

    def claim_next(self) -> tuple[Routine, Run] | None:
        """The caller must hold the run lock."""
        for record in self._store.list_records():
            if run := self._get_due_run(record):
                self.claim_run(run, was_due=True)
                return record.routine, run
        return None

    def claim_run(self, run: Run, *, was_due: bool) -> None:
        with self._store.edit_record(run.routine) as record:
            if record is None:
                raise SetupError(f"“{run.name}” is not among the saved routines. Save it first.")
            record.add_run(run)
            if was_due and isinstance(record.routine.when, Schedule):
                self.reset_trigger(record)
            elif run.files and isinstance(record.routine.when, Arrival):
                directory_watcher.mark_as_seen(record, (Path(run.workspace, path) for path in run.files))
                directory_watcher.prune_fingerprints(record)

    def _get_due_run(self, record: Record) -> Run | None:
        routine = record.routine
        if routine.paused or routine.when is None:
            return None
        if isinstance(routine.when, Schedule):
            now = self._clock()
            served = datetime.fromisoformat(record.served)
            if served - now > _MAX_CLOCK_SKEW:
                with self._store.edit_record(routine.id) as stored:
                    self.reset_trigger(stored or record)
            return self.build_run(routine) if routine.when.get_latest_time(now) > served else None
        try:
            files = self._watchers[routine.id].list_new_files(record)
        except SetupError as error:
            if record.runs and record.runs[-1].message == str(error):  # already reported
                return None
            return replace(self.build_run(routine), state="stopped", message=str(error), in_inbox=True)
        return self.build_run(routine, files[: _get_batch_size(routine)]) if files else None


def _get_batch_size(routine: Routine) -> int | None:
    """Files that are filed by content without approval get a run each, so an uncertain one delays no other."""
    if routine.takes_a_file:
        return 1
    if not (routine.replays and routine.recipe):
        return _MODEL_BATCH_SIZE
    is_filing_by_content = all(step.tool == ORGANIZE_FILES and queries_model(step) for step in routine.recipe.steps)
    return 1 if is_filing_by_content and routine.may_move else None
