"""Writing a letter, report, note or program: the model writes the text, and code checks it and lays it out."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from statistics import fmean

from desktop_agent.config import read_settings
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.writers.letters import Letter
from desktop_agent.operators.citations import cite_answer, find_unsupported_figure
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.inference import CODE_BLOCK, STRING
from desktop_agent.operators.sources import format_sources, gather_sources
from desktop_agent.operators.values import format_number
from desktop_agent.workspace import document_edits, serialization
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import require_new_path

_UNFILLED = re.compile(r"\[[^\W\d][\w '’]{2,30}\](?!\()")
_LETTER_PARTS = ("sender name and address", "recipient name and address", "subject", "salutation", "body", "closing")
_PROSE_SUFFIXES = (".docx", ".pdf", ".pptx", ".md", ".txt")
_MAX_TOKENS = 700


async def compose_document(
    context: OperatorContext,
    instruction: str,
    output: str,
    sources: tuple[str, ...] = (),
    *,
    is_letter: bool = False,
) -> OperatorResult:
    """Write a new letter, report or note as output, taking its facts from the files in sources."""
    workspace = context.workspace
    await context.run_blocking(require_new_path, workspace, output)
    found = await gather_sources(context, instruction, sources) if sources else []
    statistics = await context.run_blocking(_describe_tables, workspace, [source.path for source in found])
    material = "\n".join(filter(None, [format_sources(found), *statistics, f"Task: {instruction}"]))
    today = date.today().isoformat()
    is_cut_off = False
    if is_letter and get_suffix(output) in (".docx", ".pdf"):
        settings = await context.run_blocking(read_settings)
        if sender := "\n".join(filter(None, [settings.user_name, settings.user_address])):
            material = f"The user's name and address:\n{sender}\n{material}"
        letter = await _write_letter(context, material, today)
        await context.run_blocking(document_edits.save_letter, workspace, output, letter)
        text = f"{letter.sender}\n{letter.recipient}\n{letter.subject}\n{letter.body}\n{letter.closing}"
    else:
        prompt = f"Today is {today}.\n{material}\nReply with nothing but the exact content of {output}. Keep it short."
        reply = await context.inference.write([prompt], max_tokens=_MAX_TOKENS)
        is_cut_off = reply.cut_off
        block = CODE_BLOCK.search(reply.text)
        text = (block["code"] if block else reply.text).strip("\n").removeprefix('"""\n').removesuffix('\n"""')
        text = text.removeprefix(f"{output}\n")
        await context.run_blocking(serialization.save, workspace, output, f"{text}\n")
    doubts = [f"{output} was cut off at its length limit."] if is_cut_off else []
    if get_suffix(output) in _PROSE_SUFFIXES and (blanks := dict.fromkeys(_UNFILLED.findall(text))):
        doubts.append(f"Still to fill in: {', '.join(blanks)}.")
    if found and (figure := find_unsupported_figure(text, f"{material} {today}")):
        doubts.append(f"The figure {figure} in {output} is in none of the sources.")
    citations = await context.run_blocking(cite_answer, text, instruction, {item.path: item.text for item in found})
    return OperatorResult("", citations, doubts=tuple(doubts))


async def _write_letter(context: OperatorContext, material: str, today: str) -> Letter:
    """The facts are listed first, so that the model picks them while it attends to nothing else."""
    turns = [f"{material}\nFirst list the facts that the task asks for, one short line each, copied exactly."]
    facts = await context.inference.write(turns, max_tokens=120)
    turns += [facts.text, f"Now the letter, with those facts in its body, as JSON: {', '.join(_LETTER_PARTS)}"]
    parts = await context.inference.fill(turns, dict.fromkeys(_LETTER_PARTS, STRING), max_tokens=_MAX_TOKENS)
    sender, recipient, subject, salutation, body, closing = (parts[name].strip() for name in _LETTER_PARTS)
    signer = re.split(r"[,\n]", sender)[0]
    return Letter(
        body if body.startswith(salutation) else f"{salutation}\n\n{body}",
        sender=sender.replace(", ", "\n"),
        recipient=recipient.replace(", ", "\n"),
        date=today,
        subject=subject,
        closing=closing if signer in closing else f"{closing}\n{signer}",
    )


def _describe_tables(workspace: Workspace, paths: Sequence[str]) -> list[str]:
    """Statistics of every numeric column, so that a report needs no mental arithmetic."""
    lines = []
    for path in paths:
        if get_suffix(path) not in TABLES:
            continue
        with suppress(ToolError):
            table = workspace.read_table(path)
            for name, cells in zip(table.columns, table.values, strict=True):
                if numbers := [cell for cell in cells if isinstance(cell, int | float)]:
                    figures = {"count": len(numbers), "sum": sum(numbers), "mean": fmean(numbers)}
                    figures |= {"min": min(numbers), "max": max(numbers)}
                    summary = ", ".join(f"{label} {format_number(round(value, 2))}" for label, value in figures.items())
                    lines.append(f"{name} in {path}: {summary}")
    return lines
