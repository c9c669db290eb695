"""Plans that answer from tables or derive a new table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, PlanRefused, build_call, build_script_call
from desktop_agent.agent.small_model.plans.schemas import TableSchema
from desktop_agent.agent.small_model.plans.sql import Query, refuse_missing_column, write_query
from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.citations import find_unsupported_figure
from desktop_agent.operators.inference import SHORT_STRING, STRING, enum_of, list_of
from desktop_agent.operators.name_matching import build_word_matcher, split_words
from desktop_agent.operators.values import fold, format_number

_CERTAIN_QUERY = 0.4  # the probability of its least likely token
_SAMPLING_TEMPERATURE = 0.7
_MAX_SAMPLE_COUNT = 2
_MAX_WORDED_CELLS = 6
_MAX_LISTED_ROWS = 40
_DISAGREEMENT = "A second way of working this out gave another result. Please check the rows."
_NEW_TABLE_OPERATIONS = {
    "query": "filter or calculate rows",
    "deduplicate": "remove duplicates",
    "split": "split into several tabs",
    "pivot": "pivot table",
}
_NO_COLUMN = "none of them"


async def plan_table_question(job: PlanInput, schemas: Sequence[TableSchema]) -> Plan:
    from desktop_agent.operators.query.rewriting import add_row_label, remove_sign_filters

    query = await _vote_on_query(job, schemas, "that answers this")
    doubts = list(query.doubts)
    if not query.result.rows:
        doubts.append("Nothing matched, which is not the same as zero.")
    elif (sql := add_row_label(query.sql, {item.name: item.table for item in schemas})) != query.sql:
        result = await job.operators.run_query(sql)
        query = replace(query, sql=sql, result=result) if len(result.rows) == 1 else query
    unfiltered_sql = remove_sign_filters(query.sql)
    if unfiltered_sql != query.sql and (await job.operators.run_query(unfiltered_sql)).rows != query.result.rows:
        doubts.append("Only amounts above zero were counted. Please check that this is what you mean.")
    paths = ", ".join(dict.fromkeys(schema.path for schema in schemas if schema.name in query.sql))
    description = "Work it out from the list of files." if paths == "." else f"Work it out from {paths}."
    call = build_call("query_tables", sql=query.sql)
    return Plan(description, (call,), await _word_result(job, query), tuple(doubts))


async def _vote_on_query(job: PlanInput, schemas: Sequence[TableSchema], purpose: str) -> Query:
    """A query that the model is unsure of must give the same rows as another sample. A third breaks a tie."""
    queries = [await write_query(job, schemas, purpose)]
    if queries[0].probability is None or queries[0].probability >= _CERTAIN_QUERY:
        return queries[0]
    for _ in range(_MAX_SAMPLE_COUNT):
        with suppress(ToolError, PlanRefused):
            sample = await write_query(job, schemas, purpose, temperature=_SAMPLING_TEMPERATURE)
            if match := next((query for query in queries if _have_same_cells(query, sample)), None):
                return match if match is queries[0] else replace(match, doubts=(*match.doubts, _DISAGREEMENT))
            queries.append(sample)
    answered = [query for query in queries if query.result.rows] or queries[:1]
    return answered[0] if answered == queries[:1] else replace(answered[0], doubts=(*answered[0].doubts, _DISAGREEMENT))


def _have_same_cells(query: Query, other: Query) -> bool:
    """Extra columns make no difference."""
    cells, other_cells = sorted(map(_get_cells, (query, other)), key=len)
    return bool(cells) and cells <= other_cells and len(query.result.rows) == len(other.result.rows)


async def plan_new_table(job: PlanInput, schemas: Sequence[TableSchema]) -> Plan | None:
    from desktop_agent.operators.query.rewriting import aggregates_numbers

    output = job.get_output("Result.xlsx")
    options = dict(_NEW_TABLE_OPERATIONS)
    if len(schemas) > 1:
        options["reconcile"] = "find entries missing from the other table"
    operation = await job.choose_option("operation", options, job.intent["table"], examples="operation")
    if operation == "reconcile":
        return await _plan_reconciliation(job, schemas, output)
    purpose = {
        "split": "for all the wanted rows, ungrouped, with the wanted columns and the column that decides the tab",
        "pivot": "for three things, ungrouped: the label down the side, the label across the top, the value",
    }.get(operation, "for the wanted rows")
    query = await write_query(job, schemas, purpose)
    if operation == "deduplicate" and not aggregates_numbers(query.sql, schemas[0].table):
        return await plan_deduplication(job, schemas[0], output)
    await check_premise(job, schemas, query.sql)
    if operation == "split":
        return await _plan_split(job, query, output)
    if operation == "pivot" and len(query.result.columns) == len(("row", "column", "value")):
        aggregate = (await job.fill({"each cell": enum_of(["sum", "count", "average"])}))["each cell"]
        return Plan(
            f"Make a cross-table in {output}.",
            (build_call("pivot_table", sql=query.sql, output=output, aggregate=aggregate),),
        )
    return plan_saved_query(query, output)


async def _plan_split(job: PlanInput, query: Query, output: str) -> Plan:
    properties = {"one tab for each": enum_of(query.result.columns), "name of the tab with counts, if any": STRING}
    column, summary = (await job.fill(properties)).values.values()
    if not job.output:
        formats = {".xlsx#": "a tab of one workbook", ".xlsx": "an Excel file", ".csv": "a CSV file"}
        if (suffix := await job.choose_option(f"each {column} gets", formats)) != ".xlsx#":
            call = build_call("split_table", sql=query.sql, column=column, output=f"{{{column}}}{suffix}")
            return Plan(f"Make one file for each {column}.", (call,), doubts=query.doubts)
    summary = summary if summary.casefold() in job.text.casefold() else ""
    call = build_call("split_table", sql=query.sql, column=column, output=output, summary_sheet=summary)
    return Plan(f"Make {output} with one sheet for each {column}.", (call,), doubts=query.doubts)


async def plan_saved_lines(job: PlanInput, schemas: Sequence[TableSchema]) -> Plan:
    query = await write_query(job, schemas, "for the wanted entries")
    if not query.result.rows:
        return plan_saved_query(query, job.output)
    lines = [", ".join(_format_value(cell) for cell in row if cell is not None) for row in query.result.rows]
    calls = (build_call("query_tables", sql=query.sql), build_script_call("write", job.output, "\n".join(lines) + "\n"))
    return Plan(f"Save the matching rows as {job.output}.", calls, doubts=query.doubts)


def plan_saved_query(query: Query, output: str) -> Plan:
    if not query.result.rows:
        text = " ".join(["No row matches that, so nothing was saved.", *query.result.notes])
        return Plan(answer=text, doubts=(f"{output} was not made.",))
    call = build_call("query_tables", sql=query.sql, save_as=output)
    return Plan(
        f"Save the matching rows as {output}.",
        (call,),
        f"Saved {formatting.format_count(len(query.result.rows), 'row')} in {output}.",
        query.doubts,
    )


async def check_premise(job: PlanInput, schemas: Sequence[TableSchema], sql: str) -> None:
    """If the data lacks what a condition needs, a model uses the nearest column. Raises PlanRefused then."""
    condition = "".join(re.split(r"\bWHERE\b", sql, maxsplit=1)[1:])
    literals = [literal for literal in re.findall(r"'([^']+)'", condition) if any(map(str.isalpha, literal))]
    is_in_request = build_word_matcher(job.text)
    used = [(schema, name) for schema in schemas for name in schema.table.columns if f'"{name}"' in condition]
    guessed = [schema for schema, name in used if not all(map(is_in_request, split_words(name)))]
    if not guessed or any(map(job.is_grounded, literals)):
        return
    columns = [name for schema in schemas for name in schema.table.columns]
    needed = await job.ask("column that the task's condition needs", SHORT_STRING)
    prompt = f'Columns: {", ".join(columns)}\nWhich of them gives "{needed}"? It may be {_NO_COLUMN}. As JSON: column'
    if (await job.operators.inference.fill([prompt], {"column": enum_of([*columns, _NO_COLUMN])}))[
        "column"
    ] != _NO_COLUMN:
        return
    raise PlanRefused(refuse_missing_column(guessed[0], needed))


async def plan_deduplication(job: PlanInput, schema: TableSchema, output: str) -> Plan:
    columns = schema.table.columns
    choices = ["first", "last", *(f"{word} {name}" for name in columns for word in ("latest", "earliest"))]
    properties = {"unique by": list_of(enum_of(columns), len(columns)), "keep": enum_of(choices)}
    answer = await job.fill(properties, context=f"Columns: {', '.join(columns)}", examples="duplicates")
    word, _, order_by = answer["keep"].partition(" ")
    key_columns = [name for name in answer["unique by"] if name != order_by]
    keep = "last" if word in ("last", "latest") else "first"
    call = build_call(
        "deduplicate_rows", path=schema.path, columns=key_columns, keep=keep, order_by=order_by, output=output
    )
    return Plan(
        f"Keep one row of {schema.path} for each {', '.join(key_columns) or 'entry'}: the {answer['keep']}.", (call,)
    )


async def _plan_reconciliation(job: PlanInput, schemas: Sequence[TableSchema], output: str) -> Plan:
    paths = enum_of([schema.path for schema in schemas])
    properties = {"the wanted entries are missing from": paths, "the wanted entries are in": paths}
    other_path, path = (await job.fill(properties, context=format_headers(schemas))).values.values()
    if path == other_path:
        path = next((schema.path for schema in schemas if schema.path != other_path), path)
    call = build_call("reconcile_tables", path=path, other_path=other_path, output=output)
    return Plan(f"List the rows of {path} that are missing from {other_path}.", (call,))


def format_headers(schemas: Sequence[TableSchema]) -> str:
    titles = (f' "{schema.table.title}"' if schema.table.title else "" for schema in schemas)
    return "\n".join(
        f"{schema.path}{title}: {', '.join(schema.table.columns)}"
        for schema, title in zip(schemas, titles, strict=True)
    )


def _format_value(cell: object) -> str:
    return format_number(cell) if isinstance(cell, float) else str(cell)


def _get_cells(query: Query) -> set[str]:
    return {_format_value(cell) for row in query.result.rows for cell in row if cell is not None}


async def _word_result(job: PlanInput, query: Query) -> str:
    """A short result is put into a sentence by the model, if that sentence keeps every value and adds no figure."""
    result = query.result
    if not result.rows:
        return " ".join(["No row matches that.", *result.notes])
    values = [[_format_value(cell) for cell in row if cell is not None] for row in result.rows]
    rows = list(map(", ".join, values))
    if len(rows) * len(result.columns) > _MAX_WORDED_CELLS:
        more = [f"… and {len(rows) - _MAX_LISTED_ROWS:,} more"] if len(rows) > _MAX_LISTED_ROWS else []
        return "\n".join(f"- {line}" for line in (*rows[:_MAX_LISTED_ROWS], *more))
    plain = "; ".join(rows)
    turns = [
        *query.turns,
        f"Result: {plain}\nAnswer the task with that result, in one short sentence to the user.",
    ]
    sentence = (await job.operators.inference.write(turns, max_tokens=60)).text.strip()
    if find_unsupported_figure(sentence, f"{plain} {job.text}"):
        return f"{plain}."
    is_stated = [
        [
            fold(value) in fold(sentence) or (value[:1].isdecimal() and not find_unsupported_figure(value, sentence))
            for value in row
        ]
        for row in values
    ]
    if all(map(all, is_stated)):
        return sentence
    return f"{sentence} ({plain})" if all(map(any, is_stated)) else f"{plain}."
