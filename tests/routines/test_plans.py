import json
import sqlite3
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent import Config, Decision, FilingRules, SetupError, call
from desktop_agent.routines import Arrival, Blank, FileSelection, FilingPlan
from desktop_agent.routines.parameters import ParameterBinder
from desktop_agent.routines.plan import describe_step
from tests.support.letters import build_filing_call, build_filing_model, list_files, write_letter

SALES = "Shop,Amount\nAldi,12.5\nLidl,29.25\n"
TOTAL_SQL = 'SELECT SUM(Amount) AS "Grand total" FROM "sales.csv"'


@pytest.fixture
def filing_routine(create_agent, routines, directory):
    write_letter(directory / "first.txt", "bank")
    agent = create_agent(model=build_filing_model(build_filing_call(), "Done.", "Done."))
    agent.run("Move my letters into Bank, Health and House")
    routines.config = Config(model=build_filing_model())
    return routines.from_errand(agent.session.id)


def replace_plan(routine, plan):
    return replace(routine, recipe=replace(routine.recipe, steps=(plan.to_step(),)))


def test_watched_directory_files_certain_letter_and_holds_uncertain_one(filing_routine, routines, directory):
    write_letter(directory / "old.txt", "bank", 2)
    (directory / "Health").mkdir()
    write_letter(directory / "Health" / "earlier.txt", "dentist", 3)
    routines.save(replace(filing_routine, when=Arrival(), may_move=True))
    write_letter(directory / "scan1.txt", "unclear")
    write_letter(directory / "scan2.txt", "dentist")
    assert [run.replayed for run in routines.run_due()] == [True, True]
    assert list_files(directory) == ["Bank/first.txt", "Health/earlier.txt", "Health/scan2.txt", "old.txt", "scan1.txt"]
    (waiting,) = routines.inbox()
    assert waiting.state == "waiting"
    assert "scan1.txt: " in waiting.message
    assert waiting.records[0].is_uncertain


async def test_correction_in_inbox_is_used_for_next_arrival(filing_routine, routines, directory):
    routine = routines.save(filing_routine)
    write_letter(directory / "scan1.txt", "water")
    run = await routines.arun(routine, ["scan1.txt"])
    decision = Decision.override_destinations({"Bank/scan1.txt": "House/"}, remember=["Bank/scan1.txt"])
    await routines.review(run, lambda request: decision)
    assert len(FilingRules(directory).list_rules()) == 1
    write_letter(directory / "scan2.txt", "water", 9)
    await routines.arun(routine, ["scan2.txt"], ask_with=False)
    assert list_files(directory) == ["Bank/first.txt", "House/scan1.txt", "House/scan2.txt"]


def test_corrected_task_saves_only_final_plan(create_agent, routines, directory):
    write_letter(directory / "export.txt", "bank")
    decisions = iter([Decision.refuse("The export goes to Taxes"), Decision.allow()])
    corrected = build_filing_call(assignments={"export*": "Taxes"})
    model = build_filing_model(build_filing_call(), "Done.", corrected, "Done.", "Done.")
    agent = create_agent(model=model, confirm=lambda request: next(decisions))
    agent.run("Move my letters into folders")
    routine = routines.from_errand(agent.session.id)
    assert routine.replays
    assert list(map(describe_step, routine.recipe.steps)) == [
        "Move the files into whichever fits of Bank, Health, House; export* goes to Taxes."
    ]


def test_edited_plan_without_questions_runs_without_model(filing_routine, routines, directory):
    routines.config = Config()
    plan = FilingPlan("move", FileSelection(patterns=("*.csv",), is_shallow=True), ("Tables",))
    routine = routines.save(replace_plan(filing_routine, plan))
    (directory / "sales.csv").write_text(SALES)
    write_letter(directory / "letter.txt", "bank")
    assert routines.run(routine, ask_with=False).state == "done"
    assert list_files(directory) == ["Bank/first.txt", "Tables/sales.csv", "letter.txt"]


