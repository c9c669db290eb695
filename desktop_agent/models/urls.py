"""Parses server addresses, and builds HTTP client options."""

from typing import Any
from urllib.parse import urlsplit

from desktop_agent.config import network
from desktop_agent.core.errors import SetupError

DEFAULT_URL = "http://127.0.0.1:11434"


def parse_ollama_url(host: str) -> str:
    """Parse `host` by the rules of `OLLAMA_HOST`."""
    scheme, _, rest = host.strip().strip("\"'").rpartition("://")
    if rest.count(":") > 1 and "[" not in rest:
        rest = f"[{rest}]"
    try:
        parts = urlsplit(f"//{rest}")
        port = parts.port or {"": 11434, "http": 80, "https": 443}[scheme]
    except (ValueError, KeyError) as error:
        raise SetupError(f"{host!r} is not a server address. Write it like 127.0.0.1:11434.") from error
    name = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    return f"{scheme or 'http'}://{f'[{name}]' if ':' in name else name}:{port}{parts.path.rstrip('/')}"


def parse_service_url(text: str) -> str:
    """A provider's address. With no scheme it is HTTPS, except on this computer."""
    text = text.strip().rstrip("/")
    try:
        url = text if "://" in text else f"{'http' if is_loopback(f'//{text}') else 'https'}://{text}"
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or len(url.split()) > 1:
            raise ValueError
    except ValueError as error:
        raise SetupError("That is not a server address. Write it like http://localhost:1234/v1.") from error
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise SetupError("Leave passwords and anything after ? out of the server address. Give a key separately.")
    return url


def require_reachable(url: str, subject: str) -> None:
    """Raise `SetupError` if Offline is on and `url` is not a loopback address."""
    if not is_loopback(url):
        network.require_online(subject)


def is_loopback(url: str) -> bool:
    return network.is_loopback_host(urlsplit(url).hostname or "")


def build_client_options(url: str, read_timeout: float | None) -> dict[str, Any]:
    """A local server is never reached through a proxy. Plain HTTP skips loading the certificates."""
    import httpx

    timeout = httpx.Timeout(read_timeout, connect=3)
    return {
        "timeout": timeout,
        "trust_env": not is_loopback(url),
        "verify": not (url[:5] == "http:" and is_loopback(url)),
    }
