"""The cells of one worksheet, edited in place."""

import io
import math
from collections.abc import Sequence
from functools import cached_property

from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.editors.tables.editor import TableEditor, can_use_sample
from desktop_agent.documents.readers import sheets
from desktop_agent.documents.tables.cells import Cell, is_number, parse_iso_date
from desktop_agent.documents.tables.edits import AddSheet, AppendRows, Formula, NewTable, TableEdit, Value
from desktop_agent.documents.tables.number_formats import GENERAL, infer_result_format
from desktop_agent.documents.tables.references import (
    MAX_ROW,
    Area,
    Position,
    Span,
    format_address,
    iter_references,
    translate_formula,
)
from desktop_agent.documents.tables.table import Table
from desktop_agent.documents.workbooks.cell_values import retarget_hyperlink, store_value
from desktop_agent.documents.workbooks.moves import Deletion, Insertion, Move, Permutation
from desktop_agent.documents.workbooks.package import add_child
from desktop_agent.documents.workbooks.refresh import refresh_derived_values, summarize_addresses
from desktop_agent.documents.workbooks.restructuring import Restructuring
from desktop_agent.documents.workbooks.sheet_import import import_sheet
from desktop_agent.documents.workbooks.workbook import Workbook
from desktop_agent.documents.workbooks.worksheet import CellFormula, Worksheet, XmlCell
from desktop_agent.documents.writers import workbooks

_NEW_COLUMN_WIDTH = "14"
_TEXT_TYPES = ("s", "inlineStr")
_ROW_FORMAT_ATTRIBUTES = ("s", "customFormat", "ht", "customHeight")


def edit_sheet(
    output_file: str, data: io.BytesIO, edits: Sequence[TableEdit], sheet_name: str | None, decimal: str | None
) -> list[str]:
    """Return warnings for the user."""
    workbook = Workbook(data)
    if all(isinstance(edit, AddSheet) for edit in edits):
        table = Table([], [], [], sheet=workbook.sheets[0].name)
    elif not ((sample := sheets.read_table_sample(workbook, sheet_name, decimal)) and can_use_sample(edits, sample)):
        table = sheets.read_sheet_table(data, sheet_name, decimal, allow_empty=True)
    else:
        table = sample
    store = SheetStore(workbook, workbook.get_sheet(table.sheet or ""))
    warnings = TableEditor(store, table).apply(edits)
    warnings += store.finish()
    workbook.save(output_file)
    return warnings


