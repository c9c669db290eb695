"""A console with no window, for a window that was started without a console on Windows."""

import ctypes
import functools
import os
import subprocess
import sys

from desktop_agent.core.job_object import NO_CONSOLE_WINDOW


@functools.cache
def attach_hidden_console() -> subprocess.Popen[bytes] | None:
    """Make child processes inherit a hidden console. Otherwise each one that a library starts opens a visible one.

    AllocConsole would show its window, so this attaches to the console of a process that waits for its stdin to close.
    """
    if sys.platform != "win32" or ctypes.windll.kernel32.GetConsoleCP():
        return None
    console_owner = subprocess.Popen(
        [os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe"), "/d", "/c", "echo ready& set /p line="],
        cwd=os.environ["SYSTEMROOT"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=NO_CONSOLE_WINDOW,
    )
    assert console_owner.stdout
    console_owner.stdout.readline()  # The console exists once the process has started to run.
    ctypes.windll.kernel32.AttachConsole(console_owner.pid)
    return console_owner
