"""Turning the conditions of a request into a `FileSelection`."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from posixpath import basename, splitext
from typing import cast

from desktop_agent.agent.small_model.plans.base import UNLIKELY, PlanInput
from desktop_agent.agent.small_model.plans.schemas import describe_listing, describe_tables
from desktop_agent.agent.small_model.plans.sql import write_query
from desktop_agent.agent.small_model.routing import Action
from desktop_agent.core.errors import ToolError
from desktop_agent.core.media_types import get_media_type
from desktop_agent.documents.readers.registry import has_reader
from desktop_agent.operators import select
from desktop_agent.operators.inference import SHORT_STRING, STRING, enum_of, list_of
from desktop_agent.operators.name_matching import build_word_matcher, find_mentioned, split_words
from desktop_agent.operators.select import FileSelection, Relation
from desktop_agent.operators.values import find_dates, fold
from desktop_agent.workspace.contents import TABLES, get_suffix

_YEAR = re.compile(r"(?<![\w./-])(?:19|20)\d\d(?![\w/-]|\.\w)")
_ANY_YEAR = "any year"
_POSSIBLE_RELATION = 0.5
_RESTRICTED = 0.45
_POSSIBLE_EXCEPTION = 0.3
_NO_EXCEPTION = 0.05
_MIN_LISTED_FILES = 2
_MAX_INSPECTED_TABLES = 5
_DAYS = {"days": 1, "weeks": 7, "months": 30, "years": 365}
_BYTES = {"k": 1000, "m": 1000**2, "g": 1000**3}
_PARTICIPLES = {Action.MOVE: "moved", Action.COPY: "copied", Action.RENAME: "renamed", Action.DELETE: "deleted"}
_RELATION_KINDS: dict[str, tuple[Relation, ...]] = {
    "twin": ("has_companion", "no_companion"),
    "version": ("older_version", "latest_version"),
    "copies": ("duplicate",),
}
_MIN_NAME_WORD_CHARS = 3
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmg])[bo]\b", re.IGNORECASE)


@dataclass(frozen=True)
class Scope:
    """The files that a request acts on, in the model's words."""

    phrase: str
    suffixes: Sequence[str]
    condition: str
    exceptions: Sequence[str]
    named_targets: Sequence[str]  # the existing files that `phrase` names and `exceptions` do not


async def ask_scope(job: PlanInput) -> Scope:
    properties = {"acts on": SHORT_STRING, "extensions": list_of(STRING, 8), "only if": SHORT_STRING}
    answer = await job.fill(properties | {"leave alone": list_of(SHORT_STRING, 3)}, examples="selection")
    phrase, suffixes, condition, exceptions = answer.values.values()
    suffixes = [] if "*" in suffixes else suffixes
    if job.intent["except"]["yes"] > _POSSIBLE_EXCEPTION and not any(
        job.is_grounded(item) and not get_suffix(item) for item in exceptions
    ):
        exception = await job.ask("files to leave as they are", SHORT_STRING)
        exceptions = [*exceptions, exception]
        if condition and all(map(build_word_matcher(exception), split_words(condition))):
            condition = ""  # The model gave the exception as the condition.
    if job.intent["except"]["yes"] < _NO_EXCEPTION:
        exceptions = [item for item in exceptions if item.casefold() in job.text.casefold() and item not in phrase]
    spared = find_mentioned(" ".join(exceptions), job.request.named_files)
    targets = [path for path in find_mentioned(phrase, job.request.named_files) if path not in spared]
    return Scope(phrase, suffixes, condition, exceptions, targets)


def build_selection(job: PlanInput, folder: str, condition: str, exceptions: Sequence[str]) -> FileSelection:
    """Keep what the request supports. An exception that matches no name of a file or folder is about content."""
    paths = [path for path in job.request.files if path.startswith(f"{folder}/".removeprefix("/"))]
    excluded_names = []
    excluded_content = []
    for exception in exceptions:
        if patterns := _find_name_patterns(job, exception, paths, max_matches=len(paths) - 1):
            excluded_names += patterns
        elif job.is_grounded(exception) and not (exception.startswith(("*", ".")) or get_suffix(exception)):
            excluded_content.append(exception)
    return FileSelection(
        folder,
        exclude=tuple(dict.fromkeys(excluded_names)),
        content=condition if job.is_grounded(condition) else "",
        excluded_content=tuple(excluded_content),
    )


def build_reading_selection(job: PlanInput, condition: str, exceptions: Sequence[str]) -> FileSelection:
    """Documents, and no tables. If `condition` is also the name of a folder, loose files may meet it too."""
    folder = job.source_folder
    selection = build_selection(job, folder, condition, exceptions)
    table_patterns = sorted({f"*{suffix}" for suffix in map(get_suffix, job.request.files) if suffix in TABLES})
    selection = replace(selection, exclude=(*selection.exclude, *table_patterns))
    if not folder or folder in job.text or "/" in folder or not build_word_matcher(condition)(fold(folder)):
        return selection
    others = [name for name in job.request.folders if "/" not in name and name != folder]
    return replace(selection, folder="", exclude=(*selection.exclude, *others))


