"""Choosing the one file that a request means."""

from collections.abc import Sequence
from contextlib import suppress

from desktop_agent.agent.small_model.plans.base import PlanInput
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.extract import compact_text, read_content
from desktop_agent.operators.inference import enum_of
from desktop_agent.operators.name_matching import build_word_matcher, split_words

MAX_INSPECTED_FILES = 12
_MAX_OFFERED_FILES = 6
_HEAD_CHARS = 70
_MAX_INSPECTED_CHARS = 20_000


async def choose_file(job: PlanInput, candidates: Sequence[str], role: str) -> str:
    """The candidate that the request means. The model is asked only if neither name nor content settles it."""
    referenced = [path for path in job.request.referenced_files if path in candidates]
    if len(shortlist := referenced or list(candidates)) <= 1:
        return "".join(shortlist)
    heads, scores = await job.operators.run_blocking(_score_files, job, shortlist[:MAX_INSPECTED_FILES])
    ranked = sorted(heads, key=scores.__getitem__, reverse=True)[:_MAX_OFFERED_FILES]
    if len(ranked) <= 1:
        return "".join(ranked)
    listing = "\n".join(f"{path}: {heads[path]}" for path in ranked)
    return str((await job.fill({role: enum_of(ranked)}, context=listing))[role])


def _score_files(job: PlanInput, paths: Sequence[str]) -> tuple[dict[str, str], dict[str, int]]:
    """The start of each readable file, and the number of the request's words in it."""
    heads = {}
    scores = {}
    is_in_request = build_word_matcher(job.text)
    for path in paths:
        with suppress(ToolError):
            text = compact_text(read_content(job.operators, path)[:_MAX_INSPECTED_CHARS])
            heads[path] = " ".join(text[:_HEAD_CHARS].split())
            scores[path] = sum(map(is_in_request, split_words(f"{path} {text}")))
        job.operators.workspace.unread.pop(path, None)
    return heads, scores
