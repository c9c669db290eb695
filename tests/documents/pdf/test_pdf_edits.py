"""Page operations and form filling."""

import io

import pypdf
import pytest
from PIL import Image, ImageChops
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import call
from desktop_agent.core.errors import ToolError
from desktop_agent.workspace.document_edits import save_merged_pdf
from desktop_agent.workspace.form_edits import fill_form, list_form_fields
from desktop_agent.workspace.pdf_edits import PageSelection, render_pdf_page, save_pdf_pages


def create_book(path, prefix="value"):
    """Write three pages. Each has a bookmark, a text field and a link to the next page."""
    canvas = Canvas(str(path), pageCompression=0)
    for number in (1, 2, 3):
        canvas.drawString(72, 760, f"Sheet{number}")
        canvas.bookmarkPage(f"page{number}")
        canvas.addOutlineEntry(f"Chapter {number}", f"page{number}")
        canvas.linkRect("", f"page{number % 3 + 1}", (72, 600, 200, 620))
        canvas.acroForm.textfield(name=f"field{number}", value=f"{prefix}{number}", x=72, y=700)
        canvas.showPage()
    canvas.save()


def create_form(path):
    canvas = Canvas(str(path))
    form = canvas.acroForm
    form.textfield(name="t1", tooltip="Full name", x=72, y=700, width=200, maxlen=20)
    form.checkbox(name="consent", x=72, y=650)
    for offset, value in enumerate(("card", "cash")):
        form.radio(name="payment", value=value, selected=offset == 0, x=72 + 40 * offset, y=600)
    form.choice(name="meal", value="Standard", options=["Standard", "Vegan"], x=72, y=550)
    canvas.showPage()
    canvas.save()


def load_pdf(workspace, path):
    return pypdf.PdfReader(io.BytesIO(workspace.read_bytes(path)))


def read_values(workspace, path):
    return {field.name: field.value for field in list_form_fields(workspace, path)}


def list_link_targets(reader, page):
    links = [item.get_object() for item in page["/Annots"] if item.get_object()["/Subtype"] == "/Link"]
    return [reader.get_page_number(link["/Dest"][0].get_object()) for link in links]


def test_merge_keeps_fields_with_same_name_apart(workspace, directory):
    create_book(directory / "a.pdf", "first")
    create_book(directory / "b.pdf", "second")
    save_merged_pdf(workspace, "both.pdf", ["a.pdf", "b.pdf"])
    reader = load_pdf(workspace, "both.pdf")
    expected = [f"{prefix}{number}" for prefix in ("first", "second") for number in (1, 2, 3)]
    assert [field.value for field in reader.get_fields().values()] == expected
    assert all(value in workspace.read_text("both.pdf") for value in expected)
    assert [reader.get_destination_page_number(item) for item in reader.outline] == list(range(6))
    assert [list_link_targets(reader, page) for page in reader.pages] == [[1], [2], [0], [4], [5], [3]]


def test_reordered_pages_keep_links_and_bookmarks(workspace, directory):
    create_book(directory / "a.pdf")
    save_pdf_pages(workspace, "a.pdf", [PageSelection("a.pdf", [3], 90), PageSelection("a.pdf", [1, 2])])
    reader = load_pdf(workspace, "a.pdf")
    assert [(page.extract_text().strip(), page.rotation) for page in reader.pages] == [
        ("Sheet3", 90),
        ("Sheet1", 0),
        ("Sheet2", 0),
    ]
    assert [list_link_targets(reader, page) for page in reader.pages] == [[1], [2], [0]]
    assert [reader.get_destination_page_number(item) for item in reader.outline] == [1, 2, 0]


def test_unselected_pages_leave_no_trace(workspace, directory):
    create_book(directory / "a.pdf")
    save_pdf_pages(workspace, "b.pdf", [PageSelection("a.pdf", [2])])
    data = workspace.read_bytes("b.pdf")
    assert b"Sheet2" in data
    assert not any(text in data for text in (b"Sheet1", b"Sheet3", b"value1", b"value3"))
    assert read_values(workspace, "b.pdf") == {"field2": "value2"}


def test_repeated_page_has_its_own_rotation(workspace, directory):
    create_book(directory / "a.pdf")
    save_pdf_pages(workspace, "b.pdf", [PageSelection("a.pdf", [1], 90), PageSelection("a.pdf", [1, 1], -90)])
    assert [page.rotation for page in load_pdf(workspace, "b.pdf").pages] == [90, 270, 270]


@pytest.mark.parametrize(
    ("path", "selection", "message"),
    [
        ("b.pdf", PageSelection("a.pdf", [4]), "has 3 pages"),
        ("b.pdf", PageSelection("a.pdf", [0]), "no page 0"),
        ("b.pdf", PageSelection("a.pdf", []), "no pages"),
        ("b.pdf", PageSelection("a.pdf", None, 45), "rotation must be"),
        ("b.pdf", PageSelection("broken.pdf"), "broken.pdf could not be read"),
        ("broken.pdf", PageSelection("a.pdf"), "already exists"),
    ],
)
def test_invalid_selection_is_refused(workspace, directory, path, selection, message):
    create_book(directory / "a.pdf")
    (directory / "broken.pdf").write_text("not a PDF")
    with pytest.raises(ToolError, match=message):
        save_pdf_pages(workspace, path, [selection])


def test_page_tool_parses_ranges(create_agent, directory):
    create_book(directory / "my scan.pdf")
    parts = ["my scan.pdf last-2", "my scan.pdf 1 rotate 180", "my scan.pdf rotate 90"]
    create_agent(call("save_pdf_pages", new_path="b.pdf", parts=parts), "Done.").run("Rearrange it")
    pages = pypdf.PdfReader(directory / "b.pdf").pages
    assert [page.extract_text().strip()[-1] for page in pages] == list("321123")
    assert [page.rotation for page in pages] == [0, 0, 180, 90, 90, 90]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("Full name", "Zoë (A) Müller", {"t1": "Zoë (A) Müller"}),
        ("t1", "Łukasz", {"t1": "Łukasz"}),
        ("consent", True, {"consent": "yes"}),
        ("payment", "Cash", {"payment": "cash"}),
        ("meal", "vegan", {"meal": "Vegan"}),
    ],
)
def test_filled_field_is_stored_and_drawn(workspace, directory, name, value, expected):
    create_form(directory / "form.pdf")
    fill_form(workspace, "form.pdf", "out.pdf", {name: value})
    assert read_values(workspace, "out.pdf") == read_values(workspace, "form.pdf") | expected
    images = []
    for stem in ("form", "out"):
        render_pdf_page(workspace, f"{stem}.pdf", 1, f"{stem}.png", 50)
        images.append(Image.open(io.BytesIO(workspace.read_bytes(f"{stem}.png"))))
    assert ImageChops.difference(*images).getbbox()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"surname": "x"}, "The fields are: t1, consent"),
        ({"meal": "Fish"}, "one of: Standard, Vegan"),
        ({"consent": "perhaps"}, "one of: yes, no"),
        ({"t1": "x" * 21}, "holds 20 characters"),
    ],
)
def test_invalid_form_value_is_refused(workspace, directory, values, message):
    create_form(directory / "form.pdf")
    with pytest.raises(ToolError, match=message):
        fill_form(workspace, "form.pdf", "out.pdf", values)
