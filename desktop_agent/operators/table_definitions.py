"""A table as a CREATE TABLE statement with sample values, which is the form that models learn SQL from."""

import re
from collections.abc import Sequence
from itertools import islice

from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.values import fold

_MAX_WHOLE_TABLE_CHARS = 450
_MAX_WHOLE_TABLE_ROWS = 30
_MAX_CELL_CHARS = 40
_MAX_CATEGORIES = 6
_SAMPLE_COUNT = 2
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_RESERVED_WORDS = re.compile(
    "add|all|and|as|between|by|case|check|default|delete|desc|distinct|drop|else|end|except|from|group|having|in|index"
    "|into|is|join|left|like|limit|no|not|null|on|or|order|range|references|right|rowid|select|set|table|then|to"
    "|transaction|union|unique|update|values|when|where|with"
)


def to_alias(name: str) -> str:
    alias = re.sub(r"\W+", "_", fold(name)).strip("_")[:_MAX_CELL_CHARS] or "number"
    if alias[0].isdecimal():
        return f"c_{alias}"
    return f"{alias}_" if _RESERVED_WORDS.fullmatch(alias) else alias


def map_column_aliases(table: Table) -> dict[str, str]:
    """The real name of each column, by a plain identifier that needs no quotes."""
    columns: dict[str, str] = {}
    for name in table.columns:
        columns[make_unique_name(to_alias(name), columns.__contains__, counter="_{}")] = name
    return columns


def format_definition(alias: str, table: Table, mentioned: Sequence[tuple[str, str]], *, origin: str = "") -> str:
    """A short table is followed by all its rows. `mentioned` has the (column, value) pairs to show of a long one."""
    rows = [
        " | ".join(map(_format_cell, row)) for row in islice(zip(*table.values, strict=True), _MAX_WHOLE_TABLE_ROWS)
    ]
    is_whole = len(rows) == len(table) and sum(map(len, rows)) <= _MAX_WHOLE_TABLE_CHARS
    columns = zip(map_column_aliases(table).items(), table.values, strict=True)
    definitions = []
    for (column_alias, name), cells in columns:
        samples = "" if is_whole else _describe_cells(cells, [value for column, value in mentioned if column == name])
        definitions.append(f"{column_alias} {_get_type(cells)} {samples}".strip())
    heading = ", ".join(filter(None, [origin, _format_cell(table.title or "")]))
    lines = [f"-- {heading}"] if heading else []
    if is_whole:
        return "\n".join([*lines, f"CREATE TABLE {alias} ({', '.join(definitions)});", "/*", *rows, "*/"])
    return "\n".join(
        [*lines, f"CREATE TABLE {alias} (", ",\n".join(definitions), f"); -- {len(table)} rows, in rowid order"]
    )


def get_row_offset(table: Table) -> int:
    """A model numbers the first record 1, and a spreadsheet gives it this much more."""
    return table.row_numbers[0] - 1 if table.row_numbers else 0


def _get_type(cells: Sequence[Cell]) -> str:
    values = [cell for cell in cells if cell is not None]
    if values and all(isinstance(value, int | float) for value in values):
        return "REAL" if any(isinstance(value, float) for value in values) else "INTEGER"
    return "DATE" if values and all(_ISO_DATE.match(str(value)) for value in values) else "TEXT"


def _describe_cells(cells: Sequence[Cell], mentioned: Sequence[str]) -> str:
    distinct = dict.fromkeys(cells)
    values = [value for value in distinct if value is not None]
    empty = [None] if None in distinct else []
    if _get_type(cells) in ("INTEGER", "REAL"):
        return f"/* {min(values)} to {max(values)}{' or NULL' if empty else ''} */"
    if _get_type(cells) == "DATE":
        return f"/* {min(map(str, values))!r} to {max(map(str, values))!r}{' or NULL' if empty else ''} */"
    if len(values) <= min(_MAX_CATEGORIES, len(cells) // 2):
        return f"/* one of {', '.join(map(_format_literal, (*values, *empty)))} */"
    samples = mentioned or values[:_SAMPLE_COUNT]
    return f"/* e.g. {', '.join(map(_format_literal, (*samples, *empty)))} */"


def _format_literal(cell: Cell) -> str:
    return f"'{_format_cell(cell)}'" if isinstance(cell, str) else _format_cell(cell)


def _format_cell(cell: Cell) -> str:
    return "NULL" if cell is None else " ".join(str(cell).split())[:_MAX_CELL_CHARS]
