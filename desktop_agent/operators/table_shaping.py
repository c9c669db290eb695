"""Operations that reshape the result of a query: one sheet per value, and pivot tables. No model is involved."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import fsum
from statistics import fmean
from typing import Literal

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.edits import NewTable
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.naming import sanitize_name
from desktop_agent.operators.values import fold
from desktop_agent.workspace.output import require_new_path
from desktop_agent.workspace.table_edits import write_tables

NO_ROWS = "No row matches that, so nothing was made."
_MAX_GROUPS = 200
_BLANK_LABEL = "(blank)"
_AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {"sum": fsum, "count": len, "average": fmean}


async def split_table(
    context: OperatorContext, sql: str, column: str, output: str, summary_sheet: str = ""
) -> OperatorResult:
    """Write the rows of sql to a workbook with a sheet for each value of column; summary_sheet holds counts.
    If output has {column}, each value gets a file of its own instead.
    """
    result = await context.run_query(sql)
    if not result.rows:
        return OperatorResult(NO_ROWS, doubts=tuple(result.notes))
    labels = _get_labels(result.columns, result.rows, column)
    groups: dict[str, list[Sequence[Cell]]] = {label: [] for label in sorted(set(labels), key=natural_sort_key)}
    for label, row in zip(labels, result.rows, strict=True):
        groups[label].append(row)
    tables = [NewTable(label, result.columns, rows) for label, rows in groups.items()]
    if f"{{{column}}}" in output:
        for table in tables:
            path = output.replace(f"{{{column}}}", sanitize_name(table.name) or _BLANK_LABEL)
            await context.run_blocking(require_new_path, context.workspace, path)
            await context.run_blocking(write_tables, context.workspace, path, [table])
        return OperatorResult("", tuple(result.citations))
    if summary_sheet:
        tables.append(
            NewTable(summary_sheet, [column, "Count"], [(label, len(rows)) for label, rows in groups.items()])
        )
    await context.run_blocking(write_tables, context.workspace, output, tables)
    row_count_text = formatting.format_count(len(result.rows), "row")
    text = f"Saved {row_count_text} on {formatting.format_count(len(groups), 'sheet')} of {output}."
    return OperatorResult(text, tuple(result.citations))


async def pivot_table(
    context: OperatorContext, sql: str, output: str, aggregate: Literal["sum", "count", "average"] = "sum"
) -> OperatorResult:
    """Write a cross-table with totals. sql selects three columns: the row label, the column label and the value."""
    result = await context.run_query(sql)
    if not result.rows:
        return OperatorResult(NO_ROWS, doubts=tuple(result.notes))
    try:
        row_name, column_name, _ = result.columns
    except ValueError as error:
        raise ToolError(f"sql must select 3 columns, got {len(result.columns)}.") from error
    row_labels = _get_labels(result.columns, result.rows, row_name, max_groups=len(result.rows))
    column_labels = _get_labels(result.columns, result.rows, column_name)
    cells = defaultdict[tuple[str | None, str | None], list[float]](list)
    for row_label, column_label, (*_, value) in zip(row_labels, column_labels, result.rows, strict=True):
        if isinstance(value, int | float) or aggregate == "count":
            for key in ((row_label, column_label), (row_label, None), (None, column_label), (None, None)):
                cells[key].append(value if isinstance(value, int | float) else 0)
    headings = [*sorted(set(column_labels), key=natural_sort_key), None]
    rows = [
        [
            label or "Total",
            *(
                round(_AGGREGATES[aggregate](cells[label, name] or [0]), 6) if cells[label, name] else 0
                for name in headings
            ),
        ]
        for label in (*sorted(set(row_labels), key=natural_sort_key), None)
    ]
    table = NewTable("Summary", [row_name, *(name or "Total" for name in headings)], rows)
    await context.run_blocking(write_tables, context.workspace, output, [table])
    return OperatorResult(
        f"Saved the {aggregate} by {row_name} and {column_name} in {output}.", tuple(result.citations)
    )


def _get_labels(
    columns: Sequence[str], rows: Sequence[Sequence[Cell]], column: str, max_groups: int = _MAX_GROUPS
) -> list[str]:
    """The label of each row. Values that differ only in case or spacing get the first spelling."""
    if column not in columns:
        raise ToolError(f"There is no column {column!r}. The columns are: {', '.join(columns)}.")
    index = columns.index(column)
    spellings: dict[str, str] = {}
    texts = (_BLANK_LABEL if row[index] is None else str(row[index]).strip() for row in rows)
    labels = [spellings.setdefault(fold(text), text) for text in texts]
    if len(spellings) > max_groups:
        raise ToolError(
            f"{column} has {len(spellings):,} values, and the limit is {max_groups}. Choose another column."
        )
    return labels
