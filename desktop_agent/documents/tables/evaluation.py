"""Evaluating formulas over a table, for formats that store only values."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.cells import Cell, is_number, parse_iso_date, round_float
from desktop_agent.documents.tables.number_formats import PERCENT_POINTS
from desktop_agent.documents.tables.references import Position
from desktop_agent.documents.tables.table import Table

_SHEET = "Sheet1"


def evaluate_formulas(table: Table, formulas: Mapping[Position, str]) -> dict[Position, Cell]:
    import formualizer

    workbook = formualizer.Workbook()
    workbook.add_sheet(_SHEET)
    for name, column, values in zip(table.columns, table.column_numbers, table.values, strict=True):
        is_percent = table.number_formats.get(name, "").endswith(PERCENT_POINTS)
        cells: list[list[Any]] = [[None]] * max(table.row_numbers, default=0)
        for row_number, value in zip(table.row_numbers, values, strict=True):
            if isinstance(value, str):
                cells[row_number - 1] = [parse_iso_date(value) or value]
            else:
                cells[row_number - 1] = [value / 100 if is_percent and is_number(value) else value]
        if cells:
            workbook.set_values(_SHEET, 1, column, cells)
    for position, formula in formulas.items():
        workbook.set_formula(_SHEET, *position, f"={formula}")
    workbook.evaluate_all()
    return {
        position: _convert_result(workbook.get_value(_SHEET, *position), formula)
        for position, formula in formulas.items()
    }


def _convert_result(value: Any, formula: str) -> Cell:
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    if isinstance(value, float):
        return int(value) if value.is_integer() else round_float(value)
    if isinstance(value, date | time):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str | int | None):
        return value
    raise ToolError(f"={formula} evaluates to an error. Check the cells that it uses, or save the table as .xlsx")
