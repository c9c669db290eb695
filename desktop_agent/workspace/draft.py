"""The draft: the workspace as it would be after a task, held as data."""

import os
import threading
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath

from desktop_agent.core.changes import Change, Node, iterate_parents, join_path
from desktop_agent.core.errors import SandboxViolationError, ToolError
from desktop_agent.core.folding import fold_file_name
from desktop_agent.storage.blobs import BlobStore, hash_file
from desktop_agent.workspace.disk import (
    build_node,
    has_same_signature,
    is_case_insensitive,
    is_same_volume,
    read_node,
    read_tags,
)
from desktop_agent.workspace.path_policy import PathPolicy, check_new_name, is_hidden, is_lock_file, is_package

Entries = dict[str, Node | None]
NameVariants = dict[str, set[str]]  # keyed by the result of `fold_file_name`
_ROOT_ALIAS = "workspace"
_MAX_HASHED_BYTES = 64 << 20  # A larger file is compared by size and mtime.
_MAX_LINK_DEPTH = 40


class Draft:
    """`entries` holds every path that differs from the disk; None is a removal. Paths are relative, with `/`."""

    def __init__(self, path_policy: PathPolicy, blobs: BlobStore) -> None:
        self.path_policy = path_policy
        self.root = path_policy.root
        self.blobs = blobs
        self.entries: Entries = {}
        self.cancel_event = threading.Event()
        self.untracked_read_time_ns: int | None = None  # the time in ns of the first untracked read
        self._baseline: Entries = {}  # the nodes on disk when the task first read or changed them
        self._entry_names: dict[str, NameVariants] = {}  # by directory, the names that have had an entry
        self._disk_names: dict[str, NameVariants] = {}  # by real directory, on a case-insensitive file system
        self._cached_changes: tuple[Entries, list[Change]] = {}, []
        self._same_volume_cache: dict[tuple[Path, Path], bool] = {}
        self._is_case_insensitive = is_case_insensitive(self.root)

    def resolve(self, path: str, follow_symlinks: bool = True, keep_case: bool = False) -> str:  # noqa: FBT001, FBT002
        """Return `path` relative to the workspace. `follow` and `keep_case` apply to its last component."""
        outside_error = SandboxViolationError(f"{path} is outside the folder. Only files inside it can be used.")
        pending = self._split_reversed(os.path.expanduser(path), outside_error)
        # The alias is only a prefix. Alone it is an ordinary name, so that a directory of that name can be created.
        if len(pending) > 1 and not os.path.isabs(path) and self._is_root_alias(pending[-1]):
            pending.pop()
        resolved = ""
        link_count = 0
        while pending:
            name = pending.pop()
            if name == "..":
                if not resolved:
                    raise outside_error
                resolved = resolved.rpartition("/")[0]
                continue
            self.path_policy.check_accessible(candidate := join_path(resolved, name))
            if pending or not keep_case:
                candidate = self.find_existing_path(candidate) or candidate
            node = self.get_node(candidate)
            if node and node.target is not None and (pending or follow_symlinks):
                if (link_count := link_count + 1) > _MAX_LINK_DEPTH:
                    raise ToolError(f"{path} is a link that leads in a circle.")
                pending += self._split_reversed(node.target, outside_error)
                resolved = "" if os.path.isabs(node.target) else resolved
            else:
                resolved = candidate
        return resolved

    def resolve_listing_root(self, path: str) -> str:
        """Return "." if `path` is the root alias alone, and otherwise `path`. For operations that only list."""
        return "." if self._is_root_alias(PurePath(path).as_posix()) else path

    def get_node(self, path: str) -> Node | None:
        return self.entries[path] if path in self.entries else self.get_disk_node(path)

    def find_existing_path(self, path: str) -> str | None:
        """Return the existing path that `path` names, or None. It may differ in normalisation or, if ignored, case."""
        if self.get_node(path):
            return path
        directory, _, name = path.rpartition("/")
        if self._is_case_insensitive:
            folded = fold_file_name(name)
            variants = [mount for mount in self.path_policy.mounts if not directory and fold_file_name(mount) == folded]
            variants += sorted(self._entry_names.get(directory, {}).get(folded, ()))
            variants += sorted(
                self._get_disk_names(os.path.dirname(self.path_policy.get_real_path(path))).get(folded, ())
            )
        elif name.isascii():
            return None
        else:
            variants = [unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
        return next(filter(self.get_node, (join_path(directory, variant) for variant in variants)), None)

    def listdir(self, directory: str) -> dict[str, Node]:
        return dict(self._iterate_directory(directory))

    def walk(
        self, directory: str = "", *, include_hidden: bool = True, strict: bool = False
    ) -> Iterator[tuple[str, Node]]:
        """Yield everything below `directory`, breadth first, without following links.

        With `hidden=False`, hidden items are omitted and a package is one item. `strict` raises `PermissionError`.
        """
        queue = [directory]
        for current in queue:
            self.raise_if_cancelled()
            try:
                for name, node in self._iterate_directory(current):
                    if include_hidden or not is_hidden(name, node):
                        yield (path := join_path(current, name)), node
                        if node.kind == "folder" and (include_hidden or not is_package(path, self.get_node)):
                            queue.append(path)
            except PermissionError:
                if strict:
                    raise

    def raise_if_cancelled(self) -> None:
        if self.cancel_event.is_set():
            raise ToolError("Stopped by the user.")

    def get_content_path(self, node: Node) -> str:
        """Return the real path that holds the content of `node`."""
        return (
            str(self.blobs.get_path(node.digest)) if node.digest else self.path_policy.get_real_path(str(node.origin))
        )

    def get_content_file(self, node: Node) -> Path:
        return Path(self.get_content_path(node))

    def open_for_reading(self, node: Node) -> Path:
        """Like `location`, and record the version that is read, so that a later edit by the user is a conflict."""
        if node.origin and not node.digest and node.origin not in self._baseline:
            digest = hash_file(self.get_content_file(node)) if node.size <= _MAX_HASHED_BYTES else None
            self._record_baseline(node.origin, replace(node, digest=digest))
        return self.get_content_file(node)

    def note_untracked_read(self) -> None:
        """Record that files are being read without `open_for_reading`, as a command or a search does."""
        self.untracked_read_time_ns = self.untracked_read_time_ns or time.time_ns()

    def set_node(self, path: str, node: Node | None) -> None:
        self.path_policy.check_writable(path)
        if node and node.origin and self.path_policy.mounts and not self._can_rename(node.origin, path):
            node = self._detach_from_origin(node, node.origin)
        if path not in self._baseline:
            self._record_baseline(path, self.get_disk_node(path))
        directory, _, name = path.rpartition("/")
        if node and self._baseline[path] is None:
            check_new_name(name)
        self._entry_names.setdefault(directory, {}).setdefault(fold_file_name(name), set()).add(name)
        self.entries[path] = node

    def create_snapshot(self) -> Entries:
        return dict(self.entries)

    def restore_snapshot(self, snapshot: Entries) -> None:
        self.entries = dict(snapshot)

    def get_changes(self, since: Entries | None = None) -> list[Change]:
        """Return the net effect; with `since`, only for the paths that differ from that snapshot."""
        entries = self.create_snapshot()
        if entries != self._cached_changes[0]:
            self._cached_changes = entries, list(self._compute_changes(entries))
        return [
            change
            for change in self._cached_changes[1]
            if since is None or change.path not in since or since[change.path] != entries[change.path]
        ]

    def get_disk_node(self, path: str) -> Node | None:
        for directory in iterate_parents(path):
            # What lies behind a link that the draft replaced is not in the workspace.
            if directory in self.entries and ((old := self._baseline[directory]) is None or old.kind != "folder"):
                return None
        node = read_node(self.path_policy, path)
        if node and path and self._is_case_insensitive:
            directory, name = os.path.split(self.path_policy.get_real_path(path))
            if fold_file_name(name) not in self._get_disk_names(directory):  # The cached listing is stale.
                del self._disk_names[directory]
            return node if name in self._get_disk_names(directory).get(fold_file_name(name), ()) else None
        return node

    def _is_root_alias(self, name: str) -> bool:
        return name == _ROOT_ALIAS and self.find_existing_path(name) is None

    def _record_baseline(self, path: str, node: Node | None) -> None:
        read_time_ns = self.untracked_read_time_ns
        if node and read_time_ns and read_time_ns < node.mtime_ns <= time.time_ns():
            # The untracked read may have seen an earlier version. No file matches this node, so a rewrite conflicts.
            node = replace(node, mtime_ns=0, digest=None)
        self._baseline[path] = node

    def _detach_from_origin(self, node: Node, origin: str) -> Node:
        """Return a node that holds its own content and metadata, for a move to another volume."""
        if node.online_only:
            raise ToolError(f"{origin} is only online, so it cannot go to another disk. Download it first.")
        if node.kind != "file":
            return replace(node, origin=None)
        digest = node.digest or self.blobs.put_file(self.open_for_reading(node))
        return replace(node, digest=digest, origin=None, tags=read_tags(self.path_policy.get_real_path(origin)))

    def _iterate_directory(self, directory: str) -> Iterator[tuple[str, Node]]:
        """Yield children by name. Each is examined only when it is reached, as a caller may stop early."""
        disk_entries: dict[str, os.DirEntry[str]] = {}
        if (disk_node := self.get_disk_node(directory)) and disk_node.kind == "folder":
            with os.scandir(self.path_policy.get_real_path(directory)) as scan:
                disk_entries = {entry.name: entry for entry in scan}
        mounts = () if directory else self.path_policy.mounts
        for name in sorted(set(disk_entries).union(mounts, *self._entry_names.get(directory, {}).values())):
            path = join_path(directory, name)
            node = None
            if path in self.entries or name in mounts:
                node = self.get_node(path)
            elif name in disk_entries and not self.path_policy.is_private(path):
                try:
                    node = build_node(disk_entries[name], disk_entries[name].stat(follow_symlinks=False), path)
                except FileNotFoundError:
                    continue
            if node:
                yield name, node

    def _get_disk_names(self, real_directory: str) -> NameVariants:
        if real_directory not in self._disk_names:
            names: NameVariants = {}
            for name in os.listdir(real_directory) if os.path.isdir(real_directory) else ():
                names.setdefault(fold_file_name(name), set()).add(name)
            self._disk_names[real_directory] = names
        return self._disk_names[real_directory]

    def _compute_changes(self, entries: Entries) -> Iterator[Change]:
        destinations = {
            node.origin: path
            for path, node in entries.items()
            if node and node.origin and node.origin != path and node.origin in entries
        }
        for path, new in sorted(entries.items()):
            old = None if path in destinations else self._baseline[path]
            source = new.origin if new and new.origin and destinations.get(new.origin) == path else None
            if source:
                moved = self._build_change(path, self._baseline[source], new, source)
                changes = [self._build_change(path, old, None), moved]
            elif old and new and old.kind != new.kind:
                changes = [self._build_change(path, old, None), self._build_change(path, None, new)]
            else:
                changes = [self._build_change(path, old, new)]
            yield from filter(None, changes)

    def _can_rename(self, source: str, destination: str) -> bool:
        roots = self.path_policy.get_root(source), self.path_policy.get_root(destination)
        if roots not in self._same_volume_cache:
            self._same_volume_cache[roots] = is_same_volume(*roots)
        return self._same_volume_cache[roots]

    def _build_change(self, path: str, old: Node | None, new: Node | None, source: str | None = None) -> Change | None:
        """Return a change with only the digests that it needs, or None if it has no effect."""
        if old is None:
            return Change(path, None, new, source) if new else None
        if is_lock_file(source or path):
            return None
        if old.kind == "file" and (new is None or new.digest):
            old = self._add_digest(source or path, old)
        if new and new.digest in (None, old.digest) and new.target == old.target:
            if new.mode == old.mode and not source:
                return None
            old = replace(old, digest=None) if old.digest else old
            new = old if new.mode == old.mode else replace(old, mode=new.mode)
        return Change(path, old, new, source)

    def _add_digest(self, path: str, old: Node) -> Node:
        if not old.digest and old.size <= _MAX_HASHED_BYTES and not old.online_only:
            current = read_node(self.path_policy, path)
            if (
                current
                and has_same_signature(current, old)
                and os.access(self.path_policy.get_real_path(path), os.R_OK)
            ):
                old = self._baseline[path] = replace(old, digest=hash_file(self.path_policy.get_real_path(path)))
        return old

    def _split_reversed(self, path: str, outside_error: Exception) -> list[str]:
        """Return the components of `path` below the root, last first."""
        if path.startswith(("/", os.sep)) or os.path.splitdrive(path)[0]:
            relative_paths = (
                self.path_policy.get_relative_path(form) for form in (PurePath(path), os.path.realpath(path))
            )
            if (relative_path := next((item for item in relative_paths if item is not None), None)) is None:
                raise outside_error
            path = relative_path
        return [name for name in reversed(path.replace(os.sep, "/").split("/")) if name not in ("", ".")]
