"""SQL functions: exact decimal arithmetic, and the common functions of other SQL dialects."""

import calendar
import functools
import sqlite3
import statistics
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import regex

from desktop_agent.core.folding import fold_characters
from desktop_agent.documents.tables.cells import NULL_MARKERS
from desktop_agent.operators.query import values
from desktop_agent.operators.query.values import Number

FOLD_COLLATION = "FOLD"
_STATISTICS: dict[str, Callable[[Sequence[float]], float]] = {
    "median": statistics.median,
    **dict.fromkeys(("stddev", "stdev", "stddev_samp"), statistics.stdev),
    "stddev_pop": statistics.pstdev,
    **dict.fromkeys(("variance", "var_samp"), statistics.variance),
    "var_pop": statistics.pvariance,
}
AGGREGATES = {*_STATISTICS, "total", "json_group_array", "json_group_object"}
_DATE_PARTS: dict[str, Callable[[datetime], int]] = {
    "year": lambda timestamp: timestamp.year,
    "quarter": lambda timestamp: (timestamp.month + 2) // 3,
    "month": lambda timestamp: timestamp.month,
    "week": lambda timestamp: timestamp.isocalendar().week,
    "day": lambda timestamp: timestamp.day,
    "hour": lambda timestamp: timestamp.hour,
    "minute": lambda timestamp: timestamp.minute,
    "second": lambda timestamp: timestamp.second,
    "dow": lambda timestamp: timestamp.isoweekday() % 7,
    "dayofweek": lambda timestamp: timestamp.isoweekday() % 7 + 1,
    "weekday": lambda timestamp: timestamp.weekday(),
}
_UNIT_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_UNIT_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
DATE_UNITS = {*_DATE_PARTS, *(f"{unit}s" for unit in _DATE_PARTS)}
NUMERIC_ARGUMENTS = {*_STATISTICS, "total", "abs", "round", "sqrt", "power", "pow", "sign", "ceiling"}
NUMERIC_RESULTS = {
    *NUMERIC_ARGUMENTS,
    *_DATE_PARTS,
    *("to_number", "leading_number", "exact_multiply", "exact_divide", "length", "len", "instr", "julianday"),
    *("datediff", "date_diff", "timestampdiff", "date_part", "datepart", "row_number", "rank", "dense_rank"),
}
_FORMAT_CODES = {
    "YYYY": "%Y",
    "YY": "%y",
    "MONTH": "%B",
    "MON": "%b",
    "MM": "%m",
    "DD": "%d",
    "HH24": "%H",
    "MI": "%M",
    "%i": "%M",
    "%M": "%B",
    "%W": "%A",
    "%s": "%S",
}
_DECIMALS = Context(prec=60, rounding=ROUND_HALF_UP, traps=[])
_REGEX_TIMEOUT_SECONDS = 1.0
_MAX_EXAMPLES = 3


def _to_decimal(number: Number) -> Decimal | int:
    return Decimal(repr(number)) if isinstance(number, float) else number


def _from_decimal(number: Decimal | int) -> Number:
    return number if isinstance(number, int) and abs(number) <= values.MAX_INTEGER else float(number)


class _ExactSum:
    """SUM as an aggregate and window function. Cents accumulate no binary rounding error."""

    def __init__(self) -> None:
        self._total: Decimal | int = 0
        self._count = 0

    def step(self, number: Number | None) -> None:
        if number is not None:
            self._total += _to_decimal(number)
            self._count += 1

    def inverse(self, number: Number | None) -> None:
        if number is not None:
            self._total -= _to_decimal(number)
            self._count -= 1

    def value(self) -> Any:
        return _from_decimal(self._total) if self._count else None

    def finalize(self) -> Any:
        return self.value()


class _Statistic:
    def __init__(self, function: Callable[[Sequence[float]], float]) -> None:
        self._function = function
        self._numbers: list[float] = []

    def step(self, number: Number | None) -> None:
        if number is not None:
            self._numbers.append(number)

    def finalize(self) -> Any:
        try:
            return self._function(self._numbers)
        except statistics.StatisticsError:
            return None


