"""Selecting files by typed conditions on their names, dates, sizes and relations to other files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from posixpath import basename, dirname, splitext
from typing import Literal

from desktop_agent.core.changes import Node, iterate_parents
from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.documents import images
from desktop_agent.documents.tables.cells import parse_date_in_name
from desktop_agent.documents.worker import isolated
from desktop_agent.operators.values import fold
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.images import is_image
from desktop_agent.workspace.search import find_duplicate_files

Relation = Literal["any", "has_companion", "no_companion", "older_version", "latest_version", "duplicate"]

RELATIONS: dict[Relation, str] = {
    "has_companion": "a file of the same name exists",
    "no_companion": "no file of the same name exists",
    "older_version": "the older versions",
    "latest_version": "the latest version",
    "duplicate": "exact copies of other files",
}
_TYPE_PATTERN = re.compile(r"\*\.\w+")
_VERSION = re.compile(
    r"(?<![^\W_])(?:v|ver|version|rev)[ ._-]?(\d+(?:\.\d+)*)|\((\d+)\)|[ _-](\d{1,2})$", re.IGNORECASE
)
_SAME_TYPES = {".jpeg": ".jpg", ".tiff": ".tif", ".htm": ".html"}


@dataclass(frozen=True)
class FileSelection:
    """A file must satisfy every condition that is set. `content` and `excluded_content` are judged by the model."""

    folder: str = ""
    is_shallow: bool = False  # leave out subfolders
    patterns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    relation: Relation = "any"
    dated_from: str = ""
    dated_to: str = ""
    min_bytes: int = 0
    max_bytes: int = 0
    listed_in_sql: str = ""
    content: str = ""
    excluded_content: tuple[str, ...] = ()

    def includes_date(self, day: str) -> bool:
        return self.dated_from <= day and (not self.dated_to or day <= self.dated_to)

    @property
    def has_date_range(self) -> bool:
        return bool(self.dated_from or self.dated_to)


def select_files(workspace: Workspace, selection: FileSelection) -> list[str]:
    """Apply every condition but those on content. With a content condition, dates are the documents' own. Blocks."""
    files = dict(workspace.files(selection.folder or "."))
    depth = selection.folder.strip("/").count("/") + bool(selection.folder)
    paths = [
        path for path in files if not selection.is_shallow or path.count("/") == depth or path in selection.patterns
    ]
    paths = match_patterns(paths, selection.patterns)
    excluded = {path for pattern in selection.exclude for path in match_pattern(paths, pattern)}
    paths = [path for path in paths if path not in excluded]
    if selection.relation != "any":
        related = find_related(workspace, files, selection.relation)
        paths = [path for path in paths if path in related]
    if selection.min_bytes or selection.max_bytes:
        limit = selection.max_bytes or float("inf")
        paths = [path for path in paths if selection.min_bytes <= files[path].size <= limit]
    if selection.has_date_range and not selection.content:
        dates = {path: get_recorded_date(workspace, path) or get_modified_date(files[path]) for path in paths}
        paths = [path for path in paths if selection.includes_date(str(dates[path]))]
    if selection.listed_in_sql:
        from desktop_agent.operators.query import run_query

        rows = run_query(workspace, selection.listed_in_sql).rows
        listed = {cell for row in rows for cell in row if cell in files}
        keys = set() if listed else find_key_column(paths, list(zip(*rows, strict=True)))
        paths = [path for path in paths if path in listed or keys & get_name_keys(path)]
    return sorted(paths, key=natural_sort_key)


def describe_selection(selection: FileSelection) -> str:
    words = [" or ".join(selection.patterns) or "the files"]
    if selection.folder:
        words.append(f"in {selection.folder}")
    conditions = [selection.content] if selection.content else []
    conditions += [phrase for relation, phrase in RELATIONS.items() if relation == selection.relation]
    if selection.has_date_range:
        conditions.append(f"dated {selection.dated_from or 'any time'} to {selection.dated_to or 'today'}")
    if selection.min_bytes or selection.max_bytes:
        conditions.append(
            f"over {selection.min_bytes - 1:,} bytes" if selection.min_bytes else f"up to {selection.max_bytes:,} bytes"
        )
    if selection.listed_in_sql:
        conditions.append("as listed in the table")
    if conditions:
        words.append(f"({'; '.join(conditions)})")
    if exceptions := [*selection.exclude, *selection.excluded_content]:
        words.append(f"except {', '.join(exceptions)}")
    return " ".join(words)


