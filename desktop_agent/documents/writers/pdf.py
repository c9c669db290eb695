"""Writing document content as a PDF with bookmarks and page numbers."""

import io
from collections.abc import Sequence
from html import escape
from typing import Any

from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_CENTER, TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle

from desktop_agent.documents.writers import content, pdf_fonts
from desktop_agent.documents.writers.content import Block, ImageBlock, RuleBlock, Span, TableBlock, TextBlock

_FONT_SCALE = 0.9  # DejaVu Sans is wider than the font of a Word file
_LINE_HEIGHT = 1.4
_INDENT_POINTS = 20
_TABLE_FONT_POINTS = 9
_FRAME_PADDING_POINTS = 6  # fixed by SimpleDocTemplate
_MAX_UNSPLIT_TABLE_ROWS = 20
_ALIGNMENTS: dict[str, Any] = {"left": TA_LEFT, "center": TA_CENTER, "right": TA_RIGHT}


class _Heading(platypus.Paragraph):
    outline_entry: tuple[str, int] | None = None  # title and level


class _Template(platypus.SimpleDocTemplate):
    def __init__(self, output_file: str, page_size: tuple[float, float], title: str) -> None:
        margin = content.MARGIN_POINTS - _FRAME_PADDING_POINTS
        margins: dict[str, Any] = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), margin)
        super().__init__(output_file, pagesize=page_size, title=title, author="", subject="", creator="", **margins)
        self._open_levels: list[int] = []
        self._bookmark_count = 0

    def afterFlowable(self, flowable: platypus.Flowable) -> None:
        if isinstance(flowable, _Heading) and flowable.outline_entry and flowable.outline_entry[0]:
            title, level = flowable.outline_entry
            self._open_levels = [*(other for other in self._open_levels if other < level), level]
            self._bookmark_count += 1
            key = f"heading{self._bookmark_count}"
            self.canv.bookmarkPage(key)
            self.canv.addOutlineEntry(title, key, len(self._open_levels) - 1)


def write_blocks(output_file: str, blocks: Sequence[Block], page_size: Sequence[float]) -> None:
    pdf_fonts.register_fonts()
    width, height = content.orient_page(blocks, page_size)
    area = (width - 2 * content.MARGIN_POINTS, height - 2 * content.MARGIN_POINTS)
    story: list[platypus.Flowable] = []
    for block, next_block in zip(blocks, [*blocks[1:], None], strict=False):
        story += _create_flowables(block, next_block, area)
    template = _Template(output_file, (width, height), content.get_title(blocks))
    template.build(story or [platypus.Spacer(1, 1)], onLaterPages=_draw_page_number)


def _draw_page_number(canvas: Any, template: Any) -> None:
    canvas.setFont(pdf_fonts.SANS, _TABLE_FONT_POINTS)
    canvas.drawCentredString(template.pagesize[0] / 2, content.MARGIN_POINTS / 2, str(template.page))


def _create_flowables(block: Block, next_block: Block | None, area: tuple[float, float]) -> list[platypus.Flowable]:
    match block:
        case TextBlock():
            return [_create_paragraph(block, next_block)]
        case TableBlock():
            return [_create_table(block, area[0]), platypus.Spacer(1, content.PARAGRAPH_GAP_POINTS)]
        case ImageBlock():
            scale = min(1, area[0] / block.width_points, (area[1] - 1) / block.height_points)
            size = (block.width_points * scale, block.height_points * scale)
            image = platypus.Image(io.BytesIO(block.data), *size, hAlign="LEFT")
            return [image, platypus.Spacer(1, content.PARAGRAPH_GAP_POINTS)]
        case RuleBlock():
            color = HexColor(f"#{content.BORDER_COLOR}")
            return [platypus.HRFlowable("100%", 0.5, color=color, spaceAfter=content.PARAGRAPH_GAP_POINTS)]
        case _:
            return [platypus.PageBreak()]


