"""Sums and conversions use the values that the file displays, and the user is told of every excluded row."""

import pickle
from datetime import datetime

import openpyxl
import pytest

from desktop_agent import ToolError
from desktop_agent.documents.editors.tables import edit_csv
from desktop_agent.documents.tables import edits
from desktop_agent.documents.tables.delimited import parse_validated_csv
from desktop_agent.documents.tables.table import parse_table
from tests.support.trees import script

EXPENSES = "item,amount\nrent,100\nfood,50\ngas,20\ntax,20\nfee,10\nlaptop,200\n"
STATEMENT = 'Date,Details,Amount\n2025-03-03,Wages,"1,850.00 CR"\n2025-03-04,Rent,700.00 DR\n2025-03-09,Tea,12.75Dr\n'


@pytest.fixture
def apply_edits(tmp_path):
    def apply(text, *table_edits):
        source, output = tmp_path / "source.csv", tmp_path / "output.csv"
        source.write_bytes(text.encode())
        edit_csv(str(output), str(source), pickle.dumps(table_edits), None)
        return output.read_bytes().decode()

    return apply


@pytest.mark.parametrize(
    ("text", "expected_total", "expected_warning"),
    [
        (EXPENSES, 400, None),
        (STATEMENT, 1137.25, None),
        ("vendor,amount\nShell,40\nAral,55\nTotal,62\n", 157, "Counted row 4 (Total, 62)"),
        ("vendor,amount\nShell,40\nAral,55\nTotal,95\n", 95, "Left out the total in row 4 (Total, 95)"),
        ("text,amount\nRent,40\nClosing balance fee,5\nTea,2\n", 47, "Counted row 3"),
        ("item,note,amount\na,x,60\nb,y,40\nc,,100\n", 200, None),
    ],
)
def test_total_excludes_only_labelled_sums_and_reports_them(
    create_agent, directory, text, expected_total, expected_warning
):
    (directory / "t.csv").write_text(text)
    answer = create_agent(script('write("sum.txt", str(total("t.csv", "amount")))'), "Done.").run("Add it up")
    assert float((directory / "sum.txt").read_text()) == expected_total
    assert expected_warning in answer if expected_warning else "row" not in answer


def test_labelled_sum_formula_is_excluded_even_if_it_omits_records(invoice):
    invoice.create(lambda _, sheet: sheet.write_row("A5", ["Total", None, None, "=SUM(D2:D3)"]))
    assert invoice.run('print(total(rows, "cost"))').content.startswith("68")


@pytest.mark.parametrize(
    ("codes", "is_summed"), [(['"$"0.00', "[$€-407]0.00", "[$¥-411]0"], False), (['"€"0', "0\\ [$EUR]", "0"], True)]
)
def test_total_refuses_mixed_currency_formats(invoice, codes, is_summed):
    def format_prices(workbook, sheet):
        for row, code in enumerate(codes, start=1):
            sheet.write(row, 2, 5, workbook.add_format({"num_format": code}))

    invoice.create(format_prices)
    assert invoice.run('print(total(rows, "price"))').ok == is_summed


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("App version", ["1.10", "2.0"], ["1.10", "2.0"]),
        ("x", ["1.9", "1.10"], ["1.9", "1.10"]),
        ("price", ["1.10", "2.5"], [1.1, 2.5]),
        ("rate", ["12%", "0.5"], ["12%", "0.5"]),
    ],
)
def test_number_like_text_is_converted_only_without_loss(header, cells, expected):
    text = f"name,{header}\n" + "".join(f"a,{cell}\n" for cell in cells)
    assert parse_table(*parse_validated_csv(text)).column(header) == expected


