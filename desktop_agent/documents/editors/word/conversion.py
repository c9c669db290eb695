"""A Word file as document content: headings, lists, tables, emphasis, links and images, without the page layout."""

import io
import posixpath
import re
from collections.abc import Iterator

from desktop_agent.documents.editors.word import structure
from desktop_agent.documents.editors.word.package import (
    Element,
    Package,
    find_ancestor,
    get_attribute,
    get_local_name,
)
from desktop_agent.documents.editors.word.runs import get_text
from desktop_agent.documents.readers.numbering import insert_list_numbers
from desktop_agent.documents.writers import prose
from desktop_agent.documents.writers.content import (
    HEADING_POINTS,
    MAX_LIST_DEPTH,
    Block,
    ImageBlock,
    PageBreakBlock,
    RuleBlock,
    Span,
    TableBlock,
    TextBlock,
)

_EMU_PER_POINT = 12_700
_MAX_COLUMN_SPAN = 64
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF")


def convert_to_pdf(output_file: str, source_file: str, page_size: prose.PageSize) -> int:
    """Return the number of objects, such as charts, that were omitted."""
    importer = _Importer(source_file)
    prose.write_document(output_file, ".pdf", importer.read_blocks(), page_size)
    return importer.omitted_count


class _Importer:
    def __init__(self, source_file: str) -> None:
        self._package = Package(source_file)
        self._style_names = structure.read_style_names(self._package)
        self.omitted_count = 0  # charts, equations and other objects that have no equivalent block

    def read_blocks(self) -> list[Block]:
        """Return the headers, the body, and below a rule the notes and footers. Comments are left out."""
        body = self._package.get_body()
        if {"word/numbering.xml", "word/styles.xml"} <= set(self._package.part_names):
            definitions = map(self._package.get_root, ("word/numbering.xml", "word/styles.xml"))
            insert_list_numbers(body.getparent(), *definitions)
        trailer = self._read_parts("footnote", "endnote", "footer")
        return [*self._read_parts("header"), *self._convert_blocks(body), *([RuleBlock(), *trailer] if trailer else [])]

    def _read_parts(self, *locations: str) -> list[Block]:
        blocks: list[Block] = []
        for location in locations:
            for root_location, root in self._package.iter_text_roots():
                if root_location == location:
                    _remove_page_numbers(root)
                    blocks += [block for block in self._convert_blocks(root) if block not in blocks]
        return blocks

    def _convert_blocks(self, parent: Element) -> Iterator[Block]:
        for element in parent:
            name = get_local_name(element)
            if name == "p":
                yield from self._convert_paragraph(element)
            elif name == "tbl":
                yield from self._convert_table(element)
            elif name == "altChunk":
                self.omitted_count += 1
            elif name not in ("sdtPr", "del", "moveFrom"):
                yield from self._convert_blocks(element)

    def _convert_paragraph(self, paragraph: Element) -> Iterator[Block]:
        block = TextBlock(self._read_spans(paragraph))
        style_name = structure.get_style_name(paragraph, self._style_names).casefold()
        if structure.is_heading(paragraph, self._style_names):
            block.style = "heading"
            level = re.search(r"[1-9]", style_name)
            block.level = min(int(level[0]), len(HEADING_POINTS)) if level else 1
        elif structure.is_list_item(paragraph, self._style_names):
            _set_list_marker(block, paragraph, style_name)
        alignment = get_attribute(paragraph.find("{*}pPr/{*}jc"))
        if alignment in ("right", "end", "center"):
            block.alignment = "center" if alignment == "center" else "right"
        space_after = get_attribute(paragraph.find("{*}pPr/{*}spacing"), "after")
        block.is_continued = space_after == "0" or style_name in ("compact", "no spacing")
        page_breaks = [get_attribute(element, "type") == "page" for element in paragraph.iter("{*}br", "{*}t")]
        if any(page_breaks[:1]):
            yield PageBreakBlock()
        if block.text.strip():
            yield block
        yield from self._convert_embedded_content(paragraph)
        if any(page_breaks[1:]):
            yield PageBreakBlock()

    def _read_spans(self, paragraph: Element) -> list[Span]:
        spans = []
        for run in paragraph.iter("{*}r", "{*}t"):
            is_own = find_ancestor(run, "p", "r", "del", "moveFrom", "oMath") is paragraph
            if is_own and not _is_enabled(run, "vanish"):
                text = (run.text or "") if get_local_name(run) == "t" else get_text(run)
                link = self._get_target(find_ancestor(run, "hyperlink"), "id")
                link = link if link.startswith(("http", "mailto:")) else ""
                spans.append(Span(text, _is_enabled(run, "b"), _is_enabled(run, "i"), link=link))
        return spans

    def _convert_embedded_content(self, paragraph: Element) -> Iterator[Block]:
        for element in paragraph.iter("{*}drawing", "{*}pict", "{*}object", "{*}oMath"):
            if find_ancestor(element, "p") is not paragraph or find_ancestor(element, "Fallback", "del") is not None:
                continue
            text_boxes = element.findall(".//{*}txbxContent")
            for text_box in text_boxes:
                yield from self._convert_blocks(text_box)
            if not text_boxes:
                if image := self._read_image(element):
                    yield image
                else:
                    self.omitted_count += 1

    def _read_image(self, drawing: Element) -> ImageBlock | None:
        from PIL import Image

        target = self._get_target(drawing.find(".//{*}blip"), "embed")
        part_name = posixpath.normpath(posixpath.join("/word", target)).lstrip("/")
        extent = drawing.find(".//{*}extent")
        if part_name not in self._package.part_names or extent is None:
            return None
        data = self._package.read_part(part_name)
        width, height = (int(extent.get(name)) / _EMU_PER_POINT for name in ("cx", "cy"))
        try:
            Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS).close()
        except OSError:
            return None
        return ImageBlock(data, width, height) if width and height else None

    def _get_target(self, element: Element | None, attribute: str) -> str:
        if element is None:
            return ""
        ids = [value for name, value in element.items() if name.endswith(f"}}{attribute}")]
        relationships = self._package.get_relationships(element)
        return next((str(entry.get("Target")) for entry in relationships if entry.get("Id") in ids), "")

    def _convert_table(self, table: Element) -> Iterator[Block]:
        rows: list[list[list[Span]]] = []
        embedded_blocks: list[Block] = []
        for row in table.iter("{*}tr"):
            if find_ancestor(row, "tbl") is not table or row.find("{*}trPr/{*}del") is not None:
                continue
            rows.append([])
            for cell in (cell for cell in row.iter("{*}tc") if find_ancestor(cell, "tr") is row):
                spans: list[Span] = []
                for block in self._convert_blocks(cell):
                    if isinstance(block, TextBlock):
                        spans += [Span("\n"), *block.spans]
                    elif not isinstance(block, PageBreakBlock):
                        embedded_blocks.append(block)
                column_span = min(int(get_attribute(cell.find("{*}tcPr/{*}gridSpan")) or 1), _MAX_COLUMN_SPAN)
                rows[-1] += [spans[1:], *([] for _ in range(column_span - 1))]
        if column_count := max(map(len, rows), default=0):
            has_header = table.find("{*}tr/{*}trPr/{*}tblHeader") is not None
            yield TableBlock([row + [[]] * (column_count - len(row)) for row in rows], has_header)
        yield from embedded_blocks


