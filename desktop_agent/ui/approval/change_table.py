"""The review table: selection, keyboard commands, drag and drop, and edits of many rows."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QMimeData, QPoint, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QDrag, QDragEnterEvent, QDragMoveEvent, QDropEvent, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from desktop_agent.core import formatting
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.ui.approval.change_delegate import ChangeDelegate
from desktop_agent.ui.approval.change_model import ChangeModel, Column, describe_directory
from desktop_agent.ui.approval.change_rows import ChangeRow, ChangeRows, RowGroup, Section
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.tables import TableView
from desktop_agent.ui.theme import icon
from desktop_agent.ui.widgets import ask_text, show_popup_menu

ROWS_MIME_TYPE = "application/x-desktop-agent-rows"
_MAX_MENU_DIRECTORIES = 20
_MAX_EDITOR_DIRECTORIES = 500
_AUTOSCROLL_MARGIN = 24

type MenuEntry = tuple[str, str, Callable[[], object]] | None


class ChangeTable(TableView):
    def __init__(self, state: ChangeRows, tasks: BackgroundTasks) -> None:
        self.changes = ChangeModel(state)
        super().__init__(self.changes)
        self._state = state
        self._tasks = tasks
        self._query = ""
        self.existing_directories: Sequence[str] = ()
        self.setAccessibleName(tr("Changes"))
        self.setAccessibleDescription(tr("Space ticks or unticks. Enter edits. The menu key has more."))
        self.setItemDelegate(ChangeDelegate(self.changes, self._get_directories, self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        triggers = QTableView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed | triggers.AnyKeyPressed)
        self.setShowGrid(False)
        self.setDragEnabled(True)
        self.setAcceptDrops(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * 2 + 10)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setSectionsClickable(False)
        header.setSectionResizeMode(Column.FILE, QHeaderView.ResizeMode.Stretch)
        self.changes.move_requested.connect(self._move_edited_line)
        # Resetting the model destroys the cell editor, which must first finish its commit.
        self.changes.destinations_changed.connect(lambda: QTimer.singleShot(0, self, self._regroup_unless_editing))
        self.itemDelegate().closeEditor.connect(lambda: QTimer.singleShot(0, self, self._regroup_unless_editing))
        self.changes.edited.connect(self.viewport().update)
        self.regroup()

    @property
    def current_row(self) -> ChangeRow | None:
        index = self.currentIndex()
        line = self.changes.lines[index.row()] if index.isValid() else None
        return line if isinstance(line, ChangeRow) else None

    def get_selected_rows(self) -> list[ChangeRow]:
        return self.changes.get_rows(self.get_selected_row_indexes())

    def set_filter(self, query: str) -> None:
        self._query = query
        self.regroup()

    def regroup(self) -> None:
        """Rebuild the groups, keeping the current row, a contiguous selection and the scroll position."""
        current = self.currentIndex()
        current_line = self.changes.lines[current.row()] if current.isValid() else None
        selected = {self.changes.lines[index] for index in self.get_selected_row_indexes()}
        scroll_position = self.verticalScrollBar().value()
        self.changes.regroup(self._query)
        lines = self.changes.lines
        self._update_columns()
        self.updateGeometries()
        self.verticalScrollBar().setValue(scroll_position)
        if not lines:
            return
        line_index = _find_line(lines, current_line)
        self.setCurrentIndex(self.changes.index(line_index, max(0, current.column())))
        indexes = [index for index, line in enumerate(lines) if line in selected]
        if len(indexes) > 1 and all(
            isinstance(line, RowGroup) or line in selected for line in lines[indexes[0] : indexes[-1]]
        ):
            area = QItemSelection(self.changes.index(indexes[0], 0), self.changes.index(indexes[-1], len(Column) - 1))
            self.selectionModel().select(area, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def select_row(self, row: ChangeRow, column: Column = Column.FILE) -> None:
        self.setCurrentIndex(self.changes.index(self.changes.lines.index(row), column))

    def build_move_entries(self) -> list[MenuEntry]:
        directories = sorted(self._state.get_directories(), key=natural_sort_key)
        directories += [directory for directory in self.existing_directories if directory not in directories]
        entries: list[MenuEntry] = [
            (
                "folder",
                formatting.escape_to_one_line(describe_directory(directory)),
                partial(self.move_selection, directory),
            )
            for directory in directories[:_MAX_MENU_DIRECTORIES]
        ]
        return [
            *entries,
            None,
            ("folder-plus", tr("Another folder…"), lambda: self._tasks.start(self._ask_for_directory(), owner=self)),
        ]

    def build_edit_entries(self) -> list[MenuEntry]:
        return [
            ("pencil", tr("Rename"), partial(self._edit_cell, Column.NAME)),
            ("folder", tr("Change the folder"), partial(self._edit_cell, Column.DIRECTORY)),
            None,
            ("check", tr("Tick"), partial(self._check_selection, checked=True)),
            ("x", tr("Untick"), partial(self._check_selection, checked=False)),
            None,
            ("file", tr("Keep the old name"), partial(self._edit_selection, self._state.restore_names)),
            ("undo-2", tr("Back to the proposal"), partial(self._edit_selection, self._state.reset)),
        ]

    def move_selection(self, directory: str) -> None:
        self._edit_selection(lambda rows: self._state.move(rows, directory))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        column = self.currentIndex().column()
        if event.key() == Qt.Key.Key_Space and column != Column.REMEMBER:
            self._check_selection(checked=not any(row.is_checked for row in self.get_selected_rows()))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            if self.state() != QTableView.State.EditingState:  # Enter must not reach the dialog's default button
                self._edit_cell(Column.NAME if self.current_row and column != Column.DIRECTORY else Column.DIRECTORY)
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        show_popup_menu(self.viewport(), event.pos(), *self.build_edit_entries())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._resize_columns()

    def startDrag(self, supported_actions: Qt.DropAction) -> None:
        data = QMimeData()
        data.setData(ROWS_MIME_TYPE, b"")
        drag = QDrag(self)
        drag.setMimeData(data)
        drag.setPixmap(icon("file", "accent").pixmap(24, 24))
        drag.exec(Qt.DropAction.CopyAction)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(ROWS_MIME_TYPE))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        point = event.position().toPoint()
        bar = self.verticalScrollBar()
        if point.y() < _AUTOSCROLL_MARGIN:
            bar.setValue(bar.value() - 1)
        elif point.y() > self.viewport().height() - _AUTOSCROLL_MARGIN:
            bar.setValue(bar.value() + 1)
        event.setAccepted(self._get_drop_directory(point) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        if (directory := self._get_drop_directory(event.position().toPoint())) is not None:
            self.move_selection(directory)
            event.accept()

    def _get_drop_directory(self, point: QPoint) -> str | None:
        index = self.indexAt(point)
        line = self.changes.lines[index.row()] if index.isValid() else None
        if isinstance(line, RowGroup):
            return line.directory if line.section == Section.DIRECTORY else None
        return line.directory if line and line.change.arrives else None

    def _get_directories(self) -> list[str]:
        directories = sorted({*self._state.get_directories(), *self.existing_directories} - {""}, key=str.casefold)
        return directories[:_MAX_EDITOR_DIRECTORIES]

    def _regroup_unless_editing(self) -> None:
        if self.state() != QTableView.State.EditingState:
            self.regroup()

    def _edit_cell(self, column: Column) -> None:
        index = self.currentIndex().siblingAtColumn(column)
        if self.changes.flags(index) & Qt.ItemFlag.ItemIsEditable:
            self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.edit(index)

    def _edit_selection(self, edit: Callable[[list[ChangeRow]], object]) -> None:
        edit(self.get_selected_rows())
        self.changes.destinations_changed.emit()
        self.changes.edited.emit()

    def _check_selection(self, *, checked: bool) -> None:
        self._state.set_checked(self.get_selected_rows(), checked=checked)
        self.changes.edited.emit()

    def _move_edited_line(self, line_index: int, directory: str) -> None:
        selected = self.get_selected_row_indexes()
        self._state.move(self.changes.get_rows(selected if line_index in selected else [line_index]), directory)

    async def _ask_for_directory(self) -> None:
        if directory := await ask_text(self, tr("Move to which folder?"), "", tr("Move")):
            self.move_selection(directory)

    def _update_columns(self) -> None:
        rows = self._state.rows
        self.setColumnHidden(Column.DIRECTORY, not any(row.change.arrives for row in rows))
        self.setColumnHidden(Column.REMEMBER, not any(row.is_corrected for row in rows))
        self._resize_columns()

    def _resize_columns(self) -> None:
        remember_width = self.fontMetrics().horizontalAdvance(tr("Remember this")) + 22
        width = self.viewport().width() - (0 if self.isColumnHidden(Column.REMEMBER) else remember_width)
        self.setColumnWidth(Column.NAME, width * (20 if self.isColumnHidden(Column.DIRECTORY) else 49) // 100)
        self.setColumnWidth(Column.DIRECTORY, width * 16 // 100)
        self.setColumnWidth(Column.REMEMBER, remember_width)


def _find_line(lines: Sequence[RowGroup | ChangeRow], previous: RowGroup | ChangeRow | None) -> int:
    """Return the index of `previous` after regrouping, or of the first row if it is gone."""
    is_header = isinstance(previous, RowGroup)
    target = previous.rows[0] if isinstance(previous, RowGroup) else previous
    if target is None or target not in lines:
        return 1
    index = lines.index(target)
    return index - 1 if is_header and isinstance(lines[index - 1], RowGroup) else index
