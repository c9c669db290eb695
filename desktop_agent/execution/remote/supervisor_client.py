"""The client of the supervisor script on one machine."""

import codecs
import contextlib
import io
import threading
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import cache

from desktop_agent.core.errors import ToolError
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.core.messages import Json
from desktop_agent.execution.backend import NONINTERACTIVE_ENV, SHELL_WRAPPER
from desktop_agent.execution.guest.remote import OWN, ROOT, TRANSIT
from desktop_agent.execution.guest.remote.pack import Reader, Writer
from desktop_agent.execution.local.sandboxes import GUEST_DIRECTORY
from desktop_agent.execution.process import ProcessResult
from desktop_agent.places.provider import PART_BYTES, ComputeError, Machine

TRANSFER_ALLOWANCE_SECONDS = 180  # added to a job's timeout, for unpacking and packing
_STOP_TIMEOUT_SECONDS = 5
_MAX_LINE_BYTES = 1 << 20
_INLINE_BYTES = 12_000
_INSTALL_PROGRAM = f"""import os, shutil, sys, zipfile, ctypes
assert sys.version_info >= (3, 9), "this is Python " + sys.version.split()[0]
zipfile.ZipFile("{TRANSIT}.zip").extractall("{OWN}/guest")
print("shell:" + (shutil.which("bash") or "sh"))"""
_START_PROGRAM = f"import sys; sys.path[0:0] = ['{OWN}']; from guest.remote.supervisor import main; main()"
_DEFAULT_ENV = {**NONINTERACTIVE_ENV, "NODE_PATH": f"{OWN}/node_modules", "TAR_OPTIONS": "--no-same-owner"}
_JOB_DEFAULTS: Json = {"folder": ROOT, "snippet": None, "stand_ins": False, "caps": {}, "disk_bytes": 0, "keep": 4000}


class SupervisorClient:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._install()

    def _install(self) -> None:
        machine = self.machine
        machine.put(f"{TRANSIT}.zip", _build_guest_archive())
        stdout = bytearray()
        status, stderr = machine.run(["python3", "-I", "-S", "-c", _INSTALL_PROGRAM], 60, stdout.extend)
        text = stdout.decode(errors="replace")
        if status or "shell:" not in text:
            detail = (stderr.strip() or text.strip() or f"status {status}").splitlines()[-1][-300:]
            if "python" not in (stderr + text).lower():
                raise ComputeError(f"The sandbox stopped as it was starting ({detail}). Try again.")
            raise ComputeError(
                f"The image needs python3, version 3.9 or later, to run commands ({detail}). Use another."
            )
        self._shell = text.rpartition("shell:")[2].split()[0]

    def build_command_job(self, line: str) -> Json:
        return {"argv": [self._shell, "-c", SHELL_WRAPPER, "sh", line]}

    def build_snippet_job(self, code: str, names: object) -> Json:
        snippet = {"code": code, "names": names, "overlay": False}
        return {"argv": ["python3", f"{OWN}/guest/snippet.py", OWN], "snippet": snippet}

    def run(
        self,
        job: Json,
        stopping: threading.Event,
        on_output: Callable[[str], None],
        send_files: Callable[[Writer], None] = lambda writer: None,
    ) -> tuple[ProcessResult, Reader]:
        """Return the outcome, and the rest of the report. After any error, the machine must not be used again."""
        job = _JOB_DEFAULTS | job
        machine = self.machine
        stop_path = f"{TRANSIT}-stop-{uuid.uuid4().hex}"
        relay = ["python3", "-I", "-S", f"{OWN}/guest/remote/relay.py", machine.proxy] if machine.proxy else []
        overrides = {
            "argv": relay + job["argv"],
            "env": _DEFAULT_ENV | job["env"],
            "stop": stop_path,
            "part_bytes": PART_BYTES,
        }
        writer = Writer(PART_BYTES, lambda index, data: machine.put(f"{TRANSIT}-in-{index}", data))
        writer.record(job | overrides)
        send_files(writer)
        # Arguments are visible in process lists and logs, so environment variables are never passed in them.
        argv = [
            "python3",
            "-I",
            "-S",
            "-X",
            "utf8",
            "-c",
            _START_PROGRAM,
            writer.finish(0 if job["env"] else _INLINE_BYTES),
        ]
        output = _OutputParser(on_output)
        status, supervisor_stderr = self._run_cancellable(
            argv, job["seconds"] + TRANSFER_ALLOWANCE_SECONDS, output.add, stopping, stop_path
        )
        if (
            not output.pack_reference and "No module named 'guest" in supervisor_stderr
        ):  # an earlier command emptied /tmp
            self._install()
            status, supervisor_stderr = self._run_cancellable(
                argv, job["seconds"] + TRANSFER_ALLOWANCE_SECONDS, output.add, stopping, stop_path
            )
        if not output.pack_reference:
            raise ComputeError(
                (supervisor_stderr.strip().splitlines() or [f"It ended with status {status}."])[-1][-300:]
            )
        with translate_report_errors():
            reader = Reader(output.pack_reference, lambda index: machine.get(f"{TRANSIT}-out-{index}"))
            status, *texts, value = next(reader.records(), [])
            stdout, stderr, ended_by = (text[: job["keep"] + 100] + "" for text in texts)
            return ProcessResult(int(status), stdout, stderr, ended_by).with_value(value), reader

    def _run_cancellable(
        self,
        argv: Sequence[str],
        seconds: float,
        on_bytes: Callable[[bytes], None],
        stopping: threading.Event,
        stop_path: str,
    ) -> tuple[int, str]:
        future: Future[tuple[int, str]] = Future()

        def run() -> None:
            try:
                future.set_result(self.machine.run(argv, seconds, on_bytes))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        deadline = time.monotonic() + seconds
        while not wait([future], 0.05).done:
            if stopping.is_set():
                self.machine.put(stop_path, b"stop")
                if not wait([future], _STOP_TIMEOUT_SECONDS).done:
                    raise ToolError("Stopped by the user.")
            elif time.monotonic() > deadline:
                raise ComputeError("It no longer answers.")
        return future.result()


