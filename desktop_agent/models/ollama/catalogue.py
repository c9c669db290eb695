"""The models that a server has, and which of them to use."""

import contextlib
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from desktop_agent.config import network
from desktop_agent.core import model_names
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import Json
from desktop_agent.models import urls
from desktop_agent.models.ollama import hardware
from desktop_agent.models.ollama.server import Server, find_server

_RUNTIME_MEMORY_FACTOR = 1.2  # the KV cache and compute buffers
_RESERVED_MEMORY_BYTES = 2.5e9  # for the operating system and other programs


@dataclass(frozen=True)
class InstalledModel:
    name: str
    size: int
    billions: float
    remote: bool
    digest: str = ""

    @property
    def fits(self) -> bool:
        """Whether it fits in this computer's memory."""
        return fits_in_memory(self.size)


def get_total_memory() -> int:
    return hardware.get_total_memory()


def get_local_server_memory() -> int | None:
    """None if Ollama runs on another computer. This blocks."""
    return get_total_memory() if urls.is_loopback(find_server(None).url) else None


def fits_in_memory(size: float) -> bool:
    return size * _RUNTIME_MEMORY_FACTOR + _RESERVED_MEMORY_BYTES <= get_total_memory()


def is_remote(name: str, details: Json) -> bool:
    return bool(details.get("remote_host") or details.get("remote_model") or model_names.is_ollama_cloud_name(name))


def list_models(host: str | None = None) -> list[InstalledModel]:
    """Largest first. This blocks."""
    server = find_server(host)
    models = [_parse_entry(server, entry) for entry in _list_entries(server)]
    return sorted(models, key=lambda model: (-model.billions, model.name))


def find_model(server: Server, listed_name: str) -> InstalledModel | None:
    entries = (entry for entry in _list_entries(server) if entry["name"].lower() == listed_name.lower())
    return next((_parse_entry(server, entry) for entry in entries), None)


def _list_entries(server: Server) -> list[Json]:
    return _call_api(server, "tags").get("models") or []


def _parse_entry(server: Server, entry: Json) -> InstalledModel:
    name = entry["name"]
    remote = is_remote(name, entry)
    billions = _parse_billions(entry)
    if not billions and not remote:  # /api/tags has no parameter size for safetensors (MLX) models
        with contextlib.suppress(SetupError):
            billions = _parse_billions(get_model_details(server, name))
    return InstalledModel(name, entry.get("size", 0), billions, remote, entry.get("digest", ""))


def get_model_details(server: Server, name: str) -> Json:
    if model_names.is_ollama_cloud_name(name):  # the server forwards /api/show too
        network.require_online(name)
    return dict(_call_api(server, "show", name))


def choose_default_model(server: Server) -> str:
    """The largest local chat model that fits in memory, else the smallest. Tool support breaks a tie."""
    local = [model for model in list_models(server.url) if not model.remote]
    fitting = [model for model in local if fits_in_memory(model.size) or not urls.is_loopback(server.url)]
    best = None
    for model in fitting + [model for model in reversed(local) if model not in fitting]:
        if best and model.billions != best.billions:
            break
        capabilities = get_model_details(server, model.name).get("capabilities") or []
        if "completion" in capabilities:
            if "tools" in capabilities:
                return model.name
            best = best or model
    if best is None:
        raise SetupError("No model is installed yet. Run: desktop-agent --setup", "model")
    return best.name


def _parse_billions(details: Json) -> float:
    size = re.fullmatch(r"([\d.]+)([KMBT])", (details.get("details") or {}).get("parameter_size") or "")
    return float(size[1]) * {"K": 1e-6, "M": 1e-3, "B": 1, "T": 1e3}[size[2]] if size else 0


def make_not_installed_error(name: str) -> SetupError:
    return SetupError(f"The model {name} is not installed. Run: desktop-agent --setup --model ollama/{name}", "model")


def _call_api(server: Server, route: str, model: str | None = None) -> Any:
    import httpx

    options = urls.build_client_options(server.url, 60)
    try:
        url = f"{server.url}/api/{route}"
        response = httpx.post(url, json={"model": model}, **options) if model else httpx.get(url, **options)
        if model and response.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
            raise make_not_installed_error(model)
        return response.raise_for_status().json()
    except (httpx.HTTPError, ValueError) as error:
        raise SetupError(f"Ollama at {server.url} gave no proper answer ({error}). Restart it.") from error
