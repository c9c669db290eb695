"""Selecting the pages of a PDF by what they say."""

import re
from collections.abc import Sequence
from dataclasses import replace

from desktop_agent.core.evidence import Record
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.extract import compact_text, read_content
from desktop_agent.operators.inference import BOOLEAN, STRING
from desktop_agent.workspace.pdf_edits import PageSelection, count_pdf_pages, parse_page_ranges, save_pdf_pages

_PAGE_MARKER = re.compile(r"^\[Page \d+\]$", re.MULTILINE)
_EXCERPT_CHARS = 400
_CERTAIN = 0.7


async def select_pages(
    context: OperatorContext, path: str, output: str, condition: str = "", pages: str = ""
) -> OperatorResult:
    """Save as output the pages of a PDF that meet a condition ("about May"), or those in pages ("1,3-5")."""
    if pages:
        page_count = await context.run_blocking(count_pdf_pages, context.workspace, path)
        return await _save_pages(context, path, parse_page_ranges(path, pages, page_count), output)
    text = await context.run_blocking(read_content, context, path)
    texts = _PAGE_MARKER.split(text)[1:] or [text]
    labels = {f"page {number}": number for number in range(1, len(texts) + 1)}
    key = f"is it {condition}"
    probabilities: dict[int, float] = {}

    async def judge_page(label: str) -> Record:
        excerpt = compact_text(texts[labels[label] - 1])[:_EXCERPT_CHARS]
        # A model that has seen the condition repeats its words as the topic, and then agrees with itself.
        turns = [f'Document:\n"""\n{excerpt}\n"""\nAs JSON: type, topic']
        description = await context.inference.fill(turns, dict.fromkeys(("type", "topic"), STRING | {"maxLength": 40}))
        turns += [description.text, f"As JSON: {key}"]
        completion = await context.inference.fill(turns, {key: BOOLEAN}, needs_alternatives=True)
        probability = probabilities[labels[label]] = completion.get_probability(key)
        doubt = f"Please check {label}." if max(probability, 1 - probability) < _CERTAIN else ""
        return Record(path, reason=description["topic"], doubt=doubt)

    doubts = tuple(record.doubt for record in await context.map_files(list(labels), judge_page) if record.doubt)
    selected = [number for number, probability in probabilities.items() if probability > 1 - probability]
    if max(probabilities.values()) < _CERTAIN:
        return OperatorResult(
            f"I could not find a page of {path} that is {condition}, so nothing was made.", doubts=doubts
        )
    return replace(await _save_pages(context, path, sorted(selected), output), doubts=doubts)


async def _save_pages(context: OperatorContext, path: str, numbers: Sequence[int], output: str) -> OperatorResult:
    await context.run_blocking(save_pdf_pages, context.workspace, output, [PageSelection(path, numbers)])
    return OperatorResult(f"Saved pages {', '.join(map(str, numbers))} of {path} as {output}.")
