"""Log and display unhandled exceptions."""

import asyncio
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PySide6.QtWidgets import QApplication, QWidget

from desktop_agent.ui.state.tasks import BackgroundTasks

log = logging.getLogger(__name__)


@contextmanager
def catch_errors(window: QWidget, tasks: BackgroundTasks) -> Iterator[None]:
    """Handle exceptions from slots, threads and tasks. Each error is shown once, in one dialog at a time."""
    loop = asyncio.get_running_loop()
    reported_keys = set[object]()
    dialog_task: asyncio.Task[object] | None = None

    def show_error(error: BaseException) -> None:
        nonlocal dialog_task
        traceback = error.__traceback__
        while traceback and traceback.tb_next:
            traceback = traceback.tb_next
        error_key = type(error), traceback and (traceback.tb_frame.f_code, traceback.tb_lineno)
        if error_key not in reported_keys and not (dialog_task and not dialog_task.done()):
            from desktop_agent.ui.diagnostics.dialog import ErrorDialog

            reported_keys.add(error_key)
            dialog_task = tasks.start(ErrorDialog(error, QApplication.activeModalWidget() or window).show_report())

    def handle_error(error: BaseException | None) -> None:
        if error and not isinstance(error, SystemExit):
            log.error("Unexpected error", exc_info=error)
            loop.call_soon_threadsafe(show_error, error)

    def handle_loop_error(_loop: object, context: dict[str, Any]) -> None:
        if error := context.get("exception"):
            handle_error(error)
        else:
            log.warning("%s", context["message"])

    previous_hooks = sys.excepthook, threading.excepthook
    sys.excepthook = lambda _kind, error, _trace: handle_error(error)
    threading.excepthook = lambda failure: handle_error(failure.exc_value)
    loop.set_exception_handler(handle_loop_error)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = previous_hooks
        loop.set_exception_handler(None)
