"""A server's entry in the `mcpServers` format that other clients share."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from desktop_agent.config import network
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import Json

_MAX_TEXT_CHARS = 200_000
_NAME = re.compile(r"\w[\w .@/-]{0,59}")
_VARIABLE = re.compile(r"[^=\s\0]+")
_HEADER = re.compile(r"[A-Za-z0-9_.-]+")
_EXAMPLE = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'


@dataclass(frozen=True)
class Server:
    """Either a `command` to start or a `url` to call. As saved, its secrets are references to the keyring."""

    name: str
    command: str = ""
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    disabled: bool = False
    disabled_tools: tuple[str, ...] = ()

    @property
    def entry(self) -> Json:
        launch_fields = {"command": self.command, "args": list(self.args), "env": dict(self.env), "cwd": self.cwd}
        launch_fields |= {"url": self.url, "headers": dict(self.headers)}
        state_fields = {"disabled": self.disabled, "disabledTools": list(self.disabled_tools)}
        return {key: value for key, value in {**launch_fields, **state_fields}.items() if value}

    @property
    def launch(self) -> str:
        """A digest of the fields that determine how the server is started."""
        enabled = replace(self, disabled=False, disabled_tools=())
        return hashlib.sha256(json.dumps([self.name, enabled.entry]).encode()).hexdigest()[:32]

    @property
    def host(self) -> str:
        return urlsplit(self.url.partition("${")[0]).hostname or ""

    @property
    def stays_here(self) -> bool:
        """Whether the server is known to be local. A command could use the network undetected, so it is not."""
        return network.is_loopback_host(self.host)

    def require_online(self) -> None:
        if not self.stays_here:
            network.require_online("This server" if self.url else "For all that the app can tell, this program")

    @property
    def target(self) -> str:
        """The URL or command line for display, with secrets masked."""
        parts = [re.sub(r"\$\{keyring:\w+\}", "•••", part) for part in (self.url or self.command, *self.args)]
        return " ".join(f'"{part}"' if " " in part else part for part in parts)

    def with_values(self, change: Callable[[str], str]) -> Server:
        return replace(
            self,
            args=tuple(map(change, self.args)),
            env={name: change(value) for name, value in self.env.items()},
            url=change(self.url),
            headers={name: change(value) for name, value in self.headers.items()},
        )


def read_pasted(text: str) -> list[Server]:
    """Parse a whole configuration file, or just its part that lists servers."""
    if len(text) > _MAX_TEXT_CHARS:
        raise SetupError(f"That text has over {_MAX_TEXT_CHARS:,} characters. Paste only the part about the servers.")
    text = text.strip()
    try:
        pasted = json.loads(f"{{{text.rstrip(',')}}}" if text.startswith('"') else text)
    except json.JSONDecodeError as error:
        raise SetupError(
            f"That is not valid JSON: {error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}. "
            f"It should look like {_EXAMPLE}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise SetupError(f"That text cannot be read. It should look like {_EXAMPLE}") from error
    for key in ("mcp", "mcpServers", "servers"):
        pasted = pasted.get(key, pasted) if isinstance(pasted, dict) else pasted
    if not isinstance(pasted, dict) or not pasted or isinstance(pasted.get("command") or pasted.get("url"), str):
        raise SetupError(f"No named server was found in that text. It should look like {_EXAMPLE}")
    return [read_entry(name, entry) for name, entry in pasted.items()]


def read_fields(name: str, target: str, values: str) -> Server:
    """Parse form fields: a command line or URL, and one variable or header per line."""
    target = target.strip()
    lines = [line.strip() for line in values.splitlines() if line.strip()]
    if not (name.strip() and target):
        raise SetupError("Give the server a name, and its command or address.")
    if re.match(r"\w+://", target):
        # Most services issue a bare key, which is sent as a bearer token.
        headers = [line if re.match(r"[\w-]+: ", line) else f"Authorization: Bearer {line}" for line in lines]
        pairs = (header.replace("Bearer Bearer ", "Bearer ").split(": ", 1) for header in headers)
        return read_entry(name.strip(), {"url": target, "headers": dict(pairs)})
    if not all("=" in line for line in lines):
        raise SetupError("Write each of the program's keys and settings as NAME=value, on a line of its own.")
    lexer = shlex.shlex(target, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = ""  # a backslash is part of a Windows path
    try:
        command, *args = list(lexer) or [""]
    except ValueError as error:
        raise SetupError("The command has a quotation mark that is never closed.") from error
    env = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    return read_entry(name.strip(), {"command": command, "args": args, "env": env})


def read_entry(name: str, entry: object) -> Server:
    try:
        return _parse_entry(name, entry)
    except ValueError as error:
        raise SetupError(f"The server {name[:60]!r} {error}") from None


def _parse_entry(name: str, entry: object) -> Server:
    from desktop_agent.tools.mcp.entry_schema import EntryFields

    if not _NAME.fullmatch(name):
        raise ValueError("needs another name: up to 60 letters, digits, spaces, dots and dashes.")
    if not isinstance(entry, dict):
        raise ValueError('should be an object with a "command" or a "url".')
    if entry.get("type") == "sse":
        raise ValueError("uses the older SSE transport. Use its streamable HTTP address, which often ends in /mcp.")
    fields = EntryFields.parse(entry)
    server = Server(
        name,
        command=fields.command.strip(),
        args=tuple(fields.args),
        env=fields.env,
        cwd=fields.cwd,
        url=(fields.url or fields.server_url).strip(),
        headers=fields.headers,
        disabled=fields.disabled,
        disabled_tools=tuple(fields.disabled_tools),
    )
    if problem := _find_problem(server):
        raise ValueError(problem)
    return server


def _find_problem(server: Server) -> str:
    if bool(server.command) == bool(server.url):
        return 'needs either a "command" to start or a "url" to call.'
    if server.url and not _has_valid_url(server):
        return "has an address that cannot be used. Write it like https://example.org/mcp."
    for path in (server.command if re.search(r"[/\\]", server.command) else "", server.cwd):
        if path and not os.path.isabs(os.path.expanduser(path)):
            return f"names {path}, which depends on the current folder. Give its full path."
    if not all(_VARIABLE.fullmatch(name) for name in server.env):
        return 'has a name in "env" that no variable can have.'
    if not all(
        _HEADER.fullmatch(name) and value.isascii() and value.isprintable() for name, value in server.headers.items()
    ):
        return "has a header with a character that cannot be sent. Copy it again."
    if re.search(r"\$\{(input:|workspaceFolder)", json.dumps(server.entry)):
        return "has a ${…} that only another app can fill in. Put the value in its place."
    return ""


def _has_valid_url(server: Server) -> bool:
    try:
        parts = urlsplit(server.url.partition("${")[0])
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and not parts.username
    except ValueError:
        return False
