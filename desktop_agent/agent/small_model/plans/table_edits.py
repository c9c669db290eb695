"""Plans that change a table in place. The model writes SQL, and its shape shows which operation is meant."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, build_call
from desktop_agent.agent.small_model.plans.extraction import plan_extraction
from desktop_agent.agent.small_model.plans.schemas import TableSchema
from desktop_agent.agent.small_model.plans.sql import (
    MAX_ATTEMPTS,
    REPLY_FORMAT,
    format_sql_prompt,
    translate_sql,
)
from desktop_agent.agent.small_model.plans.tables import check_premise, format_headers, plan_deduplication
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.citations import find_unsupported_figure
from desktop_agent.operators.inference import STRING, enum_of
from desktop_agent.operators.name_matching import build_word_matcher, split_words
from desktop_agent.operators.table_mentions import describe_ignored_terms, share_values

if TYPE_CHECKING:
    from desktop_agent.operators.table_statements import StatementSummary


async def plan_table_edit(job: PlanInput, target: TableSchema, others: Sequence[TableSchema]) -> Plan | None:
    sources = [
        item for item in others if item.path in job.request.referenced_files or share_values([target.table, item.table])
    ]
    if job.get_likely("change") == "import" and job.documents:
        return await plan_extraction(job, target)
    if sources and await _is_lookup(job, target):
        return await _plan_lookup(job, target, sources)
    return await _plan_statement(
        job, [target, *(item for item in others if item in sources or item.path == target.path)]
    )


async def _plan_statement(job: PlanInput, schemas: Sequence[TableSchema]) -> Plan | None:
    """The first of `schemas` is changed. A statement that fails or is doubtful goes back to the model."""
    from desktop_agent.operators.table_statements import NoRowsError, check_statements, summarize_statements

    target, *sources = schemas
    instruction = f"Write the SQLite statement that makes this change to {target.alias}."
    turns = [format_sql_prompt(job, schemas, instruction)]
    plan = None
    earlier_sql = ""
    for _ in range(MAX_ATTEMPTS):
        completion = await job.operators.inference.write_code(turns)
        try:
            sql = translate_sql(job, earlier_sql + completion.code, schemas)
            summary = summarize_statements(sql)
            if special_plan := await _plan_by_shape(job, target, sources, summary):
                return special_plan
            _check_targets(summary, [item for item in schemas if item.path == target.path])
            await job.operators.run_blocking(check_statements, job.operators.workspace, sql)
        except ToolError as error:
            if isinstance(error, NoRowsError) and not plan:
                plan = Plan(answer=str(error), doubts=("No file was changed.",))
            feedback = f"That fails: {error}\nCorrect it."
        else:
            if not summary.is_insertion:
                await check_premise(job, schemas, sql)
            doubts = (
                *_list_unstated_values(job, summary),
                *describe_ignored_terms(job.text_without_names, target.table, sql),
            )
            doubts += ("That deletes every row.",) if summary.deletes_all_rows else ()
            is_revision = bool(plan and plan.doubts)
            plan = Plan(f"Change {target.path}.", (build_call("edit_table", sql=sql),), doubts=doubts)
            feedback = f"{' '.join(doubts)}\nIf the statement has a mistake, correct it."
            if summary.added_columns and not summary.assigned_columns and not earlier_sql:
                earlier_sql = f"{completion.code}\n;"
                feedback = "Now write the UPDATE that fills it in."
            elif not doubts or is_revision:
                break
        if completion.text in turns:
            break
        turns += [completion.text, f"{feedback} {REPLY_FORMAT}"]
    return plan


async def _plan_by_shape(
    job: PlanInput, target: TableSchema, sources: Sequence[TableSchema], summary: StatementSummary
) -> Plan | None:
    """The operations that code does better than a small model's SQL."""
    if summary.is_deduplication:
        return await plan_deduplication(job, target, "")
    if summary.is_lookup and any(item.path != target.path for item in sources):
        return await _plan_lookup(job, target, sources)
    is_invented = sum(map(job.is_grounded, summary.constants)) * 2 <= len(summary.constants)
    if summary.is_insertion and is_invented and job.documents:
        options = {"add": "the task itself", "import": "the user's notes, letters, scans or photos"}
        if await job.choose_option("source of the new rows", options, job.intent["change"]) == "import":
            return await plan_extraction(job, target)
    return None


def _check_targets(summary: StatementSummary, sheets: Sequence[TableSchema]) -> None:
    if not summary.targets or summary.targets - {sheet.name for sheet in sheets}:
        raise ToolError(f"Only {sheets[0].alias} can be changed, by UPDATE, INSERT, DELETE or ALTER TABLE.")
    known = {name.casefold() for sheet in sheets for name in (*sheet.table.columns, *summary.added_columns)}
    if summary.constants and (unknown := {name.casefold() for name in summary.assigned_columns} - known):
        raise ToolError(f"There is no column {min(unknown)}. The columns are: {', '.join(sheets[0].columns)}.")


def _list_unstated_values(job: PlanInput, summary: StatementSummary) -> list[str]:
    """A number that the model worked out in its head, or copied from another row, is often wrong."""
    numbers = [value for value in summary.constants if value.replace(".", "", 1).isdecimal() and float(value) > 1]
    return [
        f"The value {value} is not in the request." for value in numbers if find_unsupported_figure(value, job.text)
    ]


async def _is_lookup(job: PlanInput, target: TableSchema) -> bool:
    """For a request that names an empty column of `target`."""
    is_in_request = build_word_matcher(job.text)
    columns = zip(target.table.columns, target.table.values, strict=True)
    if not any(not any(cells) and all(map(is_in_request, split_words(name))) for name, cells in columns):
        return False
    options = {"column": "calculate from its other columns", "lookup": "look up values in another file"}
    return await job.choose_option(f"operation on {target.path}", options, job.intent["change"]) == "lookup"


async def _plan_lookup(job: PlanInput, target: TableSchema, sources: Sequence[TableSchema]) -> Plan:
    properties = {"column to fill in": STRING, "from file": enum_of([schema.path for schema in sources])}
    properties["from column"] = enum_of([name for schema in sources for name in schema.table.columns])
    column, other_path, other_column = (
        await job.fill(properties, context=format_headers([target, *sources]))
    ).values.values()
    call = build_call(
        "look_up_column", path=target.path, column=column, other_path=other_path, other_column=other_column
    )
    return Plan(f"Fill in {column} of {target.path} from {other_column} of {other_path}.", (call,))
