"""Adds models, and Ollama if it is missing or outdated. Callers obtain the user's consent first."""

import asyncio
import contextlib
import re
import shutil
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.config import network
from desktop_agent.core import model_names
from desktop_agent.core.errors import AgentError, SetupError
from desktop_agent.core.messages import OnProgress, Progress
from desktop_agent.models import urls
from desktop_agent.models.cloud import providers
from desktop_agent.models.ollama import archive, catalogue, huggingface, release
from desktop_agent.models.ollama.client import OllamaModel
from desktop_agent.models.ollama.install import install_ollama, update_ollama
from desktop_agent.models.ollama.profiles import ProfileStore, Speed
from desktop_agent.models.ollama.release import ReleaseUnreachableError
from desktop_agent.models.ollama.server import Server, find_server, format_version
from desktop_agent.models.ollama.suggestions import Suggestion, get_fallback, list_suggestions, suggest_alternative
from desktop_agent.models.ollama.transfers import run_transfer

if TYPE_CHECKING:
    import ollama

__all__ = [
    "LibraryUnreachableError",
    "OutdatedServerError",
    "ReleaseUnreachableError",
    "SpeedReport",
    "Suggestion",
    "add_model",
    "delete_model",
    "get_fallback",
    "install_ollama",
    "is_path",
    "list_suggestions",
    "load_task_seconds",
    "measure_model",
    "set_up",
]

# 0.33 is the last version known to convert safetensors to GGUF. Later ones import them for the MLX runner only.
_MLX_IMPORT_VERSION = (0, 34)
_QUANTIZATION = "q4_K_M"
_OUTDATED_SERVER_ERROR = re.compile(r"manifest: 412\b|requires a newer version")
_FULL_DISK_ERROR = re.compile(r"no space left|not enough space")
_UNREACHABLE_LIBRARY_ERROR = re.compile(r"pull model manifest|dial tcp|max retries")


class LibraryUnreachableError(SetupError):
    """Ollama's library cannot be reached, though Hugging Face may be."""


class OutdatedServerError(SetupError):
    """The model needs a newer Ollama. `can_update` says whether the app can install one."""

    def __init__(self, model: str, server: Server) -> None:
        self.can_update = server.is_private and server.is_older_than(release.VERSION)
        if self.can_update:
            remedy = f"This app can update its own copy to {format_version(release.VERSION)}."
        elif server.is_private:
            remedy = "Update this app, or choose another model."
        else:
            remedy = "Update Ollama from ollama.com, then try again."
        super().__init__(f"{model} needs a newer Ollama than {format_version(server.version)}. {remedy}")


@dataclass(frozen=True)
class SpeedReport:
    speed: Speed
    task_seconds: float
    alternative: Suggestion | None


async def set_up(model: str | None, host: str | None, on_progress: OnProgress, *, allow_update: bool = True) -> str:
    """Fetch whatever is missing for `model`, or for any model. Return the name of one that is ready."""
    name = None
    if model and not is_path(model) and not (name := await asyncio.to_thread(providers.get_ollama_name, model)):
        raise SetupError(
            f"{model} names a cloud model, which is not downloaded. If it is Ollama's, write ollama/{model}."
        )
    server = await _ensure_server(host, on_progress)
    if model and (is_path(model) or huggingface.parse_repository(model)):
        return await add_model(model, host, on_progress)
    if installed := await asyncio.to_thread(_find_installed_model, server, name):
        return model or installed
    source = model or (await asyncio.to_thread(list_suggestions))[0].source
    try:
        return await _add_model_with_update(source, host, on_progress, allow_update=allow_update)
    except (LibraryUnreachableError, OutdatedServerError, ReleaseUnreachableError) as error:
        if model:
            raise
        fallback = await asyncio.to_thread(get_fallback)
        cause = "Ollama's library cannot be reached"
        if not isinstance(error, LibraryUnreachableError):
            cause = f"{source} needs a newer Ollama (from ollama.com)"
        on_progress(Progress(f"{cause}, so {fallback.title} comes from Hugging Face"))
        return await add_model(fallback.source, host, on_progress)


