"""Editing the one passage that an instruction means, and nothing else."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal

from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.documents.paragraph_edits import Paragraph, ParagraphEdit
from desktop_agent.documents.passages import select_passages
from desktop_agent.operators import bulk_edits
from desktop_agent.operators.citations import find_unsupported_figure
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.inference import BOOLEAN, SHORT_STRING, STRING, enum_of, list_of, object_of
from desktop_agent.operators.values import fold
from desktop_agent.workspace.document_edits import edit_paragraphs, list_paragraphs

EditKind = Literal["any", "value", "add", "remove", "section", "everywhere", "sort", "unique"]

_MAX_SHOWN_CHARS = 1600
_MAX_REWRITTEN_CHARS = 450
_MAX_LINE_CHARS = 100
_MIN_SIMILARITY = 0.55
_MAX_EDITS = 3
_MIN_PROSE_WORDS = 6
_MIN_QUOTE_SHARE = 0.6
_REJECTED = 0.5
_CERTAIN = 0.75
_REPLY_FORMAT = "Reply with only the updated text in a ``` block."


async def edit_passage(
    context: OperatorContext, path: str, instruction: str, kind: EditKind = "any", *, tracked: bool = False
) -> OperatorResult:
    """Find the passage of a long Word or text file that instruction means, and change only that.

    Args:
        kind: The kind of change. section removes a heading with its text; sort and unique act on all lines.
    """
    paragraphs = await context.run_blocking(list_paragraphs, context.workspace, path)
    if not paragraphs:
        raise ToolError("The file is empty, so there is no passage to edit.")
    doubts = []
    if not (edits := await bulk_edits.find_edits(context, paragraphs, instruction, kind)):
        edits = await _ask_edits(context, path, select_paragraphs(paragraphs, instruction), instruction, kind)
        by_index = {paragraph.index: paragraph for paragraph in paragraphs}
        for edit in edits:
            target = by_index[edit.index]
            if figure := find_unsupported_figure(edit.text, f"{instruction}\n{_join_texts(paragraphs)}"):
                doubts.append(f"The new figure {figure} is not in your request.")
            if _changes_figure_in_prose(edit, target):
                probability, subject = await _check_premise(context, instruction, paragraphs, target)
                if probability < _REJECTED:
                    return OperatorResult(
                        f"{path} does not mention {subject}, so nothing was changed.",
                        (Citation(path, target.text),),
                        doubts=("The closest passage is about something else.",),
                    )
                if probability < _CERTAIN:
                    doubts.append("Please check that this is the passage you mean.")
        if _find_problem(edits, kind):
            doubts.append("More was changed than the request seems to ask for. Please check each change.")
    if not edits:
        raise ToolError(f"No passage of {path} matches the request.")
    await context.run_blocking(edit_paragraphs, context.workspace, path, edits, tracked=tracked)
    return OperatorResult("", doubts=tuple(doubts))


async def _ask_edits(
    context: OperatorContext, path: str, shown: Sequence[Paragraph], instruction: str, kind: EditKind
) -> list[ParagraphEdit]:
    edits = await _ask_line_edits(context, path, shown, instruction, kind)
    edits = edits or await _ask_rewrite(context, path, shown, instruction, kind)
    if not edits and kind == "any":
        return await _ask_line_edits(context, path, shown, instruction, "value")
    return edits


async def _ask_line_edits(
    context: OperatorContext, path: str, shown: Sequence[Paragraph], instruction: str, kind: EditKind
) -> list[ParagraphEdit]:
    """In a list of short lines, the model picks the lines. Empty if that does not apply or gives an unrelated line."""
    if kind not in ("value", "remove") or any(len(item.text) > _MAX_LINE_CHARS for item in shown):
        return []
    counts = Counter(item.text for item in shown)
    indexes = {item.text: item.index for item in shown}
    prompt = f'{path}:\n"""\n{_join_texts(shown)}\n"""\nTask: {instruction}\nAs JSON: '
    line = enum_of(list(indexes))
    if kind == "remove":
        completion = await context.inference.fill([f"{prompt}lines to remove"], {"lines to remove": list_of(line, 12)})
        changes = dict.fromkeys(completion["lines to remove"], "")
    else:
        schema = {"changes": list_of(object_of({"before": line, "after": STRING}), _MAX_EDITS)}
        completion = await context.inference.fill([f"{prompt}changes, each with a line before and after"], schema)
        changes = {item["before"]: item["after"] for item in completion["changes"] if item["before"] != item["after"]}
        if any(SequenceMatcher(None, old, new).ratio() < _MIN_SIMILARITY for old, new in changes.items()):
            return []
    if any(counts[old] > 1 for old in changes):
        return []
    return [ParagraphEdit("replace" if new else "delete", indexes[old], new) for old, new in changes.items()]


async def _ask_rewrite(
    context: OperatorContext, path: str, shown: Sequence[Paragraph], instruction: str, kind: EditKind
) -> list[ParagraphEdit]:
    """The model rewrites a short text, or one paragraph of a long one, which it does better than describing edits."""
    turns = [f"This is the text of {path}.\n```text\n{_join_texts(shown)}\n```\n\n{instruction}\n\n"]
    if len(_join_texts(shown)) <= _MAX_REWRITTEN_CHARS:
        turns[0] += f"Make that change and no other. {_REPLY_FORMAT}"
    else:
        role = "the new text goes after" if kind == "add" else "has to change"
        turns[0] += f"First copy the one line that {role}, as it is now. Reply with only that line."
        quote = (await context.inference.write(turns, max_tokens=30)).text
        shown = [_find_quoted_paragraph(shown, quote)]
        turns += [shown[0].text, f"Now make that change to this line, and no other. {_REPLY_FORMAT}"]
        if kind == "add":
            turns[-1] = "Now write the new line. Reply with only that line in a ``` block."
    while True:
        reply = await context.inference.write_code(turns, max_tokens=100 + len(_join_texts(shown)))
        edits = diff_paragraphs(shown, reply.code.splitlines())
        if kind == "add" and len(shown) == 1 and shown[0].text not in reply.code:
            edits = [ParagraphEdit("insert_after", shown[0].index, reply.code)]
        problem = _find_problem(edits, kind)
        if not problem:
            return edits
        if turns[-1].startswith("That is wrong"):
            return edits if {edit.action for edit in edits} == {"replace"} else []
        turns += [reply.text, f"That is wrong: {problem} The task was: {instruction}\n{_REPLY_FORMAT}"]


def diff_paragraphs(paragraphs: Sequence[Paragraph], lines: Sequence[str]) -> list[ParagraphEdit]:
    """The edits that turn `paragraphs` into `lines`. Empty lines, spacing and the form of quotes do not count."""
    lines = [line for line in lines if line.strip()]
    keys = [[_to_key(text) for text in texts] for texts in ([item.text for item in paragraphs], lines)]
    edits = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes():
        if tag != "equal":
            old = paragraphs[start:end]
            new = lines[new_start:new_end]
            edits += [ParagraphEdit("replace", item.index, line) for item, line in zip(old, new, strict=False)]
            edits += [ParagraphEdit("delete", item.index) for item in old[len(new) :]]
            anchor = paragraphs[max(end - 1, 0)].index
            edits += [
                ParagraphEdit("insert_after" if end else "insert_before", anchor, line) for line in new[len(old) :]
            ]
    return edits


def select_paragraphs(paragraphs: Sequence[Paragraph], instruction: str) -> list[Paragraph]:
    """All if they fit; else the last one and the best matches, each with its heading or its first paragraph."""
    if sum(len(paragraph.text) for paragraph in paragraphs) <= _MAX_SHOWN_CHARS:
        return list(paragraphs)
    passages = select_passages(_join_texts(paragraphs), instruction, _MAX_SHOWN_CHARS // 2)
    hits = [next(index for index, item in enumerate(paragraphs) if passage in item.text) for passage in passages]
    indexes = {len(paragraphs) - 1, *hits}
    for hit in hits:
        is_heading = len(paragraphs[hit].text.split()) < _MIN_PROSE_WORDS
        indexes.add(min(hit + 1, len(paragraphs) - 1) if is_heading else max(hit - 1, 0))
    return [paragraphs[index] for index in sorted(indexes)]


def _join_texts(paragraphs: Sequence[Paragraph]) -> str:
    return "\n".join(paragraph.text for paragraph in paragraphs)


def _to_key(text: str) -> str:
    return " ".join(re.sub("[“”]", '"', re.sub("[‘’]", "'", text)).split())


def _find_quoted_paragraph(paragraphs: Sequence[Paragraph], quote: str) -> Paragraph:
    """The shortest of the paragraphs that hold most of `quote`, which may be cut off or already changed."""
    quote = fold(quote.strip('`"\n ').partition("\n")[0])

    def count_matches(paragraph: Paragraph) -> int:
        blocks = SequenceMatcher(None, quote.split(), fold(paragraph.text).split()).get_matching_blocks()
        return sum(block.size for block in blocks)

    best = max(paragraphs, key=lambda paragraph: (count_matches(paragraph), -len(paragraph.text)))
    if count_matches(best) <= _MIN_QUOTE_SHARE * (len(quote.split()) - 1):
        raise ToolError(f"The file does not contain {quote!r}.")
    return best


def _find_problem(edits: Sequence[ParagraphEdit], kind: EditKind) -> str:
    """For the model: how `edits` disagree with `kind`. Empty if they do not."""
    actions = {edit.action.partition("_")[0] for edit in edits}
    if not edits:
        return "the text is the same as before."
    if "insert" in actions and kind in ("value", "remove", "section"):
        return "no line may be added."
    if "delete" in actions and kind in ("value", "add"):
        return "no line may be dropped."
    is_excessive = len(edits) > _MAX_EDITS and actions != {"insert"} and (kind, actions) != ("remove", {"delete"})
    return "too many lines differ." if is_excessive else ""


def _changes_figure_in_prose(edit: ParagraphEdit, target: Paragraph) -> bool:
    is_prose = len(target.text.split()) >= _MIN_PROSE_WORDS
    return edit.action == "replace" and is_prose and re.findall(r"\d+", target.text) != re.findall(r"\d+", edit.text)


async def _check_premise(
    context: OperatorContext, instruction: str, paragraphs: Sequence[Paragraph], target: Paragraph
) -> tuple[float, str]:
    """A model that is told to change a figure changes the nearest one, so it is asked again without the order."""
    index = paragraphs.index(target)
    passage = _join_texts(paragraphs[max(index - 1, 0) : index + 1])
    keys = ("what the task changes", "what the passage states", "is it the same thing")
    completion = await context.inference.fill(
        [f'Task: {instruction}\nPassage:\n"""\n{passage}\n"""\nAs JSON, in a few words: {", ".join(keys)}'],
        dict(zip(keys, (SHORT_STRING, SHORT_STRING, BOOLEAN), strict=True)),
        needs_alternatives=True,
    )
    return completion.get_probability(keys[2]), completion[keys[0]]
