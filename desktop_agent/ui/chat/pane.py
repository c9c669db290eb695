"""The middle of the window: the chat's title, its transcript and the composer."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from desktop_agent.ui.chat.callbacks import CardContext, ChatCallbacks
from desktop_agent.ui.chat.chat_actions import ChatActions
from desktop_agent.ui.chat.column import compute_column_geometry
from desktop_agent.ui.chat.composer import Composer
from desktop_agent.ui.chat.welcome import Welcome
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.widgets import Elided, column, delete_widget, icon_button, row, tooltip

if TYPE_CHECKING:
    from desktop_agent.ui.chat.transcript import Transcript


class ChatPane(QWidget):
    def __init__(
        self,
        app_state: AppState,
        callbacks: ChatCallbacks,
        chat_actions: ChatActions,
        left_button: QPushButton,
        right_button: QPushButton,
    ) -> None:
        super().__init__()
        self._app_state = app_state
        self._callbacks = callbacks
        self._chat_actions = chat_actions
        self._chat: Chat | None = None
        self.transcript: Transcript | None = None
        self.composer = Composer(app_state, callbacks.open_remedy)
        self.welcome = Welcome(app_state, callbacks.pick_workspace, callbacks.open_remedy, self._suggest)
        self.pages = QStackedWidget()
        self.title = Elided("heading")
        self.pages.addWidget(self.welcome)
        self.menu_button = icon_button("ellipsis", tr("Rename, export or delete this chat"), self._show_menu)
        self.menu_button.hide()
        self._footer = row(self.composer)
        header = row(left_button, self.title, self.menu_button, right_button, margin=10, spacing=4)
        header.setStretchFactor(self.title, 1)
        self.setLayout(column(header, self.pages, self._footer, spacing=0))
        self.setMinimumWidth(420)
        self.setAcceptDrops(True)
        app_state.chat_opened.connect(self._show_chat)
        app_state.sessions_changed.connect(self._show_title)

    def scroll_to_entry(self, entry: int) -> None:
        async def scroll_to_entry(chat: Chat) -> None:
            await chat.load_earlier(entry)
            if self.transcript and chat is self._chat:
                self.transcript.scroll_to_item(
                    next((item for item in reversed(chat.items) if 0 < item.entry <= entry), chat.items[0])
                )

        if self._chat:
            self._app_state.tasks.start(scroll_to_entry(self._chat))

    def resizeEvent(self, event: QResizeEvent) -> None:
        margin, _ = compute_column_geometry(self.width())
        self._footer.setContentsMargins(margin, 2, margin, 14)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls() or event.mimeData().hasImage():
            event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the source would delete its file
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(self.composer.attach_mime_data(event.mimeData()))

    def _show_chat(self) -> None:
        if self._chat:
            self._chat.state_changed.disconnect(self._show_page)
        if self.transcript:
            self.pages.removeWidget(self.transcript)
            delete_widget(self.transcript)
        self._chat = self._app_state.chat
        self.transcript = None
        assert self._chat
        self._chat.state_changed.connect(self._show_page)
        self.composer.show_chat(self._chat)
        self._show_title()
        self._show_page()

    def _show_page(self) -> None:
        if self._chat and self._chat.items and not self.transcript:
            from desktop_agent.ui.chat.transcript import Transcript

            self.transcript = Transcript(CardContext(self._chat, self._app_state.tasks, self._callbacks, self))
            self.pages.addWidget(self.transcript)
            self.pages.setCurrentWidget(self.transcript)
            self.setTabOrder(self.menu_button, self.transcript)

    def _show_title(self) -> None:
        session = self._app_state.session
        self.title.setText(session.title if session else "")
        self.title.setToolTip(tooltip(session.title) if session else "")
        self.menu_button.setVisible(bool(session))

    def _suggest(self, text: str) -> None:
        self.composer.editor.show_text(text)
        self.composer.editor.setFocus()

    def _show_menu(self) -> None:
        if self._chat:
            self._chat_actions.show_menu(self._chat.id, self.menu_button, self.menu_button.rect().bottomLeft())
