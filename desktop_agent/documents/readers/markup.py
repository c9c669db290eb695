"""The text and the tables of HTML."""

import io
from typing import Any

from desktop_agent.documents.tables.cells import Cell, get_merge_fill_value
from desktop_agent.documents.tables.delimited import Grid
from desktop_agent.documents.text import decode_text

_MAX_SPAN = 1000
_MAX_SPAN_DIGITS = 8


def parse_html(source: str) -> Any:
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
    try:
        root = html.document_fromstring(source.encode(errors="replace"), parser)
    except etree.ParserError:
        return html.Element("html")
    if any("depth" in entry.message for entry in parser.error_log):  # the parser has dropped the rest
        raise RecursionError
    return root


def extract_visible_text(element: Any) -> str:
    from inscriptis import Inscriptis

    return str(Inscriptis(element).get_text()).strip()


def read_html_text(data: io.BytesIO) -> str:
    return extract_visible_text(parse_html(decode_text(data.getvalue())))


def extract_largest_table(root: Any) -> Grid:
    """The cells of the largest table that contains no nested table."""
    tables = root.xpath("//table[not(.//table)]")
    table = max(tables, key=lambda table: table.xpath("count(.//td | .//th)"), default=None)
    grid: Grid = []
    row_spans: dict[int, tuple[int, Cell]] = {}  # by column index: the last row index of a rowspan, and its text
    for row_index, row in enumerate(() if table is None else table.iter("tr")):
        cells: list[Cell] = []
        for cell in [*row.iter("td", "th"), None]:
            while len(cells) in row_spans and row_spans[len(cells)][0] >= row_index:
                cells.append(row_spans[len(cells)][1])
            if cell is not None:
                for line_break in cell.iter("br", "p", "div"):
                    line_break.tail = f" {line_break.tail or ''}"
                text = " ".join(cell.text_content().split())
                for part in [text, *[None] * (_get_span(cell, "colspan") - 1)]:
                    row_spans[len(cells)] = row_index + _get_span(cell, "rowspan") - 1, get_merge_fill_value(part)
                    cells.append(part)
        grid.append(cells)
    return grid


def _get_span(cell: Any, name: str) -> int:
    value = cell.get(name, "")
    return min(max(1, int(value)), _MAX_SPAN) if value.isdecimal() and len(value) <= _MAX_SPAN_DIGITS else 1
