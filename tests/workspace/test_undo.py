import json
import os
import time

import pytest

from desktop_agent import ConflictError, LandingError, RunStopped
from desktop_agent.api import Data
from tests.support.trees import ScriptedApprover, delete, move, read_texts, shell, take_snapshot, write, write_files


def count_stored_bytes(home):
    return sum(path.stat().st_size for path in (home / "blobs").iterdir())


def test_undo_and_redo_after_restart_are_exact(create_agent, directory):
    write_files(directory, {"edit.txt": "1", "gone/deep/a.txt": "2", "old.txt": "3"})
    (directory / "gone/deep/a.txt").chmod(0o600)
    before = take_snapshot(directory)
    create_agent([write("edit.txt"), delete("gone"), move("old.txt", "new/place/"), write("made.txt")], "ok").run("go")
    after, later = take_snapshot(directory), create_agent()
    later.undo()
    assert take_snapshot(directory) == before
    later.redo()
    assert take_snapshot(directory) == after != before


def test_repeated_undo_reverts_earlier_task_and_notifies_model(create_agent, directory):
    chat = create_agent(write("a.txt", "1"), "ok", write("a.txt", "2"), "ok", "I see.")
    chat.run("go"), chat.run("go"), chat.undo()
    assert read_texts(directory) == {"a.txt": "1"}
    chat.undo()
    with pytest.raises(LandingError, match="nothing to undo"):
        chat.undo()
    assert read_texts(directory) == {}
    chat.redo(), chat.redo(), chat.run("so?")
    assert read_texts(directory) == {"a.txt": "2"} and any(
        "The user undid" in m.content for m in chat.model.prompts[-1].messages
    )


def test_undo_of_one_file_keeps_other_changes(create_agent, directory):
    write_files(directory, {"a.txt": "a", "b.txt": "b"})
    chat = create_agent([move("a.txt", "x/"), move("b.txt", "y/")], "ok")
    chat.run("go"), chat.undo(["a.txt"])
    assert read_texts(directory) == {"a.txt": "a", "y/b.txt": "b"} and not (directory / "x").exists()
    chat.redo(["a.txt"])
    assert read_texts(directory) == {"x/a.txt": "a", "y/b.txt": "b"}


def test_undo_preserves_later_user_changes(create_agent, directory):
    write_files(directory, {"a.txt": "old", "b.txt": "old", "c.txt": "old"})
    chat = create_agent([write("a.txt", "new"), write("b.txt", "new"), move("c.txt", "made/")], "ok")
    chat.run("go")
    stamp = (directory / "b.txt").stat().st_mtime_ns
    write_files(directory, {"made/mine.txt": "mine", ".gitignore": "*", "b.txt": "own", "made/c.txt": "own"})
    os.utime(directory / "b.txt", ns=(stamp, stamp))
    with pytest.raises(ConflictError) as conflict:
        chat.undo()
    assert list(conflict.value.problems) == ["b.txt"] and read_texts(directory)["a.txt"] == "new"
    chat.undo(skip_conflicts=True)
    assert read_texts(directory) == {
        "a.txt": "old",
        "b.txt": "own",
        "c.txt": "own",
        "made/mine.txt": "mine",
        ".gitignore": "*",
    }


def test_undo_conflict_lists_later_tasks(create_agent, directory):
    chat = create_agent(
        write("a.txt"), "ok", move("a.txt", "b.txt"), "ok", write("other.txt"), "ok", write("b.txt", "2"), "ok"
    )
    for _ in range(4):
        chat.run("go")
    fourth, _, second, first = (receipt.id for receipt in chat.history())
    with pytest.raises(ConflictError) as conflict:
        chat.undo(errand=first)
    assert conflict.value.later == (fourth, second)
    chat.undo(errand=first, with_later=True)
    assert read_texts(directory) == {"other.txt": "x"}


def test_undo_does_not_write_through_new_link(create_agent, directory):
    write_files(directory, {"sub/a.txt": "a"})
    chat = create_agent(delete("sub/a.txt"), "ok")
    chat.run("go")
    (directory / "sub").rmdir()
    (directory / "sub").symlink_to(directory.parent / "user")
    with pytest.raises(ConflictError):
        chat.undo()
    assert read_texts(directory.parent / "user") == {}


def test_store_size_depends_only_on_changes_and_can_be_cleared(create_agent, directory, home):
    write_files(directory, {"note.txt": "0" * 1000, "video.mp4": os.urandom(20_000_000)})
    edits = [step for n in range(20) for step in (shell(f"echo {n} >> note.txt"), "ok")]
    chat = create_agent(*edits, move("video.mp4", "films/"), "ok")
    for _ in range(21):
        chat.run("go")
    store = Data().undo_store
    assert 20_000 < count_stored_bytes(home) == store.used < 25_000
    store.clear()
    assert (count_stored_bytes(home), store.used, chat.history()) == (0, 0, [])


def test_deletion_over_quota_warns_and_uses_trash(create_agent, directory, home, monkeypatch):
    monkeypatch.setattr("send2trash.send2trash", lambda path: path.rename(directory.parent / "trashed"))
    write_files(directory, {"big.bin": b"x" * 2_000_000, "small.txt": "s"})
    write_files(home, {"settings.json": json.dumps({"undo_quota_mb": 1})})
    asker = ScriptedApprover(True)
    chat = create_agent([delete("big.bin"), delete("small.txt")], "ok", confirm=asker)
    chat.run("go")
    assert (
        list(asker.requests[0].warnings) == ["big.bin"] and (directory.parent / "trashed").stat().st_size == 2_000_000
    )
    with pytest.raises(ConflictError, match="Trash"):
        chat.undo()
    chat.undo(skip_conflicts=True)
    assert read_texts(directory) == {"small.txt": "s"} and count_stored_bytes(home) == 1


@pytest.mark.parametrize(("days", "kept"), [(29, 2), (31, 1)])
def test_eviction_spares_tasks_within_retention(create_agent, directory, home, monkeypatch, days, kept):
    monkeypatch.setattr("send2trash.send2trash", lambda path: path.unlink())
    write_files(directory, {"a": b"a" * 700_000, "b": b"b" * 700_000})
    write_files(home, {"settings.json": json.dumps({"undo_quota_mb": 1})})
    chat = create_agent(delete("a"), "ok", delete("b"), "ok")
    chat.run("go")
    later = time.time() + days * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    chat.run("go")
    assert len(chat.history()) == kept and chat.history()[0].changes[0].to_trash == (kept == 2)


def test_read_only_file_blocks_whole_transaction(create_agent, directory):
    write_files(directory, {"a.txt": "a", "locked.txt": "b"})
    (directory / "locked.txt").chmod(0o444)
    with pytest.raises(RunStopped, match="Make it writable"):
        create_agent([write("a.txt"), write("locked.txt")], "ok").run("go")
    assert read_texts(directory) == {"a.txt": "a", "locked.txt": "b"}
