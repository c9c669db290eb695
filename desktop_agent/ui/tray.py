"""The tray icon, notifications, and the clipboard that the desktop tools use."""

import html
import sys
from collections.abc import Callable

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QSystemTrayIcon, QWidget

from desktop_agent.tools.desktop import SystemDesktop
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.theme import app_icon

Action = Callable[[], object]
_READS_MARKUP = sys.platform == "linux"


class Tray(QSystemTrayIcon):
    def __init__(self, window: QWidget, show_window: Action, new_chat: Action, quit_app: Action) -> None:
        super().__init__(app_icon(), window)
        self._show_window = show_window
        self.on_click: Action | None = None
        menu = QMenu(window)
        menu.addAction(tr("Show Desktop Agent"), show_window)
        menu.addAction(tr("New chat"), lambda: (show_window(), new_chat()))
        menu.addSeparator()
        menu.addAction(tr("Quit"), quit_app)
        self.setContextMenu(menu)
        self.setToolTip(tr("Desktop Agent"))
        self.activated.connect(self._on_activated)
        self.messageClicked.connect(self._on_message_clicked)
        if self.isSystemTrayAvailable():
            self.show()

    async def paste(self) -> str:
        return QGuiApplication.clipboard().text()

    async def copy(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)

    async def notify(self, title: str, message: str) -> None:
        if self.isVisible():
            self.showMessage(title, html.escape(message, quote=False) if _READS_MARKUP else message, app_icon())
        else:
            await SystemDesktop().notify(title, message)

    def _on_activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason == QSystemTrayIcon.ActivationReason.Trigger:
            self._show_window()

    def _on_message_clicked(self) -> None:
        self._show_window()
        if self.on_click:
            self.on_click()
