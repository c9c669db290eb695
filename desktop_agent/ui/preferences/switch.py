"""A check box that is drawn as a toggle switch."""

from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QCheckBox

from desktop_agent.ui.theme import get_color


class Switch(QCheckBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(42, 26)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            painter.setPen(QPen(QColor(get_color("text")), 1.5) if self.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(get_color("solid" if self.isChecked() else "edge")))
            painter.drawRoundedRect(QRectF(2, 2, 38, 22), 11, 11)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor("white"))
            painter.drawEllipse(QRectF(21 if self.isChecked() else 5, 5, 16, 16))
