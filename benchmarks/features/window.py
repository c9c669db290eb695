"""The real window, driven through its widgets."""

import asyncio
import time
from collections.abc import Coroutine
from pathlib import Path

from PySide6.QtCore import SignalInstance
from PySide6.QtWidgets import QApplication

from benchmarks.features.interfaces import Timing
from benchmarks.stalls import wait_until
from desktop_agent import Config, FinalAnswerEvent
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.event_loop import run_in_qt
from desktop_agent.ui.theme import apply_theme
from desktop_agent.ui.window import MainWindow


def run_with_window(main: Coroutine) -> None:
    app = QApplication([])
    app.setQuitOnLastWindowClosed(False)
    apply_theme()
    run_in_qt(app, main)


async def _wait_for_signal(signal: SignalInstance) -> tuple:
    emitted = asyncio.get_running_loop().create_future()
    connection = signal.connect(lambda *values: emitted.done() or emitted.set_result(values))
    try:
        return await emitted
    finally:
        signal.disconnect(connection)


class Window:
    """Each time ends when the result is painted. An approval is painted too, and then allowed."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    async def __aenter__(self) -> Window:
        self.window = MainWindow(Config(workspace=self.directory))
        self.window.show()
        self.app_state = self.window.app_state
        self._window_task = asyncio.ensure_future(self.window.run_until_closed())
        self.app_state.activity_changed.connect(lambda: asyncio.get_running_loop().call_soon(self._allow_dialog))
        await wait_until(lambda: self.app_state.status_items and self.window.tray)
        await asyncio.sleep(0.5)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.window.close()
        await self._window_task
        self.window.deleteLater()

    async def run_task(self, request: str) -> Timing:
        chat = self.app_state.chat
        start = time.perf_counter()
        first = []
        watch = chat.changed.connect(lambda item: item.kind == "reply" and first.append(time.perf_counter() - start))
        chat.send(request)
        _, terminal_event = await _wait_for_signal(chat.task_ended)
        assert isinstance(terminal_event, FinalAnswerEvent), terminal_event
        chat.changed.disconnect(watch)
        return Timing(self._repaint_and_get_time() - start, *first[:1])

    async def undo(self) -> Timing:
        start = time.perf_counter()
        receipt = next(item.receipt for item in self.app_state.chat.items[::-1] if item.receipt)
        assert await self.app_state.chat.undo(receipt.id)
        return Timing(self._repaint_and_get_time() - start)

    async def new_chat(self) -> None:
        await self.app_state.new_chat()
        await asyncio.sleep(0.2)

    async def list_chats(self) -> int:
        await self.app_state.list_sessions()
        self._repaint_and_get_time()
        return len(self.window.sidebar.list_model.sessions)

    async def open_chat(self, session: str) -> None:
        await self.app_state.open_chat(session)
        self._repaint_and_get_time()

    async def search_chats(self, text: str) -> int:
        self.window.sidebar.search.setText(text)
        await _wait_for_signal(self.window.sidebar.list_model.modelReset)
        self._repaint_and_get_time()
        hit_count = len(self.window.sidebar.list_model.hits)
        self.window.sidebar.search.clear()
        return hit_count

    def _allow_dialog(self) -> None:
        if isinstance(dialog := QApplication.activeModalWidget(), ApprovalDialog):
            dialog.repaint()
            dialog.allow.click()

    def _repaint_and_get_time(self) -> float:
        if transcript := self.window.chat_pane.transcript:
            transcript.lay_out()
        self.window.repaint()
        return time.perf_counter()
