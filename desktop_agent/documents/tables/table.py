"""Parsing a grid into typed columns. Titles, blank rows and summary rows are excluded."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, count, islice, zip_longest
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.aggregate_rows import find_summary_labels, find_summary_rows
from desktop_agent.documents.tables.cells import (
    NULL_MARKERS,
    Cell,
    find_currencies,
    is_numeric_text,
    is_version_column,
    parse_dates_by_order,
    parse_numbers_by_decimal_mark,
)
from desktop_agent.documents.tables.delimited import Grid
from desktop_agent.documents.tables.headers import classify_cell, count_filled_cells, find_header, make_column_names
from desktop_agent.documents.tables.number_formats import PERCENT_POINTS, infer_number_format

_UNIT = re.compile(r"[$€£¥%]|[(\[].{1,12}[)\]]")
SAMPLE_SIZE = 200
_BATCH_SIZE = 5000
_MIN_FOOTNOTE_TABLE_WIDTH = 3
_MIN_FOOTNOTE_LENGTH = 25
_MOSTLY_NUMERIC_FRACTION = 0.8


@dataclass
class Table:
    columns: list[str]
    values: list[list[Cell]]  # column-major, which is faster to process and to serialize
    notes: list[str]  # which rows were excluded and which columns stayed text
    row_numbers: list[int] = field(default_factory=list)  # the 1-based spreadsheet row of each record
    sheet: str | None = None  # None unless the source is a workbook
    warnings: list[str] = field(default_factory=list)  # the notes that the user must see too: they affect sums
    title: str = ""  # the text above the header row
    header_row: int | None = None  # 1-based
    column_numbers: list[int] = field(default_factory=list)  # 1-based
    summary_rows: dict[int, list[Cell]] = field(default_factory=dict)  # excluded totals and balances, by row number
    number_formats: dict[str, str] = field(default_factory=dict)  # Excel formats of currency and percent columns

    def __len__(self) -> int:
        return len(self.values[0]) if self.values else 0

    @cached_property
    def rows(self) -> Grid:
        return list(map(list, zip(*self.values, strict=True)))

    def records(self) -> Iterator[dict[str, Cell]]:
        return (dict(zip(self.columns, row, strict=True)) for row in zip(*self.values, strict=True))

    def column(self, name: str) -> list[Cell] | None:
        folded = [column.casefold() for column in self.columns]
        if name in self.columns:
            return self.values[self.columns.index(name)]
        return self.values[folded.index(name.casefold())] if name.casefold() in folded else None


def parse_table(
    grid: Iterable[list[Cell]], separator: str = "", decimal: str | None = None, declared_totals: Collection[int] = ()
) -> Table:
    """Find the table in `grid`. `declared_totals` are the row numbers that the file itself marks as total rows."""
    rows = iter(grid)
    start, first = next(((index, row) for index, row in enumerate(rows) if not _is_empty(row)), (0, None))
    table = Table([], [], [])
    if first is None:
        return table
    head = [first, *islice(rows, SAMPLE_SIZE - 1)]
    width = max(map(len, head))
    header, top = find_header([_clean_cells(_pad_row(row, width)) for row in head], table.notes)
    table.header_row = start + top if header else None
    table.title = " ".join(
        str(cell) for row in head[: max(0, top - 1)] for cell in _clean_cells(row) if cell is not None
    )
    columns = _transpose_rows(chain(head[top:], rows), width)
    header = _pad_row(header, len(columns))
    is_used = [name is not None or count_filled_cells(column) > 0 for name, column in zip(header, columns, strict=True)]
    table.column_numbers = list(compress(count(1), is_used))
    header = list(compress(header, is_used))
    columns = list(compress(columns, is_used))
    table.columns = make_column_names(header)
    skipped = {*_find_equal_rows(header, columns), *_find_equal_rows([None] * len(header), columns)}
    (row_numbers,) = _remove_rows([list(range(start + top + 1, start + top + 1 + len(columns[0])))], skipped)
    columns = _remove_rows(columns, skipped)
    first_index = 1 if _trim_units_and_footnotes(columns, table.notes) else 0
    row_numbers = row_numbers[first_index : first_index + len(columns[0])]
    labels = _parse_columns(table, table.columns, columns, decimal, "." if separator == "," else None)
    declared = [row_numbers.index(number) for number in declared_totals if number in row_numbers]
    summaries, table.warnings = find_summary_rows(columns, labels, row_numbers, declared)
    table.notes += table.warnings
    table.summary_rows = {row_numbers[index]: [column[index] for column in columns] for index in sorted(summaries)}
    table.values = _remove_rows(columns, summaries)
    (table.row_numbers,) = _remove_rows([row_numbers], summaries)
    return table


def parse_json_table(data: Any, decimal: str | None = None) -> Table:
    """Convert JSON to a table. An object with exactly one list of objects is unwrapped."""
    while isinstance(data, Mapping):
        lists = [
            value for value in data.values() if isinstance(value, list) and value and isinstance(value[0], Mapping)
        ]
        data = lists[0] if len(lists) == 1 else [data]
    if not isinstance(data, list) or not all(isinstance(record, Mapping) for record in data):
        raise ToolError("it holds no list of objects, so it has no columns")
    names = list(dict.fromkeys(chain.from_iterable(data)))
    columns = [_clean_cells([record.get(name) for record in data]) for name in names]
    is_scalar = [not {list, dict} & set(map(type, column)) for column in columns]
    table = Table(names, columns, [], list(range(1, len(data) + 1)))
    _parse_columns(table, list(compress(names, is_scalar)), list(compress(columns, is_scalar)), decimal, ".")
    return table


def sum_values(name: str, values: Sequence[Any], groups: Sequence[Any] | None = None) -> Any:
    """Return the sum of `values`, or a dict of sums by `groups`. Group names are case-insensitive."""
    if not set(map(type, values)) <= {int, float, bool, type(None)}:
        non_numeric = next(value for value in values if not isinstance(value, int | float | None))
        raise ToolError(f"{name!r} holds {non_numeric!r}, which is not a number.")
    if groups is None:
        return _sum_values(values)
    parts = defaultdict(list)
    spellings: dict[Any, Any] = {}
    names = {g: spellings.setdefault(g.casefold(), g) if isinstance(g, str) else g for g in dict.fromkeys(groups)}
    for value, group in zip(values, groups, strict=True):
        parts[names[group]].append(value)
    return {group: _sum_values(part) for group, part in parts.items()}


def _sum_values(values: Sequence[Any]) -> float:
    """Integers give an integer. Floats are summed without accumulating rounding error."""
    plain: float = sum(filter(None, values))
    return plain if isinstance(plain, int) else float(f"{round(math.fsum(filter(None, values)), 8):.15g}")


def _is_empty(row: list[Cell]) -> bool:
    return not count_filled_cells(_clean_cells(row))


def _pad_row(row: list[Cell], width: int) -> list[Cell]:
    return row + [None] * (width - len(row))


def _transpose_rows(rows: Iterator[list[Cell]], width: int) -> Grid:
    """Transpose `rows` in batches, so that a long table is never in memory twice."""
    columns: Grid = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_SIZE)):
        parts = list(zip_longest(*batch))
        length = len(columns[0])
        columns += [[None] * length for _ in parts[len(columns) :]]
        for column, cells in zip_longest(columns, parts):
            column += _clean_cells(cells or [None] * len(batch))
    return columns


def _clean_cells(cells: Sequence[Any]) -> list[Cell]:
    with suppress(TypeError):  # fast path for a column of ASCII strings
        if (joined := "".join(cells)).isascii() and "=" not in joined and "'" not in joined:
            texts = list(map(str.strip, cells))
            interned: dict[str, Cell] = {"": None}  # interning speeds up later comparisons and serialization
            return list(map(interned.setdefault, texts, texts, strict=False))
    return [_normalize_text(cell) or None if type(cell) is str else cell for cell in cells]


def _normalize_text(cell: str) -> str:
    """Normalize a string, and unwrap a number that an export escaped as ="007" or '007."""
    if cell.isascii() and cell[:1] not in "='":
        return cell.strip()
    cell = unicodedata.normalize("NFC", cell.replace("\u00a0", " ")).strip()
    unwrapped = cell[2:-1] if cell[:2] == '="' and cell[-1] == '"' else cell.removeprefix("'")
    return normalized if is_numeric_text(normalized := unicodedata.normalize("NFKC", unwrapped)) else cell


