"""Typed edits of a table in a CSV file or a workbook, and the description of a new table.

Row numbers are those of `Table.row_numbers` before the first edit of a list, whatever the earlier edits move. The rows
that the list appends have the numbers -1, -2 and so on. Column names are the current ones, and are case-insensitive.
Dates are ISO strings, as in `Table`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from desktop_agent.documents.tables.cells import Cell


@dataclass(frozen=True)
class Formula:
    """A formula such as `=SUM(D2:D4)`. `[Price]` refers to the cell of that column in the formula's own row.

    A workbook stores the formula and a CSV file stores its result. A plain string is never a formula.
    """

    text: str


type Value = Cell | Formula


@dataclass(frozen=True)
class Chart:
    """A native chart with the first column as its categories. By default every numeric column is a series."""

    kind: str = "bar"  # "bar", "line" or "pie"
    title: str = ""
    value_columns: Sequence[str] = ()


@dataclass(frozen=True)
class NewTable:
    name: str  # the sheet name
    columns: Sequence[str]  # empty for a table without a header row
    rows: Sequence[Sequence[Value]]
    chart: Chart | None = None
    number_formats: Mapping[str, str] = field(default_factory=dict)  # as in `Table.number_formats`


@dataclass(frozen=True)
class SetCell:
    """A formula in the cell is kept if it evaluates to `value`, or if `keep_formula` is set."""

    row_number: int
    column: str
    value: Value
    keep_formula: bool = False


@dataclass(frozen=True)
class AddColumn:
    """Add a last column with one formula for every record, or with values by row number."""

    name: str
    values: Formula | Mapping[int, Value]


@dataclass(frozen=True)
class DeleteColumn:
    name: str


@dataclass(frozen=True)
class RenameColumn:
    name: str
    new_name: str


@dataclass(frozen=True)
class ReorderColumns:
    names: Sequence[str]


@dataclass(frozen=True)
class AppendRows:
    """Add records below the last one and above any total. Calculated columns get their formula."""

    rows: Sequence[Mapping[str, Value] | Sequence[Value]]


@dataclass(frozen=True)
class DeleteRows:
    row_numbers: Sequence[int]


@dataclass(frozen=True)
class ReorderRows:
    """Put the listed records in this order, within the rows that they occupy."""

    row_numbers: Sequence[int]


@dataclass(frozen=True)
class AddSheet:
    """Add a last sheet. If its name is in use, it gets a number, unless that sheet is empty and takes the cells."""

    table: NewTable


@dataclass(frozen=True)
class ReplaceCells:
    """Replace all cells with `rows`, from A1. Only `AddSheet` may follow it."""

    rows: Sequence[Sequence[Value]]


type TableEdit = (
    SetCell
    | AddColumn
    | DeleteColumn
    | RenameColumn
    | ReorderColumns
    | AppendRows
    | DeleteRows
    | ReorderRows
    | AddSheet
    | ReplaceCells
)
