"""The dialog that installs Ollama and a model. Nothing downloads until the user presses the button."""

import asyncio
from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QDialog, QLayout, QRadioButton, QWidget
from shiboken6 import isValid

from desktop_agent.config import network
from desktop_agent.core import formatting
from desktop_agent.core.errors import AgentError
from desktop_agent.models.ollama import setup
from desktop_agent.retrieval import search_model
from desktop_agent.ui.forms import Options, set_status_text, status_label, text_field
from desktop_agent.ui.i18n import get_catalog, tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.transfer import TransferProgress, describe_duration
from desktop_agent.ui.widgets import button, choose, column, exec_dialog, frame, label, pick_path, row

_OTHER = ""
_OPEN_PROVIDERS_RESULT = 2


class SetupDialog(QDialog):
    """`open_providers` is called if the user chooses a cloud model instead; None hides that choice."""

    def __init__(
        self, app_state: AppState, parent: QWidget, open_providers: Callable[[], object] | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Add a model"))
        self._app_state = app_state
        self._tasks = app_state.tasks
        self._open_providers = open_providers
        self._download: asyncio.Task[object] | None = None
        self._added: str | None = None
        self._is_update_offered = False

    async def add_model(self) -> None:
        """The model that is added becomes the one in use."""
        offers = await asyncio.to_thread(_list_offers)
        offer_search = not await asyncio.to_thread(lambda: search_model.is_model_installed() or network.is_offline())
        self._build(offers, offer_search=offer_search)
        try:
            outcome = await exec_dialog(self)
        finally:
            if self._download:
                self._download.cancel()
        if self._added:
            await self._app_state.choose_model(f"ollama/{self._added.removeprefix('ollama/')}")
        if outcome == _OPEN_PROVIDERS_RESULT and self._open_providers:
            self._open_providers()

    def reject(self) -> None:
        """Escape, or the window's close button, asks for confirmation during a download."""

        async def confirm_stop() -> None:
            text = tr("What was downloaded so far is kept, so it can be resumed.")
            if await choose(self, tr("Stop the download?"), text, tr("Stop it")):
                QDialog.reject(self)

        if self._download:
            self._tasks.start(confirm_stop())
        else:
            super().reject()

    def _build(self, offers: list[setup.Suggestion], *, offer_search: bool) -> None:
        self._fallback = offers[-1]
        entries = {
            offer.source: (_format_title(offer, is_recommended=offer is offers[0]), offer.about) for offer in offers
        }
        self.options = Options(entries | {_OTHER: (tr("Another, or one that you have as a file"), "")}, self._on_chosen)
        self.options.show_value(offers[0].source)
        self.source = text_field(tr("Model name, address or file"), tr("Ollama name or huggingface.co/…"))
        self.source.textChanged.connect(self._on_typed)
        from_file = button(tr("File…"), lambda: self._tasks.start(self._pick_source(is_directory=False)))
        from_directory = button(tr("Folder…"), lambda: self._tasks.start(self._pick_source(is_directory=True)))
        other = QWidget()
        other.setLayout(row(self.source, from_file, from_directory))
        self.options.insert_under(_OTHER, other)
        search_size = formatting.format_size(search_model.DOWNLOAD_BYTES, get_catalog())
        self.search_option = QCheckBox(tr("Also search files by meaning ({size} more)", size=search_size))
        self.search_option.setChecked(offer_search)
        self.transfer = TransferProgress()
        self.status = status_label()
        self.start = button(tr("Download"), self._start_download, "primary")
        self.cancel = button(tr("Close"), self._cancel)
        self.start.setDefault(True)
        self._cloud = button(tr("Use a cloud model instead"), lambda: self.done(_OPEN_PROVIDERS_RESULT), "link")
        intro = [
            tr("A model does the thinking. It runs on this computer, so your files stay here and it works offline.")
        ]
        if self._app_state.missing == "ollama":
            intro.append(tr("Ollama, the program that runs it, is downloaded too (up to 2 GB), for this app alone."))
        layout = column(
            label(tr("Add a model"), "title"),
            label(" ".join(intro), "muted"),
            frame("card", column(self.options, margin=14)),
            self.search_option,
            self.transfer,
            self.status,
            row(self._cloud, None, self.cancel, self.start),
            margin=20,
            spacing=12,
        )
        self.setLayout(layout)
        self._cloud.setVisible(self._open_providers is not None)
        self.search_option.setVisible(offer_search)
        self.options.setMinimumWidth(560)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.start.setFocus()
        self._sources = list(entries)

    def _update_titles(self, offers: list[setup.Suggestion]) -> None:
        """Measurements change the time estimates and the recommendation."""
        buttons = dict(zip(self._sources, self.options.findChildren(QRadioButton), strict=False))
        for offer in offers:
            title = _format_title(offer, is_recommended=offer is offers[0])
            buttons[offer.source].setText(title)
            buttons[offer.source].setAccessibleName(title)

    def _on_typed(self) -> None:
        self.options.show_value(_OTHER)
        self._on_chosen(_OTHER)

    def _on_chosen(self, source: str) -> None:
        is_local_path = source == _OTHER and setup.is_path(self.source.text().strip())
        self._is_update_offered = False
        self._set_start_label(tr("Add") if is_local_path else tr("Download"))
        set_status_text(self.status, "")

    def _set_start_label(self, action: str) -> None:
        self.start.setText(action)
        self.start.setAccessibleName(action)

    def _start_download(self) -> None:
        if source := self.options.value or self.source.text().strip():
            set_status_text(self.status, "")
            self._set_download(self._tasks.start(self._download_model(source)))
        else:
            set_status_text(self.status, tr("Type a model's name, or choose its file."), "warning")

    def _cancel(self) -> None:
        if self._download:
            self._download.cancel()
        else:
            self.reject()

    def _set_download(self, download: asyncio.Task[object] | None) -> None:
        self._download = download
        for widget in (self.options, self.search_option, self.start, self._cloud):
            widget.setEnabled(not download)
        self.cancel.setText(tr("Cancel") if download else tr("Close"))
        self.cancel.setAccessibleName(self.cancel.text())

    async def _download_model(self, source: str) -> None:
        is_finished = False
        try:
            with self.transfer.track_transfer():
                on_progress = self.transfer.show_progress
                self._added = await setup.set_up(source, None, on_progress, allow_update=self._is_update_offered)
                await self._download_search_model()
                report = await setup.measure_model(self._added, None, on_progress)
            self._update_titles(await asyncio.to_thread(_list_offers))
            is_finished = not (report and self._offer_alternative(report, source))
        except setup.OutdatedServerError as error:
            self._offer_update(error)
        except setup.LibraryUnreachableError:
            self._offer_fallback(tr("Ollama's library cannot be reached."))
        except setup.ReleaseUnreachableError as error:
            self._offer_fallback(str(error))
        except asyncio.CancelledError:
            if not isValid(self):
                raise
            self._set_start_label(tr("Resume"))
            set_status_text(self.status, tr("Stopped. What was downloaded so far is kept."))
        except AgentError as error:
            self._set_start_label(tr("Try again"))
            set_status_text(self.status, str(error), "warning")
        self._set_download(None)
        if is_finished:
            self.accept()

    async def _download_search_model(self) -> None:
        if not self.search_option.isChecked():
            return
        try:
            await search_model.download_embedding_model(self.transfer.show_progress)
        except AgentError as error:
            notice = tr("Search by meaning was not added; you can add it under Preferences, Models.")
            self._app_state.notice_posted.emit(f"{notice} {error}")

    def _offer_update(self, error: setup.OutdatedServerError) -> None:
        if not error.can_update:
            self._offer_fallback(str(error))
            return
        self._is_update_offered = True
        self._set_start_label(tr("Update Ollama and download"))
        set_status_text(self.status, f"{error} {tr('The update is a download of up to 2 GB.')}", "caution")

    def _offer_fallback(self, cause: str) -> None:
        self.options.show_value(self._fallback.source)
        self._set_start_label(tr("Download"))
        remedy = tr("{name} can come from Hugging Face instead.", name=self._fallback.title)
        set_status_text(self.status, f"{cause} {remedy}", "caution")

    def _offer_alternative(self, report: setup.SpeedReport, source: str) -> bool:
        """Return whether there is one. Closing the dialog then keeps the model that was added."""
        alternative = report.alternative
        if not alternative or alternative.source == source or not alternative.task_seconds:
            return False
        self.options.show_value(alternative.source)
        self._set_start_label(tr("Download"))
        text = tr(
            "The model is ready, and needs {current} for a usual task here. {name} suits this computer better, "
            "and would need {expected}. Download it too, or close this window to go on.",
            current=describe_duration(report.task_seconds),
            name=alternative.title,
            expected=describe_duration(alternative.task_seconds),
        )
        set_status_text(self.status, text, "caution")
        return True

    async def _pick_source(self, *, is_directory: bool) -> None:
        if path := await pick_path(self, tr("Choose a model"), is_directory=is_directory):
            self.source.setText(path)


def _list_offers() -> list[setup.Suggestion]:
    return [*setup.list_suggestions(), setup.get_fallback()]


def _format_title(offer: setup.Suggestion, *, is_recommended: bool) -> str:
    parts = [offer.title, formatting.format_size(offer.size, get_catalog())]
    if not offer.fits:
        parts.append(tr("too large for this computer"))
    elif offer.task_seconds:
        parts.append(tr("{duration} a task", duration=describe_duration(offer.task_seconds)))
    elif not offer.is_fast_enough:
        parts.append(tr("slow on this computer"))
    if is_recommended and offer.fits:
        parts.append(tr("recommended"))
    return " · ".join(parts)
