import os
import tempfile
from pathlib import Path

import pytest

import desktop_agent as da
from desktop_agent import call
from tests.conftest import unavailable
from tests.support.platforms import IS_WINE
from tests.support.trees import read_texts, script, write_files


@pytest.fixture(params=["same disk", "another disk"])
def downloads(request, tmp_path):
    base = tmp_path if request.param == "same disk" else Path("Z:/dev/shm" if IS_WINE else "/dev/shm")
    if not base.is_dir():
        unavailable("no second file system")
    with tempfile.TemporaryDirectory(dir=base) as top:
        (made := Path(top, "Downloads")).mkdir()
        write_files(made, {"bill.txt": "12", "old/junk.txt": "x"})
        yield made


def results(chat, task="go", *attachments):
    return [event for event in list(chat.stream(task, attachments)) if isinstance(event, da.ToolResultEvent)]


@pytest.mark.parametrize(
    "step",
    [
        script("move('Downloads/bill.txt', 'bills/')\ndelete('Downloads/old')\nwrite('Downloads/new.txt', 'n')"),
        call("execute_command", command="mkdir bills; mv D*/bill.txt bills; cd D*; rm -r old; printf n >new.txt"),
    ],
)
def test_move_between_mounts_is_undoable_from_any_chat(create_agent, directory, downloads, step):
    before, chat = read_texts(downloads), create_agent(step, "Done.")
    chat.add_folder(downloads, writable=True)
    chat.run("go")
    assert (read_texts(directory), read_texts(downloads)) == ({"bills/bill.txt": "12"}, {"new.txt": "n"})
    create_agent().undo()
    assert (os.listdir(directory), read_texts(downloads), len(os.listdir(downloads))) == ([], before, 2)
    create_agent().redo()
    assert read_texts(directory) == {"bills/bill.txt": "12"}


@pytest.mark.parametrize(
    "step",
    [
        call("delete_file", path="Downloads/bill.txt"),
        call("move_file", source="Downloads/bill.txt", destination="mine.txt"),
        call("write_file", path="Downloads/new.txt", content="x"),
        call("execute_command", command="echo x >a.txt; echo x >Downloads/bill.txt"),
    ],
)
def test_mount_is_read_only_by_default(create_agent, directory, downloads, step):
    before, chat = read_texts(downloads), create_agent(step, "No.")
    chat.add_folder(downloads)
    assert "read-only" in results(chat)[0].content
    assert (read_texts(directory), read_texts(downloads)) == ({}, before)


def test_mount_root_and_siblings_are_inaccessible(create_agent, downloads):
    write_files(downloads.parent, {"secret.txt": "hidden"})
    (downloads / "link").symlink_to("../secret.txt")
    steps = [call("read_file", path=path) for path in ("Downloads/../secret.txt", "Downloads/link")]
    chat = create_agent(*steps, call("delete_file", path="Downloads"), "No.")
    chat.add_folder(downloads, writable=True)
    assert [result.ok for result in results(chat)] == [False] * 3 and (downloads / "bill.txt").exists()


def test_mount_name_collision_is_numbered_and_persisted(create_agent, directory, downloads):
    write_files(directory, {"Downloads/mine.txt": "m"})
    first = create_agent("Hi.")
    first.add_folder(downloads)
    first.run("hi")
    again = create_agent(call("read_file", path="Downloads (2)/bill.txt"), "ok", session=first.session.id)
    assert results(again)[0].content == "12"
    again.remove_folder(downloads)
    assert again.session.folders == ()


def test_overlapping_and_secret_mounts_are_refused(create_agent, directory, home):
    write_files(directory, {"sub/a.txt": ""})
    for path, expected_error in [(directory / "sub", "overlaps"), (directory.parent, "overlaps"), (home, "own data")]:
        with pytest.raises(da.SetupError, match=expected_error):
            create_agent().add_folder(path)


def test_external_attachment_exposes_only_that_file(create_agent, downloads):
    chat = create_agent(call("read_file", path=str(downloads / "old/junk.txt")), "It is 12.")
    assert not results(chat, "How much?", downloads / "bill.txt")[0].ok
    assert 'bill.txt:\n"""\n12' in chat.model.prompts[0].messages[-1].content
