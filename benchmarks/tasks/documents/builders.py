"""Builders of PDFs, Word files, workbooks, scans and photos. They require the DejaVu fonts.

Builders take blocks: a string is a paragraph, a string with the prefix "# " is a heading, a list of rows is a table,
and PAGE_BREAK starts a new page. A letterhead is a string whose first line is the name of the sender.
"""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import cache
from io import BytesIO
from random import Random
from xml.sax.saxutils import escape

import docx
import openpyxl
import pptx
import pypdfium2
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Pt
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from PIL import ExifTags, Image, ImageChops, ImageDraw, ImageFilter, ImageFont
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Spacer, Table

type Row = Sequence[object]
type Block = str | Sequence[Row]
type Sheets = dict[str, list[Row]]
PAGE_BREAK = "\f"
PDF_LAYOUTS = [
    ("Helvetica", "Helvetica-Bold", "#1f3a5f"),
    ("Times-Roman", "Times-Bold", "#5a1f1f"),
    ("DejaVuSans", "DejaVuSans-Bold", "#1f5f3a"),
    ("Courier", "Courier-Bold", "#222222"),
    ("DejaVuSerif", "DejaVuSerif-Bold", "#4a2f6f"),
]
DATE_FORMATS = [
    "{0.day} {0:%B %Y}",
    "{0:%d/%m/%Y}",
    "{0:%d-%b-%Y}",
    "{0:%B} {0.day}, {0.year}",
    "{0:%d.%m.%y}",
    "{0:%Y-%m-%d}",
]
SPANISH_MONTHS = [
    "enero",
    "febrero",
    "marzo",
    "abril",
    "mayo",
    "junio",
    "julio",
    "agosto",
    "septiembre",
    "octubre",
    "noviembre",
    "diciembre",
]


def format_date(value: date, format_index: int = 0) -> str:
    return DATE_FORMATS[format_index % len(DATE_FORMATS)].format(value)


def format_pounds(amount: float) -> str:
    return f"£{amount:,.2f}"


def format_euros(amount: float) -> str:
    """Format `amount` with a decimal comma and a period as the thousands separator."""
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


def serialize_document(document, **options) -> bytes:
    buffer = BytesIO()
    document.save(buffer, **options)
    return buffer.getvalue()


@cache
def register_fonts() -> None:
    for name in ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSerif-Bold"):
        pdfmetrics.registerFont(TTFont(name, ImageFont.truetype(f"{name}.ttf").path))


def build_pdf(letterhead: str, *blocks: Block, layout: int = 0, font_size: float = 10.5) -> bytes:
    """Build an A4 PDF; `layout` selects the fonts, the letterhead position and the table style."""
    register_fonts()
    layout %= len(PDF_LAYOUTS)
    font, bold_font, color_code = PDF_LAYOUTS[layout]
    color, (width, height) = colors.HexColor(color_code), A4
    sender, *address_lines = letterhead.split("\n")
    body_style = ParagraphStyle("body", fontName=font, fontSize=font_size, leading=font_size * 1.45, spaceAfter=9)
    heading_style = ParagraphStyle(
        "heading",
        body_style,
        fontName=bold_font,
        fontSize=font_size + 2,
        textColor=color,
        spaceBefore=8,
        keepWithNext=True,
    )

    def draw_letterhead(canvas: Canvas, template: SimpleDocTemplate) -> None:
        canvas.setFillColor(color)
        if layout == 0:
            canvas.rect(0, height - 92, width, 92, stroke=0, fill=1)
            canvas.setFillColor(colors.white)
        else:
            canvas.line(56, height - 92, width - 56, height - 92)
        draw_text, x = {
            1: (canvas.drawCentredString, width / 2),
            2: (canvas.drawRightString, width - 56),
            4: (canvas.drawCentredString, width / 2),
        }.get(layout, (canvas.drawString, 56))
        canvas.setFont(bold_font, 17)
        draw_text(x, height - 48, sender)
        canvas.setFont(font, 9)
        for index, line in enumerate(address_lines):
            draw_text(x, height - 66 - 12 * index, line)
        canvas.setFillColor(colors.gray)
        canvas.drawRightString(width - 56, 34, f"- {template.page} -")

    def build_paragraph(text: object, style: ParagraphStyle = body_style) -> Paragraph:
        return Paragraph(escape(str(text)).replace("\n", "<br/>"), style)

    table_style = [
        [("LINEBELOW", (0, 0), (-1, -1), 0.4, colors.lightgrey)],
        [("GRID", (0, 0), (-1, -1), 0.5, colors.gray)],
        [("ROWBACKGROUNDS", (0, 0), (-1, -1), [colors.whitesmoke, colors.white])],
        [],
        [("BOX", (0, 0), (-1, -1), 0.8, color)],
    ][layout]
    flowables = []
    for block in blocks:
        if not isinstance(block, str):
            cells = [[build_paragraph(value) for value in row] for row in block]
            flowables += [Table(cells, style=[("VALIGN", (0, 0), (-1, -1), "TOP"), *table_style]), Spacer(0, 12)]
        elif block == PAGE_BREAK:
            flowables.append(PageBreak())
        else:
            flowables.append(
                build_paragraph(block[2:], heading_style) if block.startswith("# ") else build_paragraph(block)
            )
    buffer = BytesIO()
    template = SimpleDocTemplate(buffer, pagesize=A4, topMargin=108, leftMargin=52, rightMargin=52, invariant=True)
    template.build(flowables, onFirstPage=draw_letterhead, onLaterPages=draw_letterhead)
    return buffer.getvalue()


