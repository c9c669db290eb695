"""Interpretation of single cell values: normalized text, numbers inside text, and dates."""

import re
from datetime import datetime
from functools import lru_cache

from desktop_agent.core.folding import fold_characters
from desktop_agent.documents.tables.cells import parse_dates_by_order

type Number = int | float

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?")
MAX_INTEGER = 2**63 - 1
_CACHE_SIZE = 1 << 16
_QUANTITY = re.compile(
    r"\s*(?P<open>\()?(?P<sign>[-+−–])?\s?(?P<prefix>[A-Z]{0,3}[$€£¥₹₽₩₪₺]|[A-Z]{3} |[~≈#])?\s?(?P<late_sign>[-−–])?"
    r"(?P<digits>\d{1,3}(?:[ '’\u00a0\u202f]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|[.,]\d+)"
    r"(?P<exponent>[eE][-+]\d\d?)?(?P<suffix>.*)",
    re.DOTALL,
)
_COMPOUND_SUFFIX = re.compile(r"[^(\[]*?(?<![a-z])\d|[a-z]\d\d")  # "1:30", "2-1", "5 ft 3 in"; not "12 (2019)"
_DURATION = re.compile(r"\d+(?::\d\d){0,2}(?:\.\d+)?")
_THOUSANDS_GROUP_LENGTH = 3


def fold_text(text: str) -> str:
    """The key under which two texts are equal in a query."""
    return fold_characters(text).strip()


def detect_decimal_mark(digits: str) -> str | None:
    """The decimal mark that `digits` must use, or None if either is possible."""
    marks = re.findall("[.,]", digits)
    if not marks:
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    integer_part, _, fraction = digits.rpartition(marks[-1])
    may_be_grouping = len(fraction) == _THOUSANDS_GROUP_LENGTH and re.fullmatch(r"[1-9]\d{0,2}", integer_part)
    return None if may_be_grouping else str(marks[-1])


def match_quantity(text: str) -> re.Match[str] | None:
    """Match one number with an optional currency or unit, such as "$5" or "1,234 km"."""
    match = _QUANTITY.fullmatch(text)
    return match if match and not _COMPOUND_SUFFIX.match(match["suffix"]) else None


def get_unit(match: re.Match[str]) -> str:
    suffix = re.split(r"[()\[*†]", match["suffix"])[0]
    return f"{(match['prefix'] or '').strip(' ~≈#')}{suffix.strip()}"


@lru_cache(_CACHE_SIZE)
def parse_leading_number(text: str, decimal_mark: str = ".") -> Number | None:
    """The number at the start of `text`. `decimal_mark` applies where the digits allow either mark."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    mark = detect_decimal_mark(match["digits"]) or decimal_mark
    plain = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".") + (match["exponent"] or "")
    try:
        number = float(plain)
    except ValueError:
        return None
    if plain.isdecimal() and number < MAX_INTEGER:
        number = int(plain)
    is_bracketed = match["open"] and match["suffix"].rstrip().endswith(")")
    is_negative = is_bracketed or match["late_sign"] or match["sign"] not in (None, "+")
    return -number if is_negative else number


def parse_seconds(text: str) -> float | None:
    """Read "59.1", "1:02.3" or "2:05:30" as a number of seconds."""
    if not _DURATION.fullmatch(text):
        return None
    return float(sum(float(part) * 60**index for index, part in enumerate(reversed(text.split(":")))))


@lru_cache(_CACHE_SIZE)
def parse_datetime(text: str) -> datetime | None:
    """None if `text` is not a date, or if its day and month could be swapped."""
    if match := ISO_DATE.match(text):
        candidates = {match[0]}
    else:
        candidates = {readings[text] for readings in parse_dates_by_order([text]).values()}
    try:
        return datetime.fromisoformat(candidates.pop()) if len(candidates) == 1 else None
    except ValueError:
        return None


def format_datetime(timestamp: datetime) -> str:
    return timestamp.isoformat(" ", "seconds").removesuffix(" 00:00:00")
