"""Convert a Word document to escaped HTML with its headings, lists and tables. The HTML has no links or images."""

import html
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from desktop_agent.core import formatting
from desktop_agent.documents import archives
from desktop_agent.documents.readers.numbering import insert_list_numbers

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MAX_HTML_CHARS = 120_000
_CONTEXT_BLOCKS = 3
_MAX_HEADING_LEVEL = 4
_MAX_SPAN = 64
_INDENT_PIXELS = 22
_SEPARATORS = {f"{_W}tab": " ", f"{_W}br": "<br>", f"{_W}cr": "<br>", f"{_W}noBreakHyphen": "-"}
_HIDDEN_TAGS = ("}del", "}moveFrom", "}Fallback", "}pPr", "}rPr")


@dataclass(frozen=True)
class _Style:
    heading_level: int = 0
    is_list: bool = False


def build_html_preview(file: Path, quote: str) -> dict[str, Any]:
    """Return the fields of `api.previews.Preview`. A long document is cut so that it includes `quote`."""
    archive = archives.open_archive(io.BytesIO(file.read_bytes()))
    names = archive.namelist()

    def parse_part(name: str) -> Any:
        return archives.parse_xml_bytes(archives.read_member(archive, name))

    root = parse_part(next((name for name in names if re.fullmatch(r"word/document\d*\.xml", name)), ""))
    styles = {}
    if "word/styles.xml" in names:
        style_root = parse_part("word/styles.xml")
        styles = {style.get(f"{_W}styleId"): _read_style(style) for style in style_root.iter(f"{_W}style")}
        if "word/numbering.xml" in names:
            insert_list_numbers(root, parse_part("word/numbering.xml"), style_root)
    headers, footers = (
        [parse_part(name) for name in sorted(names) if re.fullmatch(rf"word/({pattern})\d*\.xml", name)]
        for pattern in ("header", "footer|footnotes|endnotes")
    )
    blocks = [block for part in (*headers, root, *footers) for block in _convert_blocks(part, styles)]
    selected = _select_blocks(blocks, quote)
    return {"kind": "html", "text": "".join(selected), "is_truncated": selected != blocks}


def _select_blocks(blocks: list[str], quote: str) -> list[str]:
    start = 0
    if quote and sum(map(len, blocks)) > _MAX_HTML_CHARS:
        opening = "".join(quote.split()[:4]).casefold()
        texts = ("".join(html.unescape(re.sub(r"<[^>]*>", "", block)).split()).casefold() for block in blocks)
        start = max(0, next((index for index, text in enumerate(texts) if opening in text), 0) - _CONTEXT_BLOCKS)
    selected = []
    remaining_chars = _MAX_HTML_CHARS
    for block in blocks[start:]:
        selected.append(block[:remaining_chars])
        remaining_chars -= len(block)
        if remaining_chars <= 0:
            break
    return selected


def _read_style(style: Any) -> _Style:
    """Built-in style names are stored in English in every locale, unlike their ids."""
    name = _get_value(style, f"{_W}name").lower()
    heading = re.fullmatch(r"heading (\d)", name)
    level = int(heading[1]) + 1 if heading else int(name == "title")
    return _Style(min(level, _MAX_HEADING_LEVEL), is_list=style.find(f"{_W}pPr/{_W}numPr") is not None)


def _get_value(element: Any, path: str) -> str:
    child = element.find(path)
    return "" if child is None else str(child.get(f"{_W}val", "on"))


def _convert_blocks(parent: Any, styles: dict[str, _Style]) -> Iterator[str]:
    for element in parent:
        if element.tag == f"{_W}p":
            if paragraph := _convert_paragraph(element, styles):
                yield paragraph
        elif element.tag == f"{_W}tbl":
            yield f"<table>{''.join(_convert_blocks(element, styles))}</table>"
        elif element.tag == f"{_W}tr":
            yield f"<tr>{''.join(_convert_blocks(element, styles))}</tr>"
        elif element.tag == f"{_W}tc":
            span = min(int(_get_value(element, f"{_W}tcPr/{_W}gridSpan") or 1), _MAX_SPAN)
            yield f'<td colspan="{span}">{"".join(_convert_blocks(element, styles))}</td>'
        elif not str(element.tag).endswith(_HIDDEN_TAGS):
            yield from _convert_blocks(element, styles)


def _convert_paragraph(paragraph: Any, styles: dict[str, _Style]) -> str:
    content = _convert_inline(paragraph)
    if not content.strip():
        return ""
    style = styles.get(_get_value(paragraph, f"{_W}pPr/{_W}pStyle"), _Style())
    if style.heading_level:
        return f"<h{style.heading_level}>{content}</h{style.heading_level}>"
    list_id = _get_value(paragraph, f"{_W}pPr/{_W}numPr/{_W}numId")
    if list_id == "0" or not (list_id or style.is_list):
        return f"<p>{content}</p>"
    depth = int(_get_value(paragraph, f"{_W}pPr/{_W}numPr/{_W}ilvl") or 0) + 1
    bullet = "" if paragraph[0].tag == f"{_W}t" else "• "  # write_out_numbers inserts a number as a bare text element
    return f'<p style="margin-left: {depth * _INDENT_PIXELS}px; text-indent: -12px">{bullet}{content}</p>'


def _convert_inline(element: Any) -> str:
    if element.tag == f"{_W}t":
        return html.escape(formatting.escape_invisible(element.text or ""))
    if str(element.tag).endswith(_HIDDEN_TAGS):
        return ""
    content = _SEPARATORS.get(element.tag) or "".join(map(_convert_inline, element))
    if element.tag == f"{_W}txbxContent":
        return "<br>".join(map(_convert_inline, element)) + "<br>"
    if element.tag == f"{_W}r" and content.strip():
        for tag in ("b", "i", "u"):
            if _get_value(element, f"{_W}rPr/{_W}{tag}") not in ("", "0", "false", "none"):
                content = f"<{tag}>{content}</{tag}>"
    return content
