"""The cost of a command step and of a large move, relative to their lower bounds. Needs Linux and 5 GB of disk.

Usage: steps.py [SANDBOX...]
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from desktop_agent import Agent, ScriptedModel, call
from desktop_agent.config import get_data_directory
from desktop_agent.execution.compute_place import ComputeToolPlace
from desktop_agent.execution.local.compute import LocalCompute
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

ROUND_COUNT = 20
READ_COMMAND = "cat note.txt"
BARE_SANDBOX = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all"]


def time_program(*argv, cwd=None) -> float:
    start = time.perf_counter()
    subprocess.run(argv, cwd=cwd, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def create_tree(directory: Path, file_count: int) -> Path:
    directory.mkdir()
    (directory / "note.txt").write_text("hello")
    for index in range(file_count):
        (directory / str(index // 1000)).mkdir(exist_ok=True)
        (directory / str(index // 1000) / f"{index}.txt").write_text(str(index))
    return directory


async def time_command(session: ExecutionSession, command: str) -> float:
    start = time.perf_counter()
    assert (await session.run_command(command)).ok
    return time.perf_counter() - start


async def time_steps(directory: Path, sandbox: str) -> dict[str, float]:
    """Return the seconds of each kind of step. Those of "read" and "create" are medians."""
    os.environ["DESKTOP_AGENT_SANDBOX"] = sandbox
    with closing(LocalCompute()) as compute:
        assert compute.get_sandbox(PathPolicy(directory)).name == sandbox

        def open_session() -> closing[ExecutionSession]:
            draft = Draft(PathPolicy(directory), BlobStore(get_data_directory()))
            return closing(ExecutionSession(ComputeToolPlace(compute), draft))

        os.sync()
        with open_session() as session:
            seconds = {"first": await time_command(session, READ_COMMAND)}
            os.sync()  # Unmounting an overlay waits for all unwritten data of its file system.
            for name, command in {"read": READ_COMMAND, "create": "echo {0} > new{0}.txt"}.items():
                samples = [await time_command(session, command.format(index)) for index in range(ROUND_COUNT)]
                seconds[name] = statistics.median(samples)
        with open_session() as session:
            seconds["next task"] = await time_command(session, READ_COMMAND)
    return seconds


def report_steps(scratch_directory: Path, sandboxes: list[str]) -> None:
    small = create_tree(scratch_directory / "small", 10)
    large = create_tree(scratch_directory / "large", 100_000)
    os.sync()
    copy_seconds = time_program("cp", "-a", large, scratch_directory / "copy")
    os.sync()
    find_seconds = statistics.median(time_program("find", large) for _ in range(5))
    stat_seconds = statistics.median(time_program("find", large, "-size", "+1G") for _ in range(5))
    bare_seconds = statistics.median(time_program(*BARE_SANDBOX, "cat", "note.txt", cwd=small) for _ in range(9))
    print(f"cp -a {copy_seconds * 1000:.0f} ms, find {find_seconds * 1000:.0f} ms, bwrap {bare_seconds * 1000:.0f} ms")
    print(f"find with a stat call per file, the least that the next task's scan needs: {stat_seconds * 1000:.0f} ms")
    for sandbox in sandboxes:
        small_seconds = asyncio.run(time_steps(small, sandbox))
        for step, seconds in asyncio.run(time_steps(large, sandbox)).items():
            bound_name, bound = ("cp -a", copy_seconds) if step == "first" else ("find", find_seconds)
            print(
                f"{sandbox:9} {step:10} {seconds * 1000:7.1f} ms among 100,000 files: "
                f"{seconds / small_seconds[step]:.2f} times 10 files, {seconds / bound:.2f} times {bound_name}"
            )


def report_moves(scratch_directory: Path) -> None:
    directory = create_tree(scratch_directory / "video", 0)
    with open(directory / "video.mp4", "wb") as file:
        file.writelines([os.urandom(1_000_000)] * 4000)
    os.sync()
    moves = {
        "file tool": call("move_file", source="video.mp4", destination="films/"),
        "snippet": call("execute_code", code="import os, shutil; os.mkdir('films'); shutil.move('video.mp4', 'films')"),
    }
    inode = (directory / "video.mp4").stat().st_ino
    for sandbox in ("overlay", "landlock"):
        os.environ["DESKTOP_AGENT_SANDBOX"] = sandbox
        for name, step in moves.items():
            start = time.perf_counter()
            with Agent(model=ScriptedModel(step, "ok"), workspace=directory, confirm=False) as agent:
                agent.run("go")
                seconds = time.perf_counter() - start
                is_same_inode = (directory / "films/video.mp4").stat().st_ino == inode
                stored_bytes = sum(path.stat().st_size for path in (get_data_directory() / "blobs").iterdir())
                print(f"move 4 GB, {sandbox}, {name}: {seconds:.2f} s, {is_same_inode=}, {stored_bytes=}")
                agent.undo()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.environ["DESKTOP_AGENT_HOME"] = f"{scratch}/data"
        if not sys.argv[1:]:
            report_moves(Path(scratch))
        report_steps(Path(scratch), sys.argv[1:] or ["overlay", "mirror", "landlock"])
