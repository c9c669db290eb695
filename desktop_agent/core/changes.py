"""Change sets: the effect of a task on a workspace, as data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

from desktop_agent.core.mounts import Folder

Kind = Literal["create", "edit", "move", "delete"]
KINDS_BY_RISK: tuple[Kind, ...] = ("delete", "edit", "move", "create")


@dataclass(frozen=True)
class Node:
    """A snapshot of a file, directory or link."""

    kind: Literal["file", "folder", "link"]
    mode: int = 0o644
    size: int = 0
    mtime_ns: int = 0
    digest: str | None = None  # in a draft, None means that the bytes are still at `origin`
    origin: str | None = None  # the path of the original file, even after a move
    target: str | None = None
    online_only: bool = False
    tags: str = ""  # a deleted file's native metadata, encoded
    hidden: bool = field(default=False, compare=False)  # the hidden attribute of Windows or macOS


@dataclass(frozen=True)
class Change:
    """One item of a change set. For a move, `before` describes `source`."""

    path: str
    before: Node | None
    after: Node | None
    source: str | None = None
    to_trash: bool = False  # the old bytes are too large for the undo store

    def __hash__(self) -> int:
        return hash(self.path)  # far cheaper than all the fields, and a set has at most two changes for a path

    @property
    def kind(self) -> Kind:
        if self.source is not None:
            return "move"
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"

    @property
    def old_path(self) -> str:
        return self.source or self.path

    @property
    def is_folder(self) -> bool:
        return (node := self.after or self.before) is not None and node.kind == "folder"

    @property
    def rewrites(self) -> bool:
        """Whether the file remains, with different content."""
        old = self.before
        new = self.after
        if old is None or new is None:
            return False
        return old.target != new.target or new.digest not in (None, old.digest)

    @property
    def loses_bytes(self) -> bool:
        return self.before is not None and self.before.kind == "file" and (self.after is None or self.rewrites)

    @property
    def vacates(self) -> bool:
        return self.kind in ("move", "delete")

    @property
    def arrives(self) -> bool:
        return self.kind in ("move", "create")

    def get_inverse(self) -> Change:
        source = self.path if self.source else None
        return Change(self.old_path, self.after, self.before, source, self.to_trash)


@dataclass(frozen=True)
class Receipt:
    """The changes that a task made to a workspace, or would make if `landed` is false."""

    id: int
    task: str
    time: float
    changes: tuple[Change, ...]
    landed: bool
    undone: frozenset[Change] = frozenset()
    outside: tuple[str, ...] = ()  # side effects that undo cannot revert
    folders: tuple[Folder, ...] = ()  # the mounts that its paths may start with

    @property
    def standing(self) -> list[Change]:
        return [change for change in self.changes if change not in self.undone] if self.undone else list(self.changes)


def iterate_parents(path: str) -> Iterator[str]:
    """The ancestor directories of a relative path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def get_parent_directories(paths: Iterable[str]) -> set[str]:
    """The ancestor directories of all `paths`."""
    nearest = {path.rpartition("/")[0] for path in paths} - {""}
    return nearest.union(*map(iterate_parents, nearest))


def join_path(directory: str, name: str) -> str:
    return f"{directory}/{name}" if directory else name


def get_visible_changes(changes: Sequence[Change]) -> list[Change]:
    """The changes to display: destructive ones first, without directories that are implied by their files."""
    return [change for group in group_by_kind(changes).values() for change in group]


def group_by_kind(changes: Sequence[Change]) -> dict[Kind, list[Change]]:
    """`get_visible_changes`, grouped by kind. It runs on the UI thread, so it must be fast for many files."""
    groups: dict[Kind, list[Change]] = {kind: [] for kind in KINDS_BY_RISK}
    for change in sorted(changes, key=attrgetter("path")):
        groups[change.kind].append(change)
    target_directories = get_parent_directories(c.path for c in groups["move"] + groups["create"])
    emptied = get_parent_directories(c.old_path for c in groups["move"] + groups["delete"])
    return {
        "delete": [c for c in groups["delete"] if not (c.path in emptied and c.is_folder)],
        "edit": sorted(groups["edit"], key=attrgetter("rewrites"), reverse=True),
        "move": sorted(groups["move"], key=attrgetter("rewrites"), reverse=True),
        "create": [c for c in groups["create"] if not (c.path in target_directories and c.is_folder)],
    }


class Dependencies:
    """The dependencies among the changes of one set.

    A path must be vacated before it is reused. A deletion depends on every file that the task wrote, as any of them may
    be the archive or merged copy that made the original redundant.
    """

    def __init__(self, changes: Iterable[Change]) -> None:
        self.changes = list(changes)
        vacating = {c.old_path: c for c in self.changes if c.vacates}
        arriving = {c.path: c for c in self.changes if c.arrives}
        # "written" joins deletions to written files, so that the graph grows with their sum and not their product.
        pairs: list[tuple[Change | str, Change | str]] = []
        for change in self.changes:
            if change.arrives:
                pairs += [(change, vacating[change.path])] if change.path in vacating else []
                pairs += [(change, arriving[parent]) for parent in iterate_parents(change.path) if parent in arriving]
            if change.vacates:
                pairs += [
                    (vacating[parent], change) for parent in iterate_parents(change.old_path) if parent in vacating
                ]
            if not change.is_folder and change.kind == "delete":
                pairs.append((change, "written"))
            elif not change.is_folder and (change.kind == "create" or change.rewrites):
                pairs.append(("written", change))
        self._dependencies: dict[Change | str, list[Change | str]] = {}
        self._needed_by: dict[Change | str, list[Change | str]] = {}
        for dependent, dependency in pairs:
            self._dependencies.setdefault(dependent, []).append(dependency)
            self._needed_by.setdefault(dependency, []).append(dependent)

    def include_dependencies(self, selected_changes: Iterable[Change]) -> list[Change]:
        """The changes that must be applied, or redone, together with `chosen`."""
        return self._get_transitive_closure(selected_changes, self._dependencies)

    def include_dependents(self, selected_changes: Iterable[Change]) -> list[Change]:
        """The changes that must be skipped, or undone, together with `chosen`."""
        return self._get_transitive_closure(selected_changes, self._needed_by)

    def exclude_changes(self, refused: Iterable[Change]) -> list[Change]:
        """The changes that can be applied without `refused`."""
        dropped = set(self.include_dependents(refused))
        shown = set(get_visible_changes(self.changes))
        kept = self.include_dependencies(c for c in shown if c not in dropped)
        emptied = [c for c in self.changes if c.kind == "delete" and c not in shown and c not in dropped]
        return self.include_dependencies([*kept, *emptied])

    def _get_transitive_closure(
        self, start: Iterable[Change], edges: dict[Change | str, list[Change | str]]
    ) -> list[Change]:
        reached: set[Change | str] = set(start)
        queue = list(reached)
        while queue:
            unvisited = [other for other in edges.get(queue.pop(), ()) if other not in reached]
            reached.update(unvisited)
            queue += unvisited
        return [change for change in self.changes if change in reached]
