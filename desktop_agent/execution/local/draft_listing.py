"""Keeping the listing of a draft current across commands and tasks, without rebuilding it."""

import contextlib
import os
import stat
import time

from desktop_agent.core.changes import Node, join_path
from desktop_agent.execution.local.change_watcher import ChangeWatcher
from desktop_agent.execution.selection import Selection
from desktop_agent.workspace.disk import build_node
from desktop_agent.workspace.draft import Draft, Entries
from desktop_agent.workspace.platforms import native


class DraftListing:
    """Updates `selection` for the paths that change notification or a scan of the disk reports."""

    def __init__(self, draft: Draft, *, confined: bool) -> None:
        self._draft = draft
        self._watcher: ChangeWatcher | None = None
        self._listed_entries: Entries | None = None
        self._scan_start_ns = 0
        self.selection = Selection(confined=confined, on_directory=self._watch_directory)
        # Their content may differ even if their nodes are equal. The caller clears this set.
        self.rewritten_paths: set[str] = set()

    def attach_draft(self, draft: Draft) -> None:
        """Continue with a later task's `draft` of the same directories.

        Each task scans the disk, because inotify misses writes by another machine or through another hard link.
        """
        if draft.path_policy.private_paths != self._draft.path_policy.private_paths:
            self._listed_entries = None
        self._draft = draft
        self._watcher = None
        self.selection.clear_required_paths()

    def refresh(self, command: str) -> set[str] | None:
        """Return the paths that may differ from the last listing, or None if any may."""
        old = self._listed_entries
        new = self._draft.create_snapshot()
        self._listed_entries = None  # If the listing fails, the next one is a full one.
        changed_paths = None
        if old is None or (disk_paths := self._find_disk_changes()) is None:
            self._start_scan()
            self.selection.select_all(self._draft, command)
        else:
            mounts = self._draft.path_policy.mounts.keys()
            self.rewritten_paths |= disk_paths - new.keys() - mounts
            drafted_paths = {path for path in old.keys() & new.keys() if old[path] is not new[path]}
            paths = disk_paths | drafted_paths | (old.keys() ^ new.keys()) | mounts
            changed_paths = self.selection.update(self._draft, command, paths)
        self._listed_entries = new
        return changed_paths

    def _find_disk_changes(self) -> set[str] | None:
        """Return the paths that may have changed on disk, or None if only a full listing can tell."""
        paths = self._watcher.take_changed_paths() if self._watcher else None
        # A directory that the user has replaced needs new watches.
        if paths is not None and not any(map(self.selection.is_directory, paths)):
            return paths
        with contextlib.suppress(OSError):
            return self._scan_disk()
        return None

    def _scan_disk(self) -> set[str]:
        """Return the paths whose status on disk does not match `selection`. New directories are not entered."""
        previous_scan_ns = self._scan_start_ns
        self._start_scan()
        unvisited = dict(self.selection.nodes)
        changed_paths = set()
        queue = ["", *filter(self.selection.is_directory, self._draft.path_policy.mounts)]
        for directory in queue:
            prefix = join_path(directory, "")
            for entry in self._list_directory(directory):
                path = prefix + entry.name
                node = unvisited.pop(path, None)
                status = entry.stat(follow_symlinks=False)
                if node and _is_same_file(node, status, previous_scan_ns):
                    continue
                current = build_node(entry, status, path)
                if stat.S_ISREG(status.st_mode) or current != node:
                    changed_paths.add(path)
                if node and current and node.kind == current.kind == "folder":
                    queue.append(path)
        return changed_paths | unvisited.keys()

    def _list_directory(self, directory: str) -> list[os.DirEntry[str]]:
        """A directory that was already unreadable at the last listing counts as empty."""
        self._draft.raise_if_cancelled()
        self._watch_directory(directory)
        try:
            return list(os.scandir(self._draft.path_policy.get_real_path(directory)))
        except PermissionError:
            prefix = join_path(directory, "")
            if any(path.startswith(prefix) for path in self.selection.nodes):
                raise
            return []

    def _start_scan(self) -> None:
        self._watcher = ChangeWatcher()
        self._scan_start_ns = time.time_ns()

    def _watch_directory(self, path: str) -> None:
        assert self._watcher
        self._watcher.watch_directory(path, self._draft.path_policy.get_real_path(path))


def _is_same_file(node: Node, status: os.stat_result, since_ns: int) -> bool:
    """Whether `status` is of the regular file `node`, and its inode has not changed after `since_ns`."""
    return (
        status.st_ctime_ns < since_ns
        and status.st_mtime_ns == node.mtime_ns
        and status.st_size == node.size
        and status.st_mode == stat.S_IFREG | node.mode
        and node.kind == "file"
        and native.is_online_only(status) == node.online_only
    )
