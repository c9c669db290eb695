"""The progress of a long download or copy."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtWidgets import QProgressBar, QWidget
from shiboken6 import isValid

from desktop_agent.core import formatting
from desktop_agent.core.messages import Progress
from desktop_agent.ui.i18n import get_catalog, tr
from desktop_agent.ui.widgets import column, label

_MIN_SAMPLE_SECONDS = 5  # before the remaining time is estimated
_MAX_DISPLAYED_SECONDS = 90


class TransferProgress(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.bar = QProgressBar(textVisible=False)
        self.text = label(variant="muted")
        self.bar.setAccessibleName(tr("Progress"))
        self._first_progress = Progress("")
        self._start_time = 0.0
        self._is_running = False
        self.setLayout(column(self.bar, self.text, spacing=6))
        self.hide()

    @contextmanager
    def track_transfer(self) -> Iterator[None]:
        self._is_running = True
        self.show_progress(Progress(tr("Starting")))
        self.show()
        try:
            yield
        finally:
            self._is_running = False
            if isValid(self):
                self.hide()

    def show_progress(self, progress: Progress) -> None:
        if not (self._is_running and isValid(self)):  # a report from a thread may come late
            return
        if (progress.text, progress.total) != (
            self._first_progress.text,
            self._first_progress.total,
        ) or not self._first_progress.done:
            self._first_progress = progress  # the rate excludes the bytes that a resumed download already had
            self._start_time = time.monotonic()
        self.bar.setRange(0, 1000 if progress.total else 0)
        self.bar.setValue(progress.done * 1000 // (progress.total or 1))
        remaining_time = format_remaining_time(
            progress.done - self._first_progress.done,
            time.monotonic() - self._start_time,
            progress.total - progress.done,
        )
        self.text.setText(
            " · ".join(
                filter(
                    None,
                    [formatting.escape_invisible(formatting.format_progress(progress, get_catalog())), remaining_time],
                )
            )
        )


def format_remaining_time(transferred: int, seconds: float, remaining: int) -> str:
    if seconds < _MIN_SAMPLE_SECONDS or transferred <= 0 or remaining <= 0:
        return ""
    minutes = round(remaining / transferred * seconds / 60)
    return tr("about {count} minutes left", count=minutes) if minutes > 1 else tr("about a minute left")


def describe_duration(seconds: float) -> str:
    if seconds < _MAX_DISPLAYED_SECONDS:
        return tr("about {count} seconds", count=max(5, round(seconds / 5) * 5))
    return tr("about {count} minutes", count=round(seconds / 60))
