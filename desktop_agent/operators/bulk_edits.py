"""Edits of many paragraphs, which code makes from at most one short answer of the model."""

import re
from collections.abc import Sequence
from itertools import takewhile

from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.documents.paragraph_edits import Paragraph, ParagraphEdit
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.inference import STRING, enum_of
from desktop_agent.operators.values import fold

_HEADING = re.compile(r"heading ?(?P<level>\d)|(?P<marks>#+) ", re.IGNORECASE)
_MAX_HEADINGS = 60
_NO_HEADING = "none of them"
_NO_CHANGE = "No line of the file needs that change."


async def find_edits(
    context: OperatorContext, paragraphs: Sequence[Paragraph], instruction: str, kind: str
) -> list[ParagraphEdit]:
    """Empty if `kind` is no bulk edit, or if the file or `instruction` does not fit it."""
    lines = [item for item in paragraphs if item.location == "body" and not _get_heading_level(item)]
    match kind:
        case "sort":
            return await _sort_lines(context, lines, instruction)
        case "unique":
            first_indexes = {fold(line.text): line.index for line in reversed(lines)}
            repeats = [line for line in lines if first_indexes[fold(line.text)] != line.index]
            if not repeats:
                raise ToolError(_NO_CHANGE)
            return [ParagraphEdit("delete", line.index) for line in repeats]
        case "everywhere":
            return await _replace_everywhere(context, paragraphs, instruction)
        case "section":
            return await _remove_section(context, paragraphs, instruction)
    return []


async def ask_replacement(context: OperatorContext, instruction: str) -> tuple[str, str] | None:
    """The old and the new text, if `instruction` spells out both."""
    prompt = f"Task: {instruction}\nAs JSON: old text, new text"
    old, new = (await context.inference.fill([prompt], {"old text": STRING, "new text": STRING})).values.values()
    while " " in old and " " in new and old.rpartition(" ")[2] == new.rpartition(" ")[2] and new not in instruction:
        old, new = (
            text.rpartition(" ")[0] for text in (old, new)
        )  # The model copied a word that follows the old text.
    return (old, new) if old and new and old != new and old in instruction and new in instruction else None


async def _sort_lines(context: OperatorContext, lines: Sequence[Paragraph], instruction: str) -> list[ParagraphEdit]:
    orders = ["alphabetical", "reverse alphabetical", "by something else"]
    prompt = f"Task: {instruction}\nAs JSON: order ({', '.join(orders)})"
    order = (await context.inference.fill([prompt], {"order": enum_of(orders)}))["order"]
    if order == orders[-1]:
        return []
    texts = sorted(
        (line.text for line in lines), key=lambda text: natural_sort_key(fold(text)), reverse=order != orders[0]
    )
    edits = [
        ParagraphEdit("replace", line.index, text) for line, text in zip(lines, texts, strict=True) if text != line.text
    ]
    if not edits:
        raise ToolError(_NO_CHANGE)
    return edits


async def _replace_everywhere(
    context: OperatorContext, paragraphs: Sequence[Paragraph], instruction: str
) -> list[ParagraphEdit]:
    if not (replacement := await ask_replacement(context, instruction)):
        return []
    old, new = replacement
    pattern = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)")
    return [
        ParagraphEdit("replace", paragraph.index, new.join(pattern.split(paragraph.text)))
        for paragraph in paragraphs
        if pattern.search(paragraph.text)
    ]


async def _remove_section(
    context: OperatorContext, paragraphs: Sequence[Paragraph], instruction: str
) -> list[ParagraphEdit]:
    """A section ends at the next heading of its level or a higher one."""
    body = [item for item in paragraphs if item.location in ("body", "table")]
    headings = {item.text: item for item in body if _get_heading_level(item)}
    if not 1 < len(headings) <= _MAX_HEADINGS:
        return []
    key = "heading of the section to remove"
    prompt = f"Headings: {'; '.join(headings)}\nTask: {instruction}\nAs JSON: {key}"
    title = (await context.inference.fill([prompt], {key: enum_of([*headings, _NO_HEADING])}))[key]
    if not (heading := headings.get(title)):
        return []
    following = body[body.index(heading) + 1 :]
    content = takewhile(lambda item: not 0 < _get_heading_level(item) <= _get_heading_level(heading), following)
    return [ParagraphEdit("delete", item.index) for item in (heading, *content)]


def _get_heading_level(paragraph: Paragraph) -> int:
    """0 for a paragraph that is no heading."""
    match = _HEADING.match(paragraph.style) or (paragraph.text.startswith("#") and _HEADING.match(paragraph.text))
    return int(match["level"] or len(match["marks"])) if match else 0
