"""The viewer's search field, with its match counter."""

import asyncio
from typing import Protocol

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from desktop_agent.core.errors import ToolError
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import icon_button, label, row, search_box

_DEBOUNCE_SECONDS = 0.2


class SearchableView(Protocol):
    async def search(self, query: str) -> int: ...

    def show_match(self, match_index: int) -> None: ...


class SearchField(QWidget):
    def __init__(self, tasks: BackgroundTasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._view: SearchableView | None = None
        self._search_task: asyncio.Task[object] | None = None
        self._match_count = 0
        self._match_index = 0
        self.field = search_box(tr("Find in this file"))
        self.field.textChanged.connect(self._start_search)
        self.counter = label(variant="small", wrap=False)
        self._step_buttons = [
            icon_button("arrow-up", tr("Previous match"), lambda: self._step(-1)),
            icon_button("arrow-down", tr("Next match"), lambda: self._step(1)),
        ]
        self.setLayout(row(self.field, self.counter, *self._step_buttons, spacing=4))

    def set_view(self, view: SearchableView | None) -> None:
        self._view = None
        self.field.clear()
        self._view = view
        self._match_count = 0
        self._update_counter()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):  # it must not reach a dialog's default button
            self._step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def _start_search(self) -> None:
        if self._search_task:
            self._search_task.cancel()
        if self._view:
            self._search_task = self._tasks.start(self._search(self._view), owner=self)

    async def _search(self, view: SearchableView) -> None:
        await asyncio.sleep(_DEBOUNCE_SECONDS)
        try:
            self._match_count = await view.search(self.field.text().strip())
        except ToolError:
            self._match_count = 0
            self.counter.setText(tr("Cannot be searched"))
            return
        self._match_index = 0
        self._step(0)

    def _step(self, offset: int) -> None:
        if self._view and self._match_count:
            self._match_index = (self._match_index + offset) % self._match_count
            self._view.show_match(self._match_index)
        self._update_counter()

    def _update_counter(self) -> None:
        if self._match_count:
            self.counter.setText(tr("{index} of {total}", index=self._match_index + 1, total=self._match_count))
        else:
            self.counter.setText(tr("Not found") if self.field.text().strip() else "")
        for step_button in self._step_buttons:
            step_button.setVisible(self._match_count > 1)
