"""The text of Word, PowerPoint and OpenDocument files, parsed from their XML.

A paragraph is a line, and so is a row of a table, with tabs between its cells.
"""

import io
import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from desktop_agent.core.naming import natural_sort_key
from desktop_agent.documents import archives
from desktop_agent.documents.errors import OMISSION_MARKER
from desktop_agent.documents.ocr.words import join_words
from desktop_agent.documents.readers.numbering import insert_list_numbers
from desktop_agent.documents.readers.pages import join_pages
from desktop_agent.documents.readers.registry import IMAGES

# Deleted or moved text, the second copy of a text box, and formatting.
_IGNORED_TAGS = {"del", "moveFrom", "tracked-changes", "Fallback", "pPr", "rPr", "sdtPr", "note-citation", "rt"}
_CHARACTERS_BY_TAG = {
    "tab": "\t",
    "ptab": "\t",
    "br": "\n",
    "cr": "\n",
    "line-break": "\n",
    "s": " ",
    "noBreakHyphen": "-",
}
_PARAGRAPH_TAGS = ("p", "h")
_CELL_TAGS = ("tc", "table-cell", "covered-table-cell")
_FLOATING_TAGS = ("txbxContent", "text-box", "note", "annotation")  # emitted after their parent paragraph
_MAX_COLUMN_SPAN = 64
_WORD_PARTS = r"word/(header|footer|footnotes|endnotes|comments|charts/chart|diagrams/data)\d*\.xml"


def read_word_text(data: io.BytesIO) -> str:
    archive = archives.open_archive(data)
    names = archive.namelist()

    def parse_part(name: str) -> Any:
        return archives.parse_xml_bytes(archives.read_member(archive, name))

    body = parse_part(
        next((name for name in names if re.fullmatch(r"word/document\d*\.xml", name)), "word/document.xml")
    )
    if {"word/numbering.xml", "word/styles.xml"} <= set(names):
        insert_list_numbers(body, parse_part("word/numbering.xml"), parse_part("word/styles.xml"))
    parts = {
        name: "\n".join(_iterate_lines(parse_part(name))) for name in sorted(names) if re.fullmatch(_WORD_PARTS, name)
    }
    headers = dict.fromkeys(text for name, text in parts.items() if name.startswith("word/header"))
    side_texts = [text for text in parts.values() if text not in headers]
    if body.find(".//{*}altChunk") is not None:
        side_texts.append(
            f"{OMISSION_MARKER} a part that was pasted in as another format. Saving it in Word mends that.)"
        )
    text = "\n".join(filter(None, [*headers, *_iterate_lines(body), *dict.fromkeys(side_texts)]))
    if not text and any(name.startswith("word/media/") for name in names):
        return _read_pasted_scans(archive)
    return text


def _read_pasted_scans(archive: ZipFile) -> str:
    """Word numbers its media files in document order."""
    from desktop_agent.documents.readers.scans import recognize_frames

    names = [name for name in archive.namelist() if name.startswith("word/media/") and name.lower().endswith(IMAGES)]
    images = (archives.read_member(archive, name) for name in sorted(names, key=natural_sort_key))
    return join_pages([join_words(words) for image in images for words in recognize_frames(image)])


def read_slides_text(data: io.BytesIO) -> str:
    from pptx import Presentation

    archives.open_archive(data)
    lines = []
    for number, slide in enumerate(Presentation(data).slides, start=1):
        lines += [f"[Slide {number}]", *_iterate_lines(slide.element)]
        for relationship in slide.part.rels.values():
            if (
                relationship.reltype.endswith(("/chart", "/diagramData", "/notesSlide"))
                and not relationship.is_external
            ):
                lines += _iterate_lines(archives.parse_xml_bytes(relationship.target_part.blob))
    return "\n".join(lines)


