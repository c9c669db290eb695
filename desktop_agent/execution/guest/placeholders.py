"""A placeholder replaces a large file: same name, size and mtime, but sparse and unreadable.

It can be moved or deleted like the original, while reading it fails. It records the original's path.
"""

from __future__ import annotations  # a machine may have Python 3.9

import os

_MAGIC = b"\0desktop-agent stand-in\0"
MIN_SIZE = 8192


def make(path: str, original_path: str, size: int, mtime_ns: int) -> None:
    with open(path, "xb") as file:
        file.write(_MAGIC + os.fsencode(original_path) + b"\0")
        file.truncate(size)
    os.utime(path, ns=(mtime_ns, mtime_ns))
    os.chmod(path, 0)


def identify(path: str) -> str | None:
    """The original's path if the readable file `path` is a placeholder, else None."""
    with open(path, "rb") as file:
        head = file.read(MIN_SIZE)
    return os.fsdecode(head[len(_MAGIC) :].partition(b"\0")[0]) if head.startswith(_MAGIC) else None
