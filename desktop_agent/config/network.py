"""Network policy: the `network` setting, the Offline switch and the test for public addresses."""

import ipaddress
import re
import socket
from collections.abc import Sequence

from desktop_agent.config import read_settings
from desktop_agent.core.errors import SetupError, ToolError

Network = str | tuple[str, ...]  # "none", "web", "unrestricted", or the only hosts allowed
_HOST = re.compile(r"(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|[0-9a-f:.]+")
_IPV4_EMBEDDING_PREFIXES = [ipaddress.ip_network(prefix) for prefix in ("64:ff9b::/96", "::/96", "::ffff:0:0/96")]


def parse_network(network: str | Sequence[str]) -> Network:
    if network in ("none", "web", "unrestricted"):
        return str(network)
    if not isinstance(network, list | tuple):
        raise ValueError(f'network is {network!r}. Use "none", "web", "unrestricted" or a list of host names.')
    for host in network:
        if not isinstance(host, str) or not _HOST.fullmatch(host.lower()):
            raise ValueError(f"{host!r} in network is not a host name. Leave out the scheme, port and path.")
    return tuple(host.lower() for host in network) or "none"


def is_offline() -> bool:
    return read_settings().offline


def require_online(action: str) -> None:
    """Raise `SetupError` if Offline is on. Call this before any request to another computer."""
    if is_offline():
        raise SetupError(
            f"{action} needs the internet, and Offline is on. Turn it off under Preferences, Network.", "online"
        )


def is_listed(host: str, entries: Sequence[str]) -> bool:
    """Whether `host` matches one of `entries`. `*.example.org` matches every subdomain."""
    host = _normalize_host(host)
    return any(host == entry or (entry.startswith("*.") and host.endswith(entry[1:])) for entry in entries)


def is_loopback_host(host: str) -> bool:
    address = _parse_ip_address(host)
    return address.is_loopback if address else _normalize_host(host) == "localhost"


def check_host(network: Network, host: str, private: Sequence[str] = ()) -> None:
    """Reject `host` where possible without a DNS lookup, as a lookup itself leaks the name."""
    if network == "none":
        raise ToolError("The network is turned off.")
    if isinstance(network, tuple) and not is_listed(host, network):
        raise ToolError(f"{host} is not among the allowed hosts: {', '.join(network)}.")
    if is_loopback_host(host):
        _check_public(network, host, private, ["::1"])
    elif address := _parse_ip_address(host):
        _check_public(network, host, private, [str(address)])


def resolve_allowed_addresses(network: Network, host: str, port: int, private: Sequence[str] = ()) -> list[str]:
    """Resolve `host` to allowed IP addresses. Blocking.

    Connect to these, not to the name, which may resolve differently later. `private` lists hosts that may have private
    addresses, besides those that `network` lists without a wildcard.
    """
    check_host(network, host, private)
    try:
        infos = socket.getaddrinfo(_normalize_host(host), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise ToolError(f"{host} could not be found. Check the address and the internet connection.") from error
    resolved = list(dict.fromkeys(str(info[4][0]) for info in infos))
    _check_public(network, host, private, resolved)
    return resolved


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if any(address in prefix for prefix in _IPV4_EMBEDDING_PREFIXES):
        address = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
    elif isinstance(address, ipaddress.IPv6Address):
        address = address.sixtofour or address
    return address.is_global and not (address.is_multicast or getattr(address, "is_site_local", False))


def _check_public(network: Network, host: str, private: Sequence[str], resolved: Sequence[str]) -> None:
    private_hosts = (*private, *(network if isinstance(network, tuple) else ()))
    if network != "unrestricted" and _normalize_host(host) not in private_hosts and not all(map(is_public, resolved)):
        raise ToolError(f"{host} is on this computer or a private network. To use it, list it as an allowed host.")


def _normalize_host(host: str) -> str:
    return host.lower().strip("[]").rstrip(".")


def _parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(_normalize_host(host))
    except ValueError:
        return None
