"""The typed edits that turn a table into the rows that a script wrote back."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence

from desktop_agent.documents.tables.aggregate_rows import find_summary_labels, is_close
from desktop_agent.documents.tables.cells import Cell, is_number, round_float
from desktop_agent.documents.tables.edits import (
    AddColumn,
    AppendRows,
    DeleteColumn,
    DeleteRows,
    Formula,
    RenameColumn,
    ReorderColumns,
    ReorderRows,
    SetCell,
    TableEdit,
    Value,
)
from desktop_agent.documents.tables.table import Table


class EditPlanner:
    """`indexes` has, for each of `rows`, the index of the record of `table` that it is, or None if that is unknown.

    A row without an index is matched by content: first with an equal record, then by a column of unique values.
    """

    def __init__(
        self, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Value]], indexes: Sequence[int | None]
    ) -> None:
        self._table = table
        self._columns = columns
        self._rows = list(rows)
        if self._repeats_total_row():
            self._rows.pop()
        self.indexes = list(indexes[: len(self._rows)])
        self._sources = {new: table.columns.index(name) for new, name in enumerate(columns) if name in table.columns}
        self.equal_row_count = self._match_rows(list(self._sources))
        self._match_remaining_rows()
        self._match_renamed_columns()

    @property
    def shares_columns(self) -> bool:
        return bool(self._sources)

    def plan_edits(self, rows_as_read: Sequence[Mapping[str, Cell]]) -> list[TableEdit]:
        """A value that is unchanged from `rows_as_read` may be a stale result, so it never replaces a formula."""
        table = self._table
        columns = self._columns
        row_numbers = {row: table.row_numbers[index] for row, index in enumerate(self.indexes) if index is not None}
        edits: list[TableEdit] = list(self._iter_cell_edits(rows_as_read))
        for column, name in enumerate(columns):
            if column not in self._sources:
                edits.append(AddColumn(name, {number: self._rows[row][column] for row, number in row_numbers.items()}))
            elif (old_name := table.columns[self._sources[column]]) != name:
                edits.append(RenameColumn(old_name, name))
        new_rows = [row for row, index in enumerate(self.indexes) if index is None]
        deleted = set(table.row_numbers) - set(row_numbers.values())
        if new_rows:
            edits.append(AppendRows([dict(zip(columns, self._rows[row], strict=True)) for row in new_rows]))
            row_numbers |= {row: -number for number, row in enumerate(new_rows, start=1)}
        if deleted:
            edits.append(DeleteRows(sorted(deleted)))
        kept_columns = set(self._sources.values())
        edits += [
            DeleteColumn(name) for index, name in reversed(list(enumerate(table.columns))) if index not in kept_columns
        ]
        return [*edits, ReorderRows([row_numbers[row] for row in range(len(self._rows))]), ReorderColumns(columns)]

    def _iter_cell_edits(self, rows_as_read: Sequence[Mapping[str, Cell]]) -> Iterator[SetCell]:
        table = self._table
        for row, index, as_read in zip(self._rows, self.indexes, rows_as_read, strict=False):
            for column, source in self._sources.items() if index is not None else ():
                assert index is not None
                if not _is_equal(value := row[column], table.values[source][index]):
                    name = table.columns[source]
                    is_stale = name in as_read and _is_equal(value, as_read[name])
                    yield SetCell(table.row_numbers[index], name, value, keep_formula=is_stale)

    def _repeats_total_row(self) -> bool:
        """Return whether the last row is a total of the others, and the table already has a row with its label."""
        labels = find_summary_labels([value for row in self._rows[-1:] for value in row if isinstance(value, str)])
        if not any(label in cells for label in labels for cells in self._table.summary_rows.values()):
            return False
        return any(
            is_close(figure, sum(value for row in self._rows[:-1] if is_number(value := row[column])))
            for column, figure in enumerate(self._rows[-1])
            if is_number(figure)
        )

    def _list_unmatched(self) -> tuple[list[int], list[int]]:
        """Return the indexes of the rows and of the records that have no counterpart yet."""
        used = set(self.indexes)
        rows = [row for row, index in enumerate(self.indexes) if index is None]
        return rows, [index for index in range(len(self._table)) if index not in used]

    def _match_rows(self, columns: list[int], *, unique_only: bool = False) -> int:
        """Match unmatched rows with records that are equal in `columns`, and return the number of matches."""
        rows, records = self._list_unmatched()
        candidates: dict[Hashable, deque[int]] = defaultdict(deque)
        for index in records if rows and columns else ():
            key = tuple(_normalize_value(self._table.values[self._sources[column]][index]) for column in columns)
            candidates[key].append(index)
        match_count = 0
        for row in rows:
            key = tuple(_normalize_value(self._rows[row][column]) for column in columns)
            if (queue := candidates.get(key)) and not (unique_only and (len(queue) > 1 or key == (None,))):
                self.indexes[row] = queue.popleft()
                match_count += 1
        return match_count

    def _match_remaining_rows(self) -> None:
        for column, source in self._sources.items():
            values = self._table.values[source]
            may_be_key = None in self.indexes and (column == 0 or not any(map(is_number, values)))
            if may_be_key and len(set(values)) == len(values):
                self._match_rows([column], unique_only=True)
        for omitted in self._sources if len(self._sources) > 1 else ():
            if None in self.indexes:
                self._match_rows([column for column in self._sources if column != omitted], unique_only=True)
        rows, records = self._list_unmatched()
        if rows == records and len(self._rows) == len(self._table):  # every other row is still in its position
            for row in rows:
                self.indexes[row] = row

    def _match_renamed_columns(self) -> None:
        table = self._table
        pairs = [(row, index) for row, index in zip(self._rows, self.indexes, strict=True) if index is not None]
        for column, name in enumerate(self._columns):
            for source, values in enumerate(table.values):
                if column in self._sources or source in self._sources.values():
                    continue
                has_same_values = pairs and all(_is_equal(row[column], values[index]) for row, index in pairs)
                if has_same_values or name.casefold() == table.columns[source].casefold():
                    self._sources[column] = source


def _normalize_value(value: Value) -> Hashable:
    if isinstance(value, float):
        return round_float(value)
    return None if value == "" else value


def _is_equal(new: Value, old: Cell) -> bool:
    return new == old or (not isinstance(new, Formula) and _normalize_value(new) == _normalize_value(old))
