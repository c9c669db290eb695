"""Parsing delimiter-separated text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.cells import Cell, is_numeric_text

Grid = list[list[Cell]]
_SEPARATORS = "\t;|,"


def split_csv(text: str) -> tuple[Grid, str]:
    """Return the grid and its separator. `text` may be truncated."""
    text, separator = _strip_wrapper(text)
    return list(_create_reader(text, separator)), separator


def parse_validated_csv(text: str) -> tuple[Iterator[list[Cell]], str]:
    """Return a row iterator and the separator. The iterator raises `ToolError` for misaligned fields."""
    text, separator = _strip_wrapper(text)
    return _iter_validated_rows(text, separator), separator


def split_source_rows(text: str) -> tuple[str, list[str]]:
    """Return the preamble, such as a `sep=` line, and the source text of each row."""
    body, separator = _strip_wrapper(text)
    lines = list(io.StringIO(body, newline=""))
    reader = _create_reader(body, separator)
    ends = [0, *(reader.line_num for _ in reader)]
    preamble = text.removesuffix(body) if text.endswith(body) else ""
    return preamble, ["".join(lines[start:end]) for start, end in pairwise(ends)]


def escape_formula(text: str) -> str:
    """Prefix text that a spreadsheet program would evaluate as a formula with an apostrophe."""
    return f"'{text}" if re.match(r"[=+\-@\t\r].", text) and not is_numeric_text(text) else text


def _strip_wrapper(text: str) -> tuple[str, str]:
    text = text.replace("\0", "")
    if fence := re.match(r"\s*```\w*[ \t\r]*\n", text):
        text = text[fence.end() :].rstrip().removesuffix("```")
    if declared := re.match(r'sep=([^"\r\n])\r?\n', text):
        return text[declared.end() :], declared[1]
    lines = list(filter(None, text[:50_000].splitlines()))[:200]
    # One column with decimal commas would look like two columns under one heading.
    if lines[1:] and not re.search(f"[{_SEPARATORS}]", lines[0]) and all(map(is_numeric_text, lines[1:])):
        return text, ";" if "," in text else ","
    return text, _detect_separator(lines)


def _create_reader(text: str, separator: str, *, strict: bool = False) -> Any:
    csv.field_size_limit(1 << 30)
    data = io.BytesIO(text.encode(errors="surrogatepass"))  # a StringIO would take four times the memory
    lines = io.TextIOWrapper(data, "utf-8", "surrogatepass", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _detect_separator(lines: list[str]) -> str:
    """Prefer a character that splits every line. The comma is tried last, because numbers and prose contain it."""
    unquoted_lines = [re.sub(r'"[^"]*"', "x", line) for line in lines if re.search(f"[{_SEPARATORS}]", line)]
    for candidate in _SEPARATORS:
        if len(unquoted_lines) > len(lines) / 2 and all(candidate in line.rstrip(candidate) for line in unquoted_lines):
            return candidate
    from clevercsv import Sniffer

    dialect = Sniffer().sniff("\n".join(lines), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _iter_validated_rows(text: str, separator: str) -> Iterator[list[Cell]]:
    reader = _create_reader(text, separator)
    number = 0
    head = list(islice(reader, 20))
    width = max((len(row) for row in head if not any(map(is_numeric_text, row))), default=0)
    overflow_length = width + 1 if separator == "," and width > 1 else None
    for number, row in enumerate(chain(head, reader), start=1):
        if len(row) == overflow_length and row[-1]:
            _check_split_number(number, row)
        yield row
    if reader.line_num > number:
        _check_unclosed_quotes(_create_reader(text, separator, strict=True))


def _check_split_number(number: int, row: list[str]) -> None:
    """Raise if an unquoted number such as 1,200 may be why `row` is longer than the header."""
    for joined in map(",".join, pairwise(row)):
        if re.fullmatch(r"\D?-?\d{1,3},\d{2,3}(\.\d+)?", joined):
            raise ToolError(
                f"row {number} has more cells than there are headings, so {joined} may be one number. "
                "Put it in quotation marks, or add the missing heading"
            )


def _check_unclosed_quotes(reader: Any) -> None:
    """Raise for an unclosed quote, which merges the following rows into one field."""
    while True:
        start = reader.line_num + 1
        try:
            if next(reader, None) is None:
                return
        except csv.Error:
            if reader.line_num > start:
                raise ToolError(
                    f"line {start} opens a quotation mark and does not close it. Correct that line"
                ) from None
