"""Worker processes for parsing, so that a malformed document cannot hang the app or exhaust its memory."""

import atexit
import contextlib
import gc
import marshal
import os
import pkgutil
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, Any

from desktop_agent.config import get_data_directory
from desktop_agent.core import job_object
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.errors import MEMORY_LIMIT_MESSAGE, NoTextError, OcrDeferredError, describe_error

TIMEOUT_SECONDS = 60.0
MAX_MEMORY_BYTES = 2 << 30
IDLE_TIMEOUT_SECONDS = 120.0  # after OCR or embedding, a worker holds several hundred megabytes
_POOL_SIZE = 3  # a long OCR job must not block previews or another chat
_POLL_SECONDS = 0.05
_INHERITED_VARIABLES = ("PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "TMPDIR", "TEMP", "LANG", "LC_ALL")
_ERROR_TYPES = {error_type.__name__: error_type for error_type in (NoTextError, OcrDeferredError)}
_response_stream: IO[bytes] | None = None  # set only inside a worker process


class _Watchdog(threading.Thread):
    """Kills `process` on cancellation, timeout or excess memory, and records the reason."""

    def __init__(self, process: subprocess.Popen[bytes], stopping: threading.Event | None) -> None:
        super().__init__(daemon=True)
        self._process = process
        self._stopping = stopping
        self.finished = threading.Event()
        self.last_activity = time.monotonic()
        self.kill_reason = ""

    def run(self) -> None:
        processes: list[Any] = []
        while not self.finished.wait(_POLL_SECONDS):
            import psutil

            with contextlib.suppress(psutil.Error):
                if not processes:  # on Windows the direct child is only a launcher
                    child = psutil.Process(self._process.pid)
                    processes = [child, *child.children()]
                if sum(process.memory_info().rss for process in processes) > MAX_MEMORY_BYTES:
                    self.kill_reason = MEMORY_LIMIT_MESSAGE
            if time.monotonic() > self.last_activity + TIMEOUT_SECONDS:
                self.kill_reason = (
                    f"it took over {TIMEOUT_SECONDS:.0f} seconds, which is the limit. Split it into smaller files"
                )
            if self._stopping and self._stopping.is_set():
                self.kill_reason = "it was stopped"
            if self.kill_reason:
                self._process.kill()
                return


class _Worker:
    """One process, started on first use and restarted after a failure or an idle timeout."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._idle_timer: threading.Timer | None = None
        atexit.register(self.close)

    def send_request(self, request: object, stopping: threading.Event | None) -> dict[str, Any]:
        with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                return self._exchange_messages(request, stopping)
            finally:
                self._idle_timer = threading.Timer(IDLE_TIMEOUT_SECONDS, self._close_when_idle)
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def _close_when_idle(self) -> None:
        with self._lock:
            self.close()

    def _exchange_messages(self, request: object, stopping: threading.Event | None) -> dict[str, Any]:
        process = self._ensure_process()
        assert process.stdin and process.stdout
        watchdog = _Watchdog(process, stopping)
        watchdog.start()
        try:
            _send_message(request, process.stdin)
            while (response := _receive_message(process.stdout)) is None:  # a heartbeat
                watchdog.last_activity = time.monotonic()
            return dict(response)
        except OSError, EOFError:
            self.close()
            raise ToolError(watchdog.kill_reason or f"it is damaged, or {MEMORY_LIMIT_MESSAGE}") from None
        except BaseException:
            self.close()  # its pending response would be taken for the next request's
            raise
        finally:
            watchdog.finished.set()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:
                process.kill()

    def _ensure_process(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            environment = {key: os.environ[key] for key in _INHERITED_VARIABLES if key in os.environ}
            self._process = subprocess.Popen(
                [sys.executable, "-IB" if sys.flags.isolated else "-P", "-c", f"import {__name__} as w; w._serve()"],
                env=environment | {"OMP_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                creationflags=job_object.NO_CONSOLE_WINDOW,
            )
        return self._process


class WorkerPool:
    def __init__(self, size: int) -> None:
        # Last in, first out: sequential calls reuse one process, and the others start only under concurrency.
        self._idle_workers: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for _ in range(size):
            self._idle_workers.put(_Worker())

    def wrap[**P, T](self, function: Callable[P, T], stopping: threading.Event | None = None) -> Callable[P, T]:
        """Wrap a module-level `function` to run in a worker. Its arguments and result must be marshallable."""

        def call_in_worker(*args: P.args, **kwargs: P.kwargs) -> T:
            request = (str(get_data_directory()), f"{function.__module__}:{function.__name__}", args, kwargs)
            worker = self._idle_workers.get()
            try:
                response = worker.send_request(request, stopping)
            finally:
                self._idle_workers.put(worker)
            if "error" in response:
                raise _ERROR_TYPES.get(response["error_type"], ToolError)(response["error"])
            return response["value"]  # type: ignore[no-any-return]

        return call_in_worker


isolated = WorkerPool(_POOL_SIZE).wrap


def reset_timeout() -> None:
    """Report progress from inside a worker, so that the timeout applies to each step of a long job."""
    if _response_stream:
        _send_message(None, _response_stream)


def _send_message(value: Any, stream: IO[bytes]) -> None:
    """The value is nested in a bytes object because marshal is slow when it reads a pipe item by item."""
    marshal.dump(marshal.dumps(value), stream)
    stream.flush()


def _receive_message(stream: IO[bytes]) -> Any:
    return marshal.loads(marshal.load(stream))


def _handle_request(data_directory: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    os.environ["DESKTOP_AGENT_HOME"] = data_directory
    try:
        return {"value": pkgutil.resolve_name(name)(*args, **kwargs)}
    except BaseException as error:  # a panic in a Rust extension is not an Exception
        return {"error": describe_error(error), "error_type": type(error).__name__}


def _serve() -> None:
    global _response_stream
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    gc.set_threshold(1_000_000)  # otherwise cycle detection dominates the time to parse a long table
    _response_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # output that a library prints must not corrupt the response stream
    with contextlib.suppress(EOFError):
        while True:
            _send_message(_handle_request(*_receive_message(sys.stdin.buffer)), _response_stream)
            gc.collect(0)
