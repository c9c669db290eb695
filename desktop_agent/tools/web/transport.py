"""One GET request under the rules: each redirect's address is checked and pinned, and size and time are limited."""

import asyncio
import contextlib
import functools
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from email.message import EmailMessage
from typing import IO

import httpx

from desktop_agent.config import network
from desktop_agent.core import formatting
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import ToolError
from desktop_agent.tools.web.rules import Rules
from desktop_agent.tools.web.urls import get_host, parse

_MAX_REDIRECTS = 10
_TIMEOUT = httpx.Timeout(30, connect=10)
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; desktop-agent)", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class TransferLimits:
    max_bytes: int
    timeout_seconds: float


PAGE_LIMITS = TransferLimits(30_000_000, 60)
DOWNLOAD_LIMITS = TransferLimits(2_000_000_000, 1800)


@dataclass(frozen=True)
class FetchedResponse:
    url: httpx.URL  # after redirects
    media_type: str
    charset: str | None
    name: str  # the server's file name, not sanitised


class StatusError(ToolError):
    def __init__(self, host: str, status: int) -> None:
        super().__init__(f"{host} answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip() + ".")
        self.status = status


async def get(
    url: httpx.URL, rules: Rules, into: IO[bytes], caps: TransferLimits, secret: Mapping[str, str] | None = None
) -> FetchedResponse:
    """Write the body of `url` to `into`. `secret` headers go with the first request only, never after a redirect."""
    try:
        async with asyncio.timeout(caps.timeout_seconds):
            for _ in range(_MAX_REDIRECTS + 1):
                async with _open_response(url, rules, secret or {}) as response:
                    if not response.has_redirect_location:
                        return await _receive_body(url, response, into, caps.max_bytes)
                    url = parse(str(url.join(response.headers["location"])))
                    secret = None
    except (TimeoutError, httpx.TimeoutException) as error:
        raise ToolError(f"{get_host(url)} took too long to answer, so it was given up. Try again later.") from error
    except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, UnicodeError) as error:
        raise ToolError(f"{get_host(url)} could not be read: {str(error) or 'the connection broke'}") from error
    raise ToolError(f"That address redirects more than {_MAX_REDIRECTS} times, so it was given up.")


def get_proxy(url: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(get_host(url)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@contextlib.asynccontextmanager
async def _open_response(url: httpx.URL, rules: Rules, secret: Mapping[str, str]) -> AsyncIterator[httpx.Response]:
    client, targets = await asyncio.to_thread(_resolve_targets, url, rules)
    headers = {"Host": url.netloc.decode("ascii"), **_HEADERS, **secret}
    async with client:
        for target in targets:
            request = client.build_request("GET", target, headers=headers, extensions={"sni_hostname": get_host(url)})
            try:
                response = await client.send(request, stream=True)
                break
            except httpx.ConnectError, httpx.ConnectTimeout:
                if target is targets[-1]:
                    raise
        async with contextlib.aclosing(response):
            yield response


def _resolve_targets(url: httpx.URL, rules: Rules) -> tuple[httpx.AsyncClient, list[httpx.URL]]:
    port = url.port or (443 if url.scheme == "https" else 80)
    addresses = network.resolve_allowed_addresses(rules.network, get_host(url), port, rules.private_hosts)
    proxy = get_proxy(url) if all(map(network.is_public, addresses)) else None
    client = httpx.AsyncClient(proxy=proxy, trust_env=False, timeout=_TIMEOUT, verify=_load_ssl_context())
    return client, [url] if proxy else [url.copy_with(host=address) for address in addresses]


@functools.cache
def _load_ssl_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


async def _receive_body(url: httpx.URL, response: httpx.Response, into: IO[bytes], max_bytes: int) -> FetchedResponse:
    if not response.is_success:
        raise StatusError(get_host(url), response.status_code)
    # One gzip layer expands a block about 1,000 times at most. Nested encodings could exhaust memory.
    if response.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip", "deflate"):
        raise ToolError(f"{get_host(url)} packed its answer in a way that was not asked for, so it was not read.")
    too_large = ToolError(f"That is over {formatting.format_size(max_bytes)}, which is the limit, so it was given up.")
    content_length = response.headers.get("content-length", "")
    size = 0
    if content_length.isdecimal() and int(content_length) > max_bytes:
        raise too_large
    async for block in response.aiter_bytes():
        if (size := size + len(block)) > max_bytes:
            raise too_large
        await await_shielded(asyncio.to_thread(into.write, block))
    into.flush()
    header_parser = EmailMessage()
    header_parser["Content-Disposition"] = response.headers.get("content-disposition", "")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return FetchedResponse(url, media_type, response.charset_encoding, header_parser.get_filename() or url.path)