class FunctionLibrary:
    """The functions of one connection. It records the values that they could not convert."""

    def __init__(self) -> None:
        self._invalid_numbers: dict[str, None] = {}
        self._invalid_dates: dict[str, None] = {}
        self._has_null_operand = False
        self.last_error = ""  # SQLite does not report the message of an exception in a function

    def register_functions(self, connection: sqlite3.Connection) -> None:
        connection.create_collation(FOLD_COLLATION, _compare_texts)
        connection.create_function("fold_key", 1, _get_fold_key, deterministic=True)
        connection.create_window_function("sum", 1, _ExactSum)
        for name, statistic in _STATISTICS.items():
            connection.create_aggregate(name, 1, functools.partial(_Statistic, statistic))
        functions = _TEXT_FUNCTIONS | self._get_number_functions() | self._get_date_functions()
        for name, function in functions.items():
            connection.create_function(name, -1, self._wrap_function(name, function), deterministic=True)
        connection.create_function("exact_add", 2, functools.partial(self._add_values, 1), deterministic=True)
        connection.create_function("exact_subtract", 2, functools.partial(self._add_values, -1), deterministic=True)

    def list_doubts(self) -> list[str]:
        doubts = []
        for texts, expected in ((self._invalid_numbers, "numbers"), (self._invalid_dates, "unambiguous dates")):
            if texts:
                examples = ", ".join(repr(text[:60]) for text in list(texts)[:_MAX_EXAMPLES])
                doubts.append(f"Values that are not {expected} were left out, such as {examples}.")
        return doubts

    def list_notes(self) -> list[str]:
        if not self._has_null_operand:
            return []
        return ["Adding or subtracting an empty value gives an empty result. COALESCE(x, 0) counts it as zero."]

    def _wrap_function(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_function(*arguments: Any) -> Any:
            try:
                return None if None in arguments else function(*arguments)
            except Exception as error:
                self.last_error = f"{name.upper()}{arguments!r:.200} failed: {error}"
                raise

        return call_function

    def _get_number_functions(self) -> dict[str, Callable[..., Any]]:
        return {
            "to_number": self._convert_to_number,
            "leading_number": lambda value, mark: (
                values.parse_leading_number(value, mark) if isinstance(value, str) else value
            ),
            "exact_multiply": self._multiply_values,
            "exact_divide": self._divide_values,
            "round": _round_number,
            "greatest": lambda *arguments: max(arguments),
            "least": lambda *arguments: min(arguments),
        }

    def _get_date_functions(self) -> dict[str, Callable[..., Any]]:
        functions: dict[str, Callable[..., Any]] = {
            name: functools.partial(self._get_date_part, name) for name in _DATE_PARTS
        }
        functions |= dict.fromkeys(("date_part", "datepart"), self._get_date_part)
        functions |= dict.fromkeys(("datediff", "date_diff", "timestampdiff"), self._subtract_dates)
        functions |= dict.fromkeys(("date_format", "to_char"), self._format_date)
        functions |= dict.fromkeys(("to_date", "str_to_date"), self._convert_to_date)
        functions |= dict.fromkeys(("now", "getdate"), lambda: values.format_datetime(datetime.now()))
        functions |= dict.fromkeys(("curdate", "today"), lambda: datetime.now().date().isoformat())
        return functions | {
            "monthname": lambda value: self._format_date(value, "%B"),
            "dayname": lambda value: self._format_date(value, "%A"),
            "date_trunc": self._truncate_date,
            "date_add": self._shift_date,
            "date_sub": lambda value, amount, unit="day": self._shift_date(value, -float(amount), unit),
            "dateadd": lambda unit, amount, value: self._shift_date(value, amount, unit),
        }

    def _convert_to_number(self, value: Any, decimal_mark: str = ".") -> Number | None:
        if isinstance(value, int | float | None):
            return value
        text = str(value)
        number = values.parse_leading_number(text, decimal_mark) if values.match_quantity(text) else None
        if number is None and text.strip() and text not in NULL_MARKERS and len(self._invalid_numbers) < _MAX_EXAMPLES:
            self._invalid_numbers[text] = None
        return number

    def _add_values(self, sign: int, left: Any, right: Any) -> Any:
        """A date plus a number of days is a date; the difference of two dates is a number of days."""
        if left is None or right is None:
            self._has_null_operand |= left is not right
            return None
        if isinstance(left, str) and values.parse_datetime(left):
            if isinstance(right, str):
                return self._subtract_dates(left, right) if sign < 0 else None
            return self._shift_date(left, sign * right)
        left = self._convert_to_number(left)
        right = self._convert_to_number(right)
        return None if left is None or right is None else _from_decimal(_to_decimal(left) + sign * _to_decimal(right))

    def _multiply_values(self, left: Any, right: Any) -> Number | None:
        left = self._convert_to_number(left)
        right = self._convert_to_number(right)
        return None if left is None or right is None else _from_decimal(_to_decimal(left) * _to_decimal(right))

    def _divide_values(self, left: Any, right: Any) -> float | None:
        left = self._convert_to_number(left)
        right = self._convert_to_number(right)
        return None if left is None or not right else float(_DECIMALS.divide(_to_decimal(left), _to_decimal(right)))

    def _parse_date(self, value: Any) -> datetime | None:
        text = str(value).strip()
        timestamp = values.parse_datetime(text)
        if timestamp is None and text and text not in NULL_MARKERS and len(self._invalid_dates) < _MAX_EXAMPLES:
            self._invalid_dates[text] = None
        return timestamp

    def _convert_to_date(self, value: Any, pattern: str = "") -> str | None:
        """`pattern` gives the order of day and month for a column that was left as text."""
        if pattern and not values.ISO_DATE.match(str(value)):
            return values.format_datetime(datetime.strptime(str(value), _translate_pattern(pattern)))
        timestamp = self._parse_date(value)
        return values.format_datetime(timestamp) if timestamp else None

    def _get_date_part(self, unit: str, value: Any) -> int | None:
        if _normalize_unit(unit) == "year" and regex.fullmatch(r"\d{4}", str(value)):
            return int(value)
        timestamp = self._parse_date(value)
        return _DATE_PARTS[_normalize_unit(unit)](timestamp) if timestamp else None

    def _format_date(self, value: Any, pattern: str) -> str | None:
        timestamp = self._parse_date(value)
        return timestamp.strftime(_translate_pattern(pattern)) if timestamp else None

    def _truncate_date(self, unit: str, value: Any) -> str | None:
        timestamp = self._parse_date(value)
        if timestamp is None:
            return None
        day = timestamp.date()
        unit = _normalize_unit(unit)
        if unit in _UNIT_MONTHS:
            day = day.replace(month=day.month - (day.month - 1) % _UNIT_MONTHS[unit], day=1)
        elif unit == "week":
            day -= timedelta(days=day.weekday())
        elif unit != "day":
            raise ValueError("the unit must be year, quarter, month, week or day")
        return day.isoformat()

    def _shift_date(self, value: Any, amount: Any, unit: str = "day") -> str | None:
        timestamp = self._parse_date(value)
        unit = _normalize_unit(unit)
        if timestamp is None:
            return None
        if unit in _UNIT_SECONDS:
            return values.format_datetime(timestamp + timedelta(seconds=float(amount) * _UNIT_SECONDS[unit]))
        year, month_index = divmod(timestamp.year * 12 + timestamp.month - 1 + int(amount) * _UNIT_MONTHS[unit], 12)
        day = min(timestamp.day, calendar.monthrange(year, month_index + 1)[1])
        return values.format_datetime(timestamp.replace(year, month_index + 1, day))

    def _subtract_dates(self, *arguments: Any) -> int | None:
        """DATEDIFF(end, start) in calendar days, or DATEDIFF(unit, start, end) in completed units."""
        if str(arguments[0]).lower() in DATE_UNITS:
            unit, start_value, end_value = arguments
        else:
            end_value, start_value, unit = (*arguments, "day")[:3]
        unit = _normalize_unit(unit)
        start = self._parse_date(start_value)
        end = self._parse_date(end_value)
        if start is None or end is None:
            return None
        if unit == "day":
            return (end.date() - start.date()).days
        if unit in _UNIT_SECONDS:
            return int((end - start).total_seconds() / _UNIT_SECONDS[unit])
        first, last = sorted((start, end))
        month_count = (last.year - first.year) * 12 + last.month - first.month - int(last.day < first.day)
        return month_count // _UNIT_MONTHS[unit] * (1 if start <= end else -1)


def _normalize_unit(unit: str) -> str:
    if unit.lower() not in DATE_UNITS:
        raise ValueError(f"the unit must be one of {', '.join(_DATE_PARTS)}")
    return unit.lower().removesuffix("s")


def _translate_pattern(pattern: str) -> str:
    """From a PostgreSQL or MySQL date pattern to that of `strftime`."""
    codes = "|".join(code if "%" in code else f"(?i:{code})" for code in _FORMAT_CODES)
    return regex.sub(
        rf"%H:%M|{codes}|%.",
        lambda code: _FORMAT_CODES.get(code[0] if "%" in code[0] else code[0].upper(), code[0]),
        pattern,
    )


def _round_number(number: Number, digit_count: int = 0) -> Number:
    """Round half away from zero, as a spreadsheet does."""
    rounded = _DECIMALS.quantize(_to_decimal(number), Decimal(1).scaleb(-int(digit_count)))
    return number if rounded.is_nan() else float(rounded)


def _compare_texts(left: str, right: str) -> int:
    left = values.fold_text(left)
    right = values.fold_text(right)
    return (left > right) - (left < right)


def _search_pattern(text: Any, pattern: str) -> regex.Match[str] | None:
    return regex.search(pattern, str(text), regex.IGNORECASE, timeout=_REGEX_TIMEOUT_SECONDS)


def _extract_pattern(text: Any, pattern: str, group: int | None = None) -> str | None:
    match = _search_pattern(text, pattern)
    return match[min(1, len(match.groups())) if group is None else group] if match else None


def _replace_pattern(text: Any, pattern: str, replacement: str, _flags: str = "") -> str:
    return regex.sub(pattern, replacement, str(text), timeout=_REGEX_TIMEOUT_SECONDS)


def _get_text_part(text: Any, separator: str, position: int) -> str:
    parts = str(text).split(separator)
    if not 0 < abs(position) <= len(parts):
        return ""
    return parts[position - 1 if position > 0 else position]


def _join_text_parts(text: Any, separator: str, count: int) -> str:
    parts = str(text).split(separator)
    return separator.join(parts[:count] if count >= 0 else parts[count:])


def _get_fold_key(value: Any) -> Any:
    return values.fold_text(value) if isinstance(value, str) else value


def _fold_value(value: Any) -> str:
    return fold_characters(str(value))


_TEXT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "fold_characters": _fold_value,
    "to_seconds": lambda value: values.parse_seconds(str(value)),
    "lower": lambda text: str(text).lower(),
    "upper": lambda text: str(text).upper(),
    "proper": lambda text: str(text).title(),
    **dict.fromkeys(("len", "char_length"), lambda text: len(str(text))),
    "left": lambda text, count: str(text)[:count],
    "right": lambda text, count: str(text)[-count:] if count else "",
    "reverse": lambda text: str(text)[::-1],
    "split_part": _get_text_part,
    "substring_index": _join_text_parts,
    **dict.fromkeys(("locate", "charindex"), lambda part, text: str(text).lower().find(str(part).lower()) + 1),
    "contains": lambda text, part: _fold_value(part) in _fold_value(text),
    "starts_with": lambda text, part: _fold_value(text).startswith(_fold_value(part)),
    "ends_with": lambda text, part: _fold_value(text).endswith(_fold_value(part)),
    "regexp": lambda pattern, text: bool(_search_pattern(text, pattern)),
    **dict.fromkeys(("regexp_like", "regexp_matches"), lambda text, pattern: bool(_search_pattern(text, pattern))),
    **dict.fromkeys(("regexp_extract", "regexp_substr"), _extract_pattern),
    "regexp_replace": _replace_pattern,
}