def _find_equal_rows(row: list[Cell], columns: Grid) -> Iterator[int]:
    index = -1
    with suppress(ValueError):
        while True:
            index = columns[0].index(row[0], index + 1)
            if all(column[index] == cell for column, cell in zip(columns, row, strict=True)):
                yield index


def _remove_rows[T](columns: list[list[T]], rows: set[int]) -> list[list[T]]:
    if not rows:
        return columns
    kept = [index not in rows for index in range(len(columns[0]))]
    return [list(compress(column, kept)) for column in columns]


def _trim_units_and_footnotes(columns: Grid, notes: list[str]) -> bool:
    """Remove a leading row of units and trailing footnotes. Return whether there was a row of units."""
    first = [cell for column in columns for cell in column[:1] if cell is not None and cell not in NULL_MARKERS]
    has_units = bool(first) and all(_UNIT.fullmatch(str(cell)) and classify_cell(cell) == "text" for cell in first)
    if has_units:
        notes.append(f"Left out the row of units {[column.pop(0) for column in columns]}.")
    while len(columns) >= _MIN_FOOTNOTE_TABLE_WIDTH and len(columns[0]) > 1 and _ends_in_footnote(columns):
        notes.append(f"Left out the closing line {[column.pop() for column in columns][0]!r}.")  # noqa: RUF015
    return has_units


