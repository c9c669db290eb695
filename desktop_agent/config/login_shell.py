"""The user's login PATH. An app started from an icon gets a minimal one, without the shell profile's entries."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading

TIMEOUT_SECONDS = 5
_lock = threading.Lock()
_needs_lookup = False


def enable_login_lookup() -> None:
    """Make `path` query the login shell once, on first use."""
    global _needs_lookup
    _needs_lookup = True


def get_path() -> str:
    """Return PATH, and set it for this process and its children. The first call may block for several seconds."""
    global _needs_lookup
    with _lock:
        if _needs_lookup:
            _needs_lookup = False
            directories = [*_query_login_shell().split(os.pathsep), *os.get_exec_path()]
            os.environ["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isabs, directories)))
        return os.environ.get("PATH", os.defpath)


def get_program_directories() -> list[str]:
    """The `bin` directories of `path`, which a sandbox may read. Other directories may contain documents."""
    directories = [
        os.path.normpath(directory) for directory in get_path().split(os.pathsep) if os.path.isabs(directory)
    ]
    return [
        entry for entry in directories if os.path.basename(os.path.realpath(entry)) == "bin" and os.path.isdir(entry)
    ]


def _query_login_shell() -> str:
    if sys.platform == "win32":
        return ""
    if not (shell := os.environ.get("SHELL")):
        return ""
    # A file, not a pipe: a profile's background process would hold a pipe open. printenv works in every shell.
    with tempfile.TemporaryFile() as output, contextlib.suppress(OSError):
        argv = [shell, "-i", "-l", "-c", "echo; echo BEGIN_PATH; printenv PATH"]
        null = subprocess.DEVNULL
        with subprocess.Popen(argv, stdin=null, stdout=output, stderr=null, start_new_session=True) as child:
            try:
                child.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)
        output.seek(0)
        if match := re.search(rb"^BEGIN_PATH\n(.*)\n", output.read(10_000_000), re.MULTILINE):
            return os.fsdecode(match[1])
    return ""
