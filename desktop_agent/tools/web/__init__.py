"""The web tools."""

import asyncio
import importlib

from desktop_agent.core.messages import Example
from desktop_agent.tools.base import Context, ToolGroup, tool
from desktop_agent.workspace.files import Workspace

WEB = ToolGroup("web", "search online, read or download a URL")
_SEARCHING = Example(
    "Look up online when the zoo closes",
    "chat",
    "Files: a.txt\nAlso ready:\nsearch_web(query)",
    'print(search_web("zoo closing time"))',
    "City Zoo: open until 18:00",
    "The zoo closes at 18:00.",
)
_READING = Example(
    "What does a ticket cost? https://example.org/zoo",
    "find",
    "Files: a.txt\nAlso ready:\nfetch_url(url)",
    'print(fetch_url("https://example.org/zoo"))',
    "Tickets: 12 euros",
    "A ticket costs 12 euros.",
)
_DOWNLOADING = Example(
    "Download https://example.org/map.pdf to Trips",
    "edit",
    "Files: a.txt\nAlso ready:\ndownload_file(url, path)",
    'download_file("https://example.org/map.pdf", "Trips/map.pdf")',
)


@tool(says="Searched the web for {query}", group=WEB, example=_SEARCHING)
async def search_web(context: Context, query: str) -> str:
    """Search the internet. Gives titles, addresses and short extracts."""
    await _import_requests()
    from desktop_agent.tools.web import requests

    return await requests.search(context, query)


@tool(says="Read {url}", group=WEB, example=_READING)
async def fetch_url(context: Context, workspace: Workspace, url: str, *, part: int = 1, find: str = "") -> str:
    """Read the text of a web page or an online PDF.

    Args:
        part: A long one comes in parts.
        find: Words to look for, to get only the passages that hold them.
    """
    await _import_requests()
    from desktop_agent.tools.web import requests

    return await requests.read(context, workspace, url, part, find)


@tool(says="Downloaded {url}", group=WEB, example=_DOWNLOADING)
async def download_file(context: Context, workspace: Workspace, url: str, path: str = "") -> str:
    """Save what is at a web address as a file.

    Args:
        path: Its name or folder. Leave it out to keep the name it has.
    """
    await _import_requests()
    from desktop_agent.tools.web import requests

    return await requests.download(context, workspace, url, path)


async def _import_requests() -> None:
    """The implementation needs httpx, so it is imported on first use, in a worker thread."""
    await asyncio.to_thread(importlib.import_module, f"{__name__}.requests")
