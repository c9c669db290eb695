"""Painting and cell editors for the review table."""

import posixpath
from collections.abc import Callable, Sequence

from PySide6.QtCore import QAbstractItemModel, QRect, Qt, QTimer
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QComboBox, QLineEdit, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from desktop_agent.core import formatting
from desktop_agent.ui.approval.change_model import ChangeModel, Column
from desktop_agent.ui.approval.change_rows import ChangeRow, RowGroup, Section
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.tables import Index, Role
from desktop_agent.ui.theme import get_color, icon

_PADDING = 8
_ICON_SIDE = 15
_MIN_EDITOR_WIDTH = 220
_CHECKBOX_WIDTH = 34
_GROUP_STYLES = {  # icon and colour
    Section.UNCERTAIN: ("triangle-alert", "caution"),
    Section.DELETE: ("trash-2", "danger"),
    Section.EDIT: ("pencil", "text"),
    Section.DIRECTORY: ("folder", "text"),
}


class ChangeDelegate(QStyledItemDelegate):
    def __init__(self, model: ChangeModel, get_directories: Callable[[], Sequence[str]], parent: QWidget) -> None:
        super().__init__(parent)
        self._model = model
        self._get_directories = get_directories

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line = self._model.lines[index.row()]
        rect = option.rect
        painter.save()
        painter.setClipRect(rect)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(get_color("tint")))
        elif isinstance(line, RowGroup):
            painter.fillRect(rect, QColor(get_color("panel")))
        painter.setPen(QColor(get_color("line")))
        painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QColor(get_color("accent")))
            painter.drawRect(rect.adjusted(0, 0, -1, -1))
        if isinstance(line, RowGroup):
            self._paint_group(painter, option, line, index.row())
        else:
            self._paint_row(painter, option, line, index)
        self._paint_checkbox(painter, option, index)
        painter.restore()

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        if index.column() == Column.NAME:
            field = QLineEdit(parent)
            field.setAccessibleName(tr("New name"))
            return field
        editor = QComboBox(parent, editable=True)
        editor.setAccessibleName(tr("Folder"))
        editor.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        editor.addItems(list(self._get_directories()))
        editor.view().pressed.connect(lambda item: self._commit_choice(editor, item.data()))
        return editor

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        text = index.data(Role.EditRole)
        if isinstance(editor, QComboBox):
            editor.setCurrentIndex(editor.findText(text))
            editor.setEditText(text)
            if field := editor.lineEdit():
                field.selectAll()
        elif isinstance(editor, QLineEdit):
            editor.setText(text)
            # Qt selects all of the text after this call.
            QTimer.singleShot(0, editor, lambda: _select_stem(editor))

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        assert isinstance(editor, QComboBox | QLineEdit)
        text = editor.currentText() if isinstance(editor, QComboBox) else editor.text()
        if text != index.data(Role.EditRole):
            model.setData(index, text)

    def updateEditorGeometry(self, editor: QWidget, option: QStyleOptionViewItem, index: Index) -> None:
        rect = option.rect.adjusted(0, 3, 0, -3)
        rect.setLeft(max(0, min(rect.left(), rect.right() - _MIN_EDITOR_WIDTH)))
        editor.setGeometry(rect)

    def _commit_choice(self, editor: QComboBox, directory: str) -> None:
        editor.hidePopup()
        editor.setEditText(directory)
        self.commitData.emit(editor)
        self.closeEditor.emit(editor)

    def _paint_checkbox(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        state = self._model.data(index, Role.CheckStateRole)
        if state is None:
            return
        checkbox = QStyleOptionViewItem(option)
        checkbox.features |= QStyleOptionViewItem.ViewItemFeature.HasCheckIndicator
        checkbox.state |= QStyle.StateFlag.State_On if state == Qt.CheckState.Checked else QStyle.StateFlag.State_Off
        style = option.widget.style()
        checkbox.rect = style.subElementRect(QStyle.SubElement.SE_ItemViewItemCheckIndicator, checkbox, option.widget)
        style.drawPrimitive(QStyle.PrimitiveElement.PE_IndicatorItemViewItemCheck, checkbox, painter, option.widget)

    def _paint_group(self, painter: QPainter, option: QStyleOptionViewItem, group: RowGroup, line_index: int) -> None:
        """Every cell paints its clipped part of one title, so the table needs no spans."""
        icon_name, color_name = _GROUP_STYLES[group.section]
        rect = QRect(_CHECKBOX_WIDTH, option.rect.top(), option.widget.width() - _CHECKBOX_WIDTH, option.rect.height())
        icon(icon_name, color_name).paint(painter, _get_icon_rect(rect))
        font = QFont(option.font)
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        title = self._model.data(self._model.index(line_index, Column.FILE))
        _draw_text(painter, rect.adjusted(_ICON_SIDE + _PADDING, 0, -_PADDING, 0), title, color_name)

    def _paint_row(self, painter: QPainter, option: QStyleOptionViewItem, row: ChangeRow, index: Index) -> None:
        column = index.column()
        rect = option.rect.adjusted(_CHECKBOX_WIDTH if column == Column.FILE else _PADDING, 0, -_PADDING, 0)
        painter.setFont(option.font)
        text = self._model.data(index)
        detail, detail_color = self._model.get_detail(row) if column == Column.FILE else ("", "")
        if not detail:
            _draw_text(painter, rect, text, _get_text_color(row, column))
            return
        half_height = rect.height() // 2
        _draw_text(painter, rect.adjusted(0, 3, 0, -half_height), text, _get_text_color(row, column))
        font = QFont(option.font)
        font.setPointSizeF(font.pointSizeF() * 0.9)
        painter.setFont(font)
        lower_rect = rect.adjusted(0, half_height, 0, -4)
        _draw_text(
            painter, lower_rect, formatting.escape_to_one_line(detail), detail_color, Qt.TextElideMode.ElideRight
        )


def _get_text_color(row: ChangeRow, column: int) -> str:
    if not row.is_checked:
        return "muted"
    if column == Column.FILE:
        return "text"
    if not row.change.arrives:
        return "danger" if row.change.kind == "delete" else "text"
    get_part = posixpath.basename if column == Column.NAME else posixpath.dirname
    if get_part(row.destination) != get_part(row.change.path):
        return "accent"
    return "muted" if get_part(row.destination) == get_part(row.change.source or "/") else "text"


def _select_stem(editor: QLineEdit) -> None:
    if editor.selectedText() == editor.text():
        suffix = posixpath.splitext(editor.text())[1]
        editor.setSelection(0, editor.selectionLength() - len(suffix))


def _get_icon_rect(rect: QRect) -> QRect:
    return QRect(rect.left(), rect.center().y() - _ICON_SIDE // 2, _ICON_SIDE, _ICON_SIDE)


def _draw_text(
    painter: QPainter, rect: QRect, text: str, color_name: str, mode: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle
) -> None:
    painter.setPen(QColor(get_color(color_name)))
    painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, painter.fontMetrics().elidedText(text, mode, rect.width()))
