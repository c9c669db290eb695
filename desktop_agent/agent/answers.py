"""The final event of a task: the answer with its sources, citations and doubts."""

from collections.abc import Sequence
from dataclasses import replace

from desktop_agent.agent.context.images import ImageContext
from desktop_agent.agent.executor import ToolExecutor
from desktop_agent.agent.strategy import Answer
from desktop_agent.core import formatting
from desktop_agent.core.changes import Receipt
from desktop_agent.core.events import FinalAnswerEvent
from desktop_agent.operators.source_citations import cite_sources
from desktop_agent.workspace.files import Workspace

_MAX_SOURCES = 200
_MAX_LISTED_UNREAD = 5


def build_final_answer(
    answer: Answer, executor: ToolExecutor, receipt: Receipt, images: ImageContext
) -> FinalAnswerEvent:
    if answer.choices:
        return FinalAnswerEvent(answer.text, choices=answer.choices)
    workspace = executor.workspace
    unread = tuple(path for path in workspace.unread if path not in workspace.sources)
    handled_paths = {*workspace.sources, *(change.old_path for change in receipt.changes)}
    doubts = [*answer.evidence.doubts, *executor.list_doubts(), *images.list_doubts(handled_paths)]
    if unread:
        doubts.append(_describe_unread(unread, len(workspace.sources)))
    doubts = list(dict.fromkeys(doubts))
    created_paths = {change.path for change in receipt.changes if change.kind == "create"}
    return FinalAnswerEvent(
        f"{answer.text}\n\n({' '.join(doubts)})" if doubts else answer.text,
        sources=tuple(path for path in workspace.sources if path not in created_paths)[:_MAX_SOURCES],
        unread=unread,
        links=tuple(executor.context.links),
        citations=tuple(dict.fromkeys(answer.evidence.citations)),
        doubts=tuple(doubts),
    )


def add_citations(answer: Answer, question: str, workspace: Workspace) -> Answer:
    """For an answer that no operator has cited, quote the files that the task read. Blocks."""
    if answer.evidence.citations or answer.choices or workspace.draft.entries:
        return answer
    citations = tuple(workspace.citations) or cite_sources(answer.text, question, workspace)
    return replace(answer, evidence=replace(answer.evidence, citations=citations))


def _describe_unread(unread: Sequence[str], read_count: int) -> str:
    names = ", ".join(unread[:_MAX_LISTED_UNREAD])
    if len(unread) > _MAX_LISTED_UNREAD:
        names += ", …"
    return f"Read {formatting.format_count(read_count, 'file')}; {len(unread):,} could not be read: {names}."
