"""Word 97-2003, RTF and Outlook files, legacy form fields, and attachments."""

import struct
import subprocess
from email.message import EmailMessage

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from desktop_agent import ToolError
from desktop_agent.workspace.bulk_reading import describe_omissions
from desktop_agent.workspace.contents import read_file_text
from tests.support.compound_file import build_compound_file
from tests.support.platforms import require_libreoffice
from tests.support.scans import encode_image, render_page

STRING, BINARY, INTEGER = 0x1F, 0x102, 0x3
MEALS = "".join(f'<w:listEntry w:val="{entry}"/>' for entry in ("Standard", "Vegetarian", "Vegan"))


def read_text(file):
    return read_file_text(file.name, file)


def build_property_storage(properties, header_size):
    """`properties` maps MAPI property identifiers to strings, bytes or integers."""
    streams = {}
    table = bytes(header_size)
    for identifier, value in properties.items():
        if isinstance(value, int):
            table += struct.pack("<HHIQ", INTEGER, identifier, 0, value)
            continue
        value_type, data = (STRING, value.encode("utf-16-le")) if isinstance(value, str) else (BINARY, value)
        streams[f"__substg1.0_{identifier:04X}{value_type:04X}"] = data
        table += struct.pack("<HHIQ", value_type, identifier, 0, len(data))
    return streams | {"__properties_version1.0": table}


@pytest.mark.parametrize("suffix", ["doc", "rtf"])
def test_read_text_libreoffice_export_includes_header_and_table(directory, tmp_path, suffix):
    require_libreoffice()
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    document.add_paragraph("Příliš “quoted” £5 東京")
    for cell, text in zip(document.add_table(2, 2)._cells, ["Item", "Total", "Pen", "3.40"], strict=True):
        cell.text = text
    document.save(directory / "letter.docx")
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--convert-to", suffix]
    subprocess.run([*command, "letter.docx"], cwd=directory, check=True, capture_output=True)
    assert read_text(directory / f"letter.{suffix}") == "Acme Ltd\nPříliš “quoted” £5 東京\nItem\tTotal\nPen\t3.40"


@pytest.mark.parametrize(
    "content",
    [
        rb"{\rtf1\ansi\ansicpg1252 Caf\'e9 rent}",
        b"{\\rtf1\\ansi\\ansicpg1252 Caf\xe9 rent}",
        "<html><body><p>Café rent</p></body></html>".encode(),
        "Café rent".encode(),
    ],
)
def test_read_text_doc_suffix_on_other_format_is_detected(directory, content):
    (directory / "letter.doc").write_bytes(content)
    assert read_text(directory / "letter.doc") == "Café rent"


@pytest.mark.parametrize("name", ["broken.doc", "broken.msg"])
def test_read_text_truncated_compound_file_raises(directory, name):
    (directory / name).write_bytes(build_compound_file({"stream": b"data"})[:600])
    with pytest.raises(ToolError, match=f"{name} could not be read"):
        read_text(directory / name)


def test_read_text_outlook_message_includes_headers_body_and_attachments(directory):
    tree = build_property_storage({0x0037: "Nájem", 0x0E04: "Accounts", 0x1000: "See the\r\nattachment."}, 32)
    attachments = [{0x3705: 1, 0x3707: "rent.txt", 0x3701: b"Rent is 700."}, {0x3705: 5, 0x3001: "Earlier mail"}]
    for index, properties in enumerate(attachments):
        tree[f"__attach_version1.0_#{index:08X}"] = build_property_storage(properties, 8)
    (directory / "mail.msg").write_bytes(build_compound_file(tree))
    text = read_text(directory / "mail.msg")
    assert text.startswith("To: Accounts\nSubject: Nájem\nAttachment: rent.txt\n")
    assert "See the\nattachment.\n\n[rent.txt]\nRent is 700.\n\n[Earlier mail]\n(not read:" in text


def test_read_text_mail_attachments_are_recognized_or_marked(directory):
    message = EmailMessage()
    message.set_content("Receipt attached.")
    scan = encode_image(render_page(["TOTAL\t23.40"], size=(400, 110)), "PNG")
    message.add_attachment(scan, "image", "png", filename="receipt.png")
    message.add_attachment(bytes(range(256)), "application", "octet-stream", filename="plan.dwg")
    (directory / "mail.eml").write_bytes(bytes(message))
    text = read_text(directory / "mail.eml")
    assert "[receipt.png]\nTOTAL\t23.40" in text
    assert describe_omissions(text)


def test_read_text_word_file_with_only_a_scan_is_recognized(directory):
    render_page(["TOTAL\t23.40"], size=(400, 110)).save(directory / "scan.png")
    document = docx.Document()
    document.add_picture(str(directory / "scan.png"))
    document.save(directory / "scan.docx")
    assert read_text(directory / "scan.docx") == "TOTAL\t23.40"


@pytest.mark.parametrize(
    ("field_xml", "expected"),
    [
        ('<w:checkBox><w:default w:val="0"/><w:checked w:val="1"/></w:checkBox>', "☒"),
        ('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>', "☒"),
        ('<w:checkBox><w:default w:val="1"/></w:checkBox>', "☒"),
        ('<w:checkBox><w:default w:val="1"/><w:checked w:val="false"/></w:checkBox>', "☐"),
        (f'<w:ddList><w:result w:val="1"/>{MEALS}</w:ddList>', "Vegetarian"),
        (f'<w:ddList><w:default w:val="2"/>{MEALS}</w:ddList>', "Vegan"),
        (f"<w:ddList>{MEALS}</w:ddList>", "Standard"),
        ('<w:textInput><w:default w:val="unused"/></w:textInput>', ""),
    ],
)
def test_read_text_legacy_form_field_includes_value(directory, field_xml, expected):
    document = docx.Document()
    run_xml = f'<w:fldChar w:fldCharType="begin"><w:ffData><w:enabled/>{field_xml}</w:ffData></w:fldChar>'
    document.add_paragraph("Choice: ")._p.append(parse_xml(f"<w:r {nsdecls('w')}>{run_xml}</w:r>"))
    document.save(directory / "form.docx")
    assert read_text(directory / "form.docx") == f"Choice: {expected}"
