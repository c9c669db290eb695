"""Deriving filing rules from the destinations that the user corrected. No model is involved."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname, splitext

from desktop_agent.core.changes import Change
from desktop_agent.core.decisions import DestinationOverride
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.evidence import Record
from desktop_agent.operators.rule_matching import get_letterhead, normalize_words
from desktop_agent.workspace.contents import read_file_text
from desktop_agent.workspace.filing_rules import FilingRule, FilingRules
from desktop_agent.workspace.path_policy import PathPolicy

_SENDER_FIELD = "sender"
_MAX_COMPARED_FILES = 100
_MIN_NAME_LETTERS = 3
_MAX_NAME_WORDS = 8
_SAME_SENDER_SIMILARITY = 0.7
_SEPARATOR = re.compile(r"[|·•,;:\t<>]| [-\u2013\u2014] ")


@dataclass(frozen=True)
class _Document:
    path: str
    directory: str  # where it is filed
    letterhead: Sequence[str]
    sender: str = ""  # as extracted, if it was

    @property
    def words(self) -> str:
        return normalize_words("\n".join(self.letterhead))


def learn_rules(
    overrides: Sequence[DestinationOverride], changes: Sequence[Change], records: Sequence[Record], policy: PathPolicy
) -> list[str]:
    """Save a rule for each override with `remember`, and return one notice for each outcome. Blocks.

    `changes` are the approved changes, which must not have been applied yet.
    """
    remembered = [override for override in overrides if override.remember]
    if not remembered:
        return []
    records_by_path = {record.path: record for record in records}
    filed = [change for change in changes if change.source and not change.is_folder][:_MAX_COMPARED_FILES]
    senders = {record.path: value.text for record in records for value in record.fields if value.name == _SENDER_FIELD}
    documents = [_read_document(change.old_path, change.path, policy, senders, ocr_deadline=0) for change in filed]
    notices = []
    for override in remembered:
        document = _read_document(override.old_path, override.new_path, policy, senders)
        record = records_by_path.get(document.path, Record(document.path))
        others = [other for other in documents if other.directory != document.directory]
        try:
            rule = _derive_rule(document, record, others, _get_directory(override.proposed_path))
            notices.append(f"Remembered for this folder: {FilingRules(policy.root).save_rule(rule)}.")
        except SetupError as error:
            notices.append(f"The correction of {document.path} was not remembered. {error}")
    return list(dict.fromkeys(notices))


def _get_directory(path: str) -> str:
    return dirname(path) or "."


def _read_document(
    path: str, destination: str, policy: PathPolicy, senders: Mapping[str, str], ocr_deadline: float = math.inf
) -> _Document:
    text = ""
    with suppress(ToolError, OSError):
        text = read_file_text(path, Path(policy.get_real_path(path)), ocr_deadline=ocr_deadline)
    return _Document(path, _get_directory(destination), get_letterhead(text), senders.get(path, ""))


def _derive_rule(document: _Document, record: Record, others: Sequence[_Document], proposed: str) -> FilingRule:
    """Raise `SetupError` if nothing distinguishes `document` from `others`, which are filed elsewhere."""
    if document.directory == proposed:
        raise SetupError("A rule chooses a folder, and only the name was changed.")
    # The user may have corrected only one of several letters from this sender.
    foreign_letterheads = [other.words for other in others if not _has_same_sender(document, other)]
    for name in _list_sender_candidates(document, record):
        if not any(normalize_words(name) in letterhead for letterhead in foreign_letterheads):
            return FilingRule(name, document.directory, "sender", proposed)
    words = re.findall(r"[^\W\d_]+(?:[ _.-]+[^\W\d_]+)*", splitext(basename(document.path))[0])
    other_names = [normalize_words(basename(other.path)) for other in others]
    for word in words if not document.letterhead else ():
        if len(word) >= _MIN_NAME_LETTERS and not any(normalize_words(word) in name for name in other_names):
            return FilingRule(word, document.directory, "name", proposed)
    raise SetupError("Nothing sets it apart from the other files. Add a rule under Routines, Filing rules.")


def _has_same_sender(document: _Document, other: _Document) -> bool:
    """Two letters from one sender start alike, and differ in little but dates and numbers."""
    if document.sender and document.sender == other.sender:
        return True
    own_words, other_words = ({word for word in item.words.split() if word.isalpha()} for item in (document, other))
    if not own_words or document.letterhead[:1] != other.letterhead[:1]:
        return False
    return len(own_words & other_words) / max(len(own_words), len(other_words)) >= _SAME_SENDER_SIMILARITY


def _list_sender_candidates(document: _Document, record: Record) -> Iterator[str]:
    """Yield an extracted sender, then each part of the letterhead that could be a name, in reading order."""
    for value in record.fields:
        if value.name == _SENDER_FIELD and value.citation and normalize_words(value.text) in document.words:
            yield value.text
    document_type = normalize_words(record.reason.partition(":")[0])
    for line in document.letterhead:
        parts = [part.strip(" #*_=.") for part in _SEPARATOR.split(line)]
        if ":" in line:
            parts = parts[1:]  # the first part is a label
        for part in parts:
            digit_count = sum(map(str.isdecimal, part))
            is_name = sum(map(str.isalpha, part)) >= _MIN_NAME_LETTERS > digit_count
            if is_name and len(part.split()) <= _MAX_NAME_WORDS and normalize_words(part) not in document_type:
                yield part