class SheetStore:
    def __init__(self, workbook: Workbook, sheet: Worksheet) -> None:
        self._workbook = workbook
        self._sheet = sheet
        # Constants assigned to formula cells. A formula is replaced only if it does not evaluate to its constant.
        self._deferred: dict[Position, Cell] = {}

    def finish(self) -> list[str]:
        """Recalculate, and return warnings for the user."""
        workbook = self._workbook
        sheet = self._sheet
        warnings = refresh_derived_values(workbook)
        replaced = {
            position: value
            for position, value in self._deferred.items()
            if not _is_same_value(workbook.read_value(sheet.read_cell(position)), value)
        }
        if not replaced:
            return warnings
        sheet.write_formulas({}, unshared=replaced)
        workbook.remove_calculation_chain()
        for position, value in replaced.items():
            self._write_constant(position, value)
        addresses = summarize_addresses([f"{sheet.name}!{format_address(position)}" for position in replaced])
        return [f"a fixed value replaces the formula in {addresses}", *refresh_derived_values(workbook)]

    def write(self, position: Position, value: Value, *, keep_formula: bool = False) -> None:
        cell = self._sheet.read_cell(position)
        if keep_formula and cell.has_formula:
            return
        if self._is_unwritable(position, value):
            return
        self._deferred.pop(position, None)
        if isinstance(value, Formula):
            self._write_formula(position, cell, value.text)
        elif cell.has_formula:
            self._deferred[position] = value
        else:
            self._write_constant(position, value)

    def has_formula(self, position: Position) -> bool:
        return self._sheet.read_cell(position).has_formula

    def has_content(self, row_number: int) -> bool:
        return self._sheet.has_content(row_number)

    def insert_rows(self, section: Span, count: int, records: Sequence[int], *, is_total: bool) -> Move:
        sheet = self._sheet
        rows_below = [row for row in sheet.rows if row > section.last]
        shifts = any(map(sheet.has_content, rows_below)) or any(
            area.rows.last > section.last for area in sheet.list_merged_areas()
        )
        if (max(rows_below, default=section.last) if shifts else section.last) + count > MAX_ROW:
            raise ToolError(f"a sheet holds at most {MAX_ROW:,} rows. Save the table as .csv")
        move = Insertion("rows", section, count, shifts=shifts, extends_ranges=not is_total)
        self._apply_move(move, records)
        if records:
            formulas = {} if is_total else self._find_calculated_columns(records)
            for row_number in range(section.last + 1, section.last + count + 1):
                self._fill_row(row_number, section.last, formulas)
        return move

    def add_column(self, column: int, header_row: int | None, records: Sequence[int]) -> None:
        sheet = self._sheet
        self._apply_move(Insertion("columns", Span(1, column - 1), 1, shifts=False), records)
        for row_number in filter(None, [header_row, *records]):
            if neighbour_style := sheet.read_cell((row_number, column - 1)).style:
                with sheet.edit_cell((row_number, column)) as cell:
                    cell.attributes["s"] = str(self._workbook.styles.derive_style(neighbour_style, GENERAL))
        columns = sheet.root.find("{*}cols")
        if columns is not None and all(int(element.get("max")) < column for element in columns):
            add_child(columns, "col", min=str(column), max=str(column), width=_NEW_COLUMN_WIDTH, customWidth="1")

    def apply_move(self, move: Move, header_row: int | None, records: Sequence[int]) -> None:
        if move.axis == "columns":
            self._keep_captions(move, header_row, records)
        elif isinstance(move, Deletion) and len(move.indexes) == len(records) and self._must_keep_one_row():
            self._clear_row(records[0])
            move.indexes.remove(records[0])
        self._apply_move(move, records)

    def add_sheet(self, table: NewTable) -> None:
        for sheet in self._workbook.sheets:
            if sheet.key == table.name.casefold() and not table.chart and not any(map(sheet.has_content, sheet.rows)):
                grid = [table.columns, *table.rows] if table.columns else table.rows
                TableEditor(SheetStore(self._workbook, sheet), Table([], [], [])).apply([AppendRows(grid)])
                return
        used_names = {name.casefold() for name in self._workbook.list_sheet_names()}
        name = make_unique_name(workbooks.sanitize_sheet_name(table.name), lambda name: name.casefold() in used_names)
        import_sheet(self._workbook, workbooks.create_importable_sheet(table, name, self._workbook))

    def clear(self) -> None:
        if self._workbook.list_tables(self._sheet) or self._sheet.list_merged_areas():
            raise ToolError(
                f"the new rows do not fit the layout of the sheet {self._sheet.name!r}. Use a new file name"
            )
        for row_number in list(self._sheet.rows):
            row = self._sheet.read_row(row_number)
            for column, cell in row.cells.items():
                self._workbook.release_string(cell)
                self._sheet.changed_cells.add((row_number, column))
            row.cells.clear()
            self._sheet.write_row(row_number, row)
        self._workbook.remove_calculation_chain()

    @cached_property
    def _compound_areas(self) -> dict[int, list[tuple[Area, bool]]]:
        """Merged areas and array formula outputs by row, each with whether it is merged."""
        areas = [(area, True) for area in self._sheet.list_merged_areas()]
        areas += [(formula.output_area, False) for formula in self._sheet.formulas.values() if formula.output_area]
        by_row: dict[int, list[tuple[Area, bool]]] = {}
        for area, is_merged in areas:
            for row in area.rows.indexes if area.is_range else ():
                by_row.setdefault(row, []).append((area, is_merged))
        return by_row

    def _is_unwritable(self, position: Position, value: Value) -> bool:
        """Return True for a covered cell that already displays `value`, and raise for any other covered cell."""
        for area, is_merged in self._compound_areas.get(position[0], ()):
            anchor = (area.rows.first, area.columns.first)
            if not area.contains(position) or (is_merged and position == anchor):
                continue
            if value == self._workbook.read_value(self._sheet.read_cell(anchor if is_merged else position)):
                return True
            kind = "merged cells" if is_merged else "array formula in"
            raise ToolError(f"{format_address(position)} is part of the {kind} {area}, and cannot be changed alone")
        return False

    def _write_constant(self, position: Position, value: Cell) -> None:
        workbook = self._workbook
        sheet = self._sheet
        keep_text = isinstance(value, str) and self._holds_dates_as_text(position, value)
        with sheet.edit_cell(position) as cell:
            if cell.data_type in _TEXT_TYPES:
                retarget_hyperlink(workbook, sheet, position, workbook.read_value(cell), value)
            store_value(workbook, cell, value, keep_text=keep_text)
        sheet.changed_cells.add(position)

    def _holds_dates_as_text(self, position: Position, value: str) -> bool:
        if not parse_iso_date(value):
            return False
        cells = (self._sheet.read_cell((row, position[1])) for row in (position[0], position[0] - 1))
        return any(
            cell.data_type in _TEXT_TYPES and parse_iso_date(str(self._workbook.read_value(cell))) for cell in cells
        )

    def _write_formula(self, position: Position, old_cell: XmlCell, formula: str) -> None:
        sheet = self._sheet
        if 't="shared"' in old_cell.content:
            sheet.write_formulas({}, unshared=[position])
        number_format = self._infer_number_format(formula)
        with sheet.edit_cell(position) as cell:
            store_value(self._workbook, cell, None)
            cell.set_formula(formula)
            if number_format and self._workbook.styles.get_number_format(cell.style) == GENERAL:
                cell.attributes["s"] = str(self._workbook.styles.derive_style(cell.style, number_format))
        sheet.changed_cells.add(position)

    def _infer_number_format(self, formula: str) -> str | None:
        cells = [
            self._sheet.read_cell((area.rows.first, area.columns.first))
            for sheet_key, area in iter_references(formula)
            if sheet_key is None
        ]
        codes = [self._workbook.styles.get_number_format(cell.style) for cell in cells if cell.style]
        return infer_result_format(formula, codes)

    def _apply_move(self, move: Move, records: Sequence[int]) -> None:
        Restructuring(self._workbook, self._sheet, move, records).apply()
        self._deferred = {new: value for old, value in self._deferred.items() if (new := move.map_position(old))}
        vars(self).pop("_compound_areas", None)

    def _find_calculated_columns(self, records: Sequence[int]) -> dict[int, CellFormula]:
        """Return the formulas of the last record that repeat the preceding record's, or use only their own row."""
        last_row = records[-1]
        previous_row = records[-2] if len(records) > 1 else 0
        formulas = self._sheet.formulas
        calculated = {}
        for column in self._sheet.read_row(last_row).cells:
            formula = formulas.get((last_row, column))
            if formula is None or (formula.output_area and formula.output_area.is_range):
                continue
            previous = formulas.get((previous_row, column))
            is_repeated = previous and translate_formula(previous.text, last_row - previous_row) == formula.text
            relative_rows = {
                area.rows[:2] for _, area in iter_references(formula.text) if not area.rows.is_last_absolute
            }
            if is_repeated or relative_rows == {(last_row, last_row)} or "[#This Row]" in formula.text:
                calculated[column] = formula
        return calculated

    def _fill_row(self, row_number: int, template_number: int, formulas: dict[int, CellFormula]) -> None:
        sheet = self._sheet
        template = sheet.read_row(template_number)
        row = sheet.read_row(row_number)
        row.attributes |= {
            name: template.attributes[name] for name in _ROW_FORMAT_ATTRIBUTES if name in template.attributes
        }
        for column, source in template.cells.items():
            cell = row.cells.setdefault(column, XmlCell(sheet.prefix))
            if source.style and not cell.style:
                cell.attributes["s"] = str(source.style)
            if formula := formulas.get(column):
                attributes = {"t": "array", "ref": format_address((row_number, column))} if formula.output_area else {}
                cell.set_formula(translate_formula(formula.text, row_number - template_number), attributes)
            sheet.changed_cells.add((row_number, column))
        sheet.write_row(row_number, row)

    def _keep_captions(self, move: Move, header_row: int | None, records: Sequence[int]) -> None:
        """Keep a title or label outside the records from being deleted or moved with the column that holds it."""
        sheet = self._sheet
        merged_rows = {row for area in sheet.list_merged_areas() for row in area.rows.indexes}
        for row_number in set(sheet.rows) - {header_row, *records} - merged_rows:
            cells = {column: cell for column, cell in sheet.read_row(row_number).cells.items() if cell.content}
            for column, cell in cells.items():
                target = column + 1 if move.map_index(column) is None else column
                if isinstance(move, Permutation) and len(cells) == 1:
                    target = next((old for old, new in move.targets.items() if new == column), column)
                if cell.data_type in _TEXT_TYPES and target not in cells:
                    sheet.swap_cells((row_number, column), (row_number, target))

    def _must_keep_one_row(self) -> bool:
        """An Excel table needs a data row, and a formula's range needs a cell."""
        return bool(self._workbook.list_tables(self._sheet)) or any(sheet.formulas for sheet in self._workbook.sheets)

    def _clear_row(self, row_number: int) -> None:
        for column, cell in self._sheet.read_row(row_number).cells.items():
            if cell.has_formula:
                self._sheet.write_formulas({}, unshared=[(row_number, column)])
                self._workbook.remove_calculation_chain()
            self._write_constant((row_number, column), None)


def _is_same_value(result: Cell, value: Cell) -> bool:
    if is_number(result) and is_number(value):
        return math.isclose(result, value, rel_tol=1e-12, abs_tol=1e-9)
    return result == value or (result == "" and value is None)
