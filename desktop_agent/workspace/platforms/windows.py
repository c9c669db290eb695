"""`FileOperations` for Windows."""

import contextlib
import ctypes
import msvcrt
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from ctypes import wintypes

from desktop_agent.workspace.platforms import windows_acl

assert sys.platform == "win32"

_MAX_DIRECTORY_PATH = 248  # MAX_PATH, less the room that CreateDirectoryW reserves for an 8.3 name.
_EXTENDED_PREFIX = "\\\\?\\"
_RECALL_ON_DATA_ACCESS = 0x400000
# RECALL_ON_OPEN (0x40000) is left out: the same bit marks a local file that has extended attributes.
_ONLINE_ONLY = _RECALL_ON_DATA_ACCESS | stat.FILE_ATTRIBUTE_OFFLINE
_HIDDEN = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
_REPLACEFILE_IGNORE_ACL_ERRORS = 0x4  # A user who may modify a shared file often lacks WRITE_DAC.
_FILETIME_UNIX_EPOCH = 116_444_736_000_000_000
_MAX_STREAM_BYTES = 1 << 20
_INVALID_HANDLE = wintypes.HANDLE(-1).value
# Keys of `read_metadata`. Any other key names an alternate data stream, and starts with a colon.
_CREATION_TIME = "creation_time"
_ATTRIBUTES = "attributes"
_DACL = "dacl"

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.FindFirstStreamW.restype = wintypes.HANDLE


class _StreamData(ctypes.Structure):
    """WIN32_FIND_STREAM_DATA"""

    _fields_ = (("size", ctypes.c_int64), ("name", wintypes.WCHAR * (wintypes.MAX_PATH + 36)))


def to_native_path(path: str) -> str:
    """Unless an administrator has enabled long paths, they need the extended-length prefix and backslashes."""
    if len(path.encode("utf-16-le", "surrogatepass")) // 2 < _MAX_DIRECTORY_PATH and _EXTENDED_PREFIX not in path:
        return path
    return to_native_root(path)


def to_native_root(path: str) -> str:
    path = os.path.normpath(path.replace("/", "\\"))
    if path.startswith(_EXTENDED_PREFIX):
        return path
    return f"{_EXTENDED_PREFIX}UNC{path[1:]}" if path.startswith("\\\\") else _EXTENDED_PREFIX + path


def is_online_only(status: os.stat_result) -> bool:
    return bool(status.st_file_attributes & _ONLINE_ONLY)


def is_hidden(status: os.stat_result) -> bool:
    # On a directory, the system attribute alone only enables its custom icon.
    mask = stat.FILE_ATTRIBUTE_HIDDEN if stat.S_ISDIR(status.st_mode) else _HIDDEN
    return bool(status.st_file_attributes & mask)


def clone_file(source: str, destination: str) -> None:
    shutil.copyfile(source, destination)


def read_metadata(path: str) -> dict[str, bytes]:
    status = os.stat(path)
    metadata = {
        _CREATION_TIME: (status.st_birthtime_ns // 100 + _FILETIME_UNIX_EPOCH).to_bytes(8, "little"),
        _ATTRIBUTES: (status.st_file_attributes & _HIDDEN).to_bytes(4, "little"),
    }
    if descriptor := windows_acl.read_descriptor(path):
        metadata[_DACL] = descriptor
    for name in _list_streams(path):
        with contextlib.suppress(OSError), open(to_native_path(path + name), "rb") as stream:
            metadata[name] = stream.read()
    return metadata


def write_metadata(path: str, metadata: Mapping[str, bytes]) -> None:
    for name, value in metadata.items():
        if name.startswith(":"):
            with contextlib.suppress(OSError), open(to_native_path(path + name), "wb") as stream:
                stream.write(value)
    if creation_time := metadata.get(_CREATION_TIME):
        with contextlib.suppress(OSError), open(path, "rb+") as file:
            _kernel32.SetFileTime(wintypes.HANDLE(msvcrt.get_osfhandle(file.fileno())), creation_time, None, None)
    if attributes := int.from_bytes(metadata.get(_ATTRIBUTES, b""), "little"):
        _kernel32.SetFileAttributesW(path, attributes | stat.FILE_ATTRIBUTE_ARCHIVE)
    if descriptor := metadata.get(_DACL):
        windows_acl.write_descriptor(path, descriptor)


def copy_metadata(source: str, destination: str) -> None:
    write_metadata(destination, read_metadata(source))


inherit_permissions = windows_acl.inherit_from_parent


def replace_file(target: str, replacement: str, backup: str) -> None:
    """ReplaceFileW keeps the DACL, creation time, object ID, encryption, compression and streams of `target`."""
    if os.path.islink(target) or not (os.access(target, os.W_OK) and os.access(replacement, os.W_OK)):
        os.rename(target, backup)  # ReplaceFileW refuses links and read-only files.
        os.rename(replacement, target)
        return
    if not _kernel32.ReplaceFileW(target, replacement, backup, _REPLACEFILE_IGNORE_ACL_ERRORS, None, None):
        error = ctypes.WinError(ctypes.get_last_error())
        error.filename = target
        raise error


def restore_backup(target: str, replacement: str, backup: str) -> None:
    os.rename(target, replacement)  # os.replace refuses a read-only target.
    os.rename(backup, target)


def flush_files(paths: Sequence[str]) -> None:
    for path in paths:
        # FlushFileBuffers needs write access, which a read-only file does not grant.
        with contextlib.suppress(PermissionError), open(path, "rb+") as stream:
            os.fsync(stream.fileno())


def _list_streams(path: str) -> Iterator[str]:
    """Yield the alternate data streams of `path`, such as ":Zone.Identifier", the Mark of the Web."""
    data = _StreamData()
    handle = _kernel32.FindFirstStreamW(path, 0, ctypes.byref(data), 0)
    if handle == _INVALID_HANDLE:  # FAT has no streams.
        return
    try:
        while True:
            if data.name != "::$DATA" and data.size <= _MAX_STREAM_BYTES:
                yield data.name.removesuffix(":$DATA")
            if not _kernel32.FindNextStreamW(wintypes.HANDLE(handle), ctypes.byref(data)):
                return
    finally:
        _kernel32.FindClose(wintypes.HANDLE(handle))