def _ends_in_footnote(columns: Grid) -> bool:
    text, *others = (column[-1] for column in columns)
    if (
        count_filled_cells(others)
        or classify_cell(text) != "text"
        or " " not in str(text)
        or len(str(text)) < _MIN_FOOTNOTE_LENGTH
    ):
        return False
    above = islice(zip(*columns, strict=True), min(SAMPLE_SIZE, max(1, len(columns[0]) - 4)))
    return all(count_filled_cells(row) > 1 for row in above)


def _parse_columns(
    table: Table, names: list[str], columns: Grid, decimal: str | None, default_decimal: str | None
) -> list[dict[str, str]]:
    """Parse numeric and date columns in place, and return each column's summary labels.

    An unambiguous column determines the notation of the others. Otherwise `default_decimal` applies.
    """
    distinct = [[cell for cell in dict.fromkeys(column) if type(cell) is str] for column in columns]
    labels = [find_summary_labels(strings) for strings in distinct]
    # Summary labels and formulas without a stored value are not parsed.
    texts = [
        [text for text in strings if text[0] != "=" and text not in skipped]
        for strings, skipped in zip(distinct, (NULL_MARKERS | found.keys() for found in labels), strict=True)
    ]
    texts = [[] if is_version_column(name, strings) else strings for name, strings in zip(names, texts, strict=True)]
    notes = table.notes
    numbers = list(map(parse_numbers_by_decimal_mark, texts))
    dates = list(map(parse_dates_by_order, texts))
    decimal = decimal or _find_common_notation(numbers) or default_decimal
    order = _find_common_notation(dates)
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if texts[index]:
            parsed_values = _parse_number_column(name, texts[index], numbers[index], decimal, notes)
            if parsed_values and (number_format := infer_number_format(texts[index][:SAMPLE_SIZE])):
                table.number_formats[name] = number_format
                if number_format.endswith(PERCENT_POINTS):
                    notes.append(f"{name!r} holds percentages: 12% is read as 12.")
            parsed_values = parsed_values or _parse_date_column(name, dates[index], order, notes)
            if not parsed_values:
                continue
        elif distinct[index] and any(isinstance(cell, int | float) for cell in column):
            parsed_values = {}
        else:
            continue
        parsed_values |= dict.fromkeys(NULL_MARKERS)
        column[:] = map(parsed_values.get, column, column, strict=False)  # type: ignore[arg-type]
    return labels


def _find_common_notation(columns: Iterable[Mapping[str, object]]) -> str | None:
    unambiguous = {notation for readings in columns if len(readings) == 1 for notation in readings}
    return unambiguous.pop() if len(unambiguous) == 1 else None


def _parse_number_column(
    name: str, texts: list[str], readings: dict[str, dict[str, int | float]], decimal: str | None, notes: list[str]
) -> dict[str, Cell] | None:
    if not readings:
        sample = texts[:SAMPLE_SIZE]
        if sum(map(is_numeric_text, sample)) > len(sample) * _MOSTLY_NUMERIC_FRACTION and (
            non_numeric := [t for t in texts if not is_numeric_text(t)]
        ):
            notes.append(f"{name!r} is left as text, because {non_numeric[0]!r} is not a number.")
        return None
    if "%" in "".join(texts) and (plain := [text for text in texts if "%" not in text and text.strip("0.,")]):
        notes.append(f"{name!r} is left as text, because it mixes percentages and plain numbers such as {plain[0]}.")
        return None
    if len(signs := find_currencies(texts)) > 1:
        notes.append(f"{name!r} is left as text, because it mixes {' and '.join(sorted(signs))}.")
        return None
    first, *others = readings.values()
    if not others or others[0] == first or decimal:
        return {**readings.get(decimal or "", first)}
    example = next(text for text in texts if first[text] != others[0][text])
    notes.append(
        f"{name!r} is left as text: {example} could be {first[example]} or {others[0][example]}. "
        'Ask the user, then pass decimal="." or decimal=",".'
    )
    return None


def _parse_date_column(
    name: str, readings: dict[str, dict[str, str]], order: str | None, notes: list[str]
) -> dict[str, Cell] | None:
    if not readings:
        return None
    first, *others = readings.values()
    if not others or others[0] == first or order:
        return {**readings.get(order or "", first)}
    example = next(text for text in first if first[text] != others[0][text])
    notes.append(f"{name!r} is left as text: {example} could be day first or month first. Ask if it matters.")
    return None
