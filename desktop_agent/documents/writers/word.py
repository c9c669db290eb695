"""Writing document content as a Word file with named styles, real lists and tables."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Pt, RGBColor

from desktop_agent.documents.writers import content
from desktop_agent.documents.writers.content import Block, ImageBlock, RuleBlock, Span, TableBlock, TextBlock

_FONT = "Calibri"
_CODE_FONT = "Consolas"
_MAX_PROPERTY_LENGTH = 255
_ALIGNMENTS = {"center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}
_BORDERS = "".join(
    f'<w:{side} w:val="single" w:sz="4" w:space="0" w:color="{content.BORDER_COLOR}"/>'
    for side in ("top", "bottom", "insideH")
)
_TABLE_STYLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="ReportTable">
<w:name w:val="Report Table"/><w:basedOn w:val="TableNormal"/>
<w:tblPr><w:tblBorders>{_BORDERS}</w:tblBorders></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr>
<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="{content.HEADER_FILL_COLOR}"/></w:tcPr></w:tblStylePr></w:style>"""


def write_blocks(output_file: str, blocks: Sequence[Block], page_size: Sequence[float]) -> None:
    writer = _WordWriter(content.orient_page(blocks, page_size))
    for block in blocks:
        writer.add_block(block)
    writer.add_page_numbers()
    writer.save(output_file, content.get_title(blocks))


