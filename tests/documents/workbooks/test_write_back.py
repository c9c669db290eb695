"""Rows that are written back change only what they must."""

import random
from datetime import date, datetime

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from tests.support.trees import script

HEAD = ["sep=;\r\n", "Konto 12\r\n", "\r\n", 'Tag;"Was";Betrag\r\n']
RENT, BAR = '13.01.2024;"Miete";1.200,50 €\r\n', "02.02.2024;@Bar;3,00 €\r\n"
BANK = "".join([*HEAD, RENT, BAR, "Summe;;1.203,50 €\r\n"])


@pytest.fixture
def edit(run_tool_calls, directory):
    def run(text, code):
        (directory / "t.csv").write_bytes(text.encode("cp1252"))
        output = run_tool_calls(script(f'rows = table("t.csv")\n{code}'))
        return (directory / "t.csv").read_bytes().decode("cp1252"), output

    return run


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("write('t.csv', rows)", [RENT, BAR, "Summe;;1.203,50 €\r\n"]),
        ("write('t.csv', rows[::-1])", [BAR, RENT, "Summe;;1.203,50 €\r\n"]),
        ("write('t.csv', rows[1:])", [BAR, "Summe;;3,00 €\r\n"]),
        (
            "rows[1]['Betrag'] = 4.5\nwrite('t.csv', rows)",
            [RENT, "02.02.2024;@Bar;4,50 €\r\n", "Summe;;1.205,00 €\r\n"],
        ),
        (
            "append('t.csv', {'tag': '2024-03-01', 'Was': '=1+1', 'Betrag': 2})",
            [RENT, BAR, "01.03.2024;'=1+1;2,00 €\r\n", "Summe;;1.205,50 €\r\n"],
        ),
        ("append('t.csv', '2024-03-01,Tee,0.5')", [RENT, BAR, "01.03.2024;Tee;0,50 €\r\n", "Summe;;1.204,00 €\r\n"]),
    ],
)
def test_write_back_keeps_csv_notation(edit, code, body):
    assert edit(BANK, code)[0] == "".join(HEAD + body)


def test_write_back_adds_renames_and_deletes_columns(edit):
    code = "write('t.csv', [{'Who': r['name'], 'paid': r['paid'], 'half': r['paid'] / 2} for r in rows])"
    assert edit("name;zip;paid\nAl;007;1,50\nBo;008;3,00\n", code)[0] == "Who;paid;half\nAl;1,50;0,75\nBo;3,00;1,5\n"


def test_written_total_row_is_not_duplicated(edit):
    code = "write('t.csv', [['what', 'sum'], ['tea', 4], ['jam', 5], ['Total', 9]])"
    assert edit("what,sum\ntea,1\njam,2\nTotal,3\n", code)[0] == "what,sum\ntea,4\njam,5\nTotal,9\n"


def test_grouped_totals_get_header(edit, directory):
    code = "sums = total('t.csv', 'n', by='k')\n"
    code += "write('s.csv', sums, columns=['k', 'n'])\nchart('s.xlsx', sums, columns=['k', 'n'])"
    edit("k,n\na,1\nb,2\na,3\n", code)
    assert (directory / "s.csv").read_text() == "k,n\na,4\nb,2\n"
    assert list(openpyxl.load_workbook(directory / "s.xlsx").active.values) == [("k", "n"), ("a", 4), ("b", 2)]


def test_unrelated_table_replaces_csv(edit):
    assert edit("a;b\n1;2\n", "write('t.csv', [{'x': 5}])")[0] == "x\n5\n"


def test_subtotals_block_reorder_and_follow_edits(edit):
    text = "what,sum\ntea,1\njam,2\nSubtotal,3\nbus,4\ncab,5\nSubtotal,9\n"
    after, output = edit(text, "write('t.csv', rows[::-1])")
    assert after == text and "new file name" in output
    after, _ = edit(text, "rows[0]['sum'] = 7\nwrite('t.csv', rows)")
    assert after == text.replace("tea,1", "tea,7").replace("Subtotal,3", "Subtotal,9")


@pytest.mark.parametrize("seed", range(5))
def test_csv_write_then_read_round_trips(edit, seed):
    r = random.Random(seed)
    gap, mark = r.choice([(";", ","), ("\t", "."), (",", ".")])
    body = "".join(f"n{i}{gap}{r.randint(13, 28)}/03/2024{gap}{r.randint(-99, 99)}{mark}25\n" for i in range(12))
    change = f"""rows = [rows[i] for i in {r.sample(range(12), 8)}]
rows.append({{'n': 'a"b,;', 'day': '2025-01-02', 'sum': -0.125}})
rows[{r.randrange(8)}]['sum'] = {r.randint(1, 9999) / 100}
write('t.csv', rows)
print(table('t.csv') == rows)"""
    assert edit(f"Title\n\nn{gap}day{gap}sum\n{body}", change)[1].startswith("True")


