"""Running one child process with capped output and a timeout. Its descendants are terminated with it."""

import asyncio
import codecs
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from desktop_agent.core import job_object
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.execution.guest.remote.capture import Capture

_CREATE_SUSPENDED = 0x4
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class ProcessResult:
    status: int
    stdout: str
    stderr: str
    termination_reason: str = ""  # the reason for termination, if the process did not exit by itself
    value: object = None

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.termination_reason

    def with_note(self, remark: str) -> ProcessResult:
        return replace(self, stderr="\n".join(filter(None, [self.stderr, remark])))

    def with_value(self, encoded: str | bytes) -> ProcessResult:
        with contextlib.suppress(ValueError, RecursionError):
            return replace(self, value=json.loads(encoded))
        return self

    def describe_failure(self) -> str:
        """Describe the failure, with the last lines of output."""
        cause = (
            f"It was ended because {self.termination_reason}."
            if self.termination_reason
            else f"It exited with status {self.status}."
        )
        return "\n".join([cause, *(self.stderr.strip() or self.stdout.strip())[-1500:].splitlines()[-8:]])


def build_limit_prefix(limits: ResourceLimits, *, has_user_namespace: bool) -> list[str]:
    """Return the `prlimit` arguments that apply `limits`, or an empty list if `prlimit` is unavailable."""
    if sys.platform != "linux":
        return []
    if not (program := shutil.which("prlimit", path=os.defpath)):
        return []
    import resource

    existing_threads = 0 if has_user_namespace else _count_user_threads()
    requested = {
        "data": (resource.RLIMIT_DATA, limits.memory_mb << 20),
        "cpu": (resource.RLIMIT_CPU, int(limits.timeout_seconds * limits.cpu_percent / 100)),
        "nofile": (resource.RLIMIT_NOFILE, limits.max_open_files),
        "nproc": (resource.RLIMIT_NPROC, limits.max_processes + existing_threads + 1),
    }
    options = []
    for name, (resource_id, soft_limit) in requested.items():
        hard_limit = resource.getrlimit(resource_id)[1]
        if value := min(soft_limit, hard_limit) if hard_limit >= 0 else soft_limit:
            options.append(f"--{name}={value}")
    return [program, "--core=0", *options, "--"]


def list_unenforced_limits(limits: ResourceLimits) -> list[str]:
    """Return the names of the limits that this system does not enforce."""
    if sys.platform != "linux" or not shutil.which("prlimit", path=os.defpath):
        return ["memory", *(["CPU"] if limits.cpu_percent else []), "processes", "open files"]
    return ["processes (root is exempt)"] if os.getuid() == 0 else []


class _PipeReader:
    """Reads a pipe until EOF on a background thread."""

    def __init__(self, pipe: IO[bytes] | None, max_bytes: int, on_text: Callable[[str], None]) -> None:
        self._capture = Capture(max_bytes)
        self._on_text = on_text
        self._thread = threading.Thread(target=self._read, args=[pipe], daemon=True)
        self._thread.start()

    def _read(self, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with pipe:
            while block := os.read(pipe.fileno(), 1 << 16):
                if accepted := self._capture.add(block):
                    self._on_text(decoder.decode(accepted))

    def get_text(self) -> str:
        self._thread.join(2)
        return self._capture.text()


async def run_process(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout_seconds: float,
    max_output_bytes: int,
    check_disk_limit: Callable[[], str],
    on_output: Callable[[str], None],
) -> ProcessResult:
    """Run `argv` from worker threads, because not every event loop supports subprocesses.

    `check_disk_limit` returns a reason to terminate the process, or "". Both callbacks run on the worker threads.
    """
    cancel_event = threading.Event()
    exit_event = threading.Event()
    reasons: list[str] = []

    def get_termination_reason(deadline: float) -> str:
        if time.monotonic() > deadline:
            return f"it was still running after {timeout_seconds:g} seconds"
        return "it was stopped" if cancel_event.is_set() else check_disk_limit()

    def enforce_limits(child: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + timeout_seconds
        while not exit_event.wait(_POLL_SECONDS):
            if reason := get_termination_reason(deadline):
                reasons.append(reason)
                child.kill()
                return

    def supervise() -> ProcessResult:
        with _start_process_tree(argv, cwd, env) as child:
            stdout = _PipeReader(child.stdout, max_output_bytes, on_output)
            stderr = _PipeReader(child.stderr, max_output_bytes, on_output)
            threading.Thread(target=enforce_limits, args=[child], daemon=True).start()
            status = child.wait()
            exit_event.set()
        return ProcessResult(status, stdout.get_text(), stderr.get_text(), "".join(reasons))

    return await await_shielded(asyncio.to_thread(supervise), cancel_event.set)


@contextlib.contextmanager
def _start_process_tree(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Start a process, and kill it and its descendants when the context exits."""
    child = subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        creationflags=job_object.NO_CONSOLE_WINDOW | _CREATE_SUSPENDED if sys.platform == "win32" else 0,
    )
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(child.kill)
        if sys.platform == "win32":
            import psutil

            # The child is suspended until it is in the job, so none of its descendants can start outside it.
            job = cleanup.enter_context(contextlib.closing(job_object.JobObject()))
            job.assign_process(child.pid)
            psutil.Process(child.pid).resume()
        else:
            cleanup.callback(_kill_process_group, child.pid)
        yield child


def _kill_process_group(group_id: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group_id, signal.SIGKILL)


def _count_user_threads() -> int:
    if sys.platform != "linux":
        raise NotImplementedError
    import psutil

    processes = (process.info for process in psutil.process_iter(["uids", "num_threads"]))
    uid = os.getuid()
    return sum(info["num_threads"] or 0 for info in processes if info["uids"] and info["uids"].real == uid)
