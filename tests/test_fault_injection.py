"""Tasks under injected faults: no data is lost, no process leaks, and each message names a remedy."""

import contextlib
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from desktop_agent import Agent, AgentError, ScriptedModel, ToolError, call
from desktop_agent.models.calls import parse_text_calls
from desktop_agent.operators.citations import find_unsupported_figure
from desktop_agent.routines import Routine, Routines
from desktop_agent.scripting.compat import Script
from desktop_agent.tools.registry import BUILT_IN_TOOLS
from tests.conftest import unavailable
from tests.support.trees import read_texts, write_files

INITIAL_FILES = {"a.txt": "A", "b.txt": "B", "c.txt": "C"}
FINAL_FILES = {"kept/a.txt": "A", "b.txt": "new"}
SCRIPT = "move('a.txt', 'kept/'); write('b.txt', 'new'); delete('c.txt')"
# The process kills itself at the Nth file operation, or prints the operation count if N is never reached.
SELF_KILLING_SCRIPT = f"""
import os, sys
from desktop_agent import Config, ScriptedModel, call
from desktop_agent.routines import Routines
routines = Routines(Config(model=ScriptedModel(call("run_script", code={SCRIPT!r}), "Done.")), quiet=0)
routine = routines.get("Tidy")
operations = []
kill_index = int(sys.argv[1])
def count_operation(event, args):
    if event.startswith(("os.", "open")) and sys.argv[2] in str(args):
        operations.append(event)
        if len(operations) == kill_index:
            os.kill(os.getpid(), 9)
sys.addaudithook(count_operation)
routines.run(routine, ask_with=lambda request: True)
print(len(operations))
"""


def test_routine_killed_at_any_operation_leaves_workspace_and_run_state_consistent(directory, tmp_path):
    with Routines() as routines:
        routine = routines.save(Routine("Tidy", "Tidy up", str(directory)))
        generator = random.Random(7)
        operation_count = 0
        done_count = 0
        for interval in range(-1, 8):
            shutil.rmtree(directory)
            directory.mkdir()
            write_files(directory, INITIAL_FILES)
            kill_index = int(operation_count * (interval + generator.random()) / 8)
            command = [sys.executable, "-c", SELF_KILLING_SCRIPT, str(kill_index), str(tmp_path)]
            child = subprocess.run(command, capture_output=True, text=True, check=False)
            assert child.returncode in ((0, -9) if operation_count else (0,)), child.stderr
            operation_count = operation_count or int(child.stdout)
            routines.run_due()
            previous_done_count = done_count
            done_count = sum(run.state == "done" for run in routines.runs(routine))
            assert read_texts(directory) == (FINAL_FILES if done_count > previous_done_count else INITIAL_FILES), (
                kill_index
            )
        assert "stopped" in {run.state for run in routines.runs()}
    remaining = [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(tmp_path)]
    assert psutil.wait_procs([process for process in remaining if process.pid != os.getpid()], 10)[1] == []


FULL_DISK_SCRIPT = f"""
import contextlib, os, sys
from desktop_agent import Agent, AgentError, ScriptedModel, call
def run_task():
    model = ScriptedModel(call("run_script", code={SCRIPT!r}), "Done.", "Done.")
    with Agent(model=model, workspace=sys.argv[1], confirm=False) as agent:
        agent.run("Tidy up")
filler = os.environ["DESKTOP_AGENT_HOME"] + "/filler"
Agent(model=ScriptedModel("Hello"), workspace=sys.argv[1]).run("Hello")
with contextlib.suppress(OSError), open(filler, "wb", buffering=0) as stream:
    while stream.write(bytes(4096)):
        pass
for exponent in range(13, 22):
    try:
        run_task()
        break
    except AgentError as error:
        print(sorted(os.listdir(sys.argv[1])), repr(str(error)))
    os.truncate(filler, os.path.getsize(filler) - (1 << exponent))
"""


