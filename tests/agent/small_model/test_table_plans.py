import openpyxl
import pytest

from tests.support.trees import read_texts, write_files

SALES = "Client,Billed,Received\nAda,300,\nAda,200,50\nBo,400,\nCy,900,900\n"


def read_rows(path, sheet=0):
    return [list(row) for row in openpyxl.load_workbook(path).worksheets[sheet].iter_rows(values_only=True)]


def test_question_cites_its_rows_and_counts_empty_cells_as_zero(create_keyed_agent, directory):
    write_files(directory, {"my sales.csv": SALES})
    values = {"sql": "SELECT SUM(billed - received) FROM my_sales WHERE client = 'Ada'"}
    final_event = list(
        create_keyed_agent("answer_question", values=values, texts=["Ada owes you 450."]).stream("What does Ada owe?")
    )[-1]
    assert (final_event.content, final_event.doubts) == ("Ada owes you 450.", ())
    assert [(citation.path, citation.rows) for citation in final_event.citations] == [("my sales.csv", (2, 3))]


def test_sentence_with_another_figure_is_replaced_by_the_result(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    agent = create_keyed_agent(
        "answer_question", values={"sql": "SELECT SUM(billed) FROM sales"}, texts=["It is 1,700."]
    )
    assert agent.run("Total billed?") == "1800."


def test_empty_match_is_not_reported_as_zero(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    values = {"sql": "SELECT SUM(billed) FROM sales WHERE client = 'Zed'"}
    final_event = list(create_keyed_agent("answer_question", values=values).stream("What was Zed billed?"))[-1]
    assert final_event.content.startswith("No row matches")
    assert final_event.doubts


def test_failed_query_is_corrected_once_the_model_sees_the_error(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    values = {"sql": lambda prompt: f"SELECT MAX({'billed' if 'fails' in prompt else 'amount'}) FROM sales"}
    assert create_keyed_agent("answer_question", values=values, texts=["Cy: 900."]).run("Largest bill?") == "Cy: 900."


def test_missing_column_changes_nothing_and_is_named(create_keyed_agent, directory):
    write_files(directory, {"members.csv": "Name,Joined\nAda,1940-01-02\n"})
    values = {"sql": "SELECT name FROM members WHERE joined < '1950-01-01'", "column": "none of them"}
    values["column that the task's condition needs"] = "date of birth"
    answer = create_keyed_agent("make_spreadsheet", values=values).run("Save those born before 1950 as old.csv")
    assert answer.startswith("members.csv has no date of birth")
    assert list(read_texts(directory)) == ["members.csv"]


def test_outputs_are_chained(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    values = {"sql": "SELECT client, billed FROM sales WHERE billed > 350"}
    create_keyed_agent("make_spreadsheet", values=values).run("Save those billed over 350 as big.xlsx, and as big.csv")
    assert read_rows(directory / "big.xlsx") == [["Client", "Billed"], ["Bo", 400], ["Cy", 900]]
    assert (directory / "big.csv").read_text("utf-8-sig").split() == ["Client,Billed", "Bo,400", "Cy,900"]


@pytest.mark.parametrize(
    ("operation", "sql", "expected"),
    [
        ("change", "UPDATE sales SET billed = 1 WHERE client = 'Bo'", "Ada,300,\nAda,200,50\nBo,1,\nCy,900,900\n"),
        ("delete", "DELETE FROM sales WHERE client = 'Ada'", "Bo,400,\nCy,900,900\n"),
        ("insert", "INSERT INTO sales (client, billed) VALUES ('Di', 5)", SALES.partition("\n")[2] + "Di,5,\n"),
        ("sort", "SELECT * FROM sales ORDER BY billed DESC", "Cy,900,900\nBo,400,\nAda,300,\nAda,200,50\n"),
    ],
)
def test_statement_changes_the_table_in_place(create_keyed_agent, directory, operation, sql, expected):
    write_files(directory, {"sales.csv": SALES})
    create_keyed_agent("edit_content", operation, values={"sql": sql}).run("Change Ada or Bo in sales.csv")
    assert read_texts(directory)["sales.csv"] == f"Client,Billed,Received\n{expected}"


def test_calculated_column_becomes_formulas(create_keyed_agent, directory):
    workbook = openpyxl.Workbook()
    for row in (["Item", "Qty", "Unit price"], ["Nail", 3, 2.5]):
        workbook.active.append(row)
    workbook.save(directory / "order.xlsx")
    values = {"sql": "UPDATE order_ SET Total = qty * unit_price"}
    create_keyed_agent("edit_content", "add a column", values=values).run("Add a total to order.xlsx")
    assert read_rows(directory / "order.xlsx") == [["Item", "Qty", "Unit price", "Total"], ["Nail", 3, 2.5, "=B2*C2"]]


def test_lookup_finds_the_key_and_leaves_unknown_rows_empty(create_keyed_agent, directory):
    write_files(
        directory, {"order.csv": "Code,Price\nA1,\nB2,\nC3,\nZ9,\n", "prices.csv": "Trade,Ref\n5,b2\n7,A1\n9,C3\n"}
    )
    values = {"column to fill in": "Price", "from column": "Trade"}
    answer = create_keyed_agent("edit_content", values=values, intent={"change": "lookup"}).run(
        "Fill in order.csv from the trade prices"
    )
    assert read_texts(directory)["order.csv"] == "Code,Price\nA1,7\nB2,5\nC3,9\nZ9,\n"
    assert "Not in prices.csv: Z9" in answer


def test_reconciliation_pairs_equal_amounts_by_date(create_keyed_agent, directory):
    bank = "Day,Text,Out,In\n2026-03-02,TEA,5.00,\n2026-03-20,TEA,5.00,\n2026-03-21,INK,7.10,\n2026-03-22,GIFT,,40\n"
    write_files(directory, {"bank.csv": bank, "book.csv": "Date,Paid\n2026-03-18,-5\n2026-03-19,-7.1\n"})
    values = {"the wanted entries are missing from": "book.csv", "the wanted entries are in": "bank.csv"}
    create_keyed_agent("make_spreadsheet", "missing", values=values).run(
        "What is in the bank but not the book? Save gap.csv"
    )
    assert (directory / "gap.csv").read_text("utf-8-sig").split() == ["Day,Text,Out", "2026-03-02,TEA,5.0"]


def test_deduplication_keeps_the_latest_row_and_the_source(create_keyed_agent, directory):
    people = "Mail,Updated\na@x.org,2026-02-01\nA@X.ORG ,2024-01-01\nb@x.org,2020-01-01\n"
    write_files(directory, {"people.csv": people})
    values = {"unique by": ["Mail"], "keep": "latest Updated", "sql": "SELECT DISTINCT * FROM people"}
    create_keyed_agent("make_spreadsheet", "duplicates", values=values).run(
        "Save people.csv without repeats as clean.csv"
    )
    assert read_texts(directory) == {
        "people.csv": people,
        "clean.csv": "Mail,Updated\na@x.org,2026-02-01\nb@x.org,2020-01-01\n",
    }


def test_split_writes_a_sheet_per_value_and_a_summary(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    values = {"sql": "SELECT client, billed FROM sales", "name of the tab with counts, if any": "Overview"}
    create_keyed_agent("make_spreadsheet", "split", values=values).run("A tab per client and an Overview, in tabs.xlsx")
    assert openpyxl.load_workbook(directory / "tabs.xlsx").sheetnames == ["Ada", "Bo", "Cy", "Overview"]
    assert read_rows(directory / "tabs.xlsx", 3)[1:] == [["Ada", 2], ["Bo", 1], ["Cy", 1]]


def test_pivot_sums_cells_and_totals(create_keyed_agent, directory):
    write_files(directory, {"hours.csv": "Who,Month,Hours\nAda,1,2\nada,1,3\nBo,2,4\n"})
    create_keyed_agent("make_spreadsheet", "pivot", values={"sql": "SELECT who, month, hours FROM hours"}).run(
        "Make grid.xlsx"
    )
    assert read_rows(directory / "grid.xlsx")[1:] == [["Ada", 5, 0, 5], ["Bo", 0, 4, 4], ["Total", 5, 4, 9]]


def test_column_that_the_model_insists_on_is_reported_missing(create_keyed_agent, directory):
    write_files(directory, {"members.csv": "Name,Joined\nAda,1940-01-02\n"})
    answer = create_keyed_agent("answer_question", values={"sql": "SELECT name FROM members WHERE age > 75"}).run(
        "Who is over 75?"
    )
    assert answer.startswith("members.csv has no age column")


@pytest.mark.parametrize(
    "table", ["sales", "table_sales", "sales.csv", '"sales.csv"', "'Sales.CSV'", "`2026/sales.csv`"]
)
def test_table_can_be_named_by_its_file(create_keyed_agent, directory, table):
    write_files(directory, {"2026/sales.csv": SALES})
    agent = create_keyed_agent("answer", values={"sql": f"SELECT SUM(billed) FROM {table}"}, texts=["It is 1800."])
    assert agent.run("Total billed?") == "It is 1800."


def test_maximum_is_given_with_the_label_of_its_row(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    values = {"sql": "SELECT MAX(billed) FROM sales WHERE client <> 'Cy'"}
    final_event = list(create_keyed_agent("answer", values=values, texts=["It is Bo."]).stream("Who, after Cy?"))[-1]
    assert final_event.content == "It is Bo. (Bo, 400)"


@pytest.mark.parametrize(("last_amount", "expected_doubt_count"), [(-5, 1), (5, 0)])
def test_sign_filter_is_flagged_if_it_changes_the_result(
    create_keyed_agent, directory, last_amount, expected_doubt_count
):
    write_files(directory, {"card.csv": f"Shop,Amount\nA,10\nB,{last_amount}\n"})
    values = {"sql": "SELECT SUM(amount) FROM card WHERE amount > 0"}
    final_event = list(create_keyed_agent("answer", values=values, texts=[""]).stream("Total?"))[-1]
    assert len(final_event.doubts) == expected_doubt_count


def test_question_about_files_queries_their_listing(create_keyed_agent, directory):
    write_files(directory, {"a/x.mp3": "12345", "a/y.MP3": "1", "b/z.mp3": "123", "b/w.txt": "1"})
    values = {"sql": "SELECT folder, SUM(bytes) FROM files WHERE extension = 'mp3' GROUP BY 1 ORDER BY 2 DESC LIMIT 1"}
    assert create_keyed_agent("answer", "count or list", values=values, texts=[""]).run("Most music?") == "a, 6."


def test_list_of_file_names_is_saved(create_keyed_agent, directory):
    write_files(directory, {"a/x.mp3": "1", "b/w.txt": "1"})
    values = {"sql": "SELECT name FROM files WHERE extension = 'mp3'"}
    create_keyed_agent("write_document", "list of file names", values=values).run("List my music in music.txt")
    assert read_texts(directory)["music.txt"] == "x.mp3\n"


@pytest.mark.parametrize(
    ("request_text", "sql", "expected"),
    [
        ("Drop the second", "DELETE FROM a WHERE rowid = 2", "Ann,1\nCy,3\n"),
        ("Drop row 2", "DELETE FROM a WHERE rowid = 2", "Bo,2\nCy,3\n"),
        ("Drop the first 2", "DELETE FROM a WHERE rowid <= 2", "Cy,3\n"),
        ("Add Di, 9", "INSERT INTO a (rowid, name, score) VALUES (4, 'Di', 9)", "Ann,1\nBo,2\nCy,3\nDi,9\n"),
    ],
)
def test_row_numbers_count_records_unless_the_request_gives_one(
    create_keyed_agent, directory, request_text, sql, expected
):
    write_files(directory, {"a.csv": "Name,Score\nAnn,1\nBo,2\nCy,3\n"})
    create_keyed_agent("edit_content", values={"sql": sql}).run(f"{request_text} in a.csv")
    assert read_texts(directory) == {"a.csv": f"Name,Score\n{expected}"}


def test_added_column_is_filled_in_a_second_turn(create_keyed_agent, directory):
    write_files(directory, {"a.csv": "Qty\n2\n"})
    values = {
        "sql": lambda prompt: "UPDATE a SET Twice = qty * 2" if "Now" in prompt else "ALTER TABLE a ADD Twice INT;"
    }
    create_keyed_agent("edit_content", values=values).run("Add Twice to a.csv")
    assert read_texts(directory) == {"a.csv": "Qty,Twice\n2,4\n"}


@pytest.mark.parametrize(("revised_value", "expected_doubt_count"), [(17, 0), (4, 1)])
def test_number_that_is_not_in_the_request_is_revised_or_flagged(
    create_keyed_agent, directory, revised_value, expected_doubt_count
):
    write_files(directory, {"a.csv": "Item,Stock\nJam,2\n"})
    values = {"sql": lambda prompt: f"UPDATE a SET stock = {revised_value if 'mistake' in prompt else 4}"}
    final_event = list(create_keyed_agent("edit_content", values=values).stream("Now 17 in a.csv"))[-1]
    assert read_texts(directory) == {"a.csv": f"Item,Stock\nJam,{revised_value}\n"}
    assert len(final_event.doubts) == expected_doubt_count


@pytest.mark.parametrize(
    ("revision", "expected_total", "expected_doubt_count"), [(" WHERE pitch = 'Tent'", 4, 0), ("", 10, 1)]
)
def test_category_that_the_query_ignores_is_revised_or_flagged(
    create_keyed_agent, directory, revision, expected_total, expected_doubt_count
):
    write_files(directory, {"stays.csv": "Pitch,Nights\nTent,1\nVan,2\nTent,3\nVan,4\n"})
    values = {"sql": lambda prompt: f"SELECT SUM(nights) FROM stays{revision if 'mentions' in prompt else ''}"}
    final_event = list(create_keyed_agent("answer", values=values, texts=[""]).stream("Nights in a tent?"))[-1]
    assert final_event.content.startswith(f"{expected_total}.")
    assert len(final_event.doubts) == expected_doubt_count


def test_statement_that_matches_no_row_changes_nothing_and_says_so(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": SALES})
    agent = create_keyed_agent("edit_content", values={"sql": "DELETE FROM sales WHERE client = 'Zed'"})
    assert agent.run("Take Zed out of sales.csv").startswith("No row of sales.csv matches")


def test_split_can_write_a_file_per_value(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": "Client,Billed\nAda,1\n../Bo,2\n"})
    values = {"sql": "SELECT * FROM sales"}
    create_keyed_agent("make_spreadsheet", "split", "CSV", values=values).run("One csv per client from sales.csv")
    assert sorted(read_texts(directory)) == ["Ada.csv", "Bo.csv", "sales.csv"]
