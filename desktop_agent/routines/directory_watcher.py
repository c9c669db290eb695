"""Detecting new, completely written files in a watched directory."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path
from posixpath import normpath

from desktop_agent.core.errors import SetupError
from desktop_agent.routines.partial_files import is_partial, is_unfinished
from desktop_agent.routines.routine import Routine
from desktop_agent.routines.store import Record
from desktop_agent.routines.triggers import Arrival
from desktop_agent.workspace.conflicts import is_file_open

_MAX_REMOVED_FINGERPRINTS = 5000  # fingerprints of removed files, which an undo may restore
_RESCAN_SECONDS = 60  # rewriting a file does not change its directory's mtime


def get_watched_directory(routine: Routine) -> Path | None:
    return Path(routine.workspace, routine.when.folder) if isinstance(routine.when, Arrival) else None


def get_fingerprints(name: str, status: os.stat_result) -> tuple[str, str]:
    """One of the two fingerprints survives a rename, and the other a restore."""
    stamp = f"{status.st_size}/{status.st_mtime_ns}"
    return f"{stamp}/{name}", f"{stamp}//{status.st_ino or name}"


def list_watched_files(routine: Routine) -> dict[str, os.stat_result]:
    directory = get_watched_directory(routine)
    found = {}
    assert directory and isinstance(routine.when, Arrival)
    try:
        with os.scandir(directory) as scan:
            for item in scan:
                if item.name[0] != "." and routine.when.matches(item.name) and item.is_file(follow_symlinks=False):
                    with contextlib.suppress(FileNotFoundError):
                        found[item.name] = os.lstat(item.path)
    except OSError as error:
        raise SetupError(
            f"Cannot watch {directory} ({error.strerror}). Put it back, or choose another folder."
        ) from error
    return found


def mark_as_seen(record: Record, files: Iterable[Path]) -> None:
    """Keep the current versions of `files` from triggering the routine."""
    directory = get_watched_directory(record.routine)
    for file in (file for file in files if file.parent == directory):
        with contextlib.suppress(OSError):
            record.seen += get_fingerprints(file.name, file.lstat())


def prune_fingerprints(record: Record) -> None:
    if len(record.seen) > 2 * _MAX_REMOVED_FINGERPRINTS:
        present = {
            fingerprint
            for item in list_watched_files(record.routine).items()
            for fingerprint in get_fingerprints(*item)
        }
        removed = [fingerprint for fingerprint in record.seen if fingerprint not in present]
        record.seen = [*removed[-_MAX_REMOVED_FINGERPRINTS:], *present.intersection(record.seen)]


class DirectoryWatcher:
    """Polls one routine's directory. While that is unchanged, a poll costs one `stat`."""

    def __init__(self, settle_seconds: float) -> None:
        self._settle_seconds = settle_seconds
        self._state: object = None
        self._last_scan = 0.0
        self._pending: dict[str, float] = {}  # when each new file was first seen as it is now

    @property
    def is_waiting(self) -> bool:
        return bool(self._pending)

    def list_new_files(self, record: Record) -> list[str]:
        """Paths in the workspace, oldest first. This blocks."""
        directory = get_watched_directory(record.routine)
        when = record.routine.when
        now = time.monotonic()
        assert directory and isinstance(when, Arrival)
        state = (when, directory, directory.stat().st_mtime_ns) if directory.is_dir() else None
        if state and state == self._state and not self._pending and now - self._last_scan < _RESCAN_SECONDS:
            return []
        seen = set(record.seen)
        files = sorted(list_watched_files(record.routine).items(), key=lambda item: item[1].st_mtime_ns)
        new = {
            get_fingerprints(name, status)[0]: name
            for name, status in files
            if status.st_size and seen.isdisjoint(get_fingerprints(name, status)) and not is_partial(name)
        }
        self._state = state
        self._last_scan = now
        self._pending = {fingerprint: self._pending.get(fingerprint, now) for fingerprint in new}
        settled = (
            new[fingerprint] for fingerprint, since in self._pending.items() if now - since >= self._settle_seconds
        )
        ready = (
            name
            for name in settled
            if not (is_unfinished(directory / name) or is_file_open(directory / name, online_only=False))
        )
        return [normpath(f"{when.folder}/{name}") for name in ready]
