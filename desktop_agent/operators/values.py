"""Dates and amounts in running text. The model copies them as written, and this module parses them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from importlib import import_module

from desktop_agent.core.folding import fold_characters
from desktop_agent.documents.tables.cells import parse_numbers_by_decimal_mark

_MONTH_LANGUAGE_COUNT = 50
_MONTH_KEYS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_CACHE_SIZE = 1 << 16
_YEAR_DIGITS = 4
_MAX_YEARS_AHEAD = 20
_MONTH_NAME = r"(?P<name>[^\W\d_]{3,14})\.?"
_ORDINAL = r"(?:\.|[^\W\d_]{1,2})?"
_PARTICLE = r"(?:[^\W\d_]{2,3} )??"
_DATE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?<![\d./-])(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)(?!\d)",
        r"(?<![\d/-])(?<!\d\.)(?P<day>\d\d?)(?P<mark>[-/]|\. ?)(?P<month>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)(?![\d/-])",
        rf"(?<!\d)(?P<day>\d\d?){_ORDINAL}[ -]?{_PARTICLE}{_MONTH_NAME},?[ -]?{_PARTICLE}"
        r"(?P<year>\d{4}|\d\d)(?![\d:]|\.\d)",
        rf"\b{_MONTH_NAME} (?P<day>\d\d?){_ORDINAL},? (?P<year>\d{{4}})(?!\d)",
    )
]
_FIGURE = re.compile(r"\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?:[.,]\d\d?)(?!\d)|\d{1,30}(?:[.,]\d{1,30})*")


@dataclass(frozen=True)
class WrittenDate:
    """A date as it stands in a text. It has two readings if both day-first and month-first order are valid."""

    text: str
    offset: int
    day_first: date | None
    month_first: date | None

    @property
    def readings(self) -> list[date]:
        return list(dict.fromkeys(filter(None, (self.day_first, self.month_first))))


def fold(text: str) -> str:
    """Normalize `text` for comparison: no case, accents or repeated whitespace."""
    return " ".join(fold_characters(text).split())


def find_dates(text: str) -> list[WrittenDate]:
    matches = (match for pattern in _DATE_PATTERNS for match in pattern.finditer(text))
    dates = (_read_date(match) for match in matches)
    return sorted((written for written in dates if written.readings), key=lambda written: written.offset)


def detect_day_first(dates: list[WrittenDate]) -> bool | None:
    """The order that the unambiguous numeric `dates` share, or None if they do not settle it."""
    orders = {bool(written.day_first) for written in dates if not (written.day_first and written.month_first)}
    return orders.pop() if len(orders) == 1 else None


def parse_amount(text: str) -> int | float | None:
    """A separator before exactly three digits groups thousands, since amounts have at most two decimals."""
    return max((values[text] for values in parse_numbers_by_decimal_mark([text]).values()), key=abs, default=None)


def find_figures(text: str) -> list[str]:
    return _FIGURE.findall(text)


@lru_cache(_CACHE_SIZE)
def get_readings(figure: str) -> frozenset[float]:
    """Every value that `figure` can stand for."""
    values = {float(values[figure]) for values in parse_numbers_by_decimal_mark([figure]).values()}
    return frozenset(values or ([float(figure)] if figure.isdecimal() else ()))


def format_number(value: float) -> str:
    """Whole numbers have no decimals, and others at least two, as amounts do."""
    if value == int(value):
        return str(int(value))
    return f"{value:.2f}" if round(value, 2) == round(value, 6) else f"{value:.6f}".rstrip("0")


def _read_date(match: re.Match[str]) -> WrittenDate:
    parts = match.groupdict()
    year = int(parts["year"])
    if len(parts["year"]) < _YEAR_DIGITS:
        year += 2000 if 2000 + year <= date.today().year + _MAX_YEARS_AHEAD else 1900
    day = int(parts["day"])
    month = _get_month_numbers().get(fold(parts["name"]), 0) if "name" in parts else int(parts["month"])
    day_first = _make_date(year, month, day)
    can_swap = parts.get("mark") in ("/", "-")
    return WrittenDate(match[0], match.start(), day_first, _make_date(year, day, month) if can_swap else day_first)


def _make_date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day)
    return None


@cache
def _get_month_numbers() -> dict[str, int]:
    """Month names in the most used languages. Where two languages share a name, the more common one wins."""
    from dateparser.data import language_order

    numbers: dict[str, int] = {}
    for language in language_order[:_MONTH_LANGUAGE_COUNT]:
        names = import_module(f"dateparser.data.date_translation_data.{language}").info
        for number, key in enumerate(_MONTH_KEYS, start=1):
            for name in names[key]:
                numbers.setdefault(fold(name), number)
    return numbers
