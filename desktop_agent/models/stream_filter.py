"""Forwarding a streaming reply to the user, up to where a tool call starts."""

from collections.abc import Sequence
from typing import Literal

from desktop_agent.core.errors import BadReplyError
from desktop_agent.core.events import Emit, TextEvent, ThinkingEvent

ENDLESS_REPLY = (
    "The model kept writing without end, so its reply was cut. Ask for less at once, or choose another model."
)
_HIDDEN_OPENINGS = ("{", "[{", "```json", "<think>")
_TAIL_CHARS = 1500
_PROBE_CHARS = 1000
_MAX_PERIOD_CHARS = 300


class StreamFilter:
    def __init__(self, hidden_markers: Sequence[str], emit: Emit, max_chars: int) -> None:
        self._hidden_markers = hidden_markers
        self._marker_prefixes = {
            marker[:length] for marker in (*hidden_markers, *_HIDDEN_OPENINGS) for length in range(1, len(marker))
        }
        self._emit = emit
        self._max_chars = max_chars
        self._forwarded: list[str] = []
        self._buffer = ""
        self._tail = ""
        self._is_closed = False
        self._length = 0
        self._checked_length = 0

    def feed_chunk(self, kind: Literal["text", "thinking"], text: str) -> None:
        self._check_repetition(text)
        if kind == "thinking":
            self._max_chars += len(text)  # Thinking has a token budget of its own.
            self._emit(ThinkingEvent(text))
        elif not self._is_closed:
            self._forward_text(self._buffer + text)

    def flush_text(self, final_text: str) -> None:
        forwarded = "".join(self._forwarded)
        if final_text.startswith(forwarded) and final_text != forwarded:
            self._emit(TextEvent(final_text[len(forwarded) :]))

    def _forward_text(self, text: str) -> None:
        if not self._forwarded:
            text = text.lstrip()
        offsets = [text.find(marker) for marker in self._hidden_markers if marker in text]
        if not self._forwarded and text.startswith(_HIDDEN_OPENINGS):
            offsets.append(0)
        self._is_closed = bool(offsets)
        withheld_length = max((len(prefix) for prefix in self._marker_prefixes if text.endswith(prefix)), default=0)
        end = min(offsets, default=len(text) - withheld_length)
        self._buffer = text[end:]
        if end:
            self._forwarded.append(text[:end])
            self._emit(TextEvent(text[:end]))

    def _check_repetition(self, text: str) -> None:
        self._length += len(text)
        self._tail = (self._tail + text)[-_TAIL_CHARS:]
        if self._length - self._checked_length <= _MAX_PERIOD_CHARS:
            return
        self._checked_length = self._length
        # The tail is periodic if its start occurs again at a small offset.
        period = self._tail.find(self._tail[:_PROBE_CHARS], 1) if len(self._tail) == _TAIL_CHARS else -1
        if self._length > self._max_chars or 0 < period <= _MAX_PERIOD_CHARS:
            raise BadReplyError(ENDLESS_REPLY)
