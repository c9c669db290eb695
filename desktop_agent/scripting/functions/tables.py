"""Script functions that read, write and edit tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import forms
from desktop_agent.documents.tables.table import Table, sum_values
from desktop_agent.documents.writers.formats import parse_cell
from desktop_agent.scripting.functions.base import Paths, ScriptContext, script_function
from desktop_agent.scripting.functions.listing import expand_paths, is_directory, list_files
from desktop_agent.scripting.functions.reading import get_cell, read_field, read_lines
from desktop_agent.workspace import contents, document_edits, serialization
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.search import find_duplicate_files

type Row = dict[str, Any]


@script_function("table", "read_file", is_per_file=True)
def read_rows(
    context: ScriptContext,
    path: Paths,
    sheet: str | None = None,
    decimal: str | None = None,
    *,
    _with_ids: bool = False,
) -> Any:
    """rows of CSV, Excel or JSON files as dicts: numbers converted, dates "YYYY-MM-DD" text, empty cells None"""
    rows, row_ids = _read_rows_with_ids(context, path, sheet, decimal)
    return (rows, row_ids) if _with_ids else rows


@script_function("query_tables", "query_tables")
def query_rows(context: ScriptContext, sql: str) -> list[Row]:
    """rows of a SQLite SELECT as dicts; a quoted path is a table; [] if nothing matches"""
    from desktop_agent.operators.query import run_query

    result = run_query(context.workspace, sql)
    for doubt in result.doubts:
        context.workspace.warn(doubt)
    for note in result.notes if result.rows else [result.format_text()]:
        context.add_model_note(note)
    return result.to_records()


@script_function("column", "read_file", is_per_file=True)
def read_column(context: ScriptContext, rows: Any, name: str) -> list[Any]:
    """the values of one column of a table file or of rows"""
    items = _collect_rows(context, rows)
    is_plain_list = items == [rows] and forms.find_labelled_value(context.read_text(rows), name) is None
    return list(read_lines(context, rows)) if is_plain_list else _collect_values(context, items, name)


@script_function("total", "read_file", is_per_file=True)
def sum_column(context: ScriptContext, rows: Any, column: str, by: str | None = None) -> Any:
    """the exact sum of a column of a table file or of rows; with by= (a column, "month" or "year") a dict of sums"""
    items = _collect_rows(context, rows)
    groups = _collect_values(context, items, by) if by else None
    return sum_values(column, _collect_values(context, items, column), groups)


@script_function("duplicates", "read_file")
def find_duplicates(context: ScriptContext, pattern: Any = "**", column: Any = None) -> list[Any]:
    """paths of exact copies of other files; for one file or a list of values, the values that repeat"""
    if _names_several_files(context, pattern):
        copies = find_duplicate_files(context.workspace, dict(context.workspace.files()))
        return [path for path in list_files(context, pattern) if path in copies]
    items = read_column(context, pattern, column) if column else _collect_items(context, pattern)
    counts = Counter(map(fold_value, items))
    return [item for item in items if counts.pop(fold_value(item), 0) > 1 and fold_value(item)]


@script_function("unique", "read_file")
def drop_duplicates(context: ScriptContext, items: Any, column: Any = None) -> list[Any]:
    """the first of each value, line or row, in order"""
    items = _collect_items(context, items)
    keys = map(fold_value, read_column(context, items, column)) if column else map(repr, items)
    first_items: dict[object, Any] = {}
    for index, (key, item) in enumerate(zip(keys, items, strict=True)):
        first_items.setdefault(key or index, item)  # rows with an empty cell are not duplicates
    return list(first_items.values())


@script_function("write", "write_file")
def write_content(
    context: ScriptContext,
    path: Any,
    content: Any = "",
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    _row_ids: Sequence[int | None] | None = None,
) -> None:
    """save text or rows; .docx .pdf .pptx take Markdown; rows written back to a table keep its formatting"""
    if columns:
        context.tables.save(str(path), [list(columns), *_convert_to_lists(content, columns)], sheet=sheet)
    else:
        context.tables.save(str(path), content, _row_ids or None, sheet)


@script_function("append", "append_file")
def append_content(context: ScriptContext, path: Any, content: Any, sheet: str | None = None) -> None:
    """add lines to a text or Word file, or rows to a table"""
    workspace = context.workspace
    path = str(path)
    suffix = get_suffix(path)
    is_delimited_table = suffix in (".csv", ".tsv") and (workspace.exists(path) or not isinstance(content, str))
    if is_delimited_table or suffix in (".xlsx", ".xlsm"):
        context.tables.append_rows(path, content, sheet)
        return
    text = serialization.convert_to_text(content).strip("\r\n")
    if suffix in document_edits.WORD_SUFFIXES and workspace.exists(path):
        document_edits.change_paragraphs(workspace, path, text.splitlines(), adding=True)
    else:
        workspace.append(path, text + "\n", as_line=True)


@script_function("update", "read_file", "edit_file")
def update_cell(context: ScriptContext, path: Any, name: Any, column: Any, value: Any) -> None:
    """set one cell, in the one row that has the value `name`"""
    rows, row_ids = _read_rows_with_ids(context, path)
    matches = _find_rows(rows, name, path)
    if len(matches) > 1:
        raise ToolError(f"{len(matches)} rows of {path} have {name!r}. Loop over the rows, or ask which is meant.")
    key = _find_column(rows, column)
    if key is None:
        raise ToolError(f"There is no column {column!r}. There are: {', '.join(rows[0])}.")
    is_numeric_column = any(isinstance(row[key], int | float) for row in rows)
    matches[0][key] = parse_cell(value) if isinstance(value, str) and is_numeric_column else value
    context.tables.save(str(path), rows, row_ids)


@script_function("chart", "write_file")
def write_chart(
    context: ScriptContext, path: Any, data: Any, kind: str = "bar", title: str = "", columns: Sequence[str] = ()
) -> None:
    """draw {label: number} as a bar, line or pie chart in a .png, or on a new sheet of an .xlsx"""
    serialization.save_chart(context.workspace, str(path), data, kind, title, list(columns))


def remove_from_table(context: ScriptContext, path: str, selectors: Sequence[Any]) -> None:
    """`selectors` is a column name, a cell value, or a column name and a value."""
    rows, row_ids = _read_rows_with_ids(context, path)
    equation = re.fullmatch(r"(.+?) ?==? ?['\"]?(.+?)['\"]?", str(selectors[0]))
    if equation and _find_column(rows, equation[1]):
        selectors = equation.groups()
    key = _find_column(rows, selectors[0])
    if key and len(selectors) == 1:
        context.tables.save(path, [{name: cell for name, cell in row.items() if name != key} for row in rows], row_ids)
        return
    removed = set(map(id, _find_rows(rows, {key: selectors[-1]} if key else selectors[-1], path)))
    kept_indexes = [index for index, row in enumerate(rows) if id(row) not in removed]
    kept_rows = [rows[index] for index in kept_indexes]
    context.tables.save(path, kept_rows or [list(rows[0])], [row_ids[index] for index in kept_indexes])


def fold_value(value: Any) -> str:
    return "" if value is None else str(value).strip().casefold()


def contains_words(text: Any, words: Any) -> bool:
    return bool(fold_value(words) and re.search(rf"(?<!\w){re.escape(fold_value(words))}(?!\w)", fold_value(text)))


def _read_rows_with_ids(
    context: ScriptContext, paths: Paths, sheet: str | None = None, decimal: str | None = None
) -> tuple[Any, list[int | None]]:
    """One JSON file gives its value, whatever its shape, and no row IDs."""
    workspace = context.workspace
    rows: list[Row] = []
    row_ids: list[int | None] = []
    for path in expand_paths(context, paths, expand_directories=True):
        if get_suffix(path) == ".json":
            value = contents.read_file_json(path, workspace.locate(path), workspace.draft.cancel_event)
            if path == paths:
                return value, []
            rows += value if isinstance(value, list) else [value]
            row_ids += [None] * (len(rows) - len(row_ids))
        else:
            table, first_row_id = _read_table(context, path, sheet, decimal)
            rows += table.records()
            row_ids += range(first_row_id, first_row_id + len(table))
    return rows, row_ids


def _read_table(
    context: ScriptContext, path: str, sheet: str | None = None, decimal: str | None = None
) -> tuple[Table, int]:
    table, first_row_id = context.read_with(partial(context.tables.read_table, sheet=sheet, decimal=decimal), path)
    for note in table.notes:
        context.add_model_note(f"{path}: {note}")
    return table, first_row_id


def _convert_to_lists(content: Any, columns: Sequence[str]) -> list[list[Any]]:
    if isinstance(content, Mapping):
        return [list(item) for item in content.items()]
    return [[get_cell(row, name) for name in columns] if isinstance(row, Mapping) else list(row) for row in content]


def _collect_rows(context: ScriptContext, rows: Any) -> list[Any]:
    """Rows, whole tables, and paths of other files. Such a file is one row whose columns are its labelled values."""
    items: list[Any] = []
    for item in [rows] if isinstance(rows, str) else rows:
        if not isinstance(item, str):
            items.append(item)
            continue
        for path in expand_paths(context, item, expand_directories=True):
            items.append(_read_table(context, path)[0] if get_suffix(path) in (*TABLES, ".json") else path)
    return items


def _collect_values(context: ScriptContext, items: list[Any], name: str) -> list[Any]:
    values = []
    for item in items:
        if isinstance(item, Table):
            values += item.column(name) or [get_cell(record, name) for record in item.records()]
        else:
            values.append(read_field(context, item, name))
    return values


def _collect_items(context: ScriptContext, items: Any) -> list[Any]:
    if isinstance(items, str):
        return list(read_rows(context, items) if get_suffix(items) in TABLES else read_lines(context, items))
    return list(items)


def _names_several_files(context: ScriptContext, pattern: Any) -> bool:
    exists = context.workspace.exists
    if isinstance(pattern, str):
        return not exists(pattern) or is_directory(context, pattern)
    return isinstance(pattern, list) and all(
        isinstance(item, str) and get_suffix(item) and "://" not in item and exists(item) for item in pattern[:20]
    )


def _find_column(rows: list[Row], name: Any) -> str | None:
    return next((key for row in rows[:1] for key in row if fold_value(key) == fold_value(name)), None)


def _find_rows(rows: list[Row], value: Any, path: str) -> list[Row]:
    """If no cell equals `value`, it may be whole words of a cell in exactly one row."""
    if isinstance(value, Mapping):
        matches = [row for row in rows if all(fold_value(row.get(key)) == fold_value(value[key]) for key in value)]
    elif not (matches := [row for row in rows if fold_value(value) in map(fold_value, row.values())]):
        matches = [row for row in rows if any(contains_words(cell, value) for cell in row.values())]
        if len(matches) > 1:
            raise ToolError(f"{value!r} could mean any of {matches[:4]}. Ask which.")
    if not matches:
        raise ToolError(f"No row of {path} has {value!r}. Its columns are: {', '.join(rows[0] if rows else ())}.")
    return matches
