"""The longest stall of the UI thread while a review table of 10,000 rows opens, is filtered and is edited.

Needs a screen: xvfb-run -a python -m benchmarks.review_table [--quick]
Exits with status 1 if a stall exceeds 50 ms. The CPU column excludes time lost to other processes.
"""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from benchmarks.stalls import wait_until
from desktop_agent import Citation, FieldValue, Record, Request
from desktop_agent.core.changes import Change, Node
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.event_loop import run_in_qt
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.theme import apply_theme

IS_QUICK = "--quick" in sys.argv  # only shows that the script runs
ROW_COUNT = 200 if IS_QUICK else 10_000
DIRECTORY_COUNT = 40
MAX_STALL_SECONDS = 0.05
stalls: list[float] = []


@asynccontextmanager
async def measure_stall(name: str) -> AsyncIterator[None]:
    ticks = [(time.perf_counter(), time.thread_time())]
    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start()
    yield
    await asyncio.sleep(0.1 if IS_QUICK else 1.2)  # includes the next garbage collection
    timer.stop()
    wall_seconds, cpu_seconds = (max(b - a for a, b in pairwise(clock)) for clock in zip(*ticks, strict=True))
    stalls.append(wall_seconds)
    print(f"{name:34} longest stall {wall_seconds * 1000:4.0f} ms (CPU {cpu_seconds * 1000:3.0f} ms)")


def build_requests(sample_file: Path) -> tuple[Request, Request]:
    node = Node("file")
    records = []
    changes = []
    for index in range(ROW_COUNT):
        path = f"scan {index}.txt"
        sender = f"Sender {index % DIRECTORY_COUNT}"
        fields = (FieldValue("sender", sender, Citation(path, "Invoice")), FieldValue("total", f"{index}.50"))
        records.append(Record(path, fields, doubt="" if index % 50 else "Two senders are named"))
        changes.append(Change(f"{sender}/invoice {index}.txt", node, node, path))
    common = {"records": tuple(records), "locate": lambda _: str(sample_file)}
    return Request(tuple(changes), **common), Request(output_path="Invoices.xlsx", **common)


async def measure_review(name: str, request: Request, parent: QWidget, tasks: BackgroundTasks) -> None:
    async with measure_stall(f"{name}: open"):
        dialog = ApprovalDialog(request, tasks, parent)
        decision = asyncio.ensure_future(dialog.decide())
        await wait_until(lambda: dialog.review and dialog.review.evidence.preview.preview.text)
    review = dialog.review
    table = review.table
    async with measure_stall(f"{name}: filter"):
        for query in ("s", "se", "sender", "sender 1", "sender 12", ""):
            review.filter.setText(query)
            await asyncio.sleep(0.1)
    async with measure_stall(f"{name}: scroll"):
        for step in range(11):
            table.verticalScrollBar().setValue(table.verticalScrollBar().maximum() * step // 10)
            await asyncio.sleep(0.05)
    async with measure_stall(f"{name}: select all and untick"):
        table.selectAll()
        await asyncio.sleep(0.1)
        QTest.keyClick(table, Qt.Key.Key_Space)
    assert review.get_counts() == (0, ROW_COUNT)
    if request.changes:
        async with measure_stall(f"{name}: move all"):
            table.move_selection("Archive")
        assert all(row.directory == "Archive" for row in dialog.rows.rows)
    dialog.reject()
    await decision


async def run_benchmark(sample_file: Path) -> None:
    parent = QWidget()
    parent.show()
    tasks = BackgroundTasks(print)
    requests = build_requests(sample_file)
    await asyncio.sleep(1.2)  # the garbage collection after building the input is not the table's cost
    for name, request in zip(("changes", "records"), requests, strict=True):
        await measure_review(name, request, parent, tasks)
    await tasks.cancel_all()


with tempfile.TemporaryDirectory() as directory:
    os.environ["DESKTOP_AGENT_HOME"] = f"{directory}/data"
    Path(directory, "sample.txt").write_text("Invoice")
    app = QApplication([])
    app.setQuitOnLastWindowClosed(False)
    apply_theme("light")
    run_in_qt(app, run_benchmark(Path(directory, "sample.txt")))
sys.exit(int(not IS_QUICK and max(stalls) > MAX_STALL_SECONDS))
