"""Selectable text that sizes to its content, and the widgets of a reply."""

import asyncio
import math

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QCursor, QDesktopServices, QFontDatabase, QTextOption
from PySide6.QtWidgets import QFrame, QSizePolicy, QTextBrowser, QToolTip, QWidget

from desktop_agent.core import formatting
from desktop_agent.ui.chat import markdown
from desktop_agent.ui.chat.markdown import Block
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.theme import is_dark
from desktop_agent.ui.widgets import column, copy_button, delete_widget, label, row, tooltip

_MAX_HINT_WIDTH = 2000


class Text(QTextBrowser):
    """Unlike a QLabel, it wraps inside a long path or URL."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._heights: dict[int, int] = {}
        self._displayed_text = ""
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setOpenLinks(False)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.document().setDocumentMargin(0)
        self.document().setIndentWidth(22)
        self.document().setDefaultStyleSheet(markdown.build_style_sheet())
        self.highlighted.connect(self._show_url)
        self.anchorClicked.connect(self._open_url)

    def show_text(self, text: str, *, rich: bool = True) -> None:
        if text != self._displayed_text:
            self._displayed_text = text
            if rich:
                self.setHtml(text)
            else:
                self.setPlainText(text)
            if rich and "<a href" in text:
                self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            self._heights.clear()
            self.updateGeometry()

    def heightForWidth(self, width: int) -> int:
        if width not in self._heights:
            document = self.document()
            previous_width = document.textWidth()
            if previous_width != width:
                document.setTextWidth(width)
            self._heights[width] = math.ceil(document.size().height())
            if previous_width != width and self.isVisible():
                document.setTextWidth(previous_width)
        return self._heights[width]

    def sizeHint(self) -> QSize:
        return QSize(self.maximumWidth() if self.maximumWidth() < _MAX_HINT_WIDTH else 200, 0)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        return None

    def _show_url(self, url: QUrl) -> None:
        QToolTip.showText(QCursor.pos(), "" if url.isEmpty() else tooltip(url.toEncoded().toStdString()))

    def _open_url(self, url: QUrl) -> None:
        QDesktopServices.openUrl(url)


class Code(QFrame):
    def __init__(self, tasks: BackgroundTasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._block = Block("")
        self._highlight_task: asyncio.Task[object] | None = None
        self.setProperty("variant", "soft")
        self.language = label(variant="small", wrap=False)
        self.text = Text(tr("Code"))
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        header = row(self.language, None, copy_button(tr("Copy the code"), lambda: self._block.text))
        self.setLayout(layout := column(header, self.text, spacing=0))
        layout.setContentsMargins(14, 4, 6, 12)

    def show_block(self, block: Block) -> None:
        if block == self._block:
            return
        is_first_block = not self._block.text
        self._block = block
        self.language.setText((block.language or "")[:20])
        if is_first_block or not block.language:
            self.text.show_text(markdown.format_plain_code(formatting.escape_invisible(block.text)))
        if block.language and not self._highlight_task:
            self._highlight_task = self._tasks.start(self._highlight_code(), owner=self)

    async def _highlight_code(self) -> None:
        highlighted_block = None
        while (block := self._block) != highlighted_block:
            code = formatting.escape_invisible(block.text)
            highlighted_block = block
            self.text.show_text(await asyncio.to_thread(markdown.highlight_code, code, block.language, dark=is_dark()))
        self._highlight_task = None


class Reply(QWidget):
    def __init__(self, tasks: BackgroundTasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._blocks = markdown.BlockParser()
        self.parts: list[Text | Code] = []
        self._column = column(spacing=10)
        self.setLayout(self._column)

    def show_markdown(self, source: str) -> None:
        blocks = self._blocks.parse(source)
        kinds = [Text if block.language is None else Code for block in blocks]
        while [type(part) for part in self.parts] != kinds[: len(self.parts)]:
            delete_widget(self.parts.pop())
        for kind in kinds[len(self.parts) :]:
            self.parts.append(Text(tr("Answer")) if kind is Text else Code(self._tasks))
            self._column.addWidget(self.parts[-1])
            self.parts[-1].show()
        for part, block in zip(self.parts, blocks, strict=True):
            if isinstance(part, Code):
                part.show_block(block)
            else:
                part.show_text(block.text)
