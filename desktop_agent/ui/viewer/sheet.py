"""A read-only grid of one sheet, with search and cited rows."""

import asyncio
import re
from collections.abc import Collection
from string import ascii_uppercase
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QKeySequence

from desktop_agent.api.previews import Preview
from desktop_agent.ui.tables import Index, Role, TableView
from desktop_agent.ui.theme import get_color
from desktop_agent.ui.viewer.highlights import MATCH_COLOR, MATCH_TEXT_COLOR

_SAMPLED_ROWS = 50
_MIN_COLUMN_WIDTH = 44
_MAX_COLUMN_WIDTH = 260
_NUMBER = re.compile(r"[-+]?\d[\d.,]*%?")


class SheetModel(QAbstractTableModel):
    preview = Preview("empty")
    cited_rows: Collection[int] = ()
    matches: Collection[tuple[int, int]] = ()
    _column_count = 0

    def set_preview(self, preview: Preview, cited_rows: Collection[int]) -> None:
        self.beginResetModel()
        self.preview = preview
        self.cited_rows = frozenset(cited_rows)
        self.matches = ()
        self._column_count = max(map(len, preview.rows), default=0)
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.preview.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return self._column_count

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        cells = self.preview.rows[index.row()]
        text = cells[index.column()] if index.column() < len(cells) else ""
        if role == Role.DisplayRole:
            return text
        if role == Role.TextAlignmentRole and _NUMBER.fullmatch(text):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if (index.row(), index.column()) in self.matches:
            return {Role.BackgroundRole: MATCH_COLOR, Role.ForegroundRole: MATCH_TEXT_COLOR}.get(Role(role))
        if role == Role.BackgroundRole and self.preview.row_numbers[index.row()] in self.cited_rows:
            return QColor(get_color("added"))
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role != Role.DisplayRole:
            return None
        if orientation == Qt.Orientation.Vertical:
            return str(self.preview.row_numbers[section])
        prefix_index, letter_index = divmod(section, len(ascii_uppercase))
        return ["", *ascii_uppercase][prefix_index] + ascii_uppercase[letter_index]


class SheetView(TableView):
    def __init__(self) -> None:
        self.cells = SheetModel()
        super().__init__(self.cells)
        self._matches: list[tuple[int, int]] = []
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)

    def show_preview(self, preview: Preview, cited_rows: Collection[int]) -> None:
        self.cells.set_preview(preview, cited_rows)
        sample = preview.rows[:_SAMPLED_ROWS]
        for column_index in range(self.cells.columnCount()):
            longest = max((cells[column_index] for cells in sample if column_index < len(cells)), key=len, default="")
            width = self.fontMetrics().horizontalAdvance(longest) + 24
            self.setColumnWidth(column_index, min(_MAX_COLUMN_WIDTH, max(_MIN_COLUMN_WIDTH, width)))

    async def search(self, query: str) -> int:
        def find_matches() -> list[tuple[int, int]]:
            return [(y, x) for y, cells in enumerate(rows) for x, text in enumerate(cells) if query in text.casefold()]

        rows = self.cells.preview.rows
        query = query.casefold()
        self._matches = await asyncio.to_thread(find_matches) if query else []
        self.cells.matches = frozenset(self._matches)
        self.viewport().update()
        return len(self._matches)

    def show_match(self, match_index: int) -> None:
        self.setCurrentIndex(self.cells.index(*self._matches[match_index]))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        lines = [
            "\t".join(cells[area.left() : area.right() + 1])
            for area in self.get_selected_ranges()
            for cells in self.cells.preview.rows[area.top() : area.bottom() + 1]
        ]
        QGuiApplication.clipboard().setText("\n".join(lines))
