import asyncio
import gc
import time

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPushButton

from desktop_agent import Config, ScriptedModel
from desktop_agent.ui.event_loop import run_in_qt
from desktop_agent.ui.theme import apply_theme
from desktop_agent.ui.window import MainWindow


class WindowDriver:
    """Operates a window with clicks and key presses."""

    def __init__(self, window):
        self.window = window

    @property
    def items(self):
        return [(item.kind, item.text) for item in self.window.app_state.chat.items]

    async def wait_until(self, condition):
        deadline = time.monotonic() + 20
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition was not met before the timeout"
            await asyncio.sleep(0.01)
        return value

    def send_message(self, text):
        QTest.keyClicks(self.window.composer.editor, text)
        QTest.keyClick(self.window.composer.editor, Qt.Key.Key_Return)

    async def run_task(self, text):
        self.send_message(text)
        await self.wait_until_idle()

    async def wait_until_idle(self):
        await self.wait_until(lambda: not self.window.app_state.chat.running)
        if transcript := self.window.chat_pane.transcript:
            transcript.lay_out()

    async def wait_for_widget(self, kind):
        return await self.wait_until(lambda: next((w for w in self.window.findChildren(kind) if w.isVisible()), None))

    async def click(self, text):
        def find():
            buttons = (b for b in self.window.findChildren(QPushButton) if b.isVisible() and b.isEnabled())
            return [b for b in buttons if text in (b.text().strip(), b.accessibleName())]

        target = (await self.wait_until(find))[-1]
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # or it may move between press and release
        QTest.mouseClick(target, Qt.MouseButton.LeftButton)


@pytest.fixture
def drive(qapp, directory):
    """Return a function that opens the window with a model scripted with `replies`, runs `scenario`, and closes it."""
    apply_theme()
    qapp.setQuitOnLastWindowClosed(False)

    def run(scenario, *replies, first=None, **keywords):
        async def run_scenario():
            window = MainWindow(Config(**{"model": ScriptedModel(*replies), "workspace": directory} | keywords))
            asyncio.get_running_loop().set_exception_handler(lambda _, error_context: errors.append(error_context))
            window.resize(1160, 740)  # a restored size is limited to the small offscreen display
            window.show()
            lifetime = asyncio.ensure_future(window.run_until_closed())
            user = WindowDriver(window)
            try:
                if first:  # before any chat opens
                    await first(user)
                await user.wait_until(lambda: window.app_state.chat)
                await scenario(user)
            finally:
                window.closed.set()
                await lifetime
                window.deleteLater()

        errors = []
        run_in_qt(qapp, run_scenario())
        qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()  # here, and not in some later test's thread
        for error_context in errors:
            raise error_context.get("exception") or AssertionError(error_context["message"])

    return run
