"""Widgets that the routine and filing rule dialogs share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLabel, QScrollArea, QWidget
from shiboken6 import isValid

from desktop_agent.core.errors import AgentError
from desktop_agent.ui.forms import DropDown, set_status_text
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.widgets import Part, button, column, delete_widget, icon_button, row


class RowList[Row: QWidget](QWidget):
    def __init__(self, rows: Iterable[Row], add_text: str, build_row: Callable[[], Row]) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._row_layout = column(spacing=6)
        self._add_button = button(add_text, lambda: self._add_row(build_row()).setFocus(), "link")
        self.setLayout(column(self._row_layout, row(self._add_button, None), spacing=4))
        for editor in rows:
            self._add_row(editor)

    def _add_row(self, editor: Row) -> Row:
        container = QWidget()
        layout = row(editor, icon_button("x", tr("Remove"), lambda: self._remove_row(editor, container)), spacing=4)
        layout.setStretch(0, 1)
        container.setLayout(layout)
        self._row_layout.addWidget(container)
        self.rows.append(editor)
        return editor

    def _remove_row(self, editor: Row, container: QWidget) -> None:
        self.rows.remove(editor)
        self._add_button.setFocus()
        delete_widget(container)


def build_choice(name: str, labels: Mapping[str, str], current: str) -> DropDown:
    """Return a drop-down list whose `currentData` is a key of `labels`."""
    choice = DropDown()
    choice.setAccessibleName(name)
    for key, text in labels.items():
        choice.addItem(text, key)
    choice.setCurrentIndex(choice.findData(current))
    return choice


def build_scroll_area(*parts: Part, spacing: int = 8) -> QScrollArea:
    page = QWidget()
    page.setObjectName("page")
    page.setLayout(column(*parts, None, spacing=spacing))
    area = QScrollArea()
    area.setWidget(page)
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area


@contextmanager
def accept_or_show_error(dialog: QDialog, error_label: QLabel) -> Iterator[None]:
    """Accept `dialog` after the block, or show its `AgentError`. The error propagates if `dialog` was deleted."""
    try:
        yield
    except AgentError as error:
        if not isValid(dialog):
            raise
        set_status_text(error_label, str(error), "warning")
    else:
        if isValid(dialog):
            dialog.accept()
