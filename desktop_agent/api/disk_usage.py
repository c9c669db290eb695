"""Disk usage of the data directory. These functions block."""

import contextlib
import os
from collections import Counter
from pathlib import Path

from desktop_agent.config import get_data_directory
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.store import DEFAULT_QUOTA_MB

__all__ = ["DEFAULT_QUOTA_MB", "clear_downloads", "measure_disk_usage"]
_CATEGORIES_BY_NAME = {
    "chats": "chats",
    "attachments": "chats",
    "blobs": "undo",
    "ollama": "models",
    "embeddings": "models",
    "runtime": "models",
    "downloads": "downloads",
    "environments": "packages",
    "logs": "logs",
}


def measure_disk_usage() -> Counter[str]:
    """Bytes by category: "chats", "undo", "models", "downloads", "packages", "logs" and "other"."""
    usage: Counter[str] = Counter()
    for entry in get_data_directory().iterdir():
        usage[_CATEGORIES_BY_NAME.get(entry.name.partition(".")[0], "other")] += _measure_size(entry)
    return usage


def clear_downloads() -> None:
    remove_tree(get_data_directory() / "downloads")


def _measure_size(entry: Path) -> int:
    descendants = (os.path.join(directory, name) for directory, _, names in os.walk(entry) for name in names)
    total = 0
    for file in descendants if entry.is_dir() else [str(entry)]:
        with contextlib.suppress(OSError):  # a running task may delete files concurrently
            total += os.lstat(file).st_size
    return total
