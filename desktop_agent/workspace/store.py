"""The undo store: the journal and the stored file contents of all workspaces, under one quota."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from desktop_agent.config import read_settings
from desktop_agent.core.changes import Change
from desktop_agent.storage import text_cache
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.storage.database import Database
from desktop_agent.storage.journal import Journal

log = logging.getLogger(__name__)
DEFAULT_QUOTA_MB = 10_000
_MIN_RETENTION_SECONDS = 30 * 24 * 3600


class UndoStore:
    def __init__(self, directory: Path, database: Database) -> None:
        self.directory = directory
        self.journal = Journal(database)
        self.blobs = BlobStore(directory)

    @property
    def quota(self) -> int:
        quota_mb = read_settings().undo_quota_mb
        return int(DEFAULT_QUOTA_MB if quota_mb is None else quota_mb) * 1_000_000

    @property
    def used(self) -> int:
        return self.journal.count_stored_bytes()

    def acquire_lock(self) -> AbstractContextManager[object]:
        """Return the lock for transactions. It spans processes and workspaces, as one may contain another."""
        from filelock import FileLock

        return FileLock(self.directory / "landing.lock")

    def clear(self) -> None:
        """Delete the history of every workspace. The workspaces themselves are not changed."""
        self.delete_tasks(self.journal.list_tasks_before(time.time() + 1))
        self.remove_orphaned_blobs()
        text_cache.trim_cache(0)

    def delete_tasks(self, task_ids: Sequence[int]) -> None:
        self.release_blobs(self.journal.delete_tasks(task_ids))

    def release_blobs(self, digests: Iterable[str]) -> None:
        """Remove the blobs among `digests` that no task refers to."""
        if unused := self.journal.find_unused_digests(digests):
            try:
                with self.acquire_lock():  # A transaction needs its blobs before its receipt refers to them.
                    self.blobs.remove(self.journal.find_unused_digests(unused))
            except OSError as error:  # On Windows, a preview may hold a blob open. `sweep` removes it later.
                log.info("Removal of unused blobs is postponed: %s", error)

    def remove_orphaned_blobs(self) -> None:
        """Remove the blobs that crashed tasks left."""
        self.release_blobs(self.blobs.list_old_blobs())
        text_cache.trim_cache()

    def enforce_quota(self, changes: Sequence[Change]) -> list[Change]:
        """Evict tasks past the retention period to make room. Mark the largest losses that exceed it as `to_trash`."""
        required_bytes = sum(map(_get_stored_size, changes))
        quota = self.quota
        excess_bytes = self.used + required_bytes - quota if required_bytes else 0
        if excess_bytes > 0 and required_bytes <= quota:
            for task_id in self.journal.list_tasks_before(time.time() - _MIN_RETENTION_SECONDS):
                self.delete_tasks([task_id])
                if (excess_bytes := self.used + required_bytes - quota) <= 0:
                    break
        trashed = set()
        for change in sorted((change for change in changes if change.loses_bytes), key=_get_stored_size, reverse=True):
            if excess_bytes > 0:
                trashed.add(change)
                excess_bytes -= _get_stored_size(change)
        return [
            replace(change, to_trash=change in trashed) if change.to_trash or change in trashed else change
            for change in changes
        ]


def _get_stored_size(change: Change) -> int:
    old_size = change.before.size if change.before and change.loses_bytes else 0
    return old_size + (change.after.size if change.after and change.after.digest else 0)
