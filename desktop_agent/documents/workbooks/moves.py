"""Insertions, deletions and permutations of rows or columns, as mappings from old indexes to new ones."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from itertools import groupby
from typing import Literal

from desktop_agent.documents.tables.references import MAX_COLUMN, MAX_ROW, Area, Position, Span

type Axis = Literal["rows", "columns"]


class Move(ABC):
    def __init__(self, axis: Axis) -> None:
        self.axis = axis
        self.limit = MAX_ROW if axis == "rows" else MAX_COLUMN
        self.fixed_columns: Collection[int] = ()  # columns whose cells stay where they are when rows are permuted

    @abstractmethod
    def map_index(self, index: int) -> int | None:
        """Return None for a deleted index."""

    @abstractmethod
    def _map_interval(self, first: int, last: int, *, may_grow: bool) -> tuple[int, int] | None: ...

    def get_span(self, area: Area) -> Span:
        return area.rows if self.axis == "rows" else area.columns

    def map_values[K](self, indexes: dict[K, int]) -> dict[K, int]:
        return {key: new for key, old in indexes.items() if (new := self.map_index(old))}

    def map_items[T](self, items: list[T]) -> list[T]:
        """Delete or permute the items of a list, whose first item has the index 1."""
        moved = {new: item for old, item in enumerate(items, start=1) if (new := self.map_index(old))}
        return [moved[index] for index in sorted(moved)]

    def map_position(self, position: Position) -> Position | None:
        row, column = position
        if self.axis == "rows":
            new_row = self.map_index(row)
            return None if new_row is None else (new_row, column)
        new_column = self.map_index(column)
        return None if new_column is None else (row, new_column)

    def map_area(self, area: Area, *, may_grow: bool = False) -> Area | None:
        """With `may_grow`, an area that ends at the last record also covers the records appended below it."""
        span = self.get_span(area)
        if (span.first, span.last) == (1, self.limit):
            return area
        interval = self._map_interval(span.first, span.last, may_grow=may_grow)
        return interval and self._replace_interval(area, *interval)

    def split_area(self, area: Area, *, may_grow: bool = False) -> list[Area]:
        """Return the areas that cover exactly the moved cells of `area`."""
        new_area = self.map_area(area, may_grow=may_grow)
        return [new_area] if new_area else []

    def scatters(self, area: Area) -> bool:
        """Return whether the cells of `area` are no longer adjacent after the move."""
        return False

    def _replace_interval(self, area: Area, first: int, last: int) -> Area:
        span = self.get_span(area)._replace(first=first, last=min(last, self.limit))
        return area._replace(rows=span) if self.axis == "rows" else area._replace(columns=span)


class Insertion(Move):
    """`count` indexes after `section`, the last run of records. Without `shifts`, they reuse empty rows or columns."""

    def __init__(self, axis: Axis, section: Span, count: int, *, shifts: bool, extends_ranges: bool = True) -> None:
        super().__init__(axis)
        self.section = section
        self.count = count
        self.shifts = shifts
        self._extends_ranges = extends_ranges

    def map_index(self, index: int) -> int:
        return index + self.count if self.shifts and index > self.section.last else index

    def _map_interval(self, first: int, last: int, *, may_grow: bool) -> tuple[int, int]:
        new_last = self.map_index(last)
        if may_grow and self._extends_ranges and first <= self.section.last <= last:
            new_last = max(new_last, self.section.last + self.count)
        return self.map_index(first), new_last


class Deletion(Move):
    def __init__(self, axis: Axis, indexes: Iterable[int]) -> None:
        super().__init__(axis)
        self.indexes = sorted(set(indexes))

    def map_index(self, index: int) -> int | None:
        interval = self._map_interval(index, index, may_grow=False)
        return interval and interval[0]

    def map_to_preceding(self, index: int) -> int:
        """Return the new index of the nearest surviving index at or before `index`."""
        return index - bisect_right(self.indexes, index)

    def _map_interval(self, first: int, last: int, *, may_grow: bool) -> tuple[int, int] | None:
        new_first = first - bisect_left(self.indexes, first)
        new_last = last if last == self.limit else self.map_to_preceding(last)
        return (new_first, new_last) if new_first <= new_last else None


class Permutation(Move):
    def __init__(self, axis: Axis, targets: dict[int, int]) -> None:
        super().__init__(axis)
        self.targets = {source: target for source, target in targets.items() if source != target}
        self._extent = (min(self.targets, default=0), max(self.targets, default=0))
        self._runs: dict[tuple[int, int], list[tuple[int, int]]] = {}

    def map_index(self, index: int) -> int:
        return self.targets.get(index, index)

    def map_position(self, position: Position) -> Position | None:
        return position if position[1] in self.fixed_columns else super().map_position(position)

    def map_area(self, area: Area, *, may_grow: bool = False) -> Area | None:
        return area if self._is_fixed(area) else super().map_area(area)

    def split_area(self, area: Area, *, may_grow: bool = False) -> list[Area]:
        if self._is_fixed(area):
            return [area]
        return [self._replace_interval(area, *run) for run in self._get_runs(*self.get_span(area)[:2])]

    def scatters(self, area: Area) -> bool:
        return not self._is_fixed(area) and len(self._get_runs(*self.get_span(area)[:2])) > 1

    def _is_fixed(self, area: Area) -> bool:
        return all(column in self.fixed_columns for column in area.columns.indexes)

    def _map_interval(self, first: int, last: int, *, may_grow: bool) -> tuple[int, int]:
        runs = self._get_runs(first, last)
        return runs[0] if len(runs) == 1 else (first, last)

    def _get_runs(self, first: int, last: int) -> list[tuple[int, int]]:
        lowest, highest = self._extent
        if first == last:
            return [(self.map_index(first), self.map_index(first))]
        if (first <= lowest and highest <= last) or last < lowest or highest < first:
            return [(first, last)]
        if (first, last) not in self._runs:
            self._runs[first, last] = find_runs(map(self.map_index, range(first, last + 1)))
        return self._runs[first, last]


def find_runs(indexes: Iterable[int]) -> list[tuple[int, int]]:
    """Return the first and last index of each run of consecutive indexes."""
    groups = groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0])
    runs = ([index for _, index in group] for _, group in groups)
    return [(run[0], run[-1]) for run in runs]
