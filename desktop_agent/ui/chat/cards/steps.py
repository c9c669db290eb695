"""Cards for a task in progress: its plan, its progress and its steps."""

import posixpath

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QProgressBar, QSizePolicy

from desktop_agent.core import formatting
from desktop_agent.core.events import ProgressEvent
from desktop_agent.ui.chat.cards.base import Card, build_icon_row
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.widgets import Elided, Glyph, button, code_box, column, frame, label, row

_MAX_TITLE_CHARS = 300
_MAX_PLAN_CHARS = 1000
_MAX_DETAIL_LINES = 12
_CHARS_PER_LINE = 60
_RECENT_RESULTS = 4
_SECONDS_PER_MINUTE = 60


class PlanCard(Card):
    def build(self) -> None:
        text = label(formatting.escape_invisible(translate_message(self.item.text, "plan")[:_MAX_PLAN_CHARS]))
        text.setAccessibleDescription(tr("The plan"))
        self._layout.addLayout(build_icon_row(Glyph("scroll-text", "accent", 18), text))


class ProgressCard(Card):
    """A progress bar above the most recent results."""

    def build(self) -> None:
        self.title = Elided()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName(tr("Progress"))
        self.result_labels = [Elided("small") for _ in range(_RECENT_RESULTS)]
        results = column(*self.result_labels, spacing=2)
        self._layout.addWidget(frame("soft", column(self.title, self.bar, results, margin=12)))

    def refresh(self) -> None:
        progress = self.item.progress
        assert progress
        self.title.setText(_describe_progress(progress, is_running=self.item.running))
        self.bar.setRange(0, max(1, progress.total))
        self.bar.setValue(progress.done)
        self.bar.setVisible(progress.done < progress.total)
        results = self.item.results[-_RECENT_RESULTS:] if progress.done < progress.total else []
        for index, result_label in enumerate(self.result_labels):
            result_label.setVisible(index < len(results))
        for result_label, (path, result) in zip(self.result_labels, results, strict=False):
            text = "  →  ".join(
                filter(None, [posixpath.basename(path), translate_message(result, "phrase")[:_MAX_TITLE_CHARS]])
            )
            result_label.setText(formatting.escape_to_one_line(text))


class StepCard(Card):
    """A step's summary, which opens to its output. Its code takes a second click."""

    def build(self) -> None:
        self.glyph = Glyph("wrench")
        self.title = Elided("muted")
        self.chevron = Glyph("chevron-right", size_pixels=14)
        self.heading = button("", self._toggle_details, "step")
        self.heading.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        heading_layout = row(self.glyph, self.title, None, self.chevron)
        heading_layout.setContentsMargins(11, 0, 10, 0)
        self.heading.setLayout(heading_layout)
        self.details: QPlainTextEdit | None = None
        self._layout.addWidget(self.heading)

    def refresh(self) -> None:
        item = self.item
        if item.kind == "thinking":
            title = tr("Thinking")
            self.glyph.show_icon("brain")
        else:
            title = translate_message(item.text, "plan")[:_MAX_TITLE_CHARS] or tr("Working…")
            # No green tick: that a step ran does not show that its result is right.
            icon_name = "clock" if item.running else "circle-alert" if item.failed else "wrench"
            self.glyph.show_icon(icon_name, "caution" if item.failed else "muted")
        self.title.setText(formatting.escape_to_one_line(title))
        self.heading.setAccessibleName(title)
        self.chevron.show_icon("chevron-down" if item.is_expanded else "chevron-right")
        if item.is_expanded and not self.details:
            self.details = code_box()
            self.details.setAccessibleName(tr("Details of this step"))
            self._code_button = button(tr("Show the code"), self._show_code, "link")
            self._layout.addWidget(self.details)
            self._layout.addWidget(self._code_button)
        if self.details:
            self.details.setVisible(item.is_expanded)
            self._code_button.setVisible(item.is_expanded and bool(item.call) and not item.shows_code)
            if item.is_expanded:
                self._update_details(self.details)

    def _update_details(self, details: QPlainTextEdit) -> None:
        item = self.item
        text = item.text if item.kind == "thinking" else item.detail
        if item.failed:
            text = translate_message(text)
        if item.shows_code:
            text = f"{item.call}\n\n{text}"
        text = formatting.escape_invisible(text.strip())
        line_count = min(_MAX_DETAIL_LINES, sum(len(line) // _CHARS_PER_LINE + 1 for line in text.split("\n")))
        details.setFixedHeight((line_count + 1) * details.fontMetrics().lineSpacing() + 10)
        if text != details.toPlainText():
            details.setPlainText(text)
            if item.running:
                details.moveCursor(QTextCursor.MoveOperation.End)

    def _toggle_details(self) -> None:
        self.item.is_expanded = not self.item.is_expanded
        self.item.shows_code = False
        self._notify_changed()

    def _show_code(self) -> None:
        self.item.shows_code = True
        self._notify_changed()


def _describe_progress(progress: ProgressEvent, *, is_running: bool) -> str:
    if not is_running:
        return tr("Read {done:,} of {total:,}", done=progress.done, total=progress.total)
    counts = {"current": progress.done + 1, "total": progress.total}
    if progress.seconds_left is None:
        return tr("Reading {current:,} of {total:,}", **counts)
    if progress.seconds_left < _SECONDS_PER_MINUTE:
        return tr("Reading {current:,} of {total:,}, less than a minute left", **counts)
    minutes = round(progress.seconds_left / _SECONDS_PER_MINUTE)
    if minutes == 1:
        return tr("Reading {current:,} of {total:,}, about a minute left", **counts)
    return tr("Reading {current:,} of {total:,}, about {minutes:,} minutes left", minutes=minutes, **counts)
