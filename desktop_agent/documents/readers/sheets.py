"""The cells of Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives
from desktop_agent.documents.readers.markup import extract_largest_table, parse_html
from desktop_agent.documents.tables import number_formats
from desktop_agent.documents.tables.aggregate_rows import find_summary_labels
from desktop_agent.documents.tables.cells import NO_STORED_VALUE, Cell, format_duration, get_merge_fill_value, is_number
from desktop_agent.documents.tables.delimited import Grid, parse_validated_csv
from desktop_agent.documents.tables.references import Position, parse_column
from desktop_agent.documents.tables.table import SAMPLE_SIZE, Table, parse_table
from desktop_agent.documents.text import decode_text
from desktop_agent.documents.workbooks.excel_tables import list_totals_rows
from desktop_agent.documents.workbooks.recalculation import find_missing_values, recalculate
from desktop_agent.documents.workbooks.workbook import Workbook, is_xml_workbook
from desktop_agent.documents.workbooks.worksheet import Worksheet

_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_COLUMN_SUM = re.compile(r">SU(?:M\(|BTOTAL\(\d+,)\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)<")
_CELL_ADDRESS = re.compile(r' r="([A-Z]+)(\d+)"')
_MIN_SAMPLED_ROW_COUNT = 5000
_MIN_TABLE_WIDTH = 2
type Merge = tuple[int, int, int]  # 0-based column, first row and last row


@dataclass
class Sheet:
    name: str
    grid: Grid
    is_visible: bool = True
    merges: list[Merge] = field(default_factory=list)

    def fill_merged_cells(self) -> None:
        for column, first, last in self.merges:
            for row in self.grid[first + 1 : last + 1]:
                if column < len(row) and row[column] is None:
                    row[column] = get_merge_fill_value(self.grid[first][column])

    def get_cell(self, position: Position) -> Cell:
        row = self.grid[position[0] - 1] if position[0] <= len(self.grid) else []
        return row[position[1] - 1] if position[1] <= len(row) else None

    def set_cell(self, position: Position, value: Cell) -> None:
        self.grid += [[] for _ in range(position[0] - len(self.grid))]
        row = self.grid[position[0] - 1]
        row += [None] * (position[1] - len(row))
        row[position[1] - 1] = value


def read_sheets(data: io.BytesIO) -> list[Sheet]:
    """Formulas without a stored value are calculated."""
    return _load_sheets(data)[0]


def read_sheet_table(
    data: io.BytesIO, sheet_name: str | None, decimal: str | None, *, allow_empty: bool = False
) -> Table:
    """Read the named sheet, or else the first visible one that is more than a cover page."""
    sheets, workbook = _load_sheets(data)
    sheet = choose_sheet(sheets, sheet_name, allow_empty=allow_empty)
    sheet.fill_merged_cells()
    if workbook:
        worksheet = workbook.get_sheet(sheet.name)
        totals_rows = [*list_totals_rows(workbook, worksheet), *_iter_sum_formula_rows(worksheet, sheet)]
        formats = _find_number_formats(workbook, worksheet, _has_unit)
        table = parse_table(sheet.grid, "", decimal, totals_rows)
        _apply_units(table, formats)
    else:
        table = parse_table(sheet.grid, "", decimal)
    table.sheet = sheet.name
    names = [other.name for other in sheets if other.grid]
    if sheet_name is None and len(names) > 1:
        table.notes.append(f"This is the sheet {sheet.name!r}. Pass sheet= for another of {names}.")
    return table


def read_table_sample(workbook: Workbook, sheet_name: str | None, decimal: str | None) -> Table | None:
    """Read the layout of a long sheet from its first and last rows, or return None if it must be read in full.

    `values` holds the sampled records only, and `row_numbers` every row from the first record to the last.
    """
    visible = [sheet for sheet in workbook.sheets if sheet.is_visible]
    sheet = workbook.get_sheet(sheet_name) if sheet_name else next(iter(visible), None)
    if sheet is None or len(sheet.rows) < _MIN_SAMPLED_ROW_COUNT or list_totals_rows(workbook, sheet):
        return None
    last_row = max(sheet.rows)
    row_numbers = [*range(1, SAMPLE_SIZE + 1), *range(last_row - SAMPLE_SIZE, last_row + 1)]
    sample = Sheet(sheet.name, [[] for _ in row_numbers])
    formats: dict[Position, str] = {}
    for index, row_number in enumerate(row_numbers, start=1):
        for column, cell in sheet.read_row(row_number).cells.items():
            sample.set_cell((index, column), workbook.read_value(cell))
            if cell.style and _has_unit(code := workbook.styles.get_number_format(cell.style)):
                formats[index, column] = code
    table = parse_table(sample.grid, "", decimal)
    if (
        not table
        or len(table.columns) < _MIN_TABLE_WIDTH
        or not table.row_numbers[0] < SAMPLE_SIZE < table.row_numbers[-1]
    ):
        return None
    _apply_units(table, formats)
    table.sheet = sheet.name
    table.row_numbers = list(range(table.row_numbers[0], row_numbers[table.row_numbers[-1] - 1] + 1))
    return table


def read_workbook_text(data: io.BytesIO) -> str:
    return "\n\n".join(
        "\n".join([f"[Sheet {sheet.name}]", *("\t".join(map(format_cell, row)).rstrip("\t") for row in sheet.grid)])
        for sheet in read_sheets(data)
    )


def format_cell(cell: Cell) -> str:
    return "" if cell is None else str(cell)


def _load_sheets(data: io.BytesIO) -> tuple[list[Sheet], Workbook | None]:
    """Return the sheets, and for an .xlsx file its package too."""
    if not data.getvalue().startswith((b"PK", _COMPOUND_FILE_SIGNATURE)):
        return [_read_mislabelled_file(data.getvalue())], None
    if not is_xml_workbook(data):
        return list(_read_values(data).values()), None
    workbook = Workbook(data)
    has_missing_values = bool(find_missing_values(workbook))
    if has_missing_values:
        recalculate(workbook)
        data = io.BytesIO()
        workbook.save(data, zipfile.ZIP_STORED)
    sheets = _read_values(data)
    for worksheet in workbook.sheets:
        sheet = sheets[worksheet.name]
        for position, formula in worksheet.formulas.items() if has_missing_values else ():
            if formula.stored_value is None:
                sheet.set_cell(position, f"={formula.text} {NO_STORED_VALUE}")
        for position, code in _find_number_formats(workbook, worksheet, number_formats.is_zero_padded_format).items():
            if type(value := sheet.get_cell(position)) is int and value >= 0:
                sheet.set_cell(position, number_formats.format_zero_padded(value, code))
    return [sheets[worksheet.name] for worksheet in workbook.sheets], workbook


def _read_values(data: io.BytesIO) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    archive = archives.open_archive(data) if data.getvalue().startswith(b"PK") else None
    is_open_document = archive is not None and "content.xml" in archive.namelist()
    data.seek(0)
    workbook = CalamineWorkbook.from_filelike(data)
    sheets = {}
    for metadata in workbook.sheets_metadata:
        source = workbook.get_sheet_by_name(metadata.name, load_merged_cells=not is_open_document)
        rows = source.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        grid = [[value if type(value) is str else _convert_value(value) for value in row] for row in rows]
        ranges = [] if is_open_document else source.merged_cell_ranges
        merges = [(column, first, last) for (first, column), (last, _) in ranges]
        sheets[metadata.name] = Sheet(metadata.name, grid, metadata.visible == SheetVisibleEnum.Visible, merges)
    for name, merge in _iter_open_document_merges(archive) if archive and is_open_document else ():
        sheets[name].merges.append(merge)
    return sheets


def choose_sheet(sheets: list[Sheet], name: str | None = None, *, allow_empty: bool = False) -> Sheet:
    if name is None:
        return min(
            sheets,
            key=lambda sheet: (
                not sheet.grid,
                not sheet.is_visible,
                max(map(len, sheet.grid), default=0) < _MIN_TABLE_WIDTH,
            ),
        )
    candidates = [sheet for sheet in sheets if sheet.grid or allow_empty]
    for sheet in candidates:
        if sheet.name.casefold() == name.casefold():
            return sheet
    names = ", ".join(sheet.name for sheet in candidates)
    raise ToolError(f"There is no sheet {name!r} with data. There are: {names}.")


def _iter_sum_formula_rows(worksheet: Worksheet, sheet: Sheet) -> Iterator[int]:
    """Yield the rows with a formula that sums cells of its own column, and with a total's label or no text at all."""
    xml = worksheet.source_rows
    for call in _COLUMN_SUM.finditer(xml):
        cell = _CELL_ADDRESS.match(xml, xml.rfind(' r="', 0, call.start()))
        if cell and cell[1] == call[1]:
            texts = [
                value for row in sheet.grid[int(cell[2]) - 1 : int(cell[2])] for value in row if isinstance(value, str)
            ]
            if not any(texts) or find_summary_labels(texts):
                yield int(cell[2])


