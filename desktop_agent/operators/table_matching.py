"""Operations that pair the rows of tables: reconciliation, lookup and de-duplication. No model is involved."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import date
from itertools import product
from typing import Literal

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.documents.passages import extract_terms
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.edits import AddColumn, DeleteRows, NewTable, SetCell, TableEdit
from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.values import fold
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.table_edits import apply_table_edits, write_tables

_MAX_LISTED_ROWS = 30
_MAX_COMPARED_PAIRS = 10_000
_DAYS_PER_WORD = 10  # a shared word is worth as much as dates that are this much closer


async def reconcile_tables(context: OperatorContext, path: str, other_path: str, output: str = "") -> OperatorResult:
    """List the rows of path that have no partner in other_path, although dates or wording may differ."""
    return await context.run_blocking(_reconcile, context.workspace, path, other_path, output)


async def look_up_column(
    context: OperatorContext, path: str, column: str, other_path: str, other_column: str
) -> OperatorResult:
    """Fill in or add a column of path with other_column of the matching row in other_path."""
    return await context.run_blocking(_look_up, context.workspace, path, column, other_path, other_column)


async def deduplicate_rows(
    context: OperatorContext,
    path: str,
    columns: tuple[str, ...] = (),
    keep: Literal["first", "last"] = "first",
    order_by: str = "",
    output: str = "",
) -> OperatorResult:
    """Keep one of the rows that agree in columns, ignoring case and spaces. Without output, path itself is changed."""
    workspace = context.workspace
    table = await context.run_blocking(workspace.read_table, path)
    keys = zip(*(map(_to_key, require_column(table, name)) for name in columns or table.columns), strict=True)
    groups = defaultdict[Hashable, list[int]](list)
    for index, key in enumerate(keys):
        groups[key if any(part is not None for part in key) else index].append(index)
    order = require_column(table, order_by) if order_by else range(len(table))
    dropped = []
    for group in groups.values():
        ranked = sorted(
            (index for index in group if order[index] is not None), key=lambda index: _to_rank(order[index])
        )
        kept = (ranked or group)[0 if keep == "first" else -1]
        dropped += [table.row_numbers[index] for index in group if index != kept]
    if output and get_suffix(output) != get_suffix(path):
        removed = set(dropped)
        rows = [row for number, row in zip(table.row_numbers, table.rows, strict=True) if number not in removed]
        await context.run_blocking(write_tables, workspace, output, [NewTable("Sheet1", table.columns, rows)])
    else:
        target = await context.run_blocking(workspace.copy, path, output) if output else path
        if dropped:
            await context.run_blocking(apply_table_edits, workspace, target, [DeleteRows(dropped)])
    removed_count = formatting.format_count(len(dropped), "duplicate row")
    text = f"Removed {removed_count}; {len(table) - len(dropped):,} remain in {output or path}."
    return OperatorResult(
        text, (Citation(path, "", rows=tuple(sorted(dropped)), sheet=table.sheet),) if dropped else ()
    )


def require_column(table: Table, name: str) -> list[Cell]:
    if (cells := table.column(name)) is None:
        raise ToolError(f"There is no column {name!r}. The columns are: {', '.join(table.columns)}.")
    return cells


def find_key_columns(table: Table, other: Table, excluded: Sequence[str] = ()) -> tuple[str, str]:
    """The pair of columns with the most distinct values in common. Dates count half, as they are often off by days."""
    distinct = [
        {name: set(map(_to_key, cells)) - {None} for name, cells in zip(item.columns, item.values, strict=True)}
        for item in (table, other)
    ]
    scores = {}
    for name, other_name in product(table.columns, other.columns):
        if name not in excluded and other_name not in excluded:
            shared = distinct[0][name] & distinct[1][other_name]
            scores[name, other_name] = sum(0.5 if _to_date(key) else 1 for key in shared)
    if not any(scores.values()):
        raise ToolError("The two tables have no column with values in common, so their rows cannot be paired.")
    return max(scores, key=scores.__getitem__)


def _reconcile(workspace: Workspace, path: str, other_path: str, output: str) -> OperatorResult:
    table = workspace.read_table(path)
    other = workspace.read_table(other_path)
    key, other_key = find_key_columns(table, other)
    partners = _group_rows(require_column(other, other_key))
    unmatched = []
    for value, indexes in _group_rows(require_column(table, key)).items():
        unmatched += _find_unpaired(table, indexes, other, partners.get(value, []))
    unmatched.sort()
    text = f"In {path} but not in {other_path}, going by {key}: {formatting.format_count(len(unmatched), 'row')}."
    kept = [index for index, cells in enumerate(table.values) if any(cells[row] is not None for row in unmatched)]
    rows = [[table.values[column][row] for column in kept] for row in unmatched]
    if output and rows:
        write_tables(workspace, output, [NewTable("Unmatched", [table.columns[index] for index in kept], rows)])
    else:
        lines = (", ".join(str(cell) for cell in row if cell is not None) for row in rows[:_MAX_LISTED_ROWS])
        text += "\n" + "".join(f"\n- {line}" for line in lines)
    citation = Citation(path, "", rows=tuple(table.row_numbers[index] for index in unmatched), sheet=table.sheet)
    return OperatorResult(text.strip(), (citation,) if unmatched else ())


def _look_up(workspace: Workspace, path: str, column: str, other_path: str, other_column: str) -> OperatorResult:
    table = workspace.read_table(path)
    other = workspace.read_table(other_path)
    source_cells = require_column(other, other_column)
    key, other_key = find_key_columns(table, other, excluded=(column, other_column))
    partners = _group_rows(require_column(other, other_key))
    found: dict[int, Cell] = {}
    missing = []
    doubts = []
    for row_number, cell in zip(table.row_numbers, require_column(table, key), strict=True):
        candidates = list(dict.fromkeys(source_cells[index] for index in partners.get(_to_key(cell), [])))
        if len(candidates) == 1:
            found[row_number] = candidates[0]
        elif candidates:
            doubts.append(f"{cell} has several values in {other_path}, so it was left as it is.")
        elif cell is not None:
            missing.append(str(cell))
    edits: list[TableEdit] = [AddColumn(column, found)]
    if table.column(column) is not None:
        edits = [SetCell(row_number, column, value) for row_number, value in found.items()]
    apply_table_edits(workspace, path, edits)
    text = f"Filled in {column} for {formatting.format_count(len(found), 'row')} of {path} from {other_path}, by {key}."
    if missing:
        text += f" Not in {other_path}: {formatting.truncate_middle(', '.join(missing), 300)}."
    return OperatorResult(text, doubts=tuple(doubts[:5]))


def _group_rows(cells: Sequence[Cell]) -> dict[Hashable, list[int]]:
    groups = defaultdict[Hashable, list[int]](list)
    for index, cell in enumerate(cells):
        if (key := _to_key(cell)) is not None:
            groups[key].append(index)
    return groups


def _find_unpaired(table: Table, indexes: list[int], other: Table, other_indexes: list[int]) -> list[int]:
    """Among rows with the same key, the most similar are paired first."""
    if (
        len(indexes) <= len(other_indexes)
        or not other_indexes
        or len(indexes) * len(other_indexes) > _MAX_COMPARED_PAIRS
    ):
        return indexes[len(other_indexes) :]
    unpaired = set(indexes)
    available = set(other_indexes)
    pairs = sorted(
        product(indexes, other_indexes), key=lambda pair: _get_distance(table.rows[pair[0]], other.rows[pair[1]])
    )
    for index, other_index in pairs:
        if index in unpaired and other_index in available:
            unpaired.remove(index)
            available.remove(other_index)
    return list(unpaired)


def _get_distance(row: Sequence[Cell], other_row: Sequence[Cell]) -> float:
    dates, other_dates = ([day for cell in cells if (day := _to_date(cell))] for cells in (row, other_row))
    day_count = min((abs((day - other_day).days) for day in dates for other_day in other_dates), default=0)
    words, other_words = (
        extract_terms(" ".join(cell for cell in cells if isinstance(cell, str))) for cells in (row, other_row)
    )
    return day_count - _DAYS_PER_WORD * len(words & other_words)


def _to_key(cell: Cell) -> Hashable:
    """Signs are dropped, since one table writes a payment as negative and the other does not."""
    if isinstance(cell, int | float):
        return round(abs(cell), 6)
    if cell and cell.strip().isdecimal():
        return int(cell)
    return fold(cell or "") or None


def _to_rank(cell: Cell) -> tuple[float, str]:
    return (cell, "") if isinstance(cell, int | float) else (0, str(cell))


def _to_date(value: object) -> date | None:
    if isinstance(value, str) and value[4:5] == "-":
        with suppress(ValueError):
            return date.fromisoformat(value[:10])
    return None
