"""`FileOperations` for macOS, where Finder tags, comments and the quarantine flag are extended attributes."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Mapping, Sequence

from desktop_agent.workspace.platforms import macos_acl, posix

assert sys.platform == "darwin"

_COPYFILE_XATTR = 1 << 2
_MAX_ATTRIBUTE_BYTES = 1 << 20
_LOCK_FLAGS = stat.UF_IMMUTABLE | stat.UF_APPEND
# Keys of `read_metadata`. Any other key names an extended attribute, which cannot contain NUL.
_CREATION_TIME = "\0creation_time"
_FLAGS = "\0flags"

_libc = ctypes.CDLL(None, use_errno=True)
# listxattr(path, buffer, size, options); getxattr and setxattr(path, name, buffer, size, position, options)
_libc.listxattr.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int)
_libc.getxattr.argtypes = (*[ctypes.c_char_p] * 3, ctypes.c_size_t, ctypes.c_uint32, ctypes.c_int)
_libc.setxattr.argtypes = _libc.getxattr.argtypes
_libc.listxattr.restype = ctypes.c_ssize_t
_libc.getxattr.restype = ctypes.c_ssize_t

to_native_path = posix.to_native_path
to_native_root = posix.to_native_path
replace_file = posix.replace_file
restore_backup = posix.restore_backup


def is_online_only(status: os.stat_result) -> bool:
    return bool(status.st_flags & stat.SF_DATALESS)


def is_hidden(status: os.stat_result) -> bool:
    return bool(status.st_flags & stat.UF_HIDDEN)


def clone_file(source: str, destination: str) -> None:
    if _libc.clonefile(os.fsencode(source), os.fsencode(destination), 0) != 0:
        shutil.copyfile(source, destination)
    elif (flags := os.stat(destination).st_flags) & _LOCK_FLAGS:
        os.chflags(destination, flags & ~_LOCK_FLAGS)  # A clone of a locked file could not be changed or removed.


def read_metadata(path: str) -> dict[str, bytes]:
    encoded_path = os.fsencode(path)
    names = _read_buffer(lambda buffer, size: _libc.listxattr(encoded_path, buffer, size, 0)) or b""

    def read_attribute(name: bytes) -> bytes | None:
        return _read_buffer(lambda buffer, size: _libc.getxattr(encoded_path, name, buffer, size, 0, 0))

    attributes = {os.fsdecode(name): read_attribute(name) for name in names.split(b"\0") if name}
    return {name: value for name, value in attributes.items() if value is not None} | _read_status_metadata(path)


def write_metadata(path: str, metadata: Mapping[str, bytes]) -> None:
    for name, value in metadata.items():
        if name not in (_CREATION_TIME, _FLAGS):
            _libc.setxattr(os.fsencode(path), os.fsencode(name), value, len(value), 0, 0)
    if creation_time := metadata.get(_CREATION_TIME):
        with contextlib.suppress(OSError):
            # A modification time before the creation time moves the creation time back. The caller sets the final one.
            os.utime(path, (float(creation_time), float(creation_time)))
    if flags := int(metadata.get(_FLAGS, 0)):
        with contextlib.suppress(OSError):
            os.chflags(path, flags)


def copy_metadata(source: str, destination: str) -> None:
    _libc.copyfile(os.fsencode(source), os.fsencode(destination), None, _COPYFILE_XATTR)
    posix.copy_owner(source, destination)
    write_metadata(destination, _read_status_metadata(source))
    macos_acl.copy_entries(source, destination)


def inherit_permissions(path: str) -> None:
    posix.inherit_group(path)  # On macOS, a new file always gets the group of its directory.
    macos_acl.inherit_from_parent(path)


def flush_files(paths: Sequence[str]) -> None:
    """fsync leaves data in the drive's cache. One F_FULLFSYNC call drains that cache for all files of a device."""
    for device_paths in posix.group_by_device(paths):
        posix.flush_files(device_paths)
        with contextlib.suppress(OSError), open(device_paths[0], "rb") as stream:  # A network drive may refuse it.
            fcntl.fcntl(stream, fcntl.F_FULLFSYNC)


def _read_status_metadata(path: str) -> dict[str, bytes]:
    status = os.stat(path)
    return {_CREATION_TIME: b"%f" % status.st_birthtime, _FLAGS: b"%d" % (status.st_flags & stat.UF_HIDDEN)}


def _read_buffer(read: Callable[[ctypes.Array[ctypes.c_char] | None, int], int]) -> bytes | None:
    """Call `read` once for the size and once for the data. Return None on an error or over the size limit."""
    size = read(None, 0)
    if not 0 <= size <= _MAX_ATTRIBUTE_BYTES:
        return None
    buffer = ctypes.create_string_buffer(size)
    size = read(buffer, size)
    return buffer.raw[:size] if size >= 0 else None
