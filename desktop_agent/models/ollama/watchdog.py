"""Run a server while this process's stdin is open, so that the server ends even if the app is killed."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

from desktop_agent.core import job_object

_SHUTDOWN_TIMEOUT_SECONDS = 5


def supervise(argv: list[str]) -> None:
    """Return after the server and its children, which hold the model in memory, have been told to end."""
    if sys.platform == "win32":
        job_object.JobObject().assign_process(os.getpid())  # The job closes when this process exits.
    shutdown_event = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: shutdown_event.set())
    server = subprocess.Popen(argv, stdin=subprocess.DEVNULL, creationflags=job_object.NO_CONSOLE_WINDOW)

    def shut_down_after(wait: Callable[[], object]) -> None:
        wait()
        shutdown_event.set()

    for wait in (lambda: os.read(0, 1), server.wait):
        threading.Thread(target=shut_down_after, args=[wait], daemon=True).start()
    shutdown_event.wait()
    server.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(_SHUTDOWN_TIMEOUT_SECONDS)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    supervise(sys.argv[1:])
