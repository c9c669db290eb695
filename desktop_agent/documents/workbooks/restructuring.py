"""Inserting, deleting and reordering rows or columns so that every reference follows its cells."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.references import (
    Area,
    Position,
    format_address,
    iter_references,
    rewrite_references,
    translate_formula,
)
from desktop_agent.documents.workbooks import attachments
from desktop_agent.documents.workbooks.excel_tables import move_table
from desktop_agent.documents.workbooks.formula_sources import iter_formula_elements
from desktop_agent.documents.workbooks.moves import Deletion, Insertion, Move, Permutation
from desktop_agent.documents.workbooks.workbook import Workbook
from desktop_agent.documents.workbooks.worksheet import CellFormula, Worksheet

_FUNCTIONS_WITH_COLUMN_NUMBERS = ("VLOOKUP(", "INDEX(")
_NAMES_OF_WHOLE_TABLES = ("_xlnm.Print_Area", "_xlnm._FilterDatabase")


class Restructuring:
    """One move on one sheet. `records` are the rows of the table's records before the move, in ascending order."""

    def __init__(self, workbook: Workbook, sheet: Worksheet, move: Move, records: Sequence[int]) -> None:
        self._workbook = workbook
        self._sheet = sheet
        self._move = move
        self._records = records
        self._record_set = set(records)

    def apply(self) -> None:
        sheet = self._sheet
        move = self._move
        if isinstance(move, Permutation) and move.axis == "rows":
            move.fixed_columns = self._running_columns
        self._preserve_merged_values()
        for host in self._workbook.sheets:
            self._rewrite_cell_formulas(host)
        attachments.move_rules(sheet, move, self._rewrite_formula)
        self._rewrite_other_formulas()
        attachments.move_attachments(self._workbook, sheet, move)
        self._move_cells()
        for table in self._workbook.list_tables(sheet):
            move_table(self._workbook, table, move)

    @cached_property
    def _running_columns(self) -> set[int]:
        """Columns such as a running balance, where each formula refers to the rows before or after its own."""
        shapes: dict[int, Counter[str]] = defaultdict(Counter)
        for (row, column), formula in self._sheet.formulas.items():
            if row in self._record_set and any(
                sheet_key in (None, self._sheet.key) and _is_relative_to_other_row(area, row)
                for sheet_key, area in iter_references(formula.text)
            ):
                shapes[column][translate_formula(formula.text, -row)] += 1
        required_count = max(2, len(self._records) - 1)  # the first record may hold an opening value
        return {column for column, counts in shapes.items() if max(counts.values()) >= required_count}

    def _preserve_merged_values(self) -> None:
        """A merged area's value is in its first cell, so it moves to the first cell that is not deleted."""
        sheet = self._sheet
        move = self._move
        for area in sheet.list_merged_areas():
            span = move.get_span(area)
            if isinstance(move, Permutation) and span.first < span.last:
                is_moved = move.axis == "rows" and any(index in move.targets for index in span.indexes)
                if is_moved or move.scatters(area):
                    raise ToolError(f"the merged cells {area} cannot be reordered. Use a new file name")
            anchor = (area.rows.first, area.columns.first)
            if move.map_position(anchor) is None and move.map_area(area):
                sheet.swap_cells(anchor, next(filter(move.map_position, area.iter_positions())))

    def _rewrite_cell_formulas(self, host: Worksheet) -> None:
        is_moved_sheet = host is self._sheet
        name_fragment = self._sheet.key.partition("'")[0]
        texts = {}
        moved = []
        for position, formula in host.formulas.items():
            new_position = self._move.map_position(position) if is_moved_sheet else position
            if new_position != position:
                moved.append(position)
            if new_position and (is_moved_sheet or name_fragment in formula.text.casefold()):
                text = self._rewrite_cell_formula(host, position, formula.text)
                if text != formula.text:
                    texts[position] = text
        if moved:
            self._workbook.remove_calculation_chain()
        host.write_formulas(texts, unshared=moved)
        host.changed_cells.update(
            position for position in (*moved, *texts) if _uses_position(host.formulas[position].text)
        )
        for position, formula in host.formulas.items() if is_moved_sheet else ():
            if formula.output_area:
                self._move_output_area(position, formula, formula.output_area)

    def _move_output_area(self, position: Position, formula: CellFormula, area: Area) -> None:
        move = self._move
        old_indexes = move.get_span(area).indexes
        new_indexes = [move.map_index(index) for index in old_indexes]
        if not any(new_indexes) or new_indexes == list(old_indexes):
            return
        new_area = move.map_area(area)
        is_intact = new_area and new_indexes == list(move.get_span(new_area).indexes)
        if not is_intact or formula.attributes["t"] == "dataTable":
            raise ToolError(f"the edit would split the array formula in {self._sheet.name}!{area}. Use a new file name")
        with self._sheet.edit_cell(position) as cell:
            cell.set_formula(formula.text, formula.attributes | {"ref": str(new_area)})

    def _rewrite_cell_formula(self, host: Worksheet, position: Position, formula: str) -> str:
        move = self._move
        is_in_record = host is self._sheet and position[0] in self._record_set

        def map_reference(sheet_key: str | None, area: Area) -> Area:
            if (sheet_key or host.key) != self._sheet.key:
                return area
            is_row_relative = is_in_record and move.axis == "rows" and not area.rows.is_last_absolute
            if is_row_relative and not isinstance(move, Insertion) and position[1] in self._running_columns:
                new_area = self._map_running_reference(area)
            elif move.scatters(area) or self._changes_column_numbers(formula, area):
                new_area = None
            else:
                new_area = move.map_area(area, may_grow=not is_row_relative and self._covers_records(area))
            if new_area is None:
                raise ToolError(
                    f"the formula in {host.name}!{format_address(position)} (={formula}) refers to {area}, and the "
                    "edit would make its result wrong. Change that formula first, or use a new file name"
                )
            return new_area

        return rewrite_references(formula, map_reference)

    def _map_running_reference(self, area: Area) -> Area | None:
        """A running formula stays in its row, and refers to the preceding record if its own was deleted."""
        move = self._move
        if not isinstance(move, Deletion):
            return area
        if new_area := move.map_area(area):
            return new_area
        row = move.map_to_preceding(area.rows.last)
        return area._replace(rows=area.rows._replace(first=row, last=row)) if row >= self._records[0] else None

    def _changes_column_numbers(self, formula: str, area: Area) -> bool:
        move = self._move
        if move.axis == "rows" or not any(name in formula.upper() for name in _FUNCTIONS_WITH_COLUMN_NUMBERS):
            return False
        offsets = {(move.map_index(index) or -index) - index for index in area.columns.indexes}
        return len(offsets) > 1

    def _covers_records(self, area: Area) -> bool:
        """Return whether `area` is a range over the last run of records, which appended records should extend."""
        move = self._move
        if not isinstance(move, Insertion) or move.axis != "rows" or not self._records or not area.is_range:
            return False
        is_horizontal = area.rows.first == area.rows.last and area.columns.first < area.columns.last
        return area.rows.first <= move.section.first and not is_horizontal

    def _rewrite_formula(self, formula: str, host_key: str | None, *, always_grow: bool = False) -> str:
        def map_reference(sheet_key: str | None, area: Area) -> Area | None:
            if (sheet_key or host_key) != self._sheet.key:
                return area
            return self._move.map_area(area, may_grow=always_grow or self._covers_records(area))

        return rewrite_references(formula, map_reference)

    def _rewrite_other_formulas(self) -> None:
        workbook = self._workbook
        for element, host_key in iter_formula_elements(workbook):
            if element.getroottree().getroot() is not self._sheet.root:
                always_grow = element.get("name") in _NAMES_OF_WHOLE_TABLES
                element.text = self._rewrite_formula(element.text, host_key, always_grow=always_grow)
        for host in workbook.sheets:
            attributes = [(link, "location") for link in host.root.iter("{*}hyperlink")]
            for control in workbook.list_related_xml(host.part_name, "ctrlProp"):
                attributes += [(control, "fmlaLink"), (control, "fmlaRange")]
            for element, name in attributes:
                if element.get(name):
                    element.set(name, self._rewrite_formula(element.get(name), host.key))

    def _move_cells(self) -> None:
        sheet = self._sheet
        move = self._move
        if isinstance(move, Insertion) and not move.shifts:
            return
        affected: list[Position] = []
        if isinstance(move, Deletion):
            for position in self._list_positions(move.indexes):
                self._workbook.release_string(sheet.read_cell(position))
                affected += self._list_neighbours(move, position)
        elif isinstance(move, Permutation):
            sheet.changed_cells.update(self._list_positions(list(move.targets)))
        fixed = [(row, column) for row in self._records for column in move.fixed_columns]
        fixed_cells = {position: sheet.read_cell(position) for position in fixed}
        sheet.move_cells(move)
        for position, original in fixed_cells.items():
            sheet.write_cell(position, original)
        sheet.changed_cells.update(affected)

    def _list_positions(self, indexes: list[int]) -> list[Position]:
        sheet = self._sheet
        if self._move.axis == "rows":
            return [(row, column) for row in indexes for column in sheet.read_row(row).cells]
        return [(row, column) for row in sheet.rows for column in indexes]

    def _list_neighbours(self, move: Deletion, position: Position) -> list[Position]:
        """Return the new positions on both sides of a deleted cell. Every range that shrank contains one of them."""
        row, column = position
        index = move.map_to_preceding(row if move.axis == "rows" else column)
        return [(side, column) if move.axis == "rows" else (row, side) for side in (index, index + 1) if side]


def _is_relative_to_other_row(area: Area, row: int) -> bool:
    rows = area.rows
    if rows.is_first_absolute and rows.is_last_absolute:
        return False
    return (rows.first, rows.last) != (row, row)


def _uses_position(formula: str) -> bool:
    return any(name in formula.upper() for name in ("ROW(", "ROWS(", "COLUMN(", "COLUMNS("))
