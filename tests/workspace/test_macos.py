"""The logic of the macOS modules, with a fake of the system calls. It does not show that macOS accepts the calls."""

import ctypes
import os
import runpy
import stat
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest

from desktop_agent.workspace import platforms

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the modules need POSIX calls")
STAFF = b"group:ABCDEFAB-CDEF-ABCD-EFAB-CDEF00000014:staff:20:"
UNKNOWN_USER = b"user:FFFFEEEE-DDDD-CCCC-BBBB-AAAA000001F6:::"


@pytest.fixture
def libc():
    """ACLs are stored in `acls` by path. `allocations` has the memory that has not been freed."""
    libc = MagicMock(acls={}, allocations={})

    def allocate(text):
        buffer = ctypes.create_string_buffer(text)
        libc.allocations[ctypes.addressof(buffer)] = buffer
        return ctypes.addressof(buffer)

    libc.acl_get_link_np.side_effect = lambda path, _: allocate(libc.acls[path]) if path in libc.acls else None
    libc.acl_set_link_np.side_effect = lambda path, _, acl: libc.acls.update({path: libc.allocations[acl].value})
    libc.acl_to_text.side_effect = lambda acl, _: allocate(libc.allocations[acl].value)
    libc.acl_from_text.side_effect = allocate
    libc.acl_free.side_effect = libc.allocations.pop
    libc.listxattr.return_value = 0
    libc.clonefile.return_value = 0
    return libc


@pytest.fixture
def macos(libc, monkeypatch):
    def load_module(name):
        return SimpleNamespace(**runpy.run_path(f"{platforms.__path__[0]}/{name}.py"))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(ctypes, "CDLL", lambda *_, **__: libc)
        patch.setattr(platforms, "macos_acl", load_module("macos_acl"), raising=False)
        module = load_module("macos")
    monkeypatch.setattr(os, "chflags", Mock(), raising=False)
    return module


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").touch()
    return str(tmp_path / "file")


def format_acl(*entries):
    return b"".join(line + b"\n" for line in (b"!#acl 1", *entries))


def patch_status(monkeypatch, path, **fields):
    real_stat = os.stat
    status = SimpleNamespace(st_uid=os.getuid(), st_gid=os.getgid(), **fields)
    monkeypatch.setattr(os, "stat", lambda name, **options: status if name == path else real_stat(name, **options))


def test_new_file_inherits_only_inheritable_entries_of_its_directory(macos, libc, tmp_path, file):
    libc.acls[bytes(tmp_path)] = format_acl(
        STAFF + b"deny:delete",
        STAFF + b"allow,file_inherit,directory_inherit,only_inherit:read,write",
        UNKNOWN_USER + b"deny,inherited,file_inherit:write",
    )
    libc.acls[os.fsencode(file)] = format_acl(UNKNOWN_USER + b"allow:read", STAFF + b"allow,inherited:execute")
    macos.inherit_permissions(file)
    assert libc.acls[os.fsencode(file)] == format_acl(
        UNKNOWN_USER + b"allow:read", STAFF + b"allow,inherited:read,write", UNKNOWN_USER + b"deny,inherited:write"
    )
    assert not libc.allocations


def test_new_file_gets_no_acl_without_inheritable_entries(macos, libc, tmp_path, file):
    libc.acls[bytes(tmp_path)] = format_acl(STAFF + b"deny:delete")
    macos.inherit_permissions(file)
    assert os.fsencode(file) not in libc.acls


def test_edited_file_keeps_inherited_entries(macos, libc, monkeypatch, file):
    patch_status(monkeypatch, "original", st_birthtime=1000.5, st_flags=0)
    libc.acls[b"original"] = format_acl(STAFF + b"allow,inherited:read,write")
    macos.copy_metadata("original", file)
    assert libc.acls[os.fsencode(file)] == libc.acls[b"original"]


def test_restored_file_gets_creation_time_and_hidden_flag(macos, libc, monkeypatch, file):
    patch_status(monkeypatch, "original", st_birthtime=1000.5, st_flags=stat.UF_HIDDEN | stat.UF_COMPRESSED)
    macos.write_metadata(file, macos.read_metadata("original"))
    assert os.path.getmtime(file) == 1000.5
    os.chflags.assert_called_once_with(file, stat.UF_HIDDEN)
    libc.setxattr.assert_not_called()


def test_clone_of_locked_file_is_unlocked_and_stays_compressed(macos, monkeypatch):
    patch_status(monkeypatch, "clone", st_flags=stat.UF_IMMUTABLE | stat.UF_COMPRESSED)
    macos.clone_file("original", "clone")
    os.chflags.assert_called_once_with("clone", stat.UF_COMPRESSED)


def test_flush_drains_drive_cache_once_after_all_files(macos, monkeypatch, file):
    calls = []
    monkeypatch.setattr("fcntl.F_FULLFSYNC", "F_FULLFSYNC", raising=False)
    monkeypatch.setattr("fcntl.fcntl", lambda _, command: calls.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    macos.flush_files([file, file])
    assert calls == ["fsync", "fsync", "F_FULLFSYNC"]
