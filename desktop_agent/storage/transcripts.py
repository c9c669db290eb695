"""The events of saved chats: pagination, search and truncation."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from sqlite3 import Connection
from typing import get_args

from desktop_agent.core.events import ChangesEvent, Entry, TerminalEvent
from desktop_agent.core.evidence import Citation
from desktop_agent.core.formatting import escape_invisible
from desktop_agent.storage.database import Database, parse_stored_json
from desktop_agent.storage.journal import Journal

_ENTRY_TYPES = {kind.__name__: kind for kind in get_args(Entry)}
_MAX_ENTRY_ID = 2**62
_MAX_QUERY_WORDS = 12
_TRIGRAM_LENGTH = 3
_FROM_REQUESTS = "FROM entries WHERE session = ? AND kind = 'UserEvent'"


@dataclass(frozen=True)
class Page:
    """Complete tasks, oldest first, each entry with its id. `earlier` is the `before` of the previous page."""

    entries: Sequence[tuple[int, Entry]] = ()
    earlier: int | None = None


@dataclass(frozen=True)
class Hit:
    """A search result. `entry` is the id of the latest match, or 0 if only the title matched."""

    session: str
    entry: int = 0
    excerpt: str = ""


class Transcripts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_entries(self, session: str, entries: Sequence[Entry]) -> None:
        with self._database.transaction() as db:
            (last,) = db.execute("SELECT IFNULL(MAX(id), 0) FROM entries").fetchone()
            db.executemany(
                "INSERT INTO entries (session, kind, body, first_message) "
                "SELECT :session, :kind, :body, IFNULL(MAX(id), 0) + 1 FROM messages WHERE session = :session",
                [
                    {"session": session, "kind": type(entry).__name__, "body": _serialize_entry(entry)}
                    for entry in entries
                ],
            )
            db.execute("INSERT INTO said (rowid, text) SELECT id, text FROM sayings WHERE id > ?", (last,))

    def page(self, session: str, requests: int | None = None, before: int | None = None, since: int = 0) -> Page:
        """Return the last `requests` tasks, or all from the entry `since`. Receipts are in their current state."""
        end = before or _MAX_ENTRY_ID
        with self._database.transaction() as db:
            query = f"SELECT id {_FROM_REQUESTS} AND id < ? ORDER BY id DESC LIMIT 2 OFFSET ?"
            starts = db.execute(query, (session, end, requests - 1)).fetchall() if requests else []
            start = starts[0][0] if len(starts) > 1 else 0
            query = "SELECT id, kind, body FROM entries WHERE session = ? AND id >= ? AND id < ? ORDER BY id"
            rows = db.execute(query, (session, start or since, end)).fetchall()
            if not (before or since):
                rows += _select_unreported_drafts(db, session)
        entries = ((entry_id, self._deserialize_entry(kind, parse_stored_json(body))) for entry_id, kind, body in rows)
        return Page([(entry_id, entry) for entry_id, entry in entries if entry], start or None)

    def get_last_request_id(self, session: str) -> int:
        with self._database.transaction() as db:
            return int(db.execute(f"SELECT IFNULL(MAX(id), 0) {_FROM_REQUESTS}", (session,)).fetchone()[0])

    def get_recent_start_id(self, session: str, requests: int) -> int:
        """Return the first message id of the last `requests` tasks, or of up to twice as many, so it is stable."""
        with self._database.transaction() as db:
            (total,) = db.execute(f"SELECT COUNT(*) {_FROM_REQUESTS}", (session,)).fetchone()
            if (skipped_count := (total // requests - 1) * requests) <= 0:
                return 0
            query = f"SELECT IFNULL(first_message, 0) {_FROM_REQUESTS} ORDER BY id LIMIT 1 OFFSET ?"
            return int(db.execute(query, (session, skipped_count)).fetchone()[0])

    def was_interrupted(self, session: str) -> bool:
        """Return whether the last task lacks a terminal event, which means that the process crashed."""
        with self._database.transaction() as db:
            last = db.execute("SELECT kind FROM entries WHERE session = ? ORDER BY id DESC", (session,)).fetchone()
        return bool(last) and _ENTRY_TYPES[last[0]] not in get_args(TerminalEvent)

    def truncate(self, session: str, entry: int) -> None:
        """Delete the entries and messages from `entry` onwards. Their tasks can still be undone."""
        later_entries = "FROM entries WHERE session = :session AND id >= :entry"
        values = {"session": session, "entry": entry}
        with self._database.transaction() as db:
            for statement in (
                f"DELETE FROM messages WHERE session = :session AND id >= (SELECT MIN(first_message) {later_entries})",
                f"UPDATE errands SET session = '' WHERE id IN "
                f"(SELECT json_extract(body, '$.receipt') {later_entries} AND kind = 'ChangesEvent')",
                f"DELETE FROM said WHERE rowid IN (SELECT id {later_entries})",
                f"DELETE {later_entries}",
            ):
                db.execute(statement, values)

    def search(self, text: str, limit: int = 200) -> list[Hit]:
        """Return the chats, newest first, whose title or one message contains every word as a substring."""
        words = escape_invisible(text).split()[:_MAX_QUERY_WORDS]
        if not words:
            return []
        # The index holds trigrams, so shorter words are matched by scanning the text.
        match_expression = " ".join(
            '"' + word.replace('"', '""') + '"' for word in words if len(word) >= _TRIGRAM_LENGTH
        )
        short_words = [word for word in words if len(word) < _TRIGRAM_LENGTH]
        conditions = ["contains_word(CAST(text AS BLOB), ?)"] * len(short_words)
        parameters = [*short_words, *words, limit]
        if match_expression:
            conditions.insert(0, "said MATCH ?")
            parameters.insert(0, match_expression)
        query = (
            "SELECT sessions.id, (SELECT CAST(text AS BLOB) FROM said WHERE rowid = entry), IFNULL(entry, 0) "
            "FROM sessions LEFT JOIN (SELECT session, MAX(id) AS entry FROM entries WHERE id IN "
            f"(SELECT rowid FROM said WHERE {' AND '.join(conditions)}) GROUP BY session) ON session = sessions.id "
            f"WHERE entry OR ({' AND '.join(['contains_word(CAST(title AS BLOB), ?)'] * len(words))}) "
            "ORDER BY updated DESC LIMIT ?"
        )
        with self._database.transaction() as db:
            db.create_function("contains_word", 2, _contains_word, deterministic=True)
            rows = db.execute(query, parameters).fetchall()
        return [
            Hit(session, entry, _build_excerpt((matched_text or b"").decode(errors="replace"), words[0]))
            for session, matched_text, entry in rows
        ]

    def _deserialize_entry(self, kind: str, body: dict[str, object]) -> Entry | None:
        if kind != ChangesEvent.__name__:
            if isinstance(citations := body.get("citations"), list):
                body["citations"] = [Citation(**item | {"rows": tuple(item["rows"])}) for item in citations]
            entry: Entry = _ENTRY_TYPES[kind](**{k: tuple(v) if isinstance(v, list) else v for k, v in body.items()})
            return entry
        with self._database.transaction() as db:
            found = db.execute("SELECT id, workspace FROM errands WHERE id = ?", (body["receipt"],)).fetchone()
        receipt = found and Journal(self._database).get(*found)
        return ChangesEvent(receipt) if receipt else None


def _select_unreported_drafts(db: Connection, session: str) -> list[tuple[int, str, str]]:
    """Return entries for the drafts that a crash left without a `ChangesEvent`."""
    return db.execute(
        "SELECT 0, 'ChangesEvent', json_object('receipt', id) FROM errands WHERE session = :session AND id NOT IN "
        "(SELECT json_extract(body, '$.receipt') FROM entries WHERE session = :session AND kind = 'ChangesEvent')",
        {"session": session},
    ).fetchall()


def _contains_word(data: bytes | None, word: str) -> bool:
    """SQLite's `lower` folds only ASCII letters."""
    return word.casefold() in (data or b"").decode(errors="replace").casefold()


def _serialize_entry(entry: Entry) -> str:
    return json.dumps({"receipt": entry.receipt.id} if isinstance(entry, ChangesEvent) else asdict(entry), default=repr)


def _build_excerpt(text: str, word: str) -> str:
    found = re.search(re.escape(word), text, re.IGNORECASE)
    start = max(0, found.start() - 12) if found else 0
    return ("…" if start else "") + escape_invisible(" ".join(text[start : start + 120].split()))
