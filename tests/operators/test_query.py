import random
import threading
from decimal import Decimal

import openpyxl
import pytest

from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.documents.tables.table import parse_json_table
from desktop_agent.operators.query import database, run_query
from tests.support.workspaces import make_workspace

FILES = {
    "bank.csv": "Statement\n\nDate,Payee,Amount,Status\n2024-01-05,SHELL BRISTOL 4412,40.10,paid\n"
    "2024-01-31 10:30,Café Zoë,3.20,unpaid\n2024-02-11,Shell Bath,0.20,Paid\n2024-03-01,Seashell Gifts,12,\n",
    "orders.csv": "id,Customer Id,Unit Price,qty\n1,7,0.1,3\n2,8,2.675,1\n3,7,5,2\n",
    "customers.csv": "id,name\n7,Ann\n8,Bob\n9,Cy\n",
    "rivers.csv": 'name,length,fee\nA,"1,234 km",$5\nB,987 km,free\nC,20.5 km,$10\nD,unknown,$1.50\n',
    "names.csv": "name\nМОСКВА\nΟΔΌΣ\nStraße\nŁódź\nがす\n東京駅前\nＡＢＣ\n",
    "laps.csv": "name,time\na,1:02.3\nb,59.1\nc,10:00\nd,DNF\n",
    "ledger.csv": "item,debit,credit\na,5,\nb,,20\nc,1.5,\n",
}


