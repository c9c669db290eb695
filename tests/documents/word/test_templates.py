"""Placeholders of templates, and fields of Word forms."""

import pytest

from desktop_agent.core.errors import ToolError
from desktop_agent.workspace.document_edits import fill_template, list_paragraphs, list_placeholders
from desktop_agent.workspace.form_edits import fill_form, list_form_fields
from tests.support.documents import build_field, build_run, load_document, read_parts, save_paragraphs


def build_control(properties, text):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{build_run(text)}</w:sdtContent></w:sdt>"


@pytest.mark.parametrize(
    "placeholder",
    [
        build_run("{{") + build_run("first", "<w:b/>") + build_run("_name}}"),
        build_run("[First name]", "<w:b/>"),
        build_run("&lt;first name&gt;", "<w:b/>"),
        build_run("«FirstName»", "<w:b/>"),
        build_field(r' MERGEFIELD "First Name" \* MERGEFORMAT', build_run("Sample", "<w:b/>")),
        f"<w:fldSimple w:instr='MERGEFIELD First_Name'>{build_run('«First_Name»', '<w:b/>')}</w:fldSimple>",
    ],
    ids=["split_braces", "brackets", "angles", "guillemets", "complex_field", "simple_field"],
)
def test_placeholder_is_filled_with_its_format(workspace, directory, placeholder):
    save_paragraphs(directory / "t.docx", build_run("Dear ") + placeholder + build_run(", see [1]."))
    assert len(list_placeholders(workspace, "t.docx")) == 1
    fill_template(workspace, "t.docx", "out.docx", {"First name": "A & B"})
    paragraph = load_document(workspace, "out.docx").paragraphs[0]
    assert paragraph.text == "Dear A & B, see [1]."
    assert [run.text for run in paragraph.runs if run.bold] == ["A & B"]
    assert b"MERGEFIELD" not in read_parts(workspace.read_bytes("out.docx"))["word/document.xml"]


def test_empty_content_control_is_a_placeholder(workspace, directory):
    save_paragraphs(directory / "t.docx", build_control("<w:alias w:val='Client'/><w:showingPlcHdr/>", "Click here."))
    fill_template(workspace, "t.docx", "out.docx", {"client": "Acme"})
    assert [paragraph.text for paragraph in list_paragraphs(workspace, "out.docx")] == ["Acme"]
    assert b"showingPlcHdr" not in read_parts(workspace.read_bytes("out.docx"))["word/document.xml"]


@pytest.mark.parametrize(("template", "output"), [("t.txt", "o.txt"), ("t.docx", "o.docx"), ("t.docx", "o.pdf")])
def test_value_that_looks_like_placeholder_stays_text(workspace, directory, template, output):
    save_paragraphs(directory / "t.docx", build_run("{a} and {b} [Sign here]"))
    (directory / "t.txt").write_text("{a} and {b} [Sign here]")
    fill_template(workspace, template, output, {"a": "{b}", "b": 2})
    assert workspace.read_text(output) == "{b} and 2 [Sign here]"
    assert any("no value" in warning and "Sign here" in warning for warning in workspace.user_warnings)


def test_markup_is_not_a_placeholder(workspace, directory):
    (directory / "t.md").write_text("<p>Dear {{name}},<br></p> [x] done [our site](https://example.org) [Date]")
    assert list_placeholders(workspace, "t.md") == ["name", "Date"]


def test_missing_value_is_refused(workspace, directory):
    save_paragraphs(directory / "t.docx", build_run("{a} {b}"))
    with pytest.raises(ToolError, match=r"Nothing fills \{b\}"):
        fill_template(workspace, "t.docx", "out.docx", {"a": 1})


def test_word_form_fields_are_filled(workspace, directory):
    entries = "<w:listEntry w:val='Standard'/><w:listEntry w:val='Vegan'/>"
    items = "<w:listItem w:displayText='Small' w:value='S'/><w:listItem w:displayText='Large' w:value='L'/>"
    save_paragraphs(
        directory / "form.docx",
        build_run("Name: ") + build_field("FORMTEXT", build_run("  "), "<w:ffData><w:name w:val='Text1'/></w:ffData>"),
        build_run("Consent: ") + build_field("FORMCHECKBOX", "", "<w:ffData><w:checkBox/></w:ffData>"),
        build_run("Meal: ") + build_field("FORMDROPDOWN", "", f"<w:ffData><w:ddList>{entries}</w:ddList></w:ffData>"),
        build_control("<w:alias w:val='Member'/><w14:checkbox><w14:checked w14:val='0'/></w14:checkbox>", "☐"),
        build_control(f"<w:tag w:val='Size'/><w:showingPlcHdr/><w:dropDownList>{items}</w:dropDownList>", "Choose"),
    )
    values = {"name": "A. Sample", "Consent": True, "Meal": "vegan", "Member": "yes", "Size": "Large"}
    fill_form(workspace, "form.docx", "out.docx", values)
    assert {field.name: field.value for field in list_form_fields(workspace, "out.docx")} == {
        "Text1": "A. Sample",
        "Consent": "yes",
        "Meal": "Vegan",
        "Member": "yes",
        "Size": "Large",
    }
    assert "☒" in workspace.read_text("out.docx")
