"""Searching a workspace's passages by meaning and by keyword."""

import os
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.core.errors import ToolError
from desktop_agent.retrieval import embeddings, search_model
from desktop_agent.retrieval.index import PassageIndex, get_index_path, open_index
from desktop_agent.retrieval.indexing import IndexedFiles, embed_passages, index_files
from desktop_agent.workspace import bulk_reading
from desktop_agent.workspace.files import Workspace

if TYPE_CHECKING:
    from desktop_agent.retrieval.ranking import VectorTable

EMBEDDING_TIMEOUT_SECONDS = 30.0
_MIN_CANDIDATE_COUNT = 50


@dataclass(frozen=True)
class Passage:
    path: str
    page: int | None  # from 1; None for a format that has no pages
    text: str
    score: float  # about 0 for an unrelated passage and 1 for a close match


@dataclass(frozen=True)
class PassageResults:
    passages: list[Passage]  # best first
    unread: dict[str, str]  # files that were not searched, or not in full: the reason, by path
    is_semantic: bool  # False if the embedding model is not installed
    pending_count: int  # passages that were searched by keyword only, because embedding timed out


@dataclass(frozen=True)
class _Snapshot:
    files: IndexedFiles
    vectors: VectorTable | None
    pending_count: int


_last_snapshot: tuple[object, _Snapshot] | None = None  # with the state of the files and the index that it is valid for


def search_passages(
    workspace: Workspace,
    query: str,
    *,
    paths: Sequence[str] | None = None,
    limit: int = 10,
    ocr_timeout: float = bulk_reading.OCR_TIMEOUT_SECONDS,
    embedding_timeout: float = EMBEDDING_TIMEOUT_SECONDS,
) -> PassageResults:
    """The `limit` best passages of the files and directories in `paths`, or of the whole workspace. This blocks.

    New and changed files are indexed first. Work that exceeds a timeout (in seconds) resumes in the next call.
    """
    if not query.strip():
        raise ToolError("Give some text to search for.")
    workspace.draft.note_untracked_read()
    reader = bulk_reading.BulkReader(workspace, ocr_timeout)
    index_path = get_index_path(_get_roots(workspace))

    def run_search() -> PassageResults:
        with open_index(index_path) as index, ThreadPoolExecutor(1) as executor:
            query_vectors = executor.submit(embeddings.embed_texts, [query], workspace.draft.cancel_event)
            snapshot = _get_snapshot(index, index_path, reader, paths, embedding_timeout)
            candidate_count = max(limit * 2, _MIN_CANDIDATE_COUNT)
            scores = index.match_keywords(query, snapshot.files.paths, candidate_count)
            if (vectors := query_vectors.result()) is not None and snapshot.vectors:
                scores = snapshot.vectors.score_passages(vectors[0], scores, candidate_count)
            passages = _load_passages(index, snapshot.files, scores, limit)
        return PassageResults(passages, dict(snapshot.files.unread), vectors is not None, snapshot.pending_count)

    try:
        results = run_search()
    except sqlite3.OperationalError as error:
        raise ToolError(
            f"The search index {index_path} cannot be used ({error}). Check the free disk space."
        ) from error
    except sqlite3.DatabaseError:  # corrupt
        index_path.unlink()
        results = run_search()
    workspace.unread |= dict.fromkeys(results.unread)
    return results


def _get_snapshot(
    index: PassageIndex,
    index_path: Path,
    reader: bulk_reading.BulkReader,
    paths: Sequence[str] | None,
    embedding_timeout: float,
) -> _Snapshot:
    """Update the index, unless nothing has changed since the last search of the whole workspace."""
    global _last_snapshot
    workspace = reader.workspace
    is_whole_workspace = paths is None or any(not workspace.find(path)[0] for path in paths)
    has_model = search_model.is_model_installed()
    disk_state = _hash_disk_state(_get_roots(workspace)) if is_whole_workspace else None

    def get_state() -> object:
        index_stat = index_path.stat()
        return (
            index_path,
            index_stat.st_mtime_ns,
            index_stat.st_size,
            disk_state,
            workspace.draft.create_snapshot(),
            has_model,
        )

    if (cached := _last_snapshot) and cached[0] == get_state():
        return cached[1]
    files, inaccessible = bulk_reading.list_files(workspace, ["."] if paths is None else paths)
    indexed = index_files(index, reader, files, remove_others=is_whole_workspace)
    indexed.unread |= inaccessible
    snapshot = _Snapshot(indexed, None, 0)
    if has_model:
        from desktop_agent.retrieval.ranking import VectorTable

        pending_count = embed_passages(index, workspace, indexed, embedding_timeout)
        snapshot = _Snapshot(indexed, VectorTable(index, indexed.paths), pending_count)
    if is_whole_workspace and indexed.is_final and not inaccessible and not snapshot.pending_count:
        _last_snapshot = get_state(), snapshot
    return snapshot


def _get_roots(workspace: Workspace) -> list[str]:
    policy = workspace.draft.path_policy
    return [policy.get_real_path(name) for name in ("", *policy.mounts)]


def _hash_disk_state(roots: Sequence[str]) -> int:
    """A hash of the name, size and modification time of every entry. It costs a fraction of a walk of the draft."""
    state: list[object] = []
    directories = list(roots)
    for directory in directories:
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    status = entry.stat(follow_symlinks=False)
                    state.append((entry.name, status.st_size, status.st_mtime_ns))
                    if entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and not entry.is_junction():
                        directories.append(entry.path)
        except OSError as error:
            state.append((directory, error.errno))
    return hash(tuple(state))


def _load_passages(index: PassageIndex, files: IndexedFiles, scores: dict[int, float], limit: int) -> list[Passage]:
    passages = []
    for passage_id in sorted(scores, key=lambda passage_id: -scores[passage_id])[:limit]:
        if row := index.get_passage(passage_id):
            document_id, page, text = row
            passages += [Passage(path, page, text, scores[passage_id]) for path in files.paths[document_id]]
    return passages[:limit]