@pytest.fixture
def workspace(directory):
    for name, content in FILES.items():
        (directory / name).write_text(content, encoding="utf-8")
    return make_workspace(directory)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT SUM(amount) FROM \"bank.csv\" WHERE payee = 'Shell'", [(40.3,)]),
        ("SELECT SUM(amount) FROM bank.csv WHERE LOWER(payee) IN ('shell', 'cafe zoe')", [(43.5,)]),
        ("SELECT COUNT(*) FROM bank WHERE status = 'paid'", [(2,)]),
        ("SELECT COUNT(*) FROM bank WHERE status LIKE '%paid%'", [(2,)]),
        ("SELECT rowid FROM 'bank.csv' WHERE status != 'PAID '", [(5,), (7,)]),
        ("SELECT rowid FROM bank WHERE status NOT LIKE 'p%'", [(5,), (7,)]),
        ("SELECT rowid FROM bank WHERE status = ''", [(7,)]),
        ("SELECT rowid FROM bank WHERE payee ILIKE 'CAFE%'", [(5,)]),
        ("SELECT rowid FROM bank WHERE date = '2024-01'", [(4,), (5,)]),
        ("SELECT rowid FROM bank WHERE date = '31 January 2024'", [(5,)]),
        ("SELECT rowid FROM bank WHERE date BETWEEN '2024-01-06' AND '2024-01-31'", [(5,)]),
        ("SELECT COUNT(*) FROM bank WHERE YEAR(date) = '2024' AND strftime('%m', date) = 1", [(2,)]),
        ("SELECT COUNT(DISTINCT status) FROM bank", [(2,)]),
        ("SELECT COUNT(*) FROM bank GROUP BY substr(payee, 1, 5) ORDER BY 1 DESC LIMIT 1", [(2,)]),
        ("SELECT MAX(date) - MIN(date) FROM bank", [(56,)]),
        ("SELECT TOP 1 payee FROM bank ORDER BY amount DESC;", [("SHELL BRISTOL 4412",)]),
        ("SELECT status FROM bank ORDER BY status LIMIT 1", [("paid",)]),
        ("SELECT qty / 2, unit_price * qty FROM orders WHERE id = '1'", [(1.5, 0.3)]),
        ('SELECT ROUND("Unit Price", 2) FROM orders WHERE orders.id = 2', [(2.68,)]),
        ("SELECT id FROM orders WHERE unit_price * qty - 0.3 = 0", [(1,)]),
        ("SELECT MEDIAN(qty), STDDEV(qty), SUM(DISTINCT customer_id) FROM orders", [(2, 1, 15)]),
        ("SELECT SUM(qty) OVER (ORDER BY id ROWS 1 PRECEDING) FROM orders", [(3,), (4,), (3,)]),
        ("SELECT SUM(length), SUM(fee), MAX(length) FROM rivers", [(2241.5, 16.5, 1234)]),
        ("SELECT name, length FROM rivers ORDER BY length LIMIT 1", [("C", "20.5 km")]),
        ("SELECT name FROM rivers WHERE length > 900 ORDER BY length DESC", [("A",), ("B",)]),
        ("SELECT name FROM rivers WHERE length = (SELECT MAX(length) FROM rivers)", [("A",)]),
        ("SELECT CAST(length AS INTEGER) FROM rivers WHERE name = 'a'", [(1234,)]),
        ("WITH r AS (SELECT length AS l FROM rivers) SELECT l FROM r ORDER BY l DESC LIMIT 1", [("1,234 km",)]),
        ("SELECT name, time FROM laps ORDER BY time LIMIT 2", [("b", "59.1"), ("a", "1:02.3")]),
        ("SELECT id FROM orders WHERE (id, qty) IN (SELECT 3, 2)", [(3,)]),
        ("SELECT SUM(credit - debit) FROM ledger", [(13.5,)]),
        ("SELECT COUNT(*) FROM names WHERE name IN ('москва', 'οδος', 'STRASSE', 'lodz', 'abc', '東京')", [(6,)]),
        ("SELECT * FROM names WHERE name = 'かす'", []),
        ("SELECT MONTH('2024-02-29'), EXTRACT(YEAR FROM '3 May 2021'), QUARTER('2024-04-01')", [(2, 2021, 2)]),
        ("SELECT DATEDIFF('2024-03-01', '2024-02-01'), DATEDIFF(month, '2024-01-15', '2024-03-14')", [(29, 1)]),
        (
            "SELECT DATE '2024-01-31' + INTERVAL '1' MONTH, DATEADD(day, -1, '2024-01-01')",
            [("2024-02-29", "2023-12-31")],
        ),
        ("SELECT DATE_FORMAT('2024-01-31', '%Y-%m'), TO_CHAR('2024-01-31', 'DD/MM/YYYY')", [("2024-01", "31/01/2024")]),
        (
            "SELECT DATE_TRUNC('quarter', '2024-05-09'), STR_TO_DATE('01/02/2024', '%d/%m/%Y')",
            [("2024-04-01", "2024-02-01")],
        ),
        (
            "SELECT CONCAT('a', NULL, 1), LEFT('abc', 2), UPPER('é'), SPLIT_PART('a-b', '-', 2)",
            [("a1", "ab", "É", "b")],
        ),
        ("SELECT 'ab12' REGEXP '\\d+$', REGEXP_EXTRACT('ab12', '\\d+'), 1 / 0, 7 % 4", [(1, "12", None, 3)]),
    ],
)
def test_query_returns_expected_rows(workspace, sql, expected):
    assert list(run_query(workspace, sql).rows) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT SUM(amount) FROM bank WHERE payee = 'shell'", {"bank": (4, 6)}),
        ("SELECT SUM(CASE WHEN payee = 'shell' THEN amount ELSE 0 END) FROM bank", {"bank": (4, 6)}),
        ("SELECT COUNT(*) FILTER (WHERE amount > 10) FROM bank", {"bank": (4, 7)}),
        ("SELECT payee FROM bank ORDER BY amount LIMIT 1", {"bank": (6,)}),
        ("SELECT DISTINCT status FROM bank WHERE status IS NOT NULL ORDER BY 1 LIMIT 1", {"bank": (4, 6)}),
        (
            "SELECT name, SUM(qty) AS n FROM orders o JOIN customers c ON c.id = customer_id GROUP BY 1 HAVING n > 1",
            {"orders": (2, 4), "customers": (2,)},
        ),
        (
            "SELECT name FROM customers c LEFT JOIN orders o ON c.id = customer_id WHERE o.id IS NULL",
            {"customers": (4,)},
        ),
        ("SELECT id FROM customers EXCEPT SELECT customer_id FROM orders", {"customers": (4,)}),
        ("SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)", {"customers": (4,)}),
        (
            "SELECT id FROM orders WHERE id = 1 UNION SELECT 1 FROM customers WHERE id = 9",
            {"orders": (2,), "customers": (4,)},
        ),
        ("SELECT (SELECT qty FROM orders WHERE id = 1) - (SELECT qty FROM orders WHERE id = 3)", {"orders": (2, 4)}),
        (
            "WITH t(c, n) AS (SELECT customer_id, SUM(qty) FROM orders GROUP BY 1) "
            "SELECT c FROM t WHERE n = (SELECT MAX(n) FROM t)",
            {"orders": (2, 4)},
        ),
        (
            "SELECT COUNT(*) FROM (SELECT name FROM customers UNION ALL SELECT payee FROM bank) WHERE name = 'shell'",
            {"bank": (4, 6)},
        ),
        (
            "SELECT name, (SELECT SUM(qty) FROM orders WHERE customer_id = c.id) FROM customers c WHERE id = 8",
            {"orders": (3,), "customers": (3,)},
        ),
        (
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2) "
            "SELECT * FROM n JOIN orders ON id = i",
            {"orders": (2, 3)},
        ),
    ],
)
def test_lineage_lists_contributing_rows(workspace, sql, expected):
    assert run_query(workspace, sql).source_rows == expected


