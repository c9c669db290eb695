"""New Word and PDF documents from Markdown, from the parts of a letter, and from other documents."""

import io
import subprocess
import sys

import docx
import pypdf
import pytest

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.writers.letters import Letter
from desktop_agent.workspace.document_edits import convert_document, replace_text, save_document, save_letter
from tests.support.documents import create_png, load_document
from tests.support.platforms import require_libreoffice

REPORT = """# Report
A **bold** [link](https://example.org).

| Item | Amount |
|---|---|
| Rent | 1,200.00 |
Steps:
1. first
2. second

Again:
1. third
   - nested
"""


def load_pdf(workspace, path):
    return pypdf.PdfReader(io.BytesIO(workspace.read_bytes(path)))


def test_markdown_becomes_styles_lists_and_tables(workspace):
    save_document(workspace, "a.docx", REPORT)
    document = load_document(workspace, "a.docx")
    styles = [paragraph.style.name for paragraph in document.paragraphs]
    assert styles == ["Heading 1", "Normal", "Normal", *["List Number"] * 2, "Normal", "List Number", "List Bullet 2"]
    assert [run.text for run in document.paragraphs[1].runs if run.bold] == ["bold"]
    assert document.paragraphs[1].hyperlinks[0].address == "https://example.org"
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == [
        ["Item", "Amount"],
        ["Rent", "1,200.00"],
    ]
    assert document.tables[0].cell(1, 1).paragraphs[0].alignment.name == "RIGHT"
    assert (document.core_properties.title, document.core_properties.author) == ("Report", "")


@pytest.mark.parametrize("path", ["a.docx", "a.pdf"])
@pytest.mark.parametrize(
    "text",
    ["<b>x</b> & <img src='a'/>", "2*3*4 = 24", r"\\server\share", "Sign: ______", "12. May 2027", "東京のオフィス"],
)
def test_literal_text_is_not_interpreted(workspace, path, text):
    save_document(workspace, path, text)
    assert workspace.read_text(path).strip() == text


@pytest.mark.parametrize("text", ["שלום", "ภาษาไทย"])
def test_script_that_pdf_cannot_show_is_refused(workspace, text):
    with pytest.raises(ToolError, match=r"save it as \.docx"):
        save_document(workspace, "a.pdf", text)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not take the region from the environment.")
@pytest.mark.parametrize(("locale", "width"), [("en_US.UTF-8", 612), ("fr_CA", 612), ("en_GB.UTF-8", 595), ("C", 595)])
def test_paper_size_follows_locale(workspace, monkeypatch, locale, width):
    monkeypatch.setenv("LC_ALL", locale)
    save_document(workspace, "a.docx", "x")
    save_document(workspace, "a.pdf", "x")
    assert round(load_document(workspace, "a.docx").sections[0].page_width.pt) == width
    assert round(load_pdf(workspace, "a.pdf").pages[0].mediabox.width) == width


@pytest.mark.parametrize("path", ["a.docx", "a.pdf"])
def test_letter_has_its_parts_in_order(workspace, path):
    save_letter(workspace, path, Letter("Dear Sir,\n\nText.", "From\n1. Floor", "To", "1. May", "Re", "Yours,\nName"))
    expected = ["From", "1. Floor", "To", "1. May", "Re", "Dear Sir,", "Text.", "Yours,", "Name"]
    assert workspace.read_text(path).splitlines() == expected


def test_long_pdf_table_repeats_header_and_has_bookmarks(workspace):
    rows = "".join(f"| row {number} | {number} |\n" for number in range(120))
    save_document(workspace, "a.pdf", f"# Title\n### Costs\n| Item | Amount |\n|-|-|\n{rows}")
    reader = load_pdf(workspace, "a.pdf")
    assert len(reader.pages) > 1
    assert all("Amount" in page.extract_text() for page in reader.pages)
    assert [reader.outline[0].title, reader.outline[1][0].title] == ["Title", "Costs"]


def test_word_to_pdf_keeps_structure_and_pictures(workspace, directory):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Letterhead"
    document.add_heading("Plan")
    document.add_paragraph("Step", "List Number")
    document.add_paragraph().add_run("secret").font.hidden = True
    document.add_table(1, 2).cell(0, 1).text = "Cell"
    document.add_picture(create_png())
    document.save(directory / "a.docx")
    convert_document(workspace, "a.docx", "a.pdf")
    reader = load_pdf(workspace, "a.pdf")
    assert reader.pages[0].extract_text().split() == ["Letterhead", "Plan", "1.", "Step", "Cell"]
    assert len(reader.pages[0].images) == 1


def test_text_to_word_interprets_no_markup(workspace, directory):
    (directory / "a.txt").write_text("# not a heading\n*stars*\n")
    convert_document(workspace, "a.txt", "a.docx")
    assert workspace.read_text("a.docx") == "# not a heading\n*stars*"


def test_libreoffice_renders_numbers_and_tracked_change(workspace, tmp_path):
    require_libreoffice()
    save_document(workspace, "a.docx", REPORT)
    replace_text(workspace, "a.docx", "Rent", "Lease", tracked=True)
    (tmp_path / "a.docx").write_bytes(workspace.read_bytes("a.docx"))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "a.docx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    text = "".join(pypdf.PdfReader(tmp_path / "a.pdf").pages[0].extract_text().split())
    assert all(expected in text for expected in ("RentLease", "1.first2.second", "1.third"))
