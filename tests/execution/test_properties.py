"""Whatever commands do, applying their draft equals running them directly, and undo restores the initial state."""

import os
import shlex
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from desktop_agent import ToolError
from desktop_agent.execution.change_import import apply_delta
from desktop_agent.execution.compute_place import ComputeToolPlace
from desktop_agent.execution.local.change_watcher import ChangeWatcher
from desktop_agent.execution.local.compute import LocalCompute
from desktop_agent.execution.local.mirror import Mirror
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy
from tests.support.trees import shell, take_snapshot, write_files

FILE_CLOCK_TICK_SECONDS = 0.01
NAMES = ["a", "A", "b", "dir", "dir/a", "dir/sub", "dir/sub/c", "new", "new/a", "link", "odd \n'é,:", "-x", "empty"]
FORMS = [
    "mv -T {0} {1}",
    "mv -T {0} tmp && mv -T {1} {0}; mv -T tmp {1}",
    "rm -r {0}",
    "rm -r {0}; mkdir {0}",
    "rm -r {0}; echo {2} > {0}",
    "mkdir -p {0}",
    "echo {2} > {0}",
    "echo {2} >> {0}",
    "cp -rT --no-dereference {0} {1}",
    "ln -sfT a {0}",
    "chmod 7{2}0 {0}",
    ": >> {0}",
]
names = st.sampled_from(NAMES).map(lambda name: shlex.quote(f"./{name}"))
operations = st.builds(str.format, st.sampled_from(FORMS), names, names, st.integers(4, 7))
command_lists = st.lists(st.lists(operations, min_size=1, max_size=4).map("; ".join), min_size=1, max_size=3)


def create_initial_tree(directory):
    write_files(directory, {"a": "1", "b": "2", "dir/a": "1", "dir/sub/c": "4", "odd \n'é,:": "5", "-x": ""})
    (directory / "empty").mkdir()
    (directory / "link").symlink_to("dir")
    for number, path in enumerate(sorted(directory.rglob("*"))):
        os.utime(path, (number, number), follow_symlinks=False)
    return directory


@settings(max_examples=int(os.environ.get("EXAMPLES", 40)))
@given(command_lists)
@example(["mv a A", "mv dir new; mkdir dir"])
@example(["mv a t; mv b a; mv t b", "rm -r dir; mkdir -p dir/sub"])
@example(["rm link; mkdir link; echo 1 > link/a", "mv dir/sub s; rm -r dir; mv s dir"])
def test_applied_draft_equals_direct_run_and_undo_is_exact(sandbox, create_agent, tmp_path, commands):
    direct, directory = (create_initial_tree(Path(tempfile.mkdtemp(dir=tmp_path))) for _ in range(2))
    before = take_snapshot(directory)
    for command in commands:
        subprocess.run(["bash", "-c", command], cwd=direct, capture_output=True)
    with create_agent(*map(shell, commands), "ok", workspace=directory) as chat:
        chat.run("go")
        after = take_snapshot(directory)
        assert take_snapshot(directory, times=False) == take_snapshot(direct, times=False)
        if chat.history():
            chat.undo()
            assert take_snapshot(directory) == before
            chat.redo()
        assert take_snapshot(directory) == after


@pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
@settings(max_examples=int(os.environ.get("EXAMPLES", 12)))
@given(command_lists)
@example(["chmod 750 dir; rm -r dir/sub; ln -s .. dir/sub"])
def test_mirror_reverts_discarded_commands(sandbox, results, tmp_path, commands):
    list_tree = shell("find . -mindepth 1 -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort")
    rejected = [shell(f"{command}; mkfifo pipe{number}") for number, command in enumerate(commands)]
    first, *_, last = results(
        list_tree, *rejected, list_tree, workspace=create_initial_tree(Path(tempfile.mkdtemp(dir=tmp_path)))
    )
    assert first == last and "dir/sub/c" in last


