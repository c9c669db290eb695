"""Suggest tasks from a workspace's top-level file names and from the columns of one of its tables."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from desktop_agent.core import formatting
from desktop_agent.ui.i18n import tr

_MAX_SCANNED_ENTRIES = 2000
_MAX_SUGGESTIONS = 4
_MAX_INSPECTED_TABLE_BYTES = 2_000_000
_MIN_BATCH_SIZE = 3
_DOCUMENT_SUFFIXES = (".pdf", ".docx", ".odt", ".pptx")
_TABLE_SUFFIXES = (".csv", ".xlsx", ".ods")
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic")
_DEFAULT_FILE_NAME = re.compile(r"(scan|img|doc|document|dokument|documento|download|untitled)?[\W\d_]*\.\w+", re.I)


class Suggestion(NamedTuple):
    icon_name: str
    request: str


def suggest_tasks(workspace: Path) -> list[Suggestion]:
    """This blocks."""
    return list(islice(_iterate_suggestions(workspace, _read_file_sizes(workspace)), _MAX_SUGGESTIONS))


def _read_file_sizes(workspace: Path) -> dict[str, int]:
    """Hidden files and the lock files of office programs are omitted."""
    try:
        with os.scandir(workspace) as entries:
            return {
                entry.name: entry.stat().st_size
                for entry in islice(entries, _MAX_SCANNED_ENTRIES)
                if not entry.name.startswith((".", "~$")) and entry.is_file(follow_symlinks=False)
            }
    except OSError:
        return {}


def _iterate_suggestions(workspace: Path, file_sizes: dict[str, int]) -> Iterator[Suggestion]:
    """Yield the most specific suggestions first."""

    def filter_names(suffixes: tuple[str, ...]) -> list[str]:
        return sorted(name for name in file_sizes if name.lower().endswith(suffixes))

    documents = filter_names(_DOCUMENT_SUFFIXES)
    if len(documents) >= _MIN_BATCH_SIZE:
        yield Suggestion("folder-tree", tr("File the documents into folders by what they are about"))
    if sum(1 for name in documents if _DEFAULT_FILE_NAME.fullmatch(name)) > 1:
        yield Suggestion("pencil", tr("Rename the documents by date, sender and subject"))
    if len(filter_names((".pdf",))) >= _MIN_BATCH_SIZE:
        yield Suggestion("file-spreadsheet", tr("List the date, sender and subject of each PDF in a spreadsheet"))
    if tables := filter_names(_TABLE_SUFFIXES):
        yield Suggestion("table", _build_table_question(workspace / tables[0], file_sizes[tables[0]]))
    if documents:
        yield Suggestion("file-text", tr("Summarise {name}", name=formatting.escape_to_one_line(documents[0])))
    if len(filter_names(_IMAGE_SUFFIXES)) >= _MIN_BATCH_SIZE:
        yield Suggestion("image", tr("Sort the pictures into folders by year"))
    if len({Path(name).suffix.lower() for name in file_sizes}) >= _MIN_BATCH_SIZE:
        yield Suggestion("folder-tree", tr("Sort the files into folders by type"))
    sizes = [size for size in file_sizes.values() if size]
    if len(set(sizes)) < len(sizes):
        yield Suggestion("copy-minus", tr("Find duplicate files"))
    yield Suggestion("folder", tr("What is in this folder?"))
    yield Suggestion("pencil", tr("Write a packing list in packing.txt"))


def _build_table_question(file: Path, byte_count: int) -> str:
    from desktop_agent.api.table_columns import QuestionColumns, select_question_columns

    columns = select_question_columns(file) if byte_count <= _MAX_INSPECTED_TABLE_BYTES else QuestionColumns()
    name = formatting.escape_to_one_line(file.name)
    category, amount = map(formatting.escape_to_one_line, columns)
    if category and amount:
        return tr(
            "What is the total {amount} for each {category} in {name}?", amount=amount, category=category, name=name
        )
    if amount:
        return tr("Which row of {name} has the highest {amount}?", amount=amount, name=name)
    if category:
        return tr("How many rows are there for each {category} in {name}?", category=category, name=name)
    return tr("Summarise {name}", name=name)
