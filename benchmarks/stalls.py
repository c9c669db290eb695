"""Watching a real window."""

import asyncio
import time
from collections.abc import Callable
from itertools import pairwise

from PySide6.QtCore import Qt, QTimer


async def wait_until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(120):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class StallMonitor:
    """`longest` is the longest gap, in seconds, between the ticks of a 2 ms timer."""

    async def __aenter__(self) -> StallMonitor:
        self._ticks = [time.perf_counter()]
        self._timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(lambda: self._ticks.append(time.perf_counter()))
        self._timer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.sleep(1.2)  # past the next collection of garbage
        self._timer.stop()
        self.longest = max(later - earlier for earlier, later in pairwise(self._ticks))
