"""An edit of a workbook changes only what it must, and references follow the cells."""

import re
from datetime import datetime

import pytest

from desktop_agent.documents.readers.cell_diff import list_changed_cells

WRITE = 'write("book.xlsx", rows)'
APPEND = 'append("book.xlsx", ["cap", 1, 10])'
REVERSE = 'write("book.xlsx", rows[::-1])'
REPLACE = 'replace("book.xlsx", "pen", "nib")'
SHEET = "worksheets/sheet1"


def add_total(workbook, sheet):
    sheet.write("A5", "Total")
    sheet.write_formula("D5", "=SUM(D2:D4)", None, 68)


def add_table(workbook, sheet):
    sheet.add_table("A1:D4", {"name": "T", "columns": [{"header": name} for name in ("item", "qty", "price", "cost")]})
    workbook.add_worksheet("Summary").write_formula("A2", "=SUM(T[qty])", None, 12)


def add_second_month(workbook, sheet):
    february = workbook.add_worksheet("Feb")
    for index, row in enumerate([["item", "qty", "price", "cost"], ["gas", 5, 1, 5], ["tax", 7, 1, 7]]):
        february.write_row(index, 0, row)


@pytest.mark.parametrize("content", ["rows", "[dict(row) for row in rows]", '{"feb": rows}'])
def test_rows_from_second_sheet_are_written_to_that_sheet(invoice, content):
    invoice.create(add_second_month)
    first_sheet = invoice.read_part(SHEET)
    code = f'write("book.xlsx", {content})'
    if "dict" in content:  # without row IDs, two sheets that were read are equally plausible
        code = f'write("book.xlsx", {content}, sheet="Feb")'
    invoice.run('rows = table("book.xlsx", sheet="Feb")', 'for row in rows: row["qty"] *= 2', code)
    assert invoice.read_column("B", sheet="Feb") == [10, 14]
    assert invoice.read_part(SHEET) == first_sheet


def test_rows_from_two_sheets_are_refused(invoice):
    invoice.create(add_second_month)
    result = invoice.run('write("book.xlsx", rows + table("book.xlsx", sheet="Feb"))')
    assert not result.ok and "any of the sheets" in result.content


@pytest.mark.parametrize(
    "content",
    ["rows[:2]", 'rows + [{"item": "cap", "qty": 1, "price": 1}]', '{"Sheet1": rows}', "[{**r} for r in rows][:2]"],
)
def test_edited_row_keeps_its_formula_and_is_recalculated(invoice, content):
    invoice.create(add_total)
    invoice.run('rows[0]["qty"] = 10', f'write("book.xlsx", {content})')
    costs = invoice.read_column("D", values=True)
    assert invoice.read_column("D")[0] == "=B2*C2"
    assert costs[0] == 30 and costs[-1] == sum(costs[:-1])


def test_second_write_with_stale_results_keeps_formulas(invoice):
    invoice.create()
    invoice.run('rows[0]["qty"] = 10', WRITE, 'rows[0]["price"] = 4', WRITE)
    assert (invoice.read_column("D")[0], invoice.read_column("D", values=True)[0]) == ("=B2*C2", 40)


@pytest.mark.parametrize(("cost", "expected"), [(30, "=B2*C2"), (25, 25)])
def test_constant_replaces_formula_only_if_result_differs(invoice, cost, expected):
    invoice.create()
    invoice.run(f'rows[0].update({{"qty": 10, "cost": {cost}}})', WRITE)
    assert invoice.read_column("D")[0] == expected
    assert ("replaces the formula in Sheet1!D2" in invoice.answer) == (expected == cost)


@pytest.mark.parametrize("code", [REPLACE, APPEND, REVERSE])
def test_edit_keeps_features(invoice, code):
    def add_features(workbook, sheet):
        sheet.insert_textbox("F2", "Payment terms")
        sheet.add_sparkline("D2", {"range": "B2:C2"})
        workbook.add_worksheet().insert_checkbox("A1", True)
        sheet.unprotect_range("B2:C2")
        sheet.write_url("A2", "https://example.org/shop", string="pen shop")

    invoice.create(add_features)
    before = invoice.read_parts()
    assert invoice.run(code).ok
    after = invoice.read_parts()
    changed = {name for name in before if before[name] != after[name]}
    assert changed and changed <= {f"xl/{SHEET}.xml", "xl/sharedStrings.xml", "xl/drawings/drawing1.xml"}
    for marker in (b"Payment terms", b"sparkline", b"protectedRange", b"<hyperlink "):
        assert any(marker in part for part in after.values())


