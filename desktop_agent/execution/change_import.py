"""Turning what a command left in a view into draft entries. All of it is untrusted."""

import filecmp
import os
import stat
from collections import defaultdict
from dataclasses import dataclass, field, replace
from posixpath import basename

from desktop_agent.core import formatting
from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.execution.guest import placeholders
from desktop_agent.workspace.disk import build_node
from desktop_agent.workspace.draft import Draft

_MAX_SPARSE_BYTES = 64 << 20
_MAX_MOVE_CANDIDATES = 200


@dataclass
class Delta:
    """`found` maps a path to the real file, which may differ from the draft."""

    modified: dict[str, str] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)  # including their descendants


def apply_delta(draft: Draft, delta: Delta, max_bytes: int, refusal: str = "") -> None:
    """Add the delta to the draft, atomically."""
    snapshot = draft.create_snapshot()
    try:
        if refusal:
            raise ToolError(refusal)
        _DeltaImporter(draft, delta).import_changes(max_bytes)
    except (ToolError, OSError) as error:
        draft.restore_snapshot(snapshot)
        raise ToolError(f"None of the command's changes were kept. {error}") from error


class _DeltaImporter:
    """Classifies what a command left as unchanged, moved or new. A view reports a move as a deletion and a creation."""

    def __init__(self, draft: Draft, delta: Delta) -> None:
        self._draft = draft
        self._delta = delta
        self._old_nodes: dict[str, Node] = {}  # the draft's nodes that the command removed or may have replaced
        self._unmatched_old: dict[str, Node] = {}
        self._unmatched_new: dict[str, Node] = {}
        self._updates: dict[str, Node | None] = {}

    def import_changes(self, max_bytes: int) -> None:
        found = {path: _inspect_path(self._draft, path, real_path) for path, real_path in self._delta.modified.items()}
        self._collect_old_nodes({path: node for path, (node, _) in found.items()})
        # Placeholders come first, because each has only one possible source.
        for path, (node, placeholder_source) in sorted(found.items(), key=lambda item: item[1][1] is None):
            self._match_in_place(path, node, placeholder_source)
        self._match_moves()
        if max_bytes and (total := sum(node.size for node in self._unmatched_new.values())) > max_bytes:
            raise ToolError(
                f"The command wrote {formatting.format_size(total)}; the limit is {formatting.format_size(max_bytes)}."
            )
        for path, node in self._unmatched_new.items():
            self._updates[path] = self._store_node(path, node)
        for path, update in sorted((dict.fromkeys(self._old_nodes) | self._updates).items()):
            if update != self._old_nodes.get(path):
                self._draft.set_node(path, update)

    def _collect_old_nodes(self, new_nodes: dict[str, Node]) -> None:
        for path in [*self._delta.removed, *new_nodes]:
            if not self._draft.path_policy.is_private(path) and (old := self._draft.get_node(path)):
                new = new_nodes.get(path)
                if old.kind == "folder" and not (new and new.kind == "folder"):
                    self._old_nodes.update(self._draft.walk(path))
                self._old_nodes[path] = old
        self._unmatched_old = dict(self._old_nodes)

    def _match_in_place(self, path: str, new: Node, placeholder_source: str | None) -> None:
        old = self._old_nodes.get(path)
        if placeholder_source is not None:
            if placeholder_source not in self._unmatched_old or new.mode:
                raise ToolError(f"{path} is a large file that the command could not use as it tried to.")
            self._updates[path] = self._unmatched_old.pop(placeholder_source)
        elif new.kind == "folder":
            mode = new.mode if old and old.mode == new.mode else new.mode & 0o3777 | 0o700
            self._updates[path] = replace(old if old and old.kind == "folder" else new, mode=mode)
        elif not (old and old.mtime_ns == new.mtime_ns and self._match_if_equal(path, path, new)):
            self._unmatched_new[path] = new

    def _match_moves(self) -> None:
        candidates = defaultdict[object, list[str]](list)
        for path, old in self._unmatched_old.items():
            name_key, time_key, size_key = _get_match_keys(path, old)
            candidates[name_key].append(path)
            candidates[time_key].append(path)
            if path not in self._delta.modified:
                candidates[size_key].append(path)
        for path, new in list(self._unmatched_new.items()):
            for sources in (candidates[key] for key in _get_match_keys(path, new)):
                while sources and sources[-1] not in self._unmatched_old:
                    sources.pop()
                if any(self._match_if_equal(source, path, new) for source in reversed(sources[-_MAX_MOVE_CANDIDATES:])):
                    del self._unmatched_new[path]
                    break

    def _match_if_equal(self, source: str, path: str, new: Node) -> bool:
        """If `path` has the content of the unmatched `source`, record it as the same file."""
        old = self._unmatched_old.get(source)
        if not (old and _has_same_content(self._draft, old, new, self._delta.modified[path])):
            return False
        del self._unmatched_old[source]
        self._updates[path] = replace(old, mode=new.mode if new.mode == old.mode else new.mode & 0o777)
        return True

    def _store_node(self, path: str, new: Node) -> Node:
        old = self._unmatched_old.get(path)
        origin = old.origin if old and old.kind == new.kind else None
        real_path = self._delta.modified[path]
        if new.target is not None:
            self._draft.path_policy.check_link(path, new.target)
            return replace(new, origin=origin)
        if new.size > _MAX_SPARSE_BYTES and _get_allocated_bytes(real_path) < new.size / 2:
            raise ToolError(f"{path} claims {formatting.format_size(new.size)} but is mostly empty (a sparse file).")
        digest = self._draft.blobs.put_file(real_path)
        return Node("file", new.mode & 0o777 | 0o400, new.size, new.mtime_ns, digest, origin)


def _get_match_keys(path: str, node: Node) -> tuple[object, object, object]:
    """Return the keys by which a moved file is looked up, most specific first."""
    size_key = node.kind, node.size
    return (*size_key, node.mtime_ns, basename(path)), (*size_key, node.mtime_ns), size_key


def _inspect_path(draft: Draft, path: str, real_path: str) -> tuple[Node, str | None]:
    draft.path_policy.check_accessible(path)
    status = os.lstat(real_path)
    node = build_node(real_path, status)
    if node is None:
        raise ToolError(f"{path} is a device, pipe or socket, which cannot be saved in the folder.")
    origin = get_placeholder_source(real_path)
    if node.kind == "file" and origin is None and not node.mode & stat.S_IRUSR:
        os.chmod(real_path, node.mode | stat.S_IRUSR)
    return node, origin


def get_placeholder_source(real_path: str) -> str | None:
    """Return the path that the placeholder at `real_path` represents, or None for any other file."""
    status = os.lstat(real_path)
    if not stat.S_ISREG(status.st_mode) or status.st_size < placeholders.MIN_SIZE:
        return None
    if status.st_mode & stat.S_IRUSR:
        return placeholders.identify(real_path)
    os.chmod(real_path, stat.S_IRUSR)
    try:
        return placeholders.identify(real_path)
    finally:
        os.chmod(real_path, stat.S_IMODE(status.st_mode))


def _has_same_content(draft: Draft, old: Node, new: Node, real_path: str) -> bool:
    if (old.kind, old.size, old.target) != (new.kind, new.size, new.target):
        return False
    if old.online_only:  # comparing would download it
        return old.mtime_ns == new.mtime_ns
    filecmp.clear_cache()
    return old.kind == "link" or filecmp.cmp(draft.get_content_file(old), real_path, shallow=False)


def _get_allocated_bytes(real_path: str) -> int:
    status = os.stat(real_path)
    return int(getattr(status, "st_blocks", status.st_size)) * 512
