"""Choose the kind of preview for a file, and build text and table previews."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives
from desktop_agent.documents.previews import pages, word
from desktop_agent.documents.readers import registry as readers
from desktop_agent.documents.readers import sheets
from desktop_agent.documents.tables.delimited import Grid, split_csv
from desktop_agent.documents.text import DecodedText

_HEAD_BYTES = 256_000
_MAX_PARSED_BYTES = 50_000_000
_MAX_CHARS = 30_000
_MAX_LINES = 500
_MAX_LINE_CHARS = 2000
_CONTEXT_CHARS = 500  # shown before a quote that lies beyond the start of a text
_MAX_CELLS = 60_000
_MAX_COLUMNS = 100
_MAX_CELL_CHARS = 200
_MAX_HEADER_ROW = 20


def read_preview(file: str, suffix: str, sheet: str | None, quote: str, rows: Sequence[int]) -> dict[str, Any]:
    """Return the fields of `api.previews.Preview`.

    A long text is cut so that it includes `quote`. With `rows` (1-based), a table holds its header and those rows.
    """
    if suffix == ".pdf" or suffix in pages.IMAGE_SUFFIXES:
        return pages.read_page_sizes(file, suffix)
    if suffix == ".zip":
        names = archives.list_member_names(file)[: _MAX_LINES + 1]
        return _build_text("\n".join(map(formatting.escape_to_one_line, names)), "text")
    if suffix in readers.READERS:
        return _read_document(file, suffix, sheet, quote, rows)
    text, is_truncated = _read_head(file, _MAX_PARSED_BYTES if quote or rows else _HEAD_BYTES)
    if text is None:
        return {"kind": "unknown"}
    is_table = suffix in (".csv", ".tsv")
    preview = _build_table(split_csv(text)[0], rows) if is_table else _build_text(text, "text", quote)
    preview["is_truncated"] |= is_truncated
    return preview


def _read_document(file: str, suffix: str, sheet: str | None, quote: str, rows: Sequence[int]) -> dict[str, Any]:
    if os.path.getsize(file) > _MAX_PARSED_BYTES:
        raise ToolError(f"it is over {formatting.format_size(_MAX_PARSED_BYTES)}")
    if suffix in (".docx", ".docm"):
        return word.build_html_preview(Path(file), quote)
    if suffix not in readers.SPREADSHEETS:
        return _build_text(readers.read_text(file, suffix), "document", quote)
    workbook = sheets.read_sheets(readers.load_file(file))
    selected = max(workbook, key=lambda item: (item.name == sheet, item.is_visible and bool(item.grid)))
    names = [item.name for item in workbook]
    return _build_table(selected.grid, rows) | {"sheet": selected.name, "sheet_names": names}


def _read_head(file: str, max_bytes: int) -> tuple[str | None, bool]:
    with open(file, "rb") as stream:
        data = stream.read(max_bytes)
        is_truncated = bool(stream.read(1))
    if is_truncated and b"\0" not in data:  # an incomplete last character would mislead encoding detection
        data = data[: data.rfind(b"\n") + 1] or re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z", b"", data)
    text = DecodedText.decode(data)
    return text.content if text else None, is_truncated


def _build_text(text: str, kind: str, quote: str = "") -> dict[str, Any]:
    text = text.replace("\r\n", "\n")
    start = 0
    match = re.search(r"\s+".join(map(re.escape, quote.split())), text, re.IGNORECASE)
    if match and (match.end() > _MAX_CHARS or text.count("\n", 0, match.end()) >= _MAX_LINES):
        start = max(0, match.start() - _CONTEXT_CHARS)
    lines = text[start : start + _MAX_CHARS].split("\n")
    visible_lines = lines[:_MAX_LINES]
    if not quote:
        visible_lines = [formatting.truncate_middle(line, _MAX_LINE_CHARS) for line in visible_lines]
    is_truncated = start > 0 or len(text) > _MAX_CHARS or len(lines) > _MAX_LINES
    return {"kind": kind, "text": formatting.escape_invisible("\n".join(visible_lines)), "is_truncated": is_truncated}


def _build_table(grid: Grid, cited_rows: Sequence[int]) -> dict[str, Any]:
    row_numbers: Sequence[int] = range(1, len(grid) + 1)
    if existing := sorted({number for number in cited_rows if 1 <= number <= len(grid)}):
        row_numbers = [*_find_header_row(grid, existing[0]), *existing]
    column_count = max(map(len, grid), default=0)
    max_rows = _MAX_CELLS // max(1, min(column_count, _MAX_COLUMNS))
    rows = [
        [
            formatting.escape_invisible(" ".join(sheets.format_cell(cell)[:_MAX_CELL_CHARS].split()))
            for cell in cells[:_MAX_COLUMNS]
        ]
        for cells in (grid[number - 1] for number in row_numbers[:max_rows])
    ]
    is_truncated = len(row_numbers) > max_rows or column_count > _MAX_COLUMNS
    return {"kind": "table", "rows": rows, "row_numbers": list(row_numbers[:max_rows]), "is_truncated": is_truncated}


def _find_header_row(grid: Grid, first_cited_row: int) -> list[int]:
    """Return the number of the first of the fullest rows above the cited ones, if there is one."""
    candidates = grid[: min(first_cited_row - 1, _MAX_HEADER_ROW)]
    filled_counts = [sum(cell not in (None, "") for cell in cells) for cells in candidates]
    return [filled_counts.index(max(filled_counts)) + 1] if filled_counts else []
