"""Read-only SQL over table files. A quoted path is a table: `FROM "orders.csv"`, `FROM "book.xlsx#Feb"`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from sqlglot import exp
from sqlglot.errors import UnsupportedError

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.query.binding import BoundQuery, bind_query
from desktop_agent.operators.query.coercion import Coercion
from desktop_agent.operators.query.database import TIMEOUT_SECONDS, Database, QueryLimitError
from desktop_agent.operators.query.functions import FOLD_COLLATION
from desktop_agent.operators.query.lineage import build_lineage_query, parse_lineage, reads_all_rows
from desktop_agent.operators.query.literals import LiteralMatcher
from desktop_agent.operators.query.result import QueryResult
from desktop_agent.operators.query.sources import Source, SourceColumn, SourceLoader
from desktop_agent.operators.query.syntax import generate_sql, parse_query
from desktop_agent.workspace.files import Workspace

_MAX_EXACT_FLOAT = 10**15


def run_query(
    workspace: Workspace,
    sql: str,
    *,
    tables: Mapping[str, Table] | None = None,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> QueryResult:
    """Run one SELECT, and add its citations to `workspace.citations`. This blocks.

    `tables` holds in-memory tables by name. Raises `ToolError` with a message that a model can act on.
    """
    try:
        query = bind_query(parse_query(sql), SourceLoader(workspace, tables or {}))
        with closing(Database(workspace.draft.cancel_event, timeout_seconds)) as database:
            result = _execute_query(query, database)
    except (RecursionError, UnsupportedError) as error:
        raise ToolError("The query is nested too deeply. Use IN for a list of values, or fewer subqueries.") from error
    workspace.citations += [citation for citation in result.citations if citation not in workspace.citations]
    return result


def _execute_query(query: BoundQuery, database: Database) -> QueryResult:
    columns = _find_used_columns(query)
    is_ascii = all(column.is_plain_ascii for used in columns.values() for column in used)
    collation = "NOCASE" if is_ascii else FOLD_COLLATION
    matcher = LiteralMatcher()
    matcher.rewrite_query(query.tree)
    coercion = Coercion(collation)
    coercion.rewrite_query(query.tree)
    database.load_tables(columns, collation)
    rows = [tuple(map(_clean_value, row)) for row in database.fetch_rows(generate_sql(query.tree))]
    notes = [*matcher.notes, *database.functions.list_notes(), *_list_table_notes(query)]
    doubts = [*matcher.doubts, *coercion.doubts, *database.functions.list_doubts()]
    source_rows = _trace_rows(query, database) if rows else {}
    if source_rows is None:
        notes.append("Too many rows contributed to list them.")
    elif query.sources and not source_rows and _is_empty_aggregate(rows):
        rows = []
    if rows:
        doubts += matcher.unmatched
    else:
        notes = [*matcher.unmatched, *notes]
    source_rows = source_rows or {}
    return QueryResult(
        columns=query.output_names,
        rows=tuple(rows),
        notes=tuple(dict.fromkeys(notes)),
        doubts=tuple(dict.fromkeys(doubts)),
        citations=tuple(
            source.build_citation(source.path, numbers) for source, numbers in source_rows.items() if source.path
        ),
        source_rows={source.name: numbers for source, numbers in source_rows.items()},
    )


def _find_used_columns(query: BoundQuery) -> dict[Source, list[SourceColumn]]:
    """Only the columns that the query names are loaded."""
    names = {identifier.name for identifier in query.tree.find_all(exp.Identifier)}
    has_star = any(select.is_star for select in query.tree.find_all(exp.Select))
    if has_star:
        raise ToolError("The * could not be expanded. Name the columns, and give each a different name.")
    return {
        source: [column for column in source.columns.values() if column.identifier in names]
        for source in query.sources.values()
    }


def _trace_rows(query: BoundQuery, database: Database) -> dict[Source, tuple[int, ...]] | None:
    """The contributing row numbers of each source, or None if listing them exceeds a limit."""
    if reads_all_rows(query.tree):
        return {source: tuple(source.row_numbers) for source in query.sources.values() if source.row_numbers}
    try:
        entries = database.fetch_rows(generate_sql(build_lineage_query(query.tree, query.sources)))
    except QueryLimitError:
        return None
    row_numbers = defaultdict(list)
    for index, row_number in parse_lineage("".join(entry or "" for (entry,) in entries)):
        row_numbers[index].append(row_number)
    return {
        source: tuple(sorted(row_numbers[source.index]))
        for source in query.sources.values()
        if source.index in row_numbers
    }


def _is_empty_aggregate(rows: Sequence[Sequence[Cell]]) -> bool:
    """Whether `rows` is what COUNT or SUM yields for no input: one row whose numbers are all zero."""
    return len(rows) == 1 and not any(cell for cell in rows[0] if not isinstance(cell, str)) and not all(rows[0])


def _list_table_notes(query: BoundQuery) -> Iterator[str]:
    for source in query.sources.values():
        for note in source.table.notes:
            yield f"{source.name}: {note}"


def _clean_value(value: Any) -> Cell:
    """Round a float to the 15 digits that a spreadsheet shows. A whole number becomes an int."""
    if isinstance(value, bytes):
        return value.hex()
    if not isinstance(value, float):
        cell: Cell = value
        return cell
    number = float(f"{value:.15g}")
    return int(number) if number.is_integer() and abs(number) < _MAX_EXACT_FLOAT else number
