"""Drafts where case does not matter, as on Windows and macOS. Looking up a name is made to behave as it does there."""

import os
import unicodedata

import pytest

from desktop_agent import ToolError, Workspace
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace import draft
from desktop_agent.workspace.disk import read_node
from desktop_agent.workspace.path_policy import PathPolicy
from tests.support.trees import write_files


@pytest.fixture
def workspace(directory, tmp_path, monkeypatch):
    def read_node_ignoring_case(jail, path):
        existing_paths = (found.relative_to(directory).as_posix() for found in directory.rglob("*"))
        return read_node(jail, path) or next(
            (read_node(jail, other) for other in existing_paths if other.lower() == path.lower()), None
        )

    monkeypatch.setattr(draft, "is_case_insensitive", lambda root: True)
    monkeypatch.setattr(draft, "read_node", read_node_ignoring_case)
    return Workspace(draft.Draft(PathPolicy(directory), BlobStore(tmp_path)))


def get_change_summary(workspace):
    return {(change.kind, change.old_path, change.path) for change in workspace.draft.get_changes()}


def test_name_in_other_case_is_same_file(workspace, directory):
    decomposed = unicodedata.normalize("NFD", "Café.txt")
    write_files(directory, {"Notes/Plan.txt": "old", decomposed: "menu"})
    workspace.write("notes/PLAN.txt", "new")
    workspace.write("NOTES/Made.txt", "1")
    workspace.write("notes/made.TXT", "2")
    assert get_change_summary(workspace) == {("edit", *["Notes/Plan.txt"] * 2), ("create", *["Notes/Made.txt"] * 2)}
    assert workspace.read_text("notes/made.txt") == "2" and workspace.read_text("café.txt") == "menu"


def test_file_created_during_task_is_found(workspace, directory):
    assert not workspace.exists("late.txt")
    write_files(directory, {"Late.txt": "here"})
    assert workspace.find("late.txt")[0] == "Late.txt"


def test_rename_may_change_case_but_never_replaces(workspace, directory):
    write_files(directory, {"a.TXT": "a", "b.txt": "b"})
    workspace.move("a.txt", "a.txt")
    for transfer in (workspace.move, workspace.copy):
        with pytest.raises(ToolError, match="already exists"):
            transfer("b.txt", "A.txt")
    workspace.make_folder("in")
    workspace.write("in/B.TXT", "other")
    with pytest.raises(ToolError, match="already exists"):
        workspace.move("b.txt", "in/")
    assert ("move", "a.TXT", "a.txt") in get_change_summary(workspace) and workspace.read_text("A.TXT") == "a"


def test_directory_is_listed_once_for_many_moves(workspace, directory, monkeypatch):
    write_files(directory, {f"from/{number}.txt": "" for number in range(30)})
    monkeypatch.setattr(draft, "read_node", read_node)
    listed = []
    for name, lister in (("listdir", os.listdir), ("scandir", os.scandir)):
        monkeypatch.setattr(os, name, lambda path, lister=lister: listed.append(path) or lister(path))
    for number in range(30):
        workspace.move(f"from/{number}.txt", "to/")
    assert len(listed) == len(set(listed)) and len(get_change_summary(workspace)) == 31
