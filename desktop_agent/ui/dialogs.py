"""The window's dialogs. Each is imported when it is first opened, which shortens start-up."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.ui.i18n import tr
from desktop_agent.ui.lazy_import import import_in_thread
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.widgets import button, choose, column, exec_dialog, label, row

if TYPE_CHECKING:
    from desktop_agent.ui.routines.service import RoutineService


async def _load_routines_dialog() -> Any:
    return (await import_in_thread("ui.routines.dialog")).RoutinesDialog


class Dialogs:
    def __init__(self, app_state: AppState, window: QWidget) -> None:
        self._app_state = app_state
        self._window = window
        self._start = app_state.tasks.start
        self._routines: RoutineService | None = None
        self._dialog_tasks: dict[str, asyncio.Task[object]] = {}

    def open_remedy(self, missing: str) -> None:
        """Open the dialog that resolves `missing`, a value of `Missing`."""
        if missing in ("ollama", "model"):
            open_providers = partial(self.preferences, "providers")
            self._open(
                "ui.setup", lambda module: module.SetupDialog(self._app_state, self._window, open_providers).add_model()
            )
        else:
            self.preferences({"key": "providers", "online": "network", "place": "compute"}.get(missing, "models"))

    def preferences(self, page: str = "general") -> None:
        app_state = self._app_state
        window = self._window
        self._open("ui.preferences.dialog", lambda module: module.PreferencesDialog(app_state, window).browse(page))

    def history(self, task_id: int | None = None) -> None:
        app_state = self._app_state
        window = self._window
        if chat := app_state.chat:
            self._open("ui.files.history", lambda module: module.HistoryDialog(chat, app_state, window).browse(task_id))

    def doctor(self) -> None:
        self._open(
            "ui.diagnostics.dialog",
            lambda module: module.DoctorDialog(self._app_state.config, self._window).run_checks(),
        )

    def about(self) -> None:
        def show(diagnostics: ModuleType) -> Awaitable[object]:
            text = tr("It does tasks on your files, shows each change first and can undo it.\n\nIcons by Lucide.")
            return choose(self._window, tr("Desktop Agent {version}", version=diagnostics.version()), text)

        self._open("api.diagnostics", show)

    def shortcuts(self, keys: Sequence[tuple[str, str]]) -> None:
        dialog = QDialog(self._window)
        close = tr("Close")
        dialog.setWindowTitle(tr("Keyboard shortcuts"))
        dialog.setMinimumWidth(380)
        native = QKeySequence.SequenceFormat.NativeText
        lines = [
            row(label(text, wrap=False), None, label(QKeySequence(key).toString(native), "badge", wrap=False))
            for key, text in [("Return", tr("Send")), ("Shift+Return", tr("New line")), *keys]
        ]
        title = label(dialog.windowTitle(), "title")
        dialog.setLayout(column(title, *lines, row(None, button(close, dialog.accept)), margin=20))
        self._start(exec_dialog(dialog))

    async def run_routine_service(self, notify: Callable[..., object], on_inbox_count: Callable[[int], object]) -> None:
        module = await import_in_thread("ui.routines.service")
        self._routines = service = module.RoutineService(self._window, self._app_state, notify, _load_routines_dialog)
        service.waiting_changed.connect(on_inbox_count)
        service.directory_changed.connect(
            lambda: self._app_state.chat and self._start(self._app_state.chat.refresh_receipts())
        )
        await service.run_scheduler()

    def routines(self) -> None:
        if self._routines:
            self._routines.open()

    def save_routine(self, task_id: int | None) -> None:
        if self._routines and self._app_state.chat:
            self._routines.save_task(self._app_state.chat.id, task_id)

    def _open(self, module: str, show: Callable[[ModuleType], Awaitable[object]]) -> None:
        async def run() -> None:
            await show(await import_in_thread(module))

        if module not in self._dialog_tasks or self._dialog_tasks[module].done():  # a double click must not open two
            self._dialog_tasks[module] = self._start(run())
