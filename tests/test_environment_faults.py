"""Error messages and recovery after a full disk, a corrupt database or an external change to the workspace."""

import asyncio
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from desktop_agent import AgentError, RunStopped, StatusEvent, config
from desktop_agent.api import Data
from tests.conftest import unavailable
from tests.support.trees import delete, read_texts, shell, write, write_files

FULL_DISK_SCRIPT = """
import asyncio, os, pathlib, sys
from desktop_agent import Agent, AgentError, ScriptedModel, SetupError, call, config
directory = pathlib.Path(sys.argv[1])
(directory / "a.txt").write_text("A")
(directory / "filler").write_bytes(bytes(900_000))
steps = [call("delete_file", path="a.txt"), call("write_file", path="b.txt", content="b" * 400_000)]
with Agent(model=ScriptedModel(steps, "Done.", context_size=10**6), workspace=directory, confirm=False) as agent:
    print(list(agent.stream("go"))[-1].message, sorted(os.listdir(directory)))
    (directory / "filler").unlink()
    asyncio.run(agent.keep_draft(agent.history()[0].id))
    print(os.listdir(directory))
os.environ["DESKTOP_AGENT_HOME"] = str(directory)
config.save_settings(offline=True)
try:
    config.save_settings(instructions="x" * 2_000_000)
except SetupError as error:
    print(error, config.read_settings().offline, list(directory.glob("*.tmp")))
"""


def test_full_workspace_or_settings_disk_loses_no_data(directory):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        unavailable("user namespaces are refused here")
    mount = 'mount -t tmpfs -o size=1m small "$1" && exec "$2" -c "$3" "$1"'
    argv = ["unshare", "-Urm", "sh", "-c", mount, "-", directory, sys.executable, FULL_DISK_SCRIPT]
    blocked, retried, settings = subprocess.check_output(argv, text=True).splitlines()
    assert blocked.endswith("Free some space, then Retry. ['a.txt', 'filler']") and retried == "['b.txt']"
    assert "free space" in settings and settings.endswith("True []")


def test_corrupt_database_page_is_harmless_or_reported(create_agent, directory, home):
    write_files(directory, {"a.txt": "A"})
    with create_agent(delete("a.txt"), "Done.") as first:
        first.run("Delete a.txt " + " ".join(f"word{n}" for n in range(1500)))  # so that rows span several pages
        session = first.session.id
    original = (home / "chats.sqlite").read_bytes()
    generator = random.Random(1)
    error_count = 0
    for offset in range(0, len(original), 4096):
        corrupted_tail = generator.choice([bytes(4096), generator.randbytes(4096)]) + original[offset + 4096 :]
        (home / "chats.sqlite").write_bytes(original[:offset] + corrupted_tail)
        try:
            with Data() as data:
                data.search_chats("word7")
                data.export_chat(session)
            with create_agent("Yes.", session=session) as resumed:
                resumed.run("Sure?")
                resumed.undo()
            assert read_texts(directory) == {"a.txt": "A"}
        except AgentError as error:
            assert "chats.sqlite is damaged" in str(error), offset
            error_count += 1
        (directory / "a.txt").unlink(missing_ok=True)
        for sidecar_file in home.glob("chats.sqlite-*"):
            sidecar_file.unlink()
    assert error_count


@pytest.mark.parametrize("phase", ["command", "approval"])
def test_renamed_workspace_is_reported_and_draft_applies_once_restored(create_agent, directory, tmp_path, phase):
    def rename_workspace(current_phase):
        if current_phase == phase and directory.exists() and not renamed_paths:
            renamed_paths.append(directory.rename(tmp_path / "renamed"))
        return True

    renamed_paths = []
    write_files(directory, {"a.txt": "A", "b.txt": "B"})
    steps = [delete("a.txt"), shell(f"echo up; sleep {0.5 if phase == 'command' else 0}")]
    agent = create_agent(*steps, "Done.", "Done.", confirm=lambda request: rename_workspace("approval"))
    if not agent.sandbox():
        unavailable("no sandbox can start here")
    for event in agent.stream("Tidy up"):
        if isinstance(event, StatusEvent) and event.kind == "output":
            rename_workspace("command")
    assert f"{directory} is gone. Put it back" in event.message and len(read_texts(tmp_path / "renamed")) == 2
    (tmp_path / "renamed").rename(directory)
    asyncio.run(agent.keep_draft(agent.history()[0].id))
    assert read_texts(directory) == {"b.txt": "B"}


def test_file_saved_during_approval_is_reported_and_other_changes_apply(create_agent, directory):
    write_files(directory, {"a.txt": "A", "b.txt": "B"})
    steps = [write("a.txt", "new"), write("b.txt", "new")]
    agent = create_agent(steps, "Done.", confirm=lambda request: write_files(directory, {"b.txt": "mine"}) or True)
    with pytest.raises(RunStopped, match=r"Nothing was changed.\nb.txt"):
        agent.run("go")
    asyncio.run(agent.keep_draft(agent.history()[0].id, skip_conflicts=True))
    assert read_texts(directory) == {"a.txt": "new", "b.txt": "mine"}


def test_command_in_home_directory_cannot_read_or_delete_secrets(create_agent, monkeypatch):
    home = Path.home()
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(home / "app/data"))
    write_files(home, {".ssh/id": "secret-key", "a.txt": "A"})
    config.save_settings(searxng_url="secret-server")
    agent = create_agent(shell("grep -rs secret- .; rm -rf a.txt .ssh/* app/data/*"), "Done.", "Done.", workspace=home)
    if not agent.sandbox():
        unavailable("no sandbox can start here")
    agent.run("Clean up")
    assert not any(word in str(agent.model.prompts) for word in ("secret-key", "secret-server"))
    assert (home / ".ssh/id").exists() and config.read_settings().searxng_url and not (home / "a.txt").exists()
