"""The table model of a review: a flat list of group headers and change rows."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt, Signal

from desktop_agent.core import formatting
from desktop_agent.core.decisions import describe_doubts
from desktop_agent.ui.approval.change_rows import ChangeRow, ChangeRows, RowGroup, Section
from desktop_agent.ui.i18n import tr, translate_message, translate_reason
from desktop_agent.ui.tables import Index, Role, to_check_state
from desktop_agent.ui.widgets import tooltip

_BASE_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_CHECKABLE_FLAGS = _BASE_FLAGS | Qt.ItemFlag.ItemIsUserCheckable
_EDITABLE_FLAGS = _BASE_FLAGS | Qt.ItemFlag.ItemIsEditable | Qt.ItemFlag.ItemIsDragEnabled


class Column(IntEnum):
    FILE = 0
    NAME = 1
    DIRECTORY = 2
    REMEMBER = 3


class ChangeModel(QAbstractTableModel):
    """A tree model would make Qt call Python once per row on each reset, so groups are rows of a flat table."""

    edited = Signal()
    destinations_changed = Signal()
    move_requested = Signal(int, str)  # the index of the edited line, and the directory

    def __init__(self, state: ChangeRows) -> None:
        super().__init__()
        self.state = state
        self.lines: list[RowGroup | ChangeRow] = []
        self.regroup("")

    def regroup(self, query: str) -> None:
        self.beginResetModel()
        self.lines = []
        for group in self.state.build_groups(query):
            self.lines.append(group)
            self.lines += group.rows
        self.endResetModel()

    def get_rows(self, line_indexes: Sequence[int]) -> list[ChangeRow]:
        """Group headers stand for their rows only if no row is given, since a range may just cross them."""
        lines = [self.lines[index] for index in line_indexes]
        rows = [line for line in lines if isinstance(line, ChangeRow)]
        return rows or [row for line in lines if isinstance(line, RowGroup) for row in line.rows]

    def get_detail(self, row: ChangeRow) -> tuple[str, str]:
        """Return the second line of a row and the name of its colour."""
        if row.is_checked and (error := self.state.errors.get(row.change.path)):
            return translate_message(error), "danger"
        if row.warning:
            return row.warning, "danger"
        if record := row.record:
            if doubt := describe_doubts(record):
                return translate_reason(doubt), "caution"
            return " · ".join(
                filter(None, [translate_reason(record.reason), *(value.text for value in record.fields)])
            ), "muted"
        if row.change.kind == "create":
            return tr("New folder") if row.change.is_folder else tr("New file"), "muted"
        return tr("Its content changes too") if row.change.source and row.change.rewrites else "", "muted"

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.lines)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(Column)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return (tr("File"), tr("New name"), tr("Folder"), tr("Remember this"))[section]
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        if not index.isValid():
            return Qt.ItemFlag.NoItemFlags
        line = self.lines[index.row()]
        column = index.column()
        if isinstance(line, RowGroup):
            if column == Column.DIRECTORY and line.section == Section.DIRECTORY:
                return _EDITABLE_FLAGS
            return _CHECKABLE_FLAGS if column == Column.FILE else _BASE_FLAGS
        if column == Column.FILE:
            return _CHECKABLE_FLAGS | Qt.ItemFlag.ItemIsDragEnabled
        if column == Column.REMEMBER:
            return _CHECKABLE_FLAGS if line.is_corrected else _BASE_FLAGS
        return _EDITABLE_FLAGS if line.change.arrives else _BASE_FLAGS

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        line = self.lines[index.row()]
        column = index.column()
        if role == Role.CheckStateRole:
            return _get_check_state(line, column)
        if role == Role.EditRole:
            return line.name if isinstance(line, ChangeRow) and column == Column.NAME else line.directory
        if role not in (Role.DisplayRole, Role.AccessibleTextRole, Role.ToolTipRole):
            return None
        text = formatting.escape_to_one_line(_get_text(line, column))
        if role != Role.DisplayRole and isinstance(line, ChangeRow) and column == Column.FILE:
            text = ". ".join(filter(None, [text, formatting.escape_to_one_line(self.get_detail(line)[0])]))
        return tooltip(text) if role == Role.ToolTipRole and text else text

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        line = self.lines[index.row()]
        column = index.column()
        if role == Role.CheckStateRole:
            checked = Qt.CheckState(value) == Qt.CheckState.Checked
            if isinstance(line, ChangeRow) and column == Column.REMEMBER:
                line.remember = checked
            else:
                self.state.set_checked(self.get_rows([index.row()]), checked=checked)
        elif column == Column.DIRECTORY:
            self.move_requested.emit(index.row(), value)
        elif isinstance(line, ChangeRow):
            self.state.rename(line, value)
        if role != Role.CheckStateRole:
            self.destinations_changed.emit()
        self.edited.emit()
        return True


def describe_directory(directory: str) -> str:
    return directory or tr("Top folder")


def _get_check_state(line: RowGroup | ChangeRow, column: int) -> Qt.CheckState | None:
    if isinstance(line, ChangeRow):
        if column == Column.REMEMBER and line.is_corrected:
            return to_check_state(line.remember)
        return to_check_state(line.is_checked) if column == Column.FILE else None
    return to_check_state(any(row.is_checked for row in line.rows)) if column == Column.FILE else None


def _get_text(line: RowGroup | ChangeRow, column: int) -> str:
    if isinstance(line, RowGroup):
        titles = {
            Section.UNCERTAIN: tr("Check these first"),
            Section.DELETE: tr("To be deleted"),
            Section.EDIT: tr("To be edited"),
        }
        title = titles.get(line.section) or describe_directory(line.directory)
        return f"{title}  ({len(line.rows):,})" if column == Column.FILE else ""
    change = line.change
    if column == Column.FILE:
        return change.old_path + ("/" if change.is_folder else "")
    if column == Column.NAME:
        return line.name if change.arrives else tr("Delete") if change.kind == "delete" else tr("Edit")
    return describe_directory(line.directory) if column == Column.DIRECTORY and change.arrives else ""
