"""Change notification for a directory tree, which saves scanning it after every command."""

import contextlib
import ctypes
import errno
import os
import struct
import sys
import weakref

from desktop_agent.core.changes import join_path

# From inotify(7).
_WRITTEN = 0x2 | 0x4 | 0x8  # IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE
_DELETED = 0x200
_ADDED_OR_REMOVED = 0x40 | 0x80 | 0x100 | _DELETED  # IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE
_SELF_REMOVED = 0x400 | 0x800  # IN_DELETE_SELF, IN_MOVE_SELF
_EVENTS_LOST = 0x2000 | 0x4000  # IN_UNMOUNT, IN_Q_OVERFLOW
_ONLY_REAL_DIRECTORY = 0x1000000 | 0x2000000  # IN_ONLYDIR, IN_DONT_FOLLOW
_EVENT_HEADER = struct.Struct("iIII")  # watch descriptor, mask, cookie, name length


class ChangeWatcher:
    """Collects the paths that change in watched directories. Only Linux reports changes synchronously.

    On other systems, and past the kernel's limits, `take_changed_paths` returns None and the caller must scan.
    """

    def __init__(self) -> None:
        self._directories: dict[int, set[str]] = {}
        self._event_masks: dict[str, int] = {}
        self._has_lost_events = False
        self._descriptor = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None, use_errno=True)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._is_complete = self._descriptor >= 0
        if self._is_complete:
            weakref.finalize(self, os.close, self._descriptor)

    def watch_directory(self, path: str, real_path: str) -> None:
        """Report changes to the children of `real_path` as children of `path`. The root's `path` is empty."""
        if sys.platform == "linux" and self._is_complete:
            mask = _WRITTEN | _ADDED_OR_REMOVED | _SELF_REMOVED | _ONLY_REAL_DIRECTORY
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(real_path), mask)
            if watch >= 0:
                self._directories.setdefault(watch, set()).add(path)
            elif ctypes.get_errno() not in (errno.ENOENT, errno.ENOTDIR):
                self._is_complete = False

    def take_changed_paths(self) -> set[str] | None:
        """Return the paths that changed since the last call, or None if that set may be incomplete."""
        self._read_events()
        # A file that was written and then deleted may have been a hard link to one that got no event.
        may_hide_link = any(mask & _DELETED and mask & _WRITTEN for mask in self._event_masks.values())
        is_exact = self._is_complete and not self._has_lost_events and not may_hide_link
        paths = set(self._event_masks)
        self._event_masks.clear()
        self._has_lost_events = False
        return paths if is_exact else None

    def _read_events(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._is_complete:
                buffer = os.read(self._descriptor, 1 << 16)
                offset = 0
                while offset < len(buffer):
                    watch, mask, _, name_length = _EVENT_HEADER.unpack_from(buffer, offset)
                    offset += _EVENT_HEADER.size + name_length
                    self._record_event(watch, mask, os.fsdecode(buffer[offset - name_length : offset].rstrip(b"\0")))

    def _record_event(self, watch: int, mask: int, name: str) -> None:
        directories = self._directories.get(watch, set())
        if mask & _EVENTS_LOST or (mask & _SELF_REMOVED and "" in directories):
            self._has_lost_events = True
        elif name:
            for path in (join_path(directory, name) for directory in directories):
                self._event_masks[path] = self._event_masks.get(path, 0) | mask
