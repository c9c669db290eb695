"""Text replacement in Word and PowerPoint files."""

import io
import random
import unicodedata

import docx
import pptx
import pytest
from docx.oxml import OxmlElement

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.word.package import Package
from desktop_agent.documents.editors.word.replacement import Replacer
from desktop_agent.documents.editors.word.runs import get_text
from desktop_agent.documents.editors.word.tracking import Tracker
from desktop_agent.workspace.document_edits import replace_text
from tests.support.documents import (
    add_link,
    add_paragraph_xml,
    build_field,
    build_run,
    load_document,
    read_parts,
    save_paragraphs,
)

BOLD = "<w:b/>"
ITALIC = "<w:i/>"


def list_runs(paragraph):
    return [(run.text, bool(run.bold), bool(run.italic)) for run in paragraph.runs if run.text]


def read_rejected_text(paragraph):
    """Return the text of a paragraph element with all tracked changes rejected."""
    names = {"tab": "\t", "br": "\n"}
    elements = paragraph.xpath(".//*[local-name()='r'][not(ancestor::*[local-name()='ins'])]/*[local-name()!='rPr']")
    return "".join(names.get(element.tag.rpartition("}")[2]) or element.text or "" for element in elements)


def test_match_across_runs_keeps_each_format(workspace, directory):
    save_paragraphs(directory / "a.docx", build_run("Pay ") + build_run("500", BOLD) + build_run(" by May", ITALIC))
    replace_text(workspace, "a.docx", "Pay 500 by May", "Pay 1,250 by June")
    runs = list_runs(load_document(workspace, "a.docx").paragraphs[0])
    assert runs == [("Pay ", False, False), ("1,250", True, False), (" by June", False, True)]


@pytest.mark.parametrize("tracked", [False, True])
def test_random_replacements_match_string_replacement(directory, tracked):
    docx.Document().save(directory / "a.docx")
    package = Package(str(directory / "a.docx"))
    tracker = Tracker(package) if tracked else None
    generator = random.Random(7)
    document = docx.Document()

    def generate_text(min_length):
        return "".join(generator.choices("aab 1\t\n", k=generator.randint(min_length, 6)))

    for _ in range(600):
        paragraph = document.add_paragraph()
        for _ in range(4):
            paragraph.add_run(generate_text(1)).bold = generator.random() < 0.5
        original = expected = paragraph.text
        for _ in range(2):
            start = generator.randrange(len(expected) or 1)
            old = expected[start : start + generator.randint(1, 8)] or "a"
            new = generate_text(0)
            Replacer(package, old, new, tracker).replace_in_paragraph(paragraph._p)
            expected = expected.replace(old, new)
            assert get_text(paragraph._p) == expected
        assert not paragraph._p.xpath(".//w:t[contains(., '\n') or contains(., '\t')] | .//w:ins//w:ins")
        assert read_rejected_text(paragraph._p) == (original if tracked else expected)


def test_replacement_reaches_every_part_and_leaves_others_identical(workspace, directory):
    document = docx.Document()
    document.add_comment(document.add_paragraph("Meier is well.").runs, text="Ask Meier again")
    document.add_table(1, 1).cell(0, 0).text = "Meier"
    document.sections[0].header.paragraphs[0].text = "File of Meier"
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    box = f"<w:txbxContent><w:p>{build_run('Meier')}</w:p></w:txbxContent>"
    alternatives = f"<mc:Choice Requires='v'>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    add_paragraph_xml(document, f"<w:r><mc:AlternateContent>{alternatives}</mc:AlternateContent></w:r>")
    document.save(directory / "a.docx")

    assert replace_text(workspace, "a.docx", "Meier", "Anonymous") == 5

    before = read_parts((directory / "a.docx").read_bytes())
    after = read_parts(workspace.read_bytes("a.docx"))
    assert list(after) == list(before)
    changed_parts = {name for name in before if before[name] != after[name]}
    assert changed_parts == {"word/document.xml", "word/comments.xml", "word/header1.xml"}
    assert not any(b"Meier" in data for data in after.values())


def test_text_that_remains_in_metadata_is_reported(workspace, directory):
    document = docx.Document()
    document.core_properties.title = "Report on Meier"
    add_paragraph_xml(document, build_run("Meier") + "<w:del><w:r><w:delText>Dr Meier</w:delText></w:r></w:del>")
    add_link(document, "profile", "https://example.org/Meier")
    document.save(directory / "a.docx")
    replace_text(workspace, "a.docx", "Meier", "Anonymous")
    (warning,) = workspace.user_warnings
    assert all(location in warning for location in ("tracked change", "target of a link", "document properties"))
    assert load_document(workspace, "a.docx").paragraphs[1].hyperlinks[0].address == "https://example.org/Meier"


