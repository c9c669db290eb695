"""A workspace's history: applying, undoing and redoing tasks, and recovering from a crash."""

import errno
import logging
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.changes import Change, Dependencies, Receipt, get_visible_changes, iterate_parents
from desktop_agent.core.errors import ConflictError, LandingError, SandboxViolationError
from desktop_agent.core.mounts import Folder
from desktop_agent.storage.blobs import hash_file
from desktop_agent.workspace import transaction
from desktop_agent.workspace.conflicts import find_conflicts
from desktop_agent.workspace.disk import flush_files, is_same_volume, read_tags, remove_tree
from desktop_agent.workspace.path_policy import STAGE_PREFIX, PathPolicy
from desktop_agent.workspace.store import UndoStore

log = logging.getLogger(__name__)
Outcome = tuple[Receipt, list[Change]]  # the updated receipt, and the changes that were undone or redone
_TRASHED_REASON = "was too large for undo. Look for the original in the Trash."
# On Windows, 0o700 sets an owner-only DACL, which staged files would keep on a share that refuses DACL changes.
_STAGE_MODE = 0o777 if sys.platform == "win32" else 0o700


def recover_workspaces(store: UndoStore) -> list[str]:
    """Roll back every transaction that a crash interrupted. Return the affected workspaces."""
    workspaces = filter(os.path.isdir, store.journal.list_interrupted_workspaces())
    return [workspace for workspace in workspaces if History(PathPolicy(Path(workspace)), store).recover()]


