"""The viewer as a pane of the main window."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from desktop_agent.api.previews import PreviewSource
from desktop_agent.core import formatting
from desktop_agent.core.evidence import Citation
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.viewer.preview import PreviewView
from desktop_agent.ui.widgets import Elided, column, icon_button, row

_MIN_WIDTH = 220


class ViewerPane(QWidget):
    def __init__(
        self, tasks: BackgroundTasks, on_open: Callable[[str], object], on_close: Callable[[], object]
    ) -> None:
        super().__init__()
        self.title = Elided("heading")
        open_button = icon_button(
            "external-link", tr("Open in its own program"), lambda: on_open(self.view.source.file)
        )
        self.close_button = icon_button("x", tr("Close the viewer"), on_close)
        self.view = PreviewView(tasks)
        header = row(self.title, open_button, self.close_button, spacing=0)
        header.setStretch(0, 1)
        layout = column(header, self.view, margin=10)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setMinimumWidth(_MIN_WIDTH)
        shortcut = QShortcut(QKeySequence(Qt.Key.Key_Escape), self, on_close)
        shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)

    def show_file(self, path: Path, citation: Citation | None) -> None:
        self.title.setText(formatting.escape_to_one_line(path.name))
        self.view.show_file(PreviewSource(str(path)), citation)
        self.close_button.setFocus()
