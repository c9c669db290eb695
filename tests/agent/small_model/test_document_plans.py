import datetime
import zipfile

import docx
import openpyxl
import pypdfium2
import pytest
from reportlab.pdfgen.canvas import Canvas

import desktop_agent as da
from tests.support.keyed_model import KeyedModel, Unsure, has_text, read_line
from tests.support.trees import read_texts, write_files

BILLS = {
    "a.txt": "Oak Ltd\n13/02/2026\n1.234,50 €\nInvoice",
    "b.txt": "Elm Ltd\n03/04/2026\n20,00 €\nInvoice",
    "c.txt": "Fir Ltd\n05/05/2026\n99,00 €\nQuotation",
}
EXTRACTION = {
    "only documents": "an invoice",
    "is it an invoice": has_text("Invoice"),
    "columns": ["supplier", "date", "total"],
    "amount to add up": "total",
    "supplier": read_line(0),
    "date": read_line(1),
    "total": read_line(2),
}


def write_word(path, *paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(path)


def read_word(path):
    return [paragraph.text for paragraph in docx.Document(path).paragraphs if paragraph.text]


def test_extraction_writes_typed_cells_and_takes_the_date_order_from_other_documents(create_keyed_agent, directory):
    write_files(directory, BILLS)
    final_event = list(
        create_keyed_agent("make_spreadsheet", values=EXTRACTION).stream("List each invoice in bills.xlsx")
    )[-1]
    assert list(openpyxl.load_workbook(directory / "bills.xlsx").active.values) == [
        ("Supplier", "Date", "Total", "File"),
        ("Oak Ltd", datetime.datetime(2026, 2, 13), 1234.5, "a.txt"),
        ("Elm Ltd", datetime.datetime(2026, 4, 3), 20, "b.txt"),
    ]
    assert final_event.doubts == ()


def test_value_that_is_not_in_the_document_is_flagged(create_keyed_agent, directory):
    write_files(directory, BILLS)
    answer = create_keyed_agent("make_spreadsheet", values=EXTRACTION | {"total": "7.77"}).run(
        "List each invoice in bills.xlsx"
    )
    assert "Please check a.txt: total: not in the document." in answer


def test_sum_over_documents_is_computed_and_cited(create_keyed_agent, directory):
    write_files(directory, BILLS)
    final_event = list(
        create_keyed_agent("answer_question", "add up", values=EXTRACTION).stream("What do the invoices come to?")
    )[-1]
    assert final_event.content.startswith("1254.50 € in all, from 2 documents")
    assert [citation.quote for citation in final_event.citations] == ["1.234,50 €", "20,00 €"]


def test_capable_model_uses_an_operator_without_seeing_the_documents(create_agent, directory):
    write_files(directory, BILLS)
    call = da.call("sum_field", files={"content": "an invoice"}, field="total")
    model = KeyedModel(values=EXTRACTION, texts=[call, "They come to 1254.50."], capable=True)
    final_event = list(create_agent(model=model).stream("Add them up"))[-1]
    assert (final_event.content, len(final_event.citations)) == ("They come to 1254.50.", 2)
    assert "Oak Ltd" not in str(model.prompts[-1].messages)


def test_stop_keeps_finished_items_for_the_next_run(create_keyed_agent, directory):
    write_files(directory, BILLS)
    agent = create_keyed_agent("answer_question", "add up", "separate", values=EXTRACTION)
    for event in agent.stream("What do the invoices come to?"):
        if isinstance(event, da.ProgressEvent) and event.done == 1:
            agent.stop()
    agent.model.prompts.clear()
    assert agent.run("What do the invoices come to?").startswith("1254.50")
    assert not any("Oak Ltd" in str(prompt.messages) for prompt in agent.model.prompts)


def test_answer_cites_the_page_of_a_long_document(create_keyed_agent, directory):
    canvas = Canvas(str(directory / "lease.pdf"))
    for page in range(1, 41):
        clause = "The deposit is 850 pounds." if page == 31 else f"Clause {page} covers gardens and fences."
        canvas.drawString(50, 700, clause)
        canvas.drawString(50, 680, "Both parties shall act reasonably and in good faith at all times.")
        canvas.showPage()
    canvas.save()
    final_event = list(
        create_keyed_agent("answer", texts=["bond", "It is 850 pounds."]).stream("How much is the deposit?")
    )[-1]
    assert final_event.citations == (da.Citation("lease.pdf", "The deposit is 850 pounds.", page=31),)


@pytest.mark.parametrize(
    ("calculation", "expected"),
    [("250 - 45", "You owe 205.\n\n250 - 45 = 205"), ("250 - 51", "The figure 199 could not be confirmed.")],
)
def test_figure_that_is_in_no_source_is_calculated_by_code(create_keyed_agent, directory, calculation, expected):
    write_files(directory, {"trip.txt": "The trip costs 250. You have paid 45."})
    agent = create_keyed_agent("answer", values={"calculation": calculation}, texts=["You owe 199."])
    assert expected in agent.run("What is left to pay, by trip.txt?")


def test_absent_fact_is_reported(create_keyed_agent, directory):
    write_files(directory, {"trip.txt": "The trip costs 250."})
    final_event = list(
        create_keyed_agent("answer", texts=["NOT STATED"]).stream("When does the bus leave, by trip.txt?")
    )[-1]
    assert final_event.content.startswith("I could not find that")
    assert final_event.doubts


@pytest.mark.parametrize("is_same", [True, False])
def test_edit_changes_one_passage_unless_the_premise_is_false(create_keyed_agent, directory, is_same):
    paragraphs = ["Each lesson of the term costs 20 pounds.", "The deposit for borrowed books is 20 pounds, not 200."]
    write_word(directory / "terms.docx", *paragraphs)
    edited = [paragraphs[0], "The deposit for borrowed books is 30 pounds, not 200."]
    values = {"is it the same thing": is_same, "what the task changes": "a fee"}
    answer = create_keyed_agent("edit_content", values=values, texts=["\n".join(edited)]).run(
        "In terms.docx make it 30"
    )
    assert read_word(directory / "terms.docx") == (edited if is_same else paragraphs)
    assert ("does not mention a fee" in answer) != is_same


def test_mail_merge_maps_blanks_to_columns_and_filters_rows(create_keyed_agent, directory):
    write_files(
        directory, {"people.csv": "First,Last,Paid\nAda,Roe,no\nBo,Lee,yes\n", "form.txt": "Dear [Full name], [First]"}
    )
    values = {"sql": "SELECT last FROM people WHERE paid = 'no'", "Full name": "Ada Roe"}
    values |= {"output folder": "Letters", "file name for this row": "roe.txt"}
    create_keyed_agent("fill_template", values=values).run("Fill in the form for those with no payment, into Letters")
    assert {path: text for path, text in read_texts(directory).items() if "/" in path} == {
        "Letters/Roe.txt": "Dear Ada Roe, Ada"
    }


def test_pages_are_selected_by_content(create_keyed_agent, directory):
    canvas = Canvas(str(directory / "all.pdf"))
    for heading in ("April", "May one", "Advert", "May two"):
        canvas.drawString(50, 700, heading)
        canvas.showPage()
    canvas.save()
    values = {"a page is wanted if it is": "for May", "is it for May": has_text("May")}
    create_keyed_agent("extract_pages", values=values).run("Save the May pages as may.pdf")
    with pypdfium2.PdfDocument(directory / "may.pdf") as document:
        assert [page.get_textpage().get_text_bounded() for page in document] == ["May one", "May two"]


def test_comparison_lists_changes_and_ignores_renumbering(create_keyed_agent, directory):
    write_word(directory / "old.docx", "1. Rent is 900 a month.", "2. No pets.", "3. Keys are returned.")
    write_word(directory / "new.docx", "1. Smoking is banned.", "2. Rent is 950 a month.", "3. Keys are returned.")
    agent = create_keyed_agent(
        "answer_question", "what changed", values={"earlier version": "old.docx", "later version": "new.docx"}
    )
    assert agent.run("What changed?").splitlines()[2:] == [
        "- Added: Smoking is banned.",
        "- Changed: Rent is **950** (was: 900) a month.",
        "- Removed: No pets.",
    ]


def test_long_document_is_summarised_by_parts(create_keyed_agent, directory):
    write_files(directory, {"long.txt": "".join(f"Sentence {number} of the report.\n" for number in range(600))})
    agent = create_keyed_agent("answer_question", "summarize", texts=["First.", "Second.", "Third.", "All of it."])
    assert agent.run("Summarise long.txt") == "All of it."
    assert "Sentence 599" in agent.model.prompts[-2].messages[-1].content
    assert "First.\nSecond.\nThird." in agent.model.prompts[-1].messages[-1].content


def test_letter_is_laid_out_and_an_invented_figure_is_flagged(create_keyed_agent, directory):
    write_files(directory, {"order.txt": "Order 4471, paid 320.99"})
    values = {"sender name and address": "Ada Roe", "salutation": "Dear Sir,", "closing": "Yours,"}
    values["body"] = "Refund order 4471, for which I paid 350."
    answer = create_keyed_agent("write_document", "letter", values=values, texts=["4471"]).run(
        "Use order.txt for refund.docx"
    )
    assert values["body"] in read_word(directory / "refund.docx")
    assert "The figure 350 in refund.docx is in none of the sources." in answer


def test_follow_up_is_completed_from_the_previous_request(create_keyed_agent, directory):
    write_files(directory, {"sales.csv": "Client,Billed\nAda,3\nBo,4\n"})
    values = {
        "sql": lambda prompt: f"SELECT billed FROM sales WHERE client = '{'Bo' if 'was Bo' in prompt else 'Ada'}'"
    }
    agent = create_keyed_agent(
        "answer_question", "continuation", values=values, texts=["3.", "What was Bo billed?", "4."]
    )
    assert [agent.run("What was Ada billed?"), agent.run("and Bo?")] == ["3.", "4."]


def test_named_folder_is_packed(create_keyed_agent, directory):
    write_files(directory, {"tax/a.txt": "1", "b.txt": "2"})
    create_keyed_agent("zip_or_unzip").run("Pack tax as tax.zip")
    with zipfile.ZipFile(directory / "tax.zip") as archive:
        assert [name for name in archive.namelist() if not name.endswith("/")] == ["tax/a.txt"]


def test_literal_is_replaced_in_every_file_that_has_it(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "Call 0181", "b.txt": "0181 now", "c.txt": "none"})
    create_keyed_agent("edit_content", values={"old text": "0181", "new text": "0125"}).run(
        "We moved from 0181 to 0125"
    )
    assert read_texts(directory) == {"a.txt": "Call 0125", "b.txt": "0125 now", "c.txt": "none"}


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("sort", "Ann\nann\nAnna 2\nanna 10\nÉva\nZed\n"),
        ("unique", "Zed\nAnn\nanna 10\nÉva\nAnna 2\n"),
        ("everywhere", "Zed\nBo\nanna 10\nann\nÉva\nAnna 2\n"),
    ],
)
def test_operation_on_all_lines_is_done_by_code(create_keyed_agent, directory, operation, expected):
    write_files(directory, {"list.txt": "Zed\nAnn\nanna 10\nann\nÉva\nAnna 2\n"})
    values = {"old text": "Ann", "new text": "Bo"}
    create_keyed_agent("edit_content", values=values, intent={"change": operation}).run("Tidy list.txt, Ann and Bo")
    assert read_texts(directory) == {"list.txt": expected}


