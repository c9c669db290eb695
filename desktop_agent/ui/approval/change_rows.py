"""The state of a review of changes: which are selected, where each file goes, and how rows are grouped."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, Dependencies, get_parent_directories, get_visible_changes
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.core.evidence import Record
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.ui.i18n import get_catalog, translate_message

_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")


class Section(IntEnum):
    """In display order."""

    UNCERTAIN = 0
    DELETE = 1
    EDIT = 2
    DIRECTORY = 3


@dataclass(eq=False, slots=True)
class ChangeRow:
    change: Change
    record: Record | None
    warning: str
    destination: str
    is_uncertain: bool
    search_text: str
    is_checked: bool = True
    remember: bool = False

    @property
    def is_corrected(self) -> bool:
        return self.destination != self.change.path

    @property
    def directory(self) -> str:
        return self.destination.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.destination.rpartition("/")[2]


@dataclass(eq=False, slots=True)
class RowGroup:
    section: Section
    directory: str
    rows: list[ChangeRow] = field(default_factory=list)


class ChangeRows:
    """The constructor is linear in the number of changes, so call it off the UI thread."""

    def __init__(self, request: Request) -> None:
        records = {record.path: record for record in request.records}
        visible = get_visible_changes(request.changes)
        self.rows = [
            _build_row(change, records.get(change.old_path), translate_message(request.warnings.get(change.path, "")))
            for change in sorted(visible, key=lambda change: natural_sort_key(change.old_path))
        ]
        self.summary = formatting.summarize_changes(visible, get_catalog())
        self.errors: Mapping[str, str] = {}  # by proposed path
        self._rows_by_change = {row.change: row for row in self.rows}
        self._dependencies = Dependencies(request.changes)
        self._sort_keys = {directory: natural_sort_key(directory) for directory in self.get_directories()}
        if request.edits:
            self._restore_edits(request.edits)

    def get_directories(self) -> set[str]:
        """Return the directories that are a destination or contain one, including the root."""
        return {"", *get_parent_directories(row.destination for row in self.rows if row.change.arrives)}

    def build_groups(self, query: str) -> list[RowGroup]:
        """Group the rows that contain every word of `query`. An uncertain row keeps its group when corrected."""
        rows = self.rows
        for word in query.casefold().split():
            rows = [row for row in rows if word in row.search_text or word in row.destination.casefold()]
        groups: dict[tuple[Section, str], RowGroup] = {}
        for row in rows:
            key = _get_group_key(row)
            if key not in groups:
                groups[key] = RowGroup(*key)
            groups[key].rows.append(row)
        for _, directory in groups:
            if directory not in self._sort_keys:
                self._sort_keys[directory] = natural_sort_key(directory)
        return sorted(groups.values(), key=lambda group: (group.section, self._sort_keys[group.directory]))

    def set_checked(self, rows: Sequence[ChangeRow], *, checked: bool) -> None:
        """Changes that are only safe together are checked and unchecked together."""
        find_linked = self._dependencies.include_dependencies if checked else self._dependencies.include_dependents
        for change in find_linked(row.change for row in rows):
            if row := self._rows_by_change.get(change):
                row.is_checked = checked

    def rename(self, row: ChangeRow, name: str) -> None:
        """A name without a suffix keeps the current one. An empty name changes nothing."""
        name = name.strip()
        if not name:
            return
        suffix = posixpath.splitext(row.name)[1]
        if not (row.change.is_folder or _SUFFIX.search(name) or name.lower().endswith(suffix.lower())):
            name += suffix
        row.destination = posixpath.join(row.directory, name.replace("\\", "/"))

    def move(self, rows: Iterable[ChangeRow], directory: str) -> None:
        directory = directory.strip().replace("\\", "/").rstrip("/")
        for row in rows:
            if row.change.arrives:
                row.destination = posixpath.join(directory, row.name)

    def restore_names(self, rows: Iterable[ChangeRow]) -> None:
        for row in rows:
            if row.change.source:
                row.destination = posixpath.join(row.directory, posixpath.basename(row.change.source))

    def reset(self, rows: Iterable[ChangeRow]) -> None:
        for row in rows:
            row.destination = row.change.path
            row.remember = False

    def copy_edits(self, earlier: ChangeRows) -> None:
        """Repeat the edits of a refused draft on the changes that this draft proposes again."""
        unchecked = []
        for earlier_row in earlier.rows:
            if row := self._rows_by_change.get(earlier_row.change):
                row.destination = earlier_row.destination
                row.remember = earlier_row.remember
                if not earlier_row.is_checked:
                    unchecked.append(row)
        self.set_checked(unchecked, checked=False)

    def build_decision(self) -> Decision:
        """The destinations of unchecked rows are included, so that a postponed review keeps them."""
        checked = [row for row in self.rows if row.is_checked]
        corrected = [row for row in self.rows if row.is_corrected]
        return Decision.override_destinations(
            {row.change.path: row.destination for row in corrected},
            only=None if len(checked) == len(self.rows) else (row.change.path for row in checked),
            remember=(row.change.path for row in corrected if row.remember),
        )

    def _restore_edits(self, edits: Decision) -> None:
        for row in self.rows:
            row.destination = edits.destinations.get(row.change.path, row.destination)
            row.remember = row.change.path in edits.remembered
        if edits.only is not None:
            self.set_checked([row for row in self.rows if row.change.path not in edits.only], checked=False)


def _build_row(change: Change, record: Record | None, warning: str) -> ChangeRow:
    texts = [change.old_path, warning]
    if record:
        texts += [record.reason, record.doubt, *(value.text for value in record.fields)]
    is_uncertain = bool(record and record.is_uncertain)
    return ChangeRow(change, record, warning, change.path, is_uncertain, "\n".join(texts).casefold())


def _get_group_key(row: ChangeRow) -> tuple[Section, str]:
    if row.is_uncertain:
        return Section.UNCERTAIN, ""
    change = row.change
    if change.after is None:
        return Section.DELETE, ""
    if change.before is not None and change.source is None:
        return Section.EDIT, ""
    return Section.DIRECTORY, row.directory
