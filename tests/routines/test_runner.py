import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent import Config, ConflictError, ScriptedModel, call, config
from desktop_agent.api import Data
from desktop_agent.cli.routines import run_command
from desktop_agent.routines import Arrival, Routine, Routines, Schedule
from tests.conftest import unavailable
from tests.support.trees import delete, write

MOVE_TASK = "Move the pdf files to Papers", 'move(files("*.pdf"), "Papers/")'


@pytest.fixture
def sum_routine(record_routine, routines, directory):
    (directory / "in").mkdir()
    (directory / "in/jan.csv").write_text("Shop,Amount\nAldi,12\n")
    code = 'write("jan-sum.txt", str(total("in/jan.csv", "Amount")))'
    return routines.save(record_routine("Sum in/jan.csv into jan-sum.txt", code, when=Arrival("in")).for_each_file())


@pytest.fixture
def move_routine(record_routine, directory):
    (directory / "first.pdf").write_text("first")
    routine = record_routine(*MOVE_TASK)
    (directory / "a.pdf").write_text("a")
    return routine


def test_arrival_replays_once_with_new_file_name(sum_routine, routines, directory):
    (directory / "in/it's feb.csv").write_text("Shop,Amount\nLidl,5\nAldi,2\n")
    assert [run.state for run in routines.run_due()] == ["done"]
    assert (directory / "it's feb-sum.txt").read_text().strip() == "7"
    (directory / "in/it's feb.csv").rename(directory / "in/feb.csv")
    assert routines.run_due() == routines.inbox() == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.csv", "Shop,Price\nAldi,1\n", "no longer has the column “Amount”"),
        ("b.csv", "Shop,Amount,Currency\nAldi,1,USD\n", "new column"),
        ("b.csv", "Shop,Amount\nAldi,lots\n", "other than numbers"),
        ("b.txt", "Shop,Amount\nAldi,1\n", "another kind of file"),
    ],
)
def test_changed_schema_stops_run(sum_routine, routines, directory, name, text, message):
    (directory / "in" / name).write_text(text)
    routines.run_due()
    (run,) = routines.inbox()
    assert run.state == "stopped" and message in run.message
    assert not (directory / "b-sum.txt").exists()


def test_missing_input_is_reported_once(sum_routine, routines, directory):
    (directory / "in").rename(directory / "out")
    assert "does not exist" in routines.run(sum_routine).message
    assert ["Cannot watch" in run.message for run in routines.run_due() + routines.run_due()] == [True]


def test_unknown_image_suffix_stops_run(record_routine, routines, directory):
    (directory / "a.jpg").write_text("a")
    routine = routines.save(record_routine("Put the photos in Photos", 'move(files("*.jpg"), "Photos/")'))
    (directory / "b.png").write_text("b")
    assert "b.png is a kind of file" in routines.run(routine).message


def test_date_parameter_is_bound_to_run_date(record_routine, routines, directory):
    (directory / "a.txt").write_text("a")
    routines.run(
        routines.save(
            record_routine("Back up a.txt with the date", f'copy("a.txt", "a-{date.today()}.txt")', use_model=False)
        )
    )
    assert (directory / "a-2031-03-10.txt").read_text() == "a"


def test_partial_file_does_not_trigger_run(sum_routine, routines, directory):
    (directory / "in/b.csv.crdownload").write_text("Shop,Amount\nAldi,1\n")
    (directory / "in/c.csv").write_text("Shop,Amount\nAldi,1\n")
    (lock := directory / "in/.~lock.c.csv#").write_text("open")
    with (directory / "in/d.csv").open("w") as stalled:
        print("Shop,Amount\nAldi,1", file=stalled, flush=True)
        assert routines.run_due() == []
        print("Lidl,2", file=stalled)
    lock.unlink()
    assert sorted(run.files for run in routines.run_due()) == [("in/c.csv",), ("in/d.csv",)]
    assert (directory / "d-sum.txt").read_text().strip() == "3"


def test_replay_skips_partial_downloads(record_routine, routines, directory):
    (directory / "a.pdf").write_text("a")
    routine = routines.save(record_routine("Tidy up", 'for f in files():\n    move(f, kind(f) + "/")', may_move=True))
    for name in ("b.pdf", "c.zip", "c.zip.part"):
        (directory / name).write_text(name)
    (directory / "old.tmp").write_text("left over")
    os.utime(directory / "old.tmp", (0, 0))
    assert "still being written: c.zip, c.zip.part" in routines.run(routine).message
    assert sorted(os.listdir(directory)) == ["Documents", "Other", "c.zip", "c.zip.part"]


