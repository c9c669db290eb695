import os
import socket
import subprocess
import sys
import time
import uuid

import psutil
import pytest

import desktop_agent as da
from desktop_agent import ResourceLimits, call
from desktop_agent.execution import selection
from tests.support.trees import (
    ScriptedApprover,
    create_placeholder,
    move,
    python,
    read_texts,
    shell,
    take_snapshot,
    write,
    write_files,
)


def wait_until_gone(marker):
    deadline = time.monotonic() + 10
    while any(marker in (p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def make_unique_duration():
    return f"300.{uuid.uuid4().int % 10**9}"


def test_commands_snippets_and_file_tools_share_draft(sandbox, results, directory):
    write_files(directory, {"old.txt": "a"})
    steps = [move("old.txt", "sub/"), write("b.txt", "b"), shell("cat sub/old.txt b.txt > c.txt; ls")]
    model_input = results(*steps, python(f"open('{directory}/c.txt').read()"), call("read_file", path="c.txt"))
    assert model_input[2].split()[:3] == ["b.txt", "c.txt", "sub"] and model_input[3:] == ["ab", "ab"]


def test_undo_restores_files_deleted_by_command(sandbox, create_agent, directory):
    write_files(directory, {"draft.txt": "words"})
    before, chat = take_snapshot(directory), create_agent(shell("rm draft.txt"), "ok")
    chat.run("go")
    assert read_texts(directory) == {}
    chat.undo()
    assert take_snapshot(directory) == before


def test_command_cannot_read_keys_or_home_or_write_outside(sandbox, results, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-1")
    write_files(tmp_path, {"user/diary.txt": "key-2"})
    (model_input,) = results(
        shell(f"env; cat {tmp_path}/user/diary.txt /proc/{os.getpid()}/environ; echo x > {tmp_path}/user/new")
    )
    assert (
        "PATH=" in model_input and "key-" not in model_input and read_texts(tmp_path / "user") == {"diary.txt": "key-2"}
    )


def test_secrets_inside_workspace_are_absent(sandbox, results, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_files(tmp_path, {".ssh/id": "key-1", ".env": "key-2", "open.txt": "key-3"})
    found, planted = results(shell("grep -rh key- ."), shell("mkdir -p .ssh; echo x > .ssh/more"), workspace=tmp_path)
    assert found == "key-3" and "private" in planted and os.listdir(tmp_path / ".ssh") == ["id"]


def test_command_has_no_network_or_sockets(sandbox, results, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        attempts = [
            f"socket.create_connection({tcp.getsockname()}, 2)",
            f"socket.socket(socket.AF_UNIX).connect({unix.getsockname()!r})",
        ]
        assert all(
            "Error" in model_input for model_input in results(*(python(f"import socket\n{line}") for line in attempts))
        )


def test_socket_inside_workspace_is_unreachable(sandbox, results, directory):
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(directory / "s"))
        unix.listen()
        assert "Error" in results(python("import socket\nsocket.socket(socket.AF_UNIX).connect('s')"))[0]


def test_interactive_command_does_not_block(sandbox, results):
    model_input = results(
        python("import getpass; getpass.getpass()"), shell("echo text | $PAGER"), shell("read x < /dev/tty")
    )
    assert "wanted input" in model_input[0] and model_input[1] == "text" and "wanted input" in model_input[2]


def test_background_process_is_terminated_and_reported(sandbox, results):
    marker = make_unique_duration()
    assert "background was ended" in results(shell(f"sleep {marker} &"))[0]
    wait_until_gone(marker)


def test_timeout_kills_process_tree_and_discards_changes(sandbox, results, directory):
    marker = make_unique_duration()
    model_input = results(
        shell(f"touch half; setsid sleep {marker} & (sleep {marker} &); sleep {marker}", timeout=0.7), shell("ls")
    )
    assert (
        "still running after 0.7 seconds" in model_input[0]
        and model_input[1] == "(no output)"
        and read_texts(directory) == {}
    )
    wait_until_gone(marker)


def test_killing_app_terminates_commands(sandbox, directory):
    marker = make_unique_duration()
    code = f"""
import os
from desktop_agent import *
model = ScriptedModel(call("execute_command", command="sleep {marker} & echo up; wait"))
for event in Agent(model=model, workspace="{directory}").stream("go"):
    if getattr(event, "kind", "") == "output":
        os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    wait_until_gone(marker)


def test_large_output_is_truncated_and_invalid_bytes_are_tolerated(results):
    memory = psutil.Process().memory_info().rss
    huge, odd = results(
        shell("head -c 2000000000 /dev/zero | tr '\\0' x"), shell(r"printf 'ok\n\xd6\xd0\x80\xff\nend'")
    )
    assert len(huge) < 25_000 and huge.startswith("[Exit status 0. 1,999,000,000 bytes from the middle")
    assert psutil.Process().memory_info().rss - memory < 100e6 and odd.split()[::2] == ["ok", "end"]


def test_resource_limits_are_enforced(sandbox, results, directory):
    steps = [python("[0] * 10**9"), python("x = [open('/dev/null') for _ in range(99)]")]
    steps += [shell("head -c 20000000 /dev/urandom > big"), shell("yes > endless")]
    memory, files, big, endless = results(*steps, limits=ResourceLimits.minimal())
    assert "MemoryError" in memory and "Too many open files" in files and read_texts(directory) == {}
    assert "limit" in big and "too much" in endless


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("ln -s /etc/passwd bad", "outside the folder"),
        ("mkdir d; ln -s ../.. d/bad", "outside the folder"),
        ("mkfifo bad", "device, pipe or socket"),
        ("truncate -s 1G bad", "sparse"),
        ("truncate -s 900G bad", "limit"),
    ],
)
def test_unsafe_delta_is_rejected_entirely(sandbox, results, directory, command, reason):
    model_input = results(shell(f"echo x > fine; {command}"), shell("ls"))
    assert reason in model_input[0] and model_input[1] == "(no output)" and list(directory.iterdir()) == []


def test_moves_are_detected_and_store_no_blobs(sandbox, create_agent, directory, home):
    write_files(directory, {"video.mp4": os.urandom(9_000_000), "dir/a.txt": "a", "b.txt": "b"})
    inode, asker = (directory / "video.mp4").stat().st_ino, ScriptedApprover(True)
    code = "import os, shutil\nos.mkdir('v'); shutil.move('video.mp4', 'v')\n"
    code += "os.rename('v', 'films'); os.rename('dir', 'd2')"
    create_agent(python(code), shell("mv b.txt c.txt; ls films"), "ok", confirm=asker).run("go")
    assert {c.kind for c in asker.requests[0].changes if not c.is_folder} == {"move"}
    assert (directory / "films/video.mp4").stat().st_ino == inode and list((home / "blobs").iterdir()) == []


def test_large_file_moved_by_snippet_stays_readable_and_writable(sandbox, results, directory):
    write_files(directory, {"a.bin": b"z" * 9_000_000})
    code = "import os\nos.rename('a' + '.bin', 'b.bin')\nprint(open('b.bin').read(3))\nopen('b.bin', 'a').write('!')"
    assert results(python(code))[0].startswith("zzz")
    assert (directory / "b.bin").read_bytes() == b"z" * 9_000_000 + b"!"


@pytest.mark.parametrize("sandbox", ["mirror", "landlock"], indirect=True)
def test_mirror_placeholder_has_size_and_denies_reads(sandbox, results, directory, monkeypatch):
    monkeypatch.setattr(selection, "MAX_FILE_BYTES", 10_000)
    write_files(directory, {"big.txt": "y" * 20_000})
    create_placeholder(directory / "online.bin")
    sizes, read, online = results(shell("stat -c %s *"), shell("head -c 3 *.txt"), shell("head -c 3 *.bin"))
    assert sizes.split()[:2] == ["20000", "50000000"] and read.startswith("yyy") and "Permission denied" in online


@pytest.mark.parametrize("sandbox", ["mirror", "landlock"], indirect=True)
def test_reused_mirror_shows_current_workspace(sandbox, create_agent, directory, home):
    write_files(directory, {"same": "1", "edited": "2", "gone": "3", "d/spared": "4"})
    first, second = shell("stat -c %z same >~/copied; rm -r d; echo 5 >new"), shell("stat -c %z same | cmp - ~/copied")
    with create_agent(first, "ok", second, shell("grep -r . | sort"), "ok", confirm=ScriptedApprover(False)) as chat:
        with pytest.raises(da.RunStopped):
            chat.run("go")
        write_files(directory, {"edited": "22"})
        (directory / "gone").unlink()
        model_input = [event.content for event in chat.stream("go") if isinstance(event, da.ToolResultEvent)]
    assert model_input == ["(no output)", "d/spared:4\nedited:22\nsame:1"] and not list((home / "scratch").iterdir())


def test_snippets_can_import_document_libraries(results, directory):
    code = """
        import openpyxl, docx, pptx, pypdfium2, matplotlib.pyplot as plt
        openpyxl.Workbook().save("a.xlsx"); plt.plot([1, 2]); plt.savefig("a.png")
    """
    assert results(python(code)) == ["Created 2 files."]


def test_where_does_it_run_names_active_sandbox(sandbox, create_agent):
    account = create_agent().where_does_it_run()
    assert {
        "overlay": "over an overlay",
        "unshare": "over an overlay",
        "mirror": "bubblewrap over a mirror",
        "landlock": "Weaker",
    }[sandbox] in account
    assert ("processes (root is exempt)" in account) == (os.getuid() == 0)


@pytest.fixture
def forbidden(tmp_path, monkeypatch):
    """bubblewrap is installed, and the system refuses to start it."""
    write_files(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


def test_landlock_is_used_without_user_namespaces(forbidden, create_agent):
    assert "Landlock" in create_agent().sandbox()


def test_missing_sandbox_gives_one_notice_and_requires_approval(forbidden, create_agent, directory, monkeypatch):
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", "overlay")
    events = list(create_agent(shell("touch a"), python("open('b', 'w')"), write("c"), "ok").stream("go"))
    (notice,) = [event.content for event in events if getattr(event, "kind", "") == "notice"]
    assert (
        "uid map: Permission denied" in notice
        and "Install bubblewrap" in notice
        and read_texts(directory) == {"c": "x"}
    )
    asker = ScriptedApprover(True)
    events = list(create_agent(shell("touch a"), "ok", confirm=asker).stream("go"))
    assert "Undo cannot cover" in asker.requests[0].act and sorted(read_texts(directory)) == ["a", "c"]
    assert next(e for e in events if isinstance(e, da.ChangesEvent)).receipt.outside == (
        "Ran without a sandbox: touch a",
    )


@pytest.mark.parametrize(
    "command",
    [
        "rm a",
        "/bin/rm a",
        "env rm a",
        "xargs rm",
        "sh -c 'rm a'",
        "python3.11 -c 1",
        "sudo ls",
        "find . -delete",
        "ls | wc",
        "./a",
    ],
)
def test_host_refuses_shell_syntax_and_denied_programs(results, directory, command):
    write_files(directory, {"a": "x"})
    (model_input,) = results(shell(command), tools_run_on="host")
    assert any(word in model_input for word in ("not allowed", "no shell", "not an installed")) and read_texts(
        directory
    ) == {"a": "x"}


def test_host_command_changes_draft_and_is_undoable(create_agent, directory):
    write_files(directory, {"a": "x"})
    chat = create_agent(shell("mv a '$HOME b'"), "ok", tools_run_on="host")
    chat.run("go")
    assert read_texts(directory) == {"$HOME b": "x"}
    chat.undo()
    assert read_texts(directory) == {"a": "x"}


def test_process_limit_is_enforced_except_for_root(sandbox, results):
    code = "import subprocess\nlen([subprocess.Popen(['sleep', '5']) for _ in range(30)])"
    (model_input,) = results(python(code), limits=ResourceLimits(max_processes=5))
    assert model_input == "30" if os.getuid() == 0 else "BlockingIOError" in model_input
