"""Buffering of a script's small writes. Each write stores a whole new file, so consecutive ones are combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from posixpath import basename
from typing import Any

from desktop_agent.core.folding import fold_file_name
from desktop_agent.workspace.contents import get_suffix

type Writer = Callable[[str, list[Any]], None]


@dataclass
class _PendingWrite:
    path: str
    writer: Writer
    items: list[Any] = field(default_factory=list)  # strings, bytes or rows


class WriteBuffer:
    def __init__(self) -> None:
        # Keyed by folded file name, so that two spellings of one path never have separate entries.
        self._pending: dict[str, _PendingWrite] = {}

    def get_writer(self, path: str) -> Writer | None:
        """The function that will write the pending items of `path`, if there is an entry for it."""
        pending = self._pending.get(_get_key(path))
        return pending.writer if pending and pending.path == path else None

    def add_items(self, path: str, writer: Writer, items: Sequence[Any]) -> None:
        if self.get_writer(path) != writer:
            self.flush_paths([path])
        self._pending.setdefault(_get_key(path), _PendingWrite(path, writer)).items += items

    def flush_paths(self, arguments: Sequence[object]) -> None:
        """Flush what a call with these arguments may see: the files that they name, or else everything."""
        if not arguments or not all(map(_is_file_name, arguments[:1])) or any(isinstance(a, list) for a in arguments):
            self.flush_all()
        for argument in arguments:
            if isinstance(argument, str) and (pending := self._pending.pop(_get_key(argument), None)):
                pending.writer(pending.path, pending.items)

    def flush_all(self) -> None:
        for key in list(self._pending):
            pending = self._pending.pop(key)
            pending.writer(pending.path, pending.items)


def _get_key(path: str) -> str:
    return fold_file_name(basename(path))


def _is_file_name(argument: object) -> bool:
    return isinstance(argument, str) and bool(get_suffix(argument)) and not set("*?[\n") & set(argument)