@pytest.mark.parametrize(
    ("text", "old", "new", "expected_text"),
    [
        ("billing@old.example", "billing@old.example", "billing@new.example", "billing@new.example"),
        ("billing@old.example", "old", "new", "billing@new.example"),
        ("Write to us", "old.example", "new.example", "Write to us"),
    ],
)
def test_link_target_follows_replaced_address(workspace, directory, text, old, new, expected_text):
    document = docx.Document()
    add_link(document, text, "mailto:billing@old.example")
    document.save(directory / "a.docx")
    assert replace_text(workspace, "a.docx", old, new) == 1
    (link,) = load_document(workspace, "a.docx").paragraphs[0].hyperlinks
    assert (link.text, link.address) == (expected_text, "mailto:billing@new.example")


def test_hyperlink_field_follows_replaced_address(workspace, directory):
    save_paragraphs(directory / "a.docx", build_field('HYPERLINK "https://old.example/a"', build_run("old.example")))
    replace_text(workspace, "a.docx", "old.example", "new.example")
    assert b"old.example" not in read_parts(workspace.read_bytes("a.docx"))["word/document.xml"]


def test_bound_content_control_updates_its_data(workspace, directory):
    document = docx.Document()
    document.core_properties.title = "Draft plan"
    binding = (
        "<w:dataBinding w:prefixMappings=\"xmlns:dc='http://purl.org/dc/elements/1.1/'\" w:xpath='/*[1]/dc:title[1]'/>"
    )
    add_paragraph_xml(
        document, f"<w:sdt><w:sdtPr>{binding}</w:sdtPr><w:sdtContent>{build_run('Draft plan')}</w:sdtContent></w:sdt>"
    )
    document.save(directory / "a.docx")
    replace_text(workspace, "a.docx", "Draft", "Final")
    assert load_document(workspace, "a.docx").core_properties.title == "Final plan"


@pytest.mark.parametrize(
    ("stored", "old", "new", "expected"),
    [
        ("It’s 5\u00a0km", "It's 5 km", "It's 6 km", "It’s 6\u00a0km"),
        (unicodedata.normalize("NFD", "Müller"), "Müller", "Meier", "Meier"),
        ("ADDRESS", "ADDRESS", "1 High Street\r\nLondon\x00", "1 High Street\nLondon"),
    ],
)
def test_typographic_variants_and_control_characters_are_handled(workspace, directory, stored, old, new, expected):
    save_paragraphs(directory / "a.docx", build_run(stored))
    replace_text(workspace, "a.docx", old, new)
    assert load_document(workspace, "a.docx").paragraphs[0].text == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("one\nItem two", "1\nItem 2", ["Item 1", "Item 2", "Item three"]),
        ("Item one\nItem two\nItem three", "Item one\nItem three", ["Item one", "Item three"]),
        ("Item two", "Item two\nExtra", ["Item one", "Item two", "Extra", "Item three"]),
        ("Item two\n", "", ["Item one", "Item three"]),
    ],
)
def test_lines_of_a_list_are_paragraphs(workspace, directory, old, new, expected):
    document = docx.Document()
    for text in ("Item one", "Item two", "Item three"):
        document.add_paragraph(text, "List Bullet")
    document.save(directory / "a.docx")
    assert replace_text(workspace, "a.docx", old, new) == 1
    paragraphs = load_document(workspace, "a.docx").paragraphs
    assert [(paragraph.text, paragraph.style.name) for paragraph in paragraphs] == [
        (text, "List Bullet") for text in expected
    ]


def test_ambiguous_match_leaves_draft_unchanged(workspace, directory):
    save_paragraphs(directory / "a.docx", build_run("fee, fee"))
    with pytest.raises(ToolError, match="2 times"):
        replace_text(workspace, "a.docx", "fee", "charge", only_one=True)
    assert not workspace.draft.get_changes()


@pytest.mark.parametrize("is_enabled_in_document", [False, True])
def test_tracked_change_marks_one_phrase(workspace, directory, is_enabled_in_document):
    document = docx.Document()
    document.add_paragraph("Payment is due in thirty working days.")
    if is_enabled_in_document:
        document.settings.element.append(OxmlElement("w:trackRevisions"))
    document.save(directory / "a.docx")
    tracked = not is_enabled_in_document
    replace_text(workspace, "a.docx", "in thirty working days", "in sixty calendar days", tracked=tracked)
    body = load_document(workspace, "a.docx").element.body
    assert "".join(body.xpath(".//w:del//w:delText/text()")) == "thirty working"
    assert body.xpath(".//w:ins//w:t/text()") == ["sixty calendar"]
    assert "tracked changes" in next(iter(workspace.user_warnings))


def test_slide_replacement_keeps_format_and_breaks_line(workspace, directory):
    presentation = pptx.Presentation()
    paragraph = presentation.slides.add_slide(presentation.slide_layouts[0]).shapes.title.text_frame.paragraphs[0]
    paragraph.add_run().text = "Plan "
    year = paragraph.add_run()
    year.text = "2026"
    year.font.bold = True
    presentation.save(directory / "a.pptx")
    replace_text(workspace, "a.pptx", "Plan 2026", "Plan 2027\nDraft")
    title = pptx.Presentation(io.BytesIO(workspace.read_bytes("a.pptx"))).slides[0].shapes.title
    assert title.text == "Plan 2027\vDraft"
    assert [run.font.bold for run in title.text_frame.paragraphs[0].runs] == [None, True, True]
