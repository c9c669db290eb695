"""SQL over table files."""

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.context import OperatorResult
from desktop_agent.tools.base import Context, Effect, tool
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.serialization import save

_PREVIEW_CHARS = 600


@tool(effect=Effect.DRAFT, says="Queried the tables")
def query_tables(workspace: Workspace, context: Context, sql: str, *, save_as: str = "") -> OperatorResult:
    """SQLite SELECT. A quoted path is a table: FROM "a.csv", "b.xlsx#Sheet"."""
    from desktop_agent.operators.query import run_query

    if save_as and get_suffix(save_as) not in (*TABLES, ".json"):
        raise ToolError(f"save_as must be a .csv, .tsv, .xlsx or .json path, got {save_as!r}.")
    if save_as and workspace.exists(save_as) and workspace.find(save_as)[1].origin:
        raise ToolError(f"{save_as} already exists, and a query never replaces a file. Choose another name.")
    result = run_query(workspace, sql)
    if save_as and result.rows:
        save(workspace, save_as, result.to_records())
        row_count_text = formatting.format_count(len(result.rows), "row")
        text = f"Wrote {row_count_text} to {save_as}.\n{result.format_text(_PREVIEW_CHARS)}"
    else:
        text = result.format_text(context.max_result_chars * 9 // 10)
    return OperatorResult(text, result.citations, doubts=result.doubts)
