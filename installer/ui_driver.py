"""Operates the installed window for the `prove` scripts. Usage: ui_driver.py SCENARIO [ARGUMENT]

It finds widgets by their visible names, so that it also works with an earlier release. On Linux, the X server delivers
the clicks and keys. Screenshots go to ~/screenshots.
"""

import asyncio
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import openpyxl
from PIL import Image, ImageDraw
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit, QWidget

from desktop_agent import Config, ScriptedModel, call, cli
from desktop_agent.ui.app import open_window
from desktop_agent.ui.window import MainWindow

DOCUMENTS = Path.home() / "Paperwork"
SCANS = Path.home() / "Scans"
SCAN_SCRIPT = 'append("invoices.xlsx", ["scan.png", read("scan.png").split()[-1]])'


async def wait_until(description: str, condition: Callable[[], object], timeout_seconds: int = 300) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(description)
        await asyncio.sleep(0.2)
    print(description, flush=True)


def find_widget(kind: type[QWidget], name_pattern: str) -> QWidget | None:
    modal = QApplication.activeModalWidget()
    for widget in modal.findChildren(kind) if modal else QApplication.allWidgets():
        if isinstance(widget, kind) and widget.isVisible() and widget.isEnabled():
            names = widget.accessibleName(), widget.property("text"), widget.property("placeholderText")
            if any(re.fullmatch(name_pattern, str(name).strip()) for name in names):
                return widget
    return None


async def operate_widget(kind: type[QWidget], name_pattern: str, keys: str = "") -> None:
    """Click the widget and type `keys`, in which a carriage return is Enter."""
    await wait_until(f"Use: {name_pattern}", lambda: find_widget(kind, name_pattern), 900)
    await asyncio.sleep(1)  # The layout may still change.
    widget = find_widget(kind, name_pattern)
    assert widget
    if sys.platform == "linux":
        center = widget.mapToGlobal(widget.rect().center())
        actions = (
            f"windowfocus {widget.window().winId()} mousemove {center.x()} {center.y()} sleep 0.5 click 1 sleep 0.5"
        )
        argv = ["xdotool", *actions.split(), *(["type", keys] if keys else [])]
        await asyncio.to_thread(subprocess.run, argv, check=True)
    elif isinstance(widget, QAbstractButton):
        widget.animateClick()
    else:
        for character in keys:
            key = Qt.Key.Key_Return if character == "\r" else Qt.Key.Key_unknown
            QApplication.postEvent(
                widget, QKeyEvent(QEvent.Type.KeyPress, key, Qt.KeyboardModifier.NoModifier, character)
            )


async def run_task(task: str) -> None:
    await operate_widget(QWidget, "Message", f"{task}\r")
    await wait_until("The task has started", lambda: find_widget(QAbstractButton, "Stop"))
    await wait_until("The task has ended", lambda: not find_widget(QAbstractButton, "Stop"), 2400)
    await asyncio.sleep(1)


def save_screenshot(name: str) -> None:
    (directory := Path.home() / "screenshots").mkdir(exist_ok=True)
    window = QApplication.activeModalWidget() or next(
        widget for widget in QApplication.topLevelWidgets() if isinstance(widget, MainWindow)
    )
    window.grab().save(str(directory / f"{name}.png"))


def read_rows(path: Path) -> list[tuple[str, ...]]:
    rows = openpyxl.load_workbook(path).worksheets[0].values
    return [tuple(str(cell).lower() for cell in row) for row in rows][1:]


async def add_model_and_undo_task() -> None:
    await operate_widget(QAbstractButton, "(Add a model|Set up).*")
    await operate_widget(QLineEdit, ".*Ollama.*", sys.argv[2])
    save_screenshot("add-a-model")
    await operate_widget(QAbstractButton, "Add")
    await wait_until("The model is added", lambda: not find_widget(QLineEdit, ".*Ollama.*"), 900)
    await wait_until("The dialog has closed", lambda: not QApplication.activeModalWidget(), 900)
    await create_note_with_model()
    await operate_widget(QAbstractButton, "Undo")
    await wait_until("The task is undone", lambda: find_widget(QAbstractButton, "Redo"))
    assert not any(DOCUMENTS.iterdir())


async def create_note_with_model() -> None:
    await run_task("Create a file called hello.txt that says hello")
    save_screenshot("real-model")
    assert "hello" in (DOCUMENTS / "hello.txt").read_text("utf-8").lower()


async def copy_scan_into_workbook() -> None:
    scan = Image.new("L", (900, 300), "white")
    ImageDraw.Draw(scan).text((60, 100), "Invoice number 4821", font_size=56)
    scan.save(SCANS / "scan.png")
    workbook = openpyxl.Workbook()
    for row in (["File", "Number"], ["old.png", 17]):
        workbook.worksheets[0].append(row)
    workbook.save(SCANS / "invoices.xlsx")
    original = (SCANS / "invoices.xlsx").read_bytes()
    await operate_widget(QWidget, "Message", "Add the number in scan.png to invoices.xlsx\r")
    await wait_until("Approval is requested", lambda: find_widget(QAbstractButton, "Allow"))
    await asyncio.sleep(3)
    save_screenshot("approval")
    await operate_widget(QAbstractButton, "Allow")
    await wait_until("The change is applied", lambda: find_widget(QAbstractButton, "Undo"))
    save_screenshot("scan")
    assert read_rows(SCANS / "invoices.xlsx") == [("old.png", "17"), ("scan.png", "4821")]
    await operate_widget(QAbstractButton, "Undo")
    await wait_until("The change is undone", lambda: find_widget(QAbstractButton, "Redo"))
    assert (SCANS / "invoices.xlsx").read_bytes() == original


async def find_earlier_chat() -> None:
    await wait_until("The earlier task can be redone", lambda: find_widget(QAbstractButton, "Redo"))
    save_screenshot("upgraded")


def main(scenario_name: str) -> int:
    scenario = {
        "add-model": add_model_and_undo_task,
        "real-model": create_note_with_model,
        "scan": copy_scan_into_workbook,
        "earlier-chat": find_earlier_chat,
    }[scenario_name]
    tasks: list[asyncio.Task[bool]] = []

    async def run_scenario(window: MainWindow) -> bool:
        try:
            await scenario()
        except Exception:
            traceback.print_exc()
            save_screenshot("failed")
            return False
        finally:
            window.close()
        return True

    def show_and_start(window: MainWindow) -> None:
        QWidget.show(window)
        if not tasks:
            tasks.append(asyncio.ensure_future(run_scenario(window)))

    MainWindow.show = show_and_start  # type: ignore[method-assign,assignment]
    if scenario_name == "scan":
        model = ScriptedModel(call("run_script", code=SCAN_SCRIPT), "I added the invoice number.")
        SCANS.mkdir()
        status = open_window(Config(model=model, workspace=SCANS))
    elif scenario_name == "earlier-chat":
        status = cli.main([])
    else:
        status = cli.main(
            ["--workspace", str(DOCUMENTS), *(["--model", sys.argv[2]] if scenario_name == "real-model" else [])]
        )
    return status or not tasks[0].result()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