async def add_model(source: str, host: str | None, on_progress: OnProgress) -> str:
    """From Ollama's library, a Hugging Face address, or a file or directory. Return the model's name."""
    if is_path(source):
        path = await asyncio.to_thread(lambda: Path(source).expanduser().resolve())
        if path.suffix == archive.SUFFIX:
            return await archive.import_model(path, host, on_progress)
        server = await asyncio.to_thread(find_server, host)
        return await _import_weights(path, path.name.removesuffix(".gguf"), server, on_progress)
    await asyncio.to_thread(network.require_online, "Downloading a model")
    server = await asyncio.to_thread(find_server, host)
    if repository := huggingface.parse_repository(source):
        download = partial(huggingface.download_model, repository, allow_safetensors=_converts_safetensors(server))
        directory = await run_transfer(download, on_progress)
        name = await _import_weights(directory, repository.partition("/")[2], server, on_progress)
        await asyncio.to_thread(shutil.rmtree, directory)
        return name
    return await _pull_model(re.sub("^ollama(_chat)?/", "", source), server, on_progress)


async def measure_model(model: str, host: str | None, on_progress: OnProgress) -> SpeedReport | None:
    """Measure `model` unless its speeds are cached. None for a cloud model, or if the model does not run."""
    name = re.sub("^ollama(_chat)?/", "", model)
    with contextlib.suppress(AgentError):  # the first task reports why
        server = await asyncio.to_thread(find_server, host)
        installed = await asyncio.to_thread(catalogue.find_model, server, model_names.normalize_ollama_name(name))
        if not installed or installed.remote:
            return None
        profile = await asyncio.to_thread(lambda: ProfileStore(server.url, installed).load())
        if profile.task_seconds is None:
            on_progress(Progress("Measuring the model's speed on this computer"))
            profile = await OllamaModel(name, host, None, None).measure_speed()
        if profile.task_seconds is not None:
            alternative = await asyncio.to_thread(suggest_alternative, profile)
            return SpeedReport(profile.speed, profile.task_seconds, alternative)
    return None


def load_task_seconds(models: Iterable[catalogue.InstalledModel]) -> dict[str, float | None]:
    """The duration of a typical task by model name, from the cached measurements. This blocks."""
    url = find_server(None).url
    return {model.name: ProfileStore(url, model).load().task_seconds for model in models}


async def delete_model(name: str, host: str | None = None) -> None:
    async with _open_client(await asyncio.to_thread(find_server, host), name, "delete") as client:
        await client.delete(name)


def is_path(source: str) -> bool:
    return source.endswith((".gguf", archive.SUFFIX)) or source.startswith((".", "~")) or Path(source).is_absolute()


async def _ensure_server(host: str | None, on_progress: OnProgress) -> Server:
    try:
        return await asyncio.to_thread(find_server, host)
    except SetupError as error:
        if error.missing != "ollama":
            raise
    await install_ollama(on_progress)
    return await asyncio.to_thread(find_server, host)


def _find_installed_model(server: Server, name: str | None) -> str | None:
    try:
        if name is None:
            return catalogue.choose_default_model(server)
        catalogue.get_model_details(server, name)
    except SetupError as error:
        if error.missing != "model":
            raise
        return None
    return name


async def _add_model_with_update(source: str, host: str | None, on_progress: OnProgress, *, allow_update: bool) -> str:
    try:
        return await add_model(source, host, on_progress)
    except OutdatedServerError as error:
        if not (allow_update and error.can_update):
            raise
    await update_ollama(on_progress)
    return await add_model(source, host, on_progress)