def test_full_data_disk_is_reported_and_task_succeeds_after_space_is_freed(directory, home):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        unavailable("user namespaces are refused here")
    write_files(directory, INITIAL_FILES)
    home.mkdir(exist_ok=True)
    mount = 'mount -t tmpfs -o size=4m small "$1" && exec "$2" -c "$3" "$4"'
    command = ["unshare", "-Urm", "sh", "-c", mount, "-", home, sys.executable, FULL_DISK_SCRIPT, directory]
    messages = subprocess.check_output(command, text=True).splitlines()
    assert messages and all(line.startswith(str(sorted(INITIAL_FILES))) and "space" in line for line in messages), (
        messages
    )
    assert read_texts(directory) == FINAL_FILES


@pytest.mark.parametrize("name", ["settings.json", "chats.sqlite"])
@pytest.mark.parametrize("damage", [b"\xff\x00junk" * 999, b"[" * 100_000], ids=["junk", "nested"])
def test_corrupt_data_file_is_reported_and_preserved(directory, home, name, damage):
    home.mkdir(exist_ok=True)
    (home / name).write_bytes(damage)
    with pytest.raises(AgentError, match=name), Agent(model=ScriptedModel("Hello"), workspace=directory) as agent:
        agent.run("Hello")
    assert (home / name).read_bytes() == damage


@pytest.mark.parametrize("fault", ["removed", "renamed", "edited", "occupied"])
@pytest.mark.parametrize("phase", ["first step", "last reply", "approval"])
def test_workspace_changed_during_task_loses_no_data(create_agent, directory, tmp_path, fault, phase):
    def inject_fault(current_phase):
        if current_phase == phase:
            {
                "removed": lambda: shutil.rmtree(directory),
                "renamed": lambda: directory.rename(tmp_path / "renamed"),
                "edited": lambda: write_files(directory, {"b.txt": "mine"}),
                "occupied": lambda: write_files(directory, {"kept/a.txt": "mine"}),
            }[fault]()
        return True

    class Model(ScriptedModel):
        async def reply(self, prompt, on_chunk):
            inject_fault({2: "first step", 1: "last reply"}.get(len(self.replies)))
            return await super().reply(prompt, on_chunk)

    write_files(directory, INITIAL_FILES)
    model = Model(call("run_script", code=f"assert read('b.txt') == 'B'; {SCRIPT}"), "Done.")
    with contextlib.suppress(AgentError):
        create_agent(model=model, confirm=lambda request: inject_fault("approval")).run("Tidy up")
    if fault in ("removed", "renamed"):
        assert not directory.exists() and (fault == "removed" or read_texts(tmp_path / "renamed") == INITIAL_FILES)
    else:
        assert read_texts(directory) == INITIAL_FILES | {"b.txt" if fault == "edited" else "kept/a.txt": "mine"}


def test_home_directory_as_workspace_protects_secrets(create_agent, monkeypatch):
    home = Path.home()
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(home / "app/data"))
    write_files(home, {".ssh/id": "secret-key", ".bashrc": "mine", "a.txt": "A"})
    steps = [call("read_file", path=".ssh/id"), call("search_files", query="secret"), call("delete_file", path="app")]
    steps += [call("delete_file", path=".ssh"), call("write_file", path=".bashrc", content="theirs")]
    agent = create_agent(steps, "Done.", "Done.", workspace=home)
    with pytest.raises(AgentError, match="needs a yes"):
        agent.run("Clean up")
    assert "secret-key" not in str(agent.model.prompts) and (home / "app/data/chats.sqlite").exists()
    assert [(home / name).read_text() for name in (".ssh/id", ".bashrc")] == ["secret-key", "mine"]


FRAGMENTS = [*'\n\r",;\t:{}[]()-.0 1é²٣\x00', "sep=", "```", "<tool_call>", '"name"', '"read_file"', '"arguments"']
FRAGMENTS += ["Total", "1e999", "2024-02-30", "nan", "print", "del ", "import ", "=", "x"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@given(TEXTS)
@example("<tool_call>" + "[" * 3000)
def test_arbitrary_reply_is_parsed_or_raises_tool_error(text):
    assert all(isinstance(tool_call.args, dict) for tool_call in parse_text_calls(text, BUILT_IN_TOOLS)[1])
    assert find_unsupported_figure(text, text) is None
    with contextlib.suppress(ToolError):
        assert isinstance(Script(text, ()).translate(), str)
