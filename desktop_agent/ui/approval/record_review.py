"""The review of extracted records before they are written to a file."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QTableView, QWidget

from desktop_agent.core import formatting
from desktop_agent.core.decisions import Decision, Request, correct_field
from desktop_agent.core.evidence import FieldValue, Record
from desktop_agent.ui.approval.review import Review
from desktop_agent.ui.i18n import tr, translate_reason
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.tables import Index, Role, TableView, to_check_state
from desktop_agent.ui.theme import get_color, icon
from desktop_agent.ui.widgets import tooltip

_SAMPLED_ROWS = 30
_MAX_COLUMN_WIDTH = 240
_BASE_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_FILE_FLAGS = _BASE_FLAGS | Qt.ItemFlag.ItemIsUserCheckable
_VALUE_FLAGS = _BASE_FLAGS | Qt.ItemFlag.ItemIsEditable


@dataclass(eq=False, slots=True)
class RecordRow:
    proposed: Record
    record: Record
    is_checked: bool = True
    search_text: str = ""

    def get_value(self, name: str) -> FieldValue:
        return next((value for value in self.record.fields if value.name == name), FieldValue(name, ""))

    def set_record(self, record: Record) -> None:
        self.record = record
        self.search_text = "\n".join([record.path, *(value.text for value in record.fields)]).casefold()


class RecordRows:
    """The constructor is linear in the number of records, so call it off the UI thread."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.rows = [RecordRow(record, record) for record in records]
        for row in self.rows:
            row.set_record(row.record)
        self.sorted_rows = sorted(self.rows, key=lambda row: not row.record.is_uncertain)
        self.field_names = list(dict.fromkeys(value.name for record in records for value in record.fields))
        self.uncertain_count = sum(record.is_uncertain for record in records)


class RecordModel(QAbstractTableModel):
    """Column 0 is the source file. Each further column is a field."""

    edited = Signal()

    def __init__(self, state: RecordRows) -> None:
        super().__init__()
        self.state = state
        self.rows = state.sorted_rows

    def set_filter(self, query: str) -> None:
        self.beginResetModel()
        self.rows = self.state.sorted_rows
        for word in query.casefold().split():
            self.rows = [row for row in self.rows if word in row.search_text]
        self.endResetModel()

    def get_value(self, index: Index) -> FieldValue | None:
        return self.rows[index.row()].get_value(self.state.field_names[index.column() - 1]) if index.column() else None

    def set_values(self, row_indexes: Sequence[int], column: int, text: str) -> None:
        for row in map(self.rows.__getitem__, row_indexes):
            row.set_record(correct_field(row.record, self.state.field_names[column - 1], text))
        self.edited.emit()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.state.field_names) + 1

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return formatting.escape_to_one_line(self.state.field_names[section - 1]) if section else tr("File")
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        return _VALUE_FLAGS if index.column() else _FILE_FLAGS

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        row = self.rows[index.row()]
        value = self.get_value(index)
        text = value.text if value else posixpath.basename(row.record.path)
        doubt = value.doubt if value else row.record.doubt
        match role:
            case Role.DisplayRole:
                return formatting.escape_to_one_line(text)
            case Role.EditRole:
                return text
            case Role.CheckStateRole if not value:
                return to_check_state(row.is_checked)
            case Role.DecorationRole if doubt:
                return icon("triangle-alert", "caution")
            case Role.ToolTipRole:
                return tooltip(formatting.escape_to_one_line(translate_reason(doubt) or text))
            case Role.AccessibleDescriptionRole:
                return translate_reason(doubt)
            case Role.ForegroundRole:
                is_edited = value is not None and row.record is not row.proposed and value not in row.proposed.fields
                active_color = "caution" if doubt else "accent" if is_edited else "text"
                return QColor(get_color(active_color if row.is_checked else "muted"))
        return None

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        if role == Role.CheckStateRole:
            self.rows[index.row()].is_checked = Qt.CheckState(value) == Qt.CheckState.Checked
            self.edited.emit()
        else:
            self.set_values([index.row()], index.column(), value)
        return True


class RecordTable(TableView):
    def __init__(self, state: RecordRows) -> None:
        self.records = RecordModel(state)
        super().__init__(self.records)
        self.setAccessibleName(tr("Extracted values"))
        self.setAccessibleDescription(tr("Space ticks or unticks. Enter edits."))
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.horizontalHeader().setStretchLastSection(True)
        self.records.edited.connect(self.viewport().update)

    def showEvent(self, event: QShowEvent) -> None:
        model = self.records
        for column in range(model.columnCount()):
            texts = [model.data(model.index(row, column)) for row in range(min(_SAMPLED_ROWS, model.rowCount()))]
            longest = max([*texts, model.headerData(column, Qt.Orientation.Horizontal)], key=len)
            self.setColumnWidth(column, min(_MAX_COLUMN_WIDTH, self.fontMetrics().horizontalAdvance(longest) + 56))

    def commitData(self, editor: QWidget) -> None:
        """The new value goes to that column of every selected row."""
        super().commitData(editor)
        current = self.currentIndex()
        if self.indexWidget(current) is editor and editor.property("modified"):
            self.records.set_values(self.get_selected_row_indexes(), current.column(), current.data(Role.EditRole))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            rows = [self.records.rows[index] for index in self.get_selected_row_indexes()]
            checked = not any(row.is_checked for row in rows)
            for row in rows:
                row.is_checked = checked
            self.records.edited.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self.state() != QTableView.State.EditingState and self.currentIndex().column() > 0:
                self.edit(self.currentIndex())
        else:
            super().keyPressEvent(event)


class RecordReview(Review):
    def __init__(self, request: Request, table: RecordTable, tasks: BackgroundTasks) -> None:
        super().__init__(request, tasks, table)
        self.table = table
        self.state = table.records.state
        self.filter.textChanged.connect(self._set_filter)
        table.selectionModel().currentChanged.connect(lambda: self.show_current())
        table.records.edited.connect(self._on_edited)
        self._select_first_cell()

    def get_counts(self) -> tuple[int, int]:
        return sum(row.is_checked for row in self.state.rows), len(self.state.rows)

    def build_decision(self) -> Decision:
        return Decision.correct_records(row.record for row in self.state.rows if row.is_checked)

    def show_current(self) -> None:
        index = self.table.currentIndex()
        if index.isValid():
            self.evidence.show_value(self.table.records.rows[index.row()].record, self.table.records.get_value(index))
        else:
            self.evidence.show_message(tr("No row matches the filter."))

    def _set_filter(self, query: str) -> None:
        self.table.records.set_filter(query)
        self._select_first_cell()

    def _select_first_cell(self) -> None:
        """Prefer an uncertain cell of the first row."""
        model = self.table.records
        if not model.rows:
            self.show_current()
            return
        doubts = [bool(model.rows[0].get_value(name).doubt) for name in self.state.field_names]
        column = doubts.index(True) + 1 if any(doubts) else min(1, len(doubts))
        self.table.setCurrentIndex(model.index(0, column))

    def _on_edited(self) -> None:
        self.has_edits = True
        self.changed.emit()
