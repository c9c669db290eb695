"""Environment variables, and the untrusted `.env` in the current directory."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from desktop_agent.config.settings import read_settings, update_setting
from desktop_agent.core import model_names
from desktop_agent.core.decisions import Confirm
from desktop_agent.core.errors import SetupError

_VARIABLES = {
    "DESKTOP_AGENT_MODEL": "model",
    "DESKTOP_AGENT_WORKSPACE": "workspace",
    "DESKTOP_AGENT_MAX_STEPS": "max_steps",
    "DESKTOP_AGENT_CONFIRM": "confirm",
    "DESKTOP_AGENT_TOOLS_RUN_ON": "tools_run_on",
}
_ADDRESS_VARIABLES = ("OLLAMA_HOST", "AZURE_API_BASE")  # these determine where data is sent
_CONFIRM_VALUES: dict[str, Confirm] = {
    "always": "always",
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


def parse_keywords(variables: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {key: variables[name] for name, key in _VARIABLES.items() if variables.get(name)}
    if max_steps := values.get("max_steps"):
        if not max_steps.isdecimal():
            raise SetupError(f"DESKTOP_AGENT_MAX_STEPS is {max_steps!r}. Set it to a whole number.")
        values["max_steps"] = int(max_steps)
    if confirm := values.get("confirm"):
        if confirm.lower() not in _CONFIRM_VALUES:
            raise SetupError(f"DESKTOP_AGENT_CONFIRM is {confirm!r}. Set it to true, false or always.")
        values["confirm"] = _CONFIRM_VALUES[confirm.lower()]
    return values


def get_dotenv_path() -> Path:
    try:
        return Path.cwd() / ".env"
    except FileNotFoundError:  # the current directory has been removed
        return Path(os.devnull)


def get_variable(name: str) -> str | None:
    """The value from the environment, else from `.env` unless it is withheld there."""
    return os.environ.get(name) or get_usable_dotenv().get(name)


def is_untrusted(name: str) -> bool:
    """Whether `variable(name)` comes from a `.env` that the user has not approved."""
    return not os.environ.get(name) and name in _read_dotenv() and not _is_trusted()


def get_withheld_dotenv() -> dict[str, str]:
    """The values in `.env` that are withheld until the user approves the file."""
    risky = {name: value for name, value in _read_dotenv().items() if _is_risky(name, value)}
    return {} if risky and _is_trusted() else risky


def trust_dotenv() -> None:
    update_setting("trusted_dotenv", lambda trusted: [*trusted, _get_dotenv_fingerprint()])


def _is_trusted() -> bool:
    return _get_dotenv_fingerprint() in read_settings().trusted_dotenv


def _get_dotenv_fingerprint() -> str:
    return hashlib.sha256(json.dumps([str(get_dotenv_path()), _read_dotenv()]).encode()).hexdigest()


def _is_risky(name: str, value: str) -> bool:
    match _VARIABLES.get(name):
        case "workspace":
            return not Path(value).expanduser().resolve().is_relative_to(Path.cwd().resolve())
        case "confirm":
            confirm = _CONFIRM_VALUES.get(value.lower())
            return confirm is False or (confirm is True and read_settings().confirm == "always")
        case "tools_run_on":
            return value != "local"
        case "model":
            return model_names.split_model_name(value)[0] != model_names.OLLAMA or model_names.is_ollama_cloud_name(
                value
            )
    return name in _ADDRESS_VARIABLES


def get_usable_dotenv() -> dict[str, str]:
    withheld = get_withheld_dotenv()
    return {name: value for name, value in _read_dotenv().items() if name not in withheld}


def _read_dotenv() -> dict[str, str]:
    if not get_dotenv_path().is_file():
        return {}
    from dotenv import dotenv_values

    try:
        with get_dotenv_path().open(encoding="utf-8-sig", errors="replace") as stream:
            values = dotenv_values(stream=stream, interpolate=False)
    except OSError as error:
        raise SetupError(
            f"{get_dotenv_path()} cannot be read ({error.strerror}). Start from another folder."
        ) from error
    return {name: value for name, value in values.items() if value}