@pytest.fixture
def book(run_tool_calls, directory):
    made = openpyxl.Workbook()
    made.active.append(["Notes", "keep me"])
    sheet = made.create_sheet("Costs")
    for row in [["Budget"], [], ["Item", "Day", "Net", "Gross"]]:
        sheet.append(row)
    for y, (item, net) in enumerate([("tea", 3), ("jam", 1), ("bus", 2)], start=4):
        sheet.append([item, date(2024, 1, y), net, f"=C{y}*2"])
        sheet.cell(y, 3).number_format = "0.00"
    sheet.append(["Total", None, "=SUM(C4:C6)"])
    sheet["A4"].font = Font(bold=True)

    def run(code):
        made.save(directory / "b.xlsx")
        output = run_tool_calls(script(f'rows = table("b.xlsx", "Costs")\n{code}'))
        return openpyxl.load_workbook(directory / "b.xlsx"), output

    run.made = made
    return run


def column(book, letter):
    return [cell.value for cell in book["Costs"][letter]][3:]


def test_cell_edit_changes_only_that_cell(book):
    after, _ = book("rows[1]['Item'] = '=oil'\nwrite('b.xlsx', rows)")
    assert column(after, "A") == ["tea", "=oil", "bus", "Total"] and after["Costs"]["A5"].data_type == "s"
    assert column(after, "D") == ["=C4*2", "=C5*2", "=C6*2", None] and after["Costs"]["A1"].value == "Budget"
    assert after["Sheet"]["B1"].value == "keep me" and after["Costs"]["A4"].font.bold


def test_moved_rows_keep_styles_and_formulas(book):
    after, _ = book("write('b.xlsx', [rows[2], rows[0]])")
    assert column(after, "A")[:3] == ["bus", "tea", "Total"] and not any(column(after, "A")[3:])
    assert column(after, "C")[:3] == [2, 3, "=SUM(C4:C5)"] and column(after, "D")[:2] == ["=C4*2", "=C5*2"]
    assert after["Costs"]["A5"].font.bold and not after["Costs"]["A4"].font.bold


def test_appended_row_precedes_total(book):
    book.made["Costs"].add_table(Table(displayName="T", ref="A3:D6"))
    after, _ = book("write('b.xlsx', rows + [{'Item': 'cab', 'Day': '2024-02-01', 'Net': 9}])")
    assert column(after, "C") == [3, 1, 2, 9, "=SUM(C4:C7)"] and after["Costs"]["C7"].number_format == "0.00"
    assert after["Costs"]["B7"].value == datetime(2024, 2, 1) and after["Costs"].tables["T"].ref == "A3:D7"
    assert after["Costs"]["D7"].value == "=C7*2"


def test_moved_rows_keep_links_and_comments(book):
    cell = book.made["Costs"]["A4"]
    cell.hyperlink, cell.comment = "https://example.org/tea", Comment("green", "")
    sheet = book("write('b.xlsx', rows[::-1])")[0]["Costs"]
    assert (sheet["A6"].hyperlink.target, sheet["A6"].comment.text) == ("https://example.org/tea", "green")
    assert (sheet["A4"].hyperlink, sheet["A4"].comment) == (None, None)


@pytest.mark.parametrize(
    ("sheet", "formula", "expected"), [("Sheet", "=Costs!C4", "=Costs!C6"), ("Costs", "=C4+C5", "=C6+C5")]
)
def test_reorder_rows_updates_cell_references(book, sheet, formula, expected):
    book.made[sheet]["F1"] = formula
    after, _ = book("write('b.xlsx', rows[::-1])")
    assert after[sheet]["F1"].value == expected and column(after, "A")[0] == "bus"


def test_unrelated_rows_do_not_overwrite_sheets(book):
    after, output = book("write('b.xlsx', {'x': 1})")
    assert "would lose its sheet" in output and after.sheetnames == ["Sheet", "Costs"]


def test_replace_matches_text_and_whole_numbers(book):
    after, _ = book("replace('b.xlsx', 'jam', 'oil')\nreplace('b.xlsx', '300', '1')")
    assert column(after, "A")[1] == "oil" and column(after, "C") == [3, 1, 2, "=SUM(C4:C6)"]
