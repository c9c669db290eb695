"""Behaviour that only Windows has. CI runs these tests under Wine."""

import ctypes
import os
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from desktop_agent import RunStopped, call
from desktop_agent.execution.local.view_files import scan_tree
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.platforms import native
from tests.support.platforms import IS_WINE, windows_only
from tests.support.trees import ScriptedApprover, delete, move, python, read_texts, script, write, write_files

pytestmark = windows_only
MARK_OF_THE_WEB = "[ZoneTransfer]\nZoneId=3\n"


def has_attribute(path, attribute):
    return bool(path.stat().st_file_attributes & attribute)


@pytest.mark.parametrize(
    "name", ["a?.txt", "a*", 'a"b', "a<b", "a|b", "NUL", "con.txt", "COM1/a.txt", "at 10:30.txt", "end.", "end "]
)
def test_reserved_name_is_refused_and_other_changes_apply(create_agent, directory, name):
    chat = create_agent([write("good.txt"), write(name)], "ok")
    chat.run("go")
    assert "cannot be a file name" in chat.model.last_result
    assert read_texts(directory) == {"good.txt": "x"}


def test_open_file_blocks_only_its_own_task_until_closed(create_agent, directory, home):
    write_files(directory, {"open.txt": "old"})
    chat = create_agent([write("first.txt"), write("open.txt", "new")], "ok", write("other.txt"), "ok")
    with open(directory / "open.txt"):
        with pytest.raises(RunStopped, match=r"open\.txt .*Close it"):
            chat.run("go")
        blocked_task_id = chat.history()[0].id
        chat.run("go")
        assert read_texts(directory) == {"open.txt": "old", "other.txt": "x"}
    blocked_draft = chat._history.get_receipt(blocked_task_id)
    chat._history.apply_draft(blocked_draft, blocked_draft.changes)
    assert read_texts(directory) == {"first.txt": "x", "open.txt": "new", "other.txt": "x"}
    assert not list(home.glob(".desktop-agent-landing-*"))


def test_undeletable_staging_directory_does_not_block_later_tasks(create_agent, directory, home):
    chat = create_agent(write("a.txt"), "ok", write("b.txt"), "ok")
    stage = home / ".desktop-agent-landing-held"
    write_files(stage, {"0.new.was": "old"})
    chat._history.store.journal.record_transaction(str(stage), str(directory), None)
    with open(stage / "0.new.was"):
        chat.run("go")
    chat.run("go")
    assert read_texts(directory) == {"a.txt": "x", "b.txt": "x"}
    assert not stage.exists()


def test_path_over_260_characters_is_edited_moved_and_restored(create_agent, directory):
    long_path = "/".join(["a long directory name"] * 14)
    chat = create_agent(
        write(f"{long_path}/a.txt", "old"),
        "ok",
        [write(f"{long_path}/a.txt", "new"), move(f"{long_path}/a.txt", f"{long_path}/b.txt")],
        "ok",
    )
    real_directory = Path(native.to_native_path(f"{directory}/{long_path}"))
    assert str(real_directory).startswith("\\\\?\\")
    chat.run("go")
    chat.run("go")
    assert read_texts(real_directory) == {"b.txt": "new"}
    chat.undo()
    assert read_texts(real_directory) == {"a.txt": "old"}
    chat.undo()
    assert not os.listdir(directory)


def test_tree_with_short_root_and_long_paths_is_scanned_and_removed(directory, monkeypatch):
    scandir = os.scandir

    def scan_within_max_path(path):  # Wine does not enforce MAX_PATH.
        if len(path) >= 260 and not path.startswith("\\\\?\\"):
            raise FileNotFoundError(path)
        return scandir(path)

    long_path = "/".join(["a long directory name"] * 14) + "/a.txt"
    write_files(Path(native.to_native_root(str(directory / "tree"))), {long_path: "x"})
    monkeypatch.setattr(os, "scandir", scan_within_max_path)
    assert long_path in dict(scan_tree(str(directory / "tree")))
    remove_tree(directory / "tree")
    assert not os.listdir(directory)


@pytest.mark.parametrize(("control", "expected"), [(0x8404, 0x8504), (0x8004, 0x8004)])
def test_written_descriptor_requests_auto_inheritance_only_if_it_had_it(directory, monkeypatch, control, expected):
    from desktop_agent.workspace.platforms import windows_acl

    descriptor = windows_acl.read_descriptor(str(directory))
    set_file_security = Mock()
    monkeypatch.setattr(windows_acl._advapi32, "SetFileSecurityW", set_file_security)
    windows_acl.write_descriptor(str(directory), descriptor[:2] + control.to_bytes(2, "little") + descriptor[4:])
    assert set_file_security.call_args.args[2] == descriptor[:2] + expected.to_bytes(2, "little") + descriptor[4:]


