"""An in-memory SQLite database that only reads, within limits of time and memory."""

import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import psutil

from desktop_agent.core.errors import ToolError
from desktop_agent.operators.query.functions import FunctionLibrary
from desktop_agent.operators.query.sources import Source, SourceColumn

TIMEOUT_SECONDS = 30.0
MAX_MEMORY_BYTES = 1 << 30
MAX_VALUE_BYTES = 1 << 25
_ALLOWS_DOUBLE_QUOTED_STRINGS = False  # otherwise a misspelt column name is a string
_INSTRUCTIONS_PER_CHECK = 500
_MEMORY_CHECK_INTERVAL_SECONDS = 0.02
_ALLOWED_ACTIONS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DENIED_FUNCTIONS = {"load_extension", "fts3_tokenizer", "zeroblob", "randomblob"}


class QueryLimitError(ToolError):
    """The query exceeded its limit of time or memory."""


class Database:
    def __init__(self, cancel_event: threading.Event, timeout_seconds: float) -> None:
        self.functions = FunctionLibrary()
        self._cancel_event = cancel_event
        self._timeout_seconds = timeout_seconds
        self._connection = sqlite3.connect(":memory:")
        self._connection.execute("PRAGMA temp_store = MEMORY")
        self._connection.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, _ALLOWS_DOUBLE_QUOTED_STRINGS)
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self.functions.register_functions(self._connection)

    def load_tables(self, columns: Mapping[Source, Sequence[SourceColumn]], collation: str) -> None:
        """Insert the tables, and make the database read-only."""
        for source, source_columns in columns.items():
            source.insert_into(self._connection, source_columns, collation)
        self._connection.commit()
        self._connection.set_authorizer(_authorize_action)

    def fetch_rows(self, sql: str) -> list[tuple[Any, ...]]:
        monitor = _LimitMonitor(self._cancel_event, self._timeout_seconds)
        self._connection.set_progress_handler(monitor.should_abort, _INSTRUCTIONS_PER_CHECK)
        try:
            return self._connection.execute(sql).fetchall()
        except sqlite3.Error as error:
            if monitor.error:
                raise monitor.error from None
            if isinstance(error, sqlite3.DataError):
                raise QueryLimitError(f"A value in the query is over {MAX_VALUE_BYTES >> 20} MB.") from error
            raise ToolError(f"SQL error: {self.functions.last_error or error}") from error

    def close(self) -> None:
        self._connection.close()


class _LimitMonitor:
    """SQLite's heap limit applies to the whole process, so the growth of the process is measured instead."""

    def __init__(self, cancel_event: threading.Event, timeout_seconds: float) -> None:
        self._cancel_event = cancel_event
        self._timeout_seconds = timeout_seconds
        self._start_time = self._last_check_time = time.monotonic()
        self._process = psutil.Process()
        self._max_resident_bytes = self._process.memory_info().rss + MAX_MEMORY_BYTES
        self.error: ToolError | None = None

    def should_abort(self) -> bool:
        now = time.monotonic()
        if now - self._last_check_time < _MEMORY_CHECK_INTERVAL_SECONDS:
            return False
        self._last_check_time = now
        remedy = "Check that each join has a condition, or select fewer rows."
        if self._cancel_event.is_set():
            self.error = ToolError("Stopped by the user.")
        elif now - self._start_time > self._timeout_seconds:
            self.error = QueryLimitError(f"The query ran for more than {self._timeout_seconds:g} seconds. {remedy}")
        elif self._process.memory_info().rss > self._max_resident_bytes:
            self.error = QueryLimitError(f"The query needs more than {MAX_MEMORY_BYTES >> 20:,} MB of memory. {remedy}")
        return self.error is not None


def _authorize_action(action: int, _table: str | None, name: str | None, *_: str | None) -> int:
    is_denied_function = action == sqlite3.SQLITE_FUNCTION and name in _DENIED_FUNCTIONS
    return sqlite3.SQLITE_OK if action in _ALLOWED_ACTIONS and not is_denied_function else sqlite3.SQLITE_DENY
