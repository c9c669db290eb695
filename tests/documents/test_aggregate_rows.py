import pytest
import xlsxwriter

from desktop_agent.documents.readers.registry import read_table
from desktop_agent.documents.tables.delimited import parse_validated_csv
from desktop_agent.documents.tables.table import Table, parse_table


@pytest.mark.parametrize(
    "text",
    [
        "item,amount\na,10\nb,25\nc,5\n,40\n",
        "item,note,count,amount\na,x,1,10\nb,,2,25\nc,,3,5\n,,6,40\n",
    ],
)
def test_blank_last_row_below_labelled_records_is_excluded_and_named(text):
    table = parse_table(*parse_validated_csv(text))
    assert table.column("amount") == [10, 25, 5]
    assert table.warnings[0].startswith("Left out the total in row 5")


@pytest.mark.parametrize(
    ("text", "expected_sum"),
    [
        pytest.param("item,amount\na,50\nb,50\n,100\n", 200, id="two_records"),
        pytest.param("item,amount\n" + "a,10\n" * 10 + ",10\n" + "b,10\n" * 10 + ",210\n", 420, id="other_blank_label"),
        pytest.param("item,count,amount\na,1,10\nb,1,25\nc,1,5\n,3,7\n", 47, id="other_column_is_no_sum"),
        pytest.param("count,amount\n1,10\n2,25\n4,5\n,40\n", 80, id="no_label_column"),
    ],
)
def test_unmarked_last_row_equal_to_sum_is_counted_and_named(text, expected_sum):
    table = parse_table(*parse_validated_csv(text))
    assert sum(table.column("amount")) == expected_sum
    assert "nothing marks it as a total" in table.warnings[0]


def test_last_record_with_any_text_is_counted_without_warning():
    text = "day,item,amount\n2024-01-02,a,10\n2024-01-03,b,25\n2024-01-04,c,5\n2024-01-05,,40\n"
    table = parse_table(*parse_validated_csv(text))
    assert table.column("amount") == [10, 25, 5, 40]
    assert not table.warnings


def test_unlabelled_sum_formula_row_is_excluded_and_named(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["item", "a"])
        sheet.write_column("B1", ["amount", 50, 50])
        sheet.write_formula("B4", "=SUM(B2:B3)", None, 100)
    table = Table(**read_table(str(path), ".xlsx", None, None))
    assert table.column("amount") == [50, 50]
    assert table.warnings[0].startswith("Left out the total in row 4")
