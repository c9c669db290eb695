"""Showing a draft to a command as an overlay file system."""

import os
import stat
import sys
from pathlib import Path
from posixpath import dirname

from desktop_agent.core.changes import Node, get_parent_directories, join_path
from desktop_agent.execution.change_import import Delta
from desktop_agent.execution.guest import placeholders
from desktop_agent.execution.local.view_files import materialize_node, scan_tree
from desktop_agent.execution.selection import Selection
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.draft import Draft, Entries


class Overlay:
    """The real workspace, a layer that holds the draft, and a writable layer that receives the command's changes."""

    def __init__(self, draft: Draft, scratch_directory: Path) -> None:
        self._draft = draft
        self.lower = draft.root
        self.middle = scratch_directory / "draft"
        self.writable = scratch_directory / "upper"
        self.work = scratch_directory / "work"
        self.selection = Selection()  # It stays empty, because an overlay omits nothing.
        self._layer_entries: Entries | None = None

    def prepare(self, command: str) -> None:
        for directory in (self.writable, self.work):
            remove_tree(directory)
            directory.mkdir()
        self.writable.chmod(stat.S_IMODE(self._draft.root.stat().st_mode) | 0o700)
        if self._layer_entries != self._draft.entries:
            self._layer_entries = None
            self._build_draft_layer()
            self._layer_entries = self._draft.create_snapshot()

    def read_delta(self) -> Delta:
        delta = Delta()
        opaque_directories: set[str] = set()
        for path, entry in scan_tree(str(self.writable)):
            status = entry.stat(follow_symlinks=False)
            if sys.platform == "linux" and stat.S_ISCHR(status.st_mode) and status.st_rdev == 0:  # a whiteout
                delta.removed.add(path)
                continue
            delta.modified[path] = entry.path
            # A directory that was deleted and created again hides all that the old one contained.
            if stat.S_ISDIR(status.st_mode) and (dirname(path) in opaque_directories or _is_opaque(entry.path)):
                opaque_directories.add(path)
                old = self._draft.get_node(path)
                if old and old.kind == "folder":
                    delta.removed.update(join_path(path, name) for name in self._draft.listdir(path))
        return delta

    def accept_delta(self, delta: Delta) -> None:
        """Do nothing: each command starts with an empty writable layer."""

    def _build_draft_layer(self) -> None:
        draft = self._draft
        remove_tree(self.middle)
        self.middle.mkdir()
        private_entries = dict.fromkeys(
            path for path in draft.path_policy.private_paths if os.path.lexists(draft.root / path)
        )
        ancestors = {path: draft.get_node(path) for path in get_parent_directories([*draft.entries, *private_entries])}
        directories = {""}
        for path, node in sorted((ancestors | draft.entries | private_entries).items()):
            if dirname(path) not in directories:
                continue
            real_path = f"{self.middle}/{path}"
            if node is None and sys.platform == "linux":
                os.mknod(real_path, stat.S_IFCHR, 0)
            elif node and not (node.kind == "file" and not node.digest and self._link_original(node, real_path)):
                materialize_node(draft, node, real_path)
                if node.kind == "folder":
                    directories.add(path)

    def _link_original(self, node: Node, real_path: str) -> bool:
        """Show a moved file without copying it. This layer is never writable, so a hard link is safe."""
        original = self._draft.get_content_file(node)
        try:
            if stat.S_IMODE(original.stat().st_mode) != node.mode:
                return False
            os.link(original, real_path)
        except OSError:
            if not node.online_only:
                return False
            placeholders.make(real_path, os.path.relpath(real_path, self.middle), node.size, node.mtime_ns)
        return True


def _is_opaque(real_path: str) -> bool:
    if sys.platform != "linux":
        return False
    return "user.overlay.opaque" in os.listxattr(real_path) and os.getxattr(real_path, "user.overlay.opaque") == b"y"
