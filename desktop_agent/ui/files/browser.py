"""The file browser: a live tree of the chat's directories, with its changes marked."""

import asyncio
import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QSizePolicy, QSplitter, QWidget

from desktop_agent.api import browsing
from desktop_agent.core import formatting
from desktop_agent.ui.files import recent
from desktop_agent.ui.files.opening import open_file, reveal_in_file_manager
from desktop_agent.ui.files.tree import FileTree
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.widgets import (
    Glyph,
    button,
    column,
    icon_button,
    label,
    pick_path,
    row,
    search_box,
    show_popup_menu,
    tooltip,
)

if TYPE_CHECKING:
    from desktop_agent.ui.files.details import Details


class FileBrowser(QFrame):
    attach_requested = Signal(str)  # the absolute path of a file or folder to attach to the next message
    view_requested = Signal(str)  # the absolute path of a file to show in the viewer

    def __init__(self, app_state: AppState, show_history: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._app_state = app_state
        self._tasks = app_state.tasks
        self._chat: Chat | None = None
        self._refresh_task: asyncio.Task[object] | None = None
        self.workspace_button = button(
            tr("Choose a folder"), lambda: self._tasks.start(self._show_directory_menu()), "quiet", "folder-open"
        )
        self.workspace_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.workspace_button.setLayout(row(None, Glyph("chevron-down", size_pixels=14), margin=6))
        mounts_button = icon_button("folder-plus", tr("Folders in this chat"), self.show_mounts)
        header = row(
            self.workspace_button, mounts_button, icon_button("history", tr("History"), show_history), spacing=0
        )
        header.setStretch(0, 1)
        self.search = search_box(tr("Find a file"))
        self.tree = FileTree(self._tasks)
        self.empty_label = label(variant="muted")
        self.empty_label.setContentsMargins(6, 8, 6, 0)
        self.empty_label.hide()
        tree_pane = QWidget()
        tree_pane.setLayout(column(header, self.search, self.empty_label, self.tree, margin=10))
        self._splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        self._splitter.addWidget(tree_pane)
        self.setLayout(column(self._splitter))
        self.setMinimumWidth(220)

        self.search.textChanged.connect(self.tree.search)
        self.search.returnPressed.connect(self.tree.setFocus)
        self.tree.listed.connect(self._update_empty_message)
        self.tree.itemSelectionChanged.connect(self._preview_selection)
        self.tree.itemActivated.connect(self._open_selection)
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tree.customContextMenuRequested.connect(self._show_context_menu)
        for key, action in ((Qt.Key.Key_Space, self._view_selection), (Qt.Key.Key_Escape, self.tree.clearSelection)):
            QShortcut(QKeySequence(key), self.tree, action).setContext(Qt.ShortcutContext.WidgetShortcut)

    @cached_property
    def details(self) -> Details:
        """Built on first use, to keep start-up fast."""
        from desktop_agent.ui.files.details import Details

        widget = Details(self._tasks, self.attach_requested.emit, self._view_selection, self.tree.clearSelection)
        self._splitter.addWidget(widget)
        self._splitter.setSizes([self.height() // 2] * 2)
        return widget

    def show_chat(self, chat: Chat) -> None:
        if self._chat:
            self._chat.workspace_changed.disconnect(self._refresh)
        self._chat = chat
        chat.workspace_changed.connect(self._refresh)
        root = chat.agent.workspace
        name = formatting.escape_to_one_line(root.name or str(root))
        self.workspace_button.setText(f" {name}".replace("&", "&&"))
        self.workspace_button.setAccessibleName(tr("Folder: {name}", name=name))
        self.workspace_button.setToolTip(tooltip(formatting.escape_to_one_line(str(root))))
        self.search.clear()
        if chat.agent.config.workspace:
            self._tasks.start(asyncio.to_thread(recent.add_recent_directory, str(root)))
        self._refresh()

    def pick_workspace(self) -> None:
        async def pick() -> None:
            if directory := await pick_path(self, tr("Choose the folder to work in"), is_directory=True):
                await self._app_state.new_chat(directory)

        self._tasks.start(pick())

    def show_mounts(self) -> None:
        from desktop_agent.ui.files.mounts import MountsDialog

        if self._chat:
            self._tasks.start(MountsDialog(self._chat, self._tasks, self).browse())

    def _refresh(self) -> None:
        async def refresh(chat: Chat) -> None:
            root = chat.agent.workspace
            journal = self._app_state.data.undo_store.journal
            marks = await asyncio.to_thread(
                lambda: browsing.compute_marks(root, journal.list_session_receipts(chat.id, str(root)))
            )
            self.tree.show_directories(str(root), chat.agent.folders, marks)

        assert self._chat
        if self._refresh_task:
            self._refresh_task.cancel()
        self._refresh_task = self._tasks.start(refresh(self._chat))

    def _update_empty_message(self) -> None:
        if self.tree.root_error:
            self.empty_label.setText(tr("This folder cannot be read: {reason}.", reason=self.tree.root_error))
        elif self.search.text().strip():
            self.empty_label.setText(tr("No file has that in its name."))
        elif self._chat and self._chat.agent.config.workspace:
            self.empty_label.setText(tr("This folder is empty."))
        else:
            self.empty_label.setText(
                tr("Choose one of your own folders from the menu above, and its files appear here.")
            )
        self.empty_label.setVisible(bool(self.tree.root_error) or not self.tree.topLevelItemCount())

    def _preview_selection(self) -> None:
        if (entry := self.tree.selected_entry) and not entry.is_directory:
            self.details.show_file(entry)
        elif self._splitter.count() > 1:
            self.details.close_preview()

    def _view_selection(self) -> None:
        if (entry := self.tree.selected_entry) and not entry.is_directory:
            self.view_requested.emit(entry.path)

    def _open_selection(self) -> None:
        if (entry := self.tree.selected_entry) and not entry.is_directory:
            self._tasks.start(open_file(self, entry.path))

    def _show_context_menu(self, position: QPoint) -> None:
        if entry := self.tree.selected_entry:
            show_popup_menu(
                self.tree.viewport(),
                position,
                ("message-square-plus", tr("Ask about this"), lambda: self.attach_requested.emit(entry.path)),
                None,
                ("external-link", tr("Open"), lambda: self._tasks.start(open_file(self, entry.path))),
                (
                    "folder-search",
                    tr("Show in its folder"),
                    lambda: self._tasks.start(reveal_in_file_manager(self, entry.path)),
                ),
                ("copy", tr("Copy its path"), lambda: QGuiApplication.clipboard().setText(entry.path)),
            )

    async def _show_directory_menu(self) -> None:
        def open_workspace(directory: str) -> None:
            self._tasks.start(self._app_state.new_chat(directory))

        current_directory = str(self._chat.agent.workspace) if self._chat else ""
        directories = [
            directory
            for directory in await asyncio.to_thread(recent.list_suggested_directories)
            if directory != current_directory
        ]
        names = [os.path.basename(directory) for directory in directories]
        show_popup_menu(
            self.workspace_button,
            self.workspace_button.rect().bottomLeft(),
            *(
                (
                    "folder",
                    formatting.escape_to_one_line(name if names.count(name) == 1 and name else directory),
                    partial(open_workspace, directory),
                )
                for directory, name in zip(directories, names, strict=True)
            ),
            None,
            ("folder-open", tr("Choose another folder…"), self.pick_workspace),
            (
                "external-link",
                tr("Open in the file manager"),
                lambda: self._tasks.start(open_file(self, current_directory)),
            ),
        )
