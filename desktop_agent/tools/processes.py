"""This computer's processes."""

import os
from datetime import datetime

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.tools.base import Effect, tool
from desktop_agent.tools.desktop import DESKTOP

_MAX_LISTED_PROCESSES = 40


@tool(effect=Effect.READ, says="Looked at running programs", group=DESKTOP)
def process_list(name: str = "") -> str:
    """List running programs whose command contains `name`, with their process ids. The largest come first."""
    import psutil

    own_pids = _get_own_pids()
    infos = (
        process.info
        for process in psutil.process_iter(["pid", "name", "cmdline", "memory_info"])
        if process.pid not in own_pids
    )
    # Arguments can hold passwords, so they are searched but never shown to the model.
    matches = [
        (getattr(info["memory_info"], "rss", 0), info["pid"], formatting.escape_to_one_line(info["name"] or "?"))
        for info in infos
        if name.lower() in " ".join([info["name"] or "", *(info["cmdline"] or [])]).lower()
    ]
    lines = [
        f"{pid} {title} ({formatting.format_size(size)} of memory)"
        for size, pid, title in sorted(matches, reverse=True)
    ]
    if len(lines) > _MAX_LISTED_PROCESSES:
        lines[_MAX_LISTED_PROCESSES:] = [f"[{len(lines)} in all. Give a name to see fewer.]"]
    return "\n".join(lines) or "No such program is running."


def _build_kill_question(pid: int) -> tuple[str, str]:
    import psutil

    if pid in _get_own_pids():
        raise ToolError("That process is this app, or started it. It cannot be ended from here.")
    try:
        process = psutil.Process(pid)
        if os.name == "posix":
            process.send_signal(0)  # raises without permission, before the user is asked
        started = datetime.fromtimestamp(process.create_time())
        details = f"Process {pid}, started {started:%d %b %H:%M:%S}: {' '.join(process.cmdline()) or process.name()}"
    except (psutil.Error, ValueError) as error:
        raise ToolError(f"There is no process {pid} that this user can end.") from error
    return "End this program? Its unsaved work is lost, and undo cannot bring it back.", details


@tool(says="Ended process {pid}", asks=_build_kill_question, group=DESKTOP)
def process_kill(pid: int) -> str:
    """End one running program, by its process id."""
    import psutil

    process = psutil.Process(pid)
    process.terminate()
    return (
        f"Ended process {pid}."
        if psutil.wait_procs([process], 3)[0]
        else f"Process {pid} was asked to end, and still runs."
    )


def _get_own_pids() -> set[int]:
    import psutil

    return {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
