"""The chat list, its search field and the navigation buttons."""

import asyncio
from collections.abc import Callable

from PySide6.QtCore import QModelIndex, QPoint, Qt, Signal
from PySide6.QtGui import QCursor, QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QLayout, QListView

from desktop_agent.api.data import Hit
from desktop_agent.ui.chat.chat_actions import ChatActions
from desktop_agent.ui.chat.listing import MENU_WIDTH, ChatListDelegate, ChatListModel
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.widgets import button, column, label, search_box

_DEBOUNCE_SECONDS = 0.12


class Sidebar(QFrame):
    entry_found = Signal(int)  # the id of the matching entry in the chat just opened

    def __init__(self, app_state: AppState, actions: ChatActions, footer: QLayout) -> None:
        super().__init__()
        self._app_state = app_state
        self._actions = actions
        self._search_task: asyncio.Task[object] | None = None
        self.setObjectName("sidebar")
        self.setMinimumWidth(190)
        new_chat_button = button(
            tr("New chat"), lambda: app_state.tasks.start(app_state.new_chat()), "quiet", "square-pen"
        )
        self.search = search_box(tr("Search chats"))
        self.list_model = ChatListModel(app_state)
        self.list_view = QListView(uniformItemSizes=True)
        self.empty_label = label(variant="small")
        self.empty_label.setContentsMargins(9, 6, 9, 0)
        self.empty_label.hide()
        self.list_view.setModel(self.list_model)
        self.list_view.setItemDelegate(ChatListDelegate(self.list_model))
        self.list_view.setAccessibleName(tr("Chats"))
        self.list_view.setMouseTracking(True)
        self.list_view.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.list_view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list_view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setLayout(column(new_chat_button, self.search, self.empty_label, self.list_view, footer, margin=10))

        self.list_view.customContextMenuRequested.connect(self._show_menu)
        self.list_view.clicked.connect(self._on_click)
        self.search.textChanged.connect(self._refresh)
        self.search.returnPressed.connect(lambda: self._open_chat(self.list_model.index(0)))
        for widget, key, action in (
            (self.search, "Escape", self.search.clear),
            (self.search, "Down", self.list_view.setFocus),
            (self.list_view, "Return", lambda: self._open_chat(self.list_view.currentIndex())),
            (self.list_view, "F2", lambda: self._apply_to_current(actions.rename)),
            (self.list_view, "Delete", lambda: self._apply_to_current(actions.delete)),
        ):
            QShortcut(QKeySequence(key), widget, action).setContext(Qt.ShortcutContext.WidgetShortcut)
        app_state.sessions_changed.connect(self._refresh)
        app_state.chat_opened.connect(self.list_view.viewport().update)
        app_state.activity_changed.connect(self.list_view.viewport().update)

    def _refresh(self) -> None:
        async def search(text: str) -> None:
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            self._show_hits(await asyncio.to_thread(self._app_state.data.search_chats, text))

        if self._search_task:
            self._search_task.cancel()
        if (text := self.search.text().strip()) and self._app_state.sessions:
            self._search_task = self._app_state.tasks.start(search(text), owner=self)
        else:
            self._show_hits(None)

    def _show_hits(self, hits: list[Hit] | None) -> None:
        scroll_position = self.list_view.verticalScrollBar().value()
        self.list_model.set_hits(hits)
        self.list_view.doItemsLayout()
        self.list_view.verticalScrollBar().setValue(scroll_position if hits is None else 0)
        self.empty_label.setText(
            tr("Your chats will be listed here.") if hits is None else tr("No chat has those words.")
        )
        self.empty_label.setVisible(not self.list_model.sessions)

    def _on_click(self, index: QModelIndex) -> None:
        position = self.list_view.viewport().mapFromGlobal(QCursor.pos())
        rect = self.list_view.visualRect(index)
        if rect.contains(position) and position.x() > rect.right() - MENU_WIDTH:
            self._show_menu(position)
        else:
            self._open_chat(index)

    def _apply_to_current(self, action: Callable[[str], object]) -> None:
        if (index := self.list_view.currentIndex()).isValid():
            action(self.list_model.sessions[index.row()].id)

    def _open_chat(self, index: QModelIndex) -> None:
        async def show(session: str, hit: Hit | None) -> None:
            await self._app_state.open_chat(session)
            if hit and hit.entry:
                self.entry_found.emit(hit.entry)

        if index.isValid():
            session = self.list_model.sessions[index.row()].id
            self._app_state.tasks.start(show(session, self.list_model.hits.get(session)))

    def _show_menu(self, position: QPoint) -> None:
        if (index := self.list_view.indexAt(position)).isValid():
            self._actions.show_menu(self.list_model.sessions[index.row()].id, self.list_view.viewport(), position)
