"""Bringing the passage index up to date with a workspace and its draft."""

import itertools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.errors import NoTextError
from desktop_agent.documents.readers.registry import IMAGES
from desktop_agent.retrieval import embeddings
from desktop_agent.retrieval.chunking import split_passages
from desktop_agent.retrieval.index import NewDocument, PassageIndex
from desktop_agent.workspace import bulk_reading
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.files import Workspace

MAX_INDEXED_LENGTH = 2_000_000
_MAX_VECTORS_PER_DOCUMENT = 1000
_MAX_VECTORS_PER_TABLE = 10  # rows of values are found by keyword
_DATA_SUFFIXES = (*TABLES, ".json", ".xml", ".log")
_PAGED_SUFFIXES = (".pdf", ".pptx", *IMAGES)
_DOCUMENTS_PER_TRANSACTION = 50


@dataclass
class IndexedFiles:
    paths: dict[int, list[str]] = field(default_factory=dict)  # by document id
    unread: dict[str, str] = field(default_factory=dict)  # the reason, by path
    is_final: bool = True  # False if indexing the same files again could give a different result


def index_files(
    index: PassageIndex, reader: bulk_reading.BulkReader, files: Mapping[str, Node], *, remove_others: bool
) -> IndexedFiles:
    """Add the new and changed `files`. `remove_others` also drops every document that is not among them."""
    keys = {path: _get_document_key(path, node) for path, node in files.items()}
    documents = index.list_documents()
    new_files = {path: node for path, node in files.items() if keys[path] not in documents}
    indexed = IndexedFiles()
    if new_files:
        new_documents = _read_documents(reader, new_files, indexed)
        for batch in itertools.batched(new_documents, _DOCUMENTS_PER_TRANSACTION, strict=False):
            index.add_documents(batch)
        documents = index.list_documents()
    for path, key in keys.items():
        if key in documents:
            document_id, problem = documents[key]
            indexed.paths.setdefault(document_id, []).append(path)
            if problem:
                indexed.unread[path] = problem
    if remove_others:
        index.remove_documents({document_id for document_id, _ in documents.values()} - indexed.paths.keys())
    return indexed


def embed_passages(index: PassageIndex, workspace: Workspace, indexed: IndexedFiles, timeout: float) -> int:
    """Embed passages for up to `timeout` seconds. Return how many distinct texts still have no vector."""
    deadline = time.monotonic() + timeout
    rows = index.list_passages_without_vectors()
    pending = {text_hash: passage_id for passage_id, document_id, text_hash in rows if document_id in indexed.paths}
    remaining_count = len(pending)
    for batch in itertools.batched(pending.values(), embeddings.BATCH_SIZE, strict=False):
        if time.monotonic() >= deadline:
            break
        texts = {passage_id: passage[2] for passage_id in batch if (passage := index.get_passage(passage_id))}
        vectors = embeddings.embed_texts(list(texts.values()), workspace.draft.cancel_event)
        if vectors is None:
            break
        index.add_vectors(zip((vector.astype("float16").tobytes() for vector in vectors), texts, strict=True))
        remaining_count -= len(batch)
    return remaining_count


def _get_document_key(path: str, node: Node) -> bytes:
    content_key = node.digest or f"{node.origin}\0{node.size}\0{node.mtime_ns}"
    return f"{content_key}\0{get_suffix(path)}".encode(errors="surrogatepass")


def _read_documents(
    reader: bulk_reading.BulkReader, files: Mapping[str, Node], indexed: IndexedFiles
) -> Iterator[NewDocument]:
    """A failure that may be transient is recorded in `indexed` and not stored, so that the next search retries."""
    for path, node in bulk_reading.sort_by_reading_cost(files):
        key = _get_document_key(path, node)
        try:
            text = _read_prefix(reader, path, node)
        except (NoTextError, bulk_reading.UnsupportedFormatError) as error:
            yield key, bulk_reading.describe_failure(path, error), [], 0
        except (ToolError, OSError) as error:
            reader.check_not_stopped()
            indexed.unread[path] = bulk_reading.describe_failure(path, error)
            indexed.is_final = False
        else:
            problem = bulk_reading.describe_omissions(text)
            if len(text) > MAX_INDEXED_LENGTH:
                problem = f"only its first {MAX_INDEXED_LENGTH:,} characters are indexed"
            encodable = text[:MAX_INDEXED_LENGTH].encode(errors="replace").decode()
            passages = list(split_passages(encodable, has_pages=get_suffix(path) in _PAGED_SUFFIXES))
            is_data = get_suffix(path) in _DATA_SUFFIXES
            yield key, problem, passages, _MAX_VECTORS_PER_TABLE if is_data else _MAX_VECTORS_PER_DOCUMENT


def _read_prefix(reader: bulk_reading.BulkReader, path: str, node: Node) -> str:
    text = ""
    for block in reader.read_blocks(path, node):
        text += block
        if len(text) > MAX_INDEXED_LENGTH:
            break
    return text
