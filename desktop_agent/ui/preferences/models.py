"""The models that Ollama has, and how they are run."""

import asyncio

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from desktop_agent import config
from desktop_agent.core import formatting, model_names
from desktop_agent.core.errors import AgentError, SetupError
from desktop_agent.models.ollama import archive, catalogue, setup
from desktop_agent.retrieval import search_model
from desktop_agent.ui.forms import Group, set_status_text, setting, status_label, text_field
from desktop_agent.ui.i18n import get_catalog, tr, translate_message
from desktop_agent.ui.preferences.controls import TypedSetting
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.setup import SetupDialog
from desktop_agent.ui.transfer import TransferProgress, describe_duration
from desktop_agent.ui.widgets import Part, button, choose, column, icon_button, label, pick_path, row


class ModelsPage(Page):
    def build(self) -> list[Part]:
        self._models: list[catalogue.InstalledModel] = []
        self._task_seconds: dict[str, float | None] = {}
        self._is_local_server = True
        self._marked_model = ""
        self._export_task: asyncio.Task[object] | None = None
        self.installed = Group(tr("Installed"), label(tr("Asking Ollama…"), "muted"))
        self.status = status_label()
        self.transfer = TransferProgress()
        self._memory = label(variant="muted")
        self._stop_export = button(tr("Cancel"), lambda: self._export_task and self._export_task.cancel())
        self._stop_export.hide()
        add_row = row(
            button(tr("Add a model…"), lambda: self.start(self._add_model()), "primary", "download"), self._memory
        )
        add_row.setStretch(1, 1)
        add_row.setSpacing(12)
        context_options = {None: tr("Automatic")} | {
            n: tr("{number:,} tokens", number=n) for n in (2**k for k in range(12, 18))
        }
        timeout_options = {None: tr("Automatic")} | {60 * n: tr("{count} minutes", count=n) for n in (5, 15, 60, 120)}
        field = text_field(tr("Ollama's address"), tr("This computer"), self.settings.ollama_host)
        description = tr("Only if Ollama runs on another computer. Your messages and files then go there.")
        self.server = TypedSetting(self, tr("Ollama's address"), description, field, self._save_address)
        self.search_model_row = _SearchModelRow(self)
        self.app_state.status_changed.connect(self._mark_in_use)
        return [
            column(self.installed, row(self.transfer, self._stop_export), self.status, add_row, spacing=10),
            self.search_model_row,
            Group(
                tr("How models run"),
                setting(
                    tr("Context size"),
                    tr("How much of a chat the model keeps in mind. More needs more memory."),
                    self.build_drop_down("context_size", context_options),
                ),
                setting(
                    tr("Longest wait for a reply"),
                    tr("Raise it if a large model is slow to start on this computer."),
                    self.build_drop_down("reply_timeout", timeout_options),
                ),
                self.server,
            ),
        ]

    async def refresh(self) -> None:
        await self.search_model_row.refresh()
        if host_variable := await asyncio.to_thread(config.get_variable, "OLLAMA_HOST"):
            self.server.field.setText(host_variable)
            self.server.field.setEnabled(False)
            set_status_text(self.server.status, tr("The variable OLLAMA_HOST sets this."))
        try:
            self._models = await asyncio.to_thread(catalogue.list_models)
            self._task_seconds = await asyncio.to_thread(setup.load_task_seconds, self._models)
            memory = await asyncio.to_thread(catalogue.get_local_server_memory)
        except SetupError as error:
            self._models = []
            problem = (
                tr("No model yet.")
                if error.missing == "ollama"
                else formatting.escape_invisible(translate_message(error))
            )
            controls = []
            if error.missing != "ollama":
                controls.append(button(tr("Try again"), lambda: self.start(self.refresh())))
            self.installed.show_lines(setting(problem, "", *controls))
            return
        self._is_local_server = memory is not None
        self._memory.setText(
            tr("This computer has {size} of memory.", size=formatting.format_size(memory, get_catalog()))
            if memory
            else ""
        )
        self._show_models()

    def _mark_in_use(self) -> None:
        if self._models and self._get_current_model() != self._marked_model:
            self._show_models()

    def _get_current_model(self) -> str:
        return (
            model_names.normalize_ollama_name(self.app_state.capabilities.name) if self.app_state.capabilities else ""
        )

    def _show_models(self) -> None:
        self._marked_model = self._get_current_model()
        self.installed.show_lines(*[*map(self._build_model_row, self._models)] or [label(tr("No model yet."), "muted")])

    def _build_model_row(self, model: catalogue.InstalledModel) -> QWidget:
        name = formatting.escape_to_one_line(model.name)
        size = formatting.format_size(model.size, get_catalog())
        if model.remote:
            description = label(tr("Runs in Ollama's cloud"), "caution")
        elif (seconds := self._task_seconds.get(model.name)) and (model.fits or not self._is_local_server):
            description = label(
                tr("{size} · {duration} a task", size=size, duration=describe_duration(seconds)), "muted"
            )
        elif not self._is_local_server:
            description = label(size, "muted")
        elif model.fits:
            description = label(tr("{size} · fits in memory", size=size), "muted")
        else:
            description = label(tr("{size} · too large for this computer's memory", size=size), "caution")
        use = button(tr("Use"), lambda: self.tasks.start(self.app_state.choose_model(f"ollama/{model.name}")))
        export = icon_button(
            "upload", tr("Save {name} to a file", name=name), lambda: self.start(self._export_model(model))
        )
        export.setEnabled(self._is_local_server and not model.remote)
        delete = icon_button("trash-2", tr("Delete {name}", name=name), lambda: self.start(self._delete_model(model)))
        state = _make_badge(tr("In use")) if model.name == self._marked_model else use
        return setting(name, description, state, export, delete)

    async def _add_model(self) -> None:
        await SetupDialog(self.app_state, self).add_model()
        await self.refresh()

    async def _delete_model(self, model: catalogue.InstalledModel) -> None:
        async def delete() -> str:
            await setup.delete_model(model.name)
            saved_model = (await asyncio.to_thread(config.read_settings)).model or ""
            if model.name == model_names.normalize_ollama_name(saved_model):
                await self.save_settings(model=None)
            return tr("{name} was deleted.", name=name)

        name = formatting.escape_to_one_line(model.name)
        text = tr(
            "This frees up to {size}. Other apps that use Ollama lose it too. Your chats stay.",
            size=formatting.format_size(model.size, get_catalog()),
        )
        if await choose(self, tr("Delete {name}?", name=name), text, tr("Delete")):
            self.apply_change(self.status, delete(), lambda: self.start(self.refresh()))

    async def _export_model(self, model: catalogue.InstalledModel) -> None:
        if not (directory := await pick_path(self, tr("Choose where to save the model"), is_directory=True)):
            return
        self._export_task = asyncio.current_task()
        set_status_text(self.status, "")
        self.installed.setEnabled(False)
        self._stop_export.show()
        try:
            with self.transfer.track_transfer():
                file = await archive.export_model(model.name, directory, None, self.transfer.show_progress)
            set_status_text(
                self.status, tr("Saved as {file}. On another computer, add it with Add a model.", file=file), "good"
            )
        except AgentError as error:
            set_status_text(self.status, str(error), "warning")
        finally:
            if isValid(self):
                self.installed.setEnabled(True)
                self._stop_export.hide()

    async def _save_address(self, address: str) -> str:
        if address:  # validate before saving: an invalid address would break every chat
            await asyncio.to_thread(catalogue.list_models, address)
        await self.save_settings(ollama_host=address or None)
        return tr("Ollama answers there.") if address else ""