def _has_unit(code: str) -> bool:
    return number_formats.is_percent_format(code) or number_formats.get_format_currency(code) is not None


def _find_number_formats(workbook: Workbook, sheet: Worksheet, predicate: Callable[[str], bool]) -> dict[Position, str]:
    """Return the format of each non-empty cell whose format satisfies `predicate`."""
    codes = {str(style): code for style, code in enumerate(workbook.styles.number_formats) if predicate(code)}
    if not codes:
        return {}
    pattern = rf' r="([A-Z]+)(\d+)"[^>]*? s="({"|".join(codes)})"[^>/]*>'
    cells = re.findall(pattern, sheet.source_rows)
    return {(int(row), parse_column(letters)): codes[style] for letters, row, style in cells}


def _apply_units(table: Table, formats: dict[Position, str]) -> None:
    """Record the currency or percent format of each column. Amounts in mixed currencies become text."""
    formatted_columns = {column for _, column in formats}
    for name, column, values in zip(table.columns, table.column_numbers, table.values, strict=True):
        if column not in formatted_columns:
            continue
        codes = [
            formats.get((row, column)) if is_number(value) else None
            for row, value in zip(table.row_numbers, values, strict=True)
        ]
        distinct_codes = list(filter(None, dict.fromkeys(codes)))
        currencies = set(filter(None, map(number_formats.get_format_currency, distinct_codes)))
        if len(currencies) > 1:
            for index, code in enumerate(codes):
                if code and (currency := number_formats.get_format_currency(code)):
                    values[index] = f"{values[index]} {currency}"
            table.notes.append(f"{name!r} is left as text, because it mixes {' and '.join(sorted(currencies))}.")
        elif distinct_codes and len(codes) - codes.count(None) > sum(map(is_number, values)) / 2:
            table.number_formats[name] = distinct_codes[0]
            if number_formats.is_percent_format(distinct_codes[0]):
                table.notes.append(f"{name!r} holds percentages: 12% is read as 0.12.")