@pytest.mark.parametrize("sandbox", ["mirror"], indirect=True)
@settings(max_examples=int(os.environ.get("EXAMPLES", 12)))
@given(st.lists(st.tuples(st.booleans(), operations), min_size=1, max_size=6))
@example([(False, "mkdir -p new/sub"), (False, "echo 1 > new/sub/a"), (True, "mv dir b2"), (True, "echo 2 > b2/a")])
@example([(False, "rm -r dir/sub; mkdir dir/sub"), (False, "echo 1 > dir/sub/c"), (True, "echo 2 >> a")])
@example([(False, "ln a hard; echo 9 >> hard; rm hard"), (False, "mkdir new; ln b new/b; echo 8 >> new/b")])
async def test_mirror_matches_draft_after_each_command_or_user_change(sandbox, tmp_path, steps):
    directory = create_initial_tree(Path(tempfile.mkdtemp(dir=tmp_path)))
    draft = Draft(PathPolicy(directory), BlobStore(tmp_path))
    with closing(LocalCompute()) as compute, closing(ExecutionSession(ComputeToolPlace(compute), draft)) as session:
        await session.run_command("true")
        for is_by_user, command in steps:
            if is_by_user:
                subprocess.run(["bash", "-c", command], cwd=directory, capture_output=True)
            else:
                with suppress(ToolError):
                    await session.run_command(command)
            listing = await session.run_command(
                r"find . -mindepth 1 -printf '%P\0' -type f -printf '%s' , -printf '\0'"
            )
            fields = listing.stdout.split("\0")
            expected = {path: str(node.size) if node.kind == "file" else "" for path, node in draft.walk()}
            assert dict(zip(fields[:-1:2], fields[1::2], strict=True)) == expected


@pytest.mark.parametrize("has_notification", [True, False], ids=["inotify", "scan"])
@settings(max_examples=int(os.environ.get("EXAMPLES", 12)))
@given(st.lists(st.tuples(st.sampled_from(["user", "between tasks", "command"]), operations), min_size=1, max_size=8))
@example([("user", "printf 7 > tmp; touch -r a tmp; mv tmp a")])
@example([("between tasks", "cp -p b tmp; printf 9 > b; touch -r tmp b; rm tmp")])
@example([("between tasks", "ln a ../hard$$; printf 9 > ../hard$$")])
@example([("command", "mv dir new; rm link; mkdir link"), ("between tasks", "mkdir new; echo 1 > new/a")])
@example([("between tasks", "mv dir new; ln -s new dir"), ("user", "rm dir; mkdir -p dir/sub; echo 1 > dir/sub/c")])
def test_reused_mirror_has_content_of_draft(tmp_path, monkeypatch, has_notification, steps):
    if not has_notification:
        monkeypatch.setattr(ChangeWatcher, "take_changed_paths", lambda self: None)
    directory = create_initial_tree(Path(tempfile.mkdtemp(dir=tmp_path)))
    draft = Draft(PathPolicy(directory), BlobStore(tmp_path))
    mirror = Mirror(draft, Path(tempfile.mkdtemp(dir=tmp_path)), confined=True)
    mirror.prepare("")
    for actor, command in steps:
        time.sleep(FILE_CLOCK_TICK_SECONDS)
        subprocess.run(
            ["bash", "-c", command], cwd=mirror.writable if actor == "command" else directory, capture_output=True
        )
        if actor == "command":
            with suppress(ToolError):
                apply_delta(draft, delta := mirror.read_delta(), 1 << 20)
                mirror.accept_delta(delta)
        elif actor == "between tasks" or draft.entries:  # A user's change under a pending draft is a conflict.
            draft = Draft(PathPolicy(directory), BlobStore(tmp_path))
            mirror.attach_draft(draft)
        mirror.prepare("")
        assert read_contents(Draft(PathPolicy(mirror.writable), draft.blobs)) == read_contents(draft)


def read_contents(draft):
    return {
        path: (node.mode, draft.get_content_file(node).read_bytes() if node.kind == "file" else node.target)
        for path, node in draft.walk()
    }


def test_reused_mirror_omits_content_of_directory_while_it_is_unreadable(tmp_path, monkeypatch):
    directory = create_initial_tree(Path(tempfile.mkdtemp(dir=tmp_path)))
    mirror = Mirror(Draft(PathPolicy(directory), BlobStore(tmp_path)), tmp_path / "scratch", confined=True)
    scandir = os.scandir

    def scan_unless_denied(path):
        if is_denied and path == f"{directory}/dir":
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_unless_denied)  # The tests may run as root, which modes do not restrict.
    for is_denied in (False, True, True, False):
        mirror.attach_draft(Draft(PathPolicy(directory), BlobStore(tmp_path)))
        mirror.prepare("")
        assert sorted(os.listdir(mirror.writable / "dir")) == ([] if is_denied else ["a", "sub"])