class _SearchModelRow(Group):
    """Downloads the embedding model."""

    def __init__(self, page: Page) -> None:
        title = tr("Download ({size})", size=formatting.format_size(search_model.DOWNLOAD_BYTES, get_catalog()))
        self.download_button = button(title, lambda: page.start(self._download()))
        self.transfer = TransferProgress()
        self.status = status_label()
        self._installed_badge = _make_badge(tr("Installed"))
        self._installed_badge.hide()
        description = tr("Finds “diuretic” when you ask for “water tablet”. Runs on this computer.")
        header = setting(tr("Search by meaning"), description, self.download_button, self._installed_badge)
        super().__init__("", column(header, self.transfer, self.status, spacing=6))

    async def refresh(self) -> None:
        is_installed = await asyncio.to_thread(search_model.is_model_installed)
        self.download_button.setVisible(not is_installed)
        self._installed_badge.setVisible(is_installed)

    async def _download(self) -> None:
        set_status_text(self.status, "")
        self.download_button.setEnabled(False)
        try:
            with self.transfer.track_transfer():
                await search_model.download_embedding_model(self.transfer.show_progress)
        except AgentError as error:
            set_status_text(self.status, str(error), "warning")
        self.download_button.setEnabled(True)
        await self.refresh()


def _make_badge(text: str) -> QWidget:
    badge = label(text, "badge", wrap=False)
    badge.setFixedHeight(badge.fontMetrics().height() + 4)
    return badge
