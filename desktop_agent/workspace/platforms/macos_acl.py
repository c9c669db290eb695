"""Access control lists (ACLs) of macOS files, in the text form of acl_to_text(3).

An entry is a line `kind:uuid:name:id:flags[:permissions]`, whose flags start with `allow` or `deny`.
"""

import ctypes
import os
import sys
from collections.abc import Sequence

assert sys.platform == "darwin"

_ACL_TYPE_EXTENDED = 0x100
_HEADER = b"!#acl 1"
_FLAGS_INDEX = 4

_libc = ctypes.CDLL(None)
_libc.acl_get_link_np.restype = ctypes.c_void_p
_libc.acl_from_text.restype = ctypes.c_void_p
_libc.acl_to_text.restype = ctypes.c_void_p  # With c_char_p, the pointer could not be freed.
_libc.acl_to_text.argtypes = (ctypes.c_void_p, ctypes.c_void_p)
_libc.acl_set_link_np.argtypes = (ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p)
_libc.acl_free.argtypes = (ctypes.c_void_p,)


def copy_entries(source: str, destination: str) -> None:
    """Unlike copyfile(3), this includes the entries that `source` has inherited."""
    if entries := _read_entries(source):
        _write_entries(destination, entries)


def inherit_from_parent(path: str) -> None:
    """Replace the inherited entries of the file `path` with those of its current parent. Explicit entries stay."""
    old_entries = _read_entries(path)
    entries = [entry for entry in old_entries if b"inherited" not in _get_flags(entry)]
    for entry in _read_entries(os.path.dirname(path)):
        if b"file_inherit" in (flags := _get_flags(entry)):
            fields = entry.split(b":")
            fields[_FLAGS_INDEX] = flags[0] + b",inherited"
            entries.append(b":".join(fields))
    if entries != old_entries:
        _write_entries(path, entries)


def _get_flags(entry: bytes) -> list[bytes]:
    return entry.split(b":")[_FLAGS_INDEX].split(b",")


def _read_entries(path: str) -> list[bytes]:
    if not (acl := _libc.acl_get_link_np(os.fsencode(path), _ACL_TYPE_EXTENDED)):
        return []
    text = _libc.acl_to_text(acl, None)
    _libc.acl_free(acl)
    if not text:
        return []
    lines = ctypes.string_at(text).splitlines()
    _libc.acl_free(text)
    return lines[1:]


def _write_entries(path: str, entries: Sequence[bytes]) -> None:
    """A symbolic link, or a file on a file system without ACLs, is left as it is."""
    if acl := _libc.acl_from_text(b"\n".join([_HEADER, *entries, b""])):
        _libc.acl_set_link_np(os.fsencode(path), _ACL_TYPE_EXTENDED, acl)
        _libc.acl_free(acl)
