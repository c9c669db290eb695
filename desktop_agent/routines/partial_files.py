"""Signs that another program has not finished with a file."""

import os
import signal
import sys
from pathlib import Path

from desktop_agent.workspace.path_policy import is_lock_file

_PARTIAL_SUFFIXES = (
    ".part",
    ".partial",
    ".crdownload",
    ".download",
    ".opdownload",
    ".filepart",
    ".tmp",
    ".!qb",
    ".aria2",
)


def is_partial(name: str) -> bool:
    return is_lock_file(name) or name.lower().endswith(_PARTIAL_SUFFIXES)


def is_unfinished(file: Path) -> bool:
    """Test every sign but growth, which needs two polls."""
    if is_partial(file.name):
        return True
    # A browser reserves the final name with an empty file while it fills the partial one.
    return any(os.path.lexists(f"{file}{suffix}") for suffix in (".part", ".aria2")) or _has_writer(file)


def _has_writer(file: Path) -> bool:
    """Detect a stalled writer. Only Linux reports one, by refusing a read lease."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with open(file, "rb", buffering=0) as stream:
            fcntl.fcntl(stream, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease would otherwise end this process
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