def test_rewrite_without_a_change_is_corrected_once(create_keyed_agent, directory):
    write_files(directory, {"list.txt": "milk\n"})
    create_keyed_agent("edit_content", texts=["milk", "```text\ntea\n```"]).run("Tea instead, in list.txt")
    assert read_texts(directory) == {"list.txt": "tea\n"}


def test_rewrite_in_another_format_changes_nothing(create_keyed_agent, directory):
    write_files(directory, {"list.txt": "a: 1\nb: 2\nc: 3\n"})
    agent = create_keyed_agent("edit_content", texts=['{\n"a": 1,\n"b": 5,\n"c": 3\n}'] * 2)
    with pytest.raises(da.RunStopped, match="No passage"):
        agent.run("b is 5 in list.txt")


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("remove", {"lines to remove": ["Mon: Al"]}, "\nTue: Bo\n"),
        (
            "value",
            {"changes": [{"before": "Mon: Al", "after": "Mon: Bo"}, {"before": "Tue: Bo", "after": "Tue: Al"}]},
            "Mon: Bo\n\nTue: Al\n",
        ),
    ],
)
def test_lines_of_a_list_are_picked(create_keyed_agent, directory, kind, values, expected):
    write_files(directory, {"rota.txt": "Mon: Al\n\nTue: Bo\n"})
    create_keyed_agent("edit_content", values=values, intent={"change": kind}).run("Update rota.txt")
    assert read_texts(directory) == {"rota.txt": expected}


