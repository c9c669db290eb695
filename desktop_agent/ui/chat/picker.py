"""The model selector."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QSizePolicy, QWidget

from desktop_agent.core import formatting, model_names
from desktop_agent.core.errors import AgentError
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.theme import icon
from desktop_agent.ui.widgets import Glyph, ask_text, button, column, row


class ModelPicker(QWidget):
    def __init__(self, app_state: AppState, open_remedy: Callable[[str], object]) -> None:
        super().__init__()
        self._app_state = app_state
        self._open_remedy = open_remedy
        self.button = button("", self.open, "picker")
        self.button.setAccessibleName(tr("Choose the model"))
        self.button.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.button.setLayout(row(None, Glyph("chevron-down", size_pixels=14), margin=5))
        self.setLayout(column(self.button))
        app_state.status_changed.connect(self._refresh)
        self._refresh()

    def open(self) -> None:
        self._app_state.tasks.start(self._show_menu(), owner=self)

    def _refresh(self) -> None:
        model = self._app_state.capabilities
        name = formatting.escape_to_one_line(model.name) if model else tr("No model")
        name = name if self._app_state.status_items else tr("Looking for a model…")
        self.button.setText(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 190).replace("&", "&&"))

    async def _show_menu(self) -> None:
        groups = await asyncio.to_thread(_list_models_by_provider)
        app_state = self._app_state
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        current = app_state.capabilities and model_names.split_model_name(app_state.capabilities.name)[1]
        for title, names in groups.items():
            is_ollama = title == model_names.OLLAMA
            submenu = menu if is_ollama else menu.addMenu(icon("cloud"), title.replace("&", "&&"))
            for name in names:
                short_name = model_names.split_model_name(name)[1]
                is_remote = not is_ollama or model_names.is_ollama_cloud_name(short_name)
                item_icon = icon("check", "accent") if short_name == current else icon("cloud" if is_remote else "cpu")
                submenu.addAction(
                    item_icon,
                    formatting.escape_to_one_line(short_name).replace("&", "&&"),
                    partial(self._select_model, name),
                )
        menu.addSeparator()
        menu.addAction(icon("download"), tr("Add a model…"), lambda: self._open_remedy("model"))
        menu.addAction(icon("cloud"), tr("Use a cloud model…"), lambda: self._open_remedy("key"))
        menu.addAction(
            icon("pencil"), tr("Type a model's name…"), lambda: app_state.tasks.start(self._ask_model_name())
        )
        menu.popup(self.mapToGlobal(self.rect().topLeft()) - QPoint(0, menu.sizeHint().height() + 4))

    def _select_model(self, name: str) -> None:
        self._app_state.tasks.start(self._app_state.choose_model(name))

    async def _ask_model_name(self) -> None:
        if name := await ask_text(self, tr("The model's full name, such as azure/my-deployment"), "", tr("Use it")):
            self._select_model(name)


def _list_models_by_provider() -> dict[str, list[str]]:
    """Return the prefixed model names by provider. This blocks."""
    from desktop_agent.models.cloud.providers import list_providers
    from desktop_agent.models.ollama.catalogue import list_models

    groups = {}
    with contextlib.suppress(AgentError):  # cloud models are listed even if Ollama is unavailable
        groups[model_names.OLLAMA] = [f"ollama/{model.name}" for model in list_models()]
    return groups | {
        provider.title: list(provider.models)
        for provider in list_providers()
        if provider.is_ready() and provider.models
    }
