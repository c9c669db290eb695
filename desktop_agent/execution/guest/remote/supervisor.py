"""Run one job on a machine, under Python 3.9 or later: files, limits, deadline, cancellation and report.

Each output line is either `>` followed by the job's output in hexadecimal, or the reference to the report's pack.
"""

from __future__ import annotations

import json
import os
import resource
import select
import sys
import time

from . import OWN, ROOT, TRANSIT, pack
from .capture import Capture
from .tree import Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

assert sys.platform != "win32"

_INLINE_BYTES = 16_000
_MAX_RESULT_BYTES = 10_000_000
_SIGKILL = 9
_SET_SUBREAPER = 36
_DROP_CAPABILITY = 24
_DAC_CAPABILITIES = (1, 2)


def main() -> None:
    reader = pack.Reader(sys.argv[1], _consume_part)
    records = reader.records()
    (job,) = next(records)
    for name in os.listdir("/tmp"):
        if f"/tmp/{name}".startswith(f"{TRANSIT}-out-"):
            os.unlink(f"/tmp/{name}")
    tree = Tree(ROOT, OWN)
    for record in records:
        tree.apply(record, reader)
    before = tree.scan()
    limit = job["disk_bytes"]
    initial_free_bytes = _get_free_bytes()

    def check_disk_limit(*, at_end: bool = False) -> str:
        try:
            written = tree.growth(before) if limit and (at_end or initial_free_bytes - _get_free_bytes() > limit) else 0
        except OSError:  # the job is still changing the workspace
            return ""
        return f"it wrote over {limit >> 20} MB, too much for the limit or the disk" if written > limit else ""

    if job["snippet"]:
        _write_file(f"{OWN}/job.json", json.dumps(job["snippet"]).encode())
    status, stdout, stderr, ended_by = _supervise(job, check_disk_limit)
    os.makedirs(OWN, exist_ok=True)  # the job may have emptied /tmp
    ended_by = ended_by or check_disk_limit(at_end=True)
    writer = pack.Writer(job["part_bytes"], lambda index, data: _write_file(f"{TRANSIT}-out-{index}", data))
    writer.record(status, stdout, stderr, ended_by, _read_result())
    tree.report(before, writer, with_content=not ended_by)
    print(writer.finish(_INLINE_BYTES), flush=True)


def _supervise(job: dict[str, Any], check_disk_limit: Callable[[], str]) -> tuple[int, str, str, str]:
    _prctl(_SET_SUBREAPER, 1)  # detached descendants become children of this process, which can kill them
    stdout_read, stdout_write = os.pipe()
    stderr_read, stderr_write = os.pipe()
    if not (child := os.fork()):
        _exec_job(job, stdout_write, stderr_write)
    os.close(stdout_write)
    os.close(stderr_write)
    captures = {stdout_read: Capture(job["keep"]), stderr_read: Capture(job["keep"])}
    pipes = [stdout_read, stderr_read]
    deadline = time.monotonic() + job["seconds"]
    last_check = time.monotonic()

    def drain(seconds: float) -> bool:
        ready = select.select(pipes, [], [], seconds)[0]
        for pipe in ready:
            if not (block := os.read(pipe, 1 << 16)):
                pipes.remove(pipe)
            elif streamed := captures[pipe].add(block):
                print(f">{streamed.hex()}", flush=True)
        return bool(ready)

    status = -_SIGKILL
    ended_by = ""
    while not ended_by:
        drain(0.05 if pipes else 0.001)
        ended, code = os.waitpid(child, os.WNOHANG)
        if ended:
            status = os.waitstatus_to_exitcode(code)
            break
        if (now := time.monotonic()) > last_check + 0.05:
            last_check = now
            ended_by = _get_stop_reason(job, deadline) or check_disk_limit()
    _kill_descendants(child)
    while drain(0):
        pass
    return 128 - status if status < 0 else status, captures[stdout_read].text(), captures[stderr_read].text(), ended_by


def _get_stop_reason(job: dict[str, Any], deadline: float) -> str:
    if time.monotonic() > deadline:
        return f"it was still running after {job['seconds']:g} seconds"
    return "it was stopped" if os.path.exists(job["stop"]) else ""


def _exec_job(job: dict[str, Any], stdout: int, stderr: int) -> None:
    try:
        os.setsid()
        for index, source in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
            os.dup2(source, index)
        os.chdir(job["folder"])
        for capability in _DAC_CAPABILITIES if job["stand_ins"] else ():  # else root reads placeholders
            _prctl(_DROP_CAPABILITY, capability)
        env = {**os.environ, "PATH": f"{OWN}/node_modules/.bin:{os.environ.get('PATH', os.defpath)}", **job["env"]}
        import signal

        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        for name, value in job["caps"].items():
            kind = getattr(resource, f"RLIMIT_{name}")
            hard_limit = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (value if hard_limit < 0 else min(value, hard_limit),) * 2)
        os.execvpe(job["argv"][0], job["argv"], env)
    except BaseException as error:
        os.write(2, f"{job['argv'][0]} could not start: {error}".encode())
    finally:
        os._exit(127)


def _kill_descendants(leader: int) -> None:
    pids = [-leader]
    while True:
        for pid in pids:
            try:
                os.kill(pid, _SIGKILL)
            except OSError:
                continue
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.005)
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit() and _get_parent_pid(name) == os.getpid()]


def _get_parent_pid(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def _prctl(option: int, value: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _get_free_bytes() -> int:
    disk = os.statvfs("/tmp")
    return disk.f_bavail * disk.f_frsize


def _read_result() -> str:
    """A snippet's value, as JSON."""
    if not os.path.isfile(path := f"{OWN}/result.json"):
        return "null"
    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read(_MAX_RESULT_BYTES)
    os.unlink(path)
    return text


def _consume_part(index: int) -> bytes:
    """Read and delete an uploaded part; the first may contain secrets."""
    with open(path := f"{TRANSIT}-in-{index}", "rb") as file:
        os.unlink(path)
        return file.read()


def _write_file(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)
