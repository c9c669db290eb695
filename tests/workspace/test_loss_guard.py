"""The guard behind every writer: content that the user did not ask to remove is restored, or the step is refused."""

import io
import zipfile

import docx
import openpyxl
import pypdf
import pytest
import xlsxwriter

from desktop_agent import ToolResultEvent, call
from desktop_agent.core.errors import ToolError
from desktop_agent.workspace.document_edits import replace_text
from desktop_agent.workspace.loss_guard import guard_documents
from tests.documents.pdf.test_pdf_edits import create_book
from tests.support.documents import add_link, create_png, create_workspace, read_parts
from tests.support.trees import ScriptedApprover, python, shell

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")
WORKBOOK_FEATURES = {
    "shape or text box": lambda sheet: sheet.insert_textbox("F2", "Payment terms"),
    "sparkline": lambda sheet: sheet.add_sparkline("E2", {"range": "B2:C2"}),
    "check box": lambda sheet: sheet.insert_checkbox("E2", True),
    "button or control": lambda sheet: sheet.insert_button("F2", {"caption": "Run"}),
    "protected range": lambda sheet: sheet.unprotect_range("B2:C2"),
    "header or footer picture": lambda sheet: sheet.set_header(
        "&L&G", {"image_left": "logo.png", "image_data_left": create_png()}
    ),
}
RESTYLE_SNIPPET = """import openpyxl
book = openpyxl.load_workbook('a.xlsx')
book.active['A1'].font = openpyxl.styles.Font(bold=True)
book.save('a.xlsx')
open('log.txt', 'w').write('done')"""


def create_workbook(path, add_feature=lambda sheet: None):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet("Jan")
        sheet.write_row("A1", ["item", "qty", "price", "cost"])
        sheet.write_row("A2", ["pen", 2, 3])
        sheet.write_formula("D2", "=B2*C2", None, 6)
        add_feature(sheet)
        workbook.add_worksheet("Feb").write("A1", "rent")


def save_with_library(directory, path, document, request=""):
    """Store `document` in a draft, as a snippet would, and run the guard."""
    workspace = create_workspace(directory)
    buffer = io.BytesIO()
    document.save(buffer)
    workspace.write(path, buffer.getvalue())
    guard_documents(workspace, {}, request)
    return workspace


def list_results(agent, request="Go"):
    return [event for event in agent.stream(request) if isinstance(event, ToolResultEvent)]


@pytest.mark.parametrize("feature", WORKBOOK_FEATURES)
def test_restyled_workbook_that_loses_feature_is_refused(directory, feature):
    create_workbook(directory / "a.xlsx", WORKBOOK_FEATURES[feature])
    workbook = openpyxl.load_workbook(directory / "a.xlsx")
    workbook.active["A1"].font = openpyxl.styles.Font(bold=True)
    with pytest.raises(ToolError, match=f"would lose its .*{feature}"):
        save_with_library(directory, "a.xlsx", workbook)


@pytest.mark.parametrize("feature", WORKBOOK_FEATURES)
@pytest.mark.parametrize("data_only", [False, True])
def test_cell_edit_by_library_is_replayed_on_original(directory, feature, data_only):
    create_workbook(directory / "a.xlsx", WORKBOOK_FEATURES[feature])
    workbook = openpyxl.load_workbook(directory / "a.xlsx", data_only=data_only)
    workbook.active["B2"] = 10
    data = save_with_library(directory, "a.xlsx", workbook).read_bytes("a.xlsx")
    before = read_parts((directory / "a.xlsx").read_bytes())
    after = read_parts(data)
    assert {name for name in before if before[name] != after[name]} <= {"xl/worksheets/sheet1.xml", "xl/workbook.xml"}
    assert openpyxl.load_workbook(io.BytesIO(data)).active["D2"].value == "=B2*C2"
    assert openpyxl.load_workbook(io.BytesIO(data), data_only=True).active["D2"].value == 30


