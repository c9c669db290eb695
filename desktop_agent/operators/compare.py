"""Comparing two versions of a document by aligned clauses. No model is involved, so no difference is missed."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches

from desktop_agent.core import formatting
from desktop_agent.operators.citations import cite_offset, find_offset
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.extract import compact_text, read_content

_CLAUSE_NUMBER = re.compile(r"^(?:#+ )?(?:\d+(?:\.\d+)*[.)]?|\(\w{1,3}\))\s+")
_CLAUSE_END = re.compile(r"(?<=[^\d][.!?。])\s+|(?<=\d[.!?])\s+(?=\D)|\n")
_MIN_SIMILARITY = 0.6
_MAX_DIFFERENCES = 200
_MAX_CITATIONS = 20
_CONTEXT_WORDS = 6


async def compare_documents(context: OperatorContext, old_path: str, new_path: str) -> OperatorResult:
    """List every clause that was changed, added or removed between two versions, in any formats."""
    return await context.run_blocking(_compare_files, context, old_path, new_path)


def _compare_files(context: OperatorContext, old_path: str, new_path: str) -> OperatorResult:
    texts = {path: read_content(context, path) for path in (old_path, new_path)}
    old_clauses, new_clauses = (split_clauses(texts[path], is_wrapped=path.lower().endswith(".pdf")) for path in texts)
    differences = list(align_clauses(old_clauses, new_clauses))
    if not differences:
        return OperatorResult(f"{old_path} and {new_path} have the same text.")
    lines = [f"{formatting.format_count(len(differences), 'difference')} from {old_path} to {new_path}:", ""]
    lines += [f"- {_describe_difference(old, new)}" for old, new in differences[:_MAX_DIFFERENCES]]
    citations = []
    for old, new in differences[:_MAX_CITATIONS]:
        path = new_path if new else old_path
        if (offset := find_offset(texts[path], new or old)) is not None:
            citations.append(cite_offset(path, texts[path], offset))
    doubts = [f"Only the first {_MAX_DIFFERENCES} are listed."] if len(differences) > _MAX_DIFFERENCES else []
    return OperatorResult("\n".join(lines), tuple(citations), doubts=tuple(doubts))


def split_clauses(text: str, *, is_wrapped: bool) -> list[str]:
    """Sentences without their numbering, since one inserted clause renumbers all that follow."""
    lines = [_CLAUSE_NUMBER.sub("", line).removeprefix("# ") for line in compact_text(text).splitlines()]
    if is_wrapped:
        width = max(map(len, lines), default=0)
        lines = "".join(line + (" " if len(line) > width * 0.75 else "\n") for line in lines).splitlines()
    return [clause for clause in map(str.strip, _CLAUSE_END.split("\n".join(lines))) if clause]


def align_clauses(old_clauses: Sequence[str], new_clauses: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Pairs of an old and a new clause that differ; one is empty for a removal or an addition. Moves are ignored."""
    removed: list[str] = []
    added: list[str] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_clauses, new_clauses).get_opcodes():
        if tag != "equal":
            removed += old_clauses[old_start:old_end]
            added += new_clauses[new_start:new_end]
    for clause in list(removed):
        if clause in added:
            removed.remove(clause)
            added.remove(clause)
    for clause in added:
        matches = get_close_matches(clause, removed[:_MAX_DIFFERENCES], n=1, cutoff=_MIN_SIMILARITY)
        if matches:
            removed.remove(matches[0])
        yield "".join(matches), clause
    for clause in removed:
        yield clause, ""


def _describe_difference(old: str, new: str) -> str:
    if not old or not new:
        return f"Added: {new}" if new else f"Removed: {old}"
    old_words = old.split()
    new_words = new.split()
    parts = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_words, new_words).get_opcodes():
        before = " ".join(old_words[old_start:old_end])
        after = new_words[new_start:new_end]
        if tag != "equal":
            parts.append(f"**{' '.join(after) or '(removed)'}** (was: {before or 'nothing'})")
        elif len(after) > _CONTEXT_WORDS * 3:
            parts += [*after[:_CONTEXT_WORDS], "…", *after[-_CONTEXT_WORDS:]]
        else:
            parts += after
    return f"Changed: {' '.join(parts)}"
