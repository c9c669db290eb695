"""Plans that turn documents into the rows of a table."""

from dataclasses import replace

from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, build_call
from desktop_agent.agent.small_model.plans.inputs import choose_file
from desktop_agent.agent.small_model.plans.schemas import TableSchema
from desktop_agent.agent.small_model.plans.selection import add_year, build_reading_selection
from desktop_agent.operators.inference import STRING, list_of
from desktop_agent.operators.select import describe_selection, select_files


async def plan_extraction(job: PlanInput, target: TableSchema | None = None) -> Plan | None:
    """The rows go into a new file, or below those of `target`."""
    properties = {"only documents": STRING, "except": list_of(STRING, 3), "columns": list_of(STRING, 10)}
    condition, exceptions, columns = (await job.fill(properties, examples="extraction")).values.values()
    if not (columns := target.table.columns if target else list(dict.fromkeys(filter(None, columns)))):
        return None
    output = target.path if target else job.get_output("Documents.xlsx")
    arguments = {"fields": columns, "output": output, "append": bool(target)}
    named = [path for path in job.request.named_files if path in job.documents]
    selection = replace(build_reading_selection(job, condition, exceptions), patterns=tuple(named))
    paths = await job.operators.run_blocking(select_files, job.operators.workspace, selection) or job.documents
    options = {"each": "each document", "list": "each entry of a list inside one document"}
    if len(paths) == 1 or (len(paths) <= len(options) and await job.choose_option("one row for", options) == "list"):
        path = await choose_file(job, paths, "document with the data")
        call = build_call("extract_rows", path=path, instruction=job.text, **arguments)
        return Plan(f"Copy {', '.join(columns)} from {path} into {output}.", (call,))
    selection = await add_year(job, selection)
    call = build_call("extract_fields", files=selection, **arguments)
    return Plan(f"Read {describe_selection(selection)}, and save {', '.join(columns)} in {output}.", (call,))
