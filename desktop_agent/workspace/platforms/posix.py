"""The file operations that Linux and macOS share."""

import contextlib
import os
import shutil
import sys
from collections.abc import Sequence

assert sys.platform != "win32"


def to_native_path(path: str) -> str:
    return path


def replace_file(target: str, replacement: str, backup: str) -> None:
    try:
        os.link(target, backup, follow_symlinks=False)
    except OSError, NotImplementedError:  # FAT has no hard links.
        shutil.copy2(target, backup, follow_symlinks=False)
    os.replace(replacement, target)


def restore_backup(target: str, replacement: str, backup: str) -> None:
    os.replace(backup, target)


def copy_owner(source: str, destination: str) -> None:
    status = os.stat(source)
    with contextlib.suppress(OSError):  # Any member of the group may set the group.
        os.chown(destination, -1, status.st_gid)
    with contextlib.suppress(OSError):  # Only root may set the owner.
        os.chown(destination, status.st_uid, -1)


def inherit_group(path: str) -> None:
    with contextlib.suppress(OSError):
        os.chown(path, -1, os.stat(os.path.dirname(path)).st_gid, follow_symlinks=False)


def group_by_device(paths: Sequence[str]) -> list[list[str]]:
    groups: dict[int, list[str]] = {}
    for path in paths:
        groups.setdefault(os.stat(path).st_dev, []).append(path)
    return list(groups.values())


def flush_files(paths: Sequence[str]) -> None:
    for path in paths:
        with contextlib.suppress(PermissionError), open(path, "rb") as stream:
            os.fsync(stream.fileno())
