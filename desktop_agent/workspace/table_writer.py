"""Saving a script's rows to a CSV file or workbook: as a new file, or as edits of the table that they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.cells import Cell, find_currencies
from desktop_agent.documents.tables.delimited import split_csv
from desktop_agent.documents.tables.edits import AddSheet, AppendRows, NewTable, ReplaceCells, Value
from desktop_agent.documents.tables.number_formats import get_format_currency, is_percent_format
from desktop_agent.documents.tables.planning import EditPlanner
from desktop_agent.documents.tables.table import Table
from desktop_agent.documents.writers.formats import convert_to_grid, parse_cell, to_cell
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.formula_policy import FormulaPolicy
from desktop_agent.workspace.table_edits import WORKBOOK_SUFFIXES, apply_table_edits, list_sheet_names, write_tables

_DEFAULT_SHEET_NAME = "Sheet1"


@dataclass(frozen=True, eq=False)
class TableRead:
    path: str  # resolved
    version: Node
    table: Table
    decimal: str | None


type RowOrigin = tuple[TableRead, int]  # the index is that of the record in the table


class TableWriter:
    """Writes one file. `reads` are the tables that the script has read, oldest first."""

    def __init__(self, workspace: Workspace, path: str, reads: Sequence[TableRead] = ()) -> None:
        self._workspace = workspace
        self._path = path
        self._all_reads = reads
        self._own_reads = [read for read in reads if read.path == workspace.draft.resolve(path)]
        self._is_workbook = get_suffix(path) in WORKBOOK_SUFFIXES
        self._policy = FormulaPolicy(workspace)

    def save(self, content: Any, origins: Sequence[RowOrigin | None] = (), sheet: str | None = None) -> None:
        """`content` is rows, or for a workbook a dict of rows by sheet name. `origins` has an item for each row."""
        workspace = self._workspace
        workspace.require_current_version(self._path)
        content = parse_rows(content) if isinstance(content, str) else content
        is_by_sheet = self._is_workbook and isinstance(content, Mapping) and all(map(is_row_list, content.values()))
        sheets = {str(name): rows for name, rows in content.items()} if is_by_sheet else {sheet: content}
        if not workspace.exists(self._path):
            write_tables(workspace, self._path, [self._create_table(name, rows) for name, rows in sheets.items()])
            return
        start = 0
        for name, rows in sheets.items():
            table = self._create_table(name, rows)
            row_origins = list(origins[start : start + len(table.rows)])
            self._save_existing(table, name, row_origins + [None] * (len(table.rows) - len(row_origins)))
            start += len(table.rows)

    def append(self, content: Any, sheet: str | None = None) -> None:
        rows = convert_to_rows(content)
        if not self._workspace.exists(self._path) or not self._workspace.find(self._path)[1].size:
            self.save(rows, sheet=sheet)
            return
        if sheet is None and len({read.table.sheet for read in self._own_reads}) == 1:
            sheet = self._own_reads[0].table.sheet
        values: list[Mapping[str, Value] | Sequence[Value]] = [
            {str(name): self._convert(value) for name, value in row.items()}
            if isinstance(row, Mapping)
            else [self._convert(value) for value in (row if isinstance(row, list | tuple) else [row])]
            for row in rows
        ]
        apply_table_edits(self._workspace, self._path, [AppendRows(values)], sheet, self._get_decimal())

    def _convert(self, value: Any) -> Value:
        return self._policy.convert(to_cell(value)) if self._is_workbook else to_cell(value)

    def _get_decimal(self) -> str | None:
        return self._own_reads[-1].decimal if self._own_reads else None

    def _create_table(self, name: str | None, content: Any) -> NewTable:
        grid = convert_to_grid(content)
        is_rectangular = len(set(map(len, grid))) == 1
        has_header = is_rectangular and all(isinstance(cell, str) for cell in grid[0])
        columns = [str(cell) for cell in grid.pop(0)] if has_header else []
        formats = self._find_number_formats(columns, grid)
        rows = [list(map(self._policy.convert, row)) for row in grid] if self._is_workbook else grid
        return NewTable(name or _DEFAULT_SHEET_NAME, columns, rows, number_formats=formats)

    def _find_number_formats(self, columns: list[str], grid: list[list[Cell]]) -> dict[str, str]:
        """A column keeps its currency or percent format only if its values are as read: new ones may be rescaled."""
        formats = {}
        for index, name in enumerate(columns):
            sources = [read.table for read in self._all_reads if name in read.table.number_formats]
            codes = {table.number_formats[name] for table in sources}
            has_one_unit = len({(get_format_currency(code), is_percent_format(code)) for code in codes}) == 1
            values_read = {to_cell(value) for table in sources for value in table.column(name) or ()}
            if has_one_unit and all(row[index] in values_read or row[index] is None for row in grid):
                formats[name] = max(codes, key=len)
        return formats

    def _save_existing(self, new: NewTable, sheet: str | None, origins: list[RowOrigin | None]) -> None:
        workspace, path = self._workspace, self._path
        sheet_names = list_sheet_names(workspace, path)
        if sheet and self._is_workbook and sheet.casefold() not in map(str.casefold, sheet_names):
            apply_table_edits(workspace, path, [AddSheet(new)])
            return
        origins = [origin if origin and origin[0] in self._own_reads else None for origin in origins]
        if match := self._choose_target(new, self._list_candidate_sheets(sheet, sheet_names, origins), origins):
            table, planner = match
            edits = planner.plan_edits([self._get_values_as_read(origin) for origin in origins])
            apply_table_edits(workspace, path, edits, table.sheet, self._get_decimal())
        elif not self._is_workbook or (len(sheet_names) <= 1 and not workspace.find(path)[1].origin and not sheet):
            write_tables(workspace, path, [new])
        elif sheet or len(sheet_names) <= 1:
            apply_table_edits(
                workspace, path, [ReplaceCells([new.columns, *new.rows] if new.columns else new.rows)], sheet
            )
        else:
            raise ToolError(
                f"The rows match no sheet of {path}, and writing over it would lose its sheets. Write "
                '{"Sheet name": rows} to add or replace one sheet, or use a new file name.'
            )

    def _list_candidate_sheets(
        self, sheet: str | None, sheet_names: list[str], origins: list[RowOrigin | None]
    ) -> Sequence[str | None]:
        if sheet or not sheet_names:
            return [sheet]
        if len(origin_sheets := {origin[0].table.sheet for origin in origins if origin}) > 1:
            raise self._create_ambiguity_error(origin_sheets)
        return list(origin_sheets or dict.fromkeys(read.table.sheet for read in self._own_reads) or sheet_names)

    def _choose_target(
        self, new: NewTable, sheets: Sequence[str | None], origins: list[RowOrigin | None]
    ) -> tuple[Table, EditPlanner] | None:
        """Return the one table among `sheets` that `new` is a version of, or None if it shares no column with any."""
        if not new.columns and new.rows:
            return None
        matches = []
        for sheet in sheets:
            table = self._read_current_table(sheet)
            indexes = self._find_record_indexes(table, origins)
            planner = EditPlanner(table, new.columns or table.columns, new.rows, indexes)
            if planner.shares_columns:
                matches.append((table, planner))
        if len(matches) > 1:
            closest = [match for match in matches if match[1].equal_row_count]
            closest = closest or [match for match in matches if match[0].columns == list(new.columns)]
            if len(closest) != 1:
                raise self._create_ambiguity_error({table.sheet for table, _ in matches})
            return closest[0]
        return matches[0] if matches else None

    def _read_current_table(self, sheet: str | None) -> Table:
        version = self._workspace.find(self._path)[1]
        for read in reversed(self._own_reads):
            if read.version == version and read.table.sheet == sheet:
                return read.table
        return self._workspace.read_table(self._path, sheet, self._get_decimal())

    def _find_record_indexes(self, table: Table, origins: list[RowOrigin | None]) -> list[int | None]:
        """Return the record of `table` that each origin is. A row that occurs twice is new the second time."""
        indexes_by_read: dict[TableRead, Sequence[int | None]] = {}
        for read in {origin[0] for origin in origins if origin and origin[0].table.sheet == table.sheet}:
            old = read.table
            if read.version == self._workspace.find(self._path)[1]:
                indexes_by_read[read] = range(len(old))
            else:  # the file has changed since, so the row numbers are no longer valid
                indexes_by_read[read] = EditPlanner(table, old.columns, old.rows, [None] * len(old)).indexes
        indexes: list[int | None] = []
        used = set()
        for origin in origins:
            index = indexes_by_read[origin[0]][origin[1]] if origin and origin[0] in indexes_by_read else None
            indexes.append(None if index in used else index)
            used.add(index)
        return indexes

    def _get_values_as_read(self, origin: RowOrigin | None) -> Mapping[str, Cell]:
        if origin is None or origin[0].version == self._workspace.find(self._path)[1]:
            return {}
        table = origin[0].table
        return {name: values[origin[1]] for name, values in zip(table.columns, table.values, strict=True)}

    def _create_ambiguity_error(self, sheets: set[str | None]) -> ToolError:
        names = sorted(map(str, sheets))
        return ToolError(
            f"The rows could belong to any of the sheets {names}. Write {{{names[0]!r}: rows}} to name one."
        )


def parse_rows(text: str) -> list[list[Cell]]:
    """Parse CSV text. A percentage or an amount with a currency sign stays text, so that it keeps its unit."""
    return [
        [cell if "%" in cell or find_currencies([cell]) else parse_cell(cell) for cell in map(str, row)]
        for row in split_csv(text)[0]
        if row
    ]


def convert_to_rows(content: Any) -> list[Any]:
    """Return `content` as a list of rows. A row is a dict, a list, or a line of separated values."""
    if isinstance(content, str):
        return parse_rows(content)
    return list(content) if is_row_list(content) else [content]


def is_row_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(row, Mapping | list | tuple) for row in value)
