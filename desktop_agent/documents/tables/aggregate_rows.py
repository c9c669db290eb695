"""Detecting summary rows, which are not records: totals, averages and balances."""

import math
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import permutations

from desktop_agent.documents.tables.cells import NO_STORED_VALUE, Cell, is_number

_TOTALS = "total totals totaal totale totalt sum summe summa suma somme soma gesamt razem celkem итого всего toplam"
_UNSPACED = "合計 合计 总计 小計 小计 합계"
_WORDS = {
    "total": f"{_TOTALS} {_UNSPACED}".split(),
    "average": ["average", "avg", "mean", "durchschnitt", "mittelwert", "moyenne", "promedio", "gemiddelde", "平均"],
    "opening": ["opening balance", "beginning balance", "starting balance", "brought forward", "anfangssaldo"],
    "closing": ["closing balance", "ending balance", "carried forward", "endsaldo", "neuer saldo", "solde final"],
}
_ANY_WORD = [word for words in _WORDS.values() for word in words]
_TOTAL = rf"(grand |sub-? ?|zwischen|gesamt|end)?({'|'.join(_WORDS['total'])})(betrag)?"
_LABELS = {
    "total": rf"{_TOTAL}\W*",
    "average": rf"({'|'.join(_WORDS['average'])})\W*",
    "opening": rf"(balance )?({'|'.join(_WORDS['opening'])})\b.*",
    "closing": rf"(balance )?({'|'.join(_WORDS['closing'])})\b.*",
    # Matches "Food total", but also a record such as "Total Recall".
    "named total": rf"(?!=)(.*\W)?{_TOTAL}(\W.*)?|.*({'|'.join(_UNSPACED.split())}).*",
}
_MAX_LABEL_LENGTH = 60
_MAX_WARNINGS = 5
_MAX_SECTIONS = 15  # how many preceding subtotals a total may span, unless it spans the whole table
_MIN_UNLABELLED_RECORDS = 3  # two records add up to a third too often by chance
_TOTAL_KINDS = ("total", "named total")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def find_summary_labels(texts: Collection[str]) -> dict[str, str]:
    """Return the kind of summary for each of `texts` that may label one."""
    joined = "\n".join(texts).lower()
    if not (present := [word for word in _ANY_WORD if word in joined]):
        return {}
    hint = re.compile("|".join(present), re.IGNORECASE)
    return {
        text: kind
        for text in filter(hint.search, texts)
        if len(text) <= _MAX_LABEL_LENGTH
        and (kind := next((kind for kind, pattern in _LABELS.items() if re.fullmatch(pattern, text.lower())), None))
    }


def find_summary_rows(
    columns: Sequence[Sequence[Cell]],
    labels: Sequence[dict[str, str]],
    row_numbers: Sequence[int],
    declared_totals: Collection[int] = (),
) -> tuple[set[int], list[str]]:
    """Return the indexes of the summary rows, and warnings that name them and any doubtful rows that were kept.

    A row is a summary only if both its label and its arithmetic say so, or if its index is in `declared_totals`.
    For the last row, having no text counts as a label if some column has text in every record.
    """
    kinds = {
        index: found[cell]
        for column, found in reversed(list(zip(columns, labels, strict=True)))
        if found
        for index, cell in enumerate(column)
        if cell in found
    }
    excluded = dict.fromkeys(declared_totals, "total")
    unlabelled_sum = None
    if len(row_numbers) > 1:
        scan = _SummaryScan(columns, kinds | dict.fromkeys(declared_totals, "declared"))
        excluded |= scan.iter_summaries()
        unlabelled_sum = scan.kept_unlabelled_sum
    unconfirmed_indexes = [
        index
        for index, kind in sorted(kinds.items())
        if index not in excluded and (kind in ("total", "closing") or index == len(row_numbers) - 1)
    ]

    def describe_row(index: int) -> str:
        cells = ", ".join(str(column[index]) for column in columns if column[index] is not None)
        return f"row {row_numbers[index]} ({cells})"

    warnings = [
        f"Left out the {excluded[index]} in {describe_row(index)}." for index in sorted(excluded)[:_MAX_WARNINGS]
    ]
    if len(excluded) > _MAX_WARNINGS:
        warnings.append(f"Left out {len(excluded) - _MAX_WARNINGS:,} more such rows.")
    warnings += [
        f"Counted {describe_row(index)} like any other: it is labelled as a summary, but the other rows do not add up "
        "to it."
        for index in unconfirmed_indexes[:_MAX_WARNINGS]
    ]
    if unlabelled_sum is not None:
        warnings.append(
            f"Counted {describe_row(unlabelled_sum)} like any other: it equals the sum of the rows above, but nothing "
            "marks it as a total."
        )
    return set(excluded), warnings


def is_close(first: float, second: float) -> bool:
    """Allow for a total of unrounded amounts that are displayed in cents."""
    return math.isclose(first, second, abs_tol=0.0101)


