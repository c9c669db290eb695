"""A read-only list of changes above the diff of the selected one."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QAbstractListModel, Qt
from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCharFormat
from PySide6.QtWidgets import QListView, QSplitter, QWidget

from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, get_visible_changes
from desktop_agent.ui.i18n import get_catalog, tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.tables import Index, Role
from desktop_agent.ui.theme import get_color
from desktop_agent.ui.widgets import code_box, column, label, tooltip

_MAX_VISIBLE_ROWS = 6


class ChangeList(QAbstractListModel):
    """`notes` maps a path to text that is appended to its line."""

    def __init__(self, changes: Sequence[Change], notes: Mapping[str, str], *, past: bool = False) -> None:
        super().__init__()
        self.changes = get_visible_changes(changes)
        self._notes = notes
        self._past = past

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.changes)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        change = self.changes[index.row()]
        text = formatting.describe_change(change, get_catalog(), past=self._past)
        if note := self._notes.get(change.path):
            text += f"  —  {note}"
        return text if role == Role.DisplayRole else tooltip(text)


class DiffHighlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        if color_name := {"+": "added", "-": "removed"}.get(text[:1]):
            text_format = QTextCharFormat()
            text_format.setBackground(QColor(get_color(color_name)))
            self.setFormat(0, len(text) * 2, text_format)  # a character is at most two UTF-16 units


class ChangesView(QSplitter):
    def __init__(self, diff: Callable[[Change], str], tasks: BackgroundTasks) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=10)
        self._diff = diff
        self._tasks = tasks
        self._diff_task: asyncio.Task[object] | None = None
        self.list = QListView(uniformItemSizes=True)
        self.list.setAccessibleName(tr("Changes"))
        self.list.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.caption = label(variant="muted")
        self.text = code_box()
        self.text.setAccessibleName(tr("Difference"))
        self._highlighter = DiffHighlighter(self.text.document())
        diff_pane = QWidget()
        diff_pane.setLayout(column(self.caption, self.text, spacing=6))
        self.addWidget(self.list)
        self.addWidget(diff_pane)
        self.setStyleSheet("QSplitter::handle { background: transparent; }")
        self.show_changes(ChangeList([], {}))

    @property
    def current_change(self) -> Change | None:
        index = self.list.currentIndex().row()
        return self.model.changes[index] if index >= 0 else None

    def show_changes(self, model: ChangeList, current_index: int = 0) -> None:
        self.list.setModel(model)
        self.model = model
        row_count = len(model.changes)
        self.list.selectionModel().currentChanged.connect(self._show_diff)
        self.list.setCurrentIndex(model.index(max(0, min(current_index, row_count - 1))))
        self.list.ensurePolished()
        row_height = self.list.sizeHintForRow(0)
        self.list.setMinimumHeight(min(row_count, _MAX_VISIBLE_ROWS) * row_height + 8)
        self.list.setMaximumHeight(row_count * row_height + 8 if row_count else 40)
        self.setSizes([1, 1000])
        self._show_diff()

    def cancel_loading(self) -> None:
        if self._diff_task:
            self._diff_task.cancel()

    def _show_diff(self) -> None:
        async def load_diff(change: Change) -> None:
            text = await asyncio.to_thread(self._diff, change)
            self.text.setPlainText(text or (tr("A folder.") if change.is_folder else tr("Its content stays the same.")))

        self.cancel_loading()
        change = self.current_change
        self.caption.setText(formatting.format_subject(change) if change else "")
        self.text.clear()
        self._diff_task = self._tasks.start(load_diff(change)) if change else None
