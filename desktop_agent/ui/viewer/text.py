"""A read-only view of plain text or a Word document, with search highlights."""

from PySide6.QtCore import QRegularExpression, Qt, QUrl
from PySide6.QtGui import QFontDatabase, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication, QTextEdit

from desktop_agent.api.previews import Preview, PreviewSource
from desktop_agent.ui.theme import get_color
from desktop_agent.ui.viewer.highlights import CURRENT_MATCH_COLOR, MATCH_COLOR, MATCH_TEXT_COLOR

_MAX_MATCHES = 1000


class TextView(QTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self._spans: list[tuple[int, int]] = []  # UTF-16 offsets
        self.setTextInteractionFlags(self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard)
        self.setStyleSheet("QTextEdit { border: 1px solid palette(alternate-base); border-radius: 8px; }")
        self.document().setDocumentMargin(12)

    def show_preview(self, source: PreviewSource, preview: Preview) -> None:
        is_code = preview.kind == "text" and source.suffix not in (".txt", ".md")
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont) if is_code else QApplication.font())
        self.setExtraSelections([])
        self.document().clear()
        if preview.kind == "html":
            self.document().setDefaultStyleSheet(
                "p { margin: 4px 0; } table { border-collapse: collapse; margin: 8px 0; }"
                f"td {{ border: 1px solid {get_color('edge')}; padding: 2px 8px; }}"
            )
            self.document().setHtml(preview.text)
        else:
            self.document().setPlainText(
                preview.text.replace("\n", "\n\n") if preview.kind == "document" else preview.text
            )
        self.moveCursor(QTextCursor.MoveOperation.Start)

    def zoom_by(self, factor: float) -> None:
        self.zoomInF(self.font().pointSizeF() * (factor - 1))

    async def search(self, query: str) -> int:
        """Match case-insensitively, with any whitespace or cell boundary between words."""
        self._spans = []
        self.setExtraSelections([])
        if words := query.split():
            pattern = r"[\s|]*".join(map(QRegularExpression.escape, words))
            options = QRegularExpression.PatternOption
            expression = QRegularExpression(pattern, options.CaseInsensitiveOption | options.UseUnicodePropertiesOption)
            iterator = expression.globalMatch(self.toPlainText())
            while iterator.hasNext() and len(self._spans) < _MAX_MATCHES:
                match = iterator.next()
                self._spans.append((match.capturedStart(), match.capturedEnd()))
        return len(self._spans)

    def show_match(self, match_index: int) -> None:
        selections = []
        for index, (start, end) in enumerate(self._spans):
            cursor = QTextCursor(self.document())
            cursor.setPosition(start)
            cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            text_format = QTextCharFormat()
            text_format.setBackground(CURRENT_MATCH_COLOR if index == match_index else MATCH_COLOR)
            text_format.setForeground(MATCH_TEXT_COLOR)
            selection = QTextEdit.ExtraSelection()
            selection.cursor = cursor
            selection.format = text_format
            selections.append(selection)
        self.setExtraSelections(selections)
        cursor = QTextCursor(self.document())
        cursor.setPosition(self._spans[match_index][0])
        self.setTextCursor(cursor)
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + self.cursorRect().top() - self.viewport().height() // 3)

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        return None
