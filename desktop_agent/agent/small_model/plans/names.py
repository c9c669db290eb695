"""Finding out the new names of many files."""

import re
from posixpath import basename, splitext

from desktop_agent.agent.small_model.plans.base import PlanInput
from desktop_agent.operators.inference import SHORT_STRING, STRING, list_of
from desktop_agent.operators.name_matching import split_words
from desktop_agent.operators.name_rules import NameRule, derive_name_rule
from desktop_agent.operators.select import FileSelection, select_files
from desktop_agent.operators.values import find_dates, fold
from desktop_agent.workspace.contents import get_suffix

_SEPARATORS = (" - ", "_", " ", "-")
_PATH_PARTS = {
    r"\bfolder\b": "{folder}",
    r"^(?:old|original|current|file) ?(?:file ?)?name$": "{name}",
    r"^counter$": "{number}",
    r"^number$": "{reference number}",
    r"^date(?: taken)?$": "{date}",
    r"^(?:file )?extension$|^file type$|^\.": "",
}


async def choose_name_rule(job: PlanInput, selection: FileSelection) -> NameRule | None:
    """The model renames the shortest and the longest name, and code finds the rule behind that."""
    paths = await job.operators.run_blocking(select_files, job.operators.workspace, selection)
    names = sorted(map(basename, paths), key=len)
    examples = [
        (name, basename(await job.ask("new name", STRING, context=f"Old name: {name}")))
        for name in dict.fromkeys([*names[-1:], *names[:1]])
    ]
    return derive_name_rule(examples, job.text)


async def choose_name_template(job: PlanInput) -> str:
    """The model lists the parts of a name, or explains those of the request's example."""
    properties = {"new file name is made of": list_of(SHORT_STRING, 4), "example file name": SHORT_STRING}
    parts, example = (await job.fill(properties, examples="names")).values.values()
    if get_suffix(example) and example in job.text:
        return await _generalize_example(job, splitext(example)[0])
    if not any(map(job.is_grounded, parts)):
        return ""  # The model copied an example.
    pieces = [
        piece
        for part in parts
        if job.is_grounded(part) or _to_placeholder(part) in _PATH_PARTS.values()
        if (piece := _to_piece(job, part))
    ]
    template = re.sub(r"(?<=[_-]) | (?=[_-])", "", " ".join(dict.fromkeys(pieces)))
    return "" if template == "{name}" else template


async def _generalize_example(job: PlanInput, stem: str) -> str:
    """A part of `stem` is a date, an existing name, a word that the request repeats, or else a field."""
    other_words = split_words(job.text.replace(stem, " "))
    template = stem
    for written in find_dates(stem):
        template = template.replace(written.text, "{date}")
    separator = next((separator for separator in _SEPARATORS if separator in template), " ")
    parts = template.split(separator)
    stems = {splitext(basename(path))[0] for path in job.request.files}
    known = {part: part for part in parts if "{" in part or (fold(part) in other_words and part.isalpha())}
    known |= {part: "{name}" for part in parts if part in stems}
    if unknown := [part for part in parts if part not in known]:
        question = f'The name "{stem}" is an example. Say in a few words what each part of it stands for.'
        meanings = (await job.fill(dict.fromkeys(unknown, SHORT_STRING), question=question)).values
        known |= {part: _to_placeholder(meaning) for part, meaning in meanings.items()}
    return separator.join(dict.fromkeys(filter(None, map(known.get, parts))))


def _to_piece(job: PlanInput, part: str) -> str:
    """Quoted text is literal if the request has it as it is."""
    text = part.strip("'")
    return text if text != part and text.strip() in job.text else _to_placeholder(text)


def _to_placeholder(part: str) -> str:
    """Any part that is not about the path is a field of the document."""
    part = re.sub("[{}]", "", part).strip()
    known = (placeholder for pattern, placeholder in _PATH_PARTS.items() if re.search(pattern, part.casefold()))
    return next(known, f"{{{part}}}" if part else "")
