"""Synchronisation with a machine: what is transferred, and how its reports are validated."""

import io
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from desktop_agent import ComputeError, ComputeToolPlace, DockerCompute, RunStopped, config
from desktop_agent.execution import selection
from desktop_agent.execution.guest.remote.pack import Reader, Writer
from desktop_agent.execution.remote import supervisor_client
from tests.execution.test_properties import command_lists, create_initial_tree
from tests.support.execution_fixtures import IMAGE
from tests.support.trees import (
    ScriptedApprover,
    create_placeholder,
    delete,
    move,
    python,
    read_texts,
    shell,
    take_snapshot,
    write,
    write_files,
)


@pytest.fixture
def shared(docker, create_agent):
    """Agents that use one container."""
    with ComputeToolPlace(DockerCompute(IMAGE)) as place:

        def make(*replies, **keywords):
            created = create_agent(*replies, **keywords)
            created.adopt_tool_place(place)
            return created

        make.traffic = place.traffic
        yield make


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.text('a\n"é'), st.binary(max_size=300)), max_size=5), st.integers(1, 200), st.integers(0, 400)
)
def test_pack_round_trip_preserves_content(files, part_bytes, inline_bytes):
    parts = {}
    writer = Writer(part_bytes, parts.__setitem__)
    for name, data in files:
        writer.record(name)
        writer.content(io.BytesIO(data))
    reader = Reader(writer.finish(inline_bytes), parts.__getitem__)
    matches = []
    for (name,) in reader.records():
        reader.content((data := bytearray()).extend)
        matches.append((name, data))
    assert matches == files and all(len(part) <= part_bytes for part in parts.values())


@settings(max_examples=int(os.environ.get("EXAMPLES", 5)))
@given(command_lists)
@example(["mv a t; mv b a; mv t b", "rm -r dir; mkdir -p dir/sub"])
@example(["mv a new; cp -p new a; ln b hard", "rm link; mkdir link; echo 1 > link/a"])
@example(["touch -r a t; echo -n 9 > a; touch -r t a; rm t; mv a c", "chmod 400 b; chmod 500 dir; chmod 700 dir"])
def test_shared_container_result_matches_direct_run(shared, tmp_path, commands):
    direct, directory = (create_initial_tree(Path(tempfile.mkdtemp(dir=tmp_path))) for _ in range(2))
    before = take_snapshot(directory)
    for command in commands:
        subprocess.run(["bash", "-c", command], cwd=direct, capture_output=True)
    listing = "find . -mindepth 1 -printf '%p %y %m %l\\n' -type f -exec cksum {} + | LC_ALL=C sort | cksum"
    with shared(*map(shell, commands), "ok", shell(listing), "ok", workspace=directory) as chat_agent:
        chat_agent.run("go")
        assert take_snapshot(directory, times=False) == take_snapshot(direct, times=False)
        if chat_agent.history():
            chat_agent.undo()
        chat_agent.run("look")
    assert take_snapshot(directory) == before
    assert (
        chat_agent.model.last_result == subprocess.check_output(listing, shell=True, cwd=directory, text=True).strip()
    )


def test_sync_transfers_only_changed_contents(shared, directory, monkeypatch):
    monkeypatch.setattr(supervisor_client, "PART_BYTES", 50_000)
    data = os.urandom(120_000) + b"\0\nEOF\n"
    traffic = shared.traffic
    write_files(directory, {"big.bin": data} | {f"d/{number}": str(number) for number in range(50)})
    shared(shell("cp big.bin copy.bin; mv d e"), "ok").run("go")
    assert (traffic.files_sent, traffic.files_received) == (51, 1) and (directory / "copy.bin").read_bytes() == data
    (directory / "e/7").write_text("by the user")
    chat_agent = shared(move("big.bin", "b/"), delete("e/8"), shell("cmp b/big.bin copy.bin; cat e/7 e/8"), "ok")
    chat_agent.run("go")
    assert chat_agent.model.last_result.startswith("by the user\ncat: e/8: No such")
    assert (traffic.files_sent, traffic.files_received) == (52, 1)


