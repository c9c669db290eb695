"""The main window's panes. Side panes collapse when the window is too narrow for them."""

from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

_DEFAULT_SIZES = [230, 680, 250]
_VIEWER_INDEX = 2
_READABLE_CHAT_WIDTH = 540


class PaneSplitter(QSplitter):
    """A side pane is visible if the user has not hidden it and it fits. The one shown last has priority."""

    def __init__(self, sidebar: QWidget, chat_pane: QWidget, browser: QWidget) -> None:
        super().__init__(handleWidth=1, childrenCollapsible=False)
        self._viewer: QWidget | None = None
        self._setting_keys = {sidebar: "chats_hidden", browser: "files_hidden"}
        self._requested = [sidebar, browser]  # in order of priority
        self._forced: QWidget | None = None  # shown on request, although it does not fit
        self._state_before_viewer = QByteArray()
        for pane in (sidebar, chat_pane, browser):
            self.addWidget(pane)
        self.setStretchFactor(1, 1)
        self.setSizes(_DEFAULT_SIZES)

    def toggle_pane(self, pane: QWidget) -> None:
        if pane.isHidden():
            self.show_pane(pane)
        else:
            self._requested.remove(pane)
            self._update_visibility()

    def show_pane(self, pane: QWidget) -> None:
        self._requested = [pane, *(other for other in self._requested if other is not pane)]
        self._forced = pane
        self._update_visibility()

    def show_viewer(self, viewer: QWidget) -> None:
        """Give `viewer` half of the width."""
        if self._viewer:
            return
        self._state_before_viewer = self.saveState()
        self._viewer = viewer
        self._forced = None
        self.insertWidget(_VIEWER_INDEX, viewer)
        viewer.show()
        self._update_visibility()
        sidebar_width, browser_width = (0 if pane.isHidden() else pane.minimumWidth() for pane in self._setting_keys)
        viewer_width = self.width() // 2
        chat_width = self.width() - viewer_width - sidebar_width - browser_width
        self.setSizes([sidebar_width, chat_width, viewer_width, browser_width])

    def hide_viewer(self) -> None:
        if viewer := self._viewer:
            self._viewer = None
            viewer.hide()
            viewer.setParent(self.window())
            self._update_visibility()
            self.restoreState(self._state_before_viewer)

    def restore_layout(self, settings: QSettings) -> None:
        if isinstance(state := settings.value("panes"), QByteArray):
            self.restoreState(state)
        self._requested = [pane for pane, key in self._setting_keys.items() if not settings.value(key, type=bool)]
        for pane in self._setting_keys.keys() - self._requested:
            pane.hide()

    def save_layout(self, settings: QSettings) -> None:
        settings.setValue("panes", self._state_before_viewer if self._viewer else self.saveState())
        for pane, key in self._setting_keys.items():
            settings.setValue(key, pane not in self._requested)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._forced = None
        self._update_visibility()
        super().resizeEvent(event)

    def _update_visibility(self) -> None:
        free_width = self.width() - _READABLE_CHAT_WIDTH
        if self._viewer:
            free_width -= self.width() // 2
        visible = set()
        for pane in self._requested:
            free_width -= pane.minimumWidth() + self.handleWidth()
            if free_width >= 0 or pane is self._forced:
                visible.add(pane)
        for pane in self._setting_keys:
            pane.setVisible(pane in visible)
