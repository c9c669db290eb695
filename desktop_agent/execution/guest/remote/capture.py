"""Output of any length, kept in bounded memory."""

STREAMED_BYTES = 20_000


class Capture:
    """Keeps the first and the last bytes."""

    def __init__(self, keep: int) -> None:
        self._half_limit = max(keep // 2, 1)
        self._head = b""
        self._tail = bytearray()
        self._total_bytes = 0

    def add(self, block: bytes) -> bytes:
        """Append `block`, and return the part of it to stream immediately."""
        streamed = block[: max(STREAMED_BYTES - self._total_bytes, 0)]
        self._total_bytes += len(block)
        head_capacity = self._half_limit - len(self._head)
        self._head += block[:head_capacity]
        self._tail += block[head_capacity:]
        del self._tail[: -self._half_limit]  # constant time for a bytearray
        return streamed

    def text(self) -> str:
        omitted_bytes = self._total_bytes - len(self._head) - len(self._tail)
        gap = f"\n[… {omitted_bytes:,} bytes cut …]\n".encode() if omitted_bytes else b""
        return (self._head + gap + self._tail).decode(errors="replace")
