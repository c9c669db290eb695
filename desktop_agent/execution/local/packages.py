"""A workspace's private packages on this computer, separate from the app's Python and the system's."""

import asyncio
import contextlib
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from desktop_agent.config import network
from desktop_agent.core.errors import SetupError
from desktop_agent.core.events import Emit, StatusEvent
from desktop_agent.core.hashing import compute_digest
from desktop_agent.execution import process
from desktop_agent.execution.environment import Environment, get_packages_directory
from desktop_agent.places.provider import UnavailableError
from desktop_agent.workspace.disk import remove_tree

INSTALL_TIMEOUT_SECONDS = 1200
_MAX_UNUSED_SECONDS = 7 * 24 * 3600
_INHERITED_VARIABLE = re.compile(
    r"(PIP|NPM_CONFIG|XDG|SSL)_.*|.*_PROXY|.*_CA_(BUNDLE|CERTS)|PATH(EXT)?|HOME|USERPROFILE|SYSTEMROOT|.*APPDATA|TE?MP",
    re.IGNORECASE,
)


async def install_packages(root: Path, environment: Environment, emit: Emit) -> str:
    """Return the directory of the packages, or "" if there are none. Each set is installed once."""
    packages = {installer: sorted(names) for installer, names in environment.all_packages.items() if installer != "apt"}
    if not packages:
        return ""
    directory = get_packages_directory(root) / compute_digest([packages, sys.implementation.cache_tag])
    with contextlib.suppress(FileNotFoundError):
        os.utime(directory)
        return str(directory)
    try:
        await asyncio.to_thread(network.require_online, "Installing packages")
    except SetupError as error:
        raise UnavailableError(str(error)) from error
    directory.parent.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(_remove_unused_sets, directory.parent)
    scratch = Path(tempfile.mkdtemp(dir=directory.parent))
    env = {name: value for name, value in os.environ.items() if _INHERITED_VARIABLE.fullmatch(name)} | dict(
        environment.keyword_env
    )
    # The installers run outside the sandbox, so only the caller's own choices may run code as they install.
    trusted = not (environment.packages_from_file or environment.approved_packages)
    try:
        for installer, names in packages.items():
            emit(StatusEvent(f"Installing {', '.join(names)}"))
            argv = [*_build_install_argv(installer, scratch, trusted=trusted), "--", *names]
            outcome = await process.run_process(
                argv, scratch, env, INSTALL_TIMEOUT_SECONDS, 4000, lambda: "", lambda text: None
            )
            if not outcome.ok:
                raise UnavailableError(f"{', '.join(names)} could not be installed. {outcome.describe_failure()}")
        if not directory.exists():  # Another chat may have installed the same set meanwhile.
            os.rename(scratch, directory)
    finally:
        await asyncio.to_thread(remove_tree, scratch)
    return str(directory)


def _remove_unused_sets(parent: Path) -> None:
    """Remove the package sets that have not been used recently."""
    for directory in parent.iterdir():
        if directory.is_dir() and directory.stat().st_mtime < time.time() - _MAX_UNUSED_SECONDS:
            remove_tree(directory)


def _build_install_argv(name: str, directory: Path, *, trusted: bool) -> list[str]:
    if name == "pip":
        argv = [sys.executable, "-I", "-m", "pip", "install", "--no-input", "--no-user", "--disable-pip-version-check"]
        argv += ["--root-user-action=ignore", "--target", str(directory / "pip")]
        return argv if trusted else [*argv, "--only-binary=:all:"]
    if not (npm := shutil.which("npm")):
        raise UnavailableError("npm packages need Node.js, which is not installed. Install it, or use Docker.")
    argv = [npm, "install", "--no-audit", "--no-fund", "--prefix", str(directory)]
    return argv if trusted else [*argv, "--ignore-scripts"]
