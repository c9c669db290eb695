"""Paragraphs addressed by index, in Word and text files."""

import docx
import pytest

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.paragraph_edits import ParagraphEdit
from desktop_agent.workspace.document_edits import edit_paragraphs, list_paragraphs
from tests.support.documents import build_run, create_png, load_document, save_paragraphs

EDITS = [
    ParagraphEdit("delete", 0),
    ParagraphEdit("insert_after", 0, "first\nsecond"),
    ParagraphEdit("insert_after", 0, "third"),
    ParagraphEdit("replace", 2, "charge", old="fee"),
    ParagraphEdit("insert_before", 3, "before"),
    ParagraphEdit("replace", 3, "The end"),
]
LINES = ["a fee", "", "a fee", "End"]
EXPECTED_LINES = ["first", "second", "third", "a charge", "before", "The end"]


def save_lines(path):
    document = docx.Document()
    for line in LINES:
        document.add_paragraph(line)
    document.save(path)


@pytest.mark.parametrize("tracked", [False, True])
def test_word_edits_use_indexes_from_before_the_call(workspace, directory, tracked):
    save_lines(directory / "a.docx")
    assert [paragraph.index for paragraph in list_paragraphs(workspace, "a.docx")] == [0, 2, 3]
    edit_paragraphs(workspace, "a.docx", EDITS, tracked=tracked)
    assert [paragraph.text for paragraph in list_paragraphs(workspace, "a.docx")] == EXPECTED_LINES
    body = load_document(workspace, "a.docx").element.body
    assert len(body.xpath(".//w:pPr/w:rPr/w:ins")) == (4 if tracked else 0)
    assert len(body.xpath(".//w:pPr/w:rPr/w:del")) == (1 if tracked else 0)


def test_text_edits_keep_encoding_and_line_endings(workspace, directory):
    (directory / "a.txt").write_bytes("\r\n".join(LINES).encode("utf-16"))
    edit_paragraphs(workspace, "a.txt", EDITS)
    expected = "first\r\nsecond\r\nthird\r\n\r\na charge\r\nbefore\r\nThe end"
    assert workspace.read_bytes("a.txt") == expected.encode("utf-16")


@pytest.mark.parametrize("path", ["a.docx", "a.txt"])
@pytest.mark.parametrize(
    ("edit", "message"),
    [(ParagraphEdit("delete", 4), "no paragraph 4"), (ParagraphEdit("replace", 3, "x", "fee"), "does not contain")],
)
def test_invalid_edit_changes_nothing(workspace, directory, path, edit, message):
    save_lines(directory / "a.docx")
    (directory / "a.txt").write_text("\n".join(LINES))
    with pytest.raises(ToolError, match=message):
        edit_paragraphs(workspace, path, [ParagraphEdit("delete", 0), edit])
    assert not workspace.draft.get_changes()


def test_deleting_only_paragraph_of_cell_or_header_leaves_it_empty(workspace, directory):
    document = docx.Document()
    document.add_table(1, 1).cell(0, 0).text = "Cell"
    document.sections[0].header.paragraphs[0].text = "Header"
    document.save(directory / "a.docx")
    paragraphs = list_paragraphs(workspace, "a.docx")
    assert [paragraph.location for paragraph in paragraphs] == ["table", "header"]
    edit_paragraphs(workspace, "a.docx", [ParagraphEdit("delete", paragraph.index) for paragraph in paragraphs])
    result = load_document(workspace, "a.docx")
    for container in (result.tables[0].cell(0, 0), result.sections[0].header):
        assert [paragraph.text for paragraph in container.paragraphs] == [""]


@pytest.mark.parametrize("edit", [ParagraphEdit("replace", 0, "New"), ParagraphEdit("delete", 0)])
def test_page_break_survives_edit_of_its_paragraph(workspace, directory, edit):
    save_paragraphs(directory / "a.docx", build_run("Old") + "<w:r><w:br w:type='page'/></w:r>", build_run("Next"))
    edit_paragraphs(workspace, "a.docx", [edit])
    paragraph = load_document(workspace, "a.docx").paragraphs[0]
    assert paragraph.text == edit.text
    assert paragraph._p.xpath(".//w:br[@w:type='page']")


def test_deleting_paragraph_with_picture_is_refused(workspace, directory):
    document = docx.Document()
    document.add_paragraph("Logo").add_run().add_picture(create_png())
    document.save(directory / "a.docx")
    with pytest.raises(ToolError, match="picture"):
        edit_paragraphs(workspace, "a.docx", [ParagraphEdit("delete", 0)])