def _set_list_marker(block: TextBlock, paragraph: Element, style_name: str) -> None:
    """`insert_list_numbers` has put the label of a numbered paragraph in a text element outside any run."""
    label = paragraph.findtext("{*}t")
    numbering_id = get_attribute(paragraph.find("{*}pPr/{*}numPr/{*}numId"))
    if label is None and (numbering_id == "0" or (not numbering_id and "bullet" not in style_name)):
        return
    if label is not None:
        if not re.fullmatch(r"[1-9]\d?\. ", label):
            return
        block.number = int(label.rstrip(". "))
        del block.spans[0]
    block.style = "item"
    style_level = int(style_name[-1]) if style_name[-1:].isdecimal() else 1
    numbering_level = int(get_attribute(paragraph.find("{*}pPr/{*}numPr/{*}ilvl")) or 0) + 1
    block.level = min(max(style_level, numbering_level), MAX_LIST_DEPTH)


def _is_enabled(run: Element, property_name: str) -> bool:
    element = run.find(f"{{*}}rPr/{{*}}{property_name}")
    return element is not None and get_attribute(element) not in ("0", "false", "off")


def _remove_page_numbers(root: Element) -> None:
    """Clear each paragraph that has only a page number and its label, because the PDF has its own."""
    for paragraph in root.iter("{*}p"):
        instructions = [element.text or "" for element in paragraph.iter("{*}instrText")]
        instructions += [get_attribute(element, "instr") for element in paragraph.iter("{*}fldSimple")]
        is_page_number = re.fullmatch(r"\W*(\w+ )?\d*( \w+ \d+| ?/ ?\d+)?\W*", get_text(paragraph))
        if is_page_number and any("PAGE" in instruction for instruction in instructions):
            paragraph[:] = []
