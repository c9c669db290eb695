"""The SQLite passage index of one workspace. It is a cache: deleting it only costs time."""

import hashlib
import math
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from desktop_agent.retrieval.chunking import build_query_terms, prepare_for_tokenizer
from desktop_agent.retrieval.search_model import MODEL_REVISION
from desktop_agent.storage import text_cache

_SCHEMA_VERSION = 1
_BUSY_TIMEOUT_SECONDS = 30
# A document is identified by its content, not its path, so the index serves every draft of the workspace.
# A vector is identified by its passage's hash, so a moved or edited file keeps the vectors of unchanged passages.
_SCHEMA = """
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS documents (id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB UNIQUE, problem TEXT);
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, document INTEGER, ordinal INTEGER, page INTEGER, hash BLOB, text TEXT
    );
    CREATE INDEX IF NOT EXISTS passages_by_document ON passages (document);
    CREATE TABLE IF NOT EXISTS vectors (hash BLOB UNIQUE, vector BLOB);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(
        text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
    );
"""


def get_index_path(workspace_key: object) -> Path:
    key = repr((_SCHEMA_VERSION, text_cache.VERSION, MODEL_REVISION, workspace_key))
    return text_cache.get_index_directory() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.sqlite"


@contextmanager
def open_index(path: Path) -> Iterator[PassageIndex]:
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS)) as connection:
        connection.executescript(_SCHEMA)
        yield PassageIndex(connection)


type NewDocument = tuple[bytes, str, Sequence[tuple[int | None, str]], int]  # key, problem, passages, vector limit


class PassageIndex:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def list_documents(self) -> dict[bytes, tuple[int, str]]:
        """By key: the document's id, and why it was not read in full, if it was not."""
        rows = self._connection.execute("SELECT key, id, problem FROM documents")
        return {key: (document_id, problem) for key, document_id, problem in rows}

    def add_documents(self, documents: Iterable[NewDocument]) -> None:
        with self._connection as connection:
            for key, problem, passages, vector_limit in documents:
                added = connection.execute("INSERT OR IGNORE INTO documents VALUES (NULL, ?, ?)", (key, problem))
                if not added.rowcount:  # another process indexed it first
                    continue
                for ordinal, (page, text) in enumerate(passages):
                    text_hash = hashlib.sha256(text.encode()).digest()[:16] if ordinal < vector_limit else None
                    row = (added.lastrowid, ordinal, page, text_hash, text)
                    passage_id = connection.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
                    connection.execute(
                        "INSERT INTO terms (rowid, text) VALUES (?, ?)", (passage_id, prepare_for_tokenizer(text))
                    )

    def remove_documents(self, document_ids: Collection[int]) -> None:
        if not document_ids:
            return
        rows = [(document_id,) for document_id in document_ids]
        with self._connection as connection:
            connection.executemany(
                "DELETE FROM terms WHERE rowid IN (SELECT id FROM passages WHERE document = ?)", rows
            )
            connection.executemany("DELETE FROM passages WHERE document = ?", rows)
            connection.executemany("DELETE FROM documents WHERE id = ?", rows)
            connection.execute("DELETE FROM vectors WHERE hash NOT IN (SELECT hash FROM passages WHERE hash NOT NULL)")

    def list_passages_without_vectors(self) -> list[tuple[int, int, bytes]]:
        """Passage id, document id and hash. The opening passages of all documents come first."""
        query = """
            SELECT id, document, hash FROM passages WHERE hash NOT NULL AND hash NOT IN (SELECT hash FROM vectors)
            ORDER BY ordinal, id
        """
        return self._connection.execute(query).fetchall()

    def add_vectors(self, vectors: Iterable[tuple[bytes, int]]) -> None:
        """Store each vector for the passage with the given id."""
        with self._connection as connection:
            connection.executemany("INSERT OR IGNORE INTO vectors SELECT hash, ? FROM passages WHERE id = ?", vectors)

    def iterate_vectors(self) -> Iterator[tuple[int, int, bytes]]:
        """Passage id, document id and vector."""
        return self._connection.execute("SELECT id, document, vector FROM passages JOIN vectors USING (hash)")

    def get_passage(self, passage_id: int) -> tuple[int, int | None, str] | None:
        """Its document id, page and text. None if another process has removed it."""
        row = self._connection.execute("SELECT document, page, text FROM passages WHERE id = ?", (passage_id,))
        return row.fetchone()  # type: ignore[no-any-return]

    def match_keywords(self, query: str, document_ids: Collection[int], limit: int) -> dict[int, float]:
        """The best passages' ids and BM25 scores. A passage that has each word of `query` once scores about 1."""
        if not (terms := build_query_terms(query)):
            return {}
        execute = self._connection.execute
        passage_count = execute("SELECT count(*) FROM passages").fetchone()[0]
        counts = [execute("SELECT count(*) FROM terms WHERE terms MATCH ?", (term,)).fetchone()[0] for term in terms]
        full_score = sum(_compute_idf(passage_count, max(count, 1)) for count in counts)
        scores: dict[int, float] = {}
        matches = "SELECT rowid, rank FROM terms WHERE terms MATCH ? ORDER BY rank"
        for passage_id, rank in execute(matches, (" OR ".join(terms),)):
            if (passage := self.get_passage(passage_id)) and passage[0] in document_ids:
                scores[passage_id] = -rank / full_score
                if len(scores) == limit:
                    break
        return scores


def _compute_idf(passage_count: int, match_count: int) -> float:
    """The inverse document frequency as FTS5 defines it."""
    return math.log(max((passage_count - match_count + 0.5) / (match_count + 0.5), 1 + 1e-6))
