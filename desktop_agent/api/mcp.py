"""Add, enable and monitor MCP servers. All functions except `connect` block."""

import asyncio
import json
from dataclasses import dataclass, replace

from desktop_agent.core.errors import SetupError
from desktop_agent.tools.mcp import connection, connection_pool, server_store
from desktop_agent.tools.mcp.entries import Server, read_fields, read_pasted

__all__ = [
    "Server",
    "Status",
    "add",
    "as_text",
    "connect",
    "read_fields",
    "read_pasted",
    "remove",
    "save",
    "statuses",
    "switch",
    "switch_tool",
]


@dataclass(frozen=True)
class Status:
    name: str
    server: Server | None  # None if its entry is invalid
    state: connection.State
    problem: str = ""
    tools: tuple[server_store.ToolSpec, ...] = ()
    log: tuple[str, ...] = ()


def add(text: str) -> list[str]:
    """Save the servers of some `mcpServers` JSON, and return their names."""
    servers = read_pasted(text)
    save(servers)
    return [server.name for server in servers]


def save(servers: list[Server], replacing: str = "") -> None:
    """Save `servers`. A duplicate name is an error unless it equals `replacing`."""
    valid, invalid = server_store.load_servers()
    for server in servers:
        if server.name != replacing and server.name in (*valid, *invalid):
            raise SetupError(f"There is already a server named {server.name!r}. Choose another name, or edit that one.")
    server_store.save_servers(servers, without=[replacing])
    connection_pool.stop_obsolete_servers()


def remove(name: str) -> None:
    """Remove a server and its secrets."""
    server_store.save_servers([], without=[name])
    connection_pool.stop_obsolete_servers()


def switch(name: str, on: bool) -> None:  # noqa: FBT001
    server_store.update_server(name, lambda server: replace(server, disabled=not on))
    connection_pool.stop_obsolete_servers()


def switch_tool(name: str, tool: str, on: bool) -> None:  # noqa: FBT001
    def update_disabled_tools(server: Server) -> Server:
        others = [other for other in server.disabled_tools if other != tool]
        return replace(server, disabled_tools=tuple(others if on else [*others, tool]))

    server_store.update_server(name, update_disabled_tools)


def statuses() -> list[Status]:
    valid, invalid = server_store.load_servers()
    existing = [
        *map(_get_status, valid.values()),
        *(Status(name, None, "failed", problem) for name, problem in invalid.items()),
    ]
    return sorted(existing, key=lambda status: status.name.casefold())


def as_text(server: Server) -> str:
    """The server's entry as JSON. Its keyring references remain valid when it is saved again."""
    return json.dumps({"mcpServers": {server.name: server.entry}}, indent=2, ensure_ascii=False)


async def connect(name: str) -> Status:
    """Restart a server, and wait until it has listed its tools or failed."""
    server = (await asyncio.to_thread(server_store.load_servers))[0].get(name)
    if not server or server.disabled:
        raise SetupError(f"There is no server {name!r} that is switched on. Add it, or switch it on.")
    if await asyncio.to_thread(_get_offline_problem, server):
        return await asyncio.to_thread(_get_status, server)
    if previous := connection_pool.get_connection(server):
        previous.stop()
        await asyncio.to_thread(previous.join)
    connection_pool.acquire(owner := object())  # a chat that closes meanwhile must not stop it
    try:
        await connection_pool.start(server).wait_for_startup(connection.START_TIMEOUT_SECONDS + 10)
    finally:
        connection_pool.release(owner, stop=False)
    return await asyncio.to_thread(_get_status, server)


def _get_status(server: Server) -> Status:
    tools = tuple(server_store.load_tool_specs(server) or ())
    status = Status(server.name, server, "stopped", _get_offline_problem(server), tools)
    if existing := connection_pool.get_connection(server):
        return replace(
            status, state=existing.state, problem=status.problem or existing.problem, log=tuple(existing.log.copy())
        )
    return status


def _get_offline_problem(server: Server) -> str:
    try:
        server.require_online()
    except SetupError as error:
        return str(error)
    return ""
