import io
from email.message import EmailMessage

import docx
import pytest
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import ToolError
from desktop_agent.documents.forms import find_labelled_value
from desktop_agent.documents.readers.registry import extract_text
from desktop_agent.documents.text import decode_text
from tests.documents.samples import (
    build_docx,
    build_open_document,
    build_paragraph_xml,
    build_zip,
    read_zip,
    serialize_document,
)


def read_lines(suffix, data):
    return extract_text(io.BytesIO(data), suffix).splitlines()


def test_read_word_text_returns_only_visible_text():
    box = f"<w:txbxContent>{build_paragraph_xml('In a box')}</w:txbxContent>"
    body = (
        "<w:p><w:r><w:t>INV</w:t><w:noBreakHyphen/><w:t/><w:t>7</w:t><w:br/><w:t>Due</w:t><w:tab/></w:r>"
        f"<w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
        "</w:r><w:del><w:r><w:delText>5</w:delText></w:r></w:del><w:ins><w:r><w:t>6</w:t></w:r></w:ins>"
        "<w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom><w:r><w:instrText>PAGE</w:instrText></w:r></w:p>"
    )
    data = build_docx(
        body,
        header1=build_paragraph_xml("Head"),
        header2=build_paragraph_xml("Head"),
        comments=build_paragraph_xml("Why?"),
    )
    assert read_lines(".docx", data) == ["Head", "INV-7", "Due\t6", "In a box", "Why?"]


