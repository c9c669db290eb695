"""The file tree. Directories are listed in a thread, one page at a time."""

import asyncio
import os
import threading
from collections.abc import Iterator, Mapping, Sequence

from PySide6.QtCore import (
    QFileSystemWatcher,
    QItemSelectionModel,
    QMimeData,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    QTimer,
    QUrl,
    Signal,
)
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from desktop_agent.api import Folder, browsing
from desktop_agent.api.browsing import ChangeMark, DirectoryEntry
from desktop_agent.core import formatting
from desktop_agent.ui.files.file_types import get_icon_name
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.theme import get_color, icon
from desktop_agent.ui.widgets import tooltip

PAGE_SIZE = 500
_BATCH_SIZE = 100
_DEBOUNCE_MS = 250
_BADGE_ROLE = Qt.ItemDataRole.UserRole
_COLOR_ROLE = Qt.ItemDataRole.UserRole + 1


class FileRow(QTreeWidgetItem):
    """A file or directory. Without an `entry`, it is the "Show more" row."""

    def __init__(self, entry: DirectoryEntry | None, note: str = "") -> None:
        super().__init__()
        self.entry = entry
        self.note = note
        self.limit = PAGE_SIZE
        if entry:
            self.setText(0, formatting.escape_to_one_line(entry.name))
            self.setToolTip(0, tooltip(formatting.escape_to_one_line(entry.path)))
            self.setIcon(0, icon("folder" if entry.is_directory else get_icon_name(entry.name)))
            if entry.is_directory:
                self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        else:
            self.setIcon(0, icon("ellipsis"))

    def show_mark(self, mark: ChangeMark | None) -> None:
        badge = self.note
        color_name = "muted"
        description = self.note
        if mark == "inside":
            badge = f"{self.note}  ●".lstrip()
            color_name = "accent"
            description = tr("Holds changes")
        elif mark:
            badge = description = {"create": tr("New"), "edit": tr("Edited"), "move": tr("Moved")}[mark]
            color_name = {"create": "good", "edit": "caution", "move": "accent"}[mark]
        if badge != (self.data(0, _BADGE_ROLE) or ""):
            self.setData(0, _BADGE_ROLE, badge)
            self.setData(0, _COLOR_ROLE, color_name)
            self.setData(0, Qt.ItemDataRole.AccessibleDescriptionRole, description)


