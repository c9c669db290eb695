"""An edit that the user makes in another program is never overwritten, however the model read the file."""

import time

import pytest

from desktop_agent import Effect, RunStopped, call, tool
from desktop_agent.core.errors import ToolError
from desktop_agent.core.messages import Message
from desktop_agent.workspace.external_edits import ExternalEditDetector
from tests.support.documents import create_workspace
from tests.support.trees import delete, python, script, shell, write

TIMESTAMP_RESOLUTION_SECONDS = 0.02
READ_CALLS = {
    "command": shell("cat notes.txt"),
    "snippet": python("print(open('notes.txt').read())"),
    "search": call("search_files", query="first"),
    "read": call("read_file", path="notes.txt"),
    "script": script("print(read('notes.txt'))"),
}
WRITE_CALLS = {
    "write": write("notes.txt", "FIRST LINE\n"),
    "delete": delete("notes.txt"),
    "command": shell("echo FIRST > notes.txt"),
}
TOOL_NAMES = ["execute_command", "execute_code", "search_files", "read_file", "write_file", "delete_file"]


def append_user_line(path):
    time.sleep(TIMESTAMP_RESOLUTION_SECONDS)
    with path.open("a") as file:
        file.write("user line\n")


@pytest.fixture
def run_with_user_edit(create_agent, directory):
    def run(read_call, write_call, edited_path):
        @tool(effect=Effect.READ)
        def edit_as_user() -> None:
            """Append a line outside the draft, as an editor does."""
            append_user_line(directory / edited_path)

        (directory / "notes.txt").write_text("first line\n")
        replies = [read_call, call("edit_as_user"), write_call, "Done."]
        return create_agent(*replies, tools=[*TOOL_NAMES, edit_as_user]).run("Make the change")

    return run


@pytest.mark.parametrize(
    ("reader", "writer"),
    [*((reader, "write") for reader in READ_CALLS), ("search", "delete"), ("search", "command"), ("command", "delete")],
)
def test_edit_during_task_blocks_overwrite(run_with_user_edit, directory, reader, writer):
    with pytest.raises(RunStopped, match="changed in the meantime"):
        run_with_user_edit(READ_CALLS[reader], WRITE_CALLS[writer], "notes.txt")
    assert (directory / "notes.txt").read_text() == "first line\nuser line\n"


def test_file_created_during_task_is_not_overwritten(run_with_user_edit, directory):
    with pytest.raises(RunStopped, match="changed in the meantime"):
        run_with_user_edit(READ_CALLS["search"], write("new.txt"), "new.txt")
    assert (directory / "new.txt").read_text() == "user line\n"


def test_edit_of_another_file_does_not_block(run_with_user_edit, directory):
    run_with_user_edit(READ_CALLS["command"], WRITE_CALLS["write"], "other.txt")
    assert (directory / "notes.txt").read_text() == "FIRST LINE\n"


def test_edit_between_tasks_requires_new_read(directory):
    (directory / "notes.txt").write_text("first line\n")
    detector = ExternalEditDetector()
    with detector.watch_task(create_workspace(directory), []):
        messages = [Message("tool", "notes.txt: first line")]
    append_user_line(directory / "notes.txt")
    workspace = create_workspace(directory)
    with detector.watch_task(workspace, messages):
        with pytest.raises(ToolError, match="since you saw it"):
            workspace.write("notes.txt", "FIRST LINE\n")
        workspace.write("notes.txt", workspace.read_text("notes.txt").upper())
    assert workspace.read_text("notes.txt").splitlines() == ["FIRST LINE", "USER LINE"]


def test_own_change_from_earlier_task_does_not_block(create_agent, directory):
    chat = create_agent(write("notes.txt", "one"), "Done.", write("notes.txt", "two"), "Done.")
    chat.run("Go")
    chat.run("Again")
    assert (directory / "notes.txt").read_text() == "two"


def test_user_edit_between_tasks_is_not_overwritten(create_agent, directory):
    (directory / "notes.txt").write_text("first line\n")
    chat = create_agent(READ_CALLS["read"], "It has one line.", WRITE_CALLS["write"], "Done.", "Done.", "Done.")
    chat.run("Go")
    append_user_line(directory / "notes.txt")
    results = [getattr(event, "content", "") for event in chat.stream("Now use capitals")]
    assert "user line" in (directory / "notes.txt").read_text()
    assert any("has changed notes.txt since you saw it" in result for result in results)