def read_open_document_text(data: io.BytesIO) -> str:
    archive = archives.open_archive(data)
    names = ["content.xml", *{"styles.xml"} & set(archive.namelist())]  # the styles hold headers and footers
    roots = [archives.parse_xml_bytes(archives.read_member(archive, name)) for name in names]
    return "\n".join(line for root in roots for line in _iterate_lines(root))


def _get_local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _iterate_lines(parent: Any) -> Iterator[str]:
    for element in parent:
        name = _get_local_name(element)
        if name in _PARAGRAPH_TAGS:
            floating_elements: list[Any] = []
            yield from filter(str.strip, _extract_inline_text(element, floating_elements).split("\n"))
            yield from (line for floating in floating_elements for line in _iterate_lines(floating))
        elif name in ("tr", "table-row"):
            yield from _iterate_row_lines(element)
        elif name == "ser":
            yield from _iterate_series_lines(element)
        elif name not in _IGNORED_TAGS:
            yield from _iterate_lines(element)


def _extract_inline_text(element: Any, floating_elements: list[Any]) -> str:
    """OpenDocument stores text as mixed content; Office Open XML stores it in `t` elements."""
    is_mixed = "opendocument:xmlns:text" in str(element.tag)
    fragments = [element.text or ""] if is_mixed or _get_local_name(element) == "t" else []
    for child in element:
        name = _get_local_name(child)
        if name in _FLOATING_TAGS:
            floating_elements.append(child)
        elif name == "ffData":
            fragments.append(_read_form_field(child))
        elif name not in _IGNORED_TAGS:
            fragments.append(
                _CHARACTERS_BY_TAG[name]
                if name in _CHARACTERS_BY_TAG and not len(child)
                else _extract_inline_text(child, floating_elements)
            )
        if is_mixed:
            fragments.append(child.tail or "")
    return "".join(fragments)


def _read_form_field(field_data: Any) -> str:
    """The state of a legacy check box or drop-down list. A text field's value is in the runs that follow it."""

    def get_value(path: str, implicit: str = "") -> str:
        element = field_data.find(path)
        return "" if element is None else next(iter(element.values()), implicit)

    if field_data.find("{*}checkBox") is not None:
        state = get_value("{*}checkBox/{*}checked", "1") or get_value("{*}checkBox/{*}default", "1")
        return "☒" if state in ("1", "true", "on") else "☐"
    index = get_value("{*}ddList/{*}result") or get_value("{*}ddList/{*}default") or "0"
    return get_value(f"{{*}}ddList/{{*}}listEntry[{max(int(index), 0) + 1}]")


def _iterate_row_lines(row: Any) -> Iterator[str]:
    cells = [(cell, list(_iterate_lines(cell))) for cell in _iterate_cells(row)]
    if len(cells) == 1 or any("\t" in line for _, lines in cells if len(lines) > 1 for line in lines):
        yield from (line for _, lines in cells for line in lines)  # a layout table
    elif any(lines for _, lines in cells):
        yield "\t".join(
            " | ".join(lines).replace("\t", " ") + "\t" * (_get_column_span(cell) - 1) for cell, lines in cells
        )


def _iterate_cells(parent: Any) -> Iterator[Any]:
    for element in parent:
        yield from [element] if _get_local_name(element) in _CELL_TAGS else _iterate_cells(element)


def _get_column_span(cell: Any) -> int:
    """Word omits the cells that a merged cell covers."""
    span = cell.find("{*}tcPr/{*}gridSpan")
    return 1 if span is None else min(int(span.values()[0]), _MAX_COLUMN_SPAN)


def _iterate_series_lines(series: Any) -> Iterator[str]:
    """A chart's series: its name, then each label with its value."""
    name, labels, values = (
        {point.get("idx"): point.findtext("{*}v") for point in series.iterfind(f"{{*}}{part}//{{*}}pt")}
        for part in ("tx", "cat", "val")
    )
    yield from filter(None, name.values())
    yield from (f"{labels.get(index, '')}\t{value}" for index, value in values.items())
