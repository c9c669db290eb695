import ast
import shlex
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from desktop_agent import Decision, SetupError, call
from desktop_agent.routines import Blank
from desktop_agent.routines.parameters import ParameterBinder, find_date_parameters
from tests.conftest import unavailable
from tests.support.trees import shell

SALES = "Shop,Amount\nAldi,12.5\nLidl,29.1\n"
ADD_MILK = 'append("list.md", "milk")'


@pytest.mark.parametrize(
    ("replays", "task", "step"),
    [
        (True, "Sum sales.csv into t.txt", "write(\"t.txt\", f\"Total: {total('sales.csv', 'Amount'):.2f}\")"),
        (True, "Sum up sales.csv in t.csv", 'write("t.csv", total("sales.csv", "Amount", by="Shop"))'),
        (True, "Tidy up", 'for f in files():\n    move(f, kind(f) + "/")'),
        (False, "Sum sales.csv into t.txt", 'write("t.txt", "41.6")'),
        (False, "Sum sales.csv into t.txt", call("write_file", path="t.txt", content="Total: 41.6")),
        (False, "Sum sales.csv into t.txt", 'read("sales.csv")\nwrite("t.txt", str(12.5 + 29.1))'),
        (False, "Count sales.csv into t.txt", 'rows = table("sales.csv")\nn = 2\nwrite("t.txt", str(n))'),
        (False, "Judge sales.csv in t.txt", 'read("sales.csv")\nverdict = "Good"\nwrite("t.txt", verdict)'),
        (False, "Best of sales.csv to t.csv", 'write("t.csv", [r for r in table("sales.csv") if r["Shop"] == "Lidl"])'),
        (False, "Tidy up", 'move(files(), "Saturday/")'),
        (False, "Judge sales.csv", 'read("sales.csv")\nf = open("t.txt", "w")\nf.write("Good")\nf.write("Cheap")'),
        (False, "Tidy up", call("move_file", source="sales.csv", destination="Tables/")),
        (False, "If sales.csv is complete, move it to Done", 'move("sales.csv", "Done/")'),
        (False, "Archive this month", 'for f in files():\n    if modified(f).month != 0:\n        move(f, "Archive/")'),
        (False, "What is the sum in sales.csv?", 'print(total("sales.csv", "Amount"))'),
    ],
)
def test_step_with_stale_literal_is_not_replayed(record_routine, directory, replays, task, step):
    (directory / "sales.csv").write_text(SALES)
    routine = record_routine(task, step)
    assert (routine.replays, bool(routine.why_model)) == (replays, not replays), routine.why_model
    assert not replace(routine, task="Something else").replays


@pytest.mark.parametrize(
    ("expected_reason", "task", "steps"),
    [
        ("do not look there", "Archive sales.csv as soon as Lidl is in it", ['copy("sales.csv", "Archive/")']),
        ("do not look there", "Arquiva sales.csv quando completo", [call("delete_file", path="sales.csv")]),
        ("do not look there", "Add milk to list.md as needed", [call("read_file", path="sales.csv"), ADD_MILK]),
        ("do not look there", "Archive what is paid", ["print(read(files()[0]))", 'copy(files(), "Archive/")']),
        ("no use of the 40", "Add up sales.csv in t.txt, below 40", ['write("t.txt", total("sales.csv", "Amount"))']),
        ("", "Add milk to list.md", [ADD_MILK]),
        ("", "Copy the csv files to Spare", ['copy(files("*.csv"), "Spare/")']),
    ],
)
def test_step_with_implicit_decision_replays_only_if_enabled(record_routine, directory, expected_reason, task, steps):
    (directory / "sales.csv").write_text(SALES)
    routine = record_routine(task, *steps)
    assert (
        expected_reason in routine.why_model
        and routine.replays == (not expected_reason)
        and replace(routine, use_model=False).replays
    )


def test_step_with_unverifiable_schema_replays_only_if_enabled(create_agent, record_routine, directory):
    (directory / "sales.csv").write_text(SALES)
    book = Workbook()
    for sheet in (book.active, book.create_sheet("Costs")):
        sheet.append(["Amount"])
        sheet.append([7])
    book.save(directory / "year.xlsx")
    assert (
        "several sheets"
        in record_routine("Sum year.xlsx in t.txt", 'write("t.txt", total("year.xlsx", "Amount"))').why_model
    )
    if not create_agent().sandbox():
        unavailable("no sandbox can start here")
    assert "cannot check" in record_routine("Sort the csv files in all.txt", shell("sort *.csv > all.txt")).why_model


def test_partially_approved_script_is_not_replayed(create_agent, routines, directory):
    for name in ("a.old", "b.old"):
        (directory / name).write_text(name)
    agent = create_agent(
        call("run_script", code='delete("*.old")'), "Done.", confirm=lambda _: Decision.allow_only(["a.old"])
    )
    agent.run("Delete *.old")
    assert "refused a part" in routines.from_errand(agent.session.id).why_model


def test_script_with_overridden_destination_is_not_replayed(create_agent, routines, directory):
    (directory / "a.pdf").write_text("a")
    decision = Decision.override_destinations({"Papers/a.pdf": "Bank/"})
    agent = create_agent(call("run_script", code='move("*.pdf", "Papers/")'), "Done.", confirm=lambda _: decision)
    agent.run("Move *.pdf to Papers")
    assert "changed or refused a part" in routines.from_errand(agent.session.id).why_model


def test_undone_task_with_denied_in_file_name_is_replayed(create_agent, routines, directory):
    (directory / "denied.pdf").write_text("a")
    agent = create_agent(call("run_script", code='move("*.pdf", "Papers/")'), "Done.")
    agent.run("Move *.pdf to Papers")
    agent.undo()
    assert not routines.from_errand(agent.session.id).why_model


def test_unfinished_task_cannot_be_saved(create_agent, routines):
    agent = create_agent()
    list(agent.stream("Tidy up"))
    with pytest.raises(SetupError, match="did not finish"):
        routines.from_errand(agent.session.id)


@pytest.mark.parametrize(
    ("text", "later"),
    [
        ("log-2031-03-10.txt and 2031-02.csv", "log-2032-01-05.txt and 2031-12.csv"),
        ("2031/February/february.csv", "2031/December/december.csv"),
        ("Taxes 2030, on 2031-03-01", "Taxes 2031, on 2031-03-01"),
        ("they march on, says Feb", "they march on, says Feb"),
    ],
)
def test_date_parameters_bind_to_later_date(text, later):
    assert ParameterBinder(find_date_parameters(text, date(2031, 3, 10)), date(2032, 1, 5)).bind_text(text) == later


@given(st.text(st.characters(exclude_characters="/\0"), min_size=1))
def test_any_file_name_stays_one_literal(stem):
    name = f"in/{stem}.csv"
    binder = ParameterBinder([Blank("in/jan.csv", "the new file")], date.today(), name)
    code = binder.bind_arguments({"code": "table('in/jan.csv')"})["code"]
    assert [arg.value for arg in ast.parse(code).body[0].value.args] == [name]
    assert shlex.split(binder.bind_arguments({"command": "sort 'in/jan.csv' -o x"})["command"]) == [
        "sort",
        name,
        "-o",
        "x",
    ]
