import asyncio
import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLabel

from desktop_agent import Config
from desktop_agent.api import diagnostics
from desktop_agent.ui.diagnostics.dialog import DoctorDialog, ErrorDialog
from desktop_agent.ui.diagnostics.errors import catch_errors

pytestmark = pytest.mark.usefixtures("quick_checks")


@pytest.fixture
def quick_checks(monkeypatch):
    monkeypatch.delitem(diagnostics.CHECKS, "bundle")
    monkeypatch.delitem(diagnostics.CHECKS, "docker")


def test_diagnostics_dialog_shows_remedies_and_copies_report(drive, ollama):
    async def scenario(user):
        dialog = DoctorDialog(Config(model="<b>absent:1b"), user.window)
        user.window.tasks.start(dialog.run_checks())
        await user.wait_until(dialog.copy.isEnabled)
        dialog.copy.click()
        assert dialog.lines["model"].detail.text() == "<b>absent:1b is not installed."
        assert dialog.lines["model"].remedy.isVisible() and not dialog.lines["ollama"].remedy.isVisible()
        assert "needs fixing" in dialog.verdict.text() and "problem model" in QGuiApplication.clipboard().text()

    drive(scenario)


def test_diagnostics_dialog_close_cancels_checks(drive, monkeypatch):
    async def scenario(user):
        started = asyncio.Event()

        async def hang_forever(_config):
            started.set()
            await asyncio.Event().wait()

        monkeypatch.setitem(diagnostics.CHECKS, "data", hang_forever)
        check_task = user.window.tasks.start(DoctorDialog(Config(), user.window).run_checks())
        await started.wait()
        await user.click("Close")
        await user.wait_until(check_task.done)

    drive(scenario)


@pytest.mark.parametrize("source", ["slot", "thread", "loop"])
def test_repeated_exception_is_shown_once_and_logged_each_time(drive, caplog, source):
    def fail():
        raise KeyError("<i>odd</i>")

    async def scenario(user):
        start = {
            "slot": lambda: QTimer.singleShot(0, fail),
            "thread": lambda: threading.Thread(target=fail).start(),
            "loop": lambda: asyncio.get_running_loop().call_soon(fail),
        }[source]
        with catch_errors(user.window, user.window.tasks):
            start()
            dialog = await user.wait_for_widget(ErrorDialog)
            assert "KeyError: '<i>odd</i>'" in [label.text() for label in dialog.findChildren(QLabel)]
            await user.wait_until(dialog.copy.isEnabled)
            dialog.copy.click()
            await user.click("Close")
            start()
            await user.wait_until(lambda: caplog.text.count("Unexpected error") == 2)
            await asyncio.sleep(0.05)
            assert not [dialog for dialog in user.window.findChildren(ErrorDialog) if dialog.isVisible()]

    drive(scenario)