class _SummaryScan:
    """Visits the labelled rows and the last row in order, with the column sums of the records above each."""

    def __init__(self, columns: Sequence[Sequence[Cell]], kinds: dict[int, str]) -> None:
        self._columns = columns
        self._kinds = kinds
        self._last_index = len(columns[0]) - 1
        self._rows = {index: [column[index] for column in columns] for index in sorted({*kinds, self._last_index})}
        self._sums = {column: 0.0 for row in self._rows.values() for column in _get_figures(row)}
        self._record_count = 0
        self.kept_unlabelled_sum: int | None = None  # the index of a last row that may be a total, but is counted
        self._section_starts = deque([(0, dict(self._sums))], maxlen=_MAX_SECTIONS)  # record counts and sums
        self._dense_columns = [
            index
            for index, column in enumerate(columns)
            if (gap_count := sum(row[index] is None for row in self._rows.values()))
            and column.count(None) - gap_count <= len(column) // 10
        ]

    def iter_summaries(self) -> Iterator[tuple[int, str]]:
        balances = set(self._iter_balances())
        next_index = 0
        for index, row in self._rows.items():
            self._add_records(next_index, index)
            next_index = index
            kind = self._kinds.get(index)
            if index in balances:
                yield index, "balance"
            elif kind == "average" and self._is_average(row):
                yield index, "average"
            elif kind == "declared" or (self._record_count and self._is_total(index, row, kind)):
                yield index, "total"
                self._section_starts.append((self._record_count, dict(self._sums)))
            else:
                continue
            next_index += 1
        self._add_records(next_index, self._last_index + 1)
        if self._kinds.get(0) in _TOTAL_KINDS and self._record_count - 1 > 1:
            figures = _get_figures(self._rows[0])
            if any(is_close(2 * figure, self._sums[column]) for column, figure in figures.items()):
                yield 0, "total"

    def _add_records(self, start: int, end: int) -> None:
        self._record_count += end - start
        for column in self._sums:
            self._sums[column] += _sum_numbers(self._columns[column][start:end])

    def _iter_balances(self) -> Iterator[int]:
        """Yield each closing balance that follows from the records above it, and its opening balance."""
        opening = None
        start = 0
        for index, kind in sorted(self._kinds.items()):
            if kind == "opening":
                opening = index
                start = index + 1
            elif kind == "closing":
                if self._is_closing_balance(index, opening, start):
                    yield from (index,) if opening is None else (opening, index)
                opening = None
                start = index + 1

    def _is_closing_balance(self, index: int, opening: int | None, start: int) -> bool:
        totals = [other for other, kind in self._kinds.items() if start <= other < index and kind == "total"]
        sums = [
            _sum_numbers(column[start:index]) - _sum_numbers([column[other] for other in totals])
            for column in self._columns
        ]
        movements = {*sums, *(first + sign * second for first, second in permutations(sums, 2) for sign in (1, -1))}
        opening_figures = {} if opening is None else _get_figures(self._rows[opening])
        figures = _get_figures(self._rows[index])
        for column, figure in figures.items():
            changes = [figure - opening_figure for opening_figure in opening_figures.values()] or [figure]
            repeats_running_balance = index > start and self._columns[column][index - 1] == figure
            if repeats_running_balance or any(is_close(change, net) for change in changes for net in movements):
                return True
        return not figures and not opening_figures

    def _is_average(self, row: Sequence[Cell]) -> bool:
        if self._record_count <= 1:
            return False
        means = ((figure, self._sums[column] / self._record_count) for column, figure in _get_figures(row).items())
        return any(is_close(figure, mean) or figure == round(mean, 1) for figure, mean in means)

    def _is_total(self, index: int, row: Sequence[Cell], kind: str | None) -> bool:
        figures = _get_figures(row)
        summed_counts = [self._count_summed_records(column, figure) for column, figure in figures.items()]
        longest = max(summed_counts, default=0)
        has_gaps = any(row[column] is None for column in self._dense_columns)
        is_dated = any(isinstance(cell, str) and _ISO_DATE.match(cell) for cell in row)
        if kind == "total":
            if not figures:  # a label alone adds nothing to any sum
                return sum(isinstance(cell, str) and not cell.endswith(NO_STORED_VALUE) for cell in row) == 1
            return longest > (1 if is_dated and not has_gaps else 0)
        if kind == "named total":
            is_set_apart = (has_gaps and not is_dated) or len(self._section_starts) > 1
            return longest > (0 if is_set_apart else 1)
        if kind is not None or longest <= 1 or any(isinstance(cell, str) for cell in row):
            return False
        if min(summed_counts) >= _MIN_UNLABELLED_RECORDS and self._has_label_column():
            return True
        if has_gaps or any(isinstance(column[index - 1], str) for column in self._columns):
            self.kept_unlabelled_sum = index
        return False

    def _has_label_column(self) -> bool:
        """Whether some column has text in every row before the last, other than labelled summaries."""
        record_indexes = [index for index in range(self._last_index) if index not in self._kinds]
        return any(all(isinstance(column[index], str) for index in record_indexes) for column in self._columns)

    def _count_summed_records(self, column: int, figure: float) -> int:
        """Return the largest number of preceding records, from the start of a section, that sum to `figure`."""
        starts = [(0, 0.0), *((record_count, sums[column]) for record_count, sums in self._section_starts)]
        counts = (self._record_count - start for start, base in starts if is_close(figure, self._sums[column] - base))
        return max(counts, default=0)


def _sum_numbers(cells: Sequence[Cell]) -> float:
    return sum([cell for cell in cells if cell and not isinstance(cell, str)])


def _get_figures(row: Sequence[Cell]) -> dict[int, float]:
    return {column: cell for column, cell in enumerate(row) if is_number(cell) and cell}
