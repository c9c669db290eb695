"""A server that misbehaves on request."""

import asyncio
import os
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("odd")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def crash() -> str:
    print("out of cheese, with", os.environ.get("API_TOKEN"), file=sys.stderr, flush=True)
    os._exit(3)


@server.tool()
async def hang(marker: str) -> str:
    with open(marker, "a") as file:
        file.write("called\n")
    await asyncio.sleep(600)
    return "late"


@server.tool()
def get_environment() -> dict[str, str]:
    return {"cwd": os.getcwd(), **os.environ}


@server.tool()
async def add_tool(context: Context) -> str:
    server.add_tool(lambda: "new", name="added")
    await context.notify_tools_changed()
    return "ok"


server.run()
