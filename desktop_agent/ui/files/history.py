"""A workspace's task history, with undo and redo per task and per file."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from PySide6.QtCore import QDateTime, QLocale, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QDialog, QFrame, QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget
from shiboken6 import isValid

from desktop_agent.core import formatting
from desktop_agent.core.changes import Receipt
from desktop_agent.ui.approval.changes import ChangeList, ChangesView
from desktop_agent.ui.files.clearing import clear_undo_data
from desktop_agent.ui.i18n import get_catalog, tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.tables import Index
from desktop_agent.ui.theme import get_color
from desktop_agent.ui.widgets import button, column, exec_dialog, label, row

_MAX_TITLE_CHARS = 100


class HistoryDialog(QDialog):
    def __init__(self, chat: Chat, app_state: AppState, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("History"))
        self.resize(min(960, parent.width() - 40), min(620, parent.height() - 40))
        self._chat = chat
        self._app_state = app_state
        self._receipts: list[Receipt] = []
        self._current_receipt: Receipt | None = None
        self.task_list = QListWidget()
        self.task_list.setUniformItemSizes(True)
        self.task_list.setAccessibleName(tr("Tasks"))
        self.task_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.task_list.setItemDelegate(_ReceiptDelegate(self.task_list))
        self.task_list.currentRowChanged.connect(lambda _: self._show_receipt())
        self.view = ChangesView(lambda change: chat.agent.diff(change, self._current_receipt), app_state.tasks)
        policy = self.view.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.view.setSizePolicy(policy)
        self.task_label = label(variant="title")
        self.time_label = label(variant="muted")
        self.usage = label(variant="small")
        self.undo_file = button(tr("Undo this file"), lambda: self._run_action(chat.undo, single_file=True))
        self.redo_file = button(tr("Redo this file"), lambda: self._run_action(chat.redo, single_file=True))
        self.undo_all = button(
            tr("Undo the task"), lambda: self._run_action(chat.undo, single_file=False), icon_name="undo-2"
        )
        self.redo_all = button(
            tr("Redo the task"), lambda: self._run_action(chat.redo, single_file=False), icon_name="redo-2"
        )
        heading = label(
            tr("Changes in {name}", name=formatting.escape_to_one_line(chat.agent.workspace.name)), "heading"
        )
        heading.setContentsMargins(6, 8, 0, 0)
        footer = row(self.usage, button(tr("Clear…"), lambda: app_state.tasks.start(self._clear()), "link"), margin=6)
        footer.setStretch(0, 1)
        sidebar = QFrame()
        sidebar.setObjectName("sidebar")
        sidebar.setFixedWidth(280)
        sidebar.setLayout(column(heading, self.task_list, footer, margin=10))
        header = row(
            column(self.task_label, self.time_label, spacing=2), column(button(tr("Close"), self.accept), None)
        )
        header.setStretch(0, 1)
        actions = row(self.undo_file, self.redo_file, None, self.redo_all, self.undo_all)
        main = column(header, self.view, actions, margin=20, spacing=12)
        main.setStretch(1, 1)
        self.setLayout(row(sidebar, main, spacing=0))

    async def browse(self, receipt_id: int | None) -> None:
        await self._load_receipts(receipt_id)
        try:
            await exec_dialog(self)
        finally:
            self.view.cancel_loading()

    async def _load_receipts(self, receipt_id: int | None) -> None:
        def read() -> tuple[list[tuple[Receipt, str]], int, int]:
            receipts = [receipt for receipt in self._chat.agent.history() if receipt.changes]
            return (
                [(receipt, formatting.format_headline(receipt, get_catalog())) for receipt in receipts],
                store.used,
                store.quota,
            )

        store = self._app_state.data.undo_store
        headlines, used, quota = await asyncio.to_thread(read)
        if not isValid(self):  # it was closed during an undo
            return
        self.usage.setText(
            tr(
                "Undo data: {used} of {limit}",
                used=formatting.format_size(used, get_catalog()),
                limit=formatting.format_size(quota, get_catalog()),
            )
        )
        change_index = self.view.list.currentIndex().row()
        self.task_list.clear()
        self._receipts = [receipt for receipt, _ in headlines]
        self.task_list.addItems(
            [
                f"{headline}\n{_format_time(receipt)} · {formatting.escape_to_one_line(receipt.task[:80])}"
                for receipt, headline in headlines
            ]
        )
        self.task_list.setCurrentRow(
            next((index for index, receipt in enumerate(self._receipts) if receipt.id == receipt_id), 0)
        )
        self._show_receipt(change_index)

    def _show_receipt(self, change_index: int = 0) -> None:
        receipt = self._current_receipt = (
            self._receipts[self.task_list.currentRow()] if self.task_list.currentRow() >= 0 else None
        )
        if receipt:
            ellipsis = "…" if len(receipt.task) > _MAX_TITLE_CHARS else ""
            self.task_label.setText(formatting.escape_to_one_line(receipt.task[:_MAX_TITLE_CHARS]) + ellipsis)
            self.time_label.setText(
                _format_time(receipt) if receipt.landed else tr("Not done yet. Keep or discard it in its chat.")
            )
            notes = {change.path: tr("undone") for change in receipt.undone}
            self.view.show_changes(ChangeList(receipt.changes, notes, past=receipt.landed), change_index)
            self.view.list.selectionModel().currentChanged.connect(self._update_buttons)
        else:
            self.task_label.setText(tr("Nothing yet"))
            self.time_label.setText(tr("Each task that changes this folder is listed here, and can be undone."))
        self.view.setVisible(bool(receipt))
        self._update_buttons()

    def _update_buttons(self) -> None:
        receipt = self._current_receipt
        change = self.view.current_change
        is_applied = bool(receipt and receipt.landed)
        undone = receipt.undone if receipt else frozenset()
        self.undo_file.setVisible(is_applied and change not in undone)
        self.redo_file.setVisible(change in undone)
        self.undo_all.setVisible(bool(is_applied and receipt and receipt.standing))
        self.redo_all.setVisible(bool(undone))

    def _run_action(
        self, action: Callable[[int, Sequence[str] | None], Awaitable[object]], *, single_file: bool
    ) -> None:
        async def run_action(receipt_id: int, files: list[str] | None) -> None:
            await action(receipt_id, files)
            await self._load_receipts(receipt_id)

        if (receipt := self._current_receipt) and (change := self.view.current_change):
            self._app_state.tasks.start(run_action(receipt.id, [change.path] if single_file else None))

    async def _clear(self) -> None:
        await clear_undo_data(self._app_state, self)
        await self._load_receipts(self._current_receipt.id if self._current_receipt else None)


def _format_time(receipt: Receipt) -> str:
    return QLocale().toString(QDateTime.fromSecsSinceEpoch(int(receipt.time)), "d MMM, HH:mm")


class _ReceiptDelegate(QStyledItemDelegate):
    """Paints a task's summary above its time and request."""

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, option.fontMetrics.height() * 2 + 18)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        option.widget.style().drawControl(QStyle.ControlElement.CE_ItemViewItem, option, painter, option.widget)
        line_rect = option.rect.adjusted(8, 8, -8, 0)
        for line, color_name in zip(index.data().split("\n"), ("text", "muted"), strict=True):
            painter.setPen(QColor(get_color(color_name)))
            painter.drawText(
                line_rect, option.fontMetrics.elidedText(line, Qt.TextElideMode.ElideRight, line_rect.width())
            )
            line_rect.translate(0, option.fontMetrics.height() + 2)
