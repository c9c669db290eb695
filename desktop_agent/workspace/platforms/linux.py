"""`FileOperations` for Linux."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Mapping, Sequence

from desktop_agent.workspace.platforms import posix

assert sys.platform == "linux"

_MAX_INLINE_BYTES = 4096  # A file up to this size may be stored in its inode, and then has no blocks.
_MIN_FILES_FOR_SYNCFS = 100  # From this count, one syncfs call is cheaper than an fsync call per file.

to_native_path = posix.to_native_path
to_native_root = posix.to_native_path
replace_file = posix.replace_file
restore_backup = posix.restore_backup


def is_online_only(status: os.stat_result) -> bool:
    return status.st_blocks == 0 and status.st_size > _MAX_INLINE_BYTES


def is_hidden(status: os.stat_result) -> bool:
    return False


def clone_file(source: str, destination: str) -> None:
    with open(source, "rb") as reader, open(destination, "xb") as writer, contextlib.suppress(OSError):
        fcntl.ioctl(writer, fcntl.FICLONE, reader.fileno())
        return
    shutil.copyfile(source, destination)


def read_metadata(path: str) -> dict[str, bytes]:
    with contextlib.suppress(OSError):
        return {name: os.getxattr(path, name) for name in os.listxattr(path) if name.startswith("user.")}
    return {}


def write_metadata(path: str, metadata: Mapping[str, bytes]) -> None:
    for name, value in metadata.items():
        with contextlib.suppress(OSError):
            os.setxattr(path, name, value)


def copy_metadata(source: str, destination: str) -> None:
    with contextlib.suppress(OSError):
        shutil.copystat(source, destination)  # This includes the extended attributes, and with them the ACL.
    posix.copy_owner(source, destination)


def inherit_permissions(path: str) -> None:
    if os.stat(os.path.dirname(path)).st_mode & stat.S_ISGID:
        posix.inherit_group(path)


def flush_files(paths: Sequence[str]) -> None:
    for device_paths in posix.group_by_device(paths):
        if len(device_paths) < _MIN_FILES_FOR_SYNCFS or not _sync_file_system(device_paths[0]):
            posix.flush_files(device_paths)


def _sync_file_system(path: str) -> bool:
    with contextlib.suppress(PermissionError), open(path, "rb") as stream:
        return bool(ctypes.CDLL(None).syncfs(stream.fileno()) == 0)
    return False
