"""Detection of files that the user changed between the tasks of a chat, after the model had seen them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from posixpath import basename

from desktop_agent.core.messages import Message
from desktop_agent.workspace.files import Workspace


class ExternalEditDetector:
    """A draft notices edits made during its task. This covers the idle intervals, in which only the user writes."""

    def __init__(self) -> None:
        self._idle_intervals: list[tuple[int, int]] = []
        self._idle_since_ns: int | None = None

    @contextmanager
    def watch_task(self, workspace: Workspace, earlier_messages: Sequence[Message]) -> Iterator[None]:
        if self._idle_since_ns is not None:
            self._idle_intervals.append((self._idle_since_ns, time.time_ns()))
        messages = list(earlier_messages)

        def is_outdated(path: str, mtime_ns: int) -> bool:
            is_edited = any(start < mtime_ns <= end for start, end in self._idle_intervals)
            return is_edited and any(_mentions_file(message, basename(path)) for message in messages)

        workspace.is_outdated = is_outdated
        try:
            yield
        finally:
            self._idle_since_ns = time.time_ns()


def _mentions_file(message: Message, name: str) -> bool:
    arguments = (str(value) for call in message.calls for value in call.args.values())
    return any(name in text for text in (message.content, message.context, *arguments))