def test_append_extends_ranges_and_shifts_cells_below(invoice):
    def add_ranges(workbook, sheet):
        add_total(workbook, sheet)
        workbook.define_name("CostTotal", "=Sheet1!$D$5")
        workbook.add_worksheet("Summary").write_formula("A2", "=100-CostTotal", None, 32)
        sheet.print_area("A1:D5")
        sheet.autofilter("A1:D4")
        sheet.conditional_format(
            "B2:B4", {"type": "formula", "criteria": "=$D2>$D$5/2", "format": workbook.add_format()}
        )
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"categories": "=Sheet1!$A$2:$A$4", "values": "=Sheet1!$D$2:$D$4"})
        sheet.insert_chart("A7", chart)

    invoice.create(add_ranges)
    invoice.run(APPEND)
    assert invoice.read_column("D")[3:] == ["=B5*C5", "=SUM(D2:D5)"]
    assert invoice.read_column("A", values=True, sheet="Summary") == [22]
    names = re.findall(r">(Sheet1![^<]+)", invoice.read_part("workbook"))
    assert sorted(names) == ["Sheet1!$A$1:$D$5", "Sheet1!$A$1:$D$6", "Sheet1!$D$6"]
    assert all(text in invoice.read_part(SHEET) for text in ('sqref="B2:B5"', "$D2&gt;$D$6/2", 'Filter ref="A1:D5"'))
    assert all(text in invoice.read_part("charts/chart1") for text in ("$A$2:$A$5", "$D$2:$D$5", "<c:v>cap</c:v>"))
    assert "<xdr:row>7</xdr:row>" in invoice.read_part("drawings/drawing1")


def test_reorder_moves_row_properties_and_rules(invoice):
    def mark_first_record(workbook, sheet):
        sheet.set_row(1, 30, None, {"hidden": True})
        sheet.data_validation("B2", {"validate": "custom", "value": "=B2<C2"})

    invoice.create(mark_first_record)
    invoice.run(REVERSE)
    sheet = invoice.load().active
    (validation,) = sheet.data_validations.dataValidation
    assert [sheet.row_dimensions[row].hidden for row in (2, 3, 4)] == [False, False, True]
    assert (str(validation.sqref), validation.formula1) == ("B4", "B4<C4")


def test_reorder_expands_shared_formula(invoice):
    invoice.create()
    invoice.patch_part(SHEET, "<f>B2*C2</f>", '<f t="shared" ref="D2:D4" si="0">B2*C2</f>')
    for formula in ("B3*C3", "B4*C4"):
        invoice.patch_part(SHEET, f"<f>{formula}</f>", '<f t="shared" si="0"/>')
    invoice.run('write("book.xlsx", [rows[2], rows[1]])')
    assert invoice.read_column("D") == ["=B2*C2", "=B3*C3"]
    assert invoice.read_column("D", values=True) == [42, 20]


@pytest.mark.parametrize(
    ("formula", "code"),
    [
        ("=Sheet1!C2", 'write("book.xlsx", rows[1:])'),
        ("=SUM(Sheet1!D2:D3)", 'write("book.xlsx", [rows[0], rows[2], rows[1]])'),
        ('=VLOOKUP("ink",Sheet1!A2:C4,3,0)', 'write("book.xlsx", rows, columns=["item", "price", "qty", "cost"])'),
    ],
)
def test_edit_that_would_break_formula_is_refused(invoice, formula, code):
    invoice.create(lambda workbook, _: workbook.add_worksheet("Summary").write_formula("B1", formula, None, 1))
    original = invoice.path.read_bytes()
    assert "Summary!B1" in invoice.run(code).content
    assert invoice.path.read_bytes() == original


def test_deleted_record_leaves_no_text_in_package(invoice):
    invoice.create(lambda _, sheet: sheet.write_comment("A3", "confidential"))
    invoice.run('remove("book.xlsx", "ink")')
    assert invoice.read_column("A") == ["pen", "pad"]
    assert not any(b">ink<" in part or b"confidential" in part for part in invoice.read_parts().values())


def test_delete_all_records_keeps_table_valid(invoice):
    invoice.create(add_table)
    invoice.run('write("book.xlsx", [list(rows[0])])')
    assert invoice.load().active.tables["T"].ref == "A1:D2"
    assert invoice.read_column("A", values=True, sheet="Summary") == [0]


def test_replace_in_header_renames_table_column(invoice):
    invoice.create(add_table)
    invoice.run('replace("book.xlsx", "qty", "Units #")')
    assert 'name="Units #"' in invoice.read_part("tables/table1")
    assert invoice.read_column("A", sheet="Summary") == ["=SUM(T[Units '#])"]
    assert invoice.read_column("A", values=True, sheet="Summary") == [12]


def test_replace_updates_formula_criteria(invoice):
    invoice.create(lambda workbook, _: workbook.add_worksheet("S").write("A2", '=SUMIF(Sheet1!A:A,"PEN",Sheet1!D:D)'))
    invoice.run(REPLACE)
    assert invoice.read_column("A", sheet="S") == ['=SUMIF(Sheet1!A:A,"nib",Sheet1!D:D)']
    assert invoice.read_column("A", values=True, sheet="S") == [6]


def test_replace_keeps_rich_text_runs(invoice):
    invoice.create(lambda book, sheet: sheet.write_rich_string("A2", "big p", book.add_format({"bold": 1}), "en & cap"))
    invoice.run('replace("book.xlsx", "pen &", "pin &")')
    assert re.search(r"big p</t>.*<b/>.*>in &amp; cap<", invoice.read_part("sharedStrings"))


