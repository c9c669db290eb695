"""Parsing numbers and dates in local notations. The notation is determined per column."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import TypeGuard

Cell = str | int | float | bool | None
NO_STORED_VALUE = "(no stored value)"  # follows a formula that could not be calculated
NULL_MARKERS = {"-", "–", "—", "n/a", "N/A", "N/a", "na", "NA", "#N/A", "null", "Null", "NULL", "nan", "NaN", "NAN"}

_LONG_YEAR_LENGTH = 4
_SHORT_YEAR_LENGTH = 2
_MAX_LENGTH = 60  # characters of a number or a date
_CURRENCY = re.compile(
    r"(?:(?:R|US|AU?|CA?|NZ|HK)?\$|[€£¥₹₽₩₪₺円元]|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|CNY|BRL"
    r"|kr\.?|zł|Kč|Fr\.|Rs\.?)"
)
_SPACES = r" \u00a0\u2009\u202f"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s?{_CURRENCY.pattern}?\s?(?P<late>[-−–])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,'’{_SPACES}]*\d)?)(?:(?P<power>[eE][-+]\d\d?)|[.,][-–]-?)?"
    rf"\s?(?:{_CURRENCY.pattern}|%)?(?P<after>[-−])?(?(open)\))(?:\s?(?:(?P<debit>D[Rr])|C[Rr])\.?)?"
)
_GROUPED = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'’{_SPACES}]\d\d)*(?:[{group}'’{_SPACES}]\d{{3}})+)(?:[{mark}]\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}
_DIGIT_PATTERN_TABLE = str.maketrans("23456789", "1" * 8)
_MONTHS = "january february march april may june july august september october november december"
_SHORT_DATE = re.compile(r"\d\d[./]\d\d[./]\d\d\b")
_DATE = re.compile(
    r"(?:(?P<first>\d{1,4})(?P<mark>[-/.])(?P<second>\d{1,2})(?P=mark)(?P<third>\d{1,4})"
    r"|(?:(?P<day>\d{1,2})[- ])?(?P<month>[a-z]{3,9})\.?(?(day)| (?P<late_day>\d{1,2})),?[- ](?P<year>\d{4}|\d\d))"
    r"(?:,?[ T](?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d))? ?(?P<half>[ap]m)?)?",
    re.IGNORECASE,
)
_ISO_DATE = re.compile(r"(?!1900-0[12])(19|20|21)\d\d-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?")
_VERSION = re.compile(r"\d{1,4}(\.\d{1,4}){0,3}")
_VERSION_HEADER = re.compile(
    r"\b(versions?|ver|release|revision|build|firmware|section|clause|chapter|wbs|code|id|no|nr|pos)\W*$",
    re.IGNORECASE,
)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATES_IN_NAMES = (
    rf"(?<!\d){_YEAR}(?P<mark>[-_. ]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)(?:\d{{6,9}})?(?!\d)",
    rf"(?<!\d)(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}-(?P<month>\d\d)(?!-?\d)",
)


def is_number(value: object) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def round_float(value: float) -> float:
    """Round to the 15 digits that a spreadsheet keeps, so that 0.1 + 0.2 is 0.3."""
    return float(f"{value:.15g}")


def parse_number(text: str) -> int | float | None:
    """Return None unless `text` is a number that is the same under both decimal marks, or valid under only one."""
    numbers = {values[text] for values in parse_numbers_by_decimal_mark([text]).values()}
    return numbers.pop() if len(numbers) == 1 else None


def parse_iso_date(text: str) -> datetime | None:
    """Parse a date, with an optional time, in the form that `Table` uses."""
    try:
        return datetime.fromisoformat(text) if _ISO_DATE.fullmatch(text) else None
    except ValueError:
        return None


def format_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(abs(round(duration.total_seconds())), 60)
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def is_version_column(name: str, texts: Sequence[str]) -> bool:
    """Return whether `texts` are versions or section numbers, in which 1.10 differs from 1.1."""
    if not texts or not all(map(_VERSION.fullmatch, texts)) or not any("." in text for text in texts):
        return False
    if _VERSION_HEADER.search(name):
        return True
    distinct = set(texts)
    has_padding = any(re.search(r"\.0\d", text) for text in texts)
    return not has_padding and any(text.endswith(".10") and f"{text[:-2]}9" in distinct for text in texts)


def is_numeric_text(text: str) -> bool:
    return len(text) <= _MAX_LENGTH and bool(_NUMBER.fullmatch(text))


def get_merge_fill_value(cell: Cell) -> Cell:
    """Return the value for the covered cells of a vertical merge. Amounts are not repeated, so they sum once."""
    return cell if isinstance(cell, str) and not is_numeric_text(cell) else None


def find_currencies(texts: Sequence[str]) -> set[str]:
    aliases = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "kr.": "kr"}
    return {aliases.get(sign, sign) for shape in _get_digit_patterns(texts) for sign in _CURRENCY.findall(shape)}


def parse_numbers_by_decimal_mark(texts: Sequence[str]) -> dict[str, dict[str, int | float]]:
    """Return the parsed values for each decimal mark under which all of `texts` are numbers."""
    if not all(map(is_numeric_text, texts[:20])):
        return {}
    patterns = _get_digit_patterns(texts)
    marks = list(_GROUPED)
    for shape in patterns:
        match = _NUMBER.fullmatch(shape) if len(shape) <= _MAX_LENGTH else None
        # A leading zero or more than 15 digits indicates an identifier.
        if not match or re.match(r"0\d|\d{16}", match["digits"]) or re.fullmatch(r"\+[\d\s]{8,}", shape):
            return {}
        marks = [mark for mark in marks if _GROUPED[mark].fullmatch(match["digits"])]
    return {mark: dict(zip(texts, _parse_numbers(texts, patterns, mark), strict=True)) for mark in marks}


def parse_dates_by_order(texts: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return the ISO dates for each order, "day first" or "month first", under which all of `texts` are dates."""
    readings: dict[str, dict[str, str]] = {}
    if all(map(_SHORT_DATE.match, texts)) and len({text[:2] for text in texts}) < len({text[6:8] for text in texts}):
        return readings  # the first field varies least, so it may be the year
    for order in ("day first", "month first"):
        try:
            readings[order] = {text: _parse_date(text, day_first=order == "day first") for text in texts}
        except ValueError:
            continue
    return readings


