"""Operate the real window through its widgets, and save screenshots."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QWidget

from desktop_agent.ui.approval.change_model import Column
from desktop_agent.ui.approval.change_rows import ChangeRow
from desktop_agent.ui.approval.change_table import ChangeTable
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.chat.cards.base import Card
from desktop_agent.ui.state.timeline import TimelineItem
from desktop_agent.ui.theme import apply_theme
from desktop_agent.ui.window import MainWindow

UI_TIMEOUT_SECONDS = 30
RENDER_SECONDS = 1.0
POLL_SECONDS = 0.05
DIALOG_MARGIN = 50


async def wait_until[T](condition: Callable[[], T], timeout_seconds: float | None = UI_TIMEOUT_SECONDS) -> T:
    async with asyncio.timeout(timeout_seconds):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
    return value


def click_button(parent: QWidget, text: str) -> None:
    buttons = [button for button in parent.findChildren(QAbstractButton) if button.text().strip() == text]
    QTest.mouseClick(buttons[-1], Qt.MouseButton.LeftButton)


async def edit_cell(table: ChangeTable, row: ChangeRow, column: Column, text: str) -> None:
    table.select_row(row, column)
    QTest.keyClick(table, Qt.Key.Key_Return)
    editor = table.indexWidget(table.currentIndex())
    (editor.lineEdit() if isinstance(editor, QComboBox) else editor).selectAll()
    QTest.keyClicks(editor, text)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    await asyncio.sleep(POLL_SECONDS * 4)


class WindowDriver:
    def __init__(self, window: MainWindow, output_directory: Path) -> None:
        self.window = window
        self.screenshot_seconds = 0.0
        self._output_directory = output_directory

    @property
    def chat(self):
        return self.window.app_state.chat

    def get_task_items(self) -> list[TimelineItem]:
        """Return the items after the last request."""
        items = self.chat.items
        return items[max(index for index, item in enumerate(items) if item.kind == "request") + 1 :]

    def send_message(self, text: str) -> None:
        QTest.keyClicks(self.window.composer.editor, text)
        QTest.keyClick(self.window.composer.editor, Qt.Key.Key_Return)

    def find_dialog(self) -> ApprovalDialog | None:
        return next((dialog for dialog in self.window.findChildren(ApprovalDialog) if dialog.isVisible()), None)

    async def wait_for_review(self) -> ApprovalDialog | None:
        """Return the next review, or None when the task has ended. A request to run a command is refused."""
        while await wait_until(lambda: self.find_dialog() or not self.chat.running, None):
            dialog = self.find_dialog()
            if not dialog or dialog.review:
                return dialog
            print(f"Refused: {dialog.title.text()}")
            dialog.refuse.click()
        return None

    async def approve_review(self, dialog: ApprovalDialog) -> None:
        closed = asyncio.Event()
        dialog.finished.connect(lambda: closed.set())
        QTest.mouseClick(dialog.allow, Qt.MouseButton.LeftButton)
        await wait_until(closed.is_set)

    async def show_card(self, item: TimelineItem) -> Card:
        self.window.chat_pane.transcript.scroll_to_item(item)
        return await wait_until(lambda: next((c for c in self.window.findChildren(Card) if c.item is item), None))

    async def save_screenshots(self, name: str) -> None:
        """Save NAME-dark.png and NAME-light.png. An open review is drawn over the window."""
        start = asyncio.get_running_loop().time()
        if dialog := self.find_dialog():
            dialog.resize(self.window.width() - 2 * DIALOG_MARGIN, self.window.height() - 2 * DIALOG_MARGIN)
        for theme in ("dark", "light"):
            apply_theme(theme)
            await asyncio.sleep(RENDER_SECONDS)
            image = self.window.grab()
            if dialog:
                with QPainter(image) as painter:
                    painter.fillRect(self.window.rect(), QColor(0, 0, 0, 90))
                    painter.drawPixmap(DIALOG_MARGIN, DIALOG_MARGIN, dialog.grab())
            image.save(str(self._output_directory / f"{name}-{theme}.png"))
        self.screenshot_seconds += asyncio.get_running_loop().time() - start