def test_read_word_text_table_keeps_columns():
    document = docx.Document()
    table = document.add_table(3, 3)
    for row, texts in zip(table.rows, [["Item", "Count", "Price"], ["Tea", "", "4"], ["Sum", "", "4"]], strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    table.cell(1, 0).add_paragraph("green")
    table.cell(2, 0).merge(table.cell(2, 1))
    assert read_lines(".docx", serialize_document(document)) == ["Item\tCount\tPrice", "Tea | green\t\t4", "Sum\t\t4"]


def test_read_word_text_numbered_paragraphs_include_numbers():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate([("upperRoman", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")])
    )
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="14"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{more}</w:num>' for n, more in ((1, ""), (2, again))
    )

    def item(depth, name=1):
        return build_paragraph_xml("x", f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{name}"/></w:numPr>')

    style = '<w:style w:styleId="H"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
    heading = build_paragraph_xml("x", '<w:pStyle w:val="H"/>')
    body = heading + item(1) + item(2) + item(2) + item(1) + heading + item(1) + item(0, 2) + item(0, 2) + item(0, 0)
    assert [
        line.removesuffix(" x") for line in read_lines(".docx", build_docx(body, numbering=numbering, styles=style))
    ] == [*["I.", "I.1", "(a)", "(b)", "I.2", "II.", "II.1", "XIV.", "XV.", "x"]]


def test_read_word_text_accepts_strict_format_and_rejects_corrupt_image():
    strict = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
    xml = read_zip(build_docx(build_paragraph_xml("Hello")))["word/document.xml"]
    xml = xml.replace(b"http://schemas.openxmlformats.org/wordprocessingml/2006/main", strict)
    assert read_lines(".docx", build_zip({"word/document2.xml": xml})) == ["Hello"]
    with pytest.raises(ToolError, match="not a picture"):
        read_lines(".docx", build_zip(read_zip(build_docx("<w:p/>")) | {"word/media/1.png": b""}))


def test_read_slides_text_includes_tables_charts_and_notes():
    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Sales\v2024"
    for cell, text in zip(slide.shapes.add_table(1, 2, 0, 0, 9, 9).table.iter_cells(), ["North", "7"], strict=True):
        cell.text = text
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Units", [3, 4])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, figures)
    slide.notes_slide.notes_text_frame.text = "Smile"
    expected = ["[Slide 1]", "Sales", "2024", "North\t7", "Units", "May\t3", "June\t4", "Smile"]
    assert read_lines(".pptx", serialize_document(deck)) == expected


def test_read_open_document_text_omits_tracked_deletions():
    cells = "".join(f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in ("Rent", "", "900"))
    body = (
        "<text:tracked-changes><text:deletion><text:p>Rent is 700</text:p></text:deletion></text:tracked-changes>"
        "<text:p>Pay<text:note><text:note-citation>1</text:note-citation><text:note-body><text:p>By bank</text:p>"
        "</text:note-body></text:note> <text:span>month</text:span>ly</text:p>"
        f"<table:table><table:table-row>{cells}</table:table-row></table:table>"
    )
    assert read_lines(".odt", build_open_document("text", body)) == ["Pay monthly", "By bank", "Rent\t\t900"]


def test_read_pdf_text_joins_hyphenation_and_includes_form_values():
    data = io.BytesIO()
    page = Canvas(data)
    page.drawString(50, 700, "Notice of termi-")
    page.drawString(50, 686, "nation")
    page.acroForm.textfield(name="f1", tooltip="Tenant", value="Anna Berg", x=50, y=600)
    page.acroForm.textfield(name="f2", x=50, y=500)
    page.save()
    assert read_lines(".pdf", data.getvalue()) == ["Notice of termination", "Tenant: Anna Berg"]


def test_read_html_text_unclosed_tags_returns_all_text():
    assert read_lines(".html", b"<font>a " * 300 + b"<p>The end")[-1] == "The end"


def test_read_mail_text_multipart_includes_all_parts():
    inner, mail = EmailMessage(), EmailMessage()
    inner["Subject"] = "Größe"
    inner.set_content("Zoë's reply", charset="iso-8859-1", cte="quoted-printable")
    mail.set_content("Open in a browser")
    mail.add_alternative("<p>Your parcel comes on Friday between nine and twelve o'clock.</p>", subtype="html")
    mail.add_attachment(
        build_docx(build_paragraph_xml("Total: 5")), "application", "octet-stream", filename="bill.docx"
    )
    mail.add_attachment("Bring your card.", disposition="inline")
    mail.add_attachment(inner)
    assert list(filter(None, read_lines(".eml", bytes(mail)))) == [
        "Attachment: bill.docx",
        "Your parcel comes on Friday between nine and twelve o'clock.",
        "Bring your card.",
        "Subject: Größe",
        "Zoë's reply",
        "[bill.docx]",
        "Total: 5",
    ]


@pytest.mark.parametrize("header", ["", "Content-Type: text/plain; charset=unknown-8bit\n"])
def test_read_mail_text_undeclared_charset_is_detected(header):
    assert read_lines(".eml", f"\ufeffSubject: a\n{header}\nGrüße aus Köln".encode()) == [
        "Subject: a",
        "",
        "Grüße aus Köln",
    ]


def test_read_archive_text_macos_archive_decodes_names():
    data = build_zip({"XXl.txt": "oil", "__MACOSX/._a": b"\0\5"}).replace(b"XX", "Ö".encode())
    assert read_lines(".zip", data) == ["[Öl.txt]", "oil"]


@pytest.mark.parametrize(
    ("text", "label", "value"),
    [
        ("Total: 5\rDate: 6", "Total", 5),
        ("Name:\nDate: 2024-01-31", "Name", None),
        ("Number: A7\tDate: 31 January 2024", "Number", "A7"),
        ("Number: A7 | Date: 31 January 2024", "Date", "2024-01-31"),
        ("Number\tTotal\tDate\nA7\t12.50\t2024-01-31", "Total", 12.5),
        ("Total\t3\t450.00", "Total", "3\t450.00"),
        ("Amount due: 1025.00 EUR", "Amount", 1025),
        ("Amount due: 7\nAmount 9", "Amount", 9),
        ("Invoice total: 7", "Invoice number", None),
        ("**Total:** 5", "Total", 5),
        ("Total\u00a0: 5,50\u00a0€", "Total", 5.5),
        ("合計：1200円", "合計", 1200),
        ("Total: 1" + ",000" * 2000, "Total", "1" + ",000" * 2000),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_value_after_any_layout_returns_value(text, label, value):
    assert find_labelled_value(text, label) == value


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Invoice: 12\nDate: 2024-01-31", "Invoice date"),
        ("Amount due: 7\nAmount paid: 5", "Amount"),
        ("Amount due: 7\nVAT amount: 1", "Amount"),
    ],
)
def test_value_after_ambiguous_label_is_rejected(text, label):
    with pytest.raises(ToolError, match="several values"):
        find_labelled_value(text, label)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("item,cost\ntea,£5\nbun,£12.50\n", "cp1252"), ("name;n\nŁukasz;5\n", "cp1250"), ("имя;сумма\nИван;5", "cp1251")],
)
def test_decoded_short_legacy_encoding_is_detected(text, encoding):
    assert decode_text(text.encode(encoding)) == text
