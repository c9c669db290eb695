"""A chat's additions to the built-in tools and prompt: MCP tools, skills and the user's instructions."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.config import Config, network, read_settings
from desktop_agent.core import formatting
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.tools import skills
from desktop_agent.tools.base import Tool
from desktop_agent.tools.instructions import Instructions

if TYPE_CHECKING:
    from desktop_agent.tools.mcp import Servers, ServerTool

_MAX_INSTRUCTION_CHARS = 32_000
_MAX_INSTRUCTION_CHARS_SMALL = 1500


@dataclass(frozen=True)
class Additions:
    tools: Mapping[str, Tool]
    user_instructions: str
    workspace_instructions: str  # from files in the workspace, with the list of skills


class Extensions:
    def __init__(self, config: Config, workspace: Path, tools: Mapping[str, Tool]) -> None:
        self._workspace = workspace
        self._tools = tools
        self._has_default_tools = config.tools is None  # An explicit list of tools gets nothing else.
        self._network = network.parse_network(config.network or ())
        self._servers: Servers | None = None
        self._notices: list[str] = []
        self._reported_notices: set[str] = set()

    async def load_additions(self, capabilities: ModelCapabilities) -> Additions:
        max_chars = _MAX_INSTRUCTION_CHARS_SMALL
        if capabilities.capable:
            max_chars = min(_MAX_INSTRUCTION_CHARS, capabilities.context_size // 2)
        tools = {name: tool for name, tool in self._tools.items() if capabilities.sees or not tool.needs_vision}
        instructions = await asyncio.to_thread(
            Instructions.read_all,
            self._workspace,
            max_chars,
            with_workspace_file="read_file" in tools,
            with_skills=self._has_default_tools,
        )
        notices = list(instructions.notices)
        if instructions.skills:
            tools.setdefault(skills.load_skill.name, skills.load_skill)
        if self._has_default_tools and (servers := await asyncio.to_thread(self._find_servers)):
            served = await servers.discover_tools(taken=[*tools, skills.load_skill.name, "run_script"])
            kept = _select_fitting_tools(served.tools, capabilities.context_size)
            tools |= {tool.name: tool for tool in kept}
            notices += served.problems
            if dropped_count := len(served.tools) - len(kept):
                notices.append(
                    f"This model has no room for {formatting.format_count(dropped_count, 'tool')} of your servers. "
                    "Switch off those you do not need under Preferences, Connections."
                )
        self._notices = notices
        workspace_instructions = filter(
            None, [instructions.workspace_text, instructions.format_skill_list(max_chars // 2)]
        )
        return Additions(tools, instructions.user_text, "\n".join(workspace_instructions))

    def take_notices(self) -> list[str]:
        """The notices that the user has not yet had in this chat."""
        notices = [notice for notice in self._notices if notice not in self._reported_notices]
        self._reported_notices.update(notices)
        return notices

    def close(self) -> None:
        if self._servers:
            self._servers.close()

    def _find_servers(self) -> Servers | None:
        """Blocks. Most users have no server, and so never import the client."""
        if read_settings().mcp_servers:
            from desktop_agent.tools.mcp import Servers

            self._servers = self._servers or Servers(self._network)
        return self._servers


def _select_fitting_tools(tools: Sequence[ServerTool], context_size: int) -> list[ServerTool]:
    """At one character per token of context, the schemas take at most a third of it."""
    sizes = accumulate(len(json.dumps(tool.schema)) for tool in tools)
    return [tool for tool, size in zip(tools, sizes, strict=True) if size <= context_size]
