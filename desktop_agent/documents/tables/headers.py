"""Detecting the header row and the column names of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from desktop_agent.documents.tables.cells import NULL_MARKERS, Cell, is_numeric_text, parse_dates_by_order
from desktop_agent.documents.tables.delimited import Grid

_MAX_PREAMBLE_ROWS = 15


def find_header(rows: Grid, notes: list[str]) -> tuple[list[Cell], int]:
    """Return the header cells, or [], and the index of the first data row. All `rows` have the same length."""
    top = _find_first_wide_row(rows)
    if (below := _skip_preamble(rows, top)) != top:
        notes.append(
            "Left out the lines above the headings: "
            f"{[_drop_empty_cells(row) for row in rows[:below] if count_filled_cells(row)]}."
        )
        top = below
    header = rows[top]
    following = [row for row in rows[top + 1 : top + 9] if count_filled_cells(row)]
    if _is_record(header, following):
        return [], top
    if len(following) > 1 and following[0] is rows[top + 1] and _is_subheader_row(header, *following[:2]):
        return _combine_header_rows(header, following[0]), top + 2
    if (
        top
        and count_filled_cells(rows[top - 1]) > 1
        and len(set(_drop_empty_cells(header))) < count_filled_cells(header)
    ):
        return _combine_header_rows(rows[top - 1], header), top + 1
    return header, top + 1


def make_column_names(header: Sequence[Cell]) -> list[str]:
    names: dict[str, None] = {}
    for index, cell in enumerate(header, start=1):
        name = f"column {index}" if cell is None else " ".join(str(cell).split())
        while name in names:
            name += f" {index}"
        names[name] = None
    return list(names)


def count_filled_cells(row: Sequence[Cell]) -> int:
    return len(row) - row.count(None)


def classify_cell(cell: Cell) -> str | None:
    if cell is None:
        return None
    if not isinstance(cell, str) or is_numeric_text(cell):
        return "number"
    return "date" if parse_dates_by_order([cell]) else "text"


def _drop_empty_cells(row: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in row if cell is not None]


def _is_text_row(row: Sequence[Cell]) -> bool:
    return set(map(classify_cell, _drop_empty_cells(row))) == {"text"}


def _find_first_wide_row(rows: Grid) -> int:
    """Return the index of the first row that is about as wide as the table. Title rows are narrower."""
    widths = Counter(filter(None, map(count_filled_cells, rows)))
    typical_width = max(widths, key=lambda width: (widths[width] if width > 1 else 0, width))
    return next(
        index
        for index, row in enumerate(rows)
        if count_filled_cells(row) >= typical_width
        or count_filled_cells(row) > max(2, typical_width * 0.7)
        or (row[0] is None and count_filled_cells(row) == typical_width - 1 > 1)
    )


def _skip_preamble(rows: Grid, top: int) -> int:
    """Skip key-value rows such as "Account, 123" that end with a blank row, and return the header index."""
    for index in range(top + 2, min(top + _MAX_PREAMBLE_ROWS, len(rows))):
        above = list(filter(count_filled_cells, rows[top:index]))
        row = rows[index]
        if count_filled_cells(rows[index - 1]) or row == above[0] or not _is_table(rows[index : index + 5]):
            continue
        if count_filled_cells(row) > count_filled_cells(above[0]) or (
            count_filled_cells(row) == count_filled_cells(above[0]) and not _is_table(above)
        ):
            return index
    return top


def _is_table(rows: Grid) -> bool:
    """Return whether the first row is text and column least one column below it is numeric or dates."""
    columns = (
        [cell for cell in _drop_empty_cells(column) if cell not in NULL_MARKERS]
        for column in zip(*rows[1:], strict=True)
    )
    has_figures = any(set(map(classify_cell, column)) in ({"number"}, {"date"}) for column in columns)
    return has_figures and _is_text_row(rows[0]) and NULL_MARKERS.isdisjoint(rows[0])


def _is_record(row: Sequence[Cell], following: Grid) -> bool:
    """Return whether `row` has the cell types of `following`. Years and ascending integers are headers."""
    kinds = [classify_cell(cell) for cell in row]
    numbers = [str(cell) for cell, kind in zip(row, kinds, strict=True) if kind == "number"]
    if _is_text_row(row) or ("date" not in kinds and all(re.fullmatch(r"(19|20)\d\d", text) for text in numbers)):
        return False
    if len(numbers) == count_filled_cells(row):
        return True
    integers = [int(found[1]) for text in numbers if (found := re.fullmatch(r"(\d+)%?", text))]
    if "date" not in kinds and len(integers) == len(numbers) > 1 and all(a < b for a, b in pairwise(integers)):
        return False
    below = ({classify_cell(cell) for cell in column} - {None} for column in zip(*following, strict=True))
    return bool(following) and all(
        not kind or not seen or kind in seen for kind, seen in zip(kinds, below, strict=True)
    )


def _is_subheader_row(upper: Sequence[Cell], lower: Sequence[Cell], record: Sequence[Cell]) -> bool:
    """Return whether `lower` holds subheaders of a header that spans several numeric columns."""
    spanned = [index for index in range(1, len(upper)) if upper[index] is None and lower[index] is not None]
    return bool(spanned) and all(
        classify_cell(lower[column]) == "text" and classify_cell(record[column]) == "number"
        for index in spanned
        for column in (index - 1, index)
    )


def _combine_header_rows(upper: Sequence[Cell], lower: Sequence[Cell]) -> list[Cell]:
    forward_filled: list[Cell] = []
    for cell in upper:
        forward_filled.append(forward_filled[-1] if cell is None and forward_filled else cell)
    return [
        upper_cell if under is None else " ".join(dict.fromkeys(map(str, _drop_empty_cells([parent, under]))))
        for upper_cell, parent, under in zip(upper, forward_filled, lower, strict=True)
    ]
