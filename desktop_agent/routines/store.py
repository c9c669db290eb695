"""Routines on disk: one JSON file each, with its scheduling state and its runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from desktop_agent.config import write_atomically
from desktop_agent.core.errors import SetupError
from desktop_agent.routines.routine import Routine, Run

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_VERSION = 1
_MAX_RUNS = 30  # besides those in the inbox


@dataclass
class Record:
    routine: Routine
    served: str = ""  # the last scheduled time that was handled
    seen: list[str] = field(default_factory=list)  # fingerprints of the files that no longer trigger it, oldest first
    runs: list[Run] = field(default_factory=list)  # oldest first

    def add_run(self, run: Run) -> None:
        known = any(other.id == run.id for other in self.runs)
        runs = [run if other.id == run.id else other for other in self.runs]
        if not known:
            runs.append(run)
        self.runs = [item for index, item in enumerate(runs) if item.in_inbox or index >= len(runs) - _MAX_RUNS]


class Store:
    def __init__(self, directory: Path) -> None:
        self.folder = directory
        self.problems: list[str] = []  # with the files that the last `all` could not read
        self._cache: dict[str, tuple[object, Record]] = {}

    def list_records(self) -> list[Record]:
        """Only a file that has changed is read again. The records must not be altered."""
        cache = {}
        problems = []
        for file in self.folder.glob("*.json"):
            try:
                status = file.stat()
                stamp = (status.st_mtime_ns, status.st_ino, status.st_size)
                known = self._cache.get(file.name)
                cache[file.name] = known if known and known[0] == stamp else (stamp, self._load_record(file))
            except FileNotFoundError:
                continue
            except SetupError as error:
                problems.append(str(error))
        self._cache = cache
        self.problems = problems
        return sorted((record for _, record in cache.values()), key=lambda record: record.routine.name.casefold())

    @contextmanager
    def edit_record(self, routine: str, new: Record | None = None) -> Iterator[Record | None]:
        """Read, modify and write a record under the store lock. Yields None if it has been removed."""
        file = self._get_path(routine)
        try:
            with self.create_lock("store"):
                record = self._load_record(file) if file.exists() else new
                yield record
                if record:
                    write_atomically(file, json.dumps({"version": _VERSION, **asdict(record)}))
        except OSError as error:
            raise SetupError(f"Cannot save to {file} ({error.strerror}). Free some disk space, then retry.") from error

    def remove_record(self, routine: str) -> None:
        with self.create_lock("store"):
            self._get_path(routine).unlink(missing_ok=True)

    def create_lock(self, name: str) -> FileLock:
        self.folder.mkdir(exist_ok=True)
        return FileLock(self.folder / f"{name}.lock", thread_local=False)

    def _get_path(self, routine: str) -> Path:
        if not routine.isalnum():
            raise ValueError(f"{routine!r} is not a routine's id. Leave the id as it was made.")
        return self.folder / f"{routine}.json"

    def _load_record(self, file: Path) -> Record:
        try:
            stored = json.loads(file.read_bytes())
            if stored["version"] > _VERSION:
                raise SetupError(f"{file} was written by a newer desktop-agent. Update the app to use that routine.")
            return _get_adapter().validate_python(stored)
        except (ValueError, LookupError, TypeError, RecursionError, PermissionError) as error:
            raise SetupError(f"The routine in {file} is damaged, and does not run. Restore or delete it.") from error


@cache
def _get_adapter() -> TypeAdapter[Record]:
    from pydantic import TypeAdapter

    return TypeAdapter(Record)
