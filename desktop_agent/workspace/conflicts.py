"""Conflicts between a change set and the current state of the workspace."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from desktop_agent.core.changes import Change, Node, iterate_parents
from desktop_agent.storage.blobs import BlobStore, hash_file
from desktop_agent.workspace.disk import has_same_signature, is_case_insensitive, read_node
from desktop_agent.workspace.path_policy import PathPolicy

_MODIFIED_REASON = "has changed in the meantime, and that work would be lost."
_OWNER_WRITE_BIT = 0o200


def find_conflicts(
    path_policy: PathPolicy, changes: Sequence[Change], blobs: BlobStore, *, undoing: bool = False
) -> dict[Change, str]:
    """Return a reason for each conflicting change. It completes a sentence that starts with the file's name."""
    checker = _ConflictChecker(path_policy, changes, blobs, undoing=undoing)
    return {change: reason for change in changes if (reason := checker.check_change(change))}


class _ConflictChecker:
    def __init__(self, path_policy: PathPolicy, changes: Sequence[Change], blobs: BlobStore, *, undoing: bool) -> None:
        self._path_policy = path_policy
        self._blobs = blobs
        self._undoing = undoing
        self._normalize_case = str.casefold if is_case_insensitive(path_policy.root) else str
        self._vacated_paths = {self._normalize_case(change.old_path) for change in changes if change.vacates}
        self._check_is_directory = cache(self._inspect_directory_kind)
        self._check_is_writable = cache(self._inspect_directory_access)

    def check_change(self, change: Change) -> str | None:
        if change.before and (reason := self._check_source(change, change.before)):
            return reason
        if change.after and change.after.digest and not self._blobs.has_content(change.after):
            return "is no longer in the undo store."
        return self._check_destination(change) if change.arrives else None

    def _check_source(self, change: Change, expected: Node) -> str | None:
        path = change.old_path
        if reason := next(filter(None, map(self._check_is_directory, iterate_parents(path))), None):
            return reason
        if (actual := read_node(self._path_policy, path)) is None:
            return None if change.is_folder and change.after is None else "is no longer there."
        real_path = self._path_policy.get_real_path(path)
        if (actual.kind, actual.target) != (expected.kind, expected.target):
            return _MODIFIED_REASON
        if actual.kind == "file" and is_file_open(real_path, online_only=actual.online_only):
            return "is open in another program. Close it, then Retry."
        if change.loses_bytes and (reason := self._check_content(real_path, expected, actual, change.after)):
            return reason
        return self._check_is_writable(path.rpartition("/")[0])

    def _check_content(self, real_path: str, expected: Node, actual: Node, replacement: Node | None) -> str | None:
        if actual.online_only and not expected.digest:
            return "is only online, so it could not be brought back. Download it, then Retry."
        if not os.access(real_path, os.R_OK):
            return "cannot be read, so it could not be brought back. Change its permissions, then Retry."
        if not (hash_file(real_path) == expected.digest if expected.digest else has_same_signature(actual, expected)):
            return _MODIFIED_REASON
        if not actual.mode & _OWNER_WRITE_BIT and replacement and replacement.mode == actual.mode and not self._undoing:
            return "is read-only. Make it writable, then Retry."
        return None

    def _check_destination(self, change: Change) -> str | None:
        for path in reversed([change.path, *iterate_parents(change.path)]):
            if self._normalize_case(path) in self._vacated_paths:
                return None
            if path != change.path or change.is_folder:
                if reason := self._check_is_directory(path):
                    return reason
            elif os.path.lexists(self._path_policy.get_real_path(path)):
                return "already exists, and would be overwritten."
        return self._check_is_writable(change.path.rpartition("/")[0])

    def _inspect_directory_kind(self, directory: str) -> str | None:
        node = read_node(self._path_policy, directory)
        return f"needs {directory} to be a folder, and it no longer is." if node and node.kind != "folder" else None

    def _inspect_directory_access(self, directory: str) -> str | None:
        real_path = Path(self._path_policy.get_real_path(directory))
        is_writable = os.access(next(filter(Path.is_dir, (real_path, *real_path.parents))), os.W_OK)
        return None if is_writable else "is in a read-only folder. Make that writable, then Retry."


def is_file_open(file: Path | str, *, online_only: bool) -> bool:
    """Return whether an office suite's lock file or an advisory lock shows that another program has `file` open."""
    directory, name = os.path.split(file)
    # Word replaces up to two characters of the name with its prefix.
    offsets = (0, 1, 2) if name.rpartition(".")[2].lower().startswith("do") else (0,)
    for lock_name in (f".~lock.{name}#", *(f"~${name[offset:]}" for offset in offsets)):
        if os.access(os.path.join(directory, lock_name), os.F_OK):
            return True
    if sys.platform == "win32" or online_only:  # Windows refuses the rename, which rolls the transaction back
        return False
    import fcntl

    try:
        with open(file, "rb", buffering=0) as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.lockf(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
