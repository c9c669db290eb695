"""Choosing the parts of the user's documents that a small context can hold for one question."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice

from desktop_agent.core.errors import ToolError
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.extract import compact_text, read_content
from desktop_agent.operators.values import find_dates

MAX_SOURCE_CHARS = 3000
_MAX_FILES_READ_WHOLE = 12
_MAX_BYTES_READ_WHOLE = 20_000_000
_SHORT_DOCUMENT_CHARS = 800
_HEAD_CHARS = 100
_MIN_REPEATED_CHARS = 16
_MAX_PASSAGES = 12
_MIN_RELATIVE_SCORE = 0.4


@dataclass(frozen=True)
class Source:
    path: str
    text: str
    excerpt: str


def read_all_if_short(context: OperatorContext, paths: Sequence[str]) -> list[Source] | None:
    """All of `paths`, or of the workspace if there are none; None if they are too long together. Blocks."""
    workspace = context.workspace
    paths = paths or [path for path, _ in islice(workspace.files(), _MAX_FILES_READ_WHOLE + 1)]
    total_bytes = sum(workspace.find(path)[1].size for path in paths)
    if len(paths) > _MAX_FILES_READ_WHOLE or total_bytes > _MAX_BYTES_READ_WHOLE:
        return None
    sources = []
    for path in paths:
        with suppress(ToolError):
            text = read_content(context, path)
            sources.append(Source(path, text, compact_text(text[: MAX_SOURCE_CHARS * 10])))
    return _sort_by_date(sources) if sum(len(source.excerpt) for source in sources) <= MAX_SOURCE_CHARS else None


def retrieve_sources(context: OperatorContext, query: str, paths: Sequence[str]) -> list[Source]:
    """The best passages for `query`. A short document is given whole, and a long one with its first lines. Blocks."""
    from desktop_agent.retrieval.search import search_passages

    passages = search_passages(context.workspace, query, paths=paths or None, limit=_MAX_PASSAGES).passages
    selected = defaultdict[str, list[str]](list)
    sources: dict[str, Source] = {}
    for passage in passages:
        if passage.score < passages[0].score * _MIN_RELATIVE_SCORE:
            break
        path = passage.path
        text = sources[path].text if path in sources else read_content(context, path)
        extended = sources | {path: Source(path, text, _build_excerpt(text, [*selected[path], passage.text]))}
        if sum(len(source.excerpt) for source in extended.values()) <= MAX_SOURCE_CHARS:
            sources = extended
            selected[path].append(passage.text)
    return _sort_by_date(list(sources.values()))


def _build_excerpt(text: str, passages: Sequence[str]) -> str:
    """The first lines of `text` and `passages` in document order, without lines that repeat, such as page headers."""
    if len(text) <= _SHORT_DOCUMENT_CHARS:
        return compact_text(text)
    head = text[:_HEAD_CHARS].rpartition("\n")[0] or text[:_HEAD_CHARS]
    seen_lines: set[str] = set()
    parts = []
    for passage in (head, *sorted(passages, key=text.find)):
        lines = compact_text(passage).splitlines()
        parts.append("\n".join(line for line in lines if line not in seen_lines or len(line) < _MIN_REPEATED_CHARS))
        seen_lines.update(lines)
    return "\n…\n".join(filter(None, parts))


async def gather_sources(context: OperatorContext, request: str, paths: Sequence[str]) -> list[Source]:
    """Everything if it fits; otherwise the passages that match `request` and the model's paraphrase of it."""
    if (sources := await context.run_blocking(read_all_if_short, context, paths)) is not None:
        return sources
    prompt = f"Question: {request}\nList eight words that the passage with the answer may use, formal synonyms too."
    paraphrase = await context.inference.write([prompt + " Only the words, on one line."], max_tokens=30)
    return await context.run_blocking(retrieve_sources, context, f"{request} {paraphrase.text}", paths)


def format_sources(sources: Sequence[Source]) -> str:
    return "\n".join(f'{source.path}:\n"""\n{source.excerpt}\n"""' for source in sources)


def _sort_by_date(sources: list[Source]) -> list[Source]:
    """Oldest first by the first date in the text, so that what supersedes another document comes after it."""
    if len(sources) <= 1:
        return sources
    dates = {source.path: find_dates(source.text[:_SHORT_DOCUMENT_CHARS]) for source in sources}
    return sorted(sources, key=lambda source: dates[source.path][0].readings[0] if dates[source.path] else date.min)
