"""Keeping total rows that hold constants equal to the sums of their records."""

import sys
from bisect import bisect_left
from collections.abc import Mapping

from desktop_agent.documents.tables.aggregate_rows import is_close
from desktop_agent.documents.tables.cells import is_number
from desktop_agent.documents.tables.edits import Formula, Value
from desktop_agent.documents.tables.references import Position
from desktop_agent.documents.tables.table import Table, sum_values

_MAX_SECTIONS = 15  # how many preceding subtotals a total may span, unless it spans the whole table
_END = sys.maxsize  # a row number after every row


class TotalTracker:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.rows = {row: row for row in table.summary_rows}  # current rows, by original row
        self._names = {name: name for name in table.columns}  # current column names, by original name
        self._changes: dict[str, dict[int, Value]] = {}

    def record_value(self, row_number: int, column: str, value: Value) -> None:
        if self.rows:
            self._changes.setdefault(column, {})[row_number] = value

    def rename_column(self, name: str, new_name: str) -> None:
        self._names = {original: new_name if current == name else current for original, current in self._names.items()}
        self._changes[new_name] = self._changes.pop(name, {})

    def compute_updates(
        self, records: Mapping[int, int], columns: Mapping[str, int]
    ) -> tuple[dict[Position, float], list[Position]]:
        """Return the new figures, and the positions of summary figures whose new value is unknown."""
        table = self._table
        updates: dict[Position, float] = {}
        stale: list[Position] = []
        for index, original_name in enumerate(table.columns if self.rows else ()):
            if (name := self._names[original_name]) not in columns:
                continue
            changes = self._changes.get(name, {})
            old_values: dict[int, Value] = dict(zip(table.row_numbers, table.values[index], strict=True))
            before = _Column(old_values)
            after = _Column({row: changes.get(key, old_values.get(key)) for key, row in records.items()})
            for row, cells in table.summary_rows.items():
                if not is_number(figure := cells[index]) or row in changes:
                    continue
                bounds = self._find_bounds(before, row, figure)
                if bounds and not after.has_formula:
                    total = after.sum_between(*(self.rows.get(bound, bound) for bound in bounds))
                    if total != before.sum_between(*bounds):
                        updates[self.rows[row], columns[name]] = total
                elif after.has_formula or after.sum_between(0, _END) != before.sum_between(0, _END):
                    stale.append((self.rows[row], columns[name]))
        return updates, stale

    def _find_bounds(self, column: _Column, row: int, figure: float) -> tuple[int, int] | None:
        """Return the original rows between which the records sum to `figure`. The nearest subtotal is preferred."""
        preceding = sorted((other for other in self.rows if other < row), reverse=True)[:_MAX_SECTIONS]
        for bounds in [*((start, row) for start in (*preceding, 0)), (row, _END)]:
            if column.count_between(*bounds) and is_close(column.sum_between(*bounds), figure):
                return bounds
        return None


class _Column:
    def __init__(self, values: Mapping[int, Value]) -> None:
        self._rows = sorted(values)
        self._numbers = [value if is_number(value := values[row]) else 0 for row in self._rows]
        self.has_formula = any(isinstance(value, Formula) for value in values.values())

    def count_between(self, start: int, end: int) -> int:
        return bisect_left(self._rows, end) - bisect_left(self._rows, start)

    def sum_between(self, start: int, end: int) -> float:
        total: float = sum_values("", self._numbers[bisect_left(self._rows, start) : bisect_left(self._rows, end)])
        return total
