"""Formatting a value in the notation of the other cells in its CSV column."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from desktop_agent.documents.tables.cells import Cell, is_number, parse_iso_date, parse_numbers_by_decimal_mark

type Sample = tuple[Cell, str]  # a value and its source text
_DATE_FORMATS = [
    *(
        separator.join(order)
        for day, month in (("{0:%d}", "{0:%m}"), ("{0.day}", "{0.month}"))
        for year in ("{0:%Y}", "{0:%y}")
        for order in ((day, month, year), (month, day, year), (year, month, day))
        for separator in "./-"
    ),
    *(
        pattern.replace("D", day).replace("M", month)
        for pattern in ("D M {0:%Y}", "D-M-{0:%Y}", "D-M-{0:%y}", "M D, {0:%Y}")
        for day in ("{0.day}", "{0:%d}")
        for month in ("{0:%b}", "{0:%B}")
    ),
]
_NUMBER = re.compile(r"(\D*)(\d(?:.*\d)?)(\D*)")


class _NumberStyle(NamedTuple):
    prefix: str
    decimal_count: int
    suffix: str


class Spelling:
    def __init__(self, samples: Sequence[Sample], decimal_mark: str) -> None:
        self._decimal_mark = find_decimal_mark(samples) or decimal_mark
        self._group_separator = ""
        styles: dict[bool, Counter[_NumberStyle]] = {True: Counter(), False: Counter()}
        for value, text in samples:
            if is_number(value) and (match := _NUMBER.fullmatch(text)):
                integer_part, _, fraction = match[2].partition(self._decimal_mark)
                self._group_separator = self._group_separator or re.sub(r"\d", "", integer_part)[:1]
                styles[value < 0][_NumberStyle(match[1], len(fraction), match[3])] += 1
        self._styles = {is_negative: _choose_style(counts) for is_negative, counts in styles.items() if counts}
        dates = [(day, text) for value, text in samples if isinstance(value, str) and (day := parse_iso_date(value))]
        self._date_format = _find_date_format(dates)

    def format(self, value: Cell) -> str:
        if value is None:
            return ""
        if is_number(value):
            return self._format_number(value)
        if self._date_format and isinstance(value, str) and (day := parse_iso_date(value)):
            return self._date_format.format(day) + value[len("yyyy-mm-dd") :]
        return str(value)

    def _format_number(self, value: float) -> str:
        number = Decimal(repr(value))
        plain = f"{number:f}".replace(".", self._decimal_mark)
        style = self._styles.get(value < 0)
        if style is None and value < 0 and (positive := self._styles.get(False)):
            style = positive._replace(prefix=f"-{positive.prefix}")
        elif style is None and (negative := self._styles.get(True)):
            style = negative._replace(prefix=negative.prefix.strip("-−("), suffix=negative.suffix.strip("-−)"))
        if style is None:
            return plain
        decimal_count = max(style.decimal_count, len(f"{number.normalize():f}".partition(".")[2]))
        marks = str.maketrans({",": self._group_separator, ".": self._decimal_mark})
        text = style.prefix + f"{abs(number):,.{decimal_count}f}".translate(marks) + style.suffix
        return text if parse_numbers_by_decimal_mark([text]).get(self._decimal_mark, {}).get(text) == value else plain


def find_decimal_mark(samples: Sequence[Sample]) -> str | None:
    for value, text in samples:
        if is_number(value) and ("," in text or "." in text):
            marks = [mark for mark, values in parse_numbers_by_decimal_mark([text]).items() if values[text] == value]
            if len(marks) == 1:
                return marks[0]
    return None


def _choose_style(counts: Counter[_NumberStyle]) -> _NumberStyle:
    """Return the most frequent style. It pads with zeros only as far as every sample does."""
    return counts.most_common(1)[0][0]._replace(decimal_count=min(style.decimal_count for style in counts))


def _find_date_format(dates: list[tuple[datetime, str]]) -> str | None:
    for pattern in _DATE_FORMATS if dates else ():
        if all(re.match(rf"{re.escape(pattern.format(day))}\b", text) for day, text in dates):
            return pattern
    return None