def test_waiting_run_is_checked_for_conflicts_on_approval(move_routine, routines, directory):
    routine = routines.save(move_routine)
    routines.run(routine)
    run = routines.run(routine)
    assert routines.inbox() == [run] and run.state == "waiting" and (directory / "a.pdf").exists()
    (directory / "Papers/a.pdf").write_text("mine")
    with pytest.raises(ConflictError):
        routines.approve(run)
    (directory / "Papers/a.pdf").unlink()
    assert routines.approve(run).landed and routines.inbox() == []
    assert (directory / "Papers/a.pdf").read_text() == "a"


def test_unattended_run_makes_no_destructive_or_external_change(routines, directory):
    (directory / "a.txt").write_text("a")
    routine = routines.save(Routine("Clean", "Delete a.txt", str(directory), may_move=True))
    routines.config = Config(model=ScriptedModel(call("delete_file", path="a.txt"), "Done."), confirm=False)
    routines.dismiss(waiting := routines.run(routine))
    assert waiting.state == "waiting" and routines.receipt(waiting) is None and routines.inbox() == []
    steps = call("clipboard_set", text="x"), call("clipboard_get"), call("write_file", path="b.txt", content="b")
    routines.config = Config(model=(model := ScriptedModel(*steps, "Done.", "Done.")), confirm=False)
    assert "has to ask you first" in routines.run(routine).message
    assert "no tool clipboard_set" in model.prompts[1].messages[-1].content
    assert os.listdir(directory) == ["a.txt"]


def test_run_without_confirmation_refuses_mandatory_approval(routines, directory):
    (directory / "a.txt").write_text("a")
    routine = routines.save(Routine("Clean", "Tidy up", str(directory)))
    routines.config = Config(model=ScriptedModel(delete("a.txt"), "Done.", write(".bashrc"), "Done."))
    assert routines.run(routine, ask_with=False).state == "done"
    assert "needs a yes" in routines.run(routine, ask_with=False).message and os.listdir(directory) == []


def test_cloud_model_requires_consent(routines, directory):
    class FakeCloudModel(ScriptedModel):
        async def prepare(self):
            return replace(await super().prepare(), cloud="Skyward")

    routine = routines.save(Routine("Look", "What is here?", str(directory)))
    routines.config = Config(model=(model := FakeCloudModel("Nothing.", "Nothing.")))
    assert "Send this to Skyward?" in routines.run(routine).message and not model.prompts
    assert [routines.run(routine, ask_with=ask).state for ask in (lambda _: True, None)] == ["done", "done"]


def test_approve_and_undo_work_with_unavailable_backend(move_routine, routines, directory):
    run = routines.run(routines.save(move_routine))
    config.save_settings(tools_run_on="e2b")
    assert routines.approve(run).landed and routines.undo(run).undone and (directory / "a.pdf").exists()


def test_routine_output_and_undo_trigger_no_run(move_routine, record_routine, routines, directory):
    reverse_routine = record_routine("Move the pdf files out of Papers", 'move(files("Papers/*.pdf"), "./")')
    routines.save(replace(reverse_routine, when=Arrival("Papers"), may_move=True))
    routines.save(replace(move_routine, when=Arrival(), may_move=True))
    (directory / "new.pdf").write_text("new")
    (run,) = routines.run_due()
    assert routines.run_due() == [] and (directory / "Papers/new.pdf").exists()
    with routines.agent(run) as agent:
        agent.undo(errand=run.errand)
    assert routines.run_due() == [] and (directory / "new.pdf").exists()


def test_missed_schedule_runs_once_despite_clock_changes(move_routine, routines):
    routines.save(replace(move_routine, when=Schedule("day"), may_move=True))
    for hours, runs in [(0, 0), (1, 1), (0, 0), (24 * 9, 1), (-2, 0), (2, 0), (24 * 900, 1), (-24 * 900, 0), (24, 1)]:
        routines.clock.now += timedelta(hours=hours)
        assert len(routines.run_due()) == runs, hours


def test_concurrent_instances_run_routine_once(move_routine, routines):
    routines.save(replace(move_routine, when=Schedule("day")))
    routines.clock.now += timedelta(days=1)
    barrier = threading.Barrier(3)

    def run_instance(_):
        with Routines(clock=routines.clock, quiet=0) as other:
            barrier.wait()
            return len(other.run_due())

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(run_instance, range(3))) == 1


