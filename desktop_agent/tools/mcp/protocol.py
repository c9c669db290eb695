"""The client side of MCP. The `mcp` library is slow to import, so only a server's thread imports this module."""

import contextlib
import json
import logging
import os
import threading
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from desktop_agent.config import login_shell
from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.messages import Json
from desktop_agent.tools.base import simplify_schema
from desktop_agent.tools.mcp import server_store
from desktop_agent.tools.mcp.entries import Server

Note = Callable[[str], None]
_MAX_TOOLS = 500
_MAX_SCHEMA_CHARS = 30_000
_MAX_RESULT_CHARS = 1_000_000

# These loggers would record unredacted URLs and messages. Each server has its own redacted log.
for _name in ("mcp.client", "client", "httpx2"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


@contextlib.asynccontextmanager
async def connect(server: Server, log: Note, on_change: Callable[[], None]) -> AsyncIterator[mcp.Client]:
    """Connect to `server`. `on_change` is called, from any thread, when its tools may have changed or it exits."""

    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            on_change()
        elif isinstance(message, types.LoggingMessageNotification):
            log(f"{message.params.level}: {message.params.data}"[:2000])
        elif isinstance(message, Exception):
            log("It sent something that is not a message of the protocol.")

    streams = _open_http_transport(server) if server.url else _open_stdio_transport(server, log, on_change)
    async with (
        mcp.Client(streams, message_handler=on_message, cache=None) as client,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(_watch_tool_list, client, on_change)
        yield client
        tasks.cancel_scope.cancel()


async def _watch_tool_list(client: mcp.Client, on_change: Callable[[], None]) -> None:
    """From protocol version 2026-07-28, a server announces changes only to clients that subscribe."""
    capabilities = client.server_capabilities.tools
    if not (capabilities and capabilities.list_changed):
        return
    with contextlib.suppress(ListenNotSupportedError, SubscriptionLost, mcp.MCPError):
        async with client.listen(tools_list_changed=True) as subscription:
            async for _ in subscription:
                on_change()


async def list_tool_specs(client: mcp.Client, log: Note) -> list[server_store.ToolSpec]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_TOOLS if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor) or len(tools) >= _MAX_TOOLS:
            break
    if cursor or len(tools) > _MAX_TOOLS:
        log(f"Only its first {_MAX_TOOLS} tools are used.")
    specs = {}
    for tool in tools[:_MAX_TOOLS]:
        try:
            specs[tool.name] = server_store.ToolSpec(
                tool.name, " ".join((tool.description or "").split())[:1500], _simplify_schema(tool)
            )
        except LookupError, TypeError, AttributeError, ValueError, RecursionError:
            log(f"The tool {tool.name} is left out: the description of its arguments is broken or too large.")
    return list(specs.values())


async def call(client: mcp.Client, tool: str, args: Json) -> str:
    try:
        result = await client.call_tool(tool, args)
    except mcp.ConnectionClosedError as error:
        raise ConnectionError from error
    except (mcp.MCPError, RuntimeError, ValueError) as error:
        raise ToolError(f"The server could not do that: {error}") from error
    text = "\n".join(map(_format_content, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    text = formatting.truncate_middle(text, _MAX_RESULT_CHARS)
    if result.is_error:
        raise ToolError(f"The server could not do that: {text}")
    return text


def describe_error(error: BaseException, server: Server) -> str:
    """A user-facing message for the `error` that ended `server`."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SetupError):
        return str(error)
    if isinstance(error, FileNotFoundError):
        missing = f"The folder {server.cwd}" if error.filename == os.path.expanduser(server.cwd) else ""
        return f"{missing or f'The program {server.command}'} was not found. Install it, or correct its name."
    if isinstance(error, httpx2.RequestError) or (server.url and isinstance(error, mcp.ConnectionClosedError)):
        return f"{server.host} could not be reached. Check its address, and that it is running."
    if isinstance(error, mcp.ConnectionClosedError):
        return "It ended by itself. Its log may say why."
    return f"It failed: {formatting.escape_to_one_line(str(error) or type(error).__name__)[:300]}"


@contextlib.asynccontextmanager
async def _open_stdio_transport(server: Server, log: Note, on_exit: Callable[[], None]) -> AsyncIterator[Any]:
    def read_log() -> None:
        with open(read_fd, encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(2000):
                log(line)
        on_exit()

    parameters = _build_stdio_parameters(server)
    read_fd, write_fd = os.pipe()
    threading.Thread(target=read_log, daemon=True).start()
    # A cancel scope cancels every await, including the one in which asyncio reaps a process whose spawn was cancelled.
    # So the spawn is shielded until `stdio_client` owns the process, and its shutdown reaps it.
    with (
        open(write_fd, "w", encoding="utf-8") as stderr,  # noqa: ASYNC230 (a pipe)
        anyio.CancelScope(shield=True) as spawn_scope,
    ):
        async with stdio_client(parameters, stderr) as streams:
            spawn_scope.shield = False
            stderr.close()  # so that the log ends when the server does
            yield streams


@contextlib.asynccontextmanager
async def _open_http_transport(server: Server) -> AsyncIterator[Any]:
    async def check_request(request: httpx2.Request) -> None:
        server.require_online()

    async def check_response(response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise SetupError(f"{server.host} refused the key. Edit the server, and check its Authorization header.")
        if response.status_code == HTTPStatus.NOT_FOUND and "mcp-session-id" in response.request.headers:
            raise SetupError("Its session has expired.")  # end the connection: the library never opens a new session

    async with (
        httpx2.AsyncClient(
            headers={name: value.strip() for name, value in server.headers.items()},
            timeout=httpx2.Timeout(15, read=None),
            trust_env=not server.stays_here,
            event_hooks={"request": [check_request], "response": [check_response]},
        ) as client,
        streamable_http_client(server.url, http_client=client) as streams,
    ):
        yield streams


def _build_stdio_parameters(server: Server) -> mcp.StdioServerParameters:
    server.require_online()
    login_shell.get_path()  # an app that was started from an icon would not find npx
    command = os.path.expanduser(server.command)
    cwd = os.path.expanduser(server.cwd) or server_store.get_cache_directory()
    return mcp.StdioServerParameters(command=command, args=list(server.args), env=dict(server.env), cwd=cwd)


def _simplify_schema(tool: types.Tool) -> Json:
    """Reduce the input schema to what every provider accepts, as one invalid schema fails the whole request."""
    schema = tool.input_schema
    simplified = simplify_schema(schema, {**schema.get("definitions", {}), **schema.get("$defs", {})})
    properties = simplified.get("properties", {})
    if len(json.dumps(simplified)) > _MAX_SCHEMA_CHARS:
        raise ValueError(tool.name)
    required = [name for name in simplified.get("required", []) if name in properties]
    return {"type": "object", "properties": properties, "required": required}


def _format_content(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    if isinstance(block, types.EmbeddedResource):
        return getattr(block.resource, "text", None) or f"[{block.resource.uri}, which is not text]"
    return f"[{block.mime_type}, which cannot be shown]"
