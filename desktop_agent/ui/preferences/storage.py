"""The disk usage of the data directory, and the undo quota."""

import asyncio

from desktop_agent.api import disk_usage
from desktop_agent.core import formatting
from desktop_agent.ui.files.clearing import clear_undo_data
from desktop_agent.ui.files.opening import open_file
from desktop_agent.ui.forms import Group, drop_down, setting
from desktop_agent.ui.i18n import get_catalog, tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import Part, button, choose, label


class StoragePage(Page):
    affects_chats = False

    def build(self) -> list[Part]:
        self.undo = label(tr("Measuring…"), "muted")
        self.sizes = Group(tr("Everything else"), label(tr("Measuring…"), "muted"))
        limits = {1000 * gigabytes: f"{gigabytes} GB" for gigabytes in (1, 2, 5, 10, 20, 50, 100, 500)}
        quota = self.settings.undo_quota_mb
        if quota is None:
            quota = disk_usage.DEFAULT_QUOTA_MB
        limit = drop_down(
            {quota: formatting.format_size(quota * 1e6, get_catalog())} | limits if quota not in limits else limits,
            quota,
            self._set_quota,
        )
        directory = self.app_state.data.folder
        return [
            Group(
                tr("Undo"),
                setting(
                    tr("Earlier versions of your files"),
                    self.undo,
                    button(tr("Clear…"), lambda: self.start(self._clear_undo())),
                ),
                setting(
                    tr("Limit"),
                    tr("At the limit, only tasks over 30 days old are forgotten."),
                    limit,
                ),
            ),
            self.sizes,
            Group(
                "",
                setting(
                    tr("Data folder"),
                    formatting.escape_to_one_line(str(directory)),
                    button(tr("Open"), lambda: self.start(open_file(self, directory)), icon_name="external-link"),
                ),
            ),
        ]

    async def refresh(self) -> None:
        store = self.app_state.data.undo_store
        used, quota = await asyncio.to_thread(lambda: (store.used, store.quota))
        self.undo.setText(
            tr(
                "{used} of {limit}",
                used=formatting.format_size(used, get_catalog()),
                limit=formatting.format_size(quota, get_catalog()),
            )
        )
        sizes = await asyncio.to_thread(disk_usage.measure_disk_usage)
        kinds = {
            "chats": tr("Chats and their attachments"),
            "models": tr("Ollama and models that this app installed"),
            "downloads": tr("Unfinished downloads"),
            "packages": tr("Packages installed for your folders"),
            "logs": tr("Logs"),
            "other": tr("Working files and caches"),
        }
        lines = []
        for kind, title in kinds.items():
            if sizes[kind] or kind == "chats":
                size = label(formatting.format_size(sizes[kind], get_catalog()), "muted", wrap=False)
                deletable = kind == "downloads"
                clear = [button(tr("Delete…"), lambda: self.start(self._clear_downloads()))] if deletable else []
                lines.append(setting(title, "", *clear, size))
        self.sizes.show_lines(*lines)

    def _set_quota(self, megabytes: int) -> None:
        async def save() -> None:
            await asyncio.shield(self.save_settings(undo_quota_mb=megabytes))
            await self.refresh()

        self.start(save())

    async def _clear_undo(self) -> None:
        await clear_undo_data(self.app_state, self)
        await self.refresh()

    async def _clear_downloads(self) -> None:
        text = tr("A download that you resume later starts from the beginning.")
        if await choose(self, tr("Delete unfinished downloads?"), text, tr("Delete")):
            await asyncio.to_thread(disk_usage.clear_downloads)
            await self.refresh()
