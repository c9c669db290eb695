import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent import Agent, Decision, FieldValue, Record, RefusalEvent, RunStopped, ScriptedModel
from desktop_agent.core.decisions import DestinationOverride, correct_field, reviews_records
from tests.support.evidence import RUN_OPERATOR, ScriptedOperator
from tests.support.trees import ScriptedApprover, delete, move, read_texts, script, take_snapshot, write, write_files

FILES = {"a.txt": "a", "b.txt": "b", "Old/c.txt": "c", "taken.txt": "taken"}
MOVES = [move("a.txt", "New/a.txt"), move("b.txt", "Other/b.txt")]
RECORDS = (Record("a.txt", (FieldValue("total", "1", doubt="unclear"),)), Record("b.txt", (FieldValue("total", "2"),)))


@pytest.mark.parametrize(
    ("destinations", "expected_path"),
    [
        ({"New/a.txt": "Bank/2026/x.txt"}, "Bank/2026/x.txt"),
        ({"New/a.txt": "Old/"}, "Old/a.txt"),
        ({"New": "Other"}, "Other/a.txt"),
        ({"New/a.txt": "b.txt"}, "b.txt"),
        ({"New/a.txt": "a.txt"}, "a.txt"),
    ],
)
def test_override_valid_destination_is_applied_and_undone(create_agent, directory, destinations, expected_path):
    write_files(directory, FILES)
    original = take_snapshot(directory)
    subject = create_agent(MOVES, "ok", confirm=ScriptedApprover(Decision.override_destinations(destinations)))
    subject.run("go")
    assert read_texts(directory) == {expected_path: "a", "Other/b.txt": "b", "Old/c.txt": "c", "taken.txt": "taken"}
    assert not (directory / "New").exists()
    subject.undo()
    assert take_snapshot(directory) == original


@pytest.mark.parametrize(
    ("destinations", "message"),
    [
        ({"New/a.txt": "taken.txt"}, "already exists"),
        ({"New/a.txt": "Old"}, "already exists"),
        ({"New/a.txt": "taken.txt/a.txt"}, "to be a folder"),
        ({"New/a.txt": "link/a.txt"}, "to be a folder"),
        ({"New/a.txt": "Other/b.txt"}, "another change"),
        ({"New/a.txt": "Other"}, "another change"),
        ({"New/a.txt": "Other/b.txt/a.txt"}, "becomes a file"),
        ({"New/a.txt": "../a.txt"}, "inside the folder"),
        ({"New/a.txt": ""}, "inside the folder"),
        ({"New/a.txt": "x" * 300}, "255"),
        ({"a.txt": "x.txt"}, "not the proposed destination"),
    ],
)
def test_override_invalid_destination_keeps_files_and_draft(create_agent, directory, tmp_path, destinations, message):
    write_files(directory, FILES)
    (tmp_path / "outside").mkdir()
    (directory / "link").symlink_to(tmp_path / "outside")
    original = take_snapshot(directory)
    subject = create_agent(MOVES, "ok", confirm=ScriptedApprover(Decision.override_destinations(destinations)))
    with pytest.raises(RunStopped, match=message):
        subject.run("go")
    assert take_snapshot(directory) == original and read_texts(tmp_path / "outside") == {}
    assert [receipt.landed for receipt in subject.history()] == [False]


def test_override_of_replacing_move_keeps_the_replaced_file(create_agent, directory):
    write_files(directory, FILES)
    decision = Decision.override_destinations({"taken.txt": "free.txt"})
    create_agent([delete("taken.txt"), move("a.txt", "taken.txt")], "ok", confirm=ScriptedApprover(decision)).run("go")
    assert read_texts(directory) == {"free.txt": "a", "b.txt": "b", "Old/c.txt": "c", "taken.txt": "taken"}


def test_override_into_emptied_directory_keeps_the_directory(create_agent, directory):
    write_files(directory, {"Old/c.txt": "c"})
    decision = Decision.override_destinations({"New/c.txt": "Old/d.txt"})
    create_agent(move("Old", "New"), "ok", confirm=ScriptedApprover(decision)).run("go")
    assert sorted(take_snapshot(directory)) == ["Old", "Old/d.txt"]


def test_override_onto_unticked_source_is_rejected(create_agent, directory):
    write_files(directory, FILES)
    decision = Decision.override_destinations({"New/a.txt": "b.txt"}, only=["New/a.txt"])
    with pytest.raises(RunStopped, match="already exists"):
        create_agent(MOVES, "ok", confirm=ScriptedApprover(decision)).run("go")
    assert read_texts(directory) == FILES


