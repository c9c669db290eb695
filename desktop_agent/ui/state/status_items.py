"""The items of the status line: where the model and the tools run, and what can leave this computer."""

from typing import NamedTuple

from desktop_agent import config
from desktop_agent.api import Agent
from desktop_agent.core.errors import AgentError
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.ui.i18n import tr, translate_message


class StatusItem(NamedTuple):
    text: str
    icon: str
    tint: str
    page: str  # the preferences page that a click opens
    detail: str = ""


def build_status_items(agent: Agent, model: ModelCapabilities | None) -> list[StatusItem]:
    """Build the status line's items. Blocking."""
    is_model_remote = bool(model and (model.cloud or model.on_other_host))
    model_text = tr("Model {location}", location=translate_message(model.location)) if model else tr("No model")
    items = [StatusItem(model_text, "cloud" if is_model_remote else "cpu", "muted", "models")]
    sandbox = _get_sandbox_name(agent)
    if command_item := _build_command_item(agent, sandbox):
        items.append(command_item)
    if is_model_remote:
        items.append(StatusItem(tr("Your messages and files leave this computer"), "cloud", "caution", "models"))
    else:
        items.append(_build_network_item(agent))
    return items


def _get_sandbox_name(agent: Agent) -> str | None:
    """None if commands have no sandbox; empty if that cannot be determined."""
    try:
        return agent.sandbox() if agent.workspace.is_dir() else ""
    except AgentError, ValueError:  # the first command reports the cause
        return ""


def _is_place_remote(agent: Agent) -> bool:
    return bool(getattr(agent.tool_place, "is_remote", True))  # False for Docker on this computer


def _build_command_item(agent: Agent, sandbox: str | None) -> StatusItem | None:
    backend = getattr(agent.tool_place, "backend", None)
    if not (backend and backend.is_here):
        text = tr("Commands run on {place}", place=agent.tool_place.place_name)
        return StatusItem(text, "cloud" if _is_place_remote(agent) else "shield-check", "muted", "compute")
    if sandbox:
        return StatusItem(tr("Commands in a sandbox"), "shield-check", "muted", "compute", sandbox)
    if _is_unsandboxed_by_choice(agent):
        return StatusItem(tr("Commands have no sandbox"), "shield-alert", "caution", "compute")
    if sandbox is None:
        detail = tr(
            "This computer has no sandbox, so each command needs your yes. File and document tasks need no commands."
        )
        return StatusItem(tr("Commands ask first"), "shield-check", "muted", "compute", detail)
    return None


def _is_unsandboxed_by_choice(agent: Agent) -> bool:
    backend = getattr(agent.tool_place, "backend", None)
    return bool(backend and backend.name == "host")


def _build_network_item(agent: Agent) -> StatusItem:
    settings = config.read_settings()
    policy = agent.config.network
    if _is_place_remote(agent) and not settings.offline:
        return StatusItem(tr("Your files leave this computer when commands run"), "cloud", "caution", "compute")
    if _is_unsandboxed_by_choice(agent) or (policy not in ("web", "none") and not settings.offline):
        return StatusItem(tr("Commands can use the internet"), "globe", "caution", "network")
    if settings.offline:
        return StatusItem(tr("Offline: nothing leaves this computer"), "wifi-off", "good", "network")
    if settings.mcp_servers:
        return StatusItem(tr("Added tools can use the internet"), "globe", "muted", "mcp")
    if policy == "web":
        return StatusItem(tr("Only web look-ups leave this computer"), "globe", "muted", "network")
    return StatusItem(tr("Nothing leaves this computer"), "lock", "good", "network")