@pytest.mark.parametrize("code", ['copy("t.csv", "t.xlsx")', 'write("t.xlsx", table("t.csv"))'])
def test_conversion_keeps_types_and_units(run_tool_calls, directory, code):
    (directory / "t.csv").write_text("name,rate,fee,day\nA,12%,€5.50,31.01.2024\nB,7.5%,€1.00,01.02.2024\n")
    run_tool_calls(script(f'{code}\ncopy("t.xlsx", "back.csv")'))
    sheet = openpyxl.load_workbook(directory / "t.xlsx").active
    assert [cell.value for cell in sheet[2]] == ["A", 0.12, 5.5, datetime(2024, 1, 31)]
    assert [cell.number_format for cell in sheet[2]][1:3] == ["0.0%", '"€"#,##0.00']
    assert (sheet.auto_filter.ref, sheet.freeze_panes, sheet["A1"].font.bold) == ("A1:D3", "A2", True)
    assert (directory / "back.csv").read_text().splitlines()[2] == "B,7.5%,1,2024-02-01"


def test_rescaled_percentages_get_no_percent_sign(run_tool_calls, directory):
    (directory / "t.csv").write_text("name,rate\nA,12%\n")
    run_tool_calls(script('write("u.csv", [{"name": r["name"], "rate": r["rate"] / 100} for r in table("t.csv")])'))
    assert (directory / "u.csv").read_text() == "name,rate\nA,0.12\n"


def test_total_over_files_in_different_currencies_warns(create_agent, directory):
    (directory / "a.csv").write_text("item,cost\ntea,$5\n")
    (directory / "b.csv").write_text("item,cost\njam,€4\n")
    assert "exchange rate" in create_agent(script('print(total("*.csv", "cost"))'), "Done.").run("Add it up")


def test_export_of_uncalculated_formula_is_refused(invoice, directory):
    invoice.create(lambda _, sheet: sheet.write("D2", "=MYMACRO(B2)"))
    assert "cannot be calculated" in invoice.run('copy("book.xlsx", "export.csv")').content
    assert not (directory / "export.csv").exists()


@pytest.mark.parametrize("content", ["lines", '"\\n".join(lines)'])
def test_copied_formula_text_is_escaped_in_csv_lines(run_tool_calls, directory, content):
    (directory / "source.csv").write_text("note,count\n=1+1,1\nplain,-2\n")
    lines = """lines = [f"{row['note']},{row['count']}" for row in table("source.csv")]"""
    run_tool_calls(script(f'{lines}\nwrite("output.csv", {content})'))
    assert (directory / "output.csv").read_text().splitlines() == ["'=1+1,1", "plain,-2"]


@pytest.mark.parametrize(
    ("text", "row", "expected_suffix"),
    [
        (EXPENSES, ["tea", 5], "tea,5\n"),
        (STATEMENT, ["2025-04-01", "Car", -1200], '2025-04-01,Car,"1,200.00 DR"\n'),
        ('"day","n"\r\n"3 Jan 2024","1"', ["2024-02-09", 2], '\r\n"9 Feb 2024","2"\r\n'),
        ("a;b\n" + 'x;"1,50"\n' * 20_000, ["y", 2], "y;2,00\n"),
    ],
    ids=["coincidental_sum", "debit_suffix", "quoted", "long"],
)
def test_csv_append_keeps_existing_text_and_notation(apply_edits, text, row, expected_suffix):
    assert apply_edits(text, edits.AppendRows([row])) == text + expected_suffix


def test_append_to_long_csv_updates_its_total(apply_edits):
    records = "item,n\n" + "xyz,1\n" * 20_000
    assert apply_edits(f"{records}Total,20000\n", edits.AppendRows([["y", 2]])) == f"{records}y,2\nTotal,20002\n"


def test_csv_formula_column_holds_results(apply_edits):
    column = edits.AddColumn("net", edits.Formula("=[price]*(1-[off])"))
    assert apply_edits("price;off\n10,50;10%\n4,00;0%\n", column) == "price;off;net\n10,50;10%;9,45\n4,00;0%;4\n"
    with pytest.raises(ToolError, match="evaluates to an error"):
        apply_edits("price,off\n1,none\n", column)
