"""Reconciling the stored runs with the journal, including the runs of a process that crashed."""

from dataclasses import replace
from pathlib import Path

from desktop_agent.api.data import Data
from desktop_agent.core import formatting
from desktop_agent.core.changes import Receipt
from desktop_agent.routines import directory_watcher
from desktop_agent.routines.routine import Run
from desktop_agent.routines.store import Store
from desktop_agent.workspace.path_policy import PathPolicy

_INTERRUPTED = "It was stopped before it finished. Nothing was changed."


class RunLog:
    """Every method blocks."""

    def __init__(self, store: Store, data: Data) -> None:
        self._store = store
        self._data = data
        self._journal = data.undo_store.journal

    def get_receipt(self, run: Run) -> Receipt | None:
        """Match the request as well as the id, since ids restart after a damaged journal is replaced."""
        receipt = self._journal.get(run.errand, run.workspace) if run.errand else None
        return receipt if receipt and run.task in ("", receipt.task) else None

    def close_run(self, run: Run) -> Run:
        """Store the outcome of `run`, and remove the earlier runs that it supersedes from the inbox."""
        receipt = self.get_receipt(run)
        run = replace(run, task=receipt.task) if receipt else run
        if run.state != "waiting":
            run = replace(run, records=())
        if receipt and receipt.landed:
            self._mark_outputs_as_seen(run, receipt)
        with self._store.edit_record(run.routine) as record:
            for old in record.runs if record else ():
                if (
                    record
                    and old.id != run.id
                    and old.in_inbox
                    and old.time <= run.time
                    and self._is_superseded(old, run, receipt)
                ):
                    self.discard_run(old)
                    message = "A later run took its place." if old.state == "waiting" else old.message
                    record.add_run(
                        replace(old, state="stopped", message=message, errand=None, in_inbox=False, records=())
                    )
            if record:
                record.add_run(run)
        self._data.delete_chat(run.id)  # last, as the chat is what leads to the receipt after a crash
        return run

    def discard_run(self, run: Run) -> None:
        if (receipt := self.get_receipt(run)) and not receipt.landed:
            self._data.undo_store.delete_tasks([receipt.id])

    def reconcile_runs(self, *, holds_run_lock: bool) -> list[Run]:
        """Close interrupted runs, and those whose draft was applied or discarded elsewhere."""
        closed = []
        for run in [run for record in self._store.list_records() for run in record.runs]:
            if run.state == "running" and holds_run_lock:
                self._data.recover()
                receipt = next(iter(self._journal.list_session_receipts(run.id, run.workspace)), None)
                run = replace(run, errand=receipt.id if receipt else None)
                if not (receipt and receipt.landed):
                    self.discard_run(run)
                    interrupted = replace(run, state="stopped", message=_INTERRUPTED, errand=None, in_inbox=True)
                    closed.append(self.close_run(interrupted))
                    continue
            elif run.state != "waiting" or ((receipt := self.get_receipt(run)) and not receipt.landed):
                continue
            if receipt:
                message = f"{formatting.summarize_changes(receipt.changes, past=True)}."
                self.close_run(replace(run, state="done", message=message, in_inbox=False))
            else:
                self.close_run(replace(run, state="stopped", message="You discarded it.", errand=None, in_inbox=False))
        return closed

    def _is_superseded(self, old: Run, run: Run, receipt: Receipt | None) -> bool:
        if old.state == "stopped":
            return old.files == run.files and (run.state != "stopped" or old.message == run.message)
        if old.state != "waiting" or not receipt or not (draft := self.get_receipt(old)) or draft.landed:
            return False
        # Two drafts that add to one file hold different additions, so only moves and deletions supersede.
        same = {(change.old_path, change.path) for change in receipt.changes if not change.rewrites}
        return all((change.old_path, change.path) in same and not change.rewrites for change in draft.changes)

    def _mark_outputs_as_seen(self, run: Run, receipt: Receipt) -> None:
        """A routine's output files trigger no routine, which prevents infinite loops."""
        if not Path(run.workspace).is_dir():
            return
        path_policy = PathPolicy(Path(run.workspace), receipt.folders)
        files = [Path(path_policy.get_real_path(change.path)) for change in receipt.changes if change.after]
        directories = {file.parent for file in files}
        for watcher in (
            other.routine
            for other in self._store.list_records()
            if directory_watcher.get_watched_directory(other.routine) in directories
        ):
            with self._store.edit_record(watcher.id) as record:
                if record:
                    directory_watcher.mark_as_seen(record, files)
