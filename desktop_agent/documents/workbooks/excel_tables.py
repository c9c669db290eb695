"""Excel tables: keeping their ranges, column definitions and structured references consistent with the cells."""

import re

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.references import (
    ALL_COLUMNS,
    ALL_ROWS,
    TOKEN,
    Area,
    Position,
    format_address,
    parse_area,
)
from desktop_agent.documents.workbooks.formula_sources import iter_formulas, rewrite_formulas
from desktop_agent.documents.workbooks.moves import Move
from desktop_agent.documents.workbooks.package import Element, add_child, remove_element
from desktop_agent.documents.workbooks.workbook import Workbook, decode_text, encode_text, format_inline_string
from desktop_agent.documents.workbooks.worksheet import Worksheet

_SPECIFIER_ITEM = re.compile(r"\[((?:[^\[\]']|'.)+)\]")


def get_table_area(table: Element) -> Area:
    return parse_area(table.get("ref"))


def list_totals_rows(workbook: Workbook, sheet: Worksheet) -> list[int]:
    tables = workbook.list_tables(sheet)
    return [get_table_area(table).rows.last for table in tables if int(table.get("totalsRowCount", 0))]


class TableReferenceResolver:
    """Converts structured references such as `Costs[Price]` to A1 references."""

    def __init__(self, workbook: Workbook) -> None:
        self._tables = {
            table.get("displayName", "").casefold(): (sheet, table)
            for sheet in workbook.sheets
            for table in workbook.list_tables(sheet)
        }

    def resolve(self, formula: str, host: Worksheet | None = None, position: Position = (0, 0)) -> str:
        """A reference that cannot be resolved stays as it is."""
        if not self._tables:
            return formula
        return TOKEN.sub(lambda token: self._resolve_token(token, host, position) or token[0], formula)

    def _resolve_token(self, token: re.Match[str], host: Worksheet | None, position: Position) -> str | None:
        match = self._tables.get((token["table"] or token["name"] or "").casefold())
        if token["specifier"] and not token["table"]:  # the table that contains the formula
            candidates = (pair for pair in self._tables.values() if pair[0] is host)
            match = next((pair for pair in candidates if get_table_area(pair[1]).contains(position)), None)
        if match is None:
            return None
        sheet, table = match
        area = get_table_area(table)
        data_rows = (
            area.rows.first + int(table.get("headerRowCount", 1)),
            area.rows.last - int(table.get("totalsRowCount", 0)),
        )
        row_items = {
            "#all": area.rows[:2],
            "#data": data_rows,
            "#headers": (area.rows.first,),
            "#totals": (area.rows.last,),
            "#this row": (position[0],),
        }
        column_items = {
            _escape_column_name(decode_text(column.get("name"))).casefold(): index
            for index, column in enumerate(table.iter("{*}tableColumn"), start=area.columns.first)
        }
        items = [item.casefold() for item in _SPECIFIER_ITEM.findall(token["specifier"] or "")]
        if any(item not in row_items and item not in column_items for item in items):
            return None
        rows = [row for item in items for row in row_items.get(item, ())] or data_rows
        columns = [column_items[item] for item in items if item in column_items] or area.columns[:2]
        row_span = ALL_ROWS._replace(first=min(rows), last=max(rows))  # both ends are absolute
        target = Area(row_span, ALL_COLUMNS._replace(first=min(columns), last=max(columns)), is_range=False)
        return f"'{sheet.name.replace("'", "''")}'!{target}"