class History:
    def __init__(self, path_policy: PathPolicy, store: UndoStore) -> None:
        self.path_policy = path_policy
        self.store = store
        self._workspace = str(path_policy.root)
        self._journal = store.journal

    def list_receipts(self) -> list[Receipt]:
        """Return the receipts newest first, including drafts that were never applied."""
        return list(self._journal.iterate_workspace_receipts(self._workspace))

    def get_receipt(self, task_id: int) -> Receipt:
        if receipt := self._journal.get(task_id, self._workspace):
            return receipt
        raise LandingError("That task is not in this folder's history, or its undo data was cleared.")

    def save_receipt(self, receipt: Receipt, session: str) -> Receipt:
        return self._journal.save(receipt, self._workspace, session)

    def get_path_policy(self, receipt: Receipt) -> PathPolicy:
        """Return the policy with the mounts that the task had when it ran, whichever its chat has now."""
        for root in (self._workspace, *(mount.path for mount in _get_used_mounts(receipt))):
            if not os.path.isdir(root):
                raise LandingError(f"The folder {root} is gone. Put it back, then Retry.")
        return PathPolicy(self.path_policy.root, receipt.folders)

    def check_conflicts(
        self, receipt: Receipt, changes: Sequence[Change], *, undoing: bool = False
    ) -> dict[Change, str]:
        policy = self.get_path_policy(receipt)
        try:
            for path in dict.fromkeys(path for change in changes for path in (change.path, change.old_path)):
                policy.check_writable(path)
        except SandboxViolationError as error:
            raise LandingError(f"Nothing was changed: {error}") from error
        return find_conflicts(policy, changes, self.store.blobs, undoing=undoing)

    def apply_draft(self, draft: Receipt, changes: Sequence[Change]) -> Receipt:
        """Apply `changes` atomically, and turn the saved `draft` into their receipt."""
        with self._acquire_lock():
            if self.get_receipt(draft.id).landed:
                raise LandingError("These changes have already been made.")
            if conflicts := self.check_conflicts(draft, changes):
                raise ConflictError(_key_by_path(conflicts))
            receipt = self._apply_changes(
                draft, changes, lambda applied: replace(draft, changes=applied, landed=True, time=time.time())
            )
        self.store.release_blobs(
            change.after.digest for change in draft.changes if change.after and change.after.digest
        )
        return receipt

    def undo(
        self,
        task_id: int | None,
        files: Iterable[str] | None = None,
        skip_conflicts: bool = False,  # noqa: FBT001, FBT002
    ) -> Outcome:
        with self._acquire_lock():
            candidates = (
                [self.get_receipt(task_id)] if task_id else self._journal.iterate_workspace_receipts(self._workspace)
            )
            if (receipt := next(filter(_can_undo, candidates), None)) is None:
                raise LandingError("There is nothing to undo in this folder.")
            applied = receipt.standing
            graph = Dependencies(applied)
            selected = graph.include_dependents(_select_changes(applied, files))
            inverse_conflicts = self.check_conflicts(
                receipt, [change.get_inverse() for change in selected], undoing=True
            )
            conflicts = {change.get_inverse(): reason for change, reason in inverse_conflicts.items()}
            conflicts |= {change: _TRASHED_REASON for change in selected if change.to_trash}
            blocked = set(graph.include_dependencies(conflicts))
            if conflicts and not (skip_conflicts and set(get_visible_changes(selected)) - blocked):
                raise ConflictError(_key_by_path(conflicts), self._find_later_tasks(receipt, conflicts))
            selected = _add_unused_directories([change for change in selected if change not in blocked], applied)
            updated = replace(receipt, undone=receipt.undone | set(selected))
            return self._apply_changes(
                receipt, [change.get_inverse() for change in selected], lambda _: updated
            ), selected

    def redo(self, task_id: int | None, files: Iterable[str] | None = None) -> Outcome:
        """Without `task_id`, redo the oldest of the tasks that were undone last."""
        with self._acquire_lock():
            receipt = self.get_receipt(task_id) if task_id else self._find_task_to_redo()
            if receipt is None or not receipt.undone:
                raise LandingError("There is nothing to redo in this folder.")
            undone = [change for change in receipt.changes if change in receipt.undone]
            selected = Dependencies(undone).include_dependencies(_select_changes(undone, files))
            if conflicts := self.check_conflicts(receipt, selected, undoing=True):
                raise ConflictError(_key_by_path(conflicts))
            updated = replace(receipt, undone=receipt.undone - set(selected))
            return self._apply_changes(receipt, selected, lambda _: updated), selected

    def recover(self) -> bool:
        with self._acquire_lock() as rolled_back:
            return rolled_back

    def _find_task_to_redo(self) -> Receipt | None:
        oldest_undone = None
        for receipt in self._journal.iterate_workspace_receipts(self._workspace):
            if receipt.landed and receipt.changes:
                if receipt.undone:
                    oldest_undone = receipt
                if oldest_undone and receipt.standing:
                    break
        return oldest_undone

    def _find_later_tasks(self, receipt: Receipt, conflicts: Iterable[Change]) -> tuple[int, ...]:
        """Return, newest first, the later tasks that changed these files or the files of another such task."""
        paths = {path for change in conflicts for path in (change.path, change.old_path)}
        task_ids: list[int] = []
        for other in reversed(self.list_receipts()):
            changed_paths = {path for change in other.standing for path in (change.path, change.old_path)}
            if other.landed and other.time > receipt.time and paths & changed_paths:
                task_ids.insert(0, other.id)
                paths |= changed_paths
        return tuple(task_ids)

    @contextmanager
    def _acquire_lock(self) -> Iterator[bool]:
        try:
            with self.store.acquire_lock():
                yield self._close_transactions()
        except OSError as error:
            raise LandingError(f"Nothing was changed: {_describe_error(error, self.path_policy)}") from error

    def _close_transactions(self) -> bool:
        """Roll back uncommitted transactions and remove staging directories. Return whether any was rolled back."""
        rolled_back = False
        for stage, plan in self._journal.list_open_transactions(self._workspace):
            if plan:
                try:
                    transaction.roll_back(transaction.Plan.from_json(plan))
                except OSError as error:
                    raise LandingError(
                        f"An interrupted change to {self._workspace} could not be taken back ({error}). "
                        f"Files that it had set aside are safe in {stage}. Remove the cause, then start the app again."
                    ) from error
                self._journal.record_transaction(stage, self._workspace, None)
                rolled_back = True
            try:
                remove_tree(stage)
            except OSError as error:  # On Windows, another process may hold a replaced file open.
                log.info("Removal of the staging directory %s is postponed: %s", stage, error)
            else:
                self._journal.delete_transaction(stage)
        return rolled_back

    def _apply_changes(
        self, receipt: Receipt, changes: Sequence[Change], build_receipt: Callable[[tuple[Change, ...]], Receipt]
    ) -> Receipt:
        policy = self.get_path_policy(receipt)
        trashed_paths: list[str] = []
        try:
            stages = self._create_stages([policy.root, *(Path(mount.path) for mount in _get_used_mounts(receipt))])
            signatures = {
                change.old_path: transaction.read_signature(policy.get_real_path(change.old_path))
                for change in filter(_needs_backup, changes)
            }
            stored = tuple(self._store_old_content(policy, change) for change in changes)
            backed_up_nodes = (change.before for change in filter(_needs_backup, stored))
            flush_files(self.store.blobs.get_path(str(node.digest)) for node in backed_up_nodes if node)
            builder = transaction.PlanBuilder(policy, stages, self.store.blobs, signatures)
            plan = builder.build_plan(_omit_trashed_originals(stored))
            self._journal.record_transaction(plan.stage, self._workspace, plan)
            for change in stored:
                if change.to_trash:
                    from send2trash import send2trash

                    send2trash(Path(policy.get_real_path(change.old_path)))
                    trashed_paths.append(change.old_path)
            transaction.execute_plan(plan)
            with self._journal.database.transaction():
                receipt = self._journal.save(build_receipt(stored), self._workspace)
                self._journal.record_transaction(plan.stage, self._workspace, None)
        except OSError as error:
            exception = f", except that the Trash now holds {', '.join(trashed_paths)}" if trashed_paths else ""
            raise LandingError(f"Nothing was changed{exception}: {_describe_error(error, policy)}") from error
        finally:
            self._close_transactions()
        return receipt

    def _create_stages(self, roots: Iterable[Path]) -> dict[Path, Path]:
        """Stage in the data directory, which sync clients do not watch, unless a root is on another volume."""
        name = STAGE_PREFIX + secrets.token_hex(8)
        data_directory = self.store.directory
        stages = {root: (data_directory if is_same_volume(data_directory, root) else root) / name for root in roots}
        for stage in set(stages.values()):
            self._journal.record_transaction(str(stage), self._workspace, None)
            stage.mkdir(mode=_STAGE_MODE)
        return stages

    def _store_old_content(self, policy: PathPolicy, change: Change) -> Change:
        """Store the content that `change` removes or replaces, and return the change with its digest."""
        old = change.before
        if old is None or not _needs_backup(change):
            return change
        real_path = policy.get_real_path(change.old_path)
        digest = hash_file(real_path) if self.store.blobs.has_content(old) else self.store.blobs.put_file(real_path)
        if old.digest not in (None, digest):
            raise ConflictError({change.old_path: "changed just now. Retry."})
        tags = "" if change.after else read_tags(real_path)  # A rewritten file keeps its own metadata.
        return change if old.digest and not tags else replace(change, before=replace(old, digest=digest, tags=tags))


