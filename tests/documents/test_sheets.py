import io
from datetime import date, timedelta

import pytest
import xlsxwriter

from desktop_agent.documents.readers import registry as readers
from desktop_agent.documents.tables.table import Table
from tests.documents.samples import build_open_document, build_workbook, build_zip, read_zip, serialize_document


@pytest.fixture
def table(tmp_path):
    def read(data, suffix=".xlsx", sheet=None):
        (tmp_path / "file").write_bytes(data if isinstance(data, bytes) else serialize_document(data))
        return Table(**readers.read_table(str(tmp_path / "file"), suffix, sheet, None))

    return read


def test_report_with_title_and_merges_yields_typed_records(table):
    rows = [
        ["Spending"],
        [],
        ["Kind", "Day", "Sum", "Bill"],
        ["food", date(2024, 1, 31), 1.5, 4],
        [None, "01.02.2024", "2,50", None],
        [],
        ["rent", "2-Feb-24", "-", 7],
        ["Total", None, "=SUM(C4:C7)", 11],
    ]
    assert table(build_workbook(*rows, merged=["A1:D1", "A4:A5", "D4:D5"])).rows == [
        ["food", "2024-01-31", 1.5, 4],
        ["food", "2024-02-01", 2.5, None],
        ["rent", "2024-02-02", None, 7],
    ]


def test_errors_blanks_and_durations_are_typed(table):
    found = table(build_workbook(["a", "b", "c"], [1, "#DIV/0!", timedelta(hours=26, minutes=5)], ["n/a", 2, None]))
    assert found.rows == [[1, "#DIV/0!", "26:05:00"], [None, 2, None]]


def calculated(*results):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["item", *"abc"[: len(results)]])
        sheet.write(0, 1, "n")
        for row, result in enumerate(results, start=1):
            sheet.write_formula(row, 1, "=Z1+4", None, result)
    return data.getvalue()


def test_placeholder_zero_is_calculated_and_stored_value_is_kept(table):
    assert table(calculated(0, 3)).column("n") == [4, 3]


def test_empty_string_result_is_blank(table):
    parts = read_zip(calculated(3, "gone"))
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b"gone", b"")
    assert table(build_zip(parts)).column("n") == [3, None]


def test_default_sheet_skips_hidden_and_cover_sheets(table):
    book = build_workbook(["old", "n"], ["a", 9])
    book.create_sheet("Read me").append(["Exported in May"])
    data = book.create_sheet("Data")
    data.append(["item", "n"])
    data.append(["b", 2])
    book.active.sheet_state, book.active = "hidden", 2
    assert table(book).rows == [["b", 2]] and "This is the sheet 'Data'" in table(book).notes[0]
    assert table(book, sheet="sheet").rows == [["a", 9]]


def test_ods_sheet_yields_typed_records(table):
    def text(value, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'

    def money(value):
        return f'<table:table-cell office:value-type="currency" office:value="{value}"/>'

    rest = '<table:table-cell table:number-columns-repeated="1000"/>'
    rows = [
        text("Spending"),
        text("Kind") + text("Sum"),
        text("food", 'table:number-rows-spanned="2"') + money(1.5),
        "<table:covered-table-cell/>" + text("2,50 €"),
        text("Total") + money(4),
    ]
    body = "".join(f"<table:table-row>{row}{rest}</table:table-row>" for row in rows)
    body += f'<table:table-row table:number-rows-repeated="1048000">{rest}</table:table-row>'
    data = build_open_document("spreadsheet", f'<table:table table:name="S">{body}</table:table>')
    assert table(data, ".ods").rows == [["food", 1.5], ["food", 2.5]]


PAGE = (
    "<table><tr><td>Menu<tr><td><table><tr><th colspan=2>Spending<tr><th>Kind<th>Sum"
    "<tr><td rowspan=2>eating<br>out<td>1,200.50<tr><td>&minus;2.00</table></table>"
)


@pytest.mark.parametrize(
    ("text", "suffix"), [(PAGE, ".html"), (PAGE, ".xls"), ("Kind\tSum\neating out\t1200.5\neating out\t-2\n", ".xls")]
)
def test_html_or_csv_with_workbook_suffix_is_parsed(table, text, suffix):
    assert table(text.encode(), suffix).rows == [["eating out", 1200.5], ["eating out", -2]]


def test_zero_padded_format_yields_text(table):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Postcode", "Member", "Sum"])
        for x, (shape, values) in enumerate([("00000", (1234, 98765)), (r"000\-00", (12, 123456)), ("0.00", (5, 7))]):
            sheet.write_column(1, x, values, book.add_format({"num_format": shape}))
    assert table(data.getvalue()).rows == [["01234", "000-12", 5], ["98765", "1234-56", 7]]
