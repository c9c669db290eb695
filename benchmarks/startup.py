"""The window's start-up time and idle memory, beside a bare PySide6 and qasync window. Needs a screen and Ollama."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

ROUNDS = 7
BARE = """
import asyncio
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMainWindow
import qasync
app = QApplication([])
window = QMainWindow()
window.resize(1120, 720)
window.show()
QTimer.singleShot(0, lambda: (window.repaint(), print(flush=True)))
qasync.QEventLoop(app).run_forever()
"""
# Ready means painted, with the last chat open and Send enabled.
APP = """
from desktop_agent.cli import main
from desktop_agent.ui.window import MainWindow
show = MainWindow._show_chat
MainWindow._show_chat = lambda self: (show(self), self.repaint(), print(flush=True))
main(["--workspace", "."])
"""


def measure_startup(code: str, directory: str) -> tuple[float, float]:
    env = os.environ | {"DESKTOP_AGENT_HOME": f"{directory}/data"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # as for users; the first round, which compiles, is left out
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, env=env, cwd=directory) as child:
        if not child.stdout.readline():
            raise SystemExit("The window did not open.")
        seconds = time.perf_counter() - start
        time.sleep(2)  # the model and the sandbox are looked up meanwhile
        memory = psutil.Process(child.pid).memory_info().rss / 1e6
        child.kill()
    return seconds, memory


with tempfile.TemporaryDirectory() as scratch:
    rounds = [(measure_startup(BARE, scratch), measure_startup(APP, scratch)) for _ in range(ROUNDS + 1)][1:]
for index, (name, unit) in enumerate([("start-up", "s"), ("memory", "MB")]):
    bare, app = (statistics.median(pair[side][index] for pair in rounds) for side in (0, 1))
    print(f"{name:9} bare {bare:.2f} {unit}, app {app:.2f} {unit}: {app / bare:.2f} times")