def match_patterns(paths: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Patterns for types are alternatives, as are patterns for names; a file must match one of each."""
    paths = list(paths)
    literal = {pattern for pattern in patterns if pattern in paths}
    types = [pattern for pattern in patterns if _TYPE_PATTERN.fullmatch(pattern)]
    names = [pattern for pattern in patterns if pattern not in types and pattern not in literal]
    matching = set(paths) if types or names or not literal else set()
    for group in filter(None, (types, names)):
        matching &= {path for pattern in group for path in match_pattern(paths, pattern)}
    return [path for path in paths if path in matching or path in literal]


def match_pattern(paths: Sequence[str], pattern: str) -> list[str]:
    """Match a name, a directory or a glob in any case. `*paid*` skips "unpaid" if it matches a whole word elsewhere."""
    pattern = fold(pattern).removeprefix("./").removeprefix("**/").removesuffix("/*").strip("/")
    pattern = "*" if pattern == "*.*" else _normalize_suffix(pattern)
    parts = [re.escape(part).replace(r"\?", ".") for part in re.split(r"\*+", pattern)]
    for wildcard in (r"(?:.*(?<![^\W\d_])|.*(?![^\W\d_]))", ".*"):
        regex = re.compile(wildcard.join(parts), re.DOTALL)
        if matches := [path for path in paths if any(map(regex.fullmatch, _get_match_targets(path, pattern)))]:
            return matches
    return []


def find_related(workspace: Workspace, files: Mapping[str, Node], relation: Relation) -> set[str]:
    if relation == "duplicate":
        return set(find_duplicate_files(workspace, files))
    groups = defaultdict[tuple[str, ...], list[str]](list)
    if relation in ("has_companion", "no_companion"):
        for path in files:
            groups[(fold(splitext(path)[0]),)].append(path)
        has_companion = relation == "has_companion"
        return {path for group in groups.values() if (len(group) > 1) == has_companion for path in group}
    for path in files:
        stem = _VERSION.sub("", splitext(basename(path))[0])
        groups[dirname(path), re.sub(r"[\W_]+", "", fold(stem)), get_suffix(path)].append(path)
    latest = {max(group, key=_get_version) for group in groups.values()}
    return latest if relation == "latest_version" else set(files) - latest


def get_recorded_date(workspace: Workspace, path: str) -> date | None:
    """The date in a photo's EXIF data, else the date in the file's name."""
    if is_image(path) and not workspace.find(path)[1].online_only:
        with suppress(ToolError):
            if taken := isolated(images.read_capture_date, workspace.draft.cancel_event)(str(workspace.locate(path))):
                return date.fromisoformat(taken)
    return parse_date_in_name(basename(path))


def get_modified_date(node: Node) -> date:
    return date.fromtimestamp(node.mtime_ns / 1e9)


def get_name_keys(path: str) -> set[str]:
    """Every run of consecutive words in the file's name, which a table's cell may equal."""
    words = _split_words(basename(path))
    return {" ".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)}


def find_key_column(paths: Sequence[str], columns: Sequence[Sequence[object]]) -> set[str]:
    """The values of the column that identifies most of `paths`, in the form of `get_name_keys`."""
    keys = {key for path in paths for key in get_name_keys(path)}
    candidates = ({" ".join(_split_words(str(cell))) for cell in column if cell is not None} for column in columns)
    return max((column & keys for column in candidates), key=len, default=set())


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", fold(text))


def _get_match_targets(path: str, pattern: str) -> list[str]:
    path = _normalize_suffix(fold(path))
    directories = list(iterate_parents(path))
    if "/" in pattern:
        return [path, *directories]
    if "*" in pattern:
        return [basename(path)]
    return [basename(path), splitext(basename(path))[0], *map(basename, directories)]


def _normalize_suffix(name: str) -> str:
    stem, suffix = splitext(name)
    return stem + _SAME_TYPES.get(suffix, suffix)


def _get_version(path: str) -> tuple[int, ...]:
    markers = _VERSION.findall(splitext(basename(path))[0])
    return tuple(int(part) for marker in markers for part in "".join(marker).split("."))
