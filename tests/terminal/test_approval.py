import io
import sys

import pytest

from desktop_agent import Citation, FieldValue, FinalAnswerEvent, ProgressEvent, Record, terminal
from desktop_agent.cli.output import EventPrinter
from desktop_agent.core.changes import Change, Node, Receipt
from desktop_agent.core.events import ChangesEvent
from tests.support.evidence import RUN_OPERATOR, ScriptedOperator
from tests.support.trees import move, read_texts, write_files

RECORDS = (
    Record("a.txt", (FieldValue("Total", "1"),)),
    Record("b.txt", (FieldValue("Total", "2", Citation("b.txt", "Sum: 2", page=3), "two totals"),)),
)


def test_change_prompt_bad_destination_is_explained_and_asked_again(create_agent, directory, monkeypatch, capsys):
    write_files(directory, {"a.txt": "a", "b.txt": "b", "taken.txt": "taken"})
    operator = ScriptedOperator(monkeypatch, records=RECORDS)
    monkeypatch.setattr(sys, "stdin", io.StringIO("1 > taken.txt\n9 > Bank/\n1 > Bank\n1 > Bank/\nremember 1\ny\n"))
    create_agent([move("a.txt", "New/"), move("b.txt", "New/")], "ok", confirm=terminal.request_decision).run("go")
    output = capsys.readouterr().err
    assert sorted(read_texts(directory)) == ["Bank/b.txt", "New/a.txt", "taken.txt"]
    assert "1. Move b.txt" in output and "? Uncertain: Total: two totals" in output
    assert "already exists" in output and "from 1 to 2" in output and "write Bank/" in output
    assert [override.remember for override in operator.results[0].overrides] == [True]


def test_record_prompt_edits_value_and_keeps_source_order(create_agent, monkeypatch, capsys):
    operator = ScriptedOperator(monkeypatch, records=RECORDS, output_path="out.xlsx")
    monkeypatch.setattr(sys, "stdin", io.StringIO("s 1\n1 sum = 5\n1 total = 20\ny\n"))
    create_agent(RUN_OPERATOR, "ok", tools=operator.tools, confirm=terminal.request_decision).run("go")
    output = capsys.readouterr().err
    assert "b.txt, page 3: “Sum: 2”" in output and "There is no column sum" in output
    assert [(record.fields[0].text, record.is_uncertain) for record in operator.approved_records] == [
        ("1", False),
        ("20", False),
    ]


@pytest.mark.parametrize(("doubts", "mark"), [((), "✓"), (("One file was left out.",), "·")])
def test_printer_tick_requires_no_doubts_and_citations_go_to_stderr(capsys, doubts, mark):
    printer = EventPrinter(as_json=False)
    printer.show_event(ChangesEvent(Receipt(1, "go", 0, (Change("a.txt", None, Node("file")),), landed=True)))
    printer.show_event(FinalAnswerEvent("12", citations=(Citation("bank.csv", "", rows=(2, 5)),), doubts=doubts))
    assert capsys.readouterr() == ("12\n", f"{mark} Created a.txt\n  bank.csv: 2 rows matched (2, 5)\n")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_printer_progress_bar_is_drawn_only_in_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    EventPrinter(as_json=False).show_event(ProgressEvent(6, 40, 170, "f.pdf", "Bank"))
    output = capsys.readouterr().err
    assert "[6/40] f.pdf → Bank" in output
    assert output.endswith("░ Reading 7 of 40, about 3 minutes left") == is_terminal