def _needs_backup(change: Change) -> bool:
    return change.loses_bytes and not change.to_trash


def _omit_trashed_originals(changes: Iterable[Change]) -> list[Change]:
    """An original that goes to the Trash is gone before the plan runs, so its change is at most a creation."""
    return [
        replace(change, before=None, source=None) if change.to_trash else change
        for change in changes
        if change.after or not change.to_trash
    ]


def _get_used_mounts(receipt: Receipt) -> list[Folder]:
    if not receipt.folders:
        return []
    names = {path.partition("/")[0] for change in receipt.changes for path in (change.path, change.old_path)}
    return [mount for mount in receipt.folders if mount.name in names]


def _can_undo(receipt: Receipt) -> bool:
    return receipt.landed and any(not change.to_trash for change in get_visible_changes(receipt.standing))


def _select_changes(changes: Sequence[Change], files: Iterable[str] | None) -> Sequence[Change]:
    if files is None:
        return changes
    selected = []
    for file in files:
        path = file.replace(os.sep, "/").rstrip("/")
        matching = [
            change for change in changes if path in (change.path, change.old_path, *iterate_parents(change.path))
        ]
        if not matching:
            raise LandingError(f"That task has no such change to {path}. Name a file from its receipt.")
        selected += matching
    return selected


def _add_unused_directories(selected: list[Change], applied: Sequence[Change]) -> list[Change]:
    """Extend `selected` with the directories that were created only for its files."""
    if len(selected) == len(applied):
        return selected
    remaining = set(get_visible_changes(applied)).difference(selected)
    excluded = {*Dependencies(applied).include_dependencies(remaining), *selected}
    return selected + [change for change in applied if change.is_folder and change.arrives and change not in excluded]


def _key_by_path(conflicts: dict[Change, str]) -> dict[str, str]:
    return {change.path: reason for change, reason in conflicts.items()}


def _describe_error(error: OSError, policy: PathPolicy) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full. Free some space, then Retry."
    paths = (
        policy.get_relative_path(Path(name)) for name in (error.filename, error.filename2) if isinstance(name, str)
    )
    name = next((path for path in paths if path and STAGE_PREFIX not in path), "a file")
    return f"{name} could not be changed ({error.strerror or error}). Close it or check its permissions, then Retry."
