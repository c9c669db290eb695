from email.message import EmailMessage

import docx
import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import call
from tests.documents.samples import build_zip
from tests.support.trees import ScriptedApprover, python, script, write, write_files


@pytest.mark.parametrize("name", ["a.docx", "a.pdf", "a.pptx", "a.xlsx"])
def test_write_file_document_is_readable_and_searchable(run_tool_calls, name):
    run_tool_calls(write(name, "# Title\nZoë pays <rent> & more"))
    assert "Zoë pays <rent> & more" in run_tool_calls(call("read_file", path=name))
    assert f"{name}: Zoë pays" in run_tool_calls(call("search_files", query="ZOË"))


def test_search_files_matches_mail_open_document_html_and_zip(run_tool_calls, directory):
    mail = EmailMessage()
    mail["Subject"] = "Grüße"
    mail.set_content("<p>the needle é</p>", subtype="html", cte="base64")
    space = 'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"'
    odt = build_zip({"content.xml": f"<d {space}><text:p>the<text:s/>needle é</text:p></d>"})
    page = "<style>x{}</style><p>the <b>needle</b> &eacute;</p>"
    write_files(directory, {"a.eml": bytes(mail), "a.odt": odt, "a.html": page, "a.zip": build_zip({"in/a.odt": odt})})
    assert "4 matching lines in 4 of 4 files" in run_tool_calls(call("search_files", query="the needle é"))
    assert "Subject: Grüße" in run_tool_calls(call("read_file", path="a.eml"))


def test_read_file_blank_or_corrupt_document_reports_cause(run_tool_calls, directory):
    page = Canvas(str(directory / "scan.pdf"))
    page.rect(0, 0, 9, 9)
    page.save()
    write_files(directory, {"bad.docx": "nonsense"})
    assert "no text in it" in run_tool_calls(call("read_file", path="scan.pdf"))
    assert "damaged" in run_tool_calls(call("read_file", path="bad.docx"))


def test_context_long_document_includes_matching_passage(create_agent, run_tool_calls):
    run_tool_calls(
        write(
            "terms.docx",
            "\n".join([*(f"Clause {n} is about the goods." for n in range(900)), "Deposits are 500 euros."]),
        )
    )
    scripted_agent = create_agent("ok")
    scripted_agent.run("How high is the deposit in terms.docx?")
    assert (
        "Deposits are 500 euros." in scripted_agent.model.last_result and len(scripted_agent.model.last_result) < 4000
    )


def test_write_workbook_strings_keep_string_type(run_tool_calls, directory):
    run_tool_calls(script("write('a.xlsx', [{'note': '=1+1', 'code': '007', 'n': 2.5, 'day': '2024-02-30'}])"))
    cells = openpyxl.load_workbook(directory / "a.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        ("=1+1", "s"),
        ("007", "s"),
        (2.5, "n"),
        ("2024-02-30", "s"),
    ]


@pytest.fixture
def workbook(directory):
    book = openpyxl.Workbook()
    for row in (["item", "n"], ["a", 1], ["b", "=B2*2"]):
        book.active.append(row)
    chart = BarChart()
    chart.add_data(Reference(book.active, 2, 2, 2, 3))
    book.active.add_chart(chart)
    book.save(directory / "a.xlsx")
    return directory / "a.xlsx"


EDIT = python("import openpyxl\nbook = openpyxl.load_workbook('a.xlsx')\nbook.active['B2'] = 5\nbook.save('a.xlsx')")


def test_formula_without_stored_value_is_calculated(run_tool_calls, workbook):
    assert run_tool_calls(script("print(total('a.xlsx', 'n'))")).startswith("3")


def test_approval_diff_workbook_edit_shows_changed_cell(run_tool_calls, workbook):
    diffs = []
    run_tool_calls(
        EDIT, confirm=ScriptedApprover(lambda request: diffs.append(request.diff(request.changes[0])) or True)
    )
    assert [line for line in diffs[0].splitlines() if "!B2:" in line] == ["-Sheet!B2: 1", "+Sheet!B2: 5"]


def test_replace_word_file_keeps_run_formatting(run_tool_calls, directory):
    document = docx.Document()
    paragraph = document.add_paragraph("Dear A")
    paragraph.add_run("nn, and Ann").bold = True
    document.save(directory / "a.docx")
    assert "lose its layout" in run_tool_calls(write("a.docx", "Dear Bo"))
    run_tool_calls(script("replace('a.docx', 'Ann', 'Bo')"))
    assert [(run.text, run.bold) for run in docx.Document(directory / "a.docx").paragraphs[0].runs] == [
        ("Dear Bo", None),
        (", and Bo", True),
    ]
