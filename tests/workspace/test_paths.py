"""The `workspace/` prefix, Unicode variants of names, hidden files and packages."""

import time
import unicodedata

import pytest

from desktop_agent import Effect, RunStopped, call, tool
from tests.support.trees import read_texts, script, write, write_files


@pytest.mark.parametrize("name", ["workspace", "workspace/", "./workspace"])
def test_directory_named_workspace_is_created_and_receives_files(workspace, directory, name):
    write_files(directory, {"b.txt": "original"})
    assert not workspace.exists(name)
    workspace.make_folder(name)
    workspace.write("workspace/b.txt", "new")
    assert {(change.kind, change.path) for change in workspace.draft.get_changes()} == {
        ("create", "workspace"),
        ("create", "workspace/b.txt"),
    }


def test_move_into_missing_workspace_directory_creates_it(create_agent, directory):
    write_files(directory, {"a.txt": "a"})
    create_agent(script("move('a.txt', 'workspace/')"), "ok").run("go")
    assert read_texts(directory) == {"workspace/a.txt": "a"}


def test_listing_root_alias_is_root_only_without_such_directory(workspace):
    assert workspace.draft.resolve_listing_root("workspace/") == "."
    workspace.make_folder("workspace")
    assert workspace.draft.resolve_listing_root("workspace/") == "workspace/"


@pytest.mark.parametrize(("stored_form", "requested_form"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_name_in_other_normalisation_is_same_file(workspace, directory, stored_form, requested_form):
    stored_path = unicodedata.normalize(stored_form, "Müller/März.txt")
    write_files(directory, {stored_path: "old"})
    workspace.write(unicodedata.normalize(requested_form, stored_path), "new")
    assert [(change.kind, change.path) for change in workspace.draft.get_changes()] == [("edit", stored_path)]


def test_system_files_and_package_contents_are_not_listed_as_user_files(workspace, directory):
    user_files = ["a.txt", "my.app/notes.txt"]
    system_files = ["desktop.ini", "Pictures/Thumbs.db", "$RECYCLE.BIN/x.txt"]
    package_files = ["Mail.app/Contents/Info.plist", "Trips.photoslibrary/originals/1.jpg"]
    write_files(directory, dict.fromkeys(user_files + system_files + package_files, "x"))
    assert [path for path, _ in workspace.files()] == user_files
    assert {"Mail.app", "Trips.photoslibrary"} <= dict(workspace.draft.walk(include_hidden=False)).keys()


def test_package_moves_with_all_its_files(create_agent, directory):
    write_files(directory, {"Mail.app/Contents/Info.plist": "p", "Mail.app/Contents/desktop.ini": "d"})
    create_agent(script("move('Mail.app', 'Apps/')"), "ok").run("go")
    assert read_texts(directory) == {
        "Apps/Mail.app/Contents/Info.plist": "p",
        "Apps/Mail.app/Contents/desktop.ini": "d",
    }


@pytest.mark.parametrize(
    "read_call",
    [
        call("read_file", path="notes.txt"),
        call("execute_command", command="cat notes.txt"),
        call("execute_code", code="print(open('notes.txt').read())"),
        call("search_files", query="first"),
    ],
    ids=lambda read_call: read_call.name,
)
def test_user_edit_after_any_read_is_not_overwritten(create_agent, directory, read_call):
    @tool(effect=Effect.READ)
    def edit_as_user() -> None:
        """Change notes.txt outside the draft."""
        time.sleep(0.02)  # File times come from a clock that ticks every few milliseconds.
        write_files(directory, {"notes.txt": "first line\nuser line\n"})

    write_files(directory, {"notes.txt": "first line\n"})
    steps = [read_call, call("edit_as_user"), write("notes.txt", "FIRST LINE\n"), "ok"]
    with pytest.raises(RunStopped, match="changed in the meantime"):
        create_agent(*steps, tools=[read_call.name, edit_as_user, "write_file"]).run("go")
    assert "user line" in read_texts(directory)["notes.txt"]
