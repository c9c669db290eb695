"""The panel beside a review table: the selected file, its extracted values, and what changes in it."""

import asyncio
from functools import cached_property, partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QStackedWidget, QWidget

from desktop_agent.api.previews import PreviewSource
from desktop_agent.core import formatting
from desktop_agent.core.changes import Change
from desktop_agent.core.decisions import Request
from desktop_agent.core.evidence import Citation, FieldValue, Record
from desktop_agent.ui.approval.changes import DiffHighlighter
from desktop_agent.ui.i18n import tr, translate_reason
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.viewer.preview import PreviewView
from desktop_agent.ui.widgets import Elided, button, code_box, column, label, replace_children, row, tooltip

_MAX_FIELDS = 6
_MAX_NOTE_CHARS = 300


class EvidencePanel(QWidget):
    def __init__(self, request: Request, tasks: BackgroundTasks) -> None:
        super().__init__()
        self._request = request
        self._tasks = tasks
        self._diff_task: asyncio.Task[object] | None = None
        self._change: Change | None = None
        self.title = Elided("heading")
        self._diff_button = button("", self._toggle_diff, "link")
        self.note = label(variant="muted")
        self.doubt = label(variant="caution")
        self._fields = column(spacing=0)
        self.preview = PreviewView(tasks)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.preview)
        header = row(self.title, self._diff_button)
        header.setStretch(0, 1)
        layout = column(header, self.note, self.doubt, self._fields, self._stack, spacing=6)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)
        self.setMinimumWidth(240)
        self._reset("")

    @cached_property
    def text(self) -> QPlainTextEdit:
        view = code_box()
        view.setAccessibleName(tr("Difference"))
        self._highlighter = DiffHighlighter(view.document())
        self._stack.addWidget(view)
        return view

    def show_change(self, change: Change, record: Record | None, problem: str) -> None:
        self._reset(change.old_path, translate_reason(record.reason) if record else "", problem)
        self._change = change
        fields = record.fields if record else ()
        replace_children(self._fields, *map(self._build_field_button, fields[:_MAX_FIELDS]))
        self._diff_button.setVisible(change.rewrites)
        if change.kind == "edit" or change.rewrites:
            self._show_diff(change)
        else:
            self._show_content(change, next((value.citation for value in fields if value.citation), None))

    def show_value(self, record: Record, value: FieldValue | None) -> None:
        citation = value.citation if value else None
        path = citation.path if citation else record.path
        note = tr("The document says: “{quote}”", quote=citation.quote) if citation else translate_reason(record.reason)
        self._reset(path, note, translate_reason((value and value.doubt) or record.doubt))
        self._show_path(path, citation)

    def show_commands(self) -> None:
        self._reset(tr("What was run on the draft"))
        self.text.setPlainText(formatting.escape_invisible("\n\n".join(self._request.commands)))
        self._stack.setCurrentWidget(self.text)

    def show_message(self, text: str) -> None:
        self._reset("")
        self._stack.setCurrentWidget(self.preview)
        self.preview.show_message(text)

    def _reset(self, title: str, note: str = "", doubt: str = "") -> None:
        if self._diff_task:
            self._diff_task.cancel()
        self.title.setText(formatting.escape_to_one_line(title))
        for widget, text in ((self.note, note), (self.doubt, doubt)):
            widget.setText(formatting.escape_to_one_line(text[:_MAX_NOTE_CHARS]))
            widget.setVisible(bool(text))
        self._diff_button.hide()
        replace_children(self._fields)

    def _build_field_button(self, value: FieldValue) -> QWidget:
        text = formatting.escape_to_one_line(f"{value.name}: {value.text or '—'}"[:_MAX_NOTE_CHARS])
        citation = value.citation
        widget = button(text, partial(self._show_citation, citation), "fact", "file-search")
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        widget.setEnabled(citation is not None)
        if citation:
            widget.setToolTip(tooltip(formatting.escape_to_one_line(citation.quote)))
        else:
            widget.setCursor(Qt.CursorShape.ArrowCursor)
        return widget

    def _show_citation(self, citation: Citation | None) -> None:
        if self._change and citation and citation.path == self._change.old_path:
            self._show_content(self._change, citation)
        elif citation:
            self._show_path(citation.path, citation)

    def _show_content(self, change: Change, citation: Citation | None) -> None:
        self._set_diff_button_text(tr("Show the changes"))
        if change.is_folder:
            self._stack.setCurrentWidget(self.preview)
            self.preview.show_message(tr("A folder."))
        else:
            self._show_file(PreviewSource(self._request.locate(change), change.old_path), citation)

    def _show_path(self, path: str, citation: Citation | None) -> None:
        self._show_file(PreviewSource(self._request.locate(path), path), citation)

    def _show_file(self, source: PreviewSource, citation: Citation | None) -> None:
        self._stack.setCurrentWidget(self.preview)
        self.preview.show_file(source, citation)

    def _show_diff(self, change: Change) -> None:
        async def load_diff() -> None:
            self.text.setPlainText(await asyncio.to_thread(self._request.diff, change))

        self._set_diff_button_text(tr("Show the result"))
        self.text.clear()
        self._stack.setCurrentWidget(self.text)
        self._diff_task = self._tasks.start(load_diff(), owner=self)

    def _toggle_diff(self) -> None:
        if self._change and self._stack.currentWidget() is self.preview:
            self._show_diff(self._change)
        elif self._change:
            self._show_content(self._change, None)

    def _set_diff_button_text(self, text: str) -> None:
        self._diff_button.setText(text)
        self._diff_button.setAccessibleName(text)
