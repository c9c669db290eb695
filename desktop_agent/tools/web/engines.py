"""Search engines: the user's SearXNG, else Brave if there is a key, else the keyless engines of ddgs."""

import asyncio
import io
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx

from desktop_agent.config import keystore, network
from desktop_agent.core.errors import ToolError
from desktop_agent.tools.web import transport
from desktop_agent.tools.web.rules import Rules
from desktop_agent.tools.web.urls import get_host, parse

BRAVE = "https://api.search.brave.com/res/v1/web/search"
_BRAVE_KEY = "BRAVE_API_KEY"
_MAX_RESULTS = 8
_LIMITS = transport.TransferLimits(5_000_000, 30)


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    text: str


@dataclass(frozen=True)
class Engine:
    name: str  # the recipient of the query
    search: Callable[[str], Awaitable[list[Hit]]]


def choose_engine(rules: Rules) -> Engine:
    """Select the engine, and reject one that `rules` forbid before the user is asked. Blocking."""
    if rules.searxng:
        url = parse(rules.searxng)
        rules = replace(rules, private_hosts=(*rules.private_hosts, get_host(url)))
        network.check_host(rules.network, get_host(url), rules.private_hosts)
        return Engine(get_host(url), partial(_search_with_searxng, url, rules))
    if keystore.get_key_source(_BRAVE_KEY) and (key := keystore.find_key(_BRAVE_KEY)):
        network.check_host(rules.network, get_host(parse(BRAVE)), rules.private_hosts)
        return Engine("Brave Search", partial(_search_with_brave, key.strip(), rules))
    if isinstance(rules.network, tuple):
        raise ToolError(
            "Only listed hosts may be reached, and the built-in search uses others. "
            "Set a Brave key or a SearXNG address under Preferences, Network, and list its host."
        )
    network.check_host(rules.network, "duckduckgo.com")
    return Engine(
        "DuckDuckGo and other search engines", lambda query: keystore.run_in_daemon_thread(_search_with_ddgs, query)
    )


def _search_with_ddgs(query: str) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException, TimeoutException

    try:
        results = DDGS(transport.get_proxy(parse("duckduckgo.com")), timeout=8).text(query, max_results=_MAX_RESULTS)
    except TimeoutException as error:
        raise ToolError("The search took too long. Check the internet connection, and try again.") from error
    except DDGSException as error:  # ddgs also raises this for no results and for rate limits
        raise ToolError(
            "Nothing was found, or the search engines could not be reached or refused the search. "
            "Try other words, or check the internet connection."
        ) from error
    return _parse_hits(results, "href", "body")


async def _search_with_brave(key: str, rules: Rules, query: str) -> list[Hit]:
    key_error = ToolError("Brave Search refused its key. Enter it again under Preferences, Network.")
    if not (key.isascii() and key.isprintable()):  # the error for a bad header would quote it
        raise key_error
    url = parse(BRAVE).copy_merge_params({"q": query, "count": _MAX_RESULTS, "text_decorations": "false"})
    try:
        response = await _get_json(url, rules, {"X-Subscription-Token": key, "Accept": "application/json"})
    except transport.StatusError as error:
        if error.status in (401, 403, 422):
            raise key_error from error
        raise
    web = response.get("web")
    return _parse_hits(web.get("results") if isinstance(web, dict) else [], "url", "description")


async def _search_with_searxng(base: httpx.URL, rules: Rules, query: str) -> list[Hit]:
    url = base.copy_with(path=base.path.rstrip("/").removesuffix("/search") + "/search")
    try:
        response = await _get_json(url.copy_merge_params({"q": query, "format": "json"}), rules)
    except transport.StatusError as error:
        if error.status == HTTPStatus.FORBIDDEN:
            raise ToolError(f"{error} Its owner must add json to search.formats in its settings.yml.") from error
        raise
    return _parse_hits(response.get("results"), "url", "content")


async def _get_json(url: httpx.URL, rules: Rules, secret_headers: Mapping[str, str] | None = None) -> dict[str, Any]:
    body = io.BytesIO()
    await transport.get(url, rules, body, _LIMITS, secret_headers)
    try:
        return dict(await asyncio.to_thread(json.loads, body.getvalue()))
    except (ValueError, TypeError, RecursionError) as error:
        raise ToolError(f"{get_host(url)} did not answer as a search engine does. Check its address.") from error


def _parse_hits(results: object, url_key: str, text_key: str) -> list[Hit]:
    items = [
        item for item in (results if isinstance(results, list) else []) if isinstance(item, dict) and item.get(url_key)
    ]
    keys = ("title", url_key, text_key)
    return [Hit(*(" ".join(str(item.get(key) or "").split()) for key in keys)) for item in items[:_MAX_RESULTS]]
