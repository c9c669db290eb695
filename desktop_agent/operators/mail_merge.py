"""Filling a template once for each row of a query."""

import re
from collections.abc import Mapping
from posixpath import splitext
from typing import TYPE_CHECKING

from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.operators import naming
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.values import format_number
from desktop_agent.workspace.document_edits import fill_template
from desktop_agent.workspace.files import Workspace

if TYPE_CHECKING:
    from desktop_agent.operators.query.result import QueryResult


async def merge_template(
    context: OperatorContext, template: str, sql: str, output: str, fields: dict[str, str] | None = None
) -> OperatorResult:
    """Fill in template once for each row of sql.

    Args:
        output: The path of each new file, with {column} placeholders.
        fields: For each placeholder of the template that is no column, its text with {column} placeholders.
    """
    result = await context.run_query(sql)
    return await context.run_blocking(_merge_rows, context.workspace, template, result, output, fields or {})


def generalize_text(text: str, record: Mapping[str, Cell]) -> str:
    """Turn a text that was written for one row into a template, by putting {column} for each of its cells."""
    columns = {
        spelling.casefold(): name for name, cell in reversed(list(record.items())) for spelling in _list_spellings(cell)
    }
    if not columns:
        return text
    pattern = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    return re.sub(
        rf"(?i)(?<![^\W_])(?:{pattern})(?![^\W_])",
        lambda match: f"{{{columns[key]}}}" if (key := match[0].casefold()) in columns else match[0],
        text,
    )


def _list_spellings(cell: Cell) -> set[str]:
    numeric = {f"{cell:.2f}", str(cell)} if isinstance(cell, int | float) else set()
    return {_format_cell(cell), *numeric} - {""}


def _merge_rows(
    workspace: Workspace, template: str, result: QueryResult, output: str, fields: dict[str, str]
) -> OperatorResult:
    if not result.rows:
        return OperatorResult("No row matches that, so nothing was made.", doubts=tuple(result.notes))
    doubts = list(result.doubts)
    for row in result.rows:
        workspace.draft.raise_if_cancelled()
        cells = dict(zip(result.columns, map(_format_cell, row), strict=True))
        values = cells | {name: _substitute_cells(text, cells) for name, text in fields.items()}
        try:
            stem, suffix = splitext(naming.render_template(output, values))
        except KeyError as error:
            if error.args[0] not in values:
                raise ToolError(f"output has {{{error.args[0]}}}, but the columns are {', '.join(cells)}.") from error
            doubts.append(f"A row has no {error.args[0]}, so it was skipped.")
            continue
        fill_template(workspace, template, make_unique_name(stem, workspace.exists, suffix=suffix), values)
    return OperatorResult("", tuple(result.citations), doubts=tuple(doubts))


def _format_cell(cell: object) -> str:
    return format_number(cell) if isinstance(cell, float) else "" if cell is None else str(cell)


def _substitute_cells(text: str, cells: dict[str, str]) -> str:
    return naming.PLACEHOLDER.sub(lambda match: cells.get(match[1], match[0]), text).strip()
