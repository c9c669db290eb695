"""Plans that answer a question and change nothing."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, build_call
from desktop_agent.agent.small_model.plans.schemas import TableSchema, describe_listing, describe_tables
from desktop_agent.agent.small_model.plans.selection import add_year, build_reading_selection
from desktop_agent.agent.small_model.plans.tables import plan_table_question
from desktop_agent.agent.small_model.routing import Action
from desktop_agent.operators.arithmetic import EXPRESSION_SCHEMA, evaluate_expression
from desktop_agent.operators.inference import STRING, enum_of, list_of
from desktop_agent.operators.name_matching import find_versions
from desktop_agent.operators.select import describe_selection
from desktop_agent.operators.values import find_figures, format_number
from desktop_agent.workspace.contents import TABLES, get_suffix, is_document

_MIN_SUMMED_DOCUMENTS = 3
_MAX_LISTED_FILES = 20


async def plan_question(job: PlanInput, action: Action) -> Plan | None:
    """None leaves the question to a script."""
    request = job.request
    named_documents = [path for path in request.named_files if get_suffix(path) not in TABLES]
    is_about_documents = bool(named_documents) and len(named_documents) == len(request.named_files)
    schemas = [] if is_about_documents else await job.operators.run_blocking(describe_tables, job)
    sources = _list_sources(job, named_documents, has_tables=bool(schemas))
    is_table_unrelated = len(job.documents) > len(job.tables) and not any(schema.relevance for schema in schemas)
    if is_table_unrelated and not request.named_files:
        sources = [name for name in sources if name != "table"]
    match await _choose_source(job, sources, schemas) if sources else "":
        case "table":
            return await plan_table_question(job, schemas)
        case "lookup":
            return _plan_answer(job, named_documents or (job.documents if job.source_folder else []))
        case "summary":
            return _plan_summary(job)
        case "comparison":
            return await _plan_comparison(job, named_documents or job.documents)
        case "sum":
            return await _plan_sum(job)
        case "arithmetic":
            return await _plan_arithmetic(job)
        case "directory":
            return await plan_table_question(job, [await job.operators.run_blocking(describe_listing, job)])
    return None


def _list_sources(job: PlanInput, named_documents: Sequence[str], *, has_tables: bool) -> list[str]:
    """The ways to an answer that the workspace allows."""
    request = job.request
    is_open = not request.named_files
    documents = job.documents if is_open else named_documents
    is_sole_subject = len(documents) == 1 and job.get_likely("action") == "answer"
    is_possible = {
        "table": has_tables,
        "lookup": bool(documents),
        "summary": bool(documents and (request.referenced_files or job.source_folder or is_sole_subject)),
        "comparison": len(documents) > 1 and (not is_open or bool(find_versions(documents))),
        "scan": any(not is_document(path) for path in named_documents),
        "sum": is_open and len(documents) >= _MIN_SUMMED_DOCUMENTS,
        "arithmetic": is_open and len(find_figures(job.text)) > 1,
        "directory": is_open and len(request.files) > 1,
    }
    return [name for name in is_possible if is_possible[name]]


def _plan_summary(job: PlanInput) -> Plan:
    paths = list(job.request.named_files or job.request.implied_files[:1]) or job.documents
    call = build_call("summarize_documents", paths=paths, instruction=job.text)
    return Plan(f"Summarise {paths[0] if len(paths) == 1 else f'{len(paths)} files'}.", (call,))


async def _plan_comparison(job: PlanInput, paths: list[str]) -> Plan:
    if len(paths) > _MAX_LISTED_FILES:
        paths = find_versions(list(dict.fromkeys([*job.request.implied_files, *paths]))) or paths[:_MAX_LISTED_FILES]
    properties = {"earlier version": enum_of(paths), "later version": enum_of(paths)}
    old_path, new_path = (await job.fill(properties, context=f"Files: {', '.join(paths)}")).values.values()
    if new_path == old_path:
        new_path = max(set(paths) - {old_path}, key=lambda path: SequenceMatcher(None, path, old_path).ratio())
    return Plan(
        f"Compare {old_path} with {new_path}.", (build_call("compare_documents", old_path=old_path, new_path=new_path),)
    )


async def _choose_source(job: PlanInput, names: list[str], schemas: Sequence[TableSchema]) -> str:
    context = "\n".join(f"Table {item.path}: {', '.join(item.table.columns)}" for item in schemas if "table" in names)
    prior = dict(job.intent["source"])
    prior["lookup"] *= 1.5  # It can abstain, so it is the cheapest mistake.
    prior["table"] *= max((schema.relevance for schema in schemas), default=0) or 1
    phrases = {
        "table": "query the table",
        "lookup": "look up what a document says",
        "summary": "summarize it",
        "comparison": "show what changed between two versions",
        "scan": "count words or lines",
        "sum": "add up an amount over many receipts",
        "arithmetic": "calculate with the numbers in the task",
        "directory": "count or list files by name, size or date",
    }
    return await job.choose_option(
        "how to find the answer",
        {name: phrases[name] for name in names},
        prior,
        context=context,
        examples="source" if "directory" in names and "table" not in names else "",
    )


def _plan_answer(job: PlanInput, paths: list[str]) -> Plan:
    scope = ", ".join(paths) if 0 < len(paths) < _MIN_SUMMED_DOCUMENTS else job.source_folder or "your files"
    return Plan(f"Look for the answer in {scope}.", (build_call("answer_question", question=job.text, paths=paths),))


async def _plan_sum(job: PlanInput) -> Plan:
    properties = {"only documents": STRING, "except": list_of(STRING, 3), "amount to add up": STRING}
    condition, exceptions, field = (await job.fill(properties, examples="sum")).values.values()
    selection = await add_year(job, build_reading_selection(job, condition, exceptions))
    call = build_call("sum_field", files=selection, field=field or "total")
    return Plan(f"Read {describe_selection(selection)} and add up the {field or 'total'}.", (call,))


async def _plan_arithmetic(job: PlanInput) -> Plan | None:
    expression = (await job.fill({"expression": EXPRESSION_SCHEMA}))["expression"]
    if (value := evaluate_expression(expression)) is None or not any(symbol in expression for symbol in "+-*/"):
        return None
    return Plan(answer=f"{expression.strip()} = {format_number(value)}")
