"""The user's web settings."""

import asyncio
from dataclasses import dataclass

from desktop_agent.config import get_settings_path, network, read_settings
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.tools.base import Context
from desktop_agent.tools.web import urls


@dataclass(frozen=True)
class Rules:
    network: network.Network
    allowed_sites: tuple[str, ...]  # fetched without approval
    private_hosts: tuple[str, ...]  # allowed despite private addresses
    searxng: str
    search_unasked: bool

    @classmethod
    async def load(cls, context: Context) -> Rules:
        try:
            await asyncio.to_thread(network.require_online, "The web")
            settings = await asyncio.to_thread(read_settings)
        except SetupError as error:
            raise ToolError(str(error)) from error
        return cls(
            network.parse_network(context.config.network or ()),
            _normalize_hosts(settings.allowed_sites, "allowed_sites"),
            _normalize_hosts(settings.private_hosts, "private_hosts"),
            settings.searxng_url,
            settings.search_unasked,
        )


def parse_host_entry(text: str) -> str:
    """The host entry for a site that the user typed, possibly as a full URL."""
    wildcard = "*." if text.strip().startswith("*.") else ""
    try:
        entry = wildcard + urls.get_host(urls.parse(text.strip().removeprefix("*."))).rstrip(".")
        network.parse_network([entry])
    except (ToolError, ValueError) as error:
        raise SetupError(f"{text.strip()!r} is not the name of a site. Write it like example.org.") from error
    return entry


def _normalize_hosts(hosts: list[str], key: str) -> tuple[str, ...]:
    if not all(isinstance(host, str) for host in hosts):
        raise ToolError(f'"{key}" in {get_settings_path()} should be a list of host names. Correct it there.')
    return tuple(host.lower() for host in hosts)
