"""A progress bar on stderr."""

import shutil
import sys

from desktop_agent.core import formatting
from desktop_agent.core.events import ProgressEvent
from desktop_agent.terminal.console import print_message

_BAR_WIDTH = 20
_SECONDS_PER_MINUTE = 60


class ProgressBar:
    """Each result is a line. In a terminal, a bar is redrawn below them; it needs no thread and no escape codes."""

    def __init__(self) -> None:
        self._drawn_width = 0

    def update(self, event: ProgressEvent) -> None:
        self.clear()
        if event.path:
            result = " → ".join(filter(None, [event.path, event.result]))
            print_message(formatting.escape_to_one_line(f"[{event.done}/{event.total}] {result}"), "dim")
        if event.done < event.total and sys.stderr.isatty():
            bar = ("█" * (_BAR_WIDTH * event.done // event.total)).ljust(_BAR_WIDTH, "░")
            line = f"{bar} {_describe_progress(event)}"[: shutil.get_terminal_size().columns - 1]
            print(line, end="", file=sys.stderr, flush=True)
            self._drawn_width = len(line)

    def clear(self) -> None:
        if self._drawn_width:
            print(f"\r{' ' * self._drawn_width}\r", end="", file=sys.stderr, flush=True)
            self._drawn_width = 0


def _describe_progress(event: ProgressEvent) -> str:
    text = f"Reading {event.done + 1:,} of {event.total:,}"
    if event.seconds_left is None:
        return text
    if event.seconds_left < _SECONDS_PER_MINUTE:
        return f"{text}, less than a minute left"
    return f"{text}, about {formatting.format_count(round(event.seconds_left / _SECONDS_PER_MINUTE), 'minute')} left"
