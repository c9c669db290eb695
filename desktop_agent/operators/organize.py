"""File rules: select files, work out a destination for each, and move, copy, rename or delete them."""

from collections.abc import Collection, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from itertools import islice
from posixpath import basename, dirname, join, normpath, splitext
from typing import Literal

from desktop_agent.core import formatting
from desktop_agent.core.errors import SandboxViolationError, ToolError
from desktop_agent.core.events import ProgressEvent
from desktop_agent.core.evidence import Record
from desktop_agent.core.naming import make_unique_name
from desktop_agent.operators import naming
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.extract import (
    DATE_FIELD,
    DocumentQuery,
    Readings,
    describe_doubts,
    read_content,
    read_documents,
)
from desktop_agent.operators.rule_matching import RuleMatch, match_file
from desktop_agent.operators.select import FileSelection, get_modified_date, get_recorded_date, select_files
from desktop_agent.operators.similarity import LabelExamples
from desktop_agent.workspace.contents import get_suffix, is_document
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.filing_rules import FilingRules
from desktop_agent.workspace.images import is_image

FileAction = Literal["move", "copy", "rename", "delete"]

_EXAMPLES_PER_LABEL = 3
_MAX_LISTED = 8


async def organize_files(
    context: OperatorContext,
    action: FileAction,
    files: FileSelection,
    folders: tuple[str, ...] = (),
    name: str = "",
    assignments: dict[str, str] | None = None,
    substitution: tuple[str, ...] = (),
) -> OperatorResult:
    """Move, copy, rename or delete many files by a rule. Each document is read separately, so any number will do.

    Args:
        files: Globs in patterns and exclude; content and excluded_content say in words what a document is.
        folders: One destination, or several, of which each file gets the one that fits its content.
        name: A template without the suffix. It and folders can hold {name}, {folder}, {extension}, {number},
            {date}, {year}, {month}, or any field of the document, such as {sender}.
        assignments: Exceptions: the destination folder by glob, where "" leaves the files as they are.
        substitution: An old and a new text, to replace in each name.
    """
    if substitution and not (substitution[0] and substitution[1:] and not substitution[2:]):
        raise ToolError(f"substitution must be an old and a new text, got {list(substitution)}.")
    workspace = context.workspace
    assigned = await context.run_blocking(_resolve_assignments, workspace, assignments or {})
    paths = await context.run_blocking(select_files, workspace, files)
    if not paths and not assigned:
        return OperatorResult("No file matches that, so nothing was changed.")
    template = join(folders[0] if len(folders) == 1 else "", name)
    dates = await context.run_blocking(_get_dates, workspace, paths) if naming.needs_date(template) else {}
    query = await context.run_blocking(_build_query, context, files, folders, template, paths, dates)
    matches = await _match_filing_rules(context, [path for path in paths if path not in assigned], folders)
    is_only_date = query == DocumentQuery(fields=[DATE_FIELD], examples=query.examples)
    readings = await _read_with_rules(context, paths, query, matches, dates if is_only_date else ())
    records = {record.path: record for record in readings.records}
    destinations = {}
    skipped = dict.fromkeys(readings.unread, "could not be read")
    for number, path in enumerate((path for path in paths if path in readings.selected), start=1):
        values = {value.name: value.text for value in records[path].fields if value.citation}
        day = dates.get(path) or _parse_date(values.get(DATE_FIELD, ""))
        if files.content and files.has_date_range and not files.includes_date(str(day)):
            continue
        folder = assigned.get(path, readings.labels.get(path, folders[0] if folders else None))
        if folder == "":
            continue
        values |= naming.get_path_values(path, str(number), day)
        try:
            directory = matches[path].rule.directory if path in matches else _render_directory(path, folder, values)
            destinations[path] = normpath(join(directory, basename(path)))
            destinations[path] = normpath(join(directory, naming.render_name(path, name, values, substitution)))
        except KeyError as error:
            if destinations.get(path, path) == path:
                destinations.pop(path, None)
                skipped[path] = f"has no {error.args[0]}"
            else:
                records[path] = replace(records[path], doubt=f"it has no {error.args[0]}, so it keeps its name")
    destinations |= {
        path: join(folder, basename(path)) for path, folder in assigned.items() if folder and path not in destinations
    }
    problems = await context.run_blocking(_apply_action, workspace, action, destinations, assigned)
    records |= {path: replace(records.get(path, Record(path)), doubt=doubt) for path, doubt in problems.items()}
    reported = [record for path, record in records.items() if path not in skipped]
    doubts = [*describe_doubts(reported), *_describe_skipped(skipped, readings)]
    text = "" if destinations else "No file matches that, so nothing was changed."
    return OperatorResult(text, records=tuple(records.values()), doubts=tuple(doubts))


async def _match_filing_rules(
    context: OperatorContext, paths: Sequence[str], folders: Sequence[str]
) -> dict[str, RuleMatch]:
    """A request for one fixed directory takes precedence over every rule that did not correct that directory."""
    if not folders:
        return {}
    rules = await context.run_blocking(FilingRules(context.workspace.draft.root).list_rules)
    if len(folders) == 1 and not naming.list_content_fields(folders[0]):
        pattern = naming.PLACEHOLDER.sub("*", folders[0].strip("/"))
        rules = [rule for rule in rules if fnmatchcase(rule.overridden_directory, pattern)]
    matches = {}
    for index, path in enumerate(paths if rules else ()):
        context.emit(ProgressEvent(index, len(paths)))
        if match := await context.run_blocking(match_file, context, rules, path):
            matches[path] = match
    return matches


