"""An installed model as one file, to carry to a computer that is offline.

A bare .gguf would lose the template, without which many models cannot call tools. So the file is an uncompressed zip
of what Ollama stores: `name`, `manifest.json`, and each layer under its digest.
"""

import errno
import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from desktop_agent.core import formatting, model_names
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import Json, OnProgress, Progress
from desktop_agent.core.naming import make_unique_name
from desktop_agent.models import urls
from desktop_agent.models.ollama import catalogue
from desktop_agent.models.ollama.server import Server, find_server
from desktop_agent.models.ollama.transfers import run_transfer

SUFFIX = ".ollama"
_MAX_TEXT_BYTES = 10_000_000
_MANIFEST_LAYOUTS = (("manifests-v2", "ollama.com"), ("manifests", "registry.ollama.ai"))
_MANIFEST_PATH_DEPTH = 4  # registry, namespace, model and tag
_MODEL_NAME = re.compile(r"(\w[\w.-]{0,79}/){0,2}\w[\w.-]{0,79}:\w[\w.-]{0,75}", re.ASCII)
_REQUEST_FIELDS = {"model": "files", "projector": "files", "adapter": "adapters"}


async def export_model(name: str, target: str | Path, host: str | None, on_progress: OnProgress) -> Path:
    """Write the file, and return its path. `target` may be a directory. An existing file is never replaced."""
    return await run_transfer(lambda report: _write_archive(name, Path(target).expanduser(), host, report), on_progress)


async def import_model(path: Path, host: str | None, on_progress: OnProgress) -> str:
    """Return the model's name, which gets a number if another model has it."""
    return await run_transfer(lambda report: _import_archive(path, host, report), on_progress)


def _build_file_name(model: str) -> str:
    return re.sub(r"[^\w.]+", "-", model.removesuffix(":latest")) + SUFFIX


def _write_archive(name: str, target: Path, host: str | None, report: OnProgress) -> Path:
    name = model_names.normalize_ollama_name(name)
    target = target / _build_file_name(name) if target.is_dir() else Path(str(target).removesuffix(SUFFIX) + SUFFIX)
    if target.exists():
        raise SetupError(f"{target} exists already. Choose another name, or delete it first.")
    manifest, blobs = _locate_model_files(find_server(host), name)
    total = sum(blob.stat().st_size for blob in blobs)
    partial_path = target.with_name(f"{target.name}.{os.getpid()}.part")
    reader = _ProgressReader(f"Saving {name}", total, report)
    try:
        if (free := shutil.disk_usage(target.parent).free) < total:
            raise SetupError(
                f"{name} needs {formatting.format_size(total)}, "
                f"and that disk has {formatting.format_size(free)}. Make room."
            )
        with partial_path.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr("name", name)
                archive.writestr("manifest.json", manifest)
                for blob in blobs:
                    with blob.open("rb") as source, archive.open(blob.name, "w", force_zip64=True) as copy:
                        copy.writelines(reader.read_blocks(source))
            file.flush()
            os.fsync(file.fileno())  # removable media may be unplugged as soon as this returns
        return partial_path.rename(target)
    except OSError as error:
        remedy = "Format the stick as exFAT, or use another" if error.errno == errno.EFBIG else "Choose another place"
        raise SetupError(f"{target} could not be written ({error.strerror}). {remedy}.") from error
    finally:
        if partial_path.exists():
            partial_path.unlink()


def _locate_model_files(server: Server, name: str) -> tuple[bytes, list[Path]]:
    """The manifest and its blobs. Ollama has no route for these; its Modelfile has their path."""
    details = catalogue.get_model_details(server, name)
    weights = re.search(r"^FROM (.+)[/\\]blobs[/\\]sha256-\w+$", details.get("modelfile", ""), re.MULTILINE)
    if not weights or catalogue.is_remote(name, details) or not urls.is_loopback(server.url):
        raise SetupError(f"{name} is not stored on this computer. Save it on the computer that runs it.")
    store = Path(weights[1])
    try:
        manifest = _read_manifest(store, name)
        blobs = list(
            dict.fromkeys(store / "blobs" / _get_blob_name(layer) for layer in _list_layers(json.loads(manifest)))
        )
        for blob in blobs:
            blob.open("rb").close()
    except OSError as error:
        raise SetupError(
            f"Ollama's files in {store} cannot be read ({error.strerror}). Ask for access to that folder."
        ) from error
    return manifest, blobs


def _read_manifest(store: Path, name: str) -> bytes:
    """Newer servers write `manifests-v2`, whose entry can be a list with one manifest for each runner."""
    parts = name.replace(":", "/").split("/")
    default_count = _MANIFEST_PATH_DEPTH - len(parts)
    candidates = [
        store.joinpath(directory, *[registry, "library"][:default_count], *parts)
        for directory, registry in _MANIFEST_LAYOUTS
    ]
    data = next(filter(Path.is_file, candidates), candidates[-1]).read_bytes()
    manifest = json.loads(data)
    if "manifests" in manifest:
        paths = [
            store / "blobs" / _get_blob_name(entry) for entry in manifest["manifests"] if entry.get("format") == "gguf"
        ]
        if path := next(filter(Path.is_file, paths), None):
            return path.read_bytes()
    elif any(layer["mediaType"].endswith(".model") for layer in manifest["layers"]):
        return data
    raise SetupError(f"{name} is not stored as GGUF, so it cannot be saved to a file. Choose another model.")