async def choose_selection(job: PlanInput, scope: Scope, folder: str, *, is_sorting: bool) -> FileSelection | None:
    """The model words the condition, and code works out how to test it. None if no typed condition expresses it."""
    patterns = [f"*.{match[1]}" for suffix in scope.suffixes if (match := re.fullmatch(r"\*?\.?(\w{1,5})", suffix))]
    reference_suffixes = {get_suffix(path) for path in job.request.named_files}
    reference_suffixes -= {get_suffix(path) for path in job.request.files if path not in job.request.named_files}
    if patterns == [f"*{get_suffix(job.output)}"] and get_suffix(job.output)[1:] not in job.text_without_names:
        patterns = []  # That type comes from an example of a new name.
    patterns = [*(pattern for pattern in patterns if pattern[1:] not in reference_suffixes), *scope.named_targets]
    prior = job.intent["select"]
    is_restricted = prior["all"] + prior["named"] + (prior["content"] if is_sorting else 0) < _RESTRICTED
    is_typed = bool(patterns) and prior["type"] >= UNLIKELY
    # The model often puts the whole condition into its phrase for the files.
    condition = scope.condition if job.is_grounded(scope.condition) or is_typed or not is_restricted else scope.phrase
    selection = build_selection(job, folder, condition, scope.exceptions)
    name_counts = Counter(map(basename, job.request.named_files))
    spared = [path for path in job.request.named_files if name_counts[basename(path)] == 1 and path not in patterns]
    exclude = tuple(dict.fromkeys((*selection.exclude, *spared)))
    selection = replace(selection, patterns=tuple(patterns), exclude=exclude)
    paths, table = await job.operators.run_blocking(_inspect_files, job, selection)
    unconditional = replace(selection, content="", excluded_content=())
    if table and (table in job.request.referenced_files or selection != unconditional):
        question = (
            f"* for the rows whose files are to be {_PARTICIPLES[max(_PARTICIPLES, key=job.probabilities.__getitem__)]}"
        )
        query = await write_query(job, await job.operators.run_blocking(describe_tables, job, [table]), question)
        return replace(unconditional, listed_in_sql=query.sql)
    if size := _SIZE.search(job.text):
        limit = int(float(size[1]) * _BYTES[size[2].lower()])
        is_larger = (
            await job.choose_option("files", {"over": f"larger than {size[0]}", "under": f"smaller than {size[0]}"})
            == "over"
        )
        return replace(unconditional, min_bytes=limit + 1) if is_larger else replace(unconditional, max_bytes=limit - 1)
    if not paths or selection == unconditional:
        return selection
    return await _add_condition(job, selection, paths)


async def _add_condition(job: PlanInput, selection: FileSelection, paths: Sequence[str]) -> FileSelection | None:
    phrase = selection.content or selection.excluded_content[0]
    kinds = ["content", "age", "name", "type", "size", *_RELATION_KINDS]
    prior = job.intent["select"] if selection.content else None
    kind = await job.with_text(phrase).choose_option(
        "depends on", {kind: kind for kind in kinds}, prior, examples="condition"
    )
    unconditional = replace(selection, content="", excluded_content=())
    shares = {name: job.intent["select"][name] for name in _RELATION_KINDS}
    if kind in _RELATION_KINDS or sum(shares.values()) > _POSSIBLE_RELATION:
        # A relation only narrows the selection, so it is applied together with a condition on names.
        patterns = (
            _find_name_patterns(job, selection.content, paths, max_matches=len(paths) - 1) if kind == "name" else []
        )
        relation = await _choose_relation(
            job, [kind] if kind in shares else [name for name in shares if shares[name] > UNLIKELY]
        )
        return replace(unconditional, patterns=(*selection.patterns, *patterns), relation=relation)
    if kind == "age":
        return await _add_age(job, unconditional)
    if kind == "size":
        listing = await job.operators.run_blocking(describe_listing, job)
        query = await write_query(job, [listing], "for the path of the files that this applies to")
        return replace(unconditional, listed_in_sql=query.sql)
    if kind == "type":
        return await _add_types(job, selection, phrase)
    patterns = _find_name_patterns(job, selection.content, paths, max_matches=len(paths))
    if any(pattern.strip("*").casefold() in selection.content.casefold() for pattern in selection.exclude):
        return replace(selection, content="")  # It only restates an exception.
    if patterns and (kind == "name" or not all(map(has_reader, map(get_suffix, paths)))):
        return replace(selection, patterns=(*selection.patterns, *patterns), content="")
    return await add_year(job, selection) if selection.content else selection