class FileTree(QTreeWidget):
    listed = Signal()

    def __init__(self, tasks: BackgroundTasks) -> None:
        super().__init__()
        self.setAccessibleName(tr("Files"))
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setDragEnabled(True)
        self.setItemDelegate(_BadgeDelegate(self))
        self.root_error = ""  # the error from listing the root
        self._tasks = tasks
        self._root = ""
        self._query = ""
        self._limit = PAGE_SIZE
        self._mounts: Sequence[Folder] = ()
        self._marks: Mapping[str, ChangeMark] = {}
        self._expanded_rows: dict[str, FileRow] = {}
        self._stale_directories: set[str] = set()
        self._refresh_task: asyncio.Task[object] | None = None
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(self._on_disk_changed)
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._schedule_refresh)
        self.itemExpanded.connect(self._on_expanded)
        self.itemCollapsed.connect(self._on_collapsed)
        self.itemClicked.connect(self._show_more)
        self.itemActivated.connect(self._show_more)

    @property
    def selected_entry(self) -> DirectoryEntry | None:
        current = self.currentItem()
        return current.entry if isinstance(current, FileRow) and current.isSelected() else None

    def iterate_rows(self, parent: QTreeWidgetItem | None = None) -> Iterator[FileRow]:
        parent = parent or self.invisibleRootItem()
        return (row for index in range(parent.childCount()) if isinstance(row := parent.child(index), FileRow))

    def show_directories(self, root: str, mounts: Sequence[Folder], marks: Mapping[str, ChangeMark]) -> None:
        self._mounts = sorted(mounts, key=lambda directory: directory.name)
        self._marks = marks
        if root != self._root:
            self._root = root
            self._reset_tree()
        self._schedule_refresh(root, *self._expanded_rows)

    def search(self, query: str) -> None:
        """Show the files whose name contains every word of `query`. An empty `query` restores the tree."""
        self._query = query.strip()
        self._reset_tree()
        self._schedule_refresh(self._root)

    def mimeData(self, items: Sequence[QTreeWidgetItem]) -> QMimeData:
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(row.entry.path) for row in items if isinstance(row, FileRow) and row.entry])
        return data

    def startDrag(self, actions: Qt.DropAction) -> None:
        super().startDrag(Qt.DropAction.CopyAction)  # a move would bypass approval and undo

    def _reset_tree(self) -> None:
        if self._refresh_task:
            self._refresh_task.cancel()
        self._refresh_task = None
        self._limit = PAGE_SIZE
        self.root_error = ""
        self._expanded_rows.clear()
        self._stale_directories.clear()
        if watched := self._watcher.directories():
            self._watcher.removePaths(watched)
        self.clear()

    def _on_expanded(self, row: FileRow) -> None:
        assert row.entry
        self._expanded_rows[row.entry.path] = row
        self._schedule_refresh(row.entry.path)

    def _on_collapsed(self, row: FileRow) -> None:
        if (entry := self.selected_entry) and row.entry and entry.path.startswith(row.entry.path + os.sep):
            self.setCurrentItem(row)
        self._unwatch_row(row)
        row.takeChildren()
        row.limit = PAGE_SIZE

    def _unwatch_row(self, row: FileRow) -> None:
        """Stop watching a directory and its expanded descendants."""
        if row.entry and self._expanded_rows.get(row.entry.path) is row:
            del self._expanded_rows[row.entry.path]
            self._watcher.removePath(row.entry.path)
            for child in self.iterate_rows(row):
                self._unwatch_row(child)

    def _on_disk_changed(self, directory: str) -> None:
        if not (self._query and directory == self._root):  # a search is too costly to repeat automatically
            self._stale_directories.add(directory)
            if not self._debounce_timer.isActive():
                self._debounce_timer.start()

    def _show_more(self, row: FileRow) -> None:
        if row.entry:
            return
        if previous_row := self.itemAbove(row):  # keyboard navigation continues from this row
            self.setCurrentItem(previous_row, 0, QItemSelectionModel.SelectionFlag.Clear)
        if isinstance(parent := row.parent(), FileRow) and parent.entry:
            parent.limit += PAGE_SIZE
            self._schedule_refresh(parent.entry.path)
        else:
            self._limit += PAGE_SIZE
            self._schedule_refresh(self._root)

    def _schedule_refresh(self, *directories: str) -> None:
        self._stale_directories.update(filter(None, directories))
        if self._stale_directories and (not self._refresh_task or self._refresh_task.done()):
            self._refresh_task = self._tasks.start(self._refresh_stale())

    async def _refresh_stale(self) -> None:
        directories = self._stale_directories
        self._stale_directories = set()
        for directory in sorted(directories):
            if directory == self._root:
                await self._refresh_root()
            elif row := self._expanded_rows.get(directory):
                entries, more, problem = await self._list_directory(directory, row.limit)
                if self._expanded_rows.get(directory) is row:
                    if problem:
                        row.note = problem
                        row.show_mark(None)
                    await self._update_rows(row, entries, {}, more)
        self.listed.emit()
        if self._stale_directories:  # debounced, since a directory may change continuously
            self._debounce_timer.start()

    async def _refresh_root(self) -> None:
        if self._query:
            cancel_event = threading.Event()
            roots = [self._root, *(directory.path for directory in self._mounts)]
            try:
                entries = await asyncio.to_thread(
                    browsing.search_names, roots, self._query, self._limit + 1, cancel_event
                )
            finally:
                cancel_event.set()
            more = tr("Show more") if len(entries) > self._limit else ""
            notes = {
                entry.path: os.path.basename(parent_directory)
                for entry in entries
                if (parent_directory := os.path.dirname(entry.path)) != self._root
            }
        else:
            entries, more, self.root_error = await self._list_directory(self._root, self._limit)
            mounts = self._mounts
            notes = {
                directory.path: tr("Can change") if directory.writable else tr("Read-only") for directory in mounts
            }
            entries[:0] = await asyncio.to_thread(
                lambda: [DirectoryEntry(mount.path, mount.name, os.path.isdir(mount.path)) for mount in mounts]
            )
        await self._update_rows(None, entries, notes, more)

    async def _list_directory(self, directory: str, limit: int) -> tuple[list[DirectoryEntry], str, str]:
        """Return the entries, the text of the "Show more" row, and an error message."""
        self._watcher.addPath(directory)  # before listing, so that no change is missed
        try:
            entries, more = await asyncio.to_thread(browsing.list_directory, directory, limit, self._marks)
        except FileNotFoundError:
            return [], "", ""
        except OSError as error:
            return [], "", str(error.strerror)
        return entries, tr("Show more ({count:,} left)", count=more) if more else "", ""

    async def _update_rows(
        self, directory: FileRow | None, entries: list[DirectoryEntry], notes: Mapping[str, str], more: str
    ) -> None:
        """Update only the rows that differ, to preserve selection, scroll position and expansion."""
        parent = directory or self.invisibleRootItem()
        expected_entries = set(entries)
        rows_by_entry: dict[DirectoryEntry | None, FileRow] = {}
        for index, row in reversed(list(enumerate(self.iterate_rows(parent)))):
            if row.entry in expected_entries or (more and not row.entry):
                rows_by_entry[row.entry] = row
            else:
                self._unwatch_row(row)
                if row is self.currentItem():
                    self.setCurrentIndex(QModelIndex())  # otherwise Qt selects and previews an adjacent row
                parent.takeChild(index)
        for index, entry in enumerate([*entries, None] if more else entries):
            if entry not in rows_by_entry:
                rows_by_entry[entry] = FileRow(entry)
                parent.insertChild(index, rows_by_entry[entry])
            if entry:
                rows_by_entry[entry].note = formatting.escape_to_one_line(notes.get(entry.path, ""))
                rows_by_entry[entry].show_mark(self._marks.get(entry.path))
            else:
                rows_by_entry[entry].setText(0, more)
            if index % _BATCH_SIZE == _BATCH_SIZE - 1:
                await asyncio.sleep(0)
                if directory and directory.entry and self._expanded_rows.get(directory.entry.path) is not directory:
                    return


class _BadgeDelegate(QStyledItemDelegate):
    """Paints a row's badge, right-aligned."""

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        if not (badge := index.data(_BADGE_ROLE)):
            super().paint(painter, option, index)
            return
        row = QStyleOptionViewItem(option)
        metrics = option.fontMetrics
        style = option.widget.style()
        self.initStyleOption(row, index)
        badge = metrics.elidedText(badge, Qt.TextElideMode.ElideRight, row.rect.width() * 2 // 5)
        text_width = style.subElementRect(QStyle.SubElement.SE_ItemViewItemText, row, row.widget).width()
        row.text = metrics.elidedText(row.text, row.textElideMode, text_width - metrics.horizontalAdvance(badge) - 16)
        style.drawControl(QStyle.ControlElement.CE_ItemViewItem, row, painter, row.widget)
        painter.save()
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(font)
        painter.setPen(QColor(get_color(index.data(_COLOR_ROLE))))
        painter.drawText(
            row.rect.adjusted(0, 0, -6, 0), Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, badge
        )
        painter.restore()
