"""Summarising documents of any length by parts."""

import textwrap

from desktop_agent.core.errors import ToolError
from desktop_agent.core.events import ProgressEvent
from desktop_agent.operators.citations import cite_answer, find_unsupported_figure
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.extract import compact_text, read_content

_PART_CHARS = 6000
_MAX_PARTS = 200


async def summarize_documents(
    context: OperatorContext, paths: tuple[str, ...], instruction: str = "Summarise this."
) -> OperatorResult:
    """Summarise documents of any length. instruction says what matters, or the form and language of the summary."""
    texts = {}
    errors = []
    for path in paths:
        try:
            texts[path] = await context.run_blocking(read_content, context, path)
        except ToolError as error:
            errors.append(error)
    if not texts:
        raise errors[0] if errors else ToolError("paths is empty. Name at least one document.")
    material = "\n".join(f"{path}:\n{compact_text(text)}" for path, text in texts.items())
    doubts = []
    if len(material) > _PART_CHARS * _MAX_PARTS:
        doubts.append(f"Only the first {_PART_CHARS * _MAX_PARTS / len(material):.0%} of the text was read.")
        material = material[: _PART_CHARS * _MAX_PARTS]
    notes = material
    while len(notes) > _PART_CHARS:
        notes = await _condense_text(context, notes, instruction)
    prompt = f'Document:\n"""\n{notes}\n"""\nTask: {instruction}\nWrite a brief summary of the text above.'
    summary = (await context.inference.write([prompt], max_tokens=350)).text.strip()
    if figure := await context.run_blocking(find_unsupported_figure, summary, f"{material}\n{instruction}"):
        doubts.append(f"The figure {figure} could not be confirmed.")
    citations = await context.run_blocking(cite_answer, summary, instruction, texts)
    return OperatorResult(summary, citations, doubts=tuple(doubts))


async def _condense_text(context: OperatorContext, text: str, instruction: str) -> str:
    parts = textwrap.wrap(text, _PART_CHARS, replace_whitespace=False)
    notes = []
    for index, part in enumerate(parts):
        context.emit(ProgressEvent(index, len(parts)))
        prompt = (
            f'"""\n{part}\n"""\nNote the main facts and figures of this part in three sentences, for: {instruction}'
        )
        notes.append((await context.inference.write([prompt], max_tokens=130)).text.strip())
    context.emit(ProgressEvent(len(parts), len(parts)))
    return "\n".join(notes)