def test_whole_word_match_is_reported_and_cited(workspace):
    result = run_query(workspace, "SELECT SUM(Amount) FROM \"bank.csv\" WHERE Payee = 'Shell'")
    assert result.columns == ("SUM(Amount)",)
    assert "whole words: 'SHELL BRISTOL 4412', 'Shell Bath'" in result.format_text()
    assert workspace.citations == [Citation("bank.csv", "SHELL BRISTOL 4412", rows=(4, 6))]


@pytest.mark.parametrize("output", ["COUNT(*)", "COALESCE(SUM(amount), 0)", "*", "'total', SUM(amount)"])
def test_unmatched_literal_gives_no_match_with_nearest_values(workspace, output):
    result = run_query(workspace, f"SELECT {output} FROM bank WHERE payee = 'Shel Bath'")
    assert result.rows == ()
    assert result.format_text().startswith(
        "No rows match.\nNo \"Payee\" matches 'Shel Bath'. Nearest values: 'Shell Bath'"
    )


def test_literal_in_another_column_is_pointed_out(workspace):
    result = run_query(workspace, "SELECT SUM(IIF(status = 'shell', amount, 0)) FROM bank")
    assert result.rows == ()
    assert 'It occurs in the column "Payee"' in result.notes[0]


def test_true_zero_is_not_reported_as_no_match(workspace):
    assert run_query(workspace, "SELECT SUM(qty - 2) FROM orders").rows == ((0,),)