def build_docx(letterhead: str, *blocks: Block, layout: int = 0, footer: str = "") -> bytes:
    """Build a Word file with `letterhead` in the page header; text between pairs of ** is a bold run."""
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    font = document.styles["Normal"].font
    font.name, font.size = ["Calibri", "Times New Roman", "Arial"][layout % 3], Pt(11)
    header = document.sections[0].header.paragraphs[0]
    header.alignment = [WD_ALIGN_PARAGRAPH.LEFT, WD_ALIGN_PARAGRAPH.CENTER, WD_ALIGN_PARAGRAPH.RIGHT][layout % 3]
    sender, separator, address = letterhead.partition("\n")
    header.add_run(sender).bold = True
    header.add_run(separator + address)
    document.sections[0].footer.paragraphs[0].text = footer
    for block in blocks:
        if not isinstance(block, str):
            table = document.add_table(0, len(block[0]), "Table Grid")
            for row in block:
                for cell, value in zip(table.add_row().cells, row, strict=True):
                    cell.text = str(value)
        elif block == PAGE_BREAK:
            document.add_page_break()
        elif block.startswith("# "):
            document.add_heading(block[2:], 2)
        else:
            paragraph = document.add_paragraph()
            for index, text in enumerate(block.split("**")):
                paragraph.add_run(text).bold = bool(index % 2) or None
    return serialize_document(document)


def build_workbook(sheets: Sheets, title: str = "") -> bytes:
    """Build a workbook; a non-empty `title` adds a title row and an empty row above each header row."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in [[title], [], *rows] if title else rows:
            sheet.append(list(row))
        sheet["A1"].font = Font(bold=True, size=13)
        for cell in sheet[3 if title else 1]:
            cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor="DDE6F0")
            sheet.column_dimensions[get_column_letter(cell.column)].width = 22
        for row in sheet.iter_rows():
            for cell in row:
                if isinstance(cell.value, date):
                    cell.number_format = "DD/MM/YYYY"
                elif isinstance(cell.value, float):
                    cell.number_format = "#,##0.00"
    return serialize_document(workbook)


def build_csv(rows: Iterable[Row]) -> bytes:
    """Build a CSV file with a byte order mark and CRLF line endings; values must not contain commas."""
    return "".join(",".join(map(str, row)) + "\r\n" for row in rows).encode("utf-8-sig")


def build_presentation(*slides: tuple[str, str]) -> bytes:
    presentation = pptx.Presentation()
    presentation.core_properties.last_modified_by = presentation.core_properties.comments = ""
    for title, body in slides:
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    return serialize_document(presentation)


def add_noise(rng: Random, image: Image.Image, amplitude: int) -> Image.Image:
    noise = Image.frombytes("L", image.size, rng.randbytes(image.width * image.height))
    return ImageChops.subtract(image, noise.point(lambda value: value * amplitude // 255).convert(image.mode))


def build_scan(rng: Random, pdf_data: bytes) -> bytes:
    """Convert `pdf_data` to an image-only PDF at 150 dpi with skew and noise."""
    buffer = BytesIO()
    canvas = Canvas(buffer, pagesize=A4, invariant=True)
    with pypdfium2.PdfDocument(pdf_data) as source:
        for page in source:
            image = page.render(scale=150 / 72).to_pil().convert("L")
            image = add_noise(rng, image.rotate(rng.uniform(-1.2, 1.2), Image.Resampling.BICUBIC, fillcolor=255), 16)
            canvas.drawImage(ImageReader(BytesIO(serialize_document(image, format="JPEG", quality=60))), 0, 0, *A4)
            canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def build_text_photo(rng: Random, text: str, font_name: str = "DejaVuSansMono.ttf") -> bytes:
    """Build a JPEG of `text` printed on paper, with rotation, a brightness gradient, blur and noise."""
    font, text_lines = ImageFont.truetype(font_name, 30), text.split("\n")
    page = Image.new("RGB", (int(max(map(font.getlength, text_lines))) + 120, 44 * len(text_lines) + 140), "#f7f4ea")
    for index, line in enumerate(text_lines):
        ImageDraw.Draw(page).text((60, 70 + 44 * index), line, font=font, fill="#26262c")
    image = Image.new("RGB", (page.width + 220, page.height + 220), "#7a5c40")
    image.paste(page, (110, 110))
    image = image.rotate(rng.uniform(-2.5, 2.5), Image.Resampling.BICUBIC, fillcolor="#7a5c40")
    gradient = Image.linear_gradient("L").resize(image.size).point(lambda value: value // 6).convert("RGB")
    image = ImageChops.subtract(image, gradient).filter(ImageFilter.GaussianBlur(0.7))
    return serialize_document(add_noise(rng, image, 14), format="JPEG", quality=75)


def build_photo(rng: Random, capture_time: datetime | None = None, edit_time: datetime | None = None) -> bytes:
    """Build a JPEG; `capture_time` sets EXIF DateTimeOriginal, and `edit_time` overrides EXIF DateTime."""
    image = Image.new("RGB", (640, 480), (rng.randint(110, 170), rng.randint(170, 210), 235))
    for y in (220, 300, 380):
        points = [(x, y + rng.randint(-45, 45)) for x in range(0, 641, 80)]
        ImageDraw.Draw(image).polygon([*points, (640, 480), (0, 480)], (rng.randint(40, 110), rng.randint(90, 160), 60))
    exif = Image.Exif()
    if capture_time:
        exif[ExifTags.Base.Model] = "Compact 200"
        exif[ExifTags.Base.DateTime] = f"{edit_time or capture_time:%Y:%m:%d %H:%M:%S}"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{capture_time:%Y:%m:%d %H:%M:%S}"
    return serialize_document(image, format="JPEG", exif=exif)
