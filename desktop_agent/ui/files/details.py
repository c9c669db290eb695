"""The selected file's preview and actions, below the file tree."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from desktop_agent.api.browsing import DirectoryEntry
from desktop_agent.api.previews import PreviewSource
from desktop_agent.core import formatting
from desktop_agent.ui.files.opening import open_file, reveal_in_file_manager
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.viewer.preview import PreviewView
from desktop_agent.ui.widgets import Elided, button, column, icon_button, row


class Details(QWidget):
    def __init__(
        self,
        tasks: BackgroundTasks,
        on_ask: Callable[[str], object],
        on_enlarge: Callable[[], object],
        on_close: Callable[[], object],
    ) -> None:
        super().__init__()
        self._path = ""
        self.name = Elided("heading")
        enlarge_button = icon_button("maximize-2", tr("Larger preview"), on_enlarge)
        header = row(self.name, enlarge_button, icon_button("x", tr("Close the preview"), on_close), spacing=0)
        header.setStretch(0, 1)
        self.view = PreviewView(tasks, compact=True)
        actions = row(
            button(tr("Ask about this"), lambda: on_ask(self._path)),
            None,
            icon_button("external-link", tr("Open"), lambda: tasks.start(open_file(self, self._path))),
            icon_button(
                "folder-search", tr("Show in its folder"), lambda: tasks.start(reveal_in_file_manager(self, self._path))
            ),
            spacing=0,
        )
        layout = column(header, self.view, actions, spacing=6)
        layout.setContentsMargins(12, 6, 12, 12)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setMinimumHeight(220)

    def show_file(self, entry: DirectoryEntry) -> None:
        self._path = entry.path
        self.name.setText(formatting.escape_to_one_line(entry.name))
        self.view.show_file(PreviewSource(entry.path))
        self.show()

    def close_preview(self) -> None:
        self.view.show_message("")
        self.hide()
