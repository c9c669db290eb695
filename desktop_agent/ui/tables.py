"""A table view whose cost depends on the visible rows, not on the size of its model."""

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QItemSelectionRange,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
)
from PySide6.QtWidgets import QHeaderView, QTableView

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole


class TableView(QTableView):
    def __init__(self, model: QAbstractTableModel) -> None:
        super().__init__(wordWrap=False)
        self.setTabKeyNavigation(False)
        self.setModel(model)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            # A header that shares the selection calls `flags` for every selected cell on each repaint.
            header.setSelectionModel(QItemSelectionModel(model, header))

    def get_selected_ranges(self) -> list[QItemSelectionRange]:
        selection = self.selectionModel().selection()
        return [selection.at(index) for index in range(selection.count())]

    def get_selected_row_indexes(self) -> list[int]:
        """Unlike `selectedRows`, this does not call the model for each cell."""
        return sorted({row for area in self.get_selected_ranges() for row in range(area.top(), area.bottom() + 1)})


def to_check_state(checked: object) -> Qt.CheckState:
    return Qt.CheckState.Checked if checked else Qt.CheckState.Unchecked
