"""Where commands and scripts run."""

import asyncio
from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from desktop_agent.api import places
from desktop_agent.core.errors import AgentError
from desktop_agent.ui.forms import Group, drop_down, set_status_text, setting, status_label
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.keys import KeyField
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import Part, button, column, label


class ComputePage(Page):
    def build(self) -> list[Part]:
        self.lines: dict[str, PlaceRow] = {}
        self.warning = status_label()
        self._selection_group = Group()
        self._local_group = Group(tr("On this computer"))
        self._cloud_group = Group(tr("In the cloud"))
        return [self._selection_group, self._local_group, self._cloud_group]

    async def refresh(self) -> None:
        if not self.lines:
            self._show_places(await asyncio.to_thread(places.list_places))
        for line in self.lines.values():
            await line.check()

    def show_warning(self) -> None:
        line = self.lines.get(self.settings.tools_run_on)
        usable = line is not None and (
            not line.place_status or line.place_status.ready or line.place_status.state == "no_sandbox"
        )
        set_status_text(
            self.warning, "" if usable else tr("Commands cannot run until this is set up, below."), "warning"
        )

    def _show_places(self, place_infos: list[places.PlaceInfo]) -> None:
        place_infos.sort(key=lambda place: (place.in_cloud, place.name != "local"))
        self.lines = {place.name: PlaceRow(self, place) for place in place_infos}
        titles = {name: line.title for name, line in self.lines.items()}
        self.chooser = drop_down(titles, self.settings.tools_run_on, self._select_place)
        description = tr("Wherever they run, they work on a copy, and you approve and undo changes in the same way.")
        self._selection_group.show_lines(
            column(setting(tr("Run commands on"), description, self.chooser), self.warning)
        )
        self._local_group.show_lines(*(line for line in self.lines.values() if not line.in_cloud))
        note = label(tr("These are paid services. The one that you choose is sent a copy of the folder."), "muted")
        self._cloud_group.show_lines(note, *(line for line in self.lines.values() if line.in_cloud))

    def _select_place(self, name: str) -> None:
        async def choose() -> None:
            await saving
            self.show_warning()

        saving = asyncio.shield(self.tasks.start(self.save_settings(tools_run_on=name)))
        self.start(choose())


class PlaceRow(QWidget):
    """One place: its status, its keys, and a button that runs a test command there."""

    def __init__(self, page: ComputePage, place: places.PlaceInfo) -> None:
        super().__init__()
        titles = {"local": tr("This computer (recommended)"), "host": tr("This computer, with no sandbox")}
        self.page = page
        self.name = place.name
        self.title = titles.get(place.name, place.label)
        self.in_cloud = place.in_cloud
        self.place_status: places.PlaceStatus | None = None
        self.status = label(tr("Checking…"), "muted")
        self.outcome = status_label()
        self.test = button(tr("Test"), self._toggle_trial)
        self._trial: asyncio.Task[object] | None = None
        self.keys = [
            _Key(page, self._get_key_title(key), key, lambda: page.start(self.check())) for key in place.key_names
        ]
        self._keys = QWidget()
        self._keys.setLayout(column(*self.keys))
        self._keys.setContentsMargins(16, 4, 0, 4)
        self._keys.hide()
        self.set_up = button(tr("Set up"), lambda: self._keys.setVisible(self._keys.isHidden()))
        controls = [self.set_up, self.test] if self.keys else [self.test]
        self.setLayout(column(setting(self.title, self.status, *controls), self.outcome, self._keys, spacing=6))

    async def check(self) -> None:
        place_status = self.place_status = await asyncio.to_thread(places.get_place_status, self.name)
        status_texts = {
            "ready": tr("Ready. Commands are kept away from your other files."),
            "untried": tr("Set up. Press Test to try it."),
            "no_sandbox": place_status.text or tr("Nothing holds a command back, so each one needs your yes."),
            "needs_key": tr("Needs a key from your account."),
            "needs_extra": tr("Needs an add-on. Install it with: {command}", command=place_status.text),
            "offline": tr("Not available while Offline is on."),
            "broken": place_status.text,
        }
        set_status_text(self.status, status_texts[place_status.state])
        self.test.setEnabled(place_status.state not in ("needs_key", "needs_extra", "offline"))
        self.page.show_warning()

    def _get_key_title(self, variable: str) -> str:
        if variable.endswith("_ID"):
            return tr("{name} token ID", name=self.title)
        if variable.endswith("_SECRET"):
            return tr("{name} token secret", name=self.title)
        return tr("{name} key", name=self.title)

    def _toggle_trial(self) -> None:
        if self._trial:
            self._trial.cancel()
            self._show_trial(None, "")
        else:
            self._show_trial(self.page.start(self._run_trial()), tr("Testing…"))

    async def _run_trial(self) -> None:
        def progress(text: str) -> None:
            if self._trial is current_task and current_task and not current_task.cancelling():
                set_status_text(self.outcome, f"{text}…")

        current_task = asyncio.current_task()
        try:
            await places.verify_place(self.name, progress)
        except AgentError as error:
            self._show_trial(None, str(error), "warning")
        else:
            self._show_trial(None, tr("It works: a command ran there, and its file came back."), "good")
        await self.check()

    def _show_trial(self, trial: asyncio.Task[object] | None, text: str, variant: str = "muted") -> None:
        self._trial = trial
        self.test.setText(tr("Stop") if trial else tr("Test"))
        self.test.setAccessibleName(f"{self.title}: {self.test.text()}")
        set_status_text(self.outcome, text, variant)


class _Key(KeyField):
    def __init__(self, page: Page, title: str, variable: str, changed: Callable[[], object]) -> None:
        self._changed = changed
        super().__init__(page, title, variable)

    def reload(self) -> None:
        super().reload()
        self._changed()
