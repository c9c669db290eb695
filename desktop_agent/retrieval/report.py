"""The result of the `search_files` tool: literal matches, then passages that are close in meaning."""

from desktop_agent.retrieval.search import Passage, search_passages
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.search import search_workspace

_ENOUGH_MATCHING_FILES = 3  # with this many literal matches, related passages would only add noise
_MAX_RELATED_PASSAGES = 8
_CANDIDATE_COUNT = 40


def build_search_report(workspace: Workspace, query: str, path: str = ".") -> str:
    result = search_workspace(workspace, query, path)
    if len(result.match_counts) >= _ENOUGH_MATCHING_FILES:
        return result.format_report([])
    # The literal search has already spent the OCR timeout.
    related = search_passages(workspace, query, paths=[path], limit=_CANDIDATE_COUNT, ocr_timeout=0)
    passages = _select_passages([passage for passage in related.passages if not result.match_counts.get(passage.path)])
    workspace.sources |= dict.fromkeys(passage.path for passage in passages)
    report = result.format_report([_format_passage(passage) for passage in passages])
    if related.pending_count:
        report += f"\n[{related.pending_count:,} passages were searched by words only. Searching again covers more.]"
    return report


def _select_passages(passages: list[Passage]) -> list[Passage]:
    """Take passages from as many files as possible, unless the matches are all in a few files."""
    by_path: dict[str, list[Passage]] = {}
    for passage in passages:
        by_path.setdefault(passage.path, []).append(passage)
    rounds = [group[rank] for rank in range(_MAX_RELATED_PASSAGES) for group in by_path.values() if rank < len(group)]
    return sorted(rounds[:_MAX_RELATED_PASSAGES], key=lambda passage: -passage.score)


def _format_passage(passage: Passage) -> str:
    page = f" (page {passage.page})" if passage.page else ""
    return f"{passage.path}{page}: {' '.join(passage.text.split())}"
