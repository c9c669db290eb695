"""The window's costs: a chat of 10,000 messages beside one of 10, stalls of its thread, and idle CPU.

Needs a screen: xvfb-run -a python -m benchmarks.window [--quick]
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QApplication

from benchmarks.stalls import StallMonitor, wait_until
from desktop_agent import Config, ScriptedModel
from desktop_agent.api import Data
from desktop_agent.core.messages import Reply
from desktop_agent.ui.event_loop import run_in_qt
from desktop_agent.ui.theme import apply_theme
from desktop_agent.ui.window import MainWindow
from tests.support.chats import save_chat

QUICK = "--quick" in sys.argv  # only shows that the script runs
ROUNDS, MESSAGES, CHATS, FILES = (1, 200, 50, 600) if QUICK else (7, 10_000, 5_000, 100_000)
ANSWER = (
    "Here is **the script**, which totals the `amount` column.\n\n```python\nprint(sum(r.amount for r in rows))\n```"
)
STREAMED = "\n\n".join(f"Step {n}, of {n**7} rows. {ANSWER}" for n in range(8))


class StreamingModel(ScriptedModel):
    async def reply(self, prompt, on_chunk):
        for offset in range(0, len(STREAMED) if prompt.max_tokens > 1 else 0, 4):
            on_chunk("text", STREAMED[offset : offset + 4])
            await asyncio.sleep(0.005)
        return Reply(STREAMED)


@asynccontextmanager
async def report_stalls(name: str) -> AsyncIterator[None]:
    async with StallMonitor() as monitor:
        yield
    print(f"longest stall, {name}: {monitor.longest * 1000:.0f} ms")


async def measure_cpu_ms(awaitable: Awaitable[None]) -> float:
    """Milliseconds of CPU in all threads, so that the waits between tokens do not count."""
    start = time.process_time()
    await awaitable
    return (time.process_time() - start) * 1000


async def measure_window(small: Path, large: Path) -> None:
    async def open_chat(session: str) -> None:
        await app_state.open_chat(session)
        await asyncio.sleep(0.2)

    async def resize_window() -> None:
        for width in range(900, 1200, 30):
            window.resize(width, 740)
            await asyncio.sleep(0.03)

    async def stream_reply() -> None:
        app_state.chat.send("Once more")
        await wait_until(lambda: not app_state.chat.running)
        assert app_state.chat.items[-1].text.startswith("Step 0"), app_state.chat.items[-1].text

    window = MainWindow(Config(model=StreamingModel(), workspace=small, tools=[]))
    window.show()
    app_state = window.app_state
    window_task = asyncio.ensure_future(window.run_until_closed())
    await wait_until(lambda: app_state.status_items and window.tray)
    await asyncio.sleep(1)
    costs: dict[str, dict[str, list[float]]] = {}
    for turn in range(ROUNDS + 1):  # the first is left out
        for size, session in (("short", f"short{turn}"), ("long", "long")):
            for name, awaitable in (
                ("open", open_chat(session)),
                ("resize", resize_window()),
                ("stream", stream_reply()),
            ):
                costs.setdefault(name, {}).setdefault(size, []).append(await measure_cpu_ms(awaitable))
                await asyncio.sleep(0.3)
    for name, sizes in costs.items():
        short, long = (statistics.median(sizes[size][1:]) for size in ("short", "long"))
        print(f"{name:6} 10 messages {short:.0f} ms, {MESSAGES:,} messages {long:.0f} ms: {long / short:.2f} times")

    await open_chat("short0")
    async with report_stalls("opening the long chat"):
        await open_chat("long")
    async with report_stalls("streaming"):
        await stream_reply()
    async with report_stalls("scrolling back"):
        for _ in range(60):
            (bar := window.chat_pane.transcript.verticalScrollBar()).setValue(bar.value() - 120)
            await asyncio.sleep(0.02)
    async with report_stalls(f"searching {CHATS:,} chats"):
        window.sidebar.search.setText("totals")
        await wait_until(lambda: window.sidebar.list_model.hits)
        window.sidebar.search.clear()
    async with report_stalls(f"listing, searching and previewing in a folder of {FILES:,} files"):
        await app_state.new_chat(large)
        await wait_until(lambda: window.browser.tree.topLevelItemCount() > 500)
        window.browser.tree.setCurrentItem(window.browser.tree.topLevelItem(0))
        await asyncio.sleep(1)
        window.browser.search.setText("99")
        await asyncio.sleep(1)
    print(f"idle CPU: {await measure_cpu_ms(asyncio.sleep(5)) / 50:.2f}% of one core")
    await app_state.new_chat(small)
    async with report_stalls("while litellm loads"):
        app_state.cli_config = replace(app_state.cli_config, model="openai/unused", base_url="http://127.0.0.1:9")
        app_state.reload_settings()
        await wait_until(lambda: app_state.capabilities and "unused" in app_state.capabilities.name)
    window.close()
    await window_task


with tempfile.TemporaryDirectory() as scratch:
    os.environ["DESKTOP_AGENT_HOME"] = f"{scratch}/data"
    small = Path(scratch, "small")
    large = Path(scratch, "large")
    data = Data()
    small.mkdir()
    large.mkdir()
    for number in range(FILES):
        (large / f"file {number}.txt").touch()
    lengths = {f"old{n}": 1 for n in range(CHATS)} | {f"short{n}": 5 for n in range(ROUNDS + 1)}
    for session, task_count in (lengths | {"long": MESSAGES // 2}).items():
        save_chat(data, session, small, [(f"Total the column, take {n}", ANSWER) for n in range(task_count)])
    app = QApplication([])
    app.setQuitOnLastWindowClosed(False)
    apply_theme()
    run_in_qt(app, measure_window(small, large))