def test_restyled_workbook_gets_formula_values_back(directory):
    create_workbook(directory / "a.xlsx")
    workbook = openpyxl.load_workbook(directory / "a.xlsx")
    workbook.active["A1"].font = openpyxl.styles.Font(bold=True)
    data = save_with_library(directory, "a.xlsx", workbook).read_bytes("a.xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(data), data_only=True).active
    assert (sheet["A1"].font.b, sheet["D2"].value) == (True, 6)


@pytest.mark.parametrize(
    ("request_text", "is_allowed"),
    [
        ("Delete the sheet Feb", True),
        ("Tidy up", False),
        ("Remove the totals from Feb", False),
        ("Tidy up, but do not delete Feb", False),
    ],
)
def test_sheet_removal_needs_request(directory, request_text, is_allowed):
    create_workbook(directory / "a.xlsx")
    workbook = openpyxl.load_workbook(directory / "a.xlsx")
    del workbook["Feb"]
    if is_allowed:
        assert "sheet “Feb”" in next(iter(save_with_library(directory, "a.xlsx", workbook, request_text).user_warnings))
    else:
        with pytest.raises(ToolError, match="sheet “Feb”"):
            save_with_library(directory, "a.xlsx", workbook, request_text)


def test_renamed_sheet_is_not_a_loss(directory):
    create_workbook(directory / "a.xlsx")
    workbook = openpyxl.load_workbook(directory / "a.xlsx")
    workbook["Feb"].title = "February"
    assert not save_with_library(directory, "a.xlsx", workbook).user_warnings


@pytest.fixture
def document(directory):
    document = docx.Document()
    document.add_paragraph("Pay ").add_run("500").bold = True
    add_link(document, "Our terms", "https://example.org")
    document.add_paragraph("Logo").add_run().add_picture(create_png())
    document.save(directory / "a.docx")
    return document


@pytest.mark.parametrize(("index", "feature"), [(0, "formatted passage"), (1, "link"), (2, "picture or drawing")])
def test_assigning_paragraph_text_is_refused(directory, document, index, feature):
    document.paragraphs[index].text += "."
    with pytest.raises(ToolError, match=f"would lose its {feature}"):
        save_with_library(directory, "a.docx", document)


def test_edited_run_and_deleted_paragraph_are_not_losses(directory, document):
    document.paragraphs[0].runs[1].text = "600"
    document.element.body.remove(document.paragraphs[1]._p)
    assert save_with_library(directory, "a.docx", document).read_text("a.docx") == "Pay 600\nLogo"


def test_pdf_rebuilt_from_pages_is_refused(directory):
    create_book(directory / "a.pdf")
    writer = pypdf.PdfWriter()
    for page in pypdf.PdfReader(directory / "a.pdf").pages:
        writer.add_page(page)
    writer.save = writer.write
    with pytest.raises(ToolError, match=r"bookmark \(3\), form field \(3\)"):
        save_with_library(directory, "a.pdf", writer)


def test_refusal_rewinds_whole_step_and_makes_no_copy(create_agent, directory):
    create_workbook(directory / "a.xlsx")
    with zipfile.ZipFile(directory / "a.xlsx", "a") as archive:
        archive.writestr("xl/vbaProject.bin", "macro")
    before = (directory / "a.xlsx").read_bytes()
    (result,) = list_results(create_agent(python(RESTYLE_SNIPPET), "Done.", "Done.", "Done."))
    assert not result.ok
    assert "would lose its macro" in result.content
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == {"a.xlsx": before}


def test_command_that_corrupts_document_is_refused(create_agent, directory, document):
    before = (directory / "a.docx").read_bytes()
    (result,) = list_results(create_agent(shell("echo text > a.docx"), "Done.", "Done.", "Done."))
    assert "a.docx could not be opened" in result.content
    assert (directory / "a.docx").read_bytes() == before


@pytest.mark.parametrize("is_approved", [False, True])
def test_accepting_loss_asks_user(create_agent, directory, is_approved):
    create_workbook(directory / "a.xlsx", WORKBOOK_FEATURES["sparkline"])
    asker = ScriptedApprover(lambda request: is_approved or request.commands != ("sparkline",))
    replies = [python(RESTYLE_SNIPPET), call("accept_loss", path="a.xlsx"), "Done.", "Done.", "Done."]
    list_results(create_agent(*replies, confirm=asker))
    assert ("sparkline",) in [request.commands for request in asker.requests]
    has_sparkline = b"sparkline" in read_parts((directory / "a.xlsx").read_bytes())["xl/worksheets/sheet1.xml"]
    assert has_sparkline != is_approved


def test_approval_shows_changed_formula_and_link_target(create_agent, directory, document):
    create_workbook(directory / "a.xlsx")
    diffs = {}

    def record_diffs(request):
        diffs.update({change.path: request.diff(change).splitlines() for change in request.changes})
        return True

    edits = [
        call("edit_file", path="a.docx", old="example.org", new="example.com"),
        python(RESTYLE_SNIPPET.replace("['A1'].font = openpyxl.styles.Font(bold=True)", "['D2'] = '=B2+C2'")),
    ]
    create_agent(edits, "Done.", confirm=record_diffs).run("Go")
    assert diffs["a.xlsx"] == ["-Jan!D2: =B2*C2 → 6", "+Jan!D2: =B2+C2 → 5"]
    assert diffs["a.docx"][-2:] == ["-Link: https://example.org", "+Link: https://example.com"]


def test_edit_of_signed_document_is_refused(directory, document):
    with zipfile.ZipFile(directory / "a.docx", "a") as archive:
        archive.writestr("_xmlsignatures/sig1.xml", "<Signature/>")
    workspace = create_workspace(directory)
    replace_text(workspace, "a.docx", "500", "600")
    with pytest.raises(ToolError, match="digital signature"):
        guard_documents(workspace, {})
