"""Finds an Ollama server: the configured one, the running one, or a managed one that the app starts."""

import atexit
import contextlib
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.config import (
    bundle,
    get_data_directory,
    get_ollama_host,
    get_variable,
    keystore,
    login_shell,
    network,
)
from desktop_agent.core.errors import SetupError
from desktop_agent.core.job_object import NO_CONSOLE_WINDOW
from desktop_agent.models import urls
from desktop_agent.models.ollama import hardware

MIN_VERSION = (0, 12, 6)  # older servers silently truncate a prompt that is too long
SEARCH_DIRECTORIES = [
    *("/usr/local/bin", "/opt/homebrew/bin", "/Applications/Ollama.app/Contents/Resources"),
    *("~/.local/bin", "~/AppData/Local/Programs/Ollama"),
]
_DEVELOPMENT_VERSION = (0, 0, 0)
_START_TIMEOUT_SECONDS = 60
_PROMPT_CACHE_MEMORY_FRACTION = 1 / 8

_lock = threading.RLock()
_managed: tuple[subprocess.Popen[bytes], Server] | None = None


@dataclass(frozen=True)
class Server:
    url: str
    version: tuple[int, ...]
    is_managed: bool = False  # started by this process, which may restart it
    is_private: bool = False  # the app's own copy of Ollama, which it may update

    def is_older_than(self, version: tuple[int, ...]) -> bool:
        return _DEVELOPMENT_VERSION < self.version < version


def parse_version(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.partition("-")[0].split("."))


def format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def get_runtime_directory() -> Path:
    """The conda prefix. Releases are unpacked into its subdirectories `ollama-VERSION`."""
    return get_data_directory() / "runtime"


def list_release_directories() -> list[Path]:
    """Newest first."""
    directories = get_runtime_directory().glob("ollama-[0-9]*")
    return sorted(directories, key=lambda path: parse_version(path.name.removeprefix("ollama-")), reverse=True)


def find_executable(directory: Path) -> str | None:
    """In the layout of a release archive or of a conda prefix, on any system."""
    candidates = (directory / subdirectory / "ollama" for subdirectory in ("", "bin", "Library/bin"))
    return next(filter(None, map(shutil.which, map(str, candidates))), None)


def _create_unreachable_error(url: str) -> SetupError:
    """While `OLLAMA_HOST` is set, it overrides the saved address and the preferences disable that field."""
    if get_variable("OLLAMA_HOST"):
        return SetupError(
            f"Ollama does not answer at {url}. Start it there, or remove the variable OLLAMA_HOST, which sets this "
            "address, from the environment or the .env file and start the app again."
        )
    return SetupError(
        f"Ollama does not answer at {url}. Start it there, or change or clear the address under Preferences, Models."
    )


def find_server(host: str | None) -> Server:
    """With no `host`, use the one in the settings. This blocks, for some seconds if a server has to start."""
    global _managed
    with _lock:
        if host := host or get_ollama_host():
            url = urls.parse_ollama_url(host)
            urls.require_reachable(url, f"Ollama at {url}")
            if server := query_server(url):
                return server
            raise _create_unreachable_error(url)
        if _managed and _managed[0].poll() is None and query_server(_managed[1].url):
            return _managed[1]
        stop_server()
        if server := query_server(urls.DEFAULT_URL):
            return server
        _managed = _start_server()
        return _managed[1]


def query_server(url: str) -> Server | None:
    """None if no Ollama server answers at `url`."""
    import httpx

    try:
        text = httpx.get(f"{url}/api/version", **urls.build_client_options(url, 10)).json()["version"]
        server = Server(url, parse_version(text))
    except httpx.HTTPError, ValueError, LookupError, TypeError:
        return None
    if server.is_older_than(MIN_VERSION):
        raise SetupError(
            f"Ollama {text} is too old. Update it to {format_version(MIN_VERSION)} or later, from ollama.com."
        )
    return server


@atexit.register
def stop_server() -> None:
    """Stop the managed server, if there is one."""
    global _managed
    if _managed:
        _stop_watchdog(_managed[0])
        _managed = None


def stop_managed_server(server: Server) -> None:
    """Do nothing if another thread has already replaced `server`."""
    with _lock:
        if _managed and _managed[1] == server:
            stop_server()


def _stop_watchdog(watchdog: subprocess.Popen[bytes]) -> None:
    assert watchdog.stdin
    watchdog.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        watchdog.wait(10)


def _choose_executable() -> tuple[str, bool]:
    """Return the path, and whether it is the app's private copy."""
    for directory in (*list_release_directories(), get_runtime_directory()):
        if executable := find_executable(directory):
            return executable, True
    search_path = os.pathsep.join(map(os.path.expanduser, SEARCH_DIRECTORIES))
    if executable := shutil.which("ollama", path=login_shell.get_path()) or shutil.which("ollama", path=search_path):
        return executable, False
    if (app := bundle.get_bundle_directory()) and (
        executable := find_executable(app / "ollama") or bundle.find_program("ollama")
    ):
        return executable, True
    raise SetupError("Ollama, which runs the model, is not installed. Run: desktop-agent --setup", "ollama")


def _build_environment(url: str, *, is_private: bool) -> dict[str, str]:
    environment = keystore.remove_secrets(os.environ) | {"OLLAMA_HOST": url}
    if is_private or network.is_offline():
        environment["OLLAMA_NO_CLOUD"] = "1"
    if not is_private:
        return environment
    home = str(get_data_directory() / "ollama")
    environment |= {"HOME": home, "USERPROFILE": home, "OLLAMA_MODELS": f"{home}/models"}
    # From 0.30 the runner is llama-server, which saves each replaced prompt in host memory and restores it on a match.
    # Its default limit of 8 GiB would swap on a laptop. Older runners keep one prompt: their multi-slot mode,
    # OLLAMA_MULTIUSER_CACHE, aborts in llama.cpp when it copies a prefix.
    cache_mebibytes = int(hardware.get_total_memory() * _PROMPT_CACHE_MEMORY_FRACTION) >> 20
    return {"LLAMA_ARG_CACHE_RAM": str(cache_mebibytes)} | environment


def _start_server() -> tuple[subprocess.Popen[bytes], Server]:
    executable, is_private = _choose_executable()
    with socket.socket() as free_socket:
        free_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{free_socket.getsockname()[1]}"
    log_path = get_data_directory() / "logs" / "ollama.log"
    log_path.parent.mkdir(exist_ok=True)
    with open(log_path, "wb") as log_file:
        watchdog = subprocess.Popen(
            [sys.executable, "-I", str(Path(__file__).with_name("watchdog.py")), executable, "serve"],
            env=_build_environment(url, is_private=is_private),
            stdin=subprocess.PIPE,
            stdout=log_file,
            stderr=log_file,
            start_new_session=True,
            creationflags=NO_CONSOLE_WINDOW,
        )
    try:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while watchdog.poll() is None and time.monotonic() < deadline:
            if server := query_server(url):
                return watchdog, replace(server, is_managed=True, is_private=is_private)
            time.sleep(0.05)
        raise SetupError(f"Ollama did not start. Its log is {log_path}. Reinstall it from ollama.com.")
    except BaseException:
        _stop_watchdog(watchdog)
        raise