def _import_archive(path: Path, host: str | None, report: OnProgress) -> str:
    import httpx

    server = find_server(host)
    try:
        with zipfile.ZipFile(path) as archive, httpx.Client(**urls.build_client_options(server.url, None)) as client:
            name, request, weights = _parse_archive(archive)
            installed_names = {model.name.lower() for model in catalogue.list_models(host)}
            if name.lower() in installed_names and _is_same_model(
                catalogue.get_model_details(server, name), request, weights
            ):
                return name
            name = make_unique_name(name, lambda other: other.lower() in installed_names, counter="-{}")
            reader = _ProgressReader(
                f"Copying {name}", sum(archive.getinfo(_get_blob_name(layer)).file_size for layer in weights), report
            )
            for layer in weights:
                with archive.open(_get_blob_name(layer)) as source:  # Ollama checks the digest
                    url = f"{server.url}/api/blobs/{layer['digest']}"
                    client.post(url, content=reader.read_blocks(source)).raise_for_status()
            report(Progress(f"Preparing {name}"))
            client.post(f"{server.url}/api/create", json=request | {"model": name, "stream": False}).raise_for_status()
            return name
    except httpx.HTTPError as error:
        cause = error.response.text[:300] if isinstance(error, httpx.HTTPStatusError) else error
        raise SetupError(
            f"Ollama could not add {path.name} ({cause}). Check the free disk space, or save the file again."
        ) from error
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}). Choose a saved model or a .gguf file.") from error
    except (zipfile.BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise SetupError(f"{path} is damaged, or is not a saved model. Save or copy it again.") from error


def _parse_archive(archive: zipfile.ZipFile) -> tuple[str, Json, list[Json]]:
    """The name, the request that creates the model, and the layers to send first. Only known fields are passed on."""
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
        raise ValueError("the archive has compressed members")

    name = _read_text(archive, "name")
    manifest = json.loads(_read_text(archive, "manifest.json"))
    model_config = json.loads(_read_text(archive, _get_blob_name(manifest["config"])))
    request: dict[str, Any] = {
        key: model_config[key] for key in ("renderer", "parser", "requires") if key in model_config
    }
    weights = []
    for layer in manifest["layers"]:
        match kind := layer["mediaType"].rpartition(".")[2]:
            case "model" | "projector" | "adapter":
                weights.append(layer)
                request.setdefault(_REQUEST_FIELDS[kind], {})[f"{kind}-{len(weights)}.gguf"] = layer["digest"]
            case "template" | "system":
                request[kind] = _read_text(archive, _get_blob_name(layer))
            case "license":
                request.setdefault("license", []).append(_read_text(archive, _get_blob_name(layer)))
            case "params" | "messages":
                request["parameters" if kind == "params" else kind] = json.loads(
                    _read_text(archive, _get_blob_name(layer))
                )
    if not _MODEL_NAME.fullmatch(name) or catalogue.is_remote(name, {}) or "files" not in request:
        raise ValueError(f"{name!r} is not a local model with weights")
    return name, request, weights


def _read_text(archive: zipfile.ZipFile, member: str) -> str:
    if archive.getinfo(member).file_size > _MAX_TEXT_BYTES:
        raise ValueError(f"{member} exceeds {_MAX_TEXT_BYTES} bytes")
    data = archive.read(member)
    if member.startswith("sha256-") and member != f"sha256-{hashlib.sha256(data).hexdigest()}":
        raise ValueError(f"{member} does not match its digest")
    return data.decode()


def _is_same_model(details: Json, request: Json, weights: list[Json]) -> bool:
    has_weights = all(_get_blob_name(layer) in details.get("modelfile", "") for layer in weights)
    return has_weights and all(details.get(key) == request[key] for key in ("template", "system") if key in request)


def _list_layers(manifest: Json) -> list[Json]:
    return [manifest["config"], *manifest["layers"]]


def _get_blob_name(layer: Json) -> str:
    if not (match := re.fullmatch(r"sha256:([0-9a-f]{64})", layer["digest"])):
        raise ValueError(f"invalid digest {layer['digest']!r}")
    return f"sha256-{match[1]}"


class _ProgressReader:
    def __init__(self, text: str, total: int, report: OnProgress) -> None:
        self._text = text
        self._total = total
        self._report = report
        self._done = 0

    def read_blocks(self, source: IO[bytes]) -> Iterator[bytes]:
        while block := source.read(8 << 20):
            self._done += len(block)
            self._report(Progress(self._text, self._done, self._total))
            yield block
