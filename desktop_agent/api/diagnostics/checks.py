"""Diagnostic checks of the real components. None downloads, spends money or unlocks the keyring."""

import asyncio
import json
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from desktop_agent.api.diagnostics.redaction import redact_text
from desktop_agent.api.places import get_place_status
from desktop_agent.config import Config, bundle, get_data_directory, keystore, read_settings
from desktop_agent.core import formatting, model_names
from desktop_agent.core.errors import AgentError, SetupError
from desktop_agent.execution import process
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.local.compute import LocalCompute
from desktop_agent.execution.session import open_empty_draft
from desktop_agent.models.cloud import providers
from desktop_agent.models.ollama import catalogue
from desktop_agent.models.ollama.server import find_server

log = logging.getLogger(__name__)
State = Literal["ok", "note", "problem"]  # "note": an optional component is unavailable
_ADD_A_MODEL = 'In the window, choose "Add a model…". In a terminal, run: desktop-agent --setup'
TIMEOUT_SECONDS = 120
_LOW_DISK_BYTES = 1_000_000_000


@dataclass(frozen=True)
class DiagnosticResult:
    state: State
    detail: str
    remedy: str = ""  # empty when all is well, or when `detail` names it


async def check(name: str, config: Config) -> DiagnosticResult:
    """Run one of `CHECKS`. Any exception becomes the result, which is redacted."""
    result = await _run_check(name, config)
    return DiagnosticResult(result.state, redact_text(result.detail), result.remedy)


async def _run_check(name: str, config: Config) -> DiagnosticResult:
    try:
        return await CHECKS[name](config)
    except (AgentError, ValueError) as error:
        return DiagnosticResult("problem", str(error))
    except Exception as error:
        log.exception("The check of %s failed", name)
        return DiagnosticResult("problem", f"The check itself failed ({type(error).__name__}).", "Please report this.")


async def _run_with_timeout(function: Callable[[Config], DiagnosticResult], config: Config) -> DiagnosticResult:
    try:
        return await asyncio.wait_for(keystore.run_in_daemon_thread(function, config), TIMEOUT_SECONDS)
    except TimeoutError:
        return DiagnosticResult(
            "problem", f"There was no answer in {TIMEOUT_SECONDS} seconds.", "Restart the computer, then try again."
        )


def _check_data(config: Config) -> DiagnosticResult:
    directory = get_data_directory()
    read_settings()
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        return DiagnosticResult(
            "problem", f"{directory} cannot be written ({error.strerror}).", "Check its permissions."
        )
    free_bytes = shutil.disk_usage(directory).free
    detail = f"Chats and undo are kept in {directory}, with {formatting.format_size(free_bytes)} free."
    return (
        DiagnosticResult("ok", detail)
        if free_bytes > _LOW_DISK_BYTES
        else DiagnosticResult("note", detail, "Free some disk space for undo.")
    )


def _check_ollama(config: Config) -> DiagnosticResult:
    config = config.resolve_defaults()
    is_needed = _get_cloud_provider(config) is None
    try:
        server = find_server(config.base_url if is_needed else None)
    except SetupError as error:
        state: State = "problem" if is_needed else "note"
        return (
            DiagnosticResult(state, "Ollama is not installed.", _ADD_A_MODEL)
            if error.missing
            else DiagnosticResult(state, str(error))
        )
    return DiagnosticResult("ok", f"Ollama {'.'.join(map(str, server.version))} answers at {server.url}.")


