"""Which tool schemas a model with native tool calls is offered. Groups load on demand and then stay loaded."""

from collections.abc import Mapping, Sequence

from desktop_agent.core.errors import ToolError
from desktop_agent.core.messages import Call, Message
from desktop_agent.scripting.catalog import describe_scripts
from desktop_agent.tools.base import Effect, Tool, tool
from desktop_agent.tools.groups import group_tools
from desktop_agent.tools.skills import SKILLS

LOAD_TOOLS = "load_tools"
_SCRIPT_HELP = "scripts"
_MAX_UNDEFERRED_TOOLS = 10
# The description of `run_script` names functions that need these.
_SCRIPT_TOOLS = {"list_files", "read_file", "write_file", "move_file", "copy_file", "delete_file"}


@tool(effect=Effect.DRAFT, says="Worked it out with a script")
def run_script(code: str) -> None:
    """Run Python, for many files or calculations. Built in: files(glob), read(path), table(path), write(path,
    text or rows), move(a, b), copy(a, b), delete(path), ask(question, choices).
    """


def select_offered_tools(tools: Mapping[str, Tool], history: Sequence[Message]) -> list[Tool]:
    """The tools for the next prompt. Any other tool can still be called by its name, which also loads its group."""
    has_scripts = tools.keys() >= _SCRIPT_TOOLS
    groups = {group.name: members for group, members in group_tools(tools).items()}
    offered = [item for item in tools.values() if not item.group]
    if has_scripts:
        offered.append(run_script)
    if len(tools) <= _MAX_UNDEFERRED_TOOLS:
        loaded_names = list(groups)
    else:
        calls = (call for message in history for call in message.calls)
        loaded_names = [SKILLS.name, *(name for call in calls for name in _list_loaded_groups(call, tools))]
    if has_scripts or len(tools) > _MAX_UNDEFERRED_TOOLS:
        offered.append(build_loader(tools))
    return offered + [item for name in dict.fromkeys(loaded_names) for item in groups.get(name, ())]


def build_loader(tools: Mapping[str, Tool]) -> Tool:
    """The tool `load_tools`. Its description does not change as groups load, so that it stays cached."""
    groups = {group.name: (group, members) for group, members in group_tools(tools).items()}

    def load_tools(group: str) -> str:
        name = _normalize_group_name(group, tools)
        if name == _SCRIPT_HELP:
            return describe_scripts(tools)
        if name not in groups:
            raise ToolError(f"There is no group {group!r}. There are: {', '.join([_SCRIPT_HELP, *groups])}.")
        return f"Loaded {', '.join(member.name for member in groups[name][1])}."

    entries = [f"{_SCRIPT_HELP} (more functions: charts, zip, merge)"]
    entries += [f"{name} ({group.description})" for name, (group, _) in groups.items() if name != SKILLS.name]
    load_tools.__doc__ = f"Get more tools: {', '.join(entries)}"
    return Tool(load_tools, Effect.READ, "Loaded more tools")


def _list_loaded_groups(call: Call, tools: Mapping[str, Tool]) -> list[str]:
    requested = call.args.get("group") if call.name == LOAD_TOOLS else call.name
    return [_normalize_group_name(requested, tools)] if isinstance(requested, str) else []


def _normalize_group_name(name: str, tools: Mapping[str, Tool]) -> str:
    """The name of a tool stands for its group."""
    named_tool = tools.get(name.strip())
    return named_tool.group.name if named_tool and named_tool.group else name.strip()
