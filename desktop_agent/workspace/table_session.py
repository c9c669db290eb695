"""The tables that a script has read, so that rows keep their identity when it writes them back."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from desktop_agent.documents.tables.number_formats import get_format_currency
from desktop_agent.documents.tables.table import Table
from desktop_agent.workspace import serialization
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.table_writer import RowOrigin, TableRead, TableWriter


class TableSession:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._reads: list[TableRead] = []
        self._first_row_ids = [0]  # of each read, and of the next one
        self._currencies: dict[str, tuple[str, str]] = {}  # the first currency and path, by column name
        self._indexes: dict[object, int] = {}  # of each read, by its arguments and the file's version

    def read_table(self, path: str, sheet: str | None = None, decimal: str | None = None) -> tuple[Table, int]:
        """Return the table and the row ID of its first record. The other records have the IDs that follow it."""
        workspace = self._workspace
        resolved, version = workspace.find(path)
        key = (resolved, version, sheet, decimal)
        if key not in self._indexes:
            table = workspace.read_table(path, sheet, decimal)
            self._warn_of_other_currencies(resolved, table)
            self._indexes[key] = len(self._reads)
            self._reads.append(TableRead(resolved, version, table, decimal))
            self._first_row_ids.append(self._first_row_ids[-1] + len(table))
        index = self._indexes[key]
        workspace.locate(path)  # records the file as a source
        for warning in self._reads[index].table.warnings:
            workspace.user_warnings[f"{path}: {warning}"] = None
        return self._reads[index].table, self._first_row_ids[index]

    def save(
        self, path: str, content: Any, row_ids: Sequence[int | None] | None = None, sheet: str | None = None
    ) -> None:
        """Save any value, as `serialization.save` does. `row_ids` has an item for each row of `content`."""
        if serialization.is_table_content(path, content):
            origins = [None if row_id is None else self._get_origin(row_id) for row_id in row_ids or ()]
            TableWriter(self._workspace, path, self._reads).save(content, origins, sheet)
        else:
            serialization.save(self._workspace, path, content)

    def append_rows(self, path: str, content: Any, sheet: str | None = None) -> None:
        TableWriter(self._workspace, path, self._reads).append(content, sheet)

    def _warn_of_other_currencies(self, path: str, table: Table) -> None:
        """Amounts are read as plain numbers, so a script could add those of two tables without noticing."""
        for name, code in table.number_formats.items():
            if currency := get_format_currency(code):
                first_currency, first_path = self._currencies.setdefault(name.casefold(), (currency, path))
                if currency != first_currency:
                    self._workspace.warn(
                        f"{name!r} is in {first_currency} in {first_path} and in {currency} in {path}. "
                        "The amounts cannot be added or compared without an exchange rate."
                    )

    def _get_origin(self, row_id: int) -> RowOrigin | None:
        index = bisect_right(self._first_row_ids, row_id) - 1
        return (self._reads[index], row_id - self._first_row_ids[index]) if 0 <= index < len(self._reads) else None
