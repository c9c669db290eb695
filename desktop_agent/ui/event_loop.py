"""The integration of asyncio with the Qt event loop."""

import asyncio
import gc
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

_FREEZE_MODULE_COUNT = 20
_MAX_TIMER_SECONDS = 5.0


def run_in_qt(app: QApplication, main: Coroutine[Any, Any, None]) -> None:
    import qasync  # after PySide6, so that it picks that binding

    sys.setswitchinterval(0.0002)  # a repaint calls Python many times, and each call waits this long for a busy thread
    with _collect_on_ui_thread(), qasync.QEventLoop(app) as loop, _close_abandoned_generators(loop):
        _split_long_timers(loop)
        loop.run_until_complete(main)


def _split_long_timers(loop: Any) -> None:
    """qasync keeps a cancelled timer until it is due, and httpx sets and cancels a long one for each token."""
    original_call_later = loop.call_later

    def call_later(delay: float, callback: Callable[..., object], *args: Any, context: Any = None) -> Any:
        if delay <= _MAX_TIMER_SECONDS:
            return original_call_later(delay, callback, *args, context=context)
        handle = asyncio.Handle(callback, args, loop, context)
        original_call_later(_MAX_TIMER_SECONDS, resume_timer, loop.time() + delay, handle)
        return handle

    def resume_timer(due: float, handle: asyncio.Handle) -> None:
        if handle.cancelled():
            return
        if (remaining_seconds := due - loop.time()) > 0:
            original_call_later(min(remaining_seconds, _MAX_TIMER_SECONDS), resume_timer, due, handle)
        else:
            handle._run()

    loop.call_later = call_later


@contextmanager
def _collect_on_ui_thread() -> Iterator[None]:
    """Python collects garbage in whichever thread is running, and a Qt object that dies in a worker crashes Qt."""

    module_count = 0

    def collect() -> None:
        nonlocal module_count
        if len(sys.modules) > module_count + _FREEZE_MODULE_COUNT:  # module objects are permanent, and slow to traverse
            module_count = len(sys.modules)
            gc.freeze()
        due = [
            generation
            for generation, (count, limit) in enumerate(zip(gc.get_count(), gc.get_threshold(), strict=True))
            if count > limit
        ]
        if due:
            gc.collect(max(due))

    timer = QTimer(interval=1000)
    timer.timeout.connect(collect)
    timer.start()
    gc.disable()
    try:
        yield
    finally:
        timer.stop()
        gc.unfreeze()
        gc.enable()


@contextmanager
def _close_abandoned_generators(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """asyncio's own loops close abandoned async generators, as httpx expects. qasync's does not."""
    close_tasks: set[asyncio.Task[None]] = set()

    def close(generator: Any) -> None:
        close_tasks.add(task := loop.create_task(generator.aclose()))
        task.add_done_callback(close_tasks.discard)

    def finalize(generator: Any) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(close, generator)

    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(finalizer=finalize)
    try:
        yield
    finally:
        sys.set_asyncgen_hooks(*hooks)