async def test_interrupted_run_is_in_inbox(routines, directory):
    class SlowModel(ScriptedModel):
        async def reply(self, prompt, on_chunk):
            running.cancel()
            await asyncio.Event().wait()

    routines.config = Config(model=SlowModel())
    running = asyncio.ensure_future(routines.arun(routines.save(Routine("Sum", "Sum it up", str(directory)))))
    await asyncio.wait([running])
    assert ["stopped before it finished" in run.message for run in routines.inbox()] == [True]


@given(
    st.builds(Schedule, st.sampled_from(["hour", "day", "weekday", "month"]), st.just("02:30"), st.integers(1, 31)),
    st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1)),
)
def test_schedule_neither_skips_nor_repeats_time(schedule, now):
    last = schedule.get_latest_time(now)
    following = schedule.get_next_time(now)
    assert last <= now < following == schedule.get_next_time(last) and following - last <= timedelta(days=31)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_corrupt_routine_file_does_not_affect_others(routines, directory, home, text):
    valid_routine = routines.save(Routine("Good \udcff", "Tidy up", str(directory)))
    (home / "routines/bad.json").write_text(text)
    assert routines.all() == [valid_routine] and "bad.json" in routines.problems[0]


def test_shell_command_replays_in_sandbox(create_agent, record_routine, routines, directory):
    if not create_agent().sandbox():
        unavailable("no sandbox can start here")
    (directory / "jan.txt").write_text("b\na\n")
    step = call("execute_command", command="sort jan.txt > jan-sorted.txt")
    routines.save(record_routine("Sort jan.txt into jan-sorted.txt", step, when=Arrival()).for_each_file())
    (directory / "x; y.txt").write_text("d\nc\n")
    assert [run.replayed for run in routines.run_due()] == [True]
    assert (directory / "x; y-sorted.txt").read_text() == "c\nd\n"


def test_growing_file_is_skipped(move_routine, routines, directory, monkeypatch):
    def append_during_wait(event, timeout=None):
        if timeout == 3600:
            return (directory / "a.pdf").write_text("longer now")
        return wait(event, timeout)

    wait = threading.Event.wait
    monkeypatch.setattr(threading.Event, "wait", append_during_wait)
    (directory / "b.pdf").write_text("b")
    with Routines(quiet=3600) as long_delay_routines:
        run = long_delay_routines.run(long_delay_routines.save(replace(move_routine, may_move=True)))
    assert run.message == "Moved b.pdf → Papers/b.pdf. Left alone, as still being written: a.pdf."


def test_model_run_gets_new_files_and_answer_goes_to_inbox(routines, directory):
    routines.save(Routine("Read", "Say what came", str(directory), Arrival(pattern=".txt")))
    (directory / "a.txt").write_text("hello")
    (directory / "b.md").write_text("hello")
    routines.config = Config(model=(model := ScriptedModel("A greeting.")))
    assert [(run.files, run.message) for run in routines.run_due()] == [(("a.txt",), "A greeting.")]
    assert "Attached: a.txt" in model.last_result and len(routines.inbox()) == 1
    assert Data().sessions.all() == []


def test_small_model_task_with_attachment_replays_for_arrivals(create_agent, routines, directory, tmp_path):
    (tmp_path / "trips.csv").write_text("Driver,Km\nIvo,3\n")
    script = '```python\nwrite("trips-km.csv", total("trips.csv", "Km", by="Driver"))\n```'
    agent = create_agent(script, small=True)
    agent.run("Save each driver's distance", [tmp_path / "trips.csv"])
    routines.save(replace(routines.from_errand(agent.session.id), when=Arrival()).for_each_file())
    (tmp_path / "trips.csv").unlink()
    (directory / "more.csv").write_text("Driver,Km\nMei,4\nMei,5\n")
    assert [(run.state, run.replayed) for run in routines.run_due() + routines.run_due()] == [("done", True)]
    assert "Mei,9" in (directory / "more-km.csv").read_text()


def test_cli_commands_manage_routine(move_routine, directory, capsys):
    os.utime(directory / "a.pdf", (0, 0))

    def command(*words):
        return run_command(words, Config(workspace=directory), as_json=False), capsys.readouterr().out

    assert "Friday at 17:30. Repeats its saved steps" in command("add", "Tidy", "every", "week", "5", "17:30")[1]
    assert "Asks the model" in command("ask", "Tidy")[1] and "Repeats" in command("repeat", "Tidy")[1]
    assert command("due") == (0, "")
    assert command("run", "tidy")[0] == 1
    assert command("approve", command("inbox")[1].split()[0])[0] == 0 and (directory / "Papers/a.pdf").exists()
    assert command("remove", "Tidy") == command() == (0, "")