@pytest.mark.parametrize(
    ("kind", "reply", "expected_lines"),
    [("value", "Rule g is gone", ["Rule g is gone"]), ("add", "Extra", [f"Rule g {'stands ' * 20}", "Extra"])],
)
def test_long_text_is_edited_at_the_quoted_line(create_keyed_agent, directory, kind, reply, expected_lines):
    lines = [f"Rule {letter} {'stands ' * 20}" for letter in "efgh"]
    write_files(directory, {"rules.txt": "\n".join(lines)})
    create_keyed_agent("edit_content", texts=["Rule g stands", reply], intent={"change": kind}).run("Fix rules.txt")
    assert read_texts(directory)["rules.txt"].split("\n") == [*lines[:2], *expected_lines, lines[3]]


def test_section_is_removed_with_its_subsections(create_keyed_agent, directory):
    write_files(directory, {"guide.md": "# Keys\na\n# Boat\nb\n## Oars\nc\n# Bins\nd\n"})
    create_keyed_agent("edit_content", "Boat", intent={"change": "section"}).run("No boat any more, see guide.md")
    assert read_texts(directory) == {"guide.md": "# Keys\na\n# Bins\nd\n"}


def test_documents_are_appended_to_a_table_once(create_keyed_agent, directory):
    write_files(directory, BILLS | {"costs.csv": "supplier,date,total\nOak Ltd,2026-02-13,1234.5\n"})
    create_keyed_agent("edit_content", values=EXTRACTION, intent={"change": "import"}).run(
        "Each invoice into costs.csv"
    )
    assert read_texts(directory)["costs.csv"].splitlines()[1:] == [
        "Oak Ltd,2026-02-13,1234.5",
        "Elm Ltd,2026-04-03,20.0",
    ]


