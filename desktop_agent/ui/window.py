"""The main window: the chat list, the conversation, the viewer and the file browser."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget
from shiboken6 import isValid

from desktop_agent.config import Config, get_data_directory
from desktop_agent.core import events, formatting
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.ui.chat.callbacks import ChatCallbacks
from desktop_agent.ui.chat.chat_actions import ChatActions
from desktop_agent.ui.chat.pane import ChatPane
from desktop_agent.ui.chat.sidebar import Sidebar
from desktop_agent.ui.dialogs import Dialogs
from desktop_agent.ui.files.browser import FileBrowser
from desktop_agent.ui.files.opening import open_file
from desktop_agent.ui.i18n import get_catalog, tr, translate_message
from desktop_agent.ui.lazy_import import import_in_thread
from desktop_agent.ui.panes import PaneSplitter
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.status import StatusLine
from desktop_agent.ui.widgets import button, choose, column, icon_button, label, row, show_popup_menu

if TYPE_CHECKING:
    from desktop_agent.ui.approval.change_rows import ChangeRows
    from desktop_agent.ui.tray import Tray
    from desktop_agent.ui.viewer.pane import ViewerPane

_TYPING_PAUSE_SECONDS = 1.5


class MainWindow(QMainWindow):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.setWindowTitle(tr("Desktop Agent"))
        self.setMinimumSize(720, 520)
        self.closed = asyncio.Event()
        self._view_changed = asyncio.Event()
        self.tasks = BackgroundTasks(self._show_notice)
        self.app_state = app_state = AppState(config, self.tasks, self._request_approval, self._ask_choice)
        self.dialogs = dialogs = Dialogs(app_state, self)
        self.tray: Tray | None = None
        self.viewer: ViewerPane | None = None
        self._focus_before_viewer: QWidget | None = None
        self._refused_rows: dict[str, ChangeRows] = {}  # by chat id: the table edits of a draft being amended
        self._open_path_lock = asyncio.Lock()

        self.chat_actions = chat_actions = ChatActions(app_state, self)
        self.inbox_badge = label(variant="badge", wrap=False)
        self.inbox_badge.hide()
        routines = button(tr("Routines"), dialogs.routines, "quiet", "calendar-clock")
        routines.setLayout(row(None, self.inbox_badge, margin=6))
        self.help_button = icon_button("circle-help", tr("Help"), self._show_help_menu)
        footer = row(button(tr("Preferences"), dialogs.preferences, "quiet", "settings"), self.help_button)
        footer.setStretch(0, 1)
        self.sidebar = Sidebar(app_state, chat_actions, column(routines, footer, spacing=0))
        self.browser = FileBrowser(app_state, dialogs.history)
        self.chat_pane = ChatPane(
            app_state,
            ChatCallbacks(
                dialogs.open_remedy, self.browser.pick_workspace, dialogs.history, dialogs.save_routine, self.view_file
            ),
            chat_actions,
            icon_button("panel-left", tr("Show or hide the chats"), lambda: self.panes.toggle_pane(self.sidebar)),
            icon_button("panel-right", tr("Show or hide the files"), lambda: self.panes.toggle_pane(self.browser)),
        )
        self.composer = self.chat_pane.composer
        self.status = StatusLine(app_state, dialogs.preferences)
        self.panes = PaneSplitter(self.sidebar, self.chat_pane, self.browser)
        self.setCentralWidget(central_widget := QWidget())
        central_widget.setLayout(column(self.panes, self.status, spacing=0))
        self._restore_layout()

        for keys, _, action in self.get_shortcuts():
            QShortcut(QKeySequence(keys), self, action)
        self.sidebar.entry_found.connect(self.chat_pane.scroll_to_entry)
        self.browser.attach_requested.connect(lambda path: self.composer.attach([path]))
        self.browser.view_requested.connect(lambda path: self.view_file(Path(path), None))
        app_state.chat_opened.connect(self._show_chat)
        app_state.task_ended.connect(self._notify_outcome)
        app_state.notice_posted.connect(self._show_notice)
        self.composer.editor.setFocus()

    def get_shortcuts(self) -> list[tuple[str, str, Callable[[], object]]]:
        return [
            ("Ctrl+N", tr("New chat"), self.new_chat),
            ("Ctrl+K", tr("Search chats"), lambda: self._focus_field(self.sidebar, self.sidebar.search)),
            ("Ctrl+L", tr("Write a message"), self.composer.editor.setFocus),
            ("Ctrl+U", tr("Attach files"), self.composer.pick_files),
            ("Ctrl+M", tr("Choose the model"), self.composer.picker.open),
            ("Ctrl+.", tr("Stop"), self.composer.stop_button.click),
            ("Ctrl+O", tr("Choose a folder"), self.browser.pick_workspace),
            ("Ctrl+P", tr("Find a file"), lambda: self._focus_field(self.browser, self.browser.search)),
            ("Ctrl+Shift+H", tr("History"), self.dialogs.history),
            ("Ctrl+B", tr("Show or hide the chats"), lambda: self.panes.toggle_pane(self.sidebar)),
            ("Ctrl+Shift+B", tr("Show or hide the files"), lambda: self.panes.toggle_pane(self.browser)),
            ("Ctrl+,", tr("Preferences"), self.dialogs.preferences),
            ("F1", tr("Keyboard shortcuts"), self._show_shortcuts),
            ("Ctrl+Q", tr("Quit"), self.request_quit),
        ]

    async def run_until_closed(self) -> None:
        """Run until the window is closed and its background tasks have finished."""
        self.tasks.start(self._initialize())
        await self.closed.wait()
        self._save_layout()
        self.hide()
        if self.tray:
            self.tray.hide()
        await self.tasks.cancel_all()
        await self.app_state.close()
        await self.tasks.cancel_all()

    def new_chat(self, directory: str | None = None) -> None:
        self.tasks.start(self.app_state.new_chat(directory))

    def view_file(self, path: Path, citation: Citation | None) -> None:
        async def show_viewer() -> None:
            module = await import_in_thread("ui.viewer.pane")
            viewer = self.viewer = self.viewer or module.ViewerPane(
                self.tasks, self._open_externally, self.close_viewer
            )
            if not viewer.isVisible():
                self._focus_before_viewer = self.focusWidget()
            self.panes.show_viewer(viewer)
            viewer.show_file(path, citation)

        self.tasks.start(show_viewer())

    def close_viewer(self) -> None:
        if self.viewer and self.viewer.isVisible():
            self.viewer.view.show_message("")
            self.panes.hide_viewer()
            previous = self._focus_before_viewer
            (previous if previous and isValid(previous) and previous.isVisible() else self.composer.editor).setFocus()

    def bring_to_front(self, path: str = "") -> None:
        """Bring the window to the front. A directory opens a new chat, and a file is attached to one."""
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()
        self.composer.editor.setFocus()
        self._view_changed.set()
        if path:
            self.tasks.start(self._open_path(Path(path)))

    def notify(self, title: str, text: str, on_click: Callable[[], object] | None = None) -> None:
        async def send(tray: Tray) -> None:
            tray.on_click = on_click
            with contextlib.suppress(ToolError):  # without a notification service, only the task bar alerts
                await tray.notify(title, text)

        QApplication.alert(self)
        if self.tray and self.app_state.settings.notifications:
            self.tasks.start(send(self.tray))

    def request_quit(self) -> None:
        async def ask() -> None:
            self.bring_to_front()
            text = tr("Your files stay as they are, and its unfinished changes are kept as a draft.")
            if await self._ask_choice(tr("A task is still running"), text, tr("Stop it and quit")):
                self.closed.set()

        if any(chat.running for chat in self.app_state.chats):
            self.tasks.start(ask())
        else:
            self.closed.set()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not event.spontaneous():
            self.closed.set()
        elif not (self.tray and self.tray.isVisible() and self.app_state.settings.tray):
            event.ignore()
            self.request_quit()

    async def _initialize(self) -> None:
        """Initialise what the first frame does not need."""
        await self.app_state.start()
        for module in ("ui.tray", "ui.chat.transcript", "ui.approval.dialog"):
            await import_in_thread(module)
        from desktop_agent.tools.desktop import SystemDesktop, use_desktop
        from desktop_agent.ui.tray import Tray

        self.tray = Tray(self, self.bring_to_front, self.new_chat, self.request_quit)
        use_desktop(self.tray)
        try:
            await self.dialogs.run_routine_service(self.notify, self._show_inbox)
        finally:
            use_desktop(SystemDesktop())

    async def _open_path(self, path: Path) -> None:
        """A file manager sends one request per selected file, so those of one directory share an empty chat."""
        async with self._open_path_lock:
            while not self.app_state.chat:
                self._view_changed.clear()
                await self._view_changed.wait()
            if not await asyncio.to_thread(path.is_file):
                await self.app_state.new_chat(str(path))
                return
            directory = await asyncio.to_thread(path.parent.resolve)
            if self.app_state.chat.items or self.app_state.chat.agent.workspace != directory:
                await self.app_state.new_chat(str(directory))
            self.composer.attach([str(directory / path.name)])

    def _open_externally(self, path: str) -> None:
        self.tasks.start(open_file(self, path))

    def _focus_field(self, pane: QWidget, field: QWidget) -> None:
        self.panes.show_pane(pane)
        field.setFocus()

    def _show_chat(self) -> None:
        assert self.app_state.chat
        self.close_viewer()
        self.browser.show_chat(self.app_state.chat)
        self._view_changed.set()

    def _show_inbox(self, pending_count: int) -> None:
        self.inbox_badge.setText(str(pending_count))
        self.inbox_badge.setVisible(bool(pending_count))

    def _show_help_menu(self) -> None:
        show_popup_menu(
            self.help_button,
            self.help_button.rect().topRight(),
            ("keyboard", tr("Keyboard shortcuts"), self._show_shortcuts),
            ("stethoscope", tr("Check this computer…"), self.dialogs.doctor),
            ("info", tr("About"), self.dialogs.about),
            None,
            ("log-out", tr("Quit"), self.request_quit),
        )

    def _show_shortcuts(self) -> None:
        self.dialogs.shortcuts([(keys, text) for keys, text, _ in self.get_shortcuts()])

    def _notify_outcome(self, chat: Chat, outcome: events.TerminalEvent | None) -> None:
        if isinstance(outcome, events.FinalAnswerEvent):
            self._notify_if_unseen(chat, tr("The task is done"), translate_message(outcome.content))
        elif outcome and not (isinstance(outcome, events.StoppedEvent) and outcome.reason in ("user", "refused")):
            self._notify_if_unseen(chat, tr("The task did not finish"), translate_message(outcome.message))

    def _notify_if_unseen(self, chat: Chat, title: str, text: str) -> None:
        if chat is not self.app_state.chat or QApplication.activeWindow() is None:
            self.notify(
                title,
                formatting.escape_invisible(text[:200]),
                lambda: self.tasks.start(self.app_state.open_chat(chat.id)),
            )

    async def _request_approval(self, chat: Chat, request: Request) -> Decision:
        """Open the dialog once `chat` is visible and typing has paused, so that a keystroke cannot answer it."""
        from desktop_agent.ui.approval.dialog import ApprovalDialog

        self._notify_if_unseen(
            chat, tr("A task needs your answer"), await asyncio.to_thread(_describe_request, request)
        )
        while True:
            self._view_changed.clear()
            if chat is not self.app_state.chat or not self.isVisible():
                await self._view_changed.wait()
            elif (remaining_seconds := self.composer.typed_at + _TYPING_PAUSE_SECONDS - time.monotonic()) > 0:
                await asyncio.sleep(remaining_seconds)
            else:
                earlier_rows = self._refused_rows.pop(chat.id, None) if request.changes else None
                if not chat.has_corrections:
                    earlier_rows = None
                dialog = ApprovalDialog(request, self.tasks, self._get_dialog_parent(), earlier_rows)
                decision = await dialog.decide()
                if decision.reason and dialog.rows:
                    self._refused_rows[chat.id] = dialog.rows
                return decision

    async def _ask_choice(self, title: str, text: str, *options: str) -> str | None:
        return await choose(self._get_dialog_parent(), title, text, *options)

    def _show_notice(self, text: str) -> None:
        if not self.closed.is_set():
            self.tasks.start(self._ask_choice(tr("Desktop Agent"), translate_message(text)))

    def _get_dialog_parent(self) -> QWidget:
        """Return the parent for a dialog. A prompt is unsuitable: it can be deleted at any time with its children."""
        modal = QApplication.activeModalWidget()
        return modal if modal and hasattr(modal, "browse") else self

    def _restore_layout(self) -> None:
        settings = _open_layout_settings()
        self.resize(1160, 740)
        if isinstance(geometry := settings.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        self.panes.restore_layout(settings)

    def _save_layout(self) -> None:
        settings = _open_layout_settings()
        settings.setValue("geometry", self.saveGeometry())
        self.panes.save_layout(settings)
        settings.sync()


def _open_layout_settings() -> QSettings:
    return QSettings(str(get_data_directory() / "window.ini"), QSettings.Format.IniFormat)


def _describe_request(request: Request) -> str:
    if request.output_path:
        return tr("Write these rows to {name}?", name=request.output_path)
    return translate_message(request.act or "") or formatting.summarize_changes(request.changes, get_catalog())
