"""Approval prompts in a terminal. An empty answer refuses."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, get_visible_changes
from desktop_agent.core.decisions import Decision, Request, correct_field, describe_doubts, reviews_records
from desktop_agent.core.evidence import Record
from desktop_agent.terminal.console import ask_yes_no, print_message, read_line
from desktop_agent.terminal.evidence import describe_citation, describe_record

_INITIAL_DIFF_COUNT = 5
_INITIAL_DIFF_LINES = 40
_NUMBERS = r"(?P<numbers>\d{1,9}(?:-\d{1,9})?(?:[, ]+\d{1,9}(?:-\d{1,9})?)*)"
_SELECTION = re.compile(_NUMBERS)
_REDIRECTION = re.compile(rf"{_NUMBERS}\s*>\s*(?P<path>.+)")
_REMEMBER = re.compile(rf"remember\s+{_NUMBERS}", re.IGNORECASE)
_ASSIGNMENT = re.compile(rf"{_NUMBERS}\s+(?P<name>[^=]+?)\s*=(?P<text>.*)")
_SOURCES = re.compile(rf"s\s*{_NUMBERS}", re.IGNORECASE)


class _InputError(Exception):
    """The answer is invalid, and the question is asked again."""


@reviews_records
def request_decision(request: Request) -> Decision:
    if request.act:
        print_message("\n" + "\n".join(request.commands), "bold")
        return Decision(ask_yes_no(request.act))
    review = _RecordPrompt(request) if request.output_path else _ChangePrompt(request)
    review.show()
    while True:
        try:
            if decision := review.handle_answer(read_line(review.question) or ""):
                return decision
        except _InputError as error:
            print_message(str(error), "red")


class _ChangePrompt:
    question = "[y]es, [N]o, [a]lways in this chat, only some (1,3-5), [d]iffs, [c]ommands, or what to change:"

    def __init__(self, request: Request) -> None:
        self._request = request
        self._records = {record.path: record for record in request.records}
        uncertain_paths = {record.path for record in request.records if record.is_uncertain}
        self._changes = sorted(
            get_visible_changes(request.changes), key=lambda change: change.old_path not in uncertain_paths
        )
        self._decision = Decision.allow()

    def show(self) -> None:
        print_message(f"\n{formatting.summarize_changes(self._changes)}?", "bold")
        for index, change in enumerate(self._changes):
            self._show_change(index)
            if record := self._records.get(change.old_path):
                _show_evidence(record)
            if warning := self._request.warnings.get(change.path):
                print_message(f"      ! {warning}", "yellow")
        edits = [change for change in self._changes if change.kind == "edit" or change.rewrites]
        self._show_diffs(edits[:_INITIAL_DIFF_COUNT], _INITIAL_DIFF_LINES)
        if any(change.arrives for change in self._changes):
            print_message("To correct a destination: 1 > Folder/new name.pdf, or 1,3-5 > Folder/", "dim")

    def handle_answer(self, answer: str) -> Decision | None:
        """Return None if the question is to be asked again."""
        command = answer.lower()
        if command in ("d", "diffs"):
            self._show_diffs(self._changes, None)
        elif command in ("c", "commands"):
            print_message("\n\n".join(self._request.commands) or "No commands were run.")
        elif match := _REDIRECTION.fullmatch(answer):
            self._redirect(_parse_indexes(match, len(self._changes)), match["path"])
        elif match := _REMEMBER.fullmatch(answer):
            self._remember(_parse_indexes(match, len(self._changes)))
        elif match := _SELECTION.fullmatch(answer):
            paths = frozenset(self._changes[index].path for index in _parse_indexes(match, len(self._changes)))
            return self._validate(replace(self._decision, only=paths))
        elif command in ("y", "yes", "a", "always"):
            return replace(self._decision, for_chat=command.startswith("a"))
        else:
            return _build_refusal(answer)
        return None

    def _show_change(self, index: int) -> None:
        change = self._changes[index]
        change = replace(change, path=self._decision.destinations.get(change.path, change.path))
        print_message(f"{index + 1:>4}. {formatting.describe_change(change)}", "red" if change.kind == "delete" else "")

    def _redirect(self, indexes: Sequence[int], path: str) -> None:
        destinations = dict(self._decision.destinations)
        is_directory = path.endswith(("/", "\\")) or len(indexes) > 1
        for index in indexes:
            proposed_path = self._changes[index].path
            name = posixpath.basename(destinations.get(proposed_path, proposed_path))
            destinations[proposed_path] = posixpath.join(path.rstrip("\\"), name) if is_directory else path
            if not is_directory and posixpath.splitext(name)[1] and not posixpath.splitext(path)[1]:
                raise _InputError(f"For a folder, write {path}/. For a file name, add its extension.")
        self._decision = self._validate(replace(self._decision, destinations=destinations))
        for index in indexes:
            self._show_change(index)
        print_message(f"To keep this correction for later tasks: remember {indexes[0] + 1}", "dim")

    def _remember(self, indexes: Sequence[int]) -> None:
        paths = {self._changes[index].path for index in indexes}
        if not paths <= self._decision.destinations.keys():
            raise _InputError("Only a corrected destination can be remembered. Correct it first: 1 > Folder/")
        self._decision = replace(self._decision, remembered=self._decision.remembered | paths)

    def _validate(self, decision: Decision) -> Decision:
        if errors := self._request.validate(decision):
            raise _InputError("\n".join(errors.values()))
        return decision

    def _show_diffs(self, changes: Sequence[Change], max_lines: int | None) -> None:
        for change in changes:
            if lines := self._request.diff(change).splitlines():
                print_message(f"\n{formatting.format_subject(change)}", "bold")
                for line in lines[:max_lines]:
                    print_message(f"  {line}", {"+": "green", "-": "red"}.get(line[:1], ""))
                if max_lines and len(lines) > max_lines:
                    print_message(f"  … {formatting.format_count(len(lines) - max_lines, 'more line')}; d shows them")


class _RecordPrompt:
    question = "[y]es, [N]o, only some (1,3-5), sources (s 1), a value (1 name = value), or what to change:"

    def __init__(self, request: Request) -> None:
        self._output_path = request.output_path
        self._records = list(request.records)
        self._order = sorted(range(len(self._records)), key=lambda index: not self._records[index].is_uncertain)

    def show(self) -> None:
        print_message(
            f"\nWrite {formatting.format_count(len(self._records), 'row')} "
            f"to {formatting.escape_to_one_line(self._output_path)}?",
            "bold",
        )
        for position in range(len(self._order)):
            self._show_record(position)

    def handle_answer(self, answer: str) -> Decision | None:
        """Return None if the question is to be asked again."""
        if match := _SELECTION.fullmatch(answer):
            indexes = sorted(self._order[position] for position in _parse_indexes(match, len(self._order)))
            return Decision.correct_records(self._records[index] for index in indexes)
        if match := _ASSIGNMENT.fullmatch(answer):
            self._assign(_parse_indexes(match, len(self._order)), match["name"], match["text"])
        elif match := _SOURCES.fullmatch(answer):
            for position in _parse_indexes(match, len(self._order)):
                for value in self._records[self._order[position]].fields:
                    source = describe_citation(value.citation) if value.citation else "no source"
                    print_message(f"      {formatting.escape_to_one_line(value.name)} ← {source}")
        elif answer.lower() in ("y", "yes"):
            return Decision.correct_records(self._records)
        else:
            return _build_refusal(answer)
        return None

    def _show_record(self, position: int) -> None:
        record = self._records[self._order[position]]
        print_message(f"{position + 1:>4}. {formatting.escape_to_one_line(record.path)}")
        _show_evidence(record)

    def _assign(self, positions: Sequence[int], name: str, text: str) -> None:
        names = {value.name.casefold(): value.name for record in self._records for value in record.fields}
        if name.casefold() not in names:
            raise _InputError(f"There is no column {name}. The columns are: {', '.join(names.values())}.")
        for position in positions:
            index = self._order[position]
            self._records[index] = correct_field(self._records[index], names[name.casefold()], text)
            self._show_record(position)


def _show_evidence(record: Record) -> None:
    if description := describe_record(record):
        print_message(f"      {description}", "dim")
    if doubts := describe_doubts(record):
        print_message(f"      ? Uncertain: {formatting.escape_to_one_line(doubts)}", "yellow")


def _build_refusal(answer: str) -> Decision:
    return Decision.refuse("" if answer.lower() in ("n", "no") else answer)


def _parse_indexes(match: re.Match[str], row_count: int) -> list[int]:
    """Convert 1-based numbers and ranges, such as "1,3-5", to sorted 0-based indexes."""
    indexes: set[int] = set()
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", match["numbers"]):
        if not 1 <= int(first) <= int(last or first) <= row_count:
            raise _InputError(f"Use row numbers from 1 to {row_count}.")
        indexes.update(range(int(first) - 1, int(last or first)))
    return sorted(indexes)
