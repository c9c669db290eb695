"""The user's servers. They come only from the settings, which no tool can write. All functions block."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from desktop_agent import config
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import Json
from desktop_agent.tools.mcp import secrets
from desktop_agent.tools.mcp.entries import Server, read_entry

_SETTING = "mcp_servers"


@dataclass(frozen=True)
class ToolSpec:
    """One tool, as its server describes it."""

    name: str
    description: str
    parameters: Json


def load_servers() -> tuple[dict[str, Server], dict[str, str]]:
    """The valid entries by name, and an error message for each invalid one."""
    valid = {}
    errors = {}
    for name, entry in config.read_settings().mcp_servers.items():
        try:
            valid[name] = read_entry(name, entry)
        except SetupError as error:
            errors[name] = str(error)
    return valid, errors


def save_servers(new: Sequence[Server], without: Sequence[str] = ()) -> None:
    """Save `new` atomically, replacing servers of the same names. Unused secrets are deleted."""
    previous = list(load_servers()[0].values())
    redacted = list[Server]()
    try:
        for server in new:
            redacted.append(secrets.store_secrets(server))
        entries = {server.name: server.entry for server in redacted}
        config.update_setting(
            _SETTING, lambda saved: {name: entry for name, entry in saved.items() if name not in without} | entries
        )
    finally:
        _delete_unused_data([*previous, *redacted])


def update_server(name: str, edit: Callable[[Server], Server]) -> None:
    def apply_edit(entries: Json) -> Json:
        if name not in entries:
            raise SetupError(f"There is no server {name!r}. The saved ones are: {', '.join(entries) or 'none'}.")
        return entries | {name: edit(read_entry(name, entries[name])).entry}

    config.update_setting(_SETTING, apply_edit)


def load_tool_specs(server: Server) -> list[ToolSpec] | None:
    """The cached tool list of `server`, so that it need not start until it is called."""
    try:
        return [ToolSpec(**item) for item in json.loads(_get_cache_path(server).read_bytes())]
    except OSError, ValueError, TypeError:
        return None


def save_tool_specs(server: Server, offered: Sequence[ToolSpec]) -> None:
    with contextlib.suppress(OSError):  # the cache is optional
        config.write_atomically(_get_cache_path(server), json.dumps([asdict(spec) for spec in offered]))


def get_cache_directory() -> Path:
    """The cache directory. Servers also start here: in a workspace, npx and Python would load untrusted files."""
    (directory := config.get_data_directory() / "mcp").mkdir(exist_ok=True)
    return directory


def _get_cache_path(server: Server) -> Path:
    return get_cache_directory() / f"{server.launch}.json"


def _delete_unused_data(previous: Sequence[Server]) -> None:
    current = load_servers()[0].values()
    used = {key for server in current for key in secrets.get_keyring_keys(server)} | {
        server.launch for server in current
    }
    for server in previous:
        if server.launch not in used:
            _get_cache_path(server).unlink(missing_ok=True)
        with contextlib.suppress(SetupError):  # a locked keyring must not keep a server from being removed
            secrets.delete_secrets(secrets.get_keyring_keys(server) - used)
