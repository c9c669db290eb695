"""Shell commands and Python snippets."""

import re
from functools import wraps
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.core.formatting import truncate_middle
from desktop_agent.execution.backend import Isolation
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.process import ProcessResult
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.tools.base import Effect, Tool, ToolGroup, tool
from desktop_agent.workspace.files import Workspace

COMMANDS = ToolGroup("commands", "shell, full Python")
_MAX_OUTPUT_BYTES = 1_000_000  # the executor pages what exceeds one result
_LIBRARIES = "openpyxl, docx, pptx, pypdfium2, PIL and matplotlib"
_OMISSION_MARKER = re.compile(r"\[… ([\d,]+) bytes cut …\]")
_INPUT_REQUEST = re.compile(r"/dev/tty|EOFError|not a (tty|terminal)|terminal|password|editor|stdin", re.IGNORECASE)


@tool(effect=Effect.RUN, says="Ran a command", group=COMMANDS)
async def execute_command(session: ExecutionSession, command: str, timeout: float | None = None) -> str:
    """Run a shell command in the folder. It has no network and cannot ask for input.
    Prefer run_script and the file tools: without a sandbox, each command interrupts the user for approval.

    Args:
        timeout: Seconds to allow.
    """
    return _format_outcome(await session.run_command(command, timeout, keep=_MAX_OUTPUT_BYTES))


@tool(effect=Effect.RUN, says="Ran Python", group=COMMANDS)
async def execute_code(session: ExecutionSession, code: str, timeout: float | None = None) -> str:
    """Run Python in a new process; print what you need. It has openpyxl, docx, pptx, pypdfium2, PIL and matplotlib.
    Unlike run_script, it keeps no variables, cannot call tools, and without a sandbox needs the user's approval.

    Args:
        timeout: Seconds to allow.
    """
    return _format_outcome(await session.run_code(code, timeout, keep=_MAX_OUTPUT_BYTES))


def build_command_tools(environment: Environment, *, is_here: bool) -> dict[str, Tool]:
    """Return both tools, with descriptions of the network access and the packages of `environment`."""
    tools = {"execute_command": execute_command, "execute_code": execute_code}
    pip_packages = ", ".join(environment.all_packages.get("pip", ()))
    if environment.network_policy != "none":
        tools["execute_command"] = _replace_in_description(
            execute_command, "no network", Isolation(None, environment.network_policy).network
        )
    if pip_packages or not is_here:
        libraries = [_LIBRARIES if is_here else "the standard library", *filter(None, [pip_packages])]
        tools["execute_code"] = _replace_in_description(execute_code, _LIBRARIES, ", plus ".join(libraries))
    return tools


def is_routed(candidate: Tool) -> bool:
    """Whether a `ToolPlace` decides where the tool runs. The built-in web and desktop tools always run locally."""
    uses_files = candidate.effect is not Effect.OUTSIDE and Workspace in candidate.injected.values()
    return is_user_defined(candidate) or candidate.effect is Effect.RUN or uses_files


def is_user_defined(candidate: Tool) -> bool:
    """Whether the library user defined the tool. It runs locally unless the place has a command template for it."""
    return not str(getattr(candidate.function, "__module__", "")).startswith("desktop_agent.")


def _replace_in_description(original: Tool, old: str, new: str) -> Tool:
    @wraps(original.function)
    async def function(**args: Any) -> Any:
        return await original.function(**args)

    function.__doc__ = str(function.__doc__).replace(old, new)
    return Tool(function, original.effect, original.says, group=original.group)


def _format_outcome(outcome: ProcessResult) -> str:
    value = "" if outcome.value is None else truncate_middle(str(outcome.value), _MAX_OUTPUT_BYTES)
    text = "\n".join(filter(None, [outcome.stdout.rstrip(), value, outcome.stderr.rstrip()]))
    if outcome.termination_reason:
        raise ToolError(
            f"{text}\nIt was ended because {outcome.termination_reason}. None of its changes were kept.".strip()
        )
    if not outcome.ok:
        hint = " If it wanted input, none can be given here." if _INPUT_REQUEST.search(text) else ""
        raise ToolError(f"{text}\nExit status {outcome.status}.{hint}".strip())
    if omission := _OMISSION_MARKER.search(text):
        return f"[Exit status 0. {omission[1]} bytes from the middle of the output were not kept.]\n{text}"
    return text