def test_unknown_function_keeps_value_until_its_input_changes(invoice):
    def add_formulas(workbook, _):
        sheet = workbook.add_worksheet("S")
        sheet.write_formula("A2", "=MYMACRO(Sheet1!B2)", None, 7)
        sheet.write_formula("A3", "=IFERROR(A2,0)+Sheet1!B3", None, 11)

    invoice.create(add_formulas)
    invoice.run('rows[1]["qty"] = 5', WRITE)
    assert invoice.read_column("A", values=True, sheet="S") == [7, 12]
    invoice.run('rows[0]["qty"] = 5', WRITE)
    assert invoice.read_column("A", values=True, sheet="S") == [None, None]
    assert invoice.read_column("A", sheet="S")[0] == "=MYMACRO(Sheet1!B2)"
    assert "S!A2, S!A3 have no stored value" in invoice.answer


def test_dynamic_array_spills_over_appended_record(invoice):
    def add_array(workbook, _):
        workbook.add_worksheet("S").write_dynamic_array_formula("A2:A4", "=Sheet1!B2:B4*2")

    invoice.create(add_array)
    invoice.run(APPEND)
    assert invoice.read_column("A", values=True, sheet="S") == [4, 8, 12, 2]


def test_requested_total_formula_is_stored_and_extends_no_range(invoice):
    invoice.create(lambda workbook, _: workbook.add_worksheet("S").write("A2", "=SUM(Sheet1!D2:D4)"))
    invoice.run('append("book.xlsx", ["Total", None, None, "=SUM(D2:D4)"])')
    assert (invoice.read_column("D")[-1], invoice.read_column("D", values=True)[-1]) == ("=SUM(D2:D4)", 68)
    assert invoice.read_column("A", values=True, sheet="S") == [68]


def test_column_template_becomes_live_formulas(invoice):
    invoice.create(add_table)
    invoice.run('for row in rows: row["tax"] = "=[cost]*0.5"', WRITE)
    assert invoice.read_column("E") == ["=D2*0.5", "=D3*0.5", "=D4*0.5"]
    assert invoice.read_column("E", values=True) == [3, 10, 21]
    assert [column.name for column in invoice.load().active.tables["T"].tableColumns][-1] == "tax"


@pytest.mark.parametrize("value", ['table("notes.csv")[0]["note"].upper()', "'=HYPERLINK(A1)'", "'=oil'"])
def test_copied_or_external_formula_stays_text(invoice, directory, value):
    invoice.create()
    (directory / "notes.csv").write_text('note,n\n"=sum(B2,1)",1\n')
    invoice.run(f'append("book.xlsx", [{value}, 1, 1])')
    cell = invoice.load().active["A5"]
    assert cell.value.startswith("=") and cell.data_type == "s"


def test_new_sheet_and_chart_keep_existing_sheet(invoice):
    invoice.create()
    first_sheet = invoice.read_part(SHEET)
    invoice.run(
        'write("book.xlsx", {"Due": [{"day": "2024-03-01", "sum": "=SUM(Sheet1!D2:D4)"}]})',
        'chart("book.xlsx", total(rows, "cost", by="item"))',
    )
    workbook = invoice.load(values=True)
    assert workbook.sheetnames == ["Sheet1", "Due", "Chart"] and invoice.read_part(SHEET) == first_sheet
    assert list(workbook["Due"].values) == [("day", "sum"), (datetime(2024, 3, 1), 68)]
    assert workbook["Due"]["A1"].font.bold and "Chart!$B$1:$B$3" in invoice.read_part("charts/chart1")


def test_xlsm_keeps_its_macros(invoice, directory):
    (directory.parent / "project.bin").write_bytes(b"macro code")
    invoice.create(lambda workbook, _: workbook.add_vba_project(str(directory.parent / "project.bin")))
    (directory / "book.xlsm").write_bytes(invoice.path.read_bytes())
    invoice.run('append("book.xlsm", ["cap", 1, 10])')
    invoice.path = directory / "book.xlsm"
    assert invoice.read_column("D", values=True)[-1] == 10
    assert invoice.read_parts()["xl/vbaProject.bin"] == b"macro code"


def test_append_to_long_sheet_uses_formats_and_formulas(invoice):
    def add_rows(workbook, sheet):
        for row in range(5, 5200):
            sheet.write_row(row - 1, 0, ["pin", 1, 1])
            sheet.write_formula(f"D{row}", f"=B{row}*C{row}", None, 1)

    invoice.create(add_rows)
    invoice.run(APPEND)
    assert re.search(r'<c r="D5200"><f>B5200\*C5200</f><v>10</v>', invoice.read_part(SHEET))


def test_changed_cells_include_formulas_and_shared_strings(invoice, tmp_path):
    invoice.create()
    (tmp_path / "before").write_bytes(invoice.path.read_bytes())
    invoice.run('rows[1]["qty"] = 1', WRITE, REPLACE)
    assert list_changed_cells(str(tmp_path / "before"), str(invoice.path)) == [
        ("Sheet1", "A2", "pen", "nib"),
        ("Sheet1", "B3", "4", "1"),
        ("Sheet1", "D3", "=B3*C3 → 20", "=B3*C3 → 5"),
    ]
