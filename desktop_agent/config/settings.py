"""The saved preferences. A new one is a field of `Settings`."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from desktop_agent.config.paths import get_data_directory, write_atomically
from desktop_agent.core.errors import SetupError


@dataclass(frozen=True)
class Settings:
    """Each field is a key of `settings.json`. A saved value must have the field's outermost type."""

    model: str | None = None
    context_size: int | None = None
    reply_timeout: int | float | None = None
    ollama_host: str = ""
    addresses: dict[str, str] = field(default_factory=dict)  # provider prefix -> base URL, for Azure
    servers: dict[str, dict[str, str]] = field(default_factory=dict)  # prefix -> OpenAI-compatible server
    offered_models: dict[str, list[str]] = field(default_factory=dict)  # provider prefix -> last model listing
    saved_keys: list[str] = field(default_factory=list)  # keyring entry names, never values
    confirm: bool | str = True
    shared_folders: dict[str, list[str]] = field(default_factory=dict)  # cloud provider -> approved directories
    trusted_dotenv: list[str] = field(default_factory=list)
    offline: bool = False
    network: str | list[str] = "web"
    allowed_sites: list[str] = field(default_factory=list)
    private_hosts: list[str] = field(default_factory=list)
    searxng_url: str = ""
    search_unasked: bool = False
    tools_run_on: str = "local"
    mcp_servers: dict[str, Any] = field(default_factory=dict)
    instructions: str = ""
    folder_instructions: bool = True
    skills_off: list[str] = field(default_factory=list)
    undo_quota_mb: int | None = None
    user_name: str = ""  # the sender in letters
    user_address: str = ""  # may have several lines
    language: str = ""  # ISO 639-1 code of the window's language; empty for the system's
    text_scale_percent: int = 100
    theme: str = "system"
    tray: bool = False
    notifications: bool = True
    last_workspace: str | None = None
    last_session: str = ""
    recent_folders: list[str] = field(default_factory=list)


def _get_runtime_types(annotation: Any) -> tuple[type, ...]:
    """The classes that `isinstance` accepts for `annotation`: `str | list[str]` gives `(str, list)`."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return tuple(get_origin(member) or member for member in members)


_TYPES = {item.name: _get_runtime_types(item.type) for item in fields(Settings)}


def get_settings_path() -> Path:
    return get_data_directory() / "settings.json"


def read_settings() -> Settings:
    """Read the saved values; absent keys get their defaults."""
    return Settings(**{key: value for key, value in _read_saved_values().items() if key in _TYPES})


def save_settings(**values: object) -> None:
    """None returns a setting to its default."""
    with _lock_settings():
        _write_values(_read_saved_values() | values)


def update_setting(key: str, change: Callable[[Any], object]) -> None:
    """Replace the value of `key` by `change(value)`, atomically."""
    with _lock_settings():
        _write_values(_read_saved_values() | {key: change(getattr(read_settings(), key))})


def repair_settings() -> Path:
    """Move an unreadable settings file to a backup, keep its valid values, and return the backup's path."""
    file = get_settings_path()
    valid_values = dict[str, Any]()
    with _lock_settings():
        with contextlib.suppress(OSError, ValueError, RecursionError):
            data = file.read_bytes()
            # Corruption must never turn Offline off.
            valid_values = {"offline": True} if re.search(rb'"offline"\s*:\s*(?!\s|false|null)', data) else {}
            valid_values |= {key: value for key, value in _parse_values(data).items() if _is_valid(key, value)}
        backup = file.replace(file.with_suffix(f".damaged-{time.strftime('%Y%m%d-%H%M%S')}.json"))
        _write_values(valid_values)
    return backup


def _read_saved_values() -> dict[str, Any]:
    path = get_settings_path()
    try:
        settings = _parse_values(path.read_bytes())
        if invalid_keys := [key for key, value in settings.items() if not _is_valid(key, value)]:
            raise ValueError(f'"{invalid_keys[0]}" has the wrong type')
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(
            f"The settings file {path} cannot be read ({error}). Correct it or delete it; your chats are not in it."
        ) from error
    return settings


def _parse_values(data: bytes) -> dict[str, Any]:
    if not isinstance(settings := json.loads(data), dict):
        raise ValueError("it should hold a JSON object")
    return {key: value for key, value in settings.items() if value is not None}


def _is_valid(key: str, value: object) -> bool:
    """An unknown key may belong to a later version, and is kept."""
    return key not in _TYPES or isinstance(value, _TYPES[key])


def _write_values(settings: dict[str, Any]) -> None:
    write_atomically(
        get_settings_path(), json.dumps({key: value for key, value in settings.items() if value is not None}, indent=2)
    )


@contextlib.contextmanager
def _lock_settings() -> Iterator[None]:
    """Exclude other threads and processes: the window and the command line share the file."""
    from filelock import FileLock

    try:
        with FileLock(get_settings_path().with_suffix(".lock")):
            yield
    except OSError as error:
        raise SetupError(
            f"The settings were not saved: {error.strerror}. "
            f"Check the free space and permissions of {get_data_directory()}."
        ) from error
