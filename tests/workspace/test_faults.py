"""Crashes, full disks and concurrent instances during a transaction."""

import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from desktop_agent import Effect, Workspace, call, tool
from desktop_agent.api import Data
from desktop_agent.core.changes import Node
from desktop_agent.workspace.platforms import native
from tests.conftest import unavailable
from tests.support.platforms import IS_WINDOWS
from tests.support.trees import delete, read_texts, take_snapshot, write, write_files
from tests.workspace import crashing_child

INITIAL_FILES = {"a": "A", "b": "B", "edit": "old", "gone": "G", "dir/x": "X", "was_file": "F", "repo/.git/HEAD": "ref"}
EXIT_KILLED = 9 if IS_WINDOWS else -9


@tool(effect=Effect.DRAFT)
def make_every_change(workspace: Workspace) -> None:
    """Draft each kind of change, including a swap of names and changes between file and directory."""
    for source, destination in [("a", "t"), ("b", "a"), ("t", "b"), ("dir", "moved")]:
        workspace.move(source, destination)
    workspace.delete("gone")
    workspace.delete("was_file")
    for path in ("edit", "dir", "was_file/in"):
        workspace.write(path, f"new {path}")
    draft = workspace.draft
    draft.set_node("moved/x", replace(draft.get_node("moved/x"), mode=0o444))
    if not IS_WINDOWS:  # Creating a link needs a privilege there.
        draft.set_node("link", Node("link", 0o777, target="edit"))


def save_draft(create_agent, steps, **keywords):
    """Return an agent that has drafted `steps` without applying them, and the saved draft."""
    chat = create_agent(steps, max_steps=1, **keywords)
    list(chat.stream("go"))
    return chat, chat.history()[0]


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("action", "fault"), [("land", "kill"), ("undo", "kill"), ("land", "fail")])
def test_fault_at_every_step_leaves_workspace_all_old_or_all_new(create_agent, directory, home, action, fault):
    write_files(directory, INITIAL_FILES)
    old = take_snapshot(directory)
    chat, draft = save_draft(create_agent, call("make_every_change"), tools=[make_every_change])
    chat._history.apply_draft(draft, draft.changes)
    new = take_snapshot(directory)
    complete_contents = {state[1] for state in [*old.values(), *new.values()]}
    is_applied = True
    for step in itertools.count(1):
        if is_applied and action == "land":
            chat.undo()
            chat._history.save_receipt(draft, "")
        elif not is_applied and action == "undo":
            chat.redo()
        argv = [sys.executable, crashing_child.__file__, directory, action, fault, str(step)]
        status = subprocess.run(argv).returncode
        assert status in (0, crashing_child.EXIT_FAULT_INJECTED, EXIT_KILLED)
        assert {state[1] for state in take_snapshot(directory).values()} <= complete_contents
        assert read_texts(directory)["repo/.git/HEAD"] == "ref"
        Data().recover()
        receipt = chat.history()[0]
        is_applied = receipt.landed and not receipt.undone
        assert take_snapshot(directory) == (new if is_applied else old), f"step {step}"
        assert not list(home.glob(".desktop-agent-landing-*"))
        if status == 0:
            break
    assert step > 25
    assert is_applied == (action == "land")


def crash_while_applying(chat, draft, monkeypatch, target, name, replacement):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(chat._history, "_close_transactions", lambda: False)
        patch.setattr(target, name, replacement)
        chat._history.apply_draft(draft, draft.changes)


def test_recovery_keeps_user_changes_made_after_crash(create_agent, directory, monkeypatch):
    write_files(directory, {"edit": "old", "gone": "G"})
    chat, draft = save_draft(create_agent, [write("edit", "new"), delete("gone"), write("made")])
    crash_while_applying(chat, draft, monkeypatch, chat._history.store.journal, "save", lambda *_: 1 / 0)
    write_files(directory, {"edit": "my edit", "gone": "my new file", "made": "my text"})
    assert Data().recover() == [str(directory)]
    assert sorted(read_texts(directory).values()) == ["G", "my edit", "my new file", "my text"]


def test_crash_between_renames_of_replace_file_restores_original(create_agent, directory, monkeypatch):
    """ReplaceFileW first renames the target to its backup."""

    def rename_then_crash(target, replacement, backup):
        os.rename(target, backup)
        raise ZeroDivisionError

    write_files(directory, {"edit": "old"})
    chat, draft = save_draft(create_agent, write("edit", "new"))
    crash_while_applying(chat, draft, monkeypatch, native, "replace_file", rename_then_crash)
    assert read_texts(directory) == {}
    Data().recover()
    assert read_texts(directory) == {"edit": "old"}


@pytest.mark.skipif(sys.platform != "linux", reason="mounts a small tmpfs")
def test_full_disk_changes_nothing(directory):
    code = """
import os, sys
from desktop_agent import Agent, ScriptedModel, call
open("a.txt", "w").write("old")
steps = [call("write_file", path="a.txt", content="new"), call("write_file", path="z.txt", content="x" * 500_000)]
print(list(Agent(model=ScriptedModel(steps, "ok"), workspace=".", confirm=False).stream("go"))[-1].message)
print(os.listdir(), open("a.txt").read())
"""
    mount = 'mount -t tmpfs -o size=100k small "$1" && cd "$1" && exec "$2" -c "$3"'
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        unavailable("user namespaces are refused here")
    message, state = subprocess.check_output(
        ["unshare", "-Urm", "sh", "-c", mount, "-", directory, sys.executable, code], text=True
    ).splitlines()
    assert "the disk is full" in message and state == "['a.txt'] old"


def test_concurrent_instances_never_overwrite_each_other(directory):
    write_files(directory, {"log.txt": ""})
    code = """
import sys
from desktop_agent import Agent, FinalAnswerEvent, ScriptedModel, call
for n in range(8):
    line = f"{sys.argv[2]}{n}"
    model = ScriptedModel(call("append_file", path="log.txt", content=line + "\\n"), "ok")
    if isinstance(list(Agent(model=model, workspace=sys.argv[1], confirm=False).stream("go"))[-1], FinalAnswerEvent):
        print(line)
"""
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(
            lambda name: subprocess.check_output([sys.executable, "-c", code, directory, name], text=True), "ab"
        )
    applied_lines = "".join(outputs).split()
    assert len(applied_lines) >= 8 and sorted(read_texts(directory)["log.txt"].split()) == sorted(applied_lines)
