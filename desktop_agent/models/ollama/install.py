"""Installs and updates the app's private copy of Ollama."""

import asyncio
import contextlib
import shutil
import sys
from collections.abc import Sequence
from importlib import import_module

from desktop_agent.config import bundle, get_data_directory, network
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import OnProgress, Progress
from desktop_agent.models.ollama import hardware, release, server
from desktop_agent.models.ollama.transfers import run_transfer

_CONDA_OLLAMA = "ollama >=0.24"
_CONDA_BUBBLEWRAP = "bubblewrap >=0.11"


async def install_ollama(on_progress: OnProgress) -> None:
    """From Ollama's releases, else from conda-forge. Also installs bubblewrap if Linux lacks it."""
    needs_bubblewrap = sys.platform == "linux" and not shutil.which("bwrap") and not bundle.get_bundle_directory()
    extra_specs = [_CONDA_BUBBLEWRAP] if needs_bubblewrap else []
    try:
        await update_ollama(on_progress)
    except release.ReleaseUnreachableError:
        on_progress(Progress("Ollama's own release is not available, so an older one comes from conda-forge"))
        builds = [_CONDA_OLLAMA if sys.platform == "darwin" else f"{_CONDA_OLLAMA} cpu*"]
        # conda-forge's "cuda" build for Windows has only the CPU backend.
        if sys.platform == "linux" and "nvidia" in await asyncio.to_thread(hardware.detect_gpu_vendors):
            builds.insert(0, f"{_CONDA_OLLAMA} cuda*")
        await _install_conda_packages([[build, *extra_specs] for build in builds], on_progress)
        return
    if extra_specs:
        with contextlib.suppress(SetupError):  # commands then use the weaker sandbox, which the doctor reports
            await _install_conda_packages([extra_specs], on_progress)


async def update_ollama(on_progress: OnProgress) -> None:
    """Install the pinned release. The previous copy stays in use until the new one is complete."""
    await asyncio.to_thread(network.require_online, "Downloading Ollama")
    on_progress(Progress("Looking up Ollama"))
    await run_transfer(_install_release, on_progress)


def _install_release(on_progress: OnProgress) -> None:
    from filelock import FileLock, Timeout

    runtime_directory = server.get_runtime_directory()
    destination = runtime_directory / f"ollama-{server.format_version(release.VERSION)}"
    cache_directory = get_data_directory() / "downloads" / "ollama"
    try:
        with FileLock(runtime_directory / "install.lock", timeout=0):
            if not server.find_executable(destination):
                release.download_release(destination, cache_directory, on_progress, gpus=hardware.detect_gpu_vendors())
    except Timeout as error:
        raise SetupError("Another window or command is downloading Ollama. Wait for it, then try again.") from error
    server.stop_server()
    for directory in (cache_directory, *server.list_release_directories()[1:]):
        shutil.rmtree(directory, ignore_errors=True)


async def _install_conda_packages(alternatives: Sequence[list[str]], on_progress: OnProgress) -> None:
    """Install the first list of specs in `alternatives` that can be solved."""
    rattler = await asyncio.to_thread(import_module, "rattler")
    virtual_packages = await asyncio.to_thread(rattler.VirtualPackage.detect)
    cache_directory = get_data_directory() / "downloads" / "packages"
    loop = asyncio.get_running_loop()
    try:
        gateway = rattler.Gateway(cache_dir=cache_directory / "index")
        for specs in alternatives:
            try:
                records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=virtual_packages)
                break
            except rattler.exceptions.SolverError:
                if specs is alternatives[-1]:
                    raise
        total_size = sum(record.size or 0 for record in records)
        downloaded_sizes: list[int] = []

        class Reporter(rattler.InstallerReporter):  # type: ignore[misc,name-defined]
            def on_download_start(self, cache_entry: int) -> int:
                downloaded_sizes.append(0)
                return len(downloaded_sizes) - 1

            def on_download_progress(self, download_idx: int, progress: int, _total: int | None) -> None:
                downloaded_sizes[download_idx] = progress
                report = Progress("Downloading Ollama", sum(downloaded_sizes), total_size)
                loop.call_soon_threadsafe(on_progress, report)

        prefix = server.get_runtime_directory()
        await rattler.install(records, prefix, cache_dir=cache_directory, show_progress=False, reporter=Reporter())
    except Exception as error:  # rattler's errors share no base class
        cause = str(error).partition("\n")[0]
        raise SetupError(f"Ollama could not be fetched ({cause}). Go online, or install it from ollama.com.") from error
    await asyncio.to_thread(shutil.rmtree, cache_directory, ignore_errors=True)
