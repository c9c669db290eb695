"""Finding out where files go, as the names or templates that `organize_files` takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from posixpath import basename, dirname, join

from desktop_agent.agent.small_model.plans.base import PlanInput
from desktop_agent.core.folding import fold_label
from desktop_agent.operators.inference import SHORT_STRING, STRING
from desktop_agent.operators.name_matching import find_implied_files, is_mentioned, list_name_candidates
from desktop_agent.operators.naming import PLACEHOLDER
from desktop_agent.workspace.contents import get_suffix

_EXISTING_FOLDER = "{existing folder}"
_MAX_SHOWN_FOLDERS = 12
_POSSIBLE_NAMES = 0.3
_CERTAIN_NAMES = 0.85
_CERTAIN_FOLDER = 0.25
_EXAMPLE_YEAR = re.compile(r"\d{4}(?=\W?\{month)|(?<=\{month\}\W)\d{4}")
_YEAR = r"(?:19|20)\d\d(?:(?P<separator>\W)\d\d)?"
_DATE_SERIES = re.compile(rf"^{_YEAR}(?:[;,] (?:[\d\W]{{3,7}}|\w{{3}}\.))+$")
_DATE_EXAMPLE = re.compile(_YEAR)
_REMARK = re.compile(r" \(\w+ .*")


@dataclass(frozen=True)
class Destination:
    source: str
    folders: Sequence[str] = ()  # one name or template, or the names to choose among
    has_new_names: bool = False


async def resolve_output(job: PlanInput) -> PlanInput:
    """Where a name with spaces begins, and which folder it goes in, are matters of meaning, so the model is asked."""
    if job.is_plain:
        return job
    name = job.output
    candidates = list_name_candidates(name, job.text)
    properties = {"file": SHORT_STRING, "folder": SHORT_STRING}
    completion = await job.fill(properties, examples="output")
    answer, directory = completion.values.values()
    if (completion.get_confidence("folder") or 1) * job.intent["folder"]["yes"] < _CERTAIN_FOLDER:
        directory = ""  # The model has picked some word of the request.
    matches = [candidate for candidate in candidates if fold_label(basename(candidate)) == fold_label(basename(answer))]
    name = (matches or candidates)[0]
    directory = directory.strip("/")
    other_text = job.text
    for file_name in (name, *job.request.named_files):
        other_text = other_text.replace(file_name, " ")
    if job.get_likely("folder") != "yes" and find_implied_files(directory, job.request.referenced_files):
        directory = ""
    if (
        "/" in name
        or get_suffix(directory)
        or directory == job.source_folder
        or not is_mentioned(directory, other_text)
    ):
        return replace(job, output=name)
    return replace(job, output=join(directory, name))


async def choose_destination(job: PlanInput, subject: str) -> Destination:
    """`subject` is the model's phrase for the files, which it may repeat where no new names are asked for."""
    properties = {"from": SHORT_STRING, "to": STRING, "new names": SHORT_STRING}
    context = f"Folders: {', '.join(job.request.folders[:_MAX_SHOWN_FOLDERS]) or 'none'}"
    source, target, new_names = (await job.fill(properties, context=context, examples="destination")).values.values()
    is_stated = job.is_grounded(new_names) and new_names not in f"{subject}\n{target}"
    has_new_names = 1 - job.intent["naming"]["none"] > (_POSSIBLE_NAMES if is_stated else _CERTAIN_NAMES)
    source, directories = _resolve_folders(job, source, await _interpret_target(job, target))
    if not directories and job.get_likely("to") == "existing":
        source, directories = _resolve_folders(job, source, _EXISTING_FOLDER)
    return Destination(source, directories, has_new_names)


async def _interpret_target(job: PlanInput, target: str) -> str:
    """Words that name no folder yet may describe the destinations, or show what their names look like."""
    existing = job.request.folders
    prior = job.intent["to"]
    if target.casefold() in map(str.casefold, existing) and job.get_likely("to") != "existing":
        return target
    if date_example := _DATE_EXAMPLE.fullmatch(target):
        options = {"date": f"a separate folder for each {'month' if date_example['separator'] else 'year'}"}
        kind = await job.choose_option("the files go into", options | {"one": f"{target} alone"}, prior)
        return _to_date_template(date_example) if kind == "date" else target
    if re.search(r"[;,] |\{(?!existing)", target):
        return target
    if job.get_likely("to") in ("date", "field") or (_EXISTING_FOLDER in target and not existing):
        field = (await job.ask("one folder for each", SHORT_STRING)).casefold()
        return "{year}-{month}" if field == "month" else f"{{{field.strip('{}')}}}"
    if len(existing) > 1 and (job.get_likely("to") == "existing" or (target.islower() and " " in target)):
        options = {"one": "one folder", "existing": "several folders"}
        kind = await job.with_text(target).choose_option("refers to", options, prior, examples="target")
        return target if kind == "one" else _EXISTING_FOLDER
    return target


def _resolve_folders(job: PlanInput, source: str, target: str) -> tuple[str, list[str]]:
    existing = job.request.folders
    if target not in existing:
        target = _DATE_SERIES.sub(_to_date_template, _EXAMPLE_YEAR.sub("{year}", _REMARK.sub("", target)))
    spellings = {folder.casefold(): folder for folder in existing}
    source, *names = (
        spellings.get(name.strip("/").casefold(), name.strip("/")) for name in (source, *re.split(r"[;,] ", target))
    )
    if source not in existing or (
        source.startswith(f"{job.source_folder}/") and source not in job.request.named_folders
    ):
        source = job.source_folder if job.source_folder not in names or source in existing else ""
    unnamed = [name for name in names if name in existing and name not in job.request.named_folders]
    if any(_EXISTING_FOLDER in name for name in names) or len(unnamed) > 1:
        parents = {dirname(folder) for folder in existing}
        return source, [name for name in existing if name not in parents and not f"{name}/".startswith(f"{source}/")]
    if names == [source] and any(dirname(folder) == source for folder in existing):
        return source, names  # Files leave the subfolders for their parent.
    folders = [
        name for name in dict.fromkeys(names) if name and name != source and (name in existing or _is_stated(job, name))
    ]
    is_sorting = len(folders) > 1 or "{" in "".join(folders)
    return source, [_place_in_source(job, source, name) if is_sorting else name for name in folders]


def _to_date_template(series: re.Match[str]) -> str:
    """A model that is asked for a folder for each year or month lists some of them."""
    return f"{{year}}{series['separator']}{{month}}" if series["separator"] else "{year}"


def _is_stated(job: PlanInput, folder: str) -> bool:
    words = re.findall(r"\w+", PLACEHOLDER.sub("", folder).casefold())
    is_name = bool(words or PLACEHOLDER.search(folder)) and not get_suffix(folder)[1:].isalpha()
    return is_name and all(word in job.text.casefold() for word in words)


def _place_in_source(job: PlanInput, source: str, name: str) -> str:
    """Sorting a folder makes subfolders of it, unless the destination is already elsewhere."""
    return name if name.partition("/")[0] in job.request.folders else join(source, name)
