"""Directory listings for the window. Every function blocks, and holds at most one page of entries in memory."""

import contextlib
import heapq
import os
import threading
from collections import deque
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from desktop_agent.core.changes import Receipt, join_path
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.workspace.path_policy import is_hidden_name

ChangeMark = Literal["create", "edit", "move", "inside"]
_MAX_SCANNED_ENTRIES = 20_000


class DirectoryEntry(NamedTuple):
    path: str
    name: str
    is_directory: bool


def list_directory(directory: str, limit: int, changed_paths: Container[str] = ()) -> tuple[list[DirectoryEntry], int]:
    """Return the first `limit` entries in natural order, and the number of remaining entries.

    Hidden files are omitted unless they are in `changed_paths`.
    """
    entry_count = 0

    def iterate_entries() -> Iterator[DirectoryEntry]:
        nonlocal entry_count
        for item in _scan_directory(directory, changed_paths):
            entry_count += 1
            yield _to_entry(item)

    page = heapq.nsmallest(limit, iterate_entries(), key=_get_sort_key)
    return page, entry_count - len(page)


def search_names(
    directories: Iterable[str], query: str, limit: int, cancel_event: threading.Event
) -> list[DirectoryEntry]:
    """Search breadth-first for names that contain every word of `query`. Directory links are not followed."""
    words = query.casefold().split()
    pending = deque(directories)
    matches: list[DirectoryEntry] = []
    while pending:
        try:
            for item in _scan_directory(pending.popleft(), ()):
                if len(matches) == limit or cancel_event.is_set():
                    pending.clear()
                    break
                name = item.name.casefold()
                if all(word in name for word in words):
                    matches.append(_to_entry(item))
                if item.is_dir(follow_symlinks=False):
                    pending.append(item.path)
        except OSError:  # an unreadable directory does not end the search
            continue
    return sorted(matches, key=_get_sort_key)


def find_nearest_paths(root: Path, query: str, limit: int) -> list[tuple[str, bool]]:
    """Return relative paths that contain the case-folded `query`, shallowest first, and whether each is a directory."""
    matches: list[tuple[str, bool]] = []
    pending = deque([""])
    remaining_entries = _MAX_SCANNED_ENTRIES
    while pending and len(matches) < limit and remaining_entries > 0:
        parent = pending.popleft()
        with contextlib.suppress(OSError):
            items = list(islice(_scan_directory(str(root / parent), ()), remaining_entries))
            remaining_entries -= len(items)
            for item in sorted(items, key=lambda item: item.name.casefold()):
                path = join_path(parent, item.name)
                is_directory = item.is_dir(follow_symlinks=False)
                if is_directory:
                    pending.append(path)
                if query in path.casefold():
                    matches.append((path, is_directory))
    return matches[:limit]


def list_directories(root: str, limit: int) -> list[str]:
    """Return at most `limit` relative paths of directories under `root`, shallowest first. Links are skipped."""
    directories = [""]
    for parent in directories:
        if len(directories) > limit:
            break
        with contextlib.suppress(OSError):
            names = [
                item.name
                for item in _scan_directory(os.path.join(root, parent), ())
                if item.is_dir(follow_symlinks=False)
            ]
            directories += [join_path(parent, name) for name in sorted(names, key=natural_sort_key)]
    return directories[1 : limit + 1]


def compute_marks(workspace: Path, receipts: Iterable[Receipt]) -> dict[str, ChangeMark]:
    """Map each absolute path to the change still applied to it by `receipts`, which are ordered oldest first."""
    marks_by_path: dict[str, ChangeMark] = {}
    changed_directories: set[str] = set()
    for receipt in (receipt for receipt in receipts if receipt.landed):
        mounts = {mount.name: mount.path for mount in receipt.folders}
        changes = [
            (change, _resolve_path(workspace, mounts, change.old_path), _resolve_path(workspace, mounts, change.path))
            for change in receipt.standing
        ]
        # Remove all sources before adding destinations, since one file may take another's name.
        previous_marks = {old_path: marks_by_path.pop(old_path, None) for _, old_path, _ in changes}
        for change, old_path, new_path in changes:
            changed_directories.update((os.path.dirname(old_path), os.path.dirname(new_path)))
            if change.kind != "delete":
                marks_by_path[new_path] = (
                    "create" if previous_marks[old_path] == "create" else "edit" if change.rewrites else change.kind
                )
    ancestor_marks: dict[str, ChangeMark] = {
        str(ancestor): "inside"
        for directory in changed_directories
        for ancestor in (directory, *Path(directory).parents)
    }
    return ancestor_marks | marks_by_path


def _resolve_path(workspace: Path, mounts: dict[str, str], path: str) -> str:
    first_part, *other_parts = path.split("/")
    return os.path.join(mounts.get(first_part) or os.path.join(workspace, first_part), *other_parts)


def _scan_directory(directory: str, changed_paths: Container[str]) -> Iterator[os.DirEntry[str]]:
    with os.scandir(directory) as entries:
        yield from (item for item in entries if not is_hidden_name(item.name) or item.path in changed_paths)


def _to_entry(item: os.DirEntry[str]) -> DirectoryEntry:
    return DirectoryEntry(item.path, item.name, os.path.isdir(item.path) if item.is_symlink() else item.is_dir())


def _get_sort_key(entry: DirectoryEntry) -> tuple[bool, str, str]:
    """Sort directories first, then by natural order of the name."""
    return not entry.is_directory, natural_sort_key(entry.name), entry.path