def test_unconvertible_values_and_mixed_units_raise_doubts(workspace, directory):
    assert "'unknown'" in run_query(workspace, "SELECT SUM(length) FROM rivers").doubts[0]
    (directory / "w.csv").write_text("item,weight\na,2 kg\nb,500 g\n")
    assert "mixes units (g, kg)" in run_query(workspace, "SELECT SUM(weight) FROM w").doubts[0]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ('SELECT "Amont" FROM bank', 'There is no column "Amont". Nearest columns: "Amount"'),
        ('SELECT * FROM bank WHERE payee = "Xyzzy"', "A text value takes single quotes"),
        ('SELECT * FROM "bnak.csv"', "Did you mean bank.csv"),
        ('SELECT * FROM "../outside.csv"', "outside"),
        ("SELECT id FROM orders, customers", "ambiguous"),
        ("SELECT FROM WHERE", "syntax error"),
        ("DELETE FROM bank", "single SELECT"),
        ("SELECT 1; DROP TABLE bank", "single SELECT"),
        ("ATTACH 'x.db' AS x", "single SELECT"),
        ("SELECT load_extension('x')", "not authorized"),
        ("SELECT * FROM pragma_table_list()", "FROM takes a path"),
        ("SELECT DATE_PART('eon', '2024-01-01')", "the unit must be one of"),
        ("SELECT 1" + " + 1" * 2000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_query_raises_actionable_error(workspace, sql, message):
    with pytest.raises(ToolError, match=message):
        run_query(workspace, sql)


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def test_endless_query_stops_at_timeout(workspace):
    with pytest.raises(ToolError, match=r"more than 0\.1 seconds"):
        run_query(workspace, ENDLESS + "SELECT COUNT(*) FROM n", timeout_seconds=0.1)


def test_large_query_stops_at_memory_limit(workspace, monkeypatch):
    monkeypatch.setattr(database, "MAX_MEMORY_BYTES", 20 << 20)
    with pytest.raises(ToolError, match="more than 20 MB"):
        run_query(workspace, ENDLESS + "SELECT printf('%5000d', i) FROM n")


def test_running_query_stops_when_cancelled(workspace):
    threading.Timer(0.1, workspace.draft.cancel_event.set).start()
    with pytest.raises(ToolError, match="Stopped"):
        run_query(workspace, ENDLESS + "SELECT COUNT(*) FROM n")


def test_sheet_is_selected_after_hash(workspace, directory):
    book = openpyxl.Workbook()
    for name, amount in (("Jan", 1), ("Feb", 2)):
        sheet = book.create_sheet(name)
        sheet.append(["item", "amount"])
        sheet.append(["tea", amount])
    book.save(directory / "book #1.xlsx")
    result = run_query(workspace, 'SELECT Feb.amount, * FROM "book #1.xlsx#Feb"')
    assert result.to_records() == [{"amount": 2, "item": "tea", "amount (2)": 2}]
    assert result.citations == (Citation("book #1.xlsx", "tea", rows=(2,), sheet="Feb"),)


def test_in_memory_table_joins_with_file(workspace):
    invoices = parse_json_table([{"who": "zed", "total": "1"}, {"who": " ÁNN", "total": "9.50"}])
    sql = "SELECT id, total FROM invoices JOIN customers ON name = who"
    result = run_query(workspace, sql, tables={"Invoices": invoices})
    assert result.rows == ((7, 9.5),)
    assert result.source_rows == {"invoices": (2,), "customers": (2,)}
    assert [citation.path for citation in result.citations] == ["customers.csv"]


def test_long_result_reports_omitted_rows(workspace):
    table = parse_json_table([{"n": n} for n in range(1000)])
    lines = run_query(workspace, "SELECT * FROM t", tables={"t": table}).format_text(200).splitlines()
    assert lines[-1].startswith(f"[First {len(lines) - 2} of 1,000 rows.")


@pytest.mark.parametrize("seed", range(5))
def test_grouped_sums_equal_decimal_sums(workspace, seed):
    generator = random.Random(seed)
    records = [
        (generator.choice(["é", "E", "b"]), Decimal(generator.randint(-(10**9), 10**9)) / 100) for _ in range(300)
    ]
    table = parse_json_table([{"g": group, "x": float(amount)} for group, amount in records])
    result = run_query(workspace, "SELECT SUM(x) FROM t GROUP BY g ORDER BY g", tables={"t": table})
    expected = [sum(amount for group, amount in records if group in groups) for groups in ("b", "éE")]
    assert [Decimal(str(total)) for (total,) in result.rows] == expected