def _check_model(config: Config) -> DiagnosticResult:
    config = config.resolve_defaults()
    configured_model = config.model if isinstance(config.model, str) else None
    if provider := _get_cloud_provider(config):
        if not (provider.is_ready() or config.api_key):
            raise provider.make_missing_key_error()
        return DiagnosticResult(
            "ok", f"{configured_model} is set up, at {provider.title}. To try its key, use Test in Preferences."
        )
    try:
        server = find_server(config.base_url)
    except SetupError:
        return DiagnosticResult("problem", "No model can run without Ollama.", "Fix Ollama first.")
    try:
        name = (configured_model and providers.get_ollama_name(configured_model)) or catalogue.choose_default_model(
            server
        )
        model_info = catalogue.get_model_details(server, name)
    except SetupError as error:
        if not error.missing:
            raise
        return DiagnosticResult(
            "problem",
            f"{configured_model} is not installed." if configured_model else "No model is installed.",
            _ADD_A_MODEL,
        )
    if "completion" not in (model_info.get("capabilities") or []):
        return DiagnosticResult("problem", f"{name} cannot chat.", "Choose another model.")
    if catalogue.is_remote(name, model_info):
        return DiagnosticResult("ok", f"{name} runs in Ollama's cloud.")
    if any(
        not model.fits
        for model in catalogue.list_models(server.url)
        if model.name == model_names.normalize_ollama_name(name)
    ):
        return DiagnosticResult(
            "note", f"{name} is large for this computer's memory.", "If it is slow, add a smaller model."
        )
    return DiagnosticResult("ok", f"{name} is installed.")


def _get_cloud_provider(config: Config) -> providers.Provider | None:
    return (
        providers.find_provider(model_names.split_model_name(config.model)[0])
        if isinstance(config.model, str)
        else None
    )


def _check_sandbox(config: Config) -> DiagnosticResult:
    compute = LocalCompute()
    with open_empty_draft() as draft:
        sandbox = compute.get_sandbox(draft.path_policy)
        if not sandbox.confined:
            return DiagnosticResult("note", compute.terms(draft.path_policy, Environment()).notice)
    detail = f"Commands are kept from your other files and the network ({sandbox.label})."
    if sandbox.caveat:
        remedy = "Install bubblewrap. On Ubuntu 24.04 or later, install this app from its .deb, which lets it start."
        return DiagnosticResult("note", f"{detail} {sandbox.caveat}", remedy)
    return DiagnosticResult("ok", detail)


def _check_keyring(config: Config) -> DiagnosticResult:
    try:
        return DiagnosticResult("ok", f"Keys are kept in {keystore.get_keyring_name()}.")
    except SetupError as error:
        return DiagnosticResult("problem" if read_settings().saved_keys else "note", str(error))


def _check_docker(config: Config) -> DiagnosticResult:
    status = get_place_status("docker")
    if status.ready:
        return DiagnosticResult("ok", "Docker answers, so commands can run in containers.")
    if config.resolve_defaults().tools_run_on == "docker":
        return DiagnosticResult("problem", status.text)
    return DiagnosticResult("note", f"Tasks do not need Docker. {status.text}")


async def _check_bundle(config: Config) -> DiagnosticResult:
    """Run the self-test in a subprocess, which isolates crashes and releases the loaded libraries."""
    argv = [sys.executable, "-IB" if sys.flags.isolated else "-P", "-m", "desktop_agent.selftest"]
    with tempfile.TemporaryDirectory() as scratch:
        env = keystore.remove_secrets(os.environ) | {"QT_QPA_PLATFORM": "offscreen"}
        outcome = await process.run_process(argv, Path(scratch), env, 600, 100_000, lambda: "", lambda _: None)
    parts = dict(json.loads(text) for text in outcome.stdout.splitlines() if text.startswith('["'))
    broken = [f"{part} ({error})" for part, error in parts.items() if error]
    if broken or not outcome.ok:
        remedy = "Install the app again" if bundle.get_bundle_directory() else "Install the desktop-agent package again"
        detail = f"These parts do not work: {'; '.join(broken) or 'the check, which could not start'}."
        return DiagnosticResult("problem", detail, f"{remedy}. Your chats and settings stay.")
    return DiagnosticResult("ok", f"These parts work: {', '.join(parts)}.")


CHECKS: dict[str, Callable[[Config], Coroutine[Any, Any, DiagnosticResult]]] = {
    "data": partial(_run_with_timeout, _check_data),
    "ollama": partial(_run_with_timeout, _check_ollama),
    "model": partial(_run_with_timeout, _check_model),
    "sandbox": partial(_run_with_timeout, _check_sandbox),
    "keyring": partial(_run_with_timeout, _check_keyring),
    "docker": partial(_run_with_timeout, _check_docker),
    "bundle": _check_bundle,
}