def parse_date_in_name(name: str) -> date | None:
    """Parse a year-first or DD.MM.YYYY date in a file name. YYYY-MM gives the first day of the month."""
    for found in (found.groupdict() for pattern in _DATES_IN_NAMES for found in re.finditer(pattern, name)):
        with suppress(ValueError):
            return date(int(found["year"]), int(found["month"]), int(found.get("day", 1)))
    return None


def _get_digit_patterns(texts: Sequence[str]) -> set[str]:
    """Return the distinct texts after mapping the digits 2 to 9 to 1, so that few need to be matched."""
    patterns = "\0".join(texts).translate(_DIGIT_PATTERN_TABLE).split("\0")
    return set(patterns if len(patterns) == len(texts) else texts)


def _parse_numbers(texts: Sequence[str], patterns: set[str], mark: str) -> list[int | float]:
    if all(re.fullmatch(rf"-?[01]+([{mark}][01]+)?", shape) for shape in patterns):
        return list(json.loads("[" + ";".join(texts).replace(",", ".").replace(";", ",") + "]"))
    ignored_characters = re.compile(rf"[^\d{mark}]")
    values = []
    for match in filter(None, map(_NUMBER.fullmatch, texts)):
        plain = ignored_characters.sub("", match["digits"]).replace(",", ".") + (match["power"] or "")
        value = int(plain) if plain.isdecimal() else float(plain)
        is_negative = (
            match["open"] or match["late"] or match["after"] or match["debit"] or match["sign"] not in (None, "+")
        )
        values.append(-value if is_negative else value)
    return values


def _parse_date(text: str, *, day_first: bool) -> str:
    if not (match := _DATE.fullmatch(text)):
        raise ValueError(text)
    if match["month"]:
        month = [name.startswith(match["month"].lower()) for name in _MONTHS.split()].index(True) + 1
        day = date(_parse_year(match["year"]), month, int(match["day"] or match["late_day"]))
    else:
        first, second, third, mark = match.group("first", "second", "third", "mark")
        if len(first) == _LONG_YEAR_LENGTH:
            day = date(int(first), int(second), int(third))
        elif len(third) == _SHORT_YEAR_LENGTH and (mark == "-" or (mark == "." and len(first + second) < len("ddmm"))):
            raise ValueError(text)  # ambiguous with a bank sort code or a version
        elif day_first or mark == ".":
            day = date(_parse_year(third), int(second), int(first))
        else:
            day = date(_parse_year(third), int(first), int(second))
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    timestamp = time(hour, int(match["minute"] or 0), int(match["seconds"] or 0))
    return (
        f"{day} {timestamp.isoformat('seconds' if match['seconds'] else 'minutes')}"
        if timestamp != time()
        else str(day)
    )


def _parse_year(digits: str) -> int:
    """Raise `ValueError` for a two-digit year whose century is ambiguous."""
    if len(digits) == _LONG_YEAR_LENGTH:
        return int(digits)
    if len(digits) != _SHORT_YEAR_LENGTH or 2000 + int(digits) > date.today().year + 1:
        raise ValueError(digits)
    return 2000 + int(digits)