def test_approval_result_reports_overrides_and_declined_changes(create_agent, directory, monkeypatch):
    write_files(directory, FILES)
    operator = ScriptedOperator(monkeypatch)
    decision = Decision.override_destinations({"New/a.txt": "Old/"}, only=["New/a.txt"], remember=["New/a.txt"])
    create_agent(MOVES, "ok", confirm=ScriptedApprover(decision)).run("go")
    (result,) = operator.results
    assert result.overrides == (DestinationOverride("a.txt", "New/a.txt", "Old/a.txt", remember=True),)
    assert [change.path for change in result.declined] == ["Other/b.txt"]


PATHS = st.lists(st.sampled_from(["a.txt", "b.txt", "Old", "New", "c.txt", "taken.txt"]), min_size=1, max_size=3)


@settings(max_examples=30)
@given(st.dictionaries(st.sampled_from(["b.txt", "New/b.txt", "Moved/c.txt", "made.txt"]), PATHS.map("/".join)))
def test_override_any_destinations_lose_no_content(tmp_path_factory, destinations):
    directory = tmp_path_factory.mktemp("workspace")
    write_files(directory, FILES)
    original = take_snapshot(directory)
    steps = [move("b.txt", "New/b.txt"), move("a.txt", "b.txt"), move("Old", "Moved"), write("made.txt", "made")]
    confirm = ScriptedApprover(Decision.override_destinations(destinations))
    with Agent(model=ScriptedModel(steps, "ok"), workspace=directory, confirm=confirm) as subject:
        try:
            subject.run("go")
        except RunStopped as error:
            assert "a destination cannot be used" in str(error)
        else:
            assert sorted(read_texts(directory).values()) == ["a", "b", "c", "made", "taken"]
            assert all((directory / path).is_file() for path in destinations.values())
            subject.undo()
    assert take_snapshot(directory) == original


def test_correction_amended_draft_with_same_moves_is_asked_again(create_agent, directory):
    write_files(directory, FILES)
    amended = script("move('a.txt', 'New/a.txt')\nmove('b.txt', 'Bank/b.txt')")
    subject = create_agent(
        MOVES, "ok", amended, "ok", confirm=ScriptedApprover(Decision.refuse("b goes to Bank"), True)
    )
    events = list(subject.stream("go"))
    assert RefusalEvent("Move 2 files", "b goes to Bank") in events
    assert {"New/a.txt", "Bank/b.txt"} <= read_texts(directory).keys()


def test_uncertain_record_is_asked_despite_chat_grant(create_agent, directory, monkeypatch):
    write_files(directory, FILES)
    ScriptedOperator(monkeypatch, records=RECORDS)
    approver = ScriptedApprover(Decision.allow_for_chat())
    subject = create_agent(move("taken.txt", "x.txt"), "ok", MOVES[1], "ok", MOVES[0], "ok", confirm=approver)
    assert [subject.run("go") and len(approver.requests) for _ in range(3)] == [1, 1, 2]


@pytest.mark.parametrize("keyword", ["confirm", "ask_with"])
def test_record_review_unmarked_confirmer_is_not_called(create_agent, monkeypatch, keyword):
    operator = ScriptedOperator(monkeypatch, records=RECORDS, output_path="out.xlsx")
    approver = ScriptedApprover(False)
    create_agent(RUN_OPERATOR, "ok", tools=operator.tools, **{"confirm": True, keyword: approver}).run("go")
    assert operator.approved_records == RECORDS and approver.requests == []


@pytest.mark.parametrize(("confirm", "expected_text"), [(True, "9"), (False, "1")])
def test_record_review_marked_confirmer_corrects_unless_disabled(create_agent, monkeypatch, confirm, expected_text):
    @reviews_records
    def correct(request):
        return Decision.correct_records([correct_field(request.records[0], "total", "9")])

    operator = ScriptedOperator(monkeypatch, records=RECORDS, output_path="out.xlsx")
    create_agent(RUN_OPERATOR, "ok", tools=operator.tools, confirm=confirm, ask_with=correct).run("go")
    assert operator.approved_records[0].fields[0].text == expected_text


def test_record_review_refusal_returns_no_records(create_agent, monkeypatch):
    operator = ScriptedOperator(monkeypatch, records=RECORDS, output_path="out.xlsx")
    confirm = reviews_records(ScriptedApprover(Decision.refuse("add the date")))
    events = list(create_agent(RUN_OPERATOR, "ok", tools=operator.tools, confirm=confirm).stream("go"))
    assert RefusalEvent("Write 2 rows to out.xlsx", "add the date") in events and operator.approved_records is None
