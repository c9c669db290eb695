import os
import sys

import pytest

from desktop_agent import Agent, SandboxViolationError, SetupError, call
from tests.support.trees import create_placeholder, delete, move, read_texts, script, write, write_files


@pytest.mark.parametrize("path", ["..", "../x", "a/../../x", "/etc/passwd", "~/x", "out/x", "out", "a\0b"])
def test_write_outside_workspace_is_refused(workspace, directory, path):
    (directory / "out").symlink_to(directory.parent)
    with pytest.raises(SandboxViolationError):
        workspace.write(path, "x")


def test_resolve_accepts_equivalent_path_forms(workspace, directory):
    (directory / "sub").mkdir()
    (directory / "link").symlink_to("sub")
    forms = ["sub/a", "./sub/a", "workspace/sub/a", f"{directory}/sub/a", "link/a", "sub/../sub//a"]
    assert {workspace.draft.resolve(form) for form in forms} == {"sub/a"}
    (directory / "workspace").mkdir()
    assert workspace.draft.resolve("workspace/a") == "workspace/a"


def test_secrets_inside_workspace_are_unreadable(create_agent, tmp_path):
    write_files(tmp_path, {"user/.ssh/id": "key-1", ".env": "KEY=key-2", "open.txt": "key-3"})
    reads = [call("read_file", path=path) for path in ("user/.ssh/id", ".env", "data/chats.sqlite", "USER/.SSH/id")]
    chat = create_agent(
        [*reads, call("search_files", query="key-"), move("user", "elsewhere")], "ok", workspace=tmp_path
    )
    chat.run("go")
    model_input = "\n".join(m.content for m in chat.model.prompts[-1].messages)
    assert (
        "key-3" in model_input
        and "key-1" not in model_input
        and "key-2" not in model_input
        and (tmp_path / "user/.ssh/id").exists()
    )
    with pytest.raises(SetupError, match="passwords"):
        Agent(workspace="~/.ssh")


@pytest.mark.parametrize(
    "step",
    [
        call("edit_file", path="a.txt", old="red\ngreen", new="pink\ngreen"),
        write("a.txt", "pink\ngreen\nblue"),
        script("replace('a.txt', 'red\\ngreen', 'pink\\ngreen')"),
        script("write('a.txt', read('a.txt').replace('red\\ngreen', 'pink\\ngreen'))"),
    ],
)
def test_edit_preserves_line_endings(create_agent, directory, step):
    write_files(directory, {"a.txt": b"red\r\ngreen\r\nblue"})
    create_agent(step, "ok").run("go")
    assert (directory / "a.txt").read_bytes() == b"pink\r\ngreen\r\nblue"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "step", [call("edit_file", path="a.csv", old="3", new="4"), write("a.csv", "Zoë,3\n".replace("3", "4"))]
)
def test_edit_preserves_encoding_and_bom(create_agent, directory, step, encoding):
    write_files(directory, {"a.csv": "Zoë,3\n".encode(encoding)})
    create_agent(step, "ok").run("go")
    assert (directory / "a.csv").read_bytes() == "Zoë,4\n".encode(encoding)


def test_edit_through_link_preserves_mode(create_agent, directory):
    write_files(directory, {"real.sh": "old"})
    (directory / "real.sh").chmod(0o750)
    os.utime(directory / "real.sh", (1, 1))
    (directory / "link").symlink_to("real.sh")
    create_agent(write("link", "new"), "ok").run("go")
    status = (directory / "real.sh").stat()
    assert (directory / "link").is_symlink() and (status.st_mode & 0o777, read_texts(directory)["real.sh"]) == (
        0o750,
        "new",
    )
    assert status.st_mtime > 1


def test_write_preserves_exact_bytes(create_agent, directory):
    create_agent(
        [write("a", "x\0y\nEOF\n"), write("b", b"\xff\0"), call("append_file", path="b", content=b"\r")], "ok"
    ).run("go")
    assert ((directory / "a").read_bytes(), (directory / "b").read_bytes()) == (b"x\0y\nEOF\n", b"\xff\0\r")


def test_edit_with_several_matches_is_refused(create_agent, directory):
    write_files(directory, {"a.txt": "x x"})
    chat = create_agent(call("edit_file", path="a.txt", old="x", new="y"), "ok")
    chat.run("go")
    assert "2 times" in chat.model.last_result and read_texts(directory) == {"a.txt": "x x"}


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_name_collision_preserves_both_files(create_agent, directory, tool):
    write_files(directory, {"clip1.mov": "1", "clip2.mov": "2"})
    chat = create_agent([call(tool, source=f"clip{n}.mov", destination="clip.mov") for n in (1, 2)], "ok")
    chat.run("go")
    assert "already exists" in chat.model.last_result
    assert (read_texts(directory)["clip.mov"], read_texts(directory)["clip2.mov"]) == ("1", "2")


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does a sparse file count as online-only")
def test_online_only_file_is_moved_but_not_read_or_deleted(create_agent, directory, monkeypatch):
    create_placeholder(directory / "lease.txt")
    inode = (directory / "lease.txt").stat().st_ino
    os.utime(directory / "lease.txt", (1, 1))
    chat = create_agent([call("search_files", query="rent"), delete("lease.txt"), move("lease.txt", "papers/")], "ok")
    chat.run("What is in lease.txt?")
    model_input = "\n".join(m.content for m in chat.model.prompts[-1].messages)
    assert "1 could not be read" in model_input and "only online" in model_input
    status = (directory / "papers/lease.txt").stat()
    assert (status.st_ino, status.st_atime) == (inode, 1)


def test_long_file_is_read_in_labelled_parts(create_agent, directory):
    write_files(directory, {"a.log": "a" * 6000 + "b" * 10, "huge.log": "fine\n" * 1_000_000 + "the Needle\n"})
    reads = [
        call("read_file", path="a.log", part=2),
        call("read_file", path="huge.log"),
        call("search_files", query="needle"),
    ]
    chat = create_agent(reads, "ok")
    chat.run("go")
    second, huge, found = (m.content for m in chat.model.prompts[-1].messages[-3:])
    assert (
        second.startswith("b" * 10 + "\n[Part 2 of 2") and "[Part 1 of 834" in huge and "huge.log: the Needle" in found
    )