async def _choose_relation(job: PlanInput, kinds: Sequence[str]) -> Relation:
    if kinds == ["version"] and job.probabilities[Action.DELETE] > _POSSIBLE_RELATION:
        options = {"older_version": "the latest one", "latest_version": "the older ones"}
        return cast(Relation, await job.choose_option("versions to keep", options))
    options = {relation: select.RELATIONS[relation] for kind in kinds for relation in _RELATION_KINDS[kind]}
    return cast(Relation, await job.choose_option("the task acts on files where", options))


async def _add_types(job: PlanInput, selection: FileSelection, phrase: str) -> FileSelection:
    """`phrase` is the condition or the first exception. The model names a media type, and code knows its suffixes."""
    options = {"image": "pictures", "video": "videos", "audio": "music or sound", "": "something else"}
    media_type = await job.with_text(phrase).choose_option("kind of file", options)
    if not media_type:
        return selection
    suffixes = set(map(get_suffix, job.request.files))
    chosen = [suffix for suffix in suffixes if get_media_type(f"file{suffix}") == media_type]
    patterns = [f"*{suffix}" for suffix in sorted(chosen)] or [f"*.{media_type}"]  # which matches no file
    if selection.content:
        return replace(selection, patterns=(*selection.patterns, *patterns), content="")
    return replace(selection, exclude=(*selection.exclude, *patterns), excluded_content=selection.excluded_content[1:])


def _find_name_patterns(job: PlanInput, phrase: str, paths: Sequence[str], *, max_matches: int) -> list[str]:
    """The patterns by which `phrase` picks out some of `paths`: names, a type, or a word of the request in names."""
    names = find_mentioned(phrase, [*job.request.named_folders, *job.request.named_files])
    if phrase.startswith(("*.", ".")):
        names.append(f"*{phrase.lstrip('*')}")
    if names := [name for name in names if 0 < len(select.match_pattern(paths, name)) <= max_matches]:
        return names
    stems = [fold(splitext(basename(path))[0]) for path in paths]
    words = [word for word in re.findall(r"\w+", phrase) if len(word) >= _MIN_NAME_WORD_CHARS]
    inflections = list(filter(build_word_matcher(phrase), split_words(" ".join(stems))))
    for candidates in ([phrase.strip("*")], words, inflections):
        starts = {
            word: re.compile(rf"(?<![^\W\d_]){re.escape(fold(word))}") for word in candidates if job.is_grounded(word)
        }
        counts = {word: sum(bool(start.search(stem)) for stem in stems) for word, start in starts.items()}
        if matching := [word for word, count in counts.items() if 0 < count <= max_matches]:
            return [f"*{min(matching, key=counts.__getitem__)}*"]
    return []


async def add_year(job: PlanInput, selection: FileSelection) -> FileSelection:
    """A year that limits the documents becomes a date range, since code compares dates better than the model."""
    text = job.text
    for written in find_dates(text):
        text = text.replace(written.text, " ")
    if not (years := _YEAR.findall(text.replace(job.output, " ") if job.output else text)):
        return selection
    key = "year that the documents must be from"
    year = (await job.fill({key: enum_of([*years, _ANY_YEAR])}))[key]
    return selection if year == _ANY_YEAR else replace(selection, dated_from=f"{year}-01-01", dated_to=f"{year}-12-31")


def _inspect_files(job: PlanInput, selection: FileSelection) -> tuple[list[str], str]:
    """The selected paths, and a table that lists them, if there is one."""
    workspace = job.operators.workspace
    paths = select.select_files(workspace, selection)
    candidates = [path for path in (*job.request.referenced_files, *job.request.files) if get_suffix(path) in TABLES]
    for path in list(dict.fromkeys(candidates))[:_MAX_INSPECTED_TABLES]:
        with suppress(ToolError):
            if not job.request.files[path].online_only:
                keys = select.find_key_column(paths, workspace.read_table(path).values)
                if len(keys) * 2 > max(len(paths) - 1, _MIN_LISTED_FILES):
                    return paths, path
    return paths, ""


async def _add_age(job: PlanInput, selection: FileSelection) -> FileSelection | None:
    relative = {"older than": STRING, "newer than": STRING}
    if not _YEAR.search(job.text):
        answer = await job.fill(
            {"files": enum_of(list(relative)), "number": {"type": "integer"}, "unit": enum_of(list(_DAYS))}
        )
        limit = str(date.today() - timedelta(min(answer["number"] * _DAYS[answer["unit"]], 365 * 100)))
        return (
            replace(selection, dated_to=limit)
            if answer["files"] == "older than"
            else replace(selection, dated_from=limit)
        )
    question = 'Which dates must the files have? Use YYYY-MM-DD, or "" for no limit.'
    answer = await job.fill({"first day": STRING, "last day": STRING}, question=question)
    first, last = ("".join(str(found.readings[0]) for found in find_dates(answer[key])[:1]) for key in answer.values)
    return replace(selection, dated_from=first, dated_to=last) if first or last else None
