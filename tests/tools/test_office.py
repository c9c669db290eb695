"""The Word and PDF tools, called by a model."""

import docx
import pypdf
from PIL import Image

from desktop_agent import call
from tests.documents.pdf.test_pdf_edits import create_form
from tests.support.documents import build_run, save_paragraphs


def test_contract_edit_is_tracked(create_agent, directory):
    save_paragraphs(directory / "a.docx", build_run("Due in 30 days"))
    answer = create_agent(call("track_change", path="a.docx", old="30 days", new="60 days"), "Done.").run("Go")
    body = docx.Document(directory / "a.docx").element.body
    assert (body.xpath(".//w:delText/text()"), body.xpath(".//w:ins//w:t/text()")) == (["30"], ["60"])
    assert "tracked changes" in answer


def test_letter_is_written_converted_and_rendered(create_agent, directory):
    calls = [
        call("write_letter", path="a.docx", body="Dear Sir,", subject="Notice"),
        call("convert_document", path="a.docx", new_path="a.pdf"),
        call("save_pdf_pages", new_path="a.png", parts=["a.pdf 1"]),
    ]
    create_agent(calls, "Done.").run("Go")
    assert pypdf.PdfReader(directory / "a.pdf").pages[0].extract_text().split() == ["Notice", "Dear", "Sir,"]
    with Image.open(directory / "a.png") as image:
        assert image.convert("L").getextrema() == (0, 255)


def test_form_and_template_are_listed_and_filled(create_agent, directory):
    create_form(directory / "form.pdf")
    save_paragraphs(directory / "template.docx", build_run("Total: {{sum}}"))
    calls = [
        call("list_form_fields", path="form.pdf"),
        call("fill_form", path="form.pdf", new_path="a.pdf", values={"Full name": "A. Sample", "consent": True}),
        call("fill_form", path="template.docx", new_path="a.docx", values={"sum": 12}),
    ]
    results = [getattr(event, "content", "") for event in create_agent(calls, "Done.").stream("Go")]
    assert any("t1 “Full name” (text)" in result and "meal (Standard / Vegan)" in result for result in results)
    fields = pypdf.PdfReader(directory / "a.pdf").get_fields()
    assert (fields["t1"].value, fields["consent"].value) == ("A. Sample", "/Yes")
    assert docx.Document(directory / "a.docx").paragraphs[0].text == "Total: 12"
