"""The window's scheduler and routine commands. The routines package loads only once a routine exists."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from desktop_agent import config
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.core.errors import AgentError, ConflictError
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.lazy_import import import_in_thread
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.widgets import choose

if TYPE_CHECKING:
    from desktop_agent.routines import Routine, Routines, Run

log = logging.getLogger(__name__)
Notify = Callable[[str, str, Callable[[], object]], object]  # title, text, and the click handler
LoadClass = Callable[[], Awaitable[Any]]
POLL_INTERVAL_SECONDS = 5.0  # a timer for the next run would miss a suspend or a clock change
_POLLS_PER_REFRESH = 12


class RoutineService(QObject):
    changed = Signal()
    waiting_changed = Signal(int)
    directory_changed = Signal()

    def __init__(self, window: QWidget, app_state: AppState, notify: Notify, load_dialog_class: LoadClass) -> None:
        super().__init__()
        self._load_dialog_class = load_dialog_class
        self.app_state = app_state
        self._window = window
        self._notify = notify
        self.routines: list[Routine] = []
        self.runs: list[Run] = []
        self.problems: list[str] = []
        self.started: dict[str, asyncio.Task[object]] = {}  # manually started runs, by routine id
        self._library: Routines | None = None
        self._loading = asyncio.Lock()
        self._dialog: QWidget | None = None

    @property
    def dialog_parent(self) -> QWidget:
        return self._dialog or self._window

    async def run_scheduler(self) -> None:
        for poll_index in itertools.count():
            try:
                if await asyncio.to_thread(lambda: (config.get_data_directory() / "routines").is_dir()):
                    await self._run_due()
                    if (
                        poll_index % _POLLS_PER_REFRESH == 0
                    ):  # another process may have run one, or a draft been kept from the history
                        await self.refresh()
            except (AgentError, OSError) as error:  # such as a full disk, which may be temporary
                log.warning("Routines cannot run: %s", error)
                self.problems = [str(error)]
                self.changed.emit()
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    def open(self) -> None:
        async def browse() -> None:
            await self.refresh()
            dialog_class = await self._load_dialog_class()
            if not self._dialog:
                self._dialog = dialog = dialog_class(self, self._window)
                try:
                    await dialog.browse()
                finally:
                    self._dialog = None

        self.app_state.tasks.start(browse())

    def save_task(self, session: str, task_id: int | None) -> None:
        async def save() -> None:
            if await self.edit(await asyncio.to_thread((await self.load_routines()).from_errand, session, task_id)):
                self.open()

        self.app_state.tasks.start(save())

    async def load_routines(self) -> Routines:
        async with self._loading:
            if self._library is None:
                module = await import_in_thread("routines")
                self._library = await asyncio.to_thread(module.Routines)
                self._library.on_start = lambda run: self.app_state.tasks.start(self.refresh())
        self._library.config = self.app_state.config
        return self._library

    async def refresh(self) -> None:
        library = await self.load_routines()
        now = await asyncio.to_thread(lambda: (library.all(), library.runs(), library.problems))
        if now != (self.routines, self.runs, self.problems):
            self.routines, self.runs, self.problems = now
            self.changed.emit()
            self.waiting_changed.emit(sum(run.in_inbox for run in self.runs))

    async def edit(self, routine: Routine) -> bool:
        library = await self.load_routines()
        from desktop_agent.ui.routines.editor import Editor

        saved = await Editor(routine, library, self.app_state.tasks, self.dialog_parent).edit()
        await self.refresh()
        return saved

    async def pause(self, routine: Routine, *, paused: bool) -> None:
        await self._call_and_refresh((await self.load_routines()).save, replace(routine, paused=paused))

    async def remove(self, routine: Routine) -> None:
        about = tr("Your files stay as they are. Changes that wait for your yes are discarded.")
        if await choose(self.dialog_parent, tr("Delete “{name}”?", name=routine.name), about, tr("Delete")):
            await self._call_and_refresh((await self.load_routines()).remove, routine)

    async def dismiss(self, run: Run) -> None:
        await self._call_and_refresh((await self.load_routines()).dismiss, run)

    async def undo(self, run: Run) -> None:
        await self._call_and_refresh((await self.load_routines()).undo, run)
        self.directory_changed.emit()
        await choose(self.dialog_parent, tr("Undone"), tr("The files are back as they were before that run."))

    def run(self, routine: Routine, files: Sequence[str] = (), *, use_model: bool = False) -> None:
        async def execute_run() -> None:
            try:
                await (await self.load_routines()).arun(
                    routine, files, ask_with=self._request_approval, use_model=use_model
                )
            finally:
                del self.started[routine.id]
                self.changed.emit()
                self.directory_changed.emit()
            await self.refresh()

        if routine.id not in self.started:
            self.started[routine.id] = self.app_state.tasks.start(execute_run())
            self.changed.emit()

    def run_again(self, run: Run, *, use_model: bool = False) -> None:
        self.run(
            next(routine for routine in self.routines if routine.id == run.routine), run.files, use_model=use_model
        )

    async def review(self, run: Run) -> None:
        library = await self.load_routines()
        try:
            await library.review(run, self._request_approval)
        except ConflictError as conflict:
            again = tr("Run it again instead")
            rest = tr("Change only the other files")
            choice = await choose(
                self.dialog_parent, tr("Some files have changed since"), translate_message(conflict), rest, again
            )
            if choice == rest:
                await library.review(run, self._request_approval, skip_conflicts=True)
            elif choice == again:
                await self.dismiss(run)
                self.run_again(run)
        self.directory_changed.emit()
        await self.refresh()

    async def _run_due(self) -> None:
        async with contextlib.aclosing((await self.load_routines()).due()) as runs:
            async for run in runs:
                await self.refresh()
                if run.errand:
                    self.directory_changed.emit()
                if run.in_inbox or run.errand:
                    titles = {"waiting": tr("{name} waits for your yes"), "stopped": tr("{name} stopped")}
                    self._notify(
                        titles.get(run.state, "{name}").format(name=run.name),
                        translate_message(run.message)[:200],
                        self.open,
                    )

    async def _call_and_refresh(self, action: Callable[..., object], *args: object) -> None:
        await asyncio.to_thread(action, *args)
        await self.refresh()

    async def _request_approval(self, request: Request) -> Decision:
        from desktop_agent.ui.approval.dialog import ApprovalDialog

        return await ApprovalDialog(
            request, self.app_state.tasks, self.dialog_parent, accepts_correction=False
        ).decide()
