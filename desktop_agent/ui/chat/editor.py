"""A text field in which Enter sends, and which grows with its text."""

from collections.abc import Callable

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

_MAX_VISIBLE_LINES = 8


class Editor(QPlainTextEdit):
    """`key_handler` and `mime_data_handler` intercept keys and pasted or dropped data by returning True."""

    submitted = Signal()
    escaped = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.key_handler: Callable[[Qt.Key], bool] = lambda key: False
        self.mime_data_handler: Callable[[QMimeData], bool] = lambda data: False
        self._is_composing = False
        self.setAccessibleName(name)
        self.textChanged.connect(self._update_height)
        self._update_height()

    def show_text(self, text: str) -> None:
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        is_enter = key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if (is_enter and self._is_composing) or self.key_handler(key):
            return
        if is_enter and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.submitted.emit()
        elif key == Qt.Key.Key_Escape:
            self.escaped.emit()
        elif key in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab):
            self.window().focusNextPrevChild(key == Qt.Key.Key_Tab)
        else:
            super().keyPressEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasImage() or source.hasUrls() or source.hasText()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self.mime_data_handler(source):
            super().insertFromMimeData(source)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_height()

    def _update_height(self) -> None:
        blocks = map(self.document().findBlockByNumber, range(min(self.blockCount(), _MAX_VISIBLE_LINES)))
        height = sum(self.blockBoundingRect(block).height() for block in blocks)
        self.setFixedHeight(int(min(height, self.fontMetrics().lineSpacing() * _MAX_VISIBLE_LINES)) + 12)
