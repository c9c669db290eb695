"""Chips for files, and thumbnails for images."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QImageReader, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QPushButton, QSizePolicy

from desktop_agent.core import formatting
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.theme import get_color
from desktop_agent.ui.widgets import Part, button, label, tooltip

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")


def is_image(path: str) -> bool:
    return path.lower().endswith(_IMAGE_SUFFIXES)


def build_chip(text: str, description: str, picture: str, action: Callable[[], object]) -> QPushButton:
    widget = button("", action, "chip", picture)
    elided_text = widget.fontMetrics().elidedText(
        formatting.escape_to_one_line(text), Qt.TextElideMode.ElideMiddle, 150
    )
    widget.setText(f" {elided_text.replace('&', '&&')}")
    widget.setMinimumWidth(50)
    widget.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    widget.setAccessibleName(description)
    widget.setToolTip(tooltip(formatting.escape_to_one_line(description)))
    return widget


def build_file_chips(paths: Sequence[str], action: Callable[[str], object], max_count: int = 3) -> list[Part]:
    chips = [build_chip(Path(path).name, path, "file-text", partial(action, path)) for path in paths[:max_count]]
    return [*chips, *build_overflow_label(paths[max_count:])]


def build_overflow_label(names: Sequence[str]) -> list[Part]:
    if not names:
        return []
    widget = label(tr("+{number:,} more", number=len(names)), "small", wrap=False)
    widget.setToolTip(tooltip(", ".join(map(formatting.escape_to_one_line, names[:30]))))
    return [widget]


class Thumbnail(QAbstractButton):
    """Its height is fixed before the image loads, so the layout does not shift."""

    def __init__(self, path: Path, height: int, tasks: BackgroundTasks, action: Callable[[], object]) -> None:
        super().__init__()
        self.picture = QImage()
        self.setFixedHeight(height)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(tr("Open the picture {name}", name=path.name))
        self.setToolTip(tooltip(formatting.escape_to_one_line(path.name)))
        self.clicked.connect(lambda: action())
        tasks.start(self._load_image(path, QSize(700, height) * self.devicePixelRatioF()), owner=self)

    def sizeHint(self) -> QSize:
        return QSize(self.height() * max(1, self.picture.width()) // max(1, self.picture.height()), self.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.picture.isNull():
            return
        size = self.picture.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        outline = QPainterPath()
        target_rect = QRectF(0.5, (self.height() - size.height()) / 2 + 0.5, size.width() - 1, size.height() - 1)
        outline.addRoundedRect(target_rect, 9, 9)
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.setClipPath(outline)
            painter.fillRect(target_rect, Qt.GlobalColor.white)  # transparent charts assume a white background
            painter.drawImage(target_rect, self.picture)
            painter.setClipping(False)
            painter.setPen(QColor(get_color("accent" if self.hasFocus() else "line")))
            painter.drawPath(outline)

    async def _load_image(self, path: Path, max_size: QSize) -> None:
        self.picture = await asyncio.to_thread(_read_image, path, max_size)
        if self.picture.isNull():
            self.hide()
        self.updateGeometry()
        self.update()


def _read_image(path: Path, max_size: QSize) -> QImage:
    if not path.is_file():
        return QImage()
    reader = QImageReader(str(path))
    reader.setAutoDetectImageFormat(False)  # an SVG with another suffix could reference other files
    reader.setFormat(path.suffix[1:].lower().encode())
    reader.setAutoTransform(True)
    if reader.size().isValid():
        reader.setScaledSize(reader.size().scaled(max_size, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1)))
    return reader.read()
