"""Inspecting and copying real files, on any operating system."""

import contextlib
import json
import ntpath
import os
import shutil
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from desktop_agent.core.changes import Node
from desktop_agent.workspace.path_policy import PathPolicy
from desktop_agent.workspace.platforms import native

_JUNCTION_REPARSE_TAG = 0xA0000003
_MIN_CLONE_BYTES = 1 << 16  # A smaller file is copied faster than it is cloned.
_BINARY = getattr(os, "O_BINARY", 0)


def build_node(real_path: os.PathLike[str] | str, status: os.stat_result, origin: str | None = None) -> Node | None:
    """Return None for a device, pipe or socket."""
    mode = stat.S_IMODE(status.st_mode)
    mtime_ns = status.st_mtime_ns
    if stat.S_ISREG(status.st_mode):
        online_only = native.is_online_only(status)
        return Node(
            "file", mode, status.st_size, mtime_ns, None, origin, None, online_only, "", native.is_hidden(status)
        )
    if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION_REPARSE_TAG:
        target = os.readlink(real_path)
        return Node("link", 0o777, 0, mtime_ns, origin=origin, target=target, hidden=native.is_hidden(status))
    if stat.S_ISDIR(status.st_mode):
        return Node("folder", mode, 0, mtime_ns, hidden=native.is_hidden(status))
    return None


def read_node(policy: PathPolicy, path: str) -> Node | None:
    """Return the node at the workspace-relative `path` on disk, or None if there is none."""
    real_path = policy.get_real_path(path)
    try:
        return build_node(real_path, os.lstat(real_path), path)
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError:
        if sys.platform == "win32" and ntpath.isreserved(path):  # Such a name is invalid, or opens a device.
            return None
        raise


def is_same_volume(first: Path, second: Path) -> bool:
    """Whether a file can be renamed from directory `first` to directory `second`."""
    if first.stat().st_dev != second.stat().st_dev:
        return False
    if sys.platform == "win32":
        return True
    import psutil

    # A rename cannot cross a bind mount either.
    mount_points = [partition.mountpoint for partition in psutil.disk_partitions(all=True)]
    mounts = {max(filter(path.is_relative_to, mount_points), key=len, default="") for path in (first, second)}
    return len(mounts) == 1


def has_same_signature(first: Node, second: Node) -> bool:
    return (first.kind, first.size, first.mtime_ns) == (second.kind, second.size, second.mtime_ns)


def is_case_insensitive(root: Path) -> bool:
    """Whether the file system of `root` is case-insensitive."""
    if sys.platform == "win32":
        return True
    for directory in (root, *root.parents):
        if directory.name != directory.name.swapcase():
            swapped = directory.with_name(directory.name.swapcase())
            return swapped.exists() and swapped.samefile(directory)
    return False


def copy_content(source: str, destination: str) -> None:
    """Copy the bytes of `source` to the new file `destination`. File objects would double the time for small files."""
    descriptor = os.open(source, os.O_RDONLY | _BINARY)
    try:
        content = os.read(descriptor, _MIN_CLONE_BYTES)
        is_complete = not os.read(descriptor, 1)
    finally:
        os.close(descriptor)
    if not is_complete:
        native.clone_file(source, destination)
        return
    descriptor = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)


def set_mode_and_mtime(real_path: str, node: Node) -> None:
    os.utime(real_path, ns=(node.mtime_ns, node.mtime_ns))
    set_mode(real_path, node.mode)


def set_mode(real_path: str, mode: int) -> None:
    with contextlib.suppress(PermissionError):  # FAT and some network drives have no modes.
        os.chmod(real_path, mode)


def read_tags(real_path: str) -> str:
    """Return the file's native metadata, encoded for `Node.tags`."""
    metadata = native.read_metadata(real_path)
    return json.dumps({name: value.hex() for name, value in metadata.items()}) if metadata else ""


def write_tags(real_path: str, tags: str) -> None:
    if tags:
        native.write_metadata(real_path, {name: bytes.fromhex(value) for name, value in json.loads(tags).items()})


def flush_files(files: Iterable[Path | str]) -> None:
    """Make new content durable before the old content is removed."""
    native.flush_files([str(file) for file in files])


def remove_tree(directory: Path | str) -> None:
    """Remove a scratch directory, whatever modes a command left in it."""
    directory = native.to_native_root(str(Path(directory).absolute()))
    shutil.rmtree(directory, ignore_errors=True)
    if not os.path.isdir(directory):
        return
    os.chmod(directory, 0o700)
    for parent, directories, files in os.walk(directory):
        # Windows also refuses to delete a read-only file.
        for name in directories + files if sys.platform == "win32" else directories:
            if not os.path.islink(path := os.path.join(parent, name)):
                os.chmod(path, 0o700)
    shutil.rmtree(directory)