def move_table(workbook: Workbook, table: Element, move: Move) -> None:
    area = get_table_area(table)
    new_area = move.map_area(area, may_grow=True)
    header_count = int(table.get("headerRowCount", 1))
    minimum_height = header_count + int(table.get("totalsRowCount", 0)) + 1
    loses_header = header_count and move.axis == "rows" and move.map_index(area.rows.first) is None
    if new_area is None or loses_header or move.scatters(area) or len(new_area.rows.indexes) < minimum_height:
        raise ToolError(f"the edit would break up the Excel table {table.get('displayName')!r}. Use a new file name")
    table.set("ref", str(new_area))
    if move.axis == "rows":
        return
    columns = table.find("{*}tableColumns")
    last_id = max(int(column.get("id")) for column in columns)
    survivors = {}
    for index, column in zip(area.columns.indexes, list(columns), strict=False):
        if new_index := move.map_index(index):
            survivors[new_index] = column
        else:
            _check_column_unused(workbook, table, column)
        remove_element(column)
    for index in new_area.columns.indexes:
        if index in survivors:
            columns.append(survivors[index])
        else:
            last_id += 1
            add_child(columns, "tableColumn", id=str(last_id), name=f"Column{last_id}")
    columns.set("count", str(len(columns)))


def sync_table_headers(workbook: Workbook, sheet: Worksheet) -> None:
    """Rename the table columns whose header cells changed. Excel reports a file as corrupt if the two differ."""
    for table in workbook.list_tables(sheet):
        area = get_table_area(table)
        columns = list(table.iter("{*}tableColumn"))
        for index, column in zip(area.columns.indexes, columns, strict=False):
            if int(table.get("headerRowCount", 1)) and (area.rows.first, index) in sheet.changed_cells:
                _rename_column(workbook, sheet, table, column, (area.rows.first, index))
            if "totalsRowLabel" in column.attrib and (area.rows.last, index) in sheet.changed_cells:
                label = workbook.read_value(sheet.read_cell((area.rows.last, index)))
                column.set("totalsRowLabel", encode_text(str(label or "")))
        if len({column.get("name").casefold() for column in columns}) < len(columns):
            raise ToolError(f"two columns of the Excel table {table.get('displayName')!r} would have the same name")


def _rename_column(workbook: Workbook, sheet: Worksheet, table: Element, column: Element, header: Position) -> None:
    value = workbook.read_value(sheet.read_cell(header))
    if value in (None, ""):
        raise ToolError(f"{sheet.name}!{format_address(header)} is the header of an Excel table and cannot be empty")
    name = str(value)
    if not isinstance(value, str):
        with sheet.edit_cell(header) as cell:
            cell.set_content("inlineStr", format_inline_string(name, sheet.prefix))
    pattern = _compile_column_pattern(column)
    column.set("name", encode_text(name).replace("\n", "_x000a_"))

    def rename_in_token(token: re.Match[str], sheet_key: str | None) -> str:
        if not _refers_to_table(token, table, is_on_table_sheet=sheet_key == sheet.key):
            return token[0]
        return token["table"] + pattern.sub(lambda _: f"[{_escape_column_name(name)}]", token["specifier"])

    rewrite_formulas(workbook, lambda formula, key: TOKEN.sub(lambda token: rename_in_token(token, key), formula))


def _check_column_unused(workbook: Workbook, table: Element, column: Element) -> None:
    pattern = _compile_column_pattern(column)
    for child in list(column):
        remove_element(child)
    for location, formula in iter_formulas(workbook):
        for token in TOKEN.finditer(formula):
            if _refers_to_table(token, table, is_on_table_sheet=True) and pattern.search(token["specifier"]):
                raise ToolError(f"{location} uses the column {column.get('name')!r}. Change or delete it first")


def _refers_to_table(token: re.Match[str], table: Element, *, is_on_table_sheet: bool) -> bool:
    if not token["specifier"]:
        return False
    return token["table"].casefold() == table.get("displayName").casefold() if token["table"] else is_on_table_sheet


def _compile_column_pattern(column: Element) -> re.Pattern[str]:
    return re.compile(re.escape(f"[{_escape_column_name(decode_text(column.get('name')))}]"), re.IGNORECASE)


def _escape_column_name(name: str) -> str:
    return re.sub(r"[\[\]#']", r"'\g<0>", name)