async def _read_with_rules(
    context: OperatorContext,
    paths: Sequence[str],
    query: DocumentQuery,
    matches: Mapping[str, RuleMatch],
    settled_paths: Collection[str],
) -> Readings:
    """The model chooses no label for a file in `matches`, and does not read one in `settled_paths`."""
    matched = await _read_if_needed(context, list(matches), replace(query, labels=()))
    settled = _select_all([path for path in paths if path not in matches and path in settled_paths])
    pending = [path for path in paths if path not in matches and path not in settled_paths]
    unmatched = await _read_if_needed(context, pending, query)
    records = [
        replace(record, reason=f"Your rule: {match.rule}", doubt=record.doubt or match.doubt)
        for record, match in zip(matched.records, matches.values(), strict=True)
    ]
    return Readings(
        [*records, *settled.records, *unmatched.records],
        matched.selected | settled.selected | unmatched.selected,
        unmatched.labels,
        matched.unread | unmatched.unread,
    )


async def _read_if_needed(context: OperatorContext, paths: Sequence[str], query: DocumentQuery) -> Readings:
    return await read_documents(context, paths, query) if query and paths else _select_all(paths)


def _select_all(paths: Sequence[str]) -> Readings:
    return Readings([Record(path) for path in paths], set(paths), {}, {})


def _resolve_assignments(workspace: Workspace, assignments: Mapping[str, str]) -> dict[str, str]:
    return {
        path: folder
        for pattern, folder in assignments.items()
        for path in select_files(workspace, FileSelection(patterns=(pattern,)))
    }


def _get_dates(workspace: Workspace, paths: Sequence[str]) -> dict[str, date]:
    """Documents are left out, as their dates are read. So is an undated photo, if other photos have a date."""
    dates = {path: day for path in paths if (day := get_recorded_date(workspace, path))}
    has_dated_photos = any(map(is_image, dates))
    has_documents = any(map(_is_prose, paths))
    for path in paths:
        if not (_is_prose(path) or (is_image(path) and (has_dated_photos or has_documents))):
            dates.setdefault(path, get_modified_date(workspace.find(path)[1]))
    return dates


def _build_query(
    context: OperatorContext,
    files: FileSelection,
    folders: Sequence[str],
    template: str,
    paths: Sequence[str],
    dates: Mapping[str, date],
) -> DocumentQuery:
    fields = naming.list_content_fields(template)
    lacks_dates = naming.needs_date(template) and any(_is_prose(path) and path not in dates for path in paths)
    if lacks_dates or (files.content and files.has_date_range):
        fields.insert(0, DATE_FIELD)
    labels = folders if len(folders) > 1 else ()
    examples = LabelExamples({label: _read_examples(context, label) for label in labels})
    return DocumentQuery(files.content, files.excluded_content, labels, fields, examples)


def _read_examples(context: OperatorContext, folder: str) -> list[str]:
    texts = [basename(folder)]
    if context.workspace.exists(folder):
        for path, _ in islice(context.workspace.files(folder), _EXAMPLES_PER_LABEL):
            with suppress(ToolError):
                texts.append(f"{basename(path)}\n{read_content(context, path)}")
            context.workspace.sources.pop(path, None)
            context.workspace.unread.pop(path, None)
    return texts


def _parse_date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None


def _render_directory(path: str, template: str | None, values: Mapping[str, str]) -> str:
    return dirname(path) if template is None else naming.render_template(template, values)


def _apply_action(
    workspace: Workspace, action: FileAction, destinations: Mapping[str, str], assigned: Container[str]
) -> dict[str, str]:
    """Return the problems by path. A file that takes another file's name goes after that one has moved.

    A file in `assigned` has a destination of its own, so it is moved even if `action` is "delete".
    """
    problems = {}
    for path, destination in sorted(destinations.items(), key=lambda pair: pair[1] in destinations):
        workspace.draft.raise_if_cancelled()
        try:
            if action == "delete" and path not in assigned:
                workspace.delete(path)
            elif action == "copy":
                workspace.copy(path, _find_free_path(workspace, destination))
            elif workspace.draft.resolve(destination, keep_case=True) != path:
                free_path = (
                    destination
                    if destination.casefold() == path.casefold()
                    else _find_free_path(workspace, destination)
                )
                workspace.move(path, free_path)
                if free_path != destination:
                    problems[path] = f"{destination} was taken, so it is numbered"
        except SandboxViolationError:
            raise
        except ToolError as error:
            problems[path] = str(error).rstrip(".")
    return problems


def _find_free_path(workspace: Workspace, path: str) -> str:
    stem, suffix = splitext(path)
    return make_unique_name(
        stem, lambda name: workspace.draft.find_existing_path(workspace.draft.resolve(name)), suffix=suffix
    )


def _describe_skipped(skipped: Mapping[str, str], readings: Readings) -> list[str]:
    """Unread files are reported with every answer, so they are not repeated here."""
    lines = [
        f"{path} {cause}, so it was left as it is." for path, cause in skipped.items() if path not in readings.unread
    ]
    if len(lines) > _MAX_LISTED:
        return [*lines[:_MAX_LISTED], f"So were {formatting.format_count(len(lines) - _MAX_LISTED, 'other file')}."]
    return lines


def _is_prose(path: str) -> bool:
    return is_document(path) or get_suffix(path) in (".txt", ".md")