def test_files_are_joined_by_their_own_dates(create_keyed_agent, directory):
    write_files(directory, {"bus.txt": "9 May 2026\n", "ferry.txt": "20 April 2026\n"})
    values = {"date": read_line(0)}
    create_keyed_agent("join_files", values=values, intent={"order": "date"}).run("Join them by date as all.txt")
    assert read_texts(directory)["all.txt"].split() == ["20", "April", "2026", "9", "May", "2026"]


def test_template_is_filled_from_the_request(create_keyed_agent, directory):
    write_files(directory, {"form.txt": "Dear [Name], thanks for [Gift]."})
    agent = create_keyed_agent("fill_template", values={"Name": "Ada", "Gift": "socks"})
    final_event = list(agent.stream("Fill in form.txt for Ada as out.txt"))[-1]
    assert read_texts(directory)["out.txt"] == "Dear Ada, thanks for socks."
    assert final_event.doubts == ("Please check Gift: it is not in your request.",)


def test_conversion_without_a_name_keeps_the_stem(create_keyed_agent, directory):
    write_files(directory, {"poem.txt": "Roses"})
    create_keyed_agent("convert_format", values={"new format": "docx"}).run("I need poem.txt in Word")
    assert read_word(directory / "poem.docx") == ["Roses"]


def test_numbered_files_are_joined_in_natural_order(create_keyed_agent, directory):
    write_files(directory, {"ch 10.txt": "c\n", "ch 9.txt": "b\n", "ch 1.txt": "a\n", "todo.txt": "x\n"})
    answer = create_keyed_agent("join_files").run("Put my chapters together as book.txt")
    assert read_texts(directory)["book.txt"].split() == ["a", "b", "c"]
    assert "ch 1.txt, ch 9.txt, ch 10.txt" in answer


@pytest.mark.parametrize(("word", "expected_paths"), [("bills", ["Bills/1.txt", "2.txt"]), ("Bills", ["Bills/1.txt"])])
def test_noun_that_matches_a_directory_also_covers_loose_files(create_keyed_agent, directory, word, expected_paths):
    write_files(
        directory, {"Bills/1.txt": "5.00", "Bills/3.txt": "x", "Bills/4.txt": "x", "2.txt": "7.00", "Old/5.txt": "9.00"}
    )
    values = {
        "only documents": "bills",
        "amount to add up": "total",
        "is it bills": has_text(".00"),
        "total": read_line(0),
    }
    final_event = list(create_keyed_agent("answer", "add up", values=values).stream(f"Total of the {word}?"))[-1]
    assert sorted(citation.path for citation in final_event.citations) == sorted(expected_paths)


@pytest.mark.parametrize(("folder", "expected_path"), [("card", "card/a.txt"), (Unsure("card", ""), "a.txt")])
def test_uncertain_output_directory_is_ignored(create_keyed_agent, directory, folder, expected_path):
    create_keyed_agent("write_document", values={"folder": folder}, texts=["Hi"]).run("Write a card, a.txt")
    assert list(read_texts(directory)) == [expected_path]


def test_echoed_file_name_is_not_written(create_keyed_agent, directory):
    create_keyed_agent("write_document", texts=["a.txt\nHi"]).run("Write hi in a.txt")
    assert read_texts(directory) == {"a.txt": "Hi\n"}
