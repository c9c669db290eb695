"""New workbooks with typed cells, a header row, column widths, a filter and native charts."""

import io
import pickle
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.tables import number_formats
from desktop_agent.documents.tables.aggregate_rows import find_summary_labels
from desktop_agent.documents.tables.cells import is_number, parse_iso_date, round_float
from desktop_agent.documents.tables.edits import Chart, Formula, NewTable, Value
from desktop_agent.documents.tables.formulas import resolve_formula
from desktop_agent.documents.tables.references import MAX_COLUMN, MAX_ROW, iter_references
from desktop_agent.documents.workbooks.refresh import refresh_derived_values
from desktop_agent.documents.workbooks.workbook import Workbook

_MAX_SHEET_NAME_LENGTH = 31
_COUNTER_LENGTH = len(" (99)")
_WIDTH_SAMPLE_SIZE = 1000
_MIN_WIDTH = 9
_MAX_WIDTH = 60
_MAX_PORTRAIT_WIDTH = 85
_PADDING = 3  # room for the filter button or a currency sign
_MAX_EXACT_INTEGER = 10**15
_MIN_SCIENTIFIC_INTEGER = 10**11  # the General format displays longer numbers as 1E+11
_HEADER_STYLE = {"bold": True, "bg_color": "#DDE6F2", "bottom": 1}
_TOTAL_STYLE = {"bold": True, "top": 1}
_CHART_TYPES = {"bar": "column", "line": "line", "pie": "pie"}


def write_workbook(output_file: str, pickled_tables: bytes) -> list[str]:
    """Write a list of `NewTable`, and return warnings for the user. This runs in the worker process."""
    tables: list[NewTable] = pickle.loads(pickled_tables)
    names: list[str] = []
    for table in tables:
        name = sanitize_sheet_name(table.name)
        names.append(make_unique_name(name, lambda name: name.casefold() in map(str.casefold, names)))
    data = _write_sheets(tables, names, {})
    if not any(isinstance(value, Formula) for table in tables for row in table.rows for value in row):
        Path(output_file).write_bytes(data.getvalue())
        return []
    workbook = Workbook(data)
    warnings = refresh_derived_values(workbook)
    workbook.save(output_file)
    return warnings


def create_importable_sheet(table: NewTable, name: str, target: Workbook) -> Workbook:
    """Return a workbook whose only sheet `import_sheet` can copy into `target`."""
    options = {"constant_memory": True, "date_1904": target.uses_1904_dates}  # constant_memory writes inline strings
    return Workbook(_write_sheets([table], [name], options))


def sanitize_sheet_name(name: str) -> str:
    name = re.sub(r"[][:*?/\\\x00-\x1f]", " ", name)
    if len(name) > _MAX_SHEET_NAME_LENGTH:
        name = name[: _MAX_SHEET_NAME_LENGTH - _COUNTER_LENGTH]
    return name.strip("' ") or "Sheet"


def _is_right_aligned(value: Value) -> bool:
    return bool(parse_iso_date(value)) if isinstance(value, str) else is_number(value) or isinstance(value, Formula)


def _write_sheets(tables: Sequence[NewTable], names: Sequence[str], options: dict[str, bool]) -> io.BytesIO:
    import xlsxwriter

    data = io.BytesIO()
    with xlsxwriter.Workbook(data, options) as workbook:
        for table, name in zip(tables, names, strict=True):
            _SheetWriter(workbook, table, name).write()
    return data


