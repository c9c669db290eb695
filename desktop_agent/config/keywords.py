"""An agent's keywords, and the sources of their defaults."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from desktop_agent.config.settings import read_settings
from desktop_agent.config.variables import get_usable_dotenv, get_variable, parse_keywords
from desktop_agent.core.decisions import Confirm
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.core.messages import Model

_SETTINGS_KEYS = ("model", "context_size", "reply_timeout", "confirm", "tools_run_on", "network")


@dataclass(frozen=True)
class Config:
    """Reusable `Agent` keywords. None leaves a field to the environment, saved settings or its default."""

    model: str | Model | None = None
    system: str | None = None
    name: str | None = None
    description: str | None = None
    role: str | None = None
    goal: str | None = None
    backstory: str | None = None
    tools: list[Any] | None = None
    workspace: str | Path | None = None
    tools_run_on: Any = None
    run_on: Any = None
    packages: Mapping[str, Sequence[str]] | None = None
    host_packages_ok: bool | None = None
    image: str | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    network: str | Sequence[str] | None = None
    limits: ResourceLimits | None = None
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    max_steps: int | None = None
    confirm: Confirm | None = None
    context_size: int | None = None
    reply_timeout: float | None = None

    def with_defaults(self, other: Config) -> Config:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return replace(other, **{name: value for name, value in values.items() if value is not None})

    def resolve_defaults(self) -> Config:
        """Fill unset fields from the environment, then `.env`, then the saved settings."""
        settings = read_settings()
        saved = {key: getattr(settings, key) for key in _SETTINGS_KEYS}
        return self.with_defaults(Config(**saved | parse_keywords(get_usable_dotenv()) | parse_keywords(os.environ)))


def get_ollama_host() -> str | None:
    """The configured Ollama address, if any."""
    return get_variable("OLLAMA_HOST") or read_settings().ollama_host or None
