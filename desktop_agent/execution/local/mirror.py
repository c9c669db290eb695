"""Showing a draft to a command as a copy, where no overlay can be mounted."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from posixpath import dirname

from desktop_agent.core.changes import Node
from desktop_agent.execution.change_import import Delta, get_placeholder_source
from desktop_agent.execution.guest import placeholders
from desktop_agent.execution.local.change_watcher import ChangeWatcher
from desktop_agent.execution.local.draft_listing import DraftListing
from desktop_agent.execution.local.view_files import materialize_node, scan_tree
from desktop_agent.execution.selection import find_descendants
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.platforms import native


class Mirror:
    """A copy of the draft that is synchronised before each command."""

    def __init__(self, draft: Draft, scratch_directory: Path, *, confined: bool) -> None:
        self._draft = draft
        self._listing = DraftListing(draft, confined=confined)
        self.selection = self._listing.selection
        self.writable = scratch_directory / "mirror" / (draft.root.name or "folder")
        self._copies: dict[str, tuple[Node, tuple[int, ...]]] = {}  # the node and the signature of its copy
        self._placeholders: set[str] = set()
        self._pending_paths: set[str] = set()  # to compare with the draft, even if the draft has not changed there
        self._watcher: ChangeWatcher | None = None
        self._command_paths: set[str] = set()  # reported by `_watcher` since the last synchronisation
        self._may_have_unaccepted_changes = True

    def attach_draft(self, draft: Draft) -> None:
        """Serve a later task in the same directories, which then copies only what has changed."""
        self._draft = draft
        self._listing.attach_draft(draft)

    def prepare(self, command: str) -> None:
        if self._may_have_unaccepted_changes:
            self._revert_changes()
        self._may_have_unaccepted_changes = True
        # If this method fails, the watches are incomplete and must not be used.
        watcher = self._watcher
        self._watcher = None
        self._synchronize(self._listing.refresh(command))
        paths = self._pending_paths if watcher else ["", *self._copies]
        watcher = watcher or ChangeWatcher()
        for path in filter(self._is_directory, paths):
            watcher.watch_directory(path, self._get_real_path(path))
        watcher.take_changed_paths()
        self._watcher = watcher
        self._pending_paths = set()
        self._command_paths = set()

    def read_delta(self) -> Delta:
        reported_paths = self._watcher.take_changed_paths() if self._watcher else None
        if reported_paths is not None:
            self._command_paths |= reported_paths
            if (delta := self._compare_paths(self._command_paths)) is not None:
                return delta
        self._watcher = None
        delta = Delta(removed=set(self._copies))
        for path, entry in scan_tree(self._get_real_path("")):
            delta.removed.discard(path)
            # On Windows, a directory entry has no file ID, and its times may be out of date.
            status = (
                os.lstat(self._get_real_path(path)) if sys.platform == "win32" else entry.stat(follow_symlinks=False)
            )
            if self._is_modified(path, status):
                delta.modified[path] = self._get_real_path(path)
        return delta

    def accept_delta(self, delta: Delta) -> None:
        """Record a delta that the draft has imported, so that the next command copies only what differs."""
        self._forget_paths([*delta.removed, *delta.modified])
        for path, real_path in delta.modified.items():
            if get_placeholder_source(real_path) is not None:
                os.unlink(real_path)  # A placeholder records its original path, which is now wrong.
            elif node := self._draft.get_node(path):
                self._copies[path] = node, _get_signature(os.lstat(real_path))
        self._may_have_unaccepted_changes = False

    def _synchronize(self, changed_paths: set[str] | None) -> None:
        nodes = self.selection.nodes
        omitted = self.selection.placeholder_paths
        rewritten_paths = self._listing.rewritten_paths
        self._pending_paths |= self._copies.keys() | nodes.keys() if changed_paths is None else changed_paths
        self._pending_paths |= omitted ^ self._placeholders
        self._remove_paths(
            path
            for path in self._pending_paths & self._copies.keys()
            if not _is_current(self._copies[path][0], nodes.get(path))
            or (path in omitted) != (path in self._placeholders)
            or (path in rewritten_paths and not self._is_directory(path))
        )
        rewritten_paths.clear()
        for path in sorted(self._pending_paths):
            if path in nodes and path not in self._copies:
                self._draft.raise_if_cancelled()
                self._add_path(path, nodes[path], as_placeholder=path in omitted)

    def _compare_paths(self, paths: set[str]) -> Delta | None:
        """Return the delta if only `paths` were changed, or None if it takes a scan to find it."""
        # With these conditions, no path leads through a link that the command has created.
        if any(self._is_directory(path) or not self._is_directory(dirname(path)) for path in paths):
            return None
        delta = Delta()
        for path in sorted(paths):
            real_path = self._get_real_path(path)
            try:
                status = os.lstat(real_path)
            except FileNotFoundError:
                delta.removed |= {path} & self._copies.keys()
                continue
            except PermissionError:
                return None
            if self._is_modified(path, status):
                delta.modified[path] = real_path
            if stat.S_ISDIR(status.st_mode):
                delta.modified.update((child, entry.path) for child, entry in scan_tree(real_path, path))
        # A write through a hard link is reported for that name only.
        statuses = map(os.lstat, delta.modified.values())
        return None if any(stat.S_ISREG(status.st_mode) and status.st_nlink > 1 for status in statuses) else delta

    def _revert_changes(self) -> None:
        """Remove what a command changed, so that a discarded command does not cost a complete copy."""
        try:
            delta = self.read_delta()
            self._forget_paths(delta.removed)
            self._remove_paths(delta.modified)
        except OSError:
            self._watcher = None
            remove_tree(self.writable.parent)
            self.writable.mkdir(parents=True)
            self._forget_paths(list(self._copies))

    def _remove_paths(self, paths: Iterable[str]) -> None:
        directories = set()
        for path in sorted(paths, reverse=True):
            real_path = Path(self._get_real_path(path))
            if real_path.is_dir() and not real_path.is_symlink():
                directories.add(path)
                remove_tree(real_path)
            else:
                real_path.unlink(missing_ok=True)
            self._forget_paths([path])
        self._forget_paths(find_descendants(self._copies, directories))

    def _forget_paths(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._copies.pop(path, None)
            self._placeholders.discard(path)
            self._pending_paths.add(path)

    def _add_path(self, path: str, node: Node, *, as_placeholder: bool) -> None:
        real_path = self._get_real_path(path)
        status = None
        try:
            if as_placeholder:
                placeholders.make(real_path, path, node.size, node.mtime_ns)
                self._placeholders.add(path)
            else:
                status = materialize_node(self._draft, node, real_path)
        except PermissionError:
            placeholders.make(real_path, path, max(node.size, placeholders.MIN_SIZE), node.mtime_ns)
        self._copies[path] = node, _get_signature(status or os.lstat(real_path))

    def _get_real_path(self, path: str) -> str:
        return native.to_native_path(f"{self.writable}/{path}" if path else str(self.writable))

    def _is_directory(self, path: str) -> bool:
        return not path or (path in self._copies and self._copies[path][0].kind == "folder")

    def _is_modified(self, path: str, status: os.stat_result) -> bool:
        return path not in self._copies or self._copies[path][1] != _get_signature(status)


def _is_current(copied: Node, current: Node | None) -> bool:
    if current and copied.kind == current.kind == "folder":
        return copied.mode == current.mode
    return copied == current


def _get_signature(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