def _read_mislabelled_file(data: bytes) -> Sheet:
    """Read HTML or CSV content that has a workbook suffix, as bank exports often do."""
    text = decode_text(data)
    grid = (
        extract_largest_table(parse_html(text)) if text.lstrip().startswith("<") else list(parse_validated_csv(text)[0])
    )
    if len(grid) <= 1 or max(map(len, grid)) < _MIN_TABLE_WIDTH:
        raise ValueError("no table in it")
    return Sheet("Sheet1", grid)


def _convert_value(value: Any) -> Cell:
    if type(value) is float:
        return int(value) if value.is_integer() else value
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, datetime.timedelta):
        return format_duration(value)
    if isinstance(value, datetime.date | datetime.time):
        return str(value).removesuffix(" 00:00:00")
    return str(value.value)  # an error, such as #DIV/0!


def _iter_open_document_merges(archive: zipfile.ZipFile) -> Iterator[tuple[str, Merge]]:
    content = archives.read_member(archive, "content.xml")
    if not re.search(rb'number-rows-spanned="(?!1")', content):
        return
    for table in archives.parse_xml_bytes(content).iter(f"{_ODS}table"):
        row_index = 0
        for row in table.iter(f"{_ODS}table-row"):
            column_index = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    yield table.get(f"{_ODS}name"), (column_index, row_index, row_index + height - 1)
                column_index += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            row_index += int(row.get(f"{_ODS}number-rows-repeated", 1))
