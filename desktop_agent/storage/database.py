"""The SQLite file that holds chats and the journal."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from desktop_agent.config import get_data_directory
from desktop_agent.core.errors import DamagedError, SetupError

_FILE_NAME = "chats.sqlite"
# Only ever append: a released migration is never edited.
MIGRATIONS = [
    """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, workspace TEXT NOT NULL, updated REAL NOT NULL,
        input_tokens INTEGER NOT NULL DEFAULT 0, output_tokens INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, body TEXT NOT NULL
    );
    CREATE INDEX messages_by_session ON messages (session);
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        kind TEXT NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX entries_by_session ON entries (session);
    CREATE TABLE errands (
        id INTEGER PRIMARY KEY AUTOINCREMENT, workspace TEXT NOT NULL, session TEXT NOT NULL, task TEXT NOT NULL,
        time REAL NOT NULL, landed INTEGER NOT NULL, changes TEXT NOT NULL, undone TEXT NOT NULL,
        outside TEXT NOT NULL
    );
    CREATE INDEX errands_by_workspace ON errands (workspace, time);
    CREATE TABLE kept (
        errand INTEGER NOT NULL REFERENCES errands ON DELETE CASCADE, digest TEXT NOT NULL, size INTEGER NOT NULL,
        PRIMARY KEY (errand, digest)
    );
    CREATE INDEX kept_by_digest ON kept (digest);
    CREATE TABLE landings (stage TEXT PRIMARY KEY, workspace TEXT NOT NULL, plan TEXT NOT NULL)
    """,
    """
    ALTER TABLE errands ADD folders TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE sessions ADD folders TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE sessions ADD cost REAL NOT NULL DEFAULT 0
    """,
    """
    CREATE INDEX entries_by_kind ON entries (session, kind);
    CREATE INDEX errands_by_session ON errands (session);
    CREATE TABLE unsent (session TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE VIEW sayings AS SELECT id, json_extract(body, '$.content') AS text FROM entries
        WHERE kind IN ('UserEvent', 'FinalAnswerEvent');
    CREATE VIRTUAL TABLE said USING fts5(text, tokenize = 'trigram');
    INSERT INTO said (rowid, text) SELECT id, text FROM sayings;
    ALTER TABLE entries ADD first_message INTEGER;
    UPDATE entries SET first_message = told.id FROM (
        SELECT id, session, row_number() OVER (PARTITION BY session ORDER BY id) AS turn FROM entries
        WHERE kind = 'UserEvent'
    ) AS shown JOIN (
        SELECT id, session, row_number() OVER (PARTITION BY session ORDER BY id) AS turn FROM messages
        WHERE json_extract(body, '$.role') = 'user'
    ) AS told USING (session, turn) WHERE entries.id = shown.id
    """,
    "CREATE TABLE reviews (errand INTEGER PRIMARY KEY REFERENCES errands ON DELETE CASCADE, body TEXT NOT NULL)",
]


def parse_stored_json(text: str, **options: Any) -> Any:
    """Parse a stored JSON value. SQLite does not detect that a long value was truncated."""
    try:
        return json.loads(text, **options)
    except ValueError as error:
        raise _create_damaged_error() from error


def _create_damaged_error() -> DamagedError:
    return DamagedError(
        f"{get_data_directory() / _FILE_NAME} is damaged. Restore it, or restart the window to set it aside."
    )


class Database:
    """One connection, shared by threads under a lock."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / _FILE_NAME
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Nested uses join the outermost one."""
        with self._lock:
            try:
                db = self._connection = self._connection or self._open_connection()
                if db.in_transaction:
                    yield db
                    return
                db.execute("BEGIN IMMEDIATE")
                with db:
                    yield db
            except sqlite3.DatabaseError as error:
                if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                    raise
                if type(error) is sqlite3.DatabaseError or str(error).startswith(("Could not decode", "malformed")):
                    raise _create_damaged_error() from error
                raise SetupError(f"Cannot save to {self.path} ({error}). Free some disk space, then retry.") from error

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def __del__(self) -> None:
        self.close()

    def _open_connection(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            if db.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
                from filelock import FileLock

                with FileLock(self.path.with_suffix(".lock")):  # this switch does not wait for other processes
                    db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync leaves the data in the drive's cache.
            db.execute("BEGIN IMMEDIATE")
            with db:
                applied = db.execute("PRAGMA user_version").fetchone()[0]
                if applied > len(MIGRATIONS):
                    raise SetupError(f"{self.path} was written by a newer desktop-agent. Update the app to open it.")
                for version, script in enumerate(MIGRATIONS[applied:], start=applied + 1):
                    for statement in script.split(";"):
                        db.execute(statement)
                    db.execute(f"PRAGMA user_version = {version}")
        except BaseException:
            db.close()
            raise
        return db
