"""The tools of the user's MCP servers. A server starts when one of its tools is first called."""

import asyncio
import inspect
import json
import re
import time
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from desktop_agent.config import network
from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.messages import Json
from desktop_agent.core.naming import make_unique_name
from desktop_agent.tools.base import Context, Tool, ToolGroup
from desktop_agent.tools.mcp import connection_pool, server_store
from desktop_agent.tools.mcp.entries import Server
from desktop_agent.workspace.files import Workspace

FIRST_LISTING_TIMEOUT_SECONDS = 8.0  # seconds from a server's start that a task waits for its first tool list
_RETRY_DELAY_SECONDS = 300  # for a server that failed before it listed its tools
_MAX_ARGUMENT_CHARS = 200_000


class ServerTool(Tool):
    def __init__(self, name: str, server: Server, offer: server_store.ToolSpec) -> None:
        # The leading spaces keep the injected names distinct from any server's argument names.
        async def function(**args: Any) -> str:
            return await self._call(args.pop(" context"), args.pop(" workspace"), args)

        function.__name__ = name
        self.label = f"{formatting.escape_to_one_line(offer.name)[:80]} from the server {server.name}"
        says = f"Used {self.label}".replace("{", "{{").replace("}", "}}")
        super().__init__(function, says=says, group=ToolGroup(f"mcp:{server.name}", ""))
        self.server = server
        self.spec = offer
        location = f"at {server.host}" if _is_remote(server) else "on this computer"
        self.location_description = f"in the MCP server {server.name} {location}, with no sandbox and no undo"
        self.injected = {" context": Context, " workspace": Workspace}
        required = offer.parameters["required"]
        properties = offer.parameters["properties"]
        any_parameter = inspect.Parameter("value", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        self.parameters = dict.fromkeys([*required, *properties], any_parameter)
        function_schema = {"name": name, "description": offer.description, "parameters": offer.parameters}
        self.schema = {"type": "function", "function": function_schema}

    @property
    def signature(self) -> str:
        """The signature, with a hint for each required argument."""
        schema = self.spec.parameters
        names = [name if name in schema["required"] else f"{name}=None" for name in self.parameters]
        hints = [
            f" {name}: {str(hint)[:120]}"
            for name in schema["required"][:5]
            if (hint := schema["properties"][name].get("enum") or schema["properties"][name].get("description"))
        ]
        return f"{self.name}({', '.join(names[:10])}): {self.spec.description[:200].rstrip('.')}.{''.join(hints)}"

    def validate(self, args: Json) -> Json:
        """Check that the required arguments are present. The server validates their values."""
        required = self.spec.parameters["required"]
        if missing := [name for name in required if name not in args]:
            raise ToolError(f"Wrong arguments for {self.name}({', '.join(self.parameters)}). {missing[0]} is missing.")
        known = {name: value for name, value in args.items() if name in self.parameters or not self.parameters}
        given = {name: value for name, value in known.items() if value is not None or name in required}
        if len(text := json.dumps(given, default=str)) > _MAX_ARGUMENT_CHARS:
            raise ToolError(
                f"Those arguments have over {_MAX_ARGUMENT_CHARS:,} characters, too many for the user to check."
            )
        return {name: value for name, value in json.loads(text).items() if name not in self.injected}

    async def _call(self, context: Context, workspace: Workspace, args: Json) -> str:
        server = self.server
        policy = network.parse_network(context.config.network or ())
        await asyncio.to_thread(self._check_allowed, policy)
        destination = f"It sends this to {server.host}" if _is_remote(server) else "It runs outside the sandbox"
        question = f"Use {self.label}? {destination}, and undo cannot cover what it does."
        if not server.url and workspace.draft.entries:
            question += " It sees your files without the changes that this task has drafted."
        text = f"{self.name} {json.dumps(args, indent=2, ensure_ascii=False)}"
        await context.request_approval(question, text, self.label)
        await asyncio.to_thread(self._check_allowed, policy)  # settings may have changed while the prompt was open
        connection = connection_pool.start(server)
        await connection.require_running()
        context.external_actions.append(f"Used {self.label}")
        return await connection.call(self.spec.name, args)

    def _check_allowed(self, policy: network.Network) -> None:
        current = server_store.load_servers()[0].get(self.server.name)
        if (
            not current
            or current.launch != self.server.launch
            or current.disabled
            or self.spec.name in current.disabled_tools
        ):
            raise ToolError(f"The user has switched off or changed {self.label}.")
        _check_network_policy(current, policy)


@dataclass
class ToolDiscovery:
    tools: list[ServerTool] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Servers:
    """One chat's view of the servers."""

    def __init__(self, reach: network.Network) -> None:
        self._policy = reach
        self._tools_by_name: dict[str, ServerTool] = {}

    async def discover_tools(self, taken: Collection[str]) -> ToolDiscovery:
        """The enabled tools, under names that are not in `taken`."""
        servers, errors = await asyncio.to_thread(server_store.load_servers)
        await asyncio.to_thread(connection_pool.stop_obsolete_servers)
        if enabled := [server for server in servers.values() if not server.disabled]:
            connection_pool.acquire(self)
        found = ToolDiscovery(problems=list(errors.values()))
        names = set(taken)
        for server, specs in zip(enabled, await asyncio.gather(*map(self._get_tool_specs, enabled)), strict=True):
            if isinstance(specs, str):
                found.problems.append(f"The tools of {server.name} are not available. {specs}")
                continue
            for spec in specs:
                names.add(name := _make_tool_name(server, spec, names))
                if spec.name not in server.disabled_tools:
                    found.tools.append(self._get_tool(name, server, spec))
        return found

    def close(self) -> None:
        connection_pool.release(self)

    async def _get_tool_specs(self, server: Server) -> list[server_store.ToolSpec] | str:
        """The server's tools, or the reason why they are unavailable."""
        try:
            await asyncio.to_thread(_check_network_policy, server, self._policy)
        except ToolError as error:
            return str(error)
        connection = connection_pool.get_connection(server)
        if connection and connection.tool_specs is not None:
            return connection.tool_specs
        if (specs := await asyncio.to_thread(server_store.load_tool_specs, server)) is not None:
            return specs
        if (
            not connection
            or connection.state != "failed"
            or time.monotonic() - connection.started_at > _RETRY_DELAY_SECONDS
        ):
            connection = connection_pool.start(server)
        await connection.wait_for_startup(FIRST_LISTING_TIMEOUT_SECONDS)
        return (
            (connection.problem or "It is still starting.") if connection.tool_specs is None else connection.tool_specs
        )

    def _get_tool(self, name: str, server: Server, spec: server_store.ToolSpec) -> ServerTool:
        """Cached, so that the model's prompt is rebuilt only when a tool changes."""
        tool = self._tools_by_name.get(name)
        if not tool or (tool.server.launch, tool.spec) != (server.launch, spec):
            tool = self._tools_by_name[name] = ServerTool(name, server, spec)
        return tool


def _is_remote(server: Server) -> bool:
    return bool(server.url) and not server.stays_here


def _check_network_policy(server: Server, policy: network.Network) -> None:
    if _is_remote(server):
        network.check_host(policy, server.host, private=[server.host])
    elif server.command and policy not in ("web", "unrestricted"):
        raise ToolError("The network is limited, and a server's program cannot be held to that. Allow the whole web.")
    try:
        server.require_online()
    except SetupError as error:
        raise ToolError(str(error)) from error


def _make_tool_name(server: Server, spec: server_store.ToolSpec, taken: Collection[str]) -> str:
    """A unique name that is valid in Python and for every provider."""
    ascii_name = unicodedata.normalize("NFKD", f"{server.name[:24]}_{spec.name}").encode("ascii", "ignore").decode()
    stem = re.sub(r"\W", "_", ascii_name)[:56]
    stem = stem if stem[0].isalpha() else f"mcp_{stem.lstrip('_')}"
    return make_unique_name(stem, taken.__contains__, counter="_{}")
