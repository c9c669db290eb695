"""The blobs that undo needs stay complete, whatever happens around a transaction."""

import hashlib
import os
import threading

import pytest

from desktop_agent import ConflictError, RunStopped, call
from desktop_agent.api import Data
from desktop_agent.workspace import transaction
from tests.support.trees import delete, read_texts, shell, write, write_files

DIGEST = hashlib.sha256(b"precious").hexdigest()


def run_before_plan(monkeypatch, action):
    execute_plan = transaction.execute_plan
    monkeypatch.setattr(transaction, "execute_plan", lambda plan: (action(), execute_plan(plan)))


@pytest.mark.parametrize("step", [delete("a.txt"), write("a.txt"), shell("mv a.txt z.txt; echo more >> z.txt")])
def test_file_saved_during_transaction_is_preserved(create_agent, directory, monkeypatch, step):
    write_files(directory, {"a.txt": "old", "b.txt": "old"})
    run_before_plan(monkeypatch, lambda: write_files(directory, {"a.txt": "my latest work"}))
    with pytest.raises(RunStopped, match=r"Nothing was changed: a\.txt .* saved just now"):
        create_agent([step, write("b.txt")], "ok").run("go")
    assert read_texts(directory) == {"a.txt": "my latest work", "b.txt": "old"}


def test_file_saved_after_copy_is_not_deleted(create_agent, directory):
    def meanwhile() -> None:
        write_files(directory, {"a.txt": "my latest work"})

    write_files(directory, {"a.txt": "old"})
    steps = [call("copy_file", source="a.txt", destination="b.txt"), call("meanwhile"), delete("a.txt")]
    with pytest.raises(RunStopped, match="changed in the meantime"):
        create_agent(steps, "ok", tools=["copy_file", "delete_file", meanwhile]).run("go")
    assert read_texts(directory) == {"a.txt": "my latest work"}


def test_truncated_blob_is_stored_again(create_agent, directory, home):
    write_files(directory, {"a.txt": "precious"})
    chat = create_agent(delete("a.txt"), "ok")
    (home / "blobs" / DIGEST).write_text("pre")
    chat.run("go"), chat.undo()
    assert read_texts(directory) == {"a.txt": "precious"}


def test_truncated_blob_never_replaces_file(create_agent, directory, home):
    write_files(directory, {"a.txt": "precious"})
    chat = create_agent(write("a.txt", "new"), "ok")
    chat.run("go")
    (home / "blobs" / DIGEST).write_text("")
    with pytest.raises(ConflictError, match="no longer in the undo store"):
        chat.undo()
    assert read_texts(directory) == {"a.txt": "new"}


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python has extended attributes only on Linux")
def test_undo_of_deletion_restores_tags(create_agent, directory):
    write_files(directory, {"a.txt": "precious"})
    os.setxattr(directory / "a.txt", "user.xdg.tags", b"tax,\xff")
    (directory / "a.txt").chmod(0o444)
    chat = create_agent(delete("a.txt"), "ok")
    chat.run("go"), chat.undo(), chat.redo(), chat.undo()
    assert os.getxattr(directory / "a.txt", "user.xdg.tags") == b"tax,\xff"


def test_complete_blob_is_not_rewritten(home):
    blobs = Data().undo_store.blobs
    first = blobs.get_path(blobs.put_bytes(b"precious")).stat().st_ino
    assert blobs.get_path(blobs.put_bytes(b"precious")).stat().st_ino == first
    assert [path.name for path in blobs.directory.iterdir()] == [DIGEST]


def test_concurrent_release_keeps_blobs_of_open_transaction(create_agent, directory, monkeypatch):
    write_files(directory, {"a.txt": "precious"})
    release_thread = threading.Thread(target=Data().undo_store.release_blobs, args=([DIGEST],))
    chat = create_agent(delete("a.txt"), "ok")
    with monkeypatch.context() as meanwhile:
        run_before_plan(meanwhile, lambda: (release_thread.start(), release_thread.join(0.2)))
        chat.run("go")
    release_thread.join()
    chat.undo()
    assert read_texts(directory) == {"a.txt": "precious"}
