"""Select the columns of a table that suit an example question."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from desktop_agent.api.previews import PreviewSource, load_preview
from desktop_agent.documents.tables.cells import Cell, parse_iso_date
from desktop_agent.documents.tables.table import SAMPLE_SIZE, parse_table

_MAX_NAME_CHARS = 30


class QuestionColumns(NamedTuple):
    """A name is empty if the table has no such column."""

    category: str = ""
    amount: str = ""


def select_question_columns(file: Path) -> QuestionColumns:
    """Inspect the first rows of `file`. This blocks; an online-only file is not downloaded."""
    table = parse_table(list[Cell](row) for row in load_preview(PreviewSource(str(file))).rows[:SAMPLE_SIZE])
    if table.header_row is None:
        return QuestionColumns()
    columns = {
        name: [value for value in values if value is not None]
        for name, values in zip(table.columns, table.values, strict=True)
        if len(name) <= _MAX_NAME_CHARS
    }
    categories = [name for name, values in columns.items() if _is_category(values)]
    # A column of integers may hold years or identifiers, whose sum has no meaning.
    amounts = (name for name, values in columns.items() if any(isinstance(value, float) for value in values))
    return QuestionColumns(min(categories, key=lambda name: len(set(columns[name])), default=""), next(amounts, ""))


def _is_category(values: Sequence[Cell]) -> bool:
    is_text = all(isinstance(value, str) and not parse_iso_date(value) for value in values)
    return is_text and 1 < len(set(values)) < len(values)
