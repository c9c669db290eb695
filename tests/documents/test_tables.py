import pytest

from desktop_agent import ToolError
from desktop_agent.documents.tables.delimited import parse_validated_csv
from desktop_agent.documents.tables.table import parse_json_table, parse_table, sum_values
from desktop_agent.documents.writers.formats import format_csv

CLEAN = [["Zoë", 1234.5, "00123"], ["Bo", -2, "04560"], ["Cy", 30.25, "78900"]]


def read(text, **options):
    return parse_table(*parse_validated_csv(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "name,sum,code\nZoë,1234.5,00123\nBo,-2,04560\nCy,30.25,78900\n",
        "name;sum;code\r\nZoë;1.234,50;00123\r\nBo;-2,00;04560\r\nCy;30,25;78900",
        "```csv\nname,sum,code\n,$,\nZoë\u00a0,１２３４．５,00123\nB\0o,-2,04560\nCy,30.25,78900\n```\n",
        "sep=|\nname|sum|code\nZoë|1 234,5 €|00123\nBo|−2 €|04560\nCy|30,25 €|78900\n",
        'Report, 2024\n\nname,sum,code\nZoë,"$1,234.50",00123\n,,\nBo,($2.00),04560\n'
        'Cy,$30.25,78900\nTotal,"$1,262.75",\n',
        "name\tsum\tcode\t\nZoë\t1'234.5\t00123\t\nBo\t2-\t04560\t\nCy\t30.25\t78900\t\n\t1262.75\t\t\n",
        " name , sum , code \n Zoë , 1234.5 , 00123\nname,sum,code\n Bo , -2 , 04560\n Cy , 30.25 , 78900\n",
    ],
)
def test_csv_variants_yield_same_table(text):
    table = read(text)
    assert (table.columns, table.rows) == (["name", "sum", "code"], CLEAN)


def test_coincidental_sum_row_is_kept():
    assert len(read("name,n\na,10\nb,20\nc,30\n").rows) == 3
    assert (
        len(
            read(
                "name,n\n" + "".join(f"{name},{n}\n" for name, n in zip("abcdef", [1, 1, 1, 1, 1, 5], strict=True))
            ).rows
        )
        == 6
    )


def test_ambiguous_number_or_date_stays_text():
    table = read("a;b\n1.234;01/02/2024\n2.500;03/04/2024\n")
    assert (
        table.rows[0] == ["1.234", "01/02/2024"]
        and "1.234 could be" in table.notes[0]
        and "day first" in table.notes[1]
    )
    assert read("a;b\n1.234;01/02/2024\n2.500;13/04/2024\n", decimal=",").rows[0] == [1234, "2024-02-01"]


def test_single_column_with_decimal_commas_is_numeric():
    assert read("amount\n1,50\n2,25\n").rows == [[1.5], [2.25]]


def test_csv_text_escapes_formulas():
    assert format_csv([["=1+1", "@x", -5, "-5", "plain"]]) == "'=1+1,'@x,-5,-5,plain\n"


@pytest.mark.parametrize(
    "text",
    [
        "item,amount\na,10\nb,25\nFood Total,35\nc,5\nRent Total,5\nGrand Total,40\n",
        "item,amount\na,10\nTotal,10\nb,25\nTotal,25\nFirst half total,35\nc,5\nTotal,5\nTotal for 2024:,40\n",
        "item,amount\nTotal,40\na,10\nb,25\nc,5\n",
        "item,amount\na,10\nb,25\nc,5\nTotal,40\nAverage,13.3\n",
        "item,amount\n,$\na,10\nb,25\nc,5\n,40\n",
        "item,n,amount\n,-,$\na,1,10\nb,1,25\nc,1,5\n",
        "品目,amount\nあ,10\nい,25\nう,5\n食費合計,40\n",
        "Posten;amount\na;10,-\nb;25,00\nZwischensumme;35,00\nc;5,–\nGesamtbetrag;40,00\n",
        "day,text,amount\n2024-01-01,Opening balance,900\n2024-01-02,a,10\n2024-01-03,b,25\n2024-01-04,c,5\n"
        "2024-01-31,Closing balance,940\n",
        "Name,Anna Berg\nAccount,12345678\nPeriod,January\n\nitem,amount\na,10\nb,25\nc,5\n",
        "Account;123;EUR\nFrom;01.01.2024;31.01.2024\n\nday;text;amount;balance\n"
        "02.01.24;a;10,00;10,00\n03.01.24;b;25,00;35,00\n04.01.24;c;5,00;40,00\n",
        "day,text,amount\n2024-01-02,Shell,10\n2024-01-03,Esso,25\n2024-01-04,Total,5\n",
        "Statement\nday\tamount\nMay 1, 2024\t10,00\nMay 2, 2024\t25,00\nMay 3, 2024\t5,00\n",
        "tags,amount\na;b,10\nc;d,25\ne;f,5\n",
        "film,amount\nAlien,10\nHeat,25\nTotal Recall,5\n",
        "n,item,amount,note\n1,a,10,x\n2,b,25,y\n3,c,5,\n",
        'item,amount\na,="10"\nb,\'25\nc,US$5\n',
        'item,amount\n"a\nb",10\n12" pizza,25\n"c" d,5\n',
    ],
)
def test_summary_and_preamble_rows_are_excluded(text):
    assert read(text).column("amount") == [10, 25, 5]