class _SheetWriter:
    def __init__(self, workbook: Any, table: NewTable, name: str) -> None:
        self._workbook = workbook
        self._sheet = workbook.add_worksheet(name)
        self._table = table
        self._first_row = 1 if table.columns else 0
        self._width = max(map(len, [table.columns, *table.rows]))
        self._column_numbers = {name.casefold(): number for number, name in enumerate(table.columns, start=1)}
        self._formats = [self._choose_number_format(column) for column in range(self._width)]
        self._styles: dict[tuple[str | None, bool], Any] = {}
        labels = find_summary_labels([value for row in table.rows[-1:] for value in row[:1] if isinstance(value, str)])
        self._record_count = len(table.rows) - 1 if table.columns and "total" in labels.values() else len(table.rows)

    def write(self) -> None:
        sheet = self._sheet
        table = self._table
        if len(table.rows) + self._first_row > MAX_ROW or self._width > MAX_COLUMN:
            raise ToolError(f"a sheet holds at most {MAX_ROW:,} rows and {MAX_COLUMN:,} columns. Save it as .csv")
        self._set_up_page()
        if table.columns:
            header_style = self._workbook.add_format(_HEADER_STYLE)
            numeric_header_style = self._workbook.add_format(_HEADER_STYLE | {"align": "right", "indent": 1})
            for column, name in enumerate(table.columns):
                is_numeric = any(map(_is_right_aligned, self._list_values(column, _WIDTH_SAMPLE_SIZE)))
                sheet.write_string(0, column, name, numeric_header_style if is_numeric else header_style)
            sheet.freeze_panes(1, 0)
            sheet.repeat_rows(0)
            sheet.autofilter(0, 0, self._record_count, len(table.columns) - 1)
        for index, row in enumerate(table.rows):
            for column, value in enumerate(row):
                if self._write_cell(self._first_row + index, column, value, is_total=index >= self._record_count):
                    raise ToolError(f"a text in row {self._first_row + index + 1} is too long for a cell. Use .csv")
        if table.chart:
            self._add_chart(table.chart)

    def _set_up_page(self) -> None:
        widths = [self._measure_column(column) for column in range(self._width)]
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        if sum(widths) > _MAX_PORTRAIT_WIDTH or self._table.chart:
            self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def _list_values(self, column: int, limit: int | None = None) -> list[Value]:
        return [row[column] if column < len(row) else None for row in self._table.rows[:limit]]

    def _measure_column(self, column: int) -> int:
        values = [*self._table.columns[column : column + 1], *self._list_values(column, _WIDTH_SAMPLE_SIZE)]
        texts = (f"{value:,.2f}" if is_number(value) else value for value in values)
        length = max((len(text) for text in texts if isinstance(text, str)), default=0)
        if any(isinstance(value, Formula) for value in values):
            length = max(length, _MIN_WIDTH + _PADDING)
        return min(max(length + _PADDING, _MIN_WIDTH), _MAX_WIDTH)

    def _choose_number_format(self, column: int) -> str | None:
        table = self._table
        if column < len(table.columns) and table.columns[column] in table.number_formats:
            return table.number_formats[table.columns[column]]
        numbers = list(filter(is_number, self._list_values(column)))
        if any(number % 1 for number in numbers):
            return "#,##0.00" if all(round(number, 2) == number for number in numbers) else None
        return "0" if any(abs(number) >= _MIN_SCIENTIFIC_INTEGER for number in numbers) else None

    def _get_style(self, number_format: str | None, *, is_total: bool) -> Any:
        if (number_format, is_total) not in self._styles:
            properties: dict[str, Any] = dict(_TOTAL_STYLE) if is_total else {}
            if number_format:
                properties["num_format"] = number_format.replace(number_formats.PERCENT_POINTS, "%")
            self._styles[number_format, is_total] = self._workbook.add_format(properties) if properties else None
        return self._styles[number_format, is_total]

    def _write_cell(self, row: int, column: int, value: Value, *, is_total: bool) -> Any:
        """Return XlsxWriter's error code."""
        sheet = self._sheet
        number_format = self._formats[column]
        if isinstance(value, Formula):
            formula = resolve_formula(value.text, self._column_numbers, row + 1)
            columns = [area.columns.first for _, area in iter_references(formula)]
            operands = [code for number in columns if number <= self._width and (code := self._formats[number - 1])]
            number_format = number_format or number_formats.infer_result_format(formula, operands)
            self._formats[column] = number_format  # for formulas that refer to this column
            return sheet.write_formula(row, column, formula, self._get_style(number_format, is_total=is_total), "")
        if is_number(value) and abs(value) >= _MAX_EXACT_INTEGER and isinstance(value, int):
            value = str(value)
        if isinstance(value, str):
            if timestamp := parse_iso_date(value):
                style = self._get_style(number_formats.get_date_format(timestamp), is_total=is_total)
                return sheet.write_datetime(row, column, timestamp, style)
            return sheet.write_string(row, column, value, self._get_style(None, is_total=is_total))
        if is_number(value) and number_format and number_format.endswith(number_formats.PERCENT_POINTS):
            value = round_float(value / 100)
        return sheet.write(row, column, value, self._get_style(number_format, is_total=is_total))

    def _add_chart(self, options: Chart) -> None:
        table = self._table
        chart = self._workbook.add_chart({"type": _CHART_TYPES.get(options.kind, "column")})
        columns = self._choose_series(options)
        last_row = self._first_row + self._record_count - 1
        for column in columns:
            series = {
                "categories": [self._sheet.name, self._first_row, 0, last_row, 0],
                "values": [self._sheet.name, self._first_row, column, last_row, column],
                "name": [self._sheet.name, 0, column] if table.columns else None,
                "data_labels": {"percentage": True} if options.kind == "pie" else None,
                "gap": 60,
            }
            chart.add_series({key: value for key, value in series.items() if value})
        # XlsxWriter treats a title that looks like a reference as one, so a zero-width space precedes it.
        title = f"\u200b{options.title}" if "!" in options.title else options.title
        chart.set_title({"name": title, "name_font": {"size": 14}} if title else {"none": True})
        chart.set_legend({"none": True} if len(columns) == 1 and options.kind != "pie" else {"position": "bottom"})
        chart.set_y_axis({"major_gridlines": {"visible": True, "line": {"color": "#D9D9D9"}}})
        chart.set_size({"width": 640, "height": 360})
        self._sheet.insert_chart(1, self._width + 1, chart)

    def _choose_series(self, options: Chart) -> list[int]:
        if unknown := [name for name in options.value_columns if name.casefold() not in self._column_numbers]:
            raise ToolError(f"the chart uses {unknown[0]!r}, which is not a column")
        columns = [self._column_numbers[name.casefold()] - 1 for name in options.value_columns] or [
            column
            for column in range(1, self._width)
            if any(is_number(value) or isinstance(value, Formula) for value in self._list_values(column))
        ]
        if not columns:
            raise ToolError("a chart needs a column of labels followed by a column of numbers")
        return columns[:1] if options.kind == "pie" else columns
