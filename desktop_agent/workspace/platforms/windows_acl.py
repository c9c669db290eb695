"""Discretionary access control lists (DACLs) of Windows files. A file system without them is left as it is."""

import ctypes
import struct
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_SE_FILE_OBJECT = 1
_SE_DACL_AUTO_INHERIT_REQ = 0x100
_SE_DACL_AUTO_INHERITED = 0x400
_SE_DACL_PROTECTED = 0x1000
_DACL_INFORMATION = 0x4
_UNPROTECTED_DACL_INFORMATION = 0x20000000
_DESCRIPTOR_HEADER = struct.Struct("<2xH12xI")  # Control and Dacl of SECURITY_DESCRIPTOR_RELATIVE
_CONTROL = struct.Struct("<H")
_CONTROL_OFFSET = 2
_ACL_HEADER = struct.Struct("<4xH")  # AceCount of ACL

_advapi32 = ctypes.WinDLL("advapi32")


def read_descriptor(path: str) -> bytes:
    """Return a self-relative security descriptor with the DACL of `path`, or b"" if it cannot be read."""
    size = wintypes.DWORD()
    _advapi32.GetFileSecurityW(path, _DACL_INFORMATION, None, 0, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    succeeded = _advapi32.GetFileSecurityW(path, _DACL_INFORMATION, buffer, size, ctypes.byref(size))
    return buffer.raw if succeeded else b""


def write_descriptor(path: str, descriptor: bytes) -> None:
    """Unlike SetNamedSecurityInfoW, this call does not merge in the entries of the parent directory."""
    buffer = bytearray(descriptor)
    control = _DESCRIPTOR_HEADER.unpack_from(descriptor)[0]
    if control & _SE_DACL_AUTO_INHERITED:  # Windows clears this flag unless the request flag accompanies it.
        _CONTROL.pack_into(buffer, _CONTROL_OFFSET, control | _SE_DACL_AUTO_INHERIT_REQ)
    _advapi32.SetFileSecurityW(path, _DACL_INFORMATION, bytes(buffer))


def inherit_from_parent(path: str) -> None:
    """Replace the inherited entries of `path` with those of its current parent. Explicit entries stay.

    A rename keeps the entries that a file inherited where it was created.
    """
    descriptor = read_descriptor(path)
    dacl = _get_dacl(descriptor)
    if not dacl or _DESCRIPTOR_HEADER.unpack_from(descriptor)[0] & _SE_DACL_PROTECTED:
        return
    information = wintypes.DWORD(_DACL_INFORMATION | _UNPROTECTED_DACL_INFORMATION)
    _advapi32.SetNamedSecurityInfoW(path, _SE_FILE_OBJECT, information, None, None, dacl, None)
    # A parent with no inheritable entries leaves an empty DACL, which denies access to everyone.
    if (new_dacl := _get_dacl(read_descriptor(path))) and _ACL_HEADER.unpack_from(new_dacl)[0] == 0:
        write_descriptor(path, descriptor)


def _get_dacl(descriptor: bytes) -> bytes:
    offset = _DESCRIPTOR_HEADER.unpack_from(descriptor)[1] if descriptor else 0
    return descriptor[offset:] if offset else b""