class _WordWriter:
    def __init__(self, page_size: tuple[float, float]) -> None:
        self._document: Any = docx.Document()
        self._text_width = page_size[0] - 2 * content.MARGIN_POINTS
        self._numbered_lists: dict[int, tuple[int, int]] = {}  # level -> numbering id and last number
        self._follows_table = False
        section = self._document.sections[0]
        section.page_width, section.page_height = map(Pt, page_size)
        section.orientation = WD_ORIENT.LANDSCAPE if page_size[0] > page_size[1] else WD_ORIENT.PORTRAIT
        for side in ("left", "right", "top", "bottom"):
            setattr(section, f"{side}_margin", Pt(content.MARGIN_POINTS))
        _define_styles(self._document.styles)
        # python-docx searches all styles for each lookup by name.
        self._style_ids = {style.name: style.style_id for style in self._document.styles}

    def add_block(self, block: Block) -> None:
        match block:
            case TextBlock():
                self._add_text(block)
            case TableBlock():
                self._add_table(block)
            case ImageBlock():
                self._document.add_picture(io.BytesIO(block.data), Pt(min(block.width_points, self._text_width)))
            case RuleBlock():
                border = f'<w:bottom w:val="single" w:sz="4" w:space="1" w:color="{content.BORDER_COLOR}"/>'
                self._document.add_paragraph()._p.get_or_add_pPr().append(_parse_element("pBdr", border))
            case _:
                self._document.add_page_break()
        self._follows_table = isinstance(block, TableBlock)

    def add_page_numbers(self) -> None:
        section = self._document.sections[0]
        section.different_first_page_header_footer = True
        paragraph = section.footer.paragraphs[0]
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        paragraph._p.append(_parse_element("fldSimple", "<w:r><w:t/></w:r>", 'w:instr="PAGE"'))

    def save(self, output_file: str, title: str) -> None:
        properties = self._document.core_properties
        properties.title = title[:_MAX_PROPERTY_LENGTH]
        properties.author = ""
        properties.comments = ""
        properties.created = datetime.now(UTC)
        properties.modified = properties.created
        for setting in self._document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
            setting.set(qn("w:val"), "15")  # or Word opens the file in Compatibility Mode
        relationships = self._document.part.package.rels
        for key in [key for key, value in relationships.items() if value.reltype == RELATIONSHIP_TYPE.THUMBNAIL]:
            del relationships[key]  # a thumbnail of the library's template
        self._document.save(output_file)

    def _add_text(self, block: TextBlock) -> None:
        paragraph = self._document.add_paragraph()
        if (style_name := _get_style_name(block)) != "Normal":
            paragraph._p.style = self._style_ids[style_name]
        if block.style == "item" and block.number is not None:
            numbering = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val = 0
            numbering.get_or_add_numId().val = self._get_numbering_id(block.level, block.number)
        if block.alignment in _ALIGNMENTS:
            paragraph.alignment = _ALIGNMENTS[block.alignment]
        if block.gap_before_points:
            paragraph.paragraph_format.space_before = Pt(block.gap_before_points)
        elif self._follows_table and block.style != "heading":
            paragraph.paragraph_format.space_before = Pt(content.PARAGRAPH_GAP_POINTS)
        if block.keep_with_next:
            paragraph.paragraph_format.keep_with_next = True
        self._add_spans(paragraph, block.spans)

    def _get_numbering_id(self, level: int, number: int) -> int:
        """Continue the list at `level` if `number` is its next number, and start a new list otherwise."""
        numbering_id, last_number = self._numbered_lists.get(level, (0, number))
        if number != last_number + 1:
            numbering = self._document.part.numbering_part.element
            style = self._document.styles[_get_list_style_name("List Number", level)]
            definition = numbering.num_having_numId(style.element.pPr.numPr.numId.val)
            instance = numbering.add_num(definition.abstractNumId.val)
            instance.add_lvlOverride(0).add_startOverride(number)
            numbering_id = instance.numId
        self._numbered_lists[level] = (numbering_id, number)
        return int(numbering_id)

    def _add_spans(self, paragraph: Any, spans: Sequence[Span]) -> None:
        for span in spans:
            run = paragraph.add_run(span.text)
            if span.bold:
                run.bold = True
            if span.italic:
                run.italic = True
            if span.code:
                run.font.name = _CODE_FONT
            if span.link:
                run._r.style = self._style_ids["Hyperlink"]
                link = _parse_element("hyperlink")
                link.set(qn("r:id"), paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True))
                paragraph._p.append(link)
                link.append(run._r)

    def _add_table(self, block: TableBlock) -> None:
        if self._follows_table:
            self._document.add_paragraph()  # Word joins adjacent tables
        widths = block.compute_column_widths(self._text_width)
        alignments = block.get_alignments()
        table = self._document.add_table(0, len(widths), "Report Table")
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Pt(width)
        for cells in block.rows:
            row = table.add_row()
            row._tr.get_or_add_trPr().append(_parse_element("cantSplit"))
            for cell, spans, alignment in zip(row.cells, cells, alignments, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = self._style_ids["Table Text"]
                paragraph.alignment = _ALIGNMENTS.get(alignment)
                self._add_spans(paragraph, spans)
        if block.has_header:
            table.rows[0]._tr.trPr.append(_parse_element("tblHeader"))
        else:
            look = table._tbl.tblPr.find(qn("w:tblLook"))
            look.attrib.update({qn("w:firstRow"): "0", qn("w:val"): "0480"})


def _parse_element(name: str, children: str = "", attributes: str = "") -> Any:
    return parse_xml(f"<w:{name} {nsdecls('w', 'r')} {attributes}>{children}</w:{name}>")


def _get_list_style_name(base_name: str, level: int) -> str:
    return base_name if level == 1 else f"{base_name} {level}"


def _get_style_name(block: TextBlock) -> str:
    match block.style:
        case "heading":
            return f"Heading {block.level}"
        case "item":
            return _get_list_style_name("List Bullet" if block.number is None else "List Number", block.level)
        case "body":
            return "Compact" if block.is_continued else "Normal"
        case _:
            return block.style.capitalize()


def _define_styles(styles: Any) -> None:
    normal = styles["Normal"]
    normal.font.name = _FONT
    normal.font.size = Pt(content.FONT_POINTS)
    normal.paragraph_format.space_after = Pt(content.PARAGRAPH_GAP_POINTS)
    normal.paragraph_format.line_spacing = 1.1
    normal.paragraph_format.widow_control = True
    for level, size in enumerate(content.HEADING_POINTS, start=1):
        heading = styles[f"Heading {level}"]
        heading.font.size = Pt(size)
        heading.font.bold = True
        heading.font.color.rgb = RGBColor.from_string(content.HEADING_COLOR)
        heading.paragraph_format.space_before = Pt(14)
        heading.paragraph_format.space_after = Pt(6)
    for name, (space_before, space_after) in {"Compact": (0, 0), "Table Text": (3, 3), "Code": (0, 0)}.items():
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = normal
        style.paragraph_format.space_before = Pt(space_before)
        style.paragraph_format.space_after = Pt(space_after)
    styles["Table Text"].font.size = Pt(10)
    code = styles["Code"]
    code.font.name = _CODE_FONT
    code.font.size = Pt(9.5)
    code.paragraph_format.space_after = Pt(content.PARAGRAPH_GAP_POINTS)
    code.element.pPr.append(_parse_element("contextualSpacing"))
    styles["Quote"].paragraph_format.left_indent = Pt(24)
    link = styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER, builtin=True)
    link.font.color.rgb = RGBColor.from_string(content.LINK_COLOR)
    link.font.underline = True
    styles.element.append(parse_xml(_TABLE_STYLE))
