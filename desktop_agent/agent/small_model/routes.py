"""What a small model can choose among for one set of tools, and the script prompt for each choice."""

import re
from collections.abc import Mapping

from desktop_agent.agent.small_model.few_shot import load_examples
from desktop_agent.agent.small_model.routing import READ_ONLY_ACTIONS, Action, build_prefix
from desktop_agent.agent.small_model.scripts import ScriptFormat
from desktop_agent.core.messages import Example
from desktop_agent.scripting.catalog import select_script_functions
from desktop_agent.scripting.functions.base import ScriptFunction
from desktop_agent.tools import files, operators
from desktop_agent.tools.base import Tool
from desktop_agent.tools.groups import group_tools, select_cued_tools
from desktop_agent.tools.registry import BUILT_IN_TOOLS

_PLANNED_GROUPS = (operators.BULK, operators.TABLES, files.MANAGE)
_READING_FUNCTIONS = ("files", "read", "lines", "table", "total", "search", "size", "modified")
_MOVING_FUNCTIONS = ("move", "copy", "delete", "mkdir", "kind")
_WRITING_FUNCTIONS = ("write", "append", "replace", *_MOVING_FUNCTIONS, "make_zip", "unzip", "chart", "merge")


class Routes:
    def __init__(self, system: str, tools: Mapping[str, Tool]) -> None:
        self._tools = dict(tools)
        groups = {group: members for group, members in group_tools(tools).items() if group not in _PLANNED_GROUPS}
        self._custom_tools = [
            tool
            for name, tool in tools.items()
            if tool is not BUILT_IN_TOOLS.get(name) and not (tool.group or tool.cue)
        ]
        self._groups = {_to_route_name(group.name): members for group, members in groups.items()}
        descriptions = {_to_route_name(group.name): group.description for group in groups}
        for tool in tools.values():
            if tool in self._custom_tools or tool.cue:
                self._groups[tool.name.casefold()] = [tool]
                descriptions[tool.name.casefold()] = tool.signature.partition(": ")[2][:100]
        self.names = [*Action, *descriptions]
        self.prefix = build_prefix(system, descriptions)
        # Plans read and change files freely, so a caller who withholds a file tool gets scripts, which honour that.
        self.allows_plans = all(name in tools for name, tool in BUILT_IN_TOOLS.items() if tool.group in _PLANNED_GROUPS)

    def build_script_format(self, route: str, request: str, notes: str) -> ScriptFormat:
        offered = [*self._groups.get(route, ()), *self._custom_tools]
        offered += select_cued_tools(self._tools, request, _get_intent(route))
        if route == Action.CHAT and not offered:
            return ScriptFormat(self.prefix, self._tools, [], [])
        is_read_only = route in READ_ONLY_ACTIONS
        available = select_script_functions(self._tools)
        names = _READING_FUNCTIONS if is_read_only else (*_READING_FUNCTIONS, *_WRITING_FUNCTIONS)
        functions = [_describe_function(available[name]) for name in names if name in available]
        functions += dict.fromkeys(tool.signature for tool in offered)
        kind = "script_that_reads" if is_read_only or route in self._groups else "script_that_writes"
        examples = [
            Example(intent="", **example)
            for example in load_examples(kind)
            if all(name in available for name in re.findall(r"(\w+)\(", example["code"]) if name in names)
        ]
        examples += [tool.example for tool in offered if tool.example]
        return ScriptFormat(self.prefix, self._tools, functions, examples, notes)


def _describe_function(function: ScriptFunction) -> str:
    """Only what a function returns needs words, and only their first clause."""
    is_reader = function.name in _READING_FUNCTIONS
    return f"{function.signature}: {re.split('[;:]', function.description)[0]}" if is_reader else function.signature


def _to_route_name(group_name: str) -> str:
    return re.sub(r"\W+", "_", group_name.rpartition(":")[2].casefold()) + "_tools"


def _get_intent(route: str) -> str:
    """The word that a tool's `cue` receives."""
    intents: dict[str, str] = {Action.CHAT: "chat", Action.ANSWER: "find"}
    return intents.get(route, "edit")
