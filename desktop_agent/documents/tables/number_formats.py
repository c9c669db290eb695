"""What an Excel number format says about a value, and the format that describes a column of text."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from desktop_agent.documents.tables.cells import find_currencies

GENERAL = "General"
PERCENT_POINTS = '"%"'  # the suffix of a format whose value 12 means 12%; a bare % sign displays 0.12 as 12%
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)
_CURRENCY_TAG = re.compile(r"\[\$([^\]-]*)[^\]]*\]")
_ZERO_PADDED = re.compile(r"0{3,}(?:\\?[- ]0+)*")
_DECIMALS = re.compile(r"[.,](\d{1,2})(?![\d.,])")


@cache
def is_date_format(code: str) -> bool:
    """Return whether `code` displays a date, a time or a duration."""
    return bool(re.search("[dmyhs]", _LITERAL.sub("", code), re.IGNORECASE))


@cache
def is_percent_format(code: str) -> bool:
    return "%" in _LITERAL.sub("", code)


def is_zero_padded_format(code: str) -> bool:
    """Return whether `code` displays leading zeros, as the format of a postcode does."""
    return bool(_ZERO_PADDED.fullmatch(code))


@cache
def get_format_currency(code: str) -> str | None:
    section = re.sub(r"[_*].", "", code).partition(";")[0]
    if (tag := _CURRENCY_TAG.search(section)) and tag[1].strip():
        return min(find_currencies([tag[1]]), default=tag[1].strip())
    return min(find_currencies([re.sub(r'\[[^\]]*\]|["\\]', "", section)]), default=None)


def get_date_format(timestamp: datetime) -> str:
    if timestamp.second:
        return "yyyy-mm-dd hh:mm:ss"
    return "yyyy-mm-dd hh:mm" if timestamp.hour or timestamp.minute else "yyyy-mm-dd"


def infer_result_format(formula: str, operand_formats: Sequence[str]) -> str | None:
    """As in Excel, a sum or product of amounts has their currency format, and a shifted date is a date."""
    dates = list(filter(is_date_format, operand_formats))
    if len(dates) == 1 and re.fullmatch(r"[$A-Z\d +-]+|(EDATE|EOMONTH|WORKDAY|MIN|MAX)\(.*", formula):
        return dates[0]
    amounts = list(filter(get_format_currency, operand_formats))
    is_ratio = "/" in formula and len(amounts) > 1
    return amounts[0] if amounts and not is_ratio and "COUNT" not in formula else None


def format_zero_padded(value: int, code: str) -> str:
    pattern = code.replace("\\", "")
    digits = str(value).zfill(pattern.count("0"))
    overflow = len(digits) - pattern.count("0")
    return digits[:overflow] + pattern.replace("0", "{}").format(*digits[overflow:])


def infer_number_format(texts: Sequence[str]) -> str | None:
    """Return a format with the currency or percent sign of the numeric `texts`, or None if they have neither."""
    decimal_count = max((len(match[1]) for text in texts if (match := _DECIMALS.search(text))), default=0)
    fraction = "." + "0" * decimal_count if decimal_count else ""
    if any("%" in text for text in texts):
        return f"0{fraction}{PERCENT_POINTS}"
    if currency := min(find_currencies(texts), default=None):
        is_prefix = any(text.lstrip("-+( ").startswith(currency) for text in texts)
        return f'"{currency}"#,##0{fraction}' if is_prefix else f'#,##0{fraction} "{currency}"'
    return None
