"""Applying typed edits to a table, whatever file format stores it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.tables.totals import TotalTracker
from desktop_agent.documents.tables.cells import find_currencies, is_number, parse_number
from desktop_agent.documents.tables.edits import (
    AddColumn,
    AddSheet,
    AppendRows,
    DeleteColumn,
    DeleteRows,
    Formula,
    NewTable,
    RenameColumn,
    ReorderColumns,
    ReorderRows,
    ReplaceCells,
    SetCell,
    TableEdit,
    Value,
)
from desktop_agent.documents.tables.formulas import resolve_formula
from desktop_agent.documents.tables.number_formats import get_format_currency, is_percent_format
from desktop_agent.documents.tables.references import Position, Span, iter_references
from desktop_agent.documents.tables.table import SAMPLE_SIZE, Table
from desktop_agent.documents.workbooks.moves import Deletion, Move, Permutation, find_runs


class TableStore(Protocol):
    """The cells of one sheet or CSV file. `records` are the current rows of the records, in ascending order."""

    def write(self, position: Position, value: Value, *, keep_formula: bool = False) -> None: ...

    def has_formula(self, position: Position) -> bool: ...

    def has_content(self, row_number: int) -> bool: ...

    def insert_rows(self, section: Span, count: int, records: Sequence[int], *, is_total: bool) -> Move:
        """Make room for `count` rows after `section`, formatted like its last row."""

    def add_column(self, column: int, header_row: int | None, records: Sequence[int]) -> None: ...

    def apply_move(self, move: Move, header_row: int | None, records: Sequence[int]) -> None: ...

    def add_sheet(self, table: NewTable) -> None: ...

    def clear(self) -> None: ...


def can_use_sample(edits: Sequence[TableEdit], sample: Table) -> bool:
    """Return whether the table read from the first and last rows of a long file suffices to apply `edits`."""
    if not all(isinstance(edit, SetCell | AppendRows) for edit in edits):
        return False
    may_have_total = sample.summary_rows or sample.warnings or not sample or sample.values[0][-1] is None
    return not may_have_total


class TableEditor:
    def __init__(self, store: TableStore, table: Table) -> None:
        self._store = store
        self._table = table
        self._header_row = table.header_row
        self._columns = dict(zip(table.columns, table.column_numbers, strict=True))
        self._records = dict(zip(table.row_numbers, table.row_numbers, strict=True))  # current rows, by original row
        self._appended_count = 0
        self._totals = TotalTracker(table)
        self._numeric_columns = {
            name
            for name, values in zip(table.columns, table.values, strict=True)
            if any(map(is_number, values[:SAMPLE_SIZE]))
        }

    def apply(self, edits: Sequence[TableEdit]) -> list[str]:
        """Return warnings for the user."""
        for edit in edits:
            self._apply_edit(edit)
        updates, stale = self._totals.compute_updates(self._records, self._columns)
        for position, value in updates.items():
            self._store.write(position, value, keep_formula=True)
        rows = sorted({position[0] for position in stale if not self._store.has_formula(position)})
        return [f"row {row} summarises values that changed, and was left as it was" for row in rows]

    def _apply_edit(self, edit: TableEdit) -> None:  # noqa: C901, RUF100
        match edit:
            case SetCell():
                self._set_cell(edit.row_number, edit.column, edit.value, keep_formula=edit.keep_formula)
            case AppendRows():
                self._append_rows(edit.rows)
            case DeleteRows():
                self._apply_move(Deletion("rows", map(self._get_row, edit.row_numbers)))
                for row_number in edit.row_numbers:  # the store may have emptied a row instead of deleting it
                    self._records.pop(row_number, None)
            case ReorderRows():
                self._reorder_rows(edit.row_numbers)
            case AddColumn():
                self._add_column(edit.name, edit.values)
            case DeleteColumn():
                self._apply_move(Deletion("columns", [self._columns[self._find_column(edit.name)]]))
            case RenameColumn():
                self._rename_column(self._find_column(edit.name), edit.new_name)
            case ReorderColumns():
                sources = [self._columns[self._find_column(name)] for name in edit.names]
                self._apply_move(Permutation("columns", _map_to_sorted(sources)))
            case AddSheet():
                self._store.add_sheet(edit.table)
            case ReplaceCells():
                self._store.clear()
                self._totals = TotalTracker(Table([], [], []))
                self._write_grid(edit.rows)

    def _get_row(self, row_number: int) -> int:
        if row_number not in self._records:
            raise ToolError(f"row {row_number} is not a record of the table")
        return self._records[row_number]

    def _find_column(self, name: str) -> str:
        if name in self._columns:
            return name
        for column in self._columns:
            if column.casefold() == str(name).casefold():
                return column
        raise ToolError(f"There is no column {name!r}. There are: {', '.join(self._columns)}.")

    def _list_record_rows(self) -> list[int]:
        return sorted(self._records.values())

    def _set_cell(self, row_number: int, column: str, value: Value, *, keep_formula: bool = False) -> None:
        name = self._find_column(column)
        row = self._totals.rows.get(row_number) or self._get_row(row_number)
        value = self._convert_value(name, value, row)
        self._store.write((row, self._columns[name]), value, keep_formula=keep_formula)
        self._totals.record_value(row_number, name, value)

    def _convert_value(self, name: str, value: Value, row: int) -> Value:
        """Resolve the column names in a formula, and parse numeric text in a numeric column."""
        if isinstance(value, Formula):
            columns = {column.casefold(): number for column, number in self._columns.items()}
            return Formula(resolve_formula(value.text, columns, row))
        if not isinstance(value, str) or name not in self._numeric_columns or (number := parse_number(value)) is None:
            return value
        code = self._table.number_formats.get(name, "")
        if find_currencies([value]) - {get_format_currency(code)} or ("%" in value and "%" not in code):
            return value
        return number / 100 if "%" in value and is_percent_format(code) else number

    def _append_rows(self, rows: Sequence[Mapping[str, Value] | Sequence[Value]]) -> None:
        if not self._columns:
            self._write_grid(rows)
            return
        if not rows:
            return
        records = self._list_record_rows()
        section = Span(*find_runs(records or [self._header_row or 0])[-1])
        values_by_column = [self._name_values(row) for row in rows]
        is_total = len(rows) == 1 and any(map(_is_aggregate, values_by_column[0].values()))
        self._follow_move(self._store.insert_rows(section, len(rows), records, is_total=is_total))
        for row, values in enumerate(values_by_column, start=section.last + 1):
            self._appended_count += 1
            self._records[-self._appended_count] = row
            for name, value in values.items():
                if value is not None:
                    self._set_cell(-self._appended_count, name, value)

    def _name_values(self, row: Mapping[str, Value] | Sequence[Value]) -> Mapping[str, Value]:
        if isinstance(row, Mapping):
            return row
        if len(row) > len(self._columns):
            raise ToolError(f"{list(row)} has too many values. The columns are: {', '.join(self._columns)}.")
        return dict(zip(sorted(self._columns, key=self._columns.__getitem__), row, strict=False))

    def _write_grid(self, rows: Sequence[Mapping[str, Value] | Sequence[Value]]) -> None:
        """Fill an empty sheet from its first cell."""
        names = list(dict.fromkeys(name for row in rows if isinstance(row, Mapping) for name in row))
        grid = [[row.get(name) for name in names] if isinstance(row, Mapping) else row for row in rows]
        for row_number, values in enumerate([names, *grid] if names else grid, start=1):
            for column, value in enumerate(values, start=1):
                self._store.write((row_number, column), self._convert_value("", value, row_number))

    def _reorder_rows(self, row_numbers: Sequence[int]) -> None:
        move = Permutation("rows", _map_to_sorted([self._get_row(number) for number in row_numbers]))
        if not move.targets:
            return
        records = set(self._records.values())
        for row in range(min(move.targets), max(move.targets)):
            if row in records or not self._store.has_content(row):
                continue
            if any((source < row) != (target < row) for source, target in move.targets.items()):
                raise ToolError(f"records cannot move across the subtotal or heading in row {row}. Use a new file name")
        self._apply_move(move)

    def _add_column(self, name: str, values: Formula | Mapping[int, Value]) -> None:
        self._check_unused(name)
        column = max(self._columns.values(), default=0) + 1
        self._store.add_column(column, self._header_row, self._list_record_rows())
        self._columns[name] = column
        if self._header_row:
            self._store.write((self._header_row, column), name)
        for row_number, value in (
            dict.fromkeys(self._records, values) if isinstance(values, Formula) else values
        ).items():
            self._set_cell(row_number, name, value)

    def _rename_column(self, name: str, new_name: str) -> None:
        if self._header_row is None:
            raise ToolError("the table has no header row, so its columns cannot be renamed")
        column = self._columns.pop(name)
        self._check_unused(new_name)
        self._columns[new_name] = column
        self._totals.rename_column(name, new_name)
        self._store.write((self._header_row, column), new_name)

    def _check_unused(self, name: str) -> None:
        if not name.strip() or name.casefold() in map(str.casefold, self._columns):
            raise ToolError(f"the column name {name!r} is empty or already in use")

    def _apply_move(self, move: Deletion | Permutation) -> None:
        if move.indexes if isinstance(move, Deletion) else move.targets:
            self._store.apply_move(move, self._header_row, self._list_record_rows())
            self._follow_move(move)

    def _follow_move(self, move: Move) -> None:
        if move.axis == "columns":
            self._columns = move.map_values(self._columns)
        else:
            self._records = move.map_values(self._records)
            self._totals.rows = move.map_values(self._totals.rows)


def _map_to_sorted(sources: list[int]) -> dict[int, int]:
    if len(set(sources)) < len(sources):
        raise ToolError("the new order lists a row or column twice")
    return dict(zip(sources, sorted(sources), strict=True))


def _is_aggregate(value: Value) -> bool:
    """Return whether `value` is a formula over several rows of its own sheet, and does no lookup."""
    if not isinstance(value, Formula) or "LOOKUP" in value.text.upper():
        return False
    return any(not sheet and area.rows.first < area.rows.last for sheet, area in iter_references(value.text))
