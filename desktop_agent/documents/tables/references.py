"""A1 references: parsing, formatting and rewriting them inside formulas."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

MAX_ROW = 1_048_576
MAX_COLUMN = 16_384
BROKEN_REFERENCE = "#REF!"
_ALPHABET_SIZE = 26
_COLUMN = r"\$?[A-Za-z]{1,3}"
_ROW = r"\$?\d{1,7}"
_CORNER = re.compile(r"(?:(\$?)([A-Za-z]+))?(?:(\$?)(\d+))?")
TOKEN = re.compile(
    r'(?P<string>"(?:[^"]|"")*")'
    r"|(?:(?P<sheet>'(?:[^']|'')+'|(?:\[\d+\])?[\w.]+(?::[\w.]+)?)!)?"
    rf"(?P<area>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})(?![\w(.\[!])"
    r"|'(?:[^']|'')+'|#[A-Z/0]+[!?]?|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
    r"|(?P<table>[\w.\\]*)(?P<specifier>\[(?:[^\[\]']|'.|\[(?:[^\[\]']|'.)*\])*\])"
    r"|(?P<function>[\w.]+)\(|(?P<name>[\w.\\]+)|(?P<colon>:)"
)
type Position = tuple[int, int]  # 1-based row and column


class Span(NamedTuple):
    """An inclusive interval of rows or columns."""

    first: int
    last: int
    is_first_absolute: bool = False
    is_last_absolute: bool = False

    def contains(self, index: int) -> bool:
        return self.first <= index <= self.last

    def translate(self, offset: int, limit: int) -> Span:
        """Offset the relative ends. As in Excel, they wrap around at `limit`."""
        first = self.first if self.is_first_absolute else (self.first + offset - 1) % limit + 1
        last = self.last if self.is_last_absolute else (self.last + offset - 1) % limit + 1
        return Span(first, last, self.is_first_absolute, self.is_last_absolute)

    @property
    def indexes(self) -> range:
        return range(self.first, self.last + 1)


ALL_ROWS = Span(1, MAX_ROW, is_first_absolute=True, is_last_absolute=True)
ALL_COLUMNS = Span(1, MAX_COLUMN, is_first_absolute=True, is_last_absolute=True)


class Area(NamedTuple):
    rows: Span
    columns: Span
    is_range: bool = True

    def __str__(self) -> str:
        first = _format_corner(self, is_last=False)
        if not self.is_range and self.rows.first == self.rows.last and self.columns.first == self.columns.last:
            return first
        return f"{first}:{_format_corner(self, is_last=True)}"

    def contains(self, position: Position) -> bool:
        return self.rows.contains(position[0]) and self.columns.contains(position[1])

    def iter_positions(self) -> Iterator[Position]:
        return ((row, column) for row in self.rows.indexes for column in self.columns.indexes)


@cache
def format_column(column: int) -> str:
    quotient, remainder = divmod(column - 1, _ALPHABET_SIZE)
    return (format_column(quotient) if quotient else "") + chr(ord("A") + remainder)


@cache
def parse_column(letters: str) -> int:
    column = 0
    for letter in letters.upper():
        column = column * _ALPHABET_SIZE + ord(letter) - ord("A") + 1
    return column


def format_address(position: Position) -> str:
    return f"{format_column(position[1])}{position[0]}"


@lru_cache(maxsize=4096)
def parse_area(text: str) -> Area:
    corners = [match.groups() for corner in text.split(":") if (match := _CORNER.match(corner))]
    first = corners[0]
    last = corners[-1]
    rows = ALL_ROWS
    columns = ALL_COLUMNS
    if first[3]:
        rows = _create_span((int(first[3]), bool(first[2])), (int(last[3]), bool(last[2])))
    if first[1]:
        columns = _create_span((parse_column(first[1]), bool(first[0])), (parse_column(last[1]), bool(last[0])))
    return Area(rows, columns, is_range=len(corners) > 1)


def get_token_area(token: re.Match[str]) -> Area | None:
    """Return None unless `token` is a reference. A name such as `ZZZ1` has the form of one, but is off the grid."""
    if not token["area"]:
        return None
    area = parse_area(token["area"])
    return area if area.columns.last <= MAX_COLUMN and area.rows.last <= MAX_ROW else None


def get_token_sheet(token: re.Match[str]) -> str | None:
    """Return the unquoted, case-folded sheet name of a reference."""
    name = token["sheet"]
    if name and name.startswith("'"):
        name = name[1:-1].replace("''", "'")
    return name.casefold() if name else None


def iter_references(formula: str) -> Iterator[tuple[str | None, Area]]:
    for token in TOKEN.finditer(formula):
        if area := get_token_area(token):
            yield get_token_sheet(token), area


def rewrite_references(formula: str, rewrite: Callable[[str | None, Area], Area | None]) -> str:
    """Apply `rewrite(sheet_name, area)` to each reference. A result of None becomes #REF!."""

    def rewrite_token(token: re.Match[str]) -> str:
        area = get_token_area(token)
        if area is None or (new_area := rewrite(get_token_sheet(token), area)) == area:
            return token[0]
        return token[0].removesuffix(token["area"]) + str(new_area or BROKEN_REFERENCE)

    return TOKEN.sub(rewrite_token, formula)


def translate_formula(formula: str, row_offset: int, column_offset: int = 0) -> str:
    """Return the formula as it is after a copy to a cell at the given offsets."""
    if not row_offset and not column_offset:
        return formula
    return rewrite_references(
        formula,
        lambda _, area: Area(
            area.rows.translate(row_offset, MAX_ROW), area.columns.translate(column_offset, MAX_COLUMN), area.is_range
        ),
    )


def _create_span(*ends: tuple[int, bool]) -> Span:
    first, last = sorted(ends, key=lambda end: end[0])
    return Span(first[0], last[0], first[1], last[1])


def _format_corner(area: Area, *, is_last: bool) -> str:
    end = 1 if is_last else 0
    column = ("$" if area.columns[end + 2] else "") + format_column(area.columns[end])
    row = ("$" if area.rows[end + 2] else "") + str(area.rows[end])
    if area.columns == ALL_COLUMNS:
        return row
    return column if area.rows == ALL_ROWS else column + row
