"""Completion of workspace paths after `@`."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from desktop_agent.api.browsing import find_nearest_paths
from desktop_agent.core import formatting
from desktop_agent.ui.chat.editor import Editor
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.theme import icon

_MAX_SUGGESTIONS = 6
_PATH_ROLE = Qt.ItemDataRole.UserRole


class Mentions(QListWidget):
    def __init__(self, editor: Editor, tasks: BackgroundTasks, attach: Callable[[str], object]) -> None:
        super().__init__()
        self._editor = editor
        self._tasks = tasks
        self._attach = attach
        self.workspace: Path | None = None
        self._search_task: asyncio.Task[object] | None = None
        self.setProperty("variant", "nav")
        self.setAccessibleName(tr("Files to attach"))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setIconSize(QSize(16, 16))
        self.hide()
        self.itemClicked.connect(self._insert_mention)
        editor.cursorPositionChanged.connect(self._start_search)
        editor.key_handler = self._handle_key

    def _get_query(self) -> str | None:
        cursor = self._editor.textCursor()
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        matches = re.search(r"(?<!\S)@([^\s@]*)$", cursor.selectedText()[-200:])
        return matches[1] if matches else None

    def _start_search(self) -> None:
        if self._search_task:
            self._search_task.cancel()
        if (query := self._get_query()) is None or not self.workspace:
            self.hide()
        else:
            self._search_task = self._tasks.start(self._search_paths(self.workspace, query), owner=self)

    async def _search_paths(self, directory: Path, query: str) -> None:
        matches = await asyncio.to_thread(find_nearest_paths, directory, query.casefold(), _MAX_SUGGESTIONS)
        self.clear()
        for path, is_directory in matches:
            QListWidgetItem(
                icon("folder" if is_directory else "file"), formatting.escape_to_one_line(path), self
            ).setData(_PATH_ROLE, path)
        self.setCurrentRow(0)
        self.setFixedHeight(max(0, self.sizeHintForRow(0)) * len(matches) + 4)
        self.setVisible(bool(matches))

    def _handle_key(self, key: Qt.Key) -> bool:
        if self.isHidden():
            return False
        if key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.setCurrentRow((self.currentRow() + (1 if key == Qt.Key.Key_Down else -1)) % self.count())
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
            self._insert_mention(self.currentItem())
        elif key == Qt.Key.Key_Escape:
            self.hide()
        else:
            return False
        return True

    def _insert_mention(self, item: QListWidgetItem) -> None:
        assert self.workspace
        path = item.data(_PATH_ROLE)
        cursor = self._editor.textCursor()
        length = len(f"@{self._get_query()}".encode("utf-16-le")) // 2
        cursor.setPosition(cursor.position() - length, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(f"{path} ")
        self.hide()
        self._attach(str(self.workspace / path))