async def _pull_model(name: str, server: Server, on_progress: OnProgress) -> str:
    for suggestion in await asyncio.to_thread(list_suggestions):
        if suggestion.source == name and server.is_older_than(suggestion.min_version):
            raise OutdatedServerError(name, server)
    completed_sizes: dict[str, int] = {}
    total_sizes: dict[str, int] = {}
    async with _open_client(server, name) as client:
        async for update in await client.pull(name, stream=True):
            if update.digest and update.total:
                completed_sizes[update.digest] = update.completed or 0
                total_sizes[update.digest] = update.total
            on_progress(Progress(f"Downloading {name}", sum(completed_sizes.values()), sum(total_sizes.values())))
            if update.status == "success":
                return name
    raise SetupError(f"The download of {name} stopped early. Try again: it will resume.")


def _converts_safetensors(server: Server) -> bool:
    return server.version < _MLX_IMPORT_VERSION


async def _import_weights(path: Path, title: str, server: Server, on_progress: OnProgress) -> str:
    files = await asyncio.to_thread(_list_model_files, path)
    is_gguf = files[0].suffix == ".gguf"
    if not (is_gguf or _converts_safetensors(server)):
        raise SetupError(
            f"{path} has safetensors weights, which this version of Ollama cannot convert. Choose a .gguf file."
        )
    name = re.sub(r"[^a-z0-9.]+", "-", title.lower()).strip("-.")[:80] or "model"
    on_progress(Progress(f"Preparing {name}"))
    async with _open_client(server, name) as client:
        digests = {file.name: await client.create_blob(file) for file in files}
        quantization = None if is_gguf else _QUANTIZATION
        async for update in await client.create(name, quantize=quantization, files=digests, stream=True):
            if update.status == "success":
                return f"{name}:latest"
    raise SetupError(f"Ollama stopped while adding {name}. Check the free disk space, then try again.")


def _list_model_files(path: Path) -> list[Path]:
    if not path.exists():
        raise SetupError(f"{path} does not exist. Choose a .gguf file or a model's folder.")
    files = [path] if path.is_file() else sorted(path.iterdir())
    if gguf_files := [file for file in files if file.suffix == ".gguf"]:
        return gguf_files[:1]
    model_files = [file for file in files if huggingface.SAFETENSORS_MODEL_FILE.fullmatch(file.name)]
    if path.is_file() or not any(file.suffix == ".safetensors" for file in model_files):
        raise SetupError(f"{path} is not a model. Choose a .gguf or .ollama file, or a folder with .safetensors files.")
    return model_files


@contextlib.asynccontextmanager
async def _open_client(server: Server, name: str, verb: str = "add") -> AsyncIterator[ollama.AsyncClient]:
    await asyncio.to_thread(import_module, "ollama")
    import httpx
    import ollama

    headers = {"authorization": "none"}  # any value stops the client from sending OLLAMA_API_KEY
    async with ollama.AsyncClient(server.url, headers=headers, **urls.build_client_options(server.url, None)) as client:
        try:
            yield client
        except ollama.ResponseError as error:
            raise _translate_error(error.error, server, name, verb) from error
        except (httpx.HTTPError, OSError) as error:
            raise SetupError(f"Ollama could not {verb} {name} ({error}). Try again: a download will resume.") from error


def _translate_error(detail: str, server: Server, name: str, verb: str) -> SetupError:
    if "file does not exist" in detail:
        return SetupError(f"Ollama's library has no model called {name}. Check the name at ollama.com.")
    if _OUTDATED_SERVER_ERROR.search(detail):
        return OutdatedServerError(name, server)
    if _FULL_DISK_ERROR.search(detail):
        return SetupError(f"The disk is full, so {name} was not added. Free some space and try again: it will resume.")
    if _UNREACHABLE_LIBRARY_ERROR.search(detail):
        return LibraryUnreachableError(
            "Ollama's library cannot be reached. Go online, or add a model from Hugging Face or from a file."
        )
    return SetupError(f"Ollama could not {verb} {name}: {detail}. Try again, or choose another.")