def test_long_network_path_gets_unc_prefix():
    assert native.to_native_path("\\\\server\\share/" + "a" * 250) == "\\\\?\\UNC\\server\\share\\" + "a" * 250


@pytest.mark.parametrize(("attributes", "expected"), [(0x400000, True), (0x1000, True), (0x40000, False)])
def test_online_only_ignores_extended_attribute_bit(attributes, expected):
    assert native.is_online_only(SimpleNamespace(st_file_attributes=attributes)) == expected


@pytest.mark.parametrize("attribute", [stat.FILE_ATTRIBUTE_HIDDEN, stat.FILE_ATTRIBUTE_SYSTEM])
def test_hidden_file_is_not_listed_and_stays_hidden_after_edit_and_undo(create_agent, directory, workspace, attribute):
    write_files(directory, {"index.dat": "old", "a.txt": "a"})
    ctypes.windll.kernel32.SetFileAttributesW(str(directory / "index.dat"), attribute)
    assert [path for path, _ in workspace.files()] == ["a.txt"]
    chat = create_agent(write("index.dat", "new"), "ok", delete("index.dat"), "ok")
    chat.run("go")
    assert has_attribute(directory / "index.dat", attribute)
    chat.run("go")
    chat.undo()
    assert has_attribute(directory / "index.dat", attribute)


@pytest.mark.skipif(IS_WINE, reason="Wine has no alternate data streams and cannot set a creation time")
@pytest.mark.parametrize("step", [write("a.txt", "new"), delete("a.txt")], ids=["edit", "delete"])
def test_mark_of_the_web_and_creation_time_survive_change_and_undo(create_agent, directory, step):
    write_files(directory, {"a.txt": "old"})
    Path(directory, "a.txt:Zone.Identifier").write_text(MARK_OF_THE_WEB)
    creation_time = (directory / "a.txt").stat().st_birthtime_ns
    chat = create_agent(step, "ok")
    chat.run("go")
    chat.undo()
    assert Path(directory, "a.txt:Zone.Identifier").read_text() == MARK_OF_THE_WEB
    assert (directory / "a.txt").stat().st_birthtime_ns == creation_time


@pytest.mark.skipif(IS_WINE, reason="Wine maps ACLs to POSIX modes and has no icacls")
def test_new_and_edited_files_have_access_of_their_directory(create_agent, directory):
    subprocess.run(["icacls", directory, "/grant", "*S-1-5-32-546:(OI)(CI)R"], check=True)
    write_files(directory, {"edited.txt": "old"})
    create_agent([write("new.txt"), write("edited.txt")], "ok").run("go")
    for name in ("new.txt", "edited.txt"):
        assert "Guests:(I)(R)" in subprocess.check_output(["icacls", directory / name], text=True)


def test_document_task_without_sandbox_asks_once_for_its_changes(create_agent, directory):
    write_files(directory, {"costs.csv": "item,amount\nrent,100\nfood,50\n", "old.txt": "x"})
    asker = ScriptedApprover(True)
    steps = [
        call("search_files", query="rent"),
        script("copy('costs.csv', 'costs.xlsx')"),
        script("write('total.docx', str(total('costs.xlsx', 'amount')))"),
        call("read_file", path="total.docx"),
        delete("old.txt"),
    ]
    chat = create_agent(*steps, "ok", confirm=asker)
    chat.run("go")
    assert len(asker.requests) == 1
    assert any(message.content.strip() == "150" for message in chat.model.prompts[-1].messages)
    assert sorted(os.listdir(directory)) == ["costs.csv", "costs.xlsx", "total.docx"]


@pytest.mark.unsandboxed
def test_approved_snippet_changes_draft_and_can_be_undone(create_agent, directory):
    write_files(directory, {"a.txt": "old", "keep/b.txt": "b"})
    chat = create_agent(
        python("import os; open('a.txt', 'w').write('new'); os.rename('keep', 'kept')"),
        "ok",
        confirm=ScriptedApprover(True),
    )
    chat.run("go")
    assert read_texts(directory) == {"a.txt": "new", "kept/b.txt": "b"}
    chat.undo()
    assert read_texts(directory) == {"a.txt": "old", "keep/b.txt": "b"}
