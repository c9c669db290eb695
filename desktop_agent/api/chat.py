"""`SavedChat`: the parts of a chat that need no model and no place."""

import uuid
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path

from desktop_agent.api.data import Data
from desktop_agent.api.mounts import ChatMounts
from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, Receipt
from desktop_agent.core.closeable import Closeable
from desktop_agent.core.errors import ConflictError, LandingError
from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.mounts import Folder
from desktop_agent.storage.audit import AuditLog
from desktop_agent.storage.sessions import Session
from desktop_agent.workspace.history import History
from desktop_agent.workspace.path_policy import PathPolicy


class SavedChat(Closeable):
    """A chat's session, its mounts and the workspace's history. `name` labels its entries in the audit log."""

    def __init__(self, workspace: str | Path | None, session: str | None = None, name: str | None = None) -> None:
        self._data = Data()
        self._id = session or uuid.uuid4().hex
        saved = self._data.saved(session) if session else Session(self._id, "", "")
        save_mounts = partial(self._data.sessions.set_folders, self._id)
        self._mounts = ChatMounts(workspace or saved.workspace, saved.folders, save_mounts)
        self._audit = AuditLog(self._data.folder, self._id, name)
        self.workspace = self._mounts.root

    @property
    def session(self) -> Session:
        return self._data.sessions.get(self._id) or Session(self._id, "", str(self.workspace))

    @property
    def usage(self) -> Usage:
        return self.session.usage

    def list_sessions(self) -> list[Session]:
        return self._data.sessions.all()

    @property
    def folders(self) -> tuple[Folder, ...]:
        return self._mounts.mounts

    def add_folder(self, path: str | Path, writable: bool = False) -> None:  # noqa: FBT001, FBT002
        """Let this chat use an additional directory. Tools see it at the top level of the workspace."""
        self._mounts.add(path, writable=writable)

    def remove_folder(self, path: str | Path) -> None:
        self._mounts.remove(path)

    def undo(
        self,
        files: Iterable[str] | None = None,
        *,
        errand: int | None = None,
        with_later: bool = False,
        skip_conflicts: bool = False,
    ) -> Receipt:
        """Undo the workspace's last task, or the task with the id `errand`. Later changes raise `ConflictError`.

        `with_later` first undoes the conflicting later tasks; `skip_conflicts` undoes only the other files.
        """
        files = _normalize_paths(files)
        try:
            return self._apply_and_record("undid", self._history.undo, errand, files, skip_conflicts)
        except ConflictError as conflict:
            if not (with_later and conflict.later):
                raise
            for later in conflict.later:
                self.undo(errand=later, with_later=True)
        return self.undo(files, errand=errand, skip_conflicts=skip_conflicts)

    def redo(self, files: Iterable[str] | None = None, *, errand: int | None = None) -> Receipt:
        return self._apply_and_record("redid", self._history.redo, errand, _normalize_paths(files))

    def history(self) -> list[Receipt]:
        """The workspace's tasks, newest first, including unapplied drafts."""
        return self._history.list_receipts()

    def diff(self, change: Change, receipt: Receipt | None = None) -> str:
        """`receipt` is needed for a change in a mount that this chat no longer has."""
        policy = PathPolicy(self.workspace, receipt.folders if receipt else self.folders)
        from desktop_agent.workspace.diffs import Differ  # It imports the document readers.

        return Differ(policy, self._data.undo_store.blobs)(change)

    def discard_draft(self, errand: int) -> None:
        if self._history.get_receipt(errand).landed:
            raise LandingError("Those changes have been made. Undo them instead.")
        self._data.undo_store.delete_tasks([errand])

    def close(self) -> None:
        self._data.close()

    @cached_property
    def _history(self) -> History:
        self._data.recover()
        return History(PathPolicy(self._mounts.build_path_policy().root), self._data.undo_store)

    def _apply_and_record(
        self, verb: str, operation: Callable[..., tuple[Receipt, list[Change]]], *args: object
    ) -> Receipt:
        receipt, changes = operation(*args)
        self._audit.log_event(verb, errand=receipt.id, paths=[change.path for change in changes])
        self._append_note(receipt.id, f"The user {verb} this: {formatting.summarize_changes(changes)}.")
        return receipt

    def _append_note(self, errand: int, text: str) -> None:
        for session in {self._id, self._data.undo_store.journal.get_session_id(errand)}:
            self._data.sessions.append(session, [Message("note", text)], [], Usage())


def _normalize_paths(files: Iterable[str] | None) -> list[str] | None:
    if files is None:
        return None
    return [files] if isinstance(files, str) else list(files)
