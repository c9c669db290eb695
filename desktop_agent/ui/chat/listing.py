"""The model and the delegate of the chat list."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

from PySide6 import QtWidgets  # PySide initialises a class on first access, which is slow for QStyle
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from desktop_agent.api import Session
from desktop_agent.api.data import Hit
from desktop_agent.core import formatting
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.theme import get_color, icon
from desktop_agent.ui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex
MENU_WIDTH = 32
_BATCH_SIZE = 100


class ChatListModel(QAbstractListModel):
    """Rows are exposed to the view in batches."""

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.app_state = app_state
        self.sessions: Sequence[Session] = ()
        self.hits: dict[str, Hit] = {}
        self._fetched_count = _BATCH_SIZE

    def set_hits(self, hits: Sequence[Hit] | None) -> None:
        self.beginResetModel()
        self.hits = {hit.session: hit for hit in hits or ()}
        self.sessions = (
            self.app_state.sessions if hits is None else [s for s in self.app_state.sessions if s.id in self.hits]
        )
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return min(self._fetched_count, len(self.sessions))

    def canFetchMore(self, parent: Index) -> bool:
        return self._fetched_count < len(self.sessions)

    def fetchMore(self, parent: Index) -> None:
        self.beginInsertRows(
            QModelIndex(), self._fetched_count, min(self._fetched_count + _BATCH_SIZE, len(self.sessions)) - 1
        )
        self._fetched_count += _BATCH_SIZE
        self.endInsertRows()

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        session = self.sessions[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(f"{session.title} ({session.workspace})")
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            return self.get_subtitle(session)[0]
        return session.title if role == Qt.ItemDataRole.DisplayRole else None

    def get_subtitle(self, session: Session) -> tuple[str, str]:
        """Return a row's second line and the name of its colour."""
        chat = next((chat for chat in self.app_state.chats if chat.id == session.id), None)
        if (hit := self.hits.get(session.id)) and hit.excerpt:
            return hit.excerpt, "muted"
        if chat and chat.awaits_approval:
            return "• " + tr("Needs your answer"), "caution"
        if chat and chat.running:
            return f"{chat.status}…", "accent"
        if session.id in self.app_state.unread_chat_ids:
            return "• " + tr("Finished"), "accent"
        updated_at = datetime.fromtimestamp(session.updated)
        date_format = (
            "%H:%M"
            if updated_at.date() == date.today()
            else "%d %b"
            if updated_at.year == date.today().year
            else "%b %Y"
        )
        return f"{formatting.escape_to_one_line(Path(session.workspace).name)} · {updated_at:{date_format}}", "muted"


class ChatListDelegate(QStyledItemDelegate):
    def __init__(self, rows: ChatListModel) -> None:
        super().__init__(rows)
        self._rows = rows

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, option.fontMetrics.height() * 2 + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        session = self._rows.sessions[index.row()]
        chat = self._rows.app_state.chat
        is_open = bool(chat and chat.id == session.id)
        hovered = bool(option.state & QtWidgets.QStyle.StateFlag.State_MouseOver)
        focused = option.state & QtWidgets.QStyle.StateFlag.State_HasFocus
        rect = option.rect.adjusted(1, 1, -1, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(get_color("accent") if focused else "transparent"))
        painter.setBrush(QColor(get_color("tint") if is_open else get_color("hover") if hovered else "transparent"))
        painter.drawRoundedRect(rect, 8, 8)
        if hovered:
            icon("ellipsis").paint(painter, QRect(rect.right() - 24, rect.center().y() - 7, 16, 16))
        line_rect = rect.adjusted(9, 5, -MENU_WIDTH if hovered else -8, 0)
        font = option.font
        for text, color_name in ((session.title, "text"), self._rows.get_subtitle(session)):
            painter.setFont(font)
            painter.setPen(QColor(get_color(color_name)))
            painter.drawText(
                line_rect, 0, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, line_rect.width())
            )
            line_rect.translate(0, option.fontMetrics.height() + 1)
            font = QFont(font.family(), round(font.pointSizeF() * 0.88))
        painter.restore()
