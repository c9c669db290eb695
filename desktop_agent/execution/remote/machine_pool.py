"""The machines of one place. They are deleted at exit; those left by a crash are deleted at the next start."""

import atexit
import contextlib
import logging
import uuid
from pathlib import Path

from filelock import FileLock, Timeout

from desktop_agent.config import get_data_directory
from desktop_agent.places.provider import ComputeError, Machine, Provider, Spec

log = logging.getLogger(__name__)


class MachinePool:
    """Machines are labelled with `owner`.

    A marker file records that some may exist; a lock, that the owner is alive.
    """

    def __init__(self, provider: Provider) -> None:
        self.owner = uuid.uuid4().hex
        self._provider = provider
        self._machine_ids: set[str] = set()
        self._ownership: tuple[Path, FileLock] | None = None
        self._may_have_orphans = False  # whether a machine may exist that is not in `_machine_ids`

    def create(self, spec: Spec) -> Machine:
        if self._ownership is None:
            directory = get_data_directory() / "machines" / self._provider.name
            directory.mkdir(parents=True, exist_ok=True)
            self._delete_orphans(directory)
            self._ownership = marker, lock = directory / f"{self.owner}.owner", _make_lock(directory, self.owner)
            lock.acquire()
            marker.touch()
        had_orphans = self._may_have_orphans
        self._may_have_orphans = True
        machine = self._provider.create(spec)
        self._machine_ids.add(machine.id)
        self._may_have_orphans = had_orphans
        # Register last: hooks run in reverse order, and the SDK may just have registered its own shutdown hook.
        atexit.unregister(self.close)
        atexit.register(self.close)
        return machine

    def delete(self, machine_id: str) -> None:
        self._machine_ids.discard(machine_id)
        try:
            self._provider.delete(machine_id)
        except ComputeError as error:
            self._may_have_orphans = True
            log.warning("The sandbox %s could not be removed, and will be tried again: %s", machine_id, error)

    def close(self) -> None:
        for machine_id in list(self._machine_ids):
            self.delete(machine_id)
        if self._ownership:
            marker, lock = self._ownership
            self._ownership = None
            lock.release()
            if not self._may_have_orphans:
                _delete_marker(marker)
            atexit.unregister(self.close)
        self._provider.close()

    def _delete_orphans(self, directory: Path) -> None:
        with contextlib.ExitStack() as locks:
            stale_markers = []
            for marker in directory.glob("*.owner"):
                with contextlib.suppress(Timeout):
                    locks.enter_context(_make_lock(directory, marker.stem).acquire(blocking=False))
                    stale_markers.append(marker)
            try:
                owners = {marker.stem for marker in stale_markers}
                for machine_id, owner in self._provider.owners().items() if stale_markers else ():
                    if owner in owners:
                        self._provider.delete(machine_id)
            except ComputeError as error:
                log.warning("Sandboxes that an earlier run left could not be removed: %s", error)
                return
        for marker in stale_markers:
            _delete_marker(marker)


def _delete_marker(marker: Path) -> None:
    for path in (marker, marker.with_suffix(".lock")):
        with contextlib.suppress(OSError):  # another process may be deleting it too
            path.unlink()


def _make_lock(directory: Path, owner: str) -> FileLock:
    return FileLock(directory / f"{owner}.lock", thread_local=False)