def _create_style(font_points: float, alignment: str, **options: Any) -> ParagraphStyle:
    defaults: dict[str, Any] = {
        "fontName": pdf_fonts.SANS,
        "bulletFontName": pdf_fonts.SANS,
        "bulletFontSize": font_points,
    }
    return ParagraphStyle(
        "text",
        fontSize=font_points,
        leading=font_points * _LINE_HEIGHT,
        alignment=_ALIGNMENTS[alignment],
        allowWidows=0,
        **defaults | options,
    )


def _create_paragraph(block: TextBlock, next_block: Block | None) -> platypus.Paragraph:
    continues_list = block.style == "item" and isinstance(next_block, TextBlock) and next_block.style == "item"
    options: dict[str, Any] = {
        "spaceBefore": block.gap_before_points,
        "spaceAfter": 0 if block.is_continued or continues_list else content.PARAGRAPH_GAP_POINTS,
        "keepWithNext": block.keep_with_next,
    }
    if block.style == "heading":
        color = HexColor(f"#{content.HEADING_COLOR}")
        # Keeping a heading with a long table would move the whole table to a new page.
        keep_with_next = not isinstance(next_block, TableBlock) or len(next_block.rows) <= _MAX_UNSPLIT_TABLE_ROWS
        options |= {"spaceBefore": 14, "spaceAfter": 6, "keepWithNext": keep_with_next, "textColor": color}
        style = _create_style(content.HEADING_POINTS[block.level - 1] * _FONT_SCALE, block.alignment, **options)
        heading = _Heading(f"<b>{_create_markup(block.spans)}</b>", style)
        heading.outline_entry = (block.text, block.level)
        return heading
    marker = None
    markup = _create_markup(block.spans, pdf_fonts.MONO if block.style == "code" else pdf_fonts.SANS)
    if block.style == "item":
        marker = "•" if block.number is None else f"{block.number}."
        options |= {"leftIndent": _INDENT_POINTS * block.level, "bulletIndent": _INDENT_POINTS * (block.level - 1)}
    elif block.style == "quote":
        markup = f"<i>{markup}</i>"
        options["leftIndent"] = _INDENT_POINTS
    elif block.style == "code":
        options["fontName"] = pdf_fonts.MONO
    style = _create_style(content.FONT_POINTS * _FONT_SCALE, block.alignment, **options)
    return platypus.Paragraph(markup or "&nbsp;", style, marker)


def _create_markup(spans: Sequence[Span], family: str = pdf_fonts.SANS) -> str:
    fragments = []
    for span in spans:
        markup = pdf_fonts.create_markup(span.text, pdf_fonts.MONO if span.code else family)
        if span.code:
            markup = f'<font face="{pdf_fonts.MONO}">{markup}</font>'
        if span.bold:
            markup = f"<b>{markup}</b>"
        if span.italic:
            markup = f"<i>{markup}</i>"
        if span.link:
            markup = f'<a href="{escape(span.link)}" color="#{content.LINK_COLOR}"><u>{markup}</u></a>'
        fragments.append(markup)
    return "".join(fragments)


def _create_table(block: TableBlock, width: float) -> platypus.Table:
    styles = [_create_style(_TABLE_FONT_POINTS, alignment) for alignment in block.get_alignments()]
    rows = []
    for row_index, cells in enumerate(block.rows):
        template = "<b>{}</b>" if block.has_header and row_index == 0 else "{}"
        pairs = zip(cells, styles, strict=True)
        rows.append([platypus.Paragraph(template.format(_create_markup(spans)), style) for spans, style in pairs])
    border_color = HexColor(f"#{content.BORDER_COLOR}")
    commands: list[Any] = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LINEABOVE", (0, 0), (-1, 0), 0.5, border_color),
        ("LINEBELOW", (0, 0), (-1, -1), 0.5, border_color),
    ]
    if block.has_header:
        commands.append(("BACKGROUND", (0, 0), (-1, 0), HexColor(f"#{content.HEADER_FILL_COLOR}")))
    widths = block.compute_column_widths(width)
    return platypus.LongTable(rows, widths, style=commands, repeatRows=int(block.has_header), splitInRow=1)