def test_move_plan_without_destination_is_refused(filing_routine, routines):
    with pytest.raises(SetupError, match="at least one folder"):
        routines.save(replace_plan(filing_routine, FilingPlan("move", FileSelection())))


def test_computed_date_limit_is_not_replayed(record_routine, directory):
    write_letter(directory / "letter.txt", "bank")
    step = call("organize_files", action="move", files={"dated_from": "2020-02-01"}, folders=["New"])
    assert "worked out the date" in record_routine("Move recent files to New", step).why_model


def test_saved_query_replaces_its_output_after_approval(record_routine, routines, directory):
    (directory / "sales.csv").write_text(SALES)
    step = call("query_tables", sql=TOTAL_SQL, save_as="total.csv")
    routine = routines.save(record_routine("Add up sales.csv in total.csv", step))
    (directory / "sales.csv").write_text(f"{SALES}Spar,100\n")
    run = routines.run(routine)
    assert (run.replayed, run.state) == (True, "waiting"), run.message
    routines.approve(run)
    assert "141.75" in (directory / "total.csv").read_text()


def test_saved_question_puts_new_result_in_inbox(record_routine, routines, directory):
    (directory / "sales.csv").write_text(SALES)
    routine = routines.save(
        record_routine("What is the sum in sales.csv?", call("query_tables", sql=TOTAL_SQL), use_model=False)
    )
    (directory / "sales.csv").write_text(f"{SALES}Spar,100\n")
    assert routines.run(routine).replayed
    assert "141.75" in routines.inbox()[0].message


def test_query_with_value_copied_from_table_is_not_replayed(record_routine, directory):
    (directory / "sales.csv").write_text(SALES)
    step = call("query_tables", sql="SELECT * FROM \"sales.csv\" WHERE Shop = 'Lidl'", save_as="best.csv")
    assert "picked out “Lidl”" in record_routine("Best of sales.csv to best.csv", step).why_model


@given(st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1))
def test_any_file_name_stays_one_sql_identifier(stem):
    binder = ParameterBinder([Blank("jan.csv", "the new file")], date.today(), f"{stem}.csv")
    sql = binder.bind_arguments({"sql": 'SELECT 1 AS "jan.csv"'})["sql"]
    connection = sqlite3.connect(":memory:")
    assert [column[0] for column in connection.execute(sql).description] == [f"{stem}.csv"]
    connection.close()


def test_version_1_file_without_new_fields_opens_and_runs(routines, directory, home):
    recipe = {"task": "Log it", "steps": [{"tool": "run_script", "args": {"code": "write('log.txt', 'x')"}}]}
    routine = {"name": "Log", "task": "Log it", "workspace": str(directory), "recipe": recipe, "id": "a1"}
    run = {"routine": "a1", "name": "Log", "workspace": str(directory), "time": 1, "state": "done"}
    (home / "routines").mkdir()
    (home / "routines" / "a1.json").write_text(json.dumps({"version": 1, "routine": routine, "runs": [run]}))
    assert routines.run(routines.get("Log")).state == "done"
    assert list_files(directory) == ["log.txt"]


def test_exception_to_delete_plan_is_moved(filing_routine, routines, directory):
    plan = FilingPlan("delete", FileSelection(patterns=("*.log",)), assignments={"keep*": "Logs"})
    for name in ("keep.log", "old.log"):
        (directory / name).write_text(name)
    routines.run(routines.save(replace_plan(filing_routine, plan)), ask_with=False)
    assert list_files(directory) == ["Bank/first.txt", "Logs/keep.log"]


def test_small_model_only_answers_document_question_during_replay(filing_routine, routines, directory):
    model = build_filing_model()
    model.capable = False
    routines.config = Config(model=model)
    write_letter(directory / "scan.txt", "bank", 5)
    routines.run(routines.save(filing_routine), ask_with=False)
    assert list_files(directory) == ["Bank/first.txt", "Bank/scan.txt"]
    assert [list(prompt.schema["properties"]) for prompt in model.prompts] == [["type", "topic", "folder"]]
