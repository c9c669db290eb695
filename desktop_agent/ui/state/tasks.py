"""The window's background tasks and their error reporting."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from PySide6.QtCore import QObject

from desktop_agent.core.errors import AgentError


class BackgroundTasks:
    def __init__(self, report_error: Callable[[str], None]) -> None:
        self._report_error = report_error
        self._pending_tasks: set[asyncio.Task[Any]] = set()

    def start(self, coroutine: Coroutine[Any, Any, object], owner: QObject | None = None) -> asyncio.Task[object]:
        """Schedule `coroutine`. The task is cancelled when `owner` is destroyed."""
        task = asyncio.ensure_future(coroutine)
        if owner:
            connection = owner.destroyed.connect(lambda: task.cancel())
            task.add_done_callback(lambda _: QObject.disconnect(connection))
        self._pending_tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    async def cancel_all(self) -> None:
        while self._pending_tasks:
            for task in self._pending_tasks:
                task.cancel()
            await asyncio.wait(self._pending_tasks)

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._pending_tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, AgentError):
            self._report_error(str(error))
        elif error:
            task.get_loop().call_exception_handler({"message": "Unexpected error", "exception": error})