def test_rejected_changes_are_reverted_on_machine(shared, directory):
    write_files(directory, {"a": "1"})
    with pytest.raises(RunStopped):
        shared(shell("touch -r a /tmp/t; echo -n 2 > a; touch -r /tmp/t a"), "ok", confirm=ScriptedApprover(False)).run(
            "go"
        )
    for failing_reply in ("mkfifo bad", "ln -s /etc/passwd bad"):
        chat_agent = shared(shell(f"rm a; mkdir d; touch d/x; {failing_reply}"), shell("ls; cat a"), "ok")
        chat_agent.run("go")
        assert chat_agent.model.last_result == "a\n1" and read_texts(directory) == {"a": "1"}


def test_omitted_file_appears_neither_absent_nor_empty(in_docker, results, directory, monkeypatch):
    monkeypatch.setattr(selection, "MAX_FILE_BYTES", 10_000)
    write_files(directory, {"big.txt": "y" * 20_000, "other.dat": "z" * 20_000})
    create_placeholder(directory / "online.bin")
    steps = [shell("stat -c %s *; mv *.dat moved.dat"), shell("head -c 3 *.txt"), shell("head -c 3 *.bin")]
    sizes, read, online = results(*steps, **in_docker)
    assert sizes.split()[:2] == ["20000", "50000000"] and read.startswith("yyy") and "Permission denied" in online
    assert (directory / "moved.dat").read_text() == "z" * 20_000


def test_sync_includes_mounts_and_excludes_secrets(in_docker, create_agent, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "folder"))
    write_files(tmp_path, {"folder/.ssh/id": "key-1", "folder/open": "key-2", "more/x": "key-3"})
    chat_agent = create_agent(shell("grep -rh key- . | sort; rm more/x"), "ok", **in_docker)
    chat_agent.add_folder(tmp_path / "more")
    chat_agent.run("go")
    assert "read-only" in chat_agent.model.last_result and chat_agent.tool_place.traffic.files_sent == 2


@pytest.mark.parametrize(
    "records",
    [
        "writer.record('folder', '..', 0o755, 0); writer.record('link', '../escaped', 'x')",
        "writer.record('link', 'out/escaped', 'x')",
        "writer.record('link', 'new', '.'); writer.record('link', 'new/escaped', 'x')",
        "writer.record('moved', 'new', 'out/secret', 0)",
        "writer.record('folder', 'new', 'rwx', None)",
        "writer.record('link', 'new', '')",
        "writer.record('file', 'new', 0o644, 0)",
    ],
)
def test_invalid_report_changes_nothing(in_docker, results, directory, tmp_path, records):
    write_files(tmp_path, {"outside/secret": "s"})
    (directory / "out").symlink_to(tmp_path / "outside")
    before = take_snapshot(directory), take_snapshot(tmp_path / "outside")
    faulty = f"\ndef report(self, before, writer, with_content): {records}\nTree.report = report\n"
    corrupt = python(f"open('/tmp/.desktop-agent/guest/remote/tree.py', 'a').write({faulty!r})")
    assert "changes were kept" in results(corrupt, shell("true"), **in_docker)[1]
    assert (take_snapshot(directory), take_snapshot(tmp_path / "outside")) == before and not (
        tmp_path / "escaped"
    ).is_symlink()


class RemoteDocker(DockerCompute):
    label = "Far"
    is_remote = True


def test_remote_upload_requires_one_approval_and_online(docker, create_agent, directory):
    write_files(directory, {"a": "x" * 2000, "b": "y" * 1000})
    asker = ScriptedApprover(False, True)
    chat_agent = create_agent(
        *[shell("ls"), "ok"] * 3, write("c"), shell("ls"), tools_run_on=RemoteDocker(IMAGE), confirm=asker
    )
    chat_agent.run("go")
    assert "denied" in chat_agent.model.last_result and chat_agent.tool_place.traffic.files_sent == 0
    chat_agent.run("go"), chat_agent.run("go")
    assert len(asker.requests) == 2 and "to Far" in asker.requests[1].act
    assert asker.requests[1].commands[0].startswith(f"{directory}\n2 files, 3")
    config.save_settings(offline=True)
    with pytest.raises(ComputeError, match="Offline is on"):
        chat_agent.run("go")
    assert chat_agent.tool_place.traffic.files_sent == 2 and sorted(read_texts(directory)) == ["a", "b"]
