"""Downloads and unpacks the pinned release of Ollama. The functions block."""

import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from desktop_agent.core.errors import SetupError
from desktop_agent.core.job_object import NO_CONSOLE_WINDOW
from desktop_agent.core.messages import OnProgress, Progress
from desktop_agent.models.ollama.hardware import GpuVendor
from desktop_agent.models.ollama.server import find_executable, format_version
from desktop_agent.models.ollama.transfers import READ_TIMEOUT_SECONDS, download_file

VERSION = (0, 40, 18)
RELEASES_URL = "https://github.com/ollama/ollama/releases/download"
_ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{64}) [ *](?:\S*/)?(\S+)\s*$", re.MULTILINE)
_CUDA_MEMBER = re.compile(r"(^|[/\\])cuda_v\d+([/\\]|$)")


class ReleaseUnreachableError(SetupError):
    """The release cannot be reached, or has no build that runs on this computer."""


def list_assets(system: str, machine: str, gpus: frozenset[GpuVendor]) -> list[str]:
    """The main archive has the CPU, CUDA and Vulkan backends, or Metal. ROCm is a second archive."""
    if system == "darwin":
        return ["ollama-darwin.tgz"]
    architecture = _ARCHITECTURES.get(machine.lower())
    if architecture is None or system not in ("linux", "win32"):
        raise ReleaseUnreachableError(f"Ollama has no release for {system} on {machine}. Use a cloud model.")
    stem = f"ollama-windows-{architecture}" if system == "win32" else f"ollama-linux-{architecture}"
    suffix = ".zip" if system == "win32" else ".tar.zst"
    if "amd" in gpus and architecture == "amd64":
        return [stem + suffix, f"{stem}-rocm{suffix}"]
    return [stem + suffix]


def download_release(
    destination: Path, cache_directory: Path, on_progress: OnProgress, *, gpus: frozenset[GpuVendor]
) -> None:
    """Create `destination` in one rename, once every archive matches the release's sha256sum.txt and the program runs.

    The archives stay in `cache_directory`, where an interrupted download resumes.
    """
    assets = list_assets(sys.platform, platform.machine(), gpus)
    release_url = f"{RELEASES_URL}/v{format_version(VERSION)}"
    checksums = _fetch_checksums(release_url, assets)
    archives = [cache_directory / format_version(VERSION) / asset for asset in assets]
    for archive in archives:
        download_file(
            f"{release_url}/{archive.name}",
            archive,
            lambda done, total: on_progress(Progress("Downloading Ollama", done, total)),
            sha256=checksums[archive.name],
        )

    def should_extract(member_name: str) -> bool:
        on_progress(Progress("Unpacking Ollama"))
        return "nvidia" in gpus or not _CUDA_MEMBER.search(member_name)

    staging_directory = destination.with_name(f".{destination.name}.partial")
    try:
        shutil.rmtree(staging_directory, ignore_errors=True)
        for archive in archives:
            _extract_archive(archive, staging_directory, should_extract)
        _check_executable(staging_directory)
        shutil.rmtree(destination, ignore_errors=True)
        staging_directory.rename(destination)
    except (OSError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise SetupError(f"Ollama could not be unpacked ({error}). Free some disk space, then try again.") from error
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _fetch_checksums(release_url: str, assets: list[str]) -> dict[str, str]:
    import httpx

    remedy = "Go online, or install Ollama from ollama.com."
    try:
        response = httpx.get(f"{release_url}/sha256sum.txt", follow_redirects=True, timeout=READ_TIMEOUT_SECONDS)
        checksums = {name: digest for digest, name in _CHECKSUM_LINE.findall(response.raise_for_status().text)}
    except httpx.HTTPError as error:
        raise ReleaseUnreachableError(f"Ollama's releases on GitHub cannot be reached. {remedy}") from error
    if missing := [asset for asset in assets if asset not in checksums]:
        raise ReleaseUnreachableError(f"Ollama's release lists no checksum for {missing[0]}. {remedy}")
    return checksums


def _extract_archive(archive: Path, directory: Path, should_extract: Callable[[str], bool]) -> None:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zip_file:
            zip_file.extractall(directory, (name for name in zip_file.namelist() if should_extract(name)))
        return
    with tarfile.open(archive) as tar_file:
        tar_file.extractall(directory, (member for member in tar_file if should_extract(member.name)), filter="data")


def _check_executable(directory: Path) -> None:
    """A release can need a newer C library or system than this computer has."""
    command = [find_executable(directory) or str(directory / "ollama"), "--help"]
    try:
        subprocess.run(command, capture_output=True, timeout=120, check=True, creationflags=NO_CONSOLE_WINDOW)
    except (OSError, subprocess.SubprocessError) as error:
        raise ReleaseUnreachableError(
            f"Ollama {format_version(VERSION)} does not run on this computer. Update the system, or use a cloud model."
        ) from error
