"""Tool groups: the tools that stay out of the prompt until a model loads or selects them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from desktop_agent.core import formatting
from desktop_agent.tools.base import Tool, ToolGroup

_MAX_DESCRIPTION_CHARS = 160


def group_tools(tools: Mapping[str, Tool]) -> dict[ToolGroup, list[Tool]]:
    """The groups of `tools`. A group without a description is described by the names of its tools."""
    members = defaultdict(list)
    for tool in tools.values():
        if tool.group:
            members[tool.group].append(tool)
    return {
        replace(group, description=group.description or _list_names(grouped)): grouped
        for group, grouped in members.items()
    }


def select_cued_tools(tools: Mapping[str, Tool], request: str, intent: str) -> list[Tool]:
    """The library user's tools whose `cue` accepts the request."""
    return [tool for tool in tools.values() if tool.cue and tool.cue(request, intent)]


def _list_names(tools: Sequence[Tool]) -> str:
    return formatting.escape_to_one_line(", ".join(tool.name for tool in tools))[:_MAX_DESCRIPTION_CHARS]
