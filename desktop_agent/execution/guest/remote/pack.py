"""The transfer format: JSON lines, each file record followed by its content in blocks, split into parts."""

from __future__ import annotations

import json

TYPE_CHECKING = False  # `typing` would slow the start of every command
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import IO, Any

_BLOCK_BYTES = 1 << 20
_MAX_LINE_BYTES = 64 << 20


class Writer:
    def __init__(self, part_bytes: int, put: Callable[[int, bytes], object]) -> None:
        self.parts = 0
        self._part_bytes = part_bytes
        self._put = put
        self._buffer = bytearray()

    def record(self, *fields: object) -> None:
        self._write(json.dumps(fields).encode() + b"\n")

    def content(self, source: IO[bytes]) -> str:
        """Add a file's bytes, and return their digest."""
        import hashlib

        hasher = hashlib.sha256()
        while block := source.read(_BLOCK_BYTES):
            hasher.update(block)
            self._write(b"%d\n" % len(block) + block)
        self._write(b"0\n")
        return hasher.hexdigest()

    def finish(self, inline_bytes: int) -> str:
        """Return the reference by which the reader finds the pack. A pack of up to `inline_bytes` is embedded in it."""
        if not self.parts and len(self._buffer) <= inline_bytes:
            return "=" + self._buffer.hex()
        self._flush()
        return f"#{self.parts}"

    def _write(self, data: bytes) -> None:
        self._buffer += data
        while len(self._buffer) > self._part_bytes:
            self._flush()

    def _flush(self) -> None:
        self._put(self.parts, bytes(self._buffer[: self._part_bytes]))
        del self._buffer[: self._part_bytes]
        self.parts += 1


class Reader:
    """A pack that is damaged raises `ValueError`."""

    def __init__(self, reference: str, get: Callable[[int], bytes]) -> None:
        self._parts = map(get, range(int(reference[1:]) if reference[0] == "#" else 0))
        self._buffer = bytes.fromhex(reference[1:]) if reference[0] == "=" else b""
        self._offset = 0

    def records(self) -> Iterator[list[Any]]:
        while self._offset < len(self._buffer) or self._read_next_part():
            yield json.loads(self._read_line())

    def content(self, write: Callable[[bytes], object]) -> str:
        """Stream the content of the last file record to `write`, and return its digest."""
        import hashlib

        hasher = hashlib.sha256()
        while size := int(self._read_line()):
            while len(self._buffer) - self._offset < size or size < 0:
                if not 0 < size <= _BLOCK_BYTES or not self._read_next_part():
                    raise ValueError("a file is cut short")
            block = self._buffer[self._offset : self._offset + size]
            self._offset += size
            hasher.update(block)
            write(block)
        return hasher.hexdigest()

    def _read_line(self) -> bytes:
        while (end := self._buffer.find(b"\n", self._offset)) < 0:
            if len(self._buffer) - self._offset > _MAX_LINE_BYTES or not self._read_next_part():
                raise ValueError("a line is cut short")
        line = self._buffer[self._offset : end]
        self._offset = end + 1
        return line

    def _read_next_part(self) -> bool:
        part = next(self._parts, b"")
        self._buffer = self._buffer[self._offset :] + part
        self._offset = 0
        return bool(part)
