"""The window as the menus of the system start it."""

import os
import subprocess
import sys
from pathlib import Path

from installer.project import INSTALLER_DIRECTORY
from tests.support.platforms import windows_only
from tests.support.trees import write_files

PRINT_ATTACHMENTS = """
import asyncio, sys
from desktop_agent import cli
from desktop_agent.ui.window import MainWindow

async def print_attachments(window):
    while not window.composer.attachments:
        await asyncio.sleep(0.05)
    print(*window.composer.attachments)
    window.close()

tasks = []
MainWindow.show = lambda window: tasks or tasks.append(asyncio.ensure_future(print_attachments(window)))
sys.exit(cli.main(sys.argv[1:]))
"""


def test_ask_option_attaches_file_to_new_chat(directory):
    write_files(directory, {"bill.txt": "12"})
    argv = [sys.executable, "-c", PRINT_ATTACHMENTS, "--ask", directory / "bill.txt"]
    assert Path(subprocess.check_output(argv, text=True, timeout=100).strip()).name == "bill.txt"


@windows_only
def test_native_window_reads_scan_edits_workbook_and_undoes():
    argv = [sys.executable, INSTALLER_DIRECTORY / "ui_driver.py", "scan"]
    output = subprocess.check_output(argv, env=os.environ | {"QT_QPA_PLATFORM": "windows"}, text=True)
    assert "The change is undone" in output
