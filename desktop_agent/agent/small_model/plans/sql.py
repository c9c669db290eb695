"""Getting working SQL from a small model. It sees plain identifiers, which are translated to the real names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, PlanRefused
from desktop_agent.agent.small_model.plans.schemas import TableSchema, format_tables
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.table_mentions import describe_ignored_terms

if TYPE_CHECKING:
    from desktop_agent.operators.query.result import QueryResult

MAX_ATTEMPTS = 3
REPLY_FORMAT = "Reply with only a ```sql block."


@dataclass(frozen=True)
class Query:
    sql: str
    result: QueryResult
    probability: float | None  # of its least likely token
    turns: tuple[str, ...]  # the exchange that produced it
    doubts: tuple[str, ...] = ()


def format_sql_prompt(job: PlanInput, schemas: Sequence[TableSchema], instruction: str) -> str:
    return f"{format_tables(schemas)}\n\n{job.text}\n\n{instruction} {REPLY_FORMAT}"


async def write_query(job: PlanInput, schemas: Sequence[TableSchema], purpose: str, *, temperature: float = 0) -> Query:
    """A query that runs. An error, an empty result or an ignored term goes back to the model; a repeat ends it."""
    from desktop_agent.operators.query.rewriting import find_unknown_columns

    turns = [format_sql_prompt(job, schemas, f"Write one SQLite SELECT {purpose}.")]
    query = None
    unknown_columns: set[str] = set()
    failure = ToolError("The model wrote no query.")
    for _ in range(MAX_ATTEMPTS):
        completion = await job.operators.inference.write_code(turns, temperature=temperature)
        sql = ""
        try:
            sql = translate_sql(job, completion.code, schemas)
            result = await job.operators.run_query(sql)
        except ToolError as error:
            failure = error
            unknown = find_unknown_columns(sql, [schema.table for schema in schemas]) if sql else set()
            if insisted := unknown & unknown_columns:  # The model needs it even after seeing the real columns.
                raise PlanRefused(refuse_missing_column(schemas[0], min(insisted))) from error
            if completion.text in turns:
                break
            unknown_columns |= unknown
            turns += [completion.text, f"That fails: {error}\nCorrect it. {REPLY_FORMAT}"]
            continue
        ignored = tuple(
            sentence
            for item in schemas
            if item.name in sql
            for sentence in describe_ignored_terms(job.text_without_names, item.table, sql)
        )
        is_revision = query is not None
        if result.rows or query is None:
            query = Query(sql, result, completion.confidence, (*turns, completion.text), ignored)
        problems = [*result.doubts, *ignored] if result.rows else ["No row matches.", *result.notes]
        if not problems or is_revision:
            break
        turns += [completion.text, f"{' '.join(problems)}\nIf the query has a mistake, correct it. {REPLY_FORMAT}"]
    if query is None:
        raise failure
    return query


def translate_sql(job: PlanInput, sql: str, schemas: Sequence[TableSchema]) -> str:
    from desktop_agent.operators.query.rewriting import AliasedTable, resolve_aliases

    tables = {item.alias: AliasedTable(item.name, item.path, item.table, item.columns) for item in schemas}
    return resolve_aliases(sql, tables, job.text_without_names)


def refuse_missing_column(schema: TableSchema, name: str) -> Plan:
    text = f"{schema.path} has no {name} column, so nothing was changed or worked out."
    return Plan(answer=text, doubts=(f"Its columns are: {', '.join(schema.table.columns)}.",))