def test_last_record_equal_to_sum_is_kept():
    assert len(read("item,n,price\n" + "a,1,2.50\n" * 5 + "b,5,1.25\n")) == 6
    assert len(read("day,paid\n" + "2024-01-02,100\n" * 5 + "2024-02-01,500\n")) == 6


def test_bank_statement_columns_are_typed():
    table = read(
        "Date,Valued,Text,Debit,Credit\n02/01/24 14:05,02/01/24,a,12.50-,\n03/01/24 9:00 pm,15/01/24,b,,"
        '"1,200.00"\n04/01/24 00:00,16/01/24,c,–3.25,-\nJanuary totals,,,15.75-,"1,200.00"\n'
    )
    assert table.rows == [
        ["2024-01-02 14:05", "2024-01-02", "a", -12.5, None],
        ["2024-01-03 21:00", "2024-01-15", "b", None, 1200],
        ["2024-01-04", "2024-01-16", "c", -3.25, None],
    ]


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("01/31/2024,-4.50,Cafe\n02/01/2024,-9.00,Bus\n", ["column 1", "column 2", "column 3"], 2),
        ("Anna,4\nBo,9\n", ["column 1", "column 2"], 2),
        ("Shop,2023,2024\na,4,5\nb,9,1\n", ["Shop", "2023", "2024"], 2),
        ("Size,36,38\na,4,5\nb,9,1\n", ["Size", "36", "38"], 2),
        ("Shop,2024-01-01\na,4\nb,9\n", ["Shop", "2024-01-01"], 2),
        (",2023,,2024,\nShop,In,Out,In,Out\na,1,2,3,4\n", ["Shop", "2023 In", "2023 Out", "2024 In", "2024 Out"], 1),
        ("Shop,Town,Sales,\n,,May,June\na,x,1,2\n", ["Shop", "Town", "Sales May", "Sales June"], 1),
        ("Name,Paid\n\nAnna,n/a\nBo,5\n", ["Name", "Paid"], 2),
        ("Name,Paid\nAnna,5\nBo,-\n\nCy,later\nDi,6\n", ["Name", "Paid"], 4),
        ("a,a 3,a\n1,2,4\n", ["a", "a 3", "a 3 3"], 1),
        ("Income,Sum\npay,9\ngift,3\n\nCosts,Sum\nrent,5\n", ["Income", "Sum"], 4),
    ],
)
def test_header_detection_yields_expected_columns(text, columns, count):
    table = read(text)
    assert (table.columns, len(table)) == (columns, count)


@pytest.mark.parametrize("cells", [["$5", "€6"], ["12-03-05", "20-11-09"], ["24/01/05", "24/01/17"], ["13.02.55"]])
def test_ambiguous_column_stays_text(cells):
    assert read("k;v\n" + "".join(f"x;{cell}\n" for cell in cells)).column("v") == cells


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,amount\na,5\nrent,1,200\nb,7\n", "row 3 .* 1,200 may be one number"),
        ('item,amount\na,5\n"big sale,6\nb,7\n', "line 3 opens a quotation mark"),
        ('item,amount\na,5\n"big,6\nb,7\n"small,8\n', "line 3 opens a quotation mark"),
    ],
)
def test_misaligned_fields_raise_error(text, cause):
    with pytest.raises(ToolError, match=cause):
        read(text)


def test_long_table_with_late_wide_rows_is_complete():
    table = read("a;b\n" + "x;1\n" * 6000 + "y;2;late\n" + "\n" * 10_000 + "z\n")
    assert (table.columns, len(table)) == (["a", "b", "column 3"], 6002)
    assert table.rows[-3:] == [["x", 1, None], ["y", 2, "late"], ["z", None, None]]


def test_grouped_sum_ignores_case_and_normalization():
    table = read("kind,n\ncaf\u00e9,1\ncafe\u0301,2\nCAF\u00c9,4\ntea,0.1\ntea,0.2\n")
    assert sum_values("n", table.column("N"), table.column("kind")) == {"café": 7, "tea": 0.3}


def test_json_records_yield_table():
    table = parse_json_table({"count": 2, "items": [{"n": "1.50", "tags": ["x"]}, {"n": 2}, {"n": "n/a"}]})
    assert table.rows == [[1.5, ["x"]], [2, None], [None, None]]
