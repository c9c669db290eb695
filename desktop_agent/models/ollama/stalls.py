"""Tells a stalled server from a slow one while a request waits for output.

Ollama sends nothing while it loads a model, reads a prompt or buffers a tool call. It also sends nothing when it has
deadlocked: a client that disconnects between two chunks can leave the chat handler blocked on a channel while it holds
the model's semaphore. CPU time separates an idle server from a busy one. A busy server that spins looks the same as one
that reads a prompt, so only the measured speeds separate those two.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from desktop_agent.models import urls
from desktop_agent.models.ollama.server import query_server

if TYPE_CHECKING:
    import psutil

POLL_INTERVAL_SECONDS = 2.0
IDLE_TIMEOUT_SECONDS = 10.0  # for a model that is loaded and runs on the CPU
MIN_TIMEOUT_SECONDS = 40.0
_UNCONTENDED_TOLERANCE = 2  # a long context or a throttled CPU lowers the measured speeds
_CONTENDED_TOLERANCE = 10  # other programs and swapping lower them much more
_ACTIVE_CPU_FRACTION = 0.005
_BUSY_CPU_FRACTION = 0.5  # of one core
_ACTIVE_MEMORY_BYTES = 1 << 20
_MAX_POLL_DELAY_SECONDS = 10.0  # a longer interval means that the computer was suspended

_monitors: set[StallMonitor] = set()
_monitors_lock = threading.Lock()


class StallError(Exception):
    """The server made no progress on a request."""


@dataclass(frozen=True)
class Workload:
    """The expected durations of the phases of a request in which the server sends nothing; infinite if unmeasured."""

    read_seconds: float
    buffered_write_seconds: float
    load_seconds: float
    is_loaded_on_cpu: bool


@dataclass(frozen=True)
class Activity:
    """The server's use of the computer during one poll interval. Uncontended: it was busy, and no other program was."""

    is_active: bool
    is_uncontended: bool = False


class StallMonitor:
    def __init__(self, url: str, workload: Workload) -> None:
        self._url = url
        self._workload = workload
        self._silent_seconds = 0.0
        self._idle_seconds = 0.0
        self._work_seconds = 0.0  # the predicted time that the server must have completed during the silence
        self._processes = _ServerProcesses(url)

    @contextlib.asynccontextmanager
    async def watch(self) -> AsyncIterator[None]:
        """Cancel the block and raise `StallError` if the server stalls."""

        async def expire_on_stall() -> None:
            await self._wait_for_stall()
            timeout.reschedule(0)

        with _monitors_lock:
            _monitors.add(self)
        try:
            async with asyncio.timeout(None) as timeout:
                watcher = asyncio.create_task(expire_on_stall())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError as error:
            raise StallError from error
        finally:
            with _monitors_lock:
                _monitors.discard(self)

    def record_progress(self) -> None:
        """Output for any request also counts for the requests that are queued behind it."""
        self._workload = replace(self._workload, read_seconds=0, load_seconds=0)
        for monitor in self._get_concurrent_monitors():
            monitor._silent_seconds = 0
            monitor._work_seconds = 0
            monitor._idle_seconds = 0

    def _get_concurrent_monitors(self) -> list[StallMonitor]:
        with _monitors_lock:
            return [monitor for monitor in _monitors if monitor._url == self._url]

    async def _wait_for_stall(self) -> None:
        last_poll = time.monotonic()
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            interval = min(time.monotonic() - last_poll, _MAX_POLL_DELAY_SECONDS)
            last_poll = time.monotonic()
            self._silent_seconds += interval
            if self._silent_seconds > interval and await self._is_stalled(interval):
                return

    async def _is_stalled(self, interval: float) -> bool:
        activity = await asyncio.to_thread(self._processes.measure_activity, interval)
        self._idle_seconds = self._idle_seconds + interval if activity and not activity.is_active else 0
        tolerance = _UNCONTENDED_TOLERANCE if activity and activity.is_uncontended else _CONTENDED_TOLERANCE
        workloads = [monitor._workload for monitor in self._get_concurrent_monitors()]
        if self._silent_seconds > sum(workload.load_seconds for workload in workloads):
            self._work_seconds += interval / tolerance
        if self._idle_seconds >= self._get_idle_timeout():
            return True
        if self._silent_seconds < MIN_TIMEOUT_SECONDS:
            return False
        if self._work_seconds > sum(workload.read_seconds + workload.buffered_write_seconds for workload in workloads):
            return True
        if activity and activity.is_active:
            return False
        return await asyncio.to_thread(query_server, self._url) is None

    def _get_idle_timeout(self) -> float:
        """A batch on a GPU, or a load from a slow disk, uses almost no CPU time for some seconds."""
        return IDLE_TIMEOUT_SECONDS if self._workload.is_loaded_on_cpu else MIN_TIMEOUT_SECONDS


class _ServerProcesses:
    def __init__(self, url: str) -> None:
        self._url = url
        self._roots: list[psutil.Process] | None = None
        self._last_usage: tuple[float, int, float] | None = None

    def measure_activity(self, interval: float) -> Activity | None:
        """The activity of the server and its runners since the last call; None if they cannot be observed."""
        import psutil

        if self._roots is None:
            self._roots = _find_server_processes(self._url)
        if not self._roots:
            return None
        try:
            processes = {process for root in self._roots for process in (root, *root.children(recursive=True))}
            cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in processes)
            memory = sum(process.memory_info().rss for process in processes)
        except psutil.Error:
            return None
        previous = self._last_usage
        system_times = psutil.cpu_times()
        system_seconds = system_times.user + system_times.system + getattr(system_times, "nice", 0)
        self._last_usage = (cpu_seconds, memory, system_seconds)
        if previous is None:
            return Activity(is_active=True)
        previous_cpu_seconds, previous_memory, previous_system_seconds = previous
        server_load = abs(cpu_seconds - previous_cpu_seconds) / interval
        other_load = (system_seconds - previous_system_seconds) / interval - server_load
        return Activity(
            is_active=server_load > _ACTIVE_CPU_FRACTION or abs(memory - previous_memory) > _ACTIVE_MEMORY_BYTES,
            is_uncontended=other_load < _BUSY_CPU_FRACTION <= server_load,
        )


def _find_server_processes(url: str) -> list[psutil.Process]:
    """The Ollama process that listens at `url`, else those of other users, whose sockets cannot be listed."""
    import psutil

    if not urls.is_loopback(url):
        return []
    port = urlsplit(url).port
    candidates = []
    for process in psutil.process_iter(["name"]):
        if not (process.info["name"] or "").lower().startswith("ollama"):
            continue
        try:
            connections = process.net_connections("tcp")
        except psutil.AccessDenied:
            candidates.append(process)
        except psutil.Error:
            continue
        else:
            if any(item.status == psutil.CONN_LISTEN and item.laddr.port == port for item in connections):
                return [process]
    # On any other port, the server may be at the far end of a tunnel.
    return candidates if port == urlsplit(urls.DEFAULT_URL).port else []