def encode_limits(limits: ResourceLimits) -> Json:
    """The fields of a job that enforce `limits`."""
    max_disk_bytes = limits.disk_write_mb << 20
    values = {
        "DATA": limits.memory_mb << 20,
        "CPU": int(limits.timeout_seconds * limits.cpu_percent / 100),
        "NOFILE": limits.max_open_files,
        "FSIZE": max_disk_bytes
        and max_disk_bytes + 1,  # one byte more, so that a file that was cut short is over the limit
    }
    return {
        "caps": {"CORE": 0} | {name: value for name, value in values.items() if value},
        "disk_bytes": max_disk_bytes,
    }


@contextlib.contextmanager
def translate_report_errors() -> Iterator[None]:
    """Turn errors from parsing a report into `ComputeError`.

    A command can modify the supervisor, so reports are untrusted.
    """
    try:
        yield
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ComputeError(f"Its report makes no sense: {str(error)[:200]}.") from error


class _OutputParser:
    def __init__(self, on_output: Callable[[str], None]) -> None:
        self.pack_reference = ""
        self._on_output = on_output
        self._partial_line = b""
        self._remaining_bytes = _MAX_LINE_BYTES
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, block: bytes) -> None:
        accepted = block[: max(self._remaining_bytes, 0)]
        self._remaining_bytes -= len(block)
        *output, self._partial_line = (self._partial_line + accepted).split(b"\n")
        for line in (line.decode("ascii", "replace").strip() for line in output):
            if line.startswith(("=", "#")):
                self.pack_reference = line
            elif line.startswith(">"):
                with contextlib.suppress(ValueError):
                    self._on_output(self._decoder.decode(bytes.fromhex(line[1:])))


@cache
def _build_guest_archive() -> bytes:
    paths = [
        GUEST_DIRECTORY / "__init__.py",
        GUEST_DIRECTORY / "snippet.py",
        GUEST_DIRECTORY / "placeholders.py",
        *GUEST_DIRECTORY.glob("remote/*.py"),
    ]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in paths:
            archive.writestr(path.relative_to(GUEST_DIRECTORY).as_posix(), path.read_bytes())
    return buffer.getvalue()
