"""Plans that make a new file from other files, or change a passage of one."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from posixpath import basename, join, splitext
from typing import get_args

from desktop_agent.agent.small_model.plans import tables
from desktop_agent.agent.small_model.plans.base import UNLIKELY, Plan, PlanInput, build_call, build_script_call
from desktop_agent.agent.small_model.plans.destinations import resolve_output
from desktop_agent.agent.small_model.plans.extraction import plan_extraction
from desktop_agent.agent.small_model.plans.inputs import MAX_INSPECTED_FILES, choose_file
from desktop_agent.agent.small_model.plans.schemas import describe_listing, describe_tables
from desktop_agent.agent.small_model.plans.selection import (
    ask_scope,
)
from desktop_agent.agent.small_model.plans.sql import write_query
from desktop_agent.agent.small_model.plans.table_edits import plan_table_edit
from desktop_agent.agent.small_model.routing import Action
from desktop_agent.core.errors import ToolError
from desktop_agent.core.messages import Call
from desktop_agent.operators.bulk_edits import ask_replacement
from desktop_agent.operators.edit import EditKind
from desktop_agent.operators.extract import DocumentQuery, describe_doubts, read_documents
from desktop_agent.operators.inference import SHORT_STRING, STRING, enum_of, list_of
from desktop_agent.operators.mail_merge import generalize_text
from desktop_agent.operators.name_matching import find_series, is_mentioned
from desktop_agent.operators.values import fold
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.document_edits import list_placeholders
from desktop_agent.workspace.images import is_image
from desktop_agent.workspace.pdf_edits import count_pdf_pages
from desktop_agent.workspace.search import search_workspace

_SECTION_ODDS = 3
_LETTER_SUFFIXES = ("", ".docx", ".pdf")
_OUTPUT_FORMATS = ("pdf", "docx", "xlsx", "csv", "json", "txt", "jpg", "png")
_TEMPLATE_SUFFIXES = (".docx", ".dotx", ".txt", ".md", ".html")


async def plan_spreadsheet(job: PlanInput, action: Action) -> Plan | None:
    named_tables = [path for path in job.request.named_files if get_suffix(path) in TABLES]
    schemas = await job.operators.run_blocking(describe_tables, job)
    uses_tables = bool(schemas) and (bool(named_tables) or not job.documents)
    if schemas and job.documents and not job.request.named_files:
        options = {"table": ", ".join(schema.path for schema in schemas), "documents": "the letters, scans or photos"}
        context = "\n".join(f"{item.path}: {', '.join(item.table.columns)}" for item in schemas)
        share = job.intent["table"]["extract"]
        prior = {"table": 1 - share, "documents": share * 2}
        uses_tables = await job.choose_option("source of the data", options, prior, context=context) == "table"
    if uses_tables:
        return await tables.plan_new_table(job, schemas)
    return await plan_extraction(job) if job.documents else None


async def plan_edit(job: PlanInput, action: Action) -> Plan | None:
    candidates = list(job.request.named_files) or list(job.request.files)
    is_everywhere = job.intent["change"]["everywhere"] >= UNLIKELY / 2 and not job.request.referenced_files
    if is_everywhere and (plan := await plan_replacement(job)):
        return plan
    if not (path := await choose_file(job, candidates, "file to change")):
        return None
    if get_suffix(path) in TABLES:
        schemas = await job.operators.run_blocking(describe_tables, job)
        own = [schema for schema in schemas if schema.path == path] or await job.operators.run_blocking(
            describe_tables, job, [path]
        )
        others = [*own[1:], *(item for item in schemas if item.path != path)]
        return await plan_table_edit(job, own[0], others) if own else None
    shares = {kind: job.intent["change"][kind] for kind in (*get_args(EditKind)[1:], "import")}
    shares["section"] *= _SECTION_ODDS  # Without a fitting heading, the operator falls back to a passage.
    kind = next((kind for kind, share in shares.items() if share > sum(shares.values()) / 2), "")
    if sources := [source for source in job.request.named_files if source != path]:
        if kind not in ("import", "add"):
            return None
        call = Call("run_script", {"code": "\n".join(f"append({path!r}, read({source!r}))" for source in sources)})
        doubt = f"All of {', '.join(sources)} was added at the end. Please check that you mean that."
        return Plan(f"Add {', '.join(sources)} to {path}.", (call,), doubts=(doubt,))
    kind = kind if kind in get_args(EditKind) else ""
    return Plan(f"Change {path}.", (build_call("edit_passage", path=path, instruction=job.text, kind=kind),))


async def plan_writing(job: PlanInput, action: Action) -> Plan | None:
    options = {"text": "note, report or program"}
    if get_suffix(job.output) in _LETTER_SUFFIXES:
        options["letter"] = "letter"
    if job.request.files:
        options["data"] = "rows or lines taken from another file"
        if not job.request.referenced_files:
            options["listing"] = "a list of file names"
    kind = await job.choose_option("content of the new file", options, job.intent["content"])
    schemas = await job.operators.run_blocking(describe_tables, job) if kind == "data" else []
    if kind == "listing":
        schemas = [await job.operators.run_blocking(describe_listing, job)]
    if schemas and job.output and not set(job.request.named_files) - set(job.tables):
        return await tables.plan_saved_lines(job, schemas)
    if kind == "data" and get_suffix(job.output) not in _LETTER_SUFFIXES and not any(map(is_image, job.documents)):
        return None
    sources = list(job.request.named_files)
    if not sources and job.request.files:
        options = {"task": "the task itself", "files": "files in the folder"}
        if await job.choose_option("source of the facts", options) == "files":
            sources = list(job.request.implied_files) or job.list_files_in_scope()
    output = job.output or await _ask_output(job, ".docx" if kind == "letter" else ".txt")
    call = build_call(
        "compose_document", instruction=job.text, output=output, sources=sources, is_letter=kind == "letter"
    )
    return Plan(f"Write {output}{' with facts from your files' if sources else ''}.", (call,))


async def plan_conversion(job: PlanInput, action: Action) -> Plan | None:
    if not job.output and job.request.referenced_files:
        stem, suffix = splitext(job.request.referenced_files[0])
        formats = [name for name in _OUTPUT_FORMATS if f".{name}" != suffix.lower()]
        job = replace(job, output=job.get_output(f"{stem}.{await job.ask('new format', enum_of(formats))}"))
    candidates = [
        path for path in job.request.named_files or job.request.files if get_suffix(path) != get_suffix(job.output)
    ]
    if not job.output or not (path := await choose_file(job, candidates, "file to convert")):
        return None
    if get_suffix(job.output) in TABLES and get_suffix(path) not in (*TABLES, ".json"):
        return await plan_extraction(job)
    return Plan(
        f"Save the content of {path} as {job.output}.", (build_call("convert_file", path=path, output=job.output),)
    )


async def plan_pages(job: PlanInput, action: Action) -> Plan | None:
    candidates = [path for path in job.request.named_files or job.request.files if get_suffix(path) == ".pdf"]
    if not (path := await choose_file(job, candidates, "PDF to take pages from")):
        return None
    output = job.get_output(f"{splitext(path)[0]} (pages).pdf")
    options = {"content": "what is on them", "number": "their numbers or position"}
    is_by_number = await job.choose_option("pages are chosen by", options, job.intent["pages"]) == "number"
    if is_by_number and (plan := await _plan_page_numbers(job, path, output)):
        return plan
    key = "a page is wanted if it is"
    condition = (await job.fill({key: STRING}, examples="pages"))[key]
    call = build_call("select_pages", path=path, condition=condition, output=output)
    return Plan(f"Save the pages of {path} that are {condition} as {output}.", (call,))


async def plan_mail_merge(job: PlanInput, action: Action) -> Plan | None:
    templates = await job.operators.run_blocking(find_templates, job)
    schemas = await job.operators.run_blocking(describe_tables, job)
    if not (template := await choose_file(job, list(templates), "template")):
        return None
    if not schemas:
        return await _plan_single_merge(job, template, templates[template])
    query = await write_query(job, schemas[:1], "* for the rows that get a document")
    sql = re.sub(r"(?is)\ASELECT\s.*?\sFROM\s", "SELECT * FROM ", query.sql, count=1)
    columns = schemas[0].table.columns
    by_name = {fold(name).replace("_", " "): name for name in columns}
    fields = {
        name: f"{{{by_name[key]}}}" for name in templates[template] if (key := fold(name).replace("_", " ")) in by_name
    }
    record = next(iter((await job.operators.run_query(sql)).to_records()), {})
    blanks = [name for name in templates[template] if name not in fields]
    context = f"One row: {json.dumps(record, ensure_ascii=False)}"
    properties = dict.fromkeys((*blanks, "file name for this row", "output folder"), STRING)
    *texts, name, directory = (await job.fill(properties, context=context)).values.values()
    fields |= {blank: generalize_text(text, record) for blank, text in zip(blanks, texts, strict=True)}
    name = generalize_text(splitext(basename(name))[0], record)
    doubts = [
        f"Please check {blank}: it has the same text in every file." for blank in blanks if "{" not in fields[blank]
    ]
    suffix = get_suffix(job.request.absent_names[-1] if job.request.absent_names else template).replace(
        ".dotx", ".docx"
    )
    directory = directory.strip("/") if is_mentioned(basename(directory.strip("/")), job.text) else ""
    output = join(directory, (name if "{" in name else f"{{{columns[0]}}}") + suffix)
    call = build_call("merge_template", template=template, sql=sql, output=output, fields=fields)
    return Plan(
        f"Fill in {template} for the matching rows of {schemas[0].path}, as {output}.",
        (call,),
        doubts=(*query.doubts, *doubts),
    )


async def _plan_single_merge(job: PlanInput, template: str, placeholders: Sequence[str]) -> Plan:
    """The values come from the request."""
    job = await resolve_output(job) if job.output else job
    output = job.get_output(template.replace(".dotx", ".docx"))
    values = (await job.fill(dict.fromkeys(placeholders, STRING), question="Fill in the blanks.")).values
    doubts = tuple(
        f"Please check {name}: it is not in your request." for name in values if not job.is_grounded(values[name])
    )
    call = build_call("merge_template", template=template, sql="SELECT 1", output=output, fields=values)
    return Plan(f"Fill in {template}, as {output}.", (call,), doubts=doubts)


async def plan_join(job: PlanInput, action: Action) -> Plan | None:
    paths = sorted(job.request.named_files, key=lambda path: job.text.casefold().find(basename(path).casefold()))
    is_guess = not paths
    if is_guess and job.output:
        paths = find_series([path for path in job.list_files_in_scope() if get_suffix(path) == get_suffix(job.output)])
    if len(paths) <= 1 or not job.output:
        return None
    doubts = []
    if job.get_likely("order") == "date" and len({re.sub(r"\d+", "", path) for path in paths}) > 1:
        field = await job.ask("which date of each document decides the order", SHORT_STRING)
        records = (await read_documents(job.operators, paths, DocumentQuery(fields=[field or "date"]))).records
        paths = [record.path for record in sorted(records, key=lambda record: [item.text for item in record.fields])]
        doubts = describe_doubts(records)
    if is_guess:
        doubts.append(f"Please check the choice and the order of the files: {', '.join(paths)}.")
    call = build_script_call("merge", paths, job.output)
    return Plan(f"Join {', '.join(paths)} into {job.output}.", (call,), doubts=tuple(doubts))


async def _ask_output(job: PlanInput, default_suffix: str) -> str:
    name = basename((await job.fill({"file name": STRING}))["file name"]) or "Document"
    return job.get_output(name if get_suffix(name) else name + default_suffix)


async def plan_replacement(job: PlanInput) -> Plan | None:
    """One literal of the request replaces another, if several files have it."""
    if len(job.request.files) <= 1 or not (replacement := await ask_replacement(job.operators, job.text)):
        return None
    old, new = replacement
    found = await job.operators.run_blocking(search_workspace, job.operators.workspace, old, job.source_folder or ".")
    if len(found.match_counts) <= 1:
        return None
    call = build_script_call("replace", list(found.match_counts), old, new)
    return Plan(f"Replace {old} with {new} in {len(found.match_counts)} files.", (call,))


def find_templates(job: PlanInput) -> dict[str, list[str]]:
    """The placeholders of each file that has some."""
    templates = {}
    paths = [
        path for path in (*job.request.referenced_files, *job.request.files) if get_suffix(path) in _TEMPLATE_SUFFIXES
    ]
    for path in list(dict.fromkeys(paths))[:MAX_INSPECTED_FILES]:
        with suppress(ToolError):
            if not job.request.files[path].online_only and (names := list_placeholders(job.operators.workspace, path)):
                templates[path] = names
    return templates


async def _plan_page_numbers(job: PlanInput, path: str, output: str) -> Plan | None:
    """None if the model lists every page, which it does when the request has no numbers."""
    page_count = await job.operators.run_blocking(count_pdf_pages, job.operators.workspace, path)
    context = f"{path} has {page_count} pages."
    numbers = await job.ask("numbers of the pages to keep", list_of({"type": "integer"}, 60), context=context)
    if numbers == list(range(1, page_count + 1)):
        return None
    pages = ",".join(map(str, numbers))
    has_numbers = any(map(str.isdecimal, job.text_without_names))
    doubts = () if has_numbers else (f"Please check that you mean pages {pages}.",)
    call = build_call("select_pages", path=path, pages=pages, output=output)
    return Plan(f"Save pages {pages} of {path} as {output}.", (call,), doubts=doubts)


async def plan_archive(job: PlanInput, action: Action) -> Plan | None:
    """Only whole named files and folders; a script selects among them."""
    sources = [*job.request.named_files, *job.source_folders]
    if get_suffix(job.output) != ".zip" or not sources or len(job.request.absent_names) > 1:
        return None
    scope = await ask_scope(job)
    if scope.exceptions or any(suffix in job.text for suffix in scope.suffixes if "zip" not in suffix):
        return None
    return Plan(f"Pack {', '.join(sources)} into {job.output}.", (build_script_call("make_zip", job.output, sources),))
