"""Resumable, verified downloads, and cancellation for blocking transfers."""

import asyncio
import shutil
import threading
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from desktop_agent.core import formatting
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import OnProgress, Progress
from desktop_agent.storage.blobs import hash_file

READ_TIMEOUT_SECONDS = 60
_BLOCK_SIZE = 1 << 20

# Receives the bytes on disk and the file's size, which is 0 if unknown.
OnBytes = Callable[[int, int], None]


async def run_transfer[T](transfer: Callable[[OnProgress], T], on_progress: OnProgress) -> T:
    """Run `transfer` in a thread. Cancellation ends it at its next progress report."""
    loop = asyncio.get_running_loop()
    cancelled = threading.Event()

    def report(progress: Progress) -> None:
        if cancelled.is_set():
            raise SetupError("Stopped.")
        loop.call_soon_threadsafe(on_progress, progress)

    return await await_shielded(asyncio.to_thread(transfer, report), cancelled.set)


def download_file(url: str, path: Path, on_bytes: OnBytes, *, sha256: str | None, size: int = 0) -> None:
    """`path` exists only once it is complete and verified. Until then the data is in `path`.part, which is resumed."""
    import httpx

    if path.exists():
        return
    partial_path = path.with_name(f"{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        size = _append_missing_bytes(url, partial_path, on_bytes, size)
        if partial_path.stat().st_size < size:
            raise httpx.ReadError("the connection was closed")
        if sha256 and hash_file(partial_path) != sha256:
            partial_path.unlink()
            raise SetupError(f"{path.name} arrived damaged: its checksum is wrong. It was discarded. Try again.")
        partial_path.replace(path)
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise SetupError(f"The download of {path.name} stopped ({cause}). Try again: it will resume.") from error
    except OSError as error:
        raise SetupError(
            f"{path.name} could not be saved ({error.strerror}). Free some disk space and try again: it will resume."
        ) from error


def require_free_space(directory: Path, byte_count: int, subject: str) -> None:
    if (free := shutil.disk_usage(directory).free) < byte_count:
        raise SetupError(
            f"{subject} needs {formatting.format_size(byte_count)} of disk space, "
            f"and {formatting.format_size(free)} is free. "
            "Free some, then try again."
        )


def _append_missing_bytes(url: str, partial_path: Path, on_bytes: OnBytes, size: int) -> int:
    """Return the size of the complete file, or 0 if it is unknown."""
    import httpx

    with partial_path.open("ab") as output:
        headers = {"Accept-Encoding": "identity"}
        if output.tell():
            headers["Range"] = f"bytes={output.tell()}-"
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=READ_TIMEOUT_SECONDS) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # already complete
                return size
            if response.raise_for_status().status_code != HTTPStatus.PARTIAL_CONTENT:
                output.truncate(output.seek(0))
            if remaining := int(response.headers.get("Content-Length", 0)):
                size = size or output.tell() + remaining
                require_free_space(partial_path.parent, remaining, "The download")
            for block in response.iter_bytes(_BLOCK_SIZE):
                output.write(block)
                on_bytes(output.tell(), size)
    return size
