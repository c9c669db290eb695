"""The base class of the preference pages."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from PySide6.QtWidgets import QComboBox, QLabel, QWidget
from shiboken6 import isValid

from desktop_agent import config
from desktop_agent.core.errors import AgentError
from desktop_agent.ui.forms import drop_down, set_status_text
from desktop_agent.ui.preferences.switch import Switch
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.widgets import Part, column


@dataclass
class SharedSettings:
    """The latest saved settings, shared by the pages of one dialog."""

    current: config.Settings


class Page(QWidget):
    """Built when it is first opened, from the saved settings. It has no OK button: each control saves at once."""

    affects_chats = True

    def __init__(self, app_state: AppState, shared_settings: SharedSettings) -> None:
        super().__init__()
        self.app_state = app_state
        self.tasks = app_state.tasks
        self._shared_settings = shared_settings
        self._saving = asyncio.Lock()
        self.body = column(*self.build(), None, spacing=18)
        self.setLayout(self.body)

    @property
    def settings(self) -> config.Settings:
        return self._shared_settings.current

    def build(self) -> list[Part]:
        """Return the page's widgets, from the top. This must not block."""
        raise NotImplementedError

    async def refresh(self) -> None:
        """Load the data that needs I/O. This runs each time the page is shown."""

    def start(self, coroutine: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Run `coroutine`, and cancel it when the page is destroyed."""
        return self.tasks.start(coroutine, owner=self)

    def apply_change(
        self, status: QLabel, coroutine: Coroutine[Any, Any, str], on_success: Callable[[], object] = lambda: None
    ) -> None:
        """Run `coroutine`, which must not access widgets, and show its result in `status`.

        It outlives the dialog, and a failure is then reported by the window.
        """

        async def run() -> None:
            try:
                outcome = await coroutine
            except AgentError as error:
                if not isValid(status):
                    raise
                set_status_text(status, str(error), "warning")
                return
            self.app_state.reload_settings()
            if isValid(status):
                set_status_text(status, outcome, "good")
                on_success()

        self.tasks.start(run())

    def save(self, **values: object) -> None:
        """None returns a setting to its default."""
        self.tasks.start(self.save_settings(**values))

    async def save_settings(self, **values: object) -> None:
        async with self._saving:  # keeps the writes in the order of the clicks
            await asyncio.to_thread(config.save_settings, **values)
            self._shared_settings.current = await asyncio.to_thread(config.read_settings)
        if self.affects_chats:
            self.app_state.reload_settings()

    def build_switch(self, key: str) -> Switch:
        async def save_state(*, checked: bool) -> None:
            try:
                await self.save_settings(**{key: checked})
            except AgentError:
                if isValid(widget):  # the switch must show the saved value
                    widget.setChecked(getattr(self.settings, key))
                raise

        widget = Switch()
        widget.setChecked(getattr(self.settings, key))
        widget.clicked.connect(lambda checked: self.tasks.start(save_state(checked=checked)))
        return widget

    def build_drop_down(self, key: str, options: Mapping[Any, str]) -> QComboBox:
        """`options` maps values to their labels. A saved value that is not among them is shown as it is."""
        return drop_down(options, getattr(self.settings, key), lambda value: self.save(**{key: value}))
