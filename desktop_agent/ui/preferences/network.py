"""The network policy, the web search and the allowed hosts."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from desktop_agent import api
from desktop_agent.config import keystore
from desktop_agent.core.errors import SetupError
from desktop_agent.models.urls import parse_service_url
from desktop_agent.ui.forms import Group, Options, setting, status_label, text_field
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.controls import SiteList, TypedSetting
from desktop_agent.ui.preferences.keys import KeyField
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import Part, column


class NetworkPage(Page):
    def build(self) -> list[Part]:
        self.offline = self.build_switch("offline")
        description = tr(
            "Nothing leaves this computer: no web, no cloud models, no downloads. Models here keep working."
        )
        online = QWidget(self)
        online.setLayout(
            column(self._build_policy_group(), self._build_search_group(), self._build_sites_group(), spacing=18)
        )
        online.setDisabled(self.offline.isChecked())
        self.offline.toggled.connect(online.setDisabled)
        return [Group("", setting(tr("Offline"), description, self.offline)), online]

    def _build_policy_group(self) -> Group:
        options = {
            "web": (
                tr("Public web pages (recommended)"),
                tr("The assistant can search and read the web. Its commands and scripts cannot."),
            ),
            "listed": (tr("Only the sites that I list"), ""),
            "none": (tr("Nothing"), tr("A cloud model that you chose still works.")),
            "unrestricted": (
                tr("Everything"),
                tr("Commands and scripts reach the internet and your own network too."),
            ),
        }
        saved = self.settings.network
        self.reach = Options(options, self._select_policy)
        self.status = status_label()
        name = tr("Sites that tasks may reach")
        self.listed = SiteList(self, name, saved if isinstance(saved, list) else [], self._save_policy)
        self.reach.insert_under("listed", self.listed)
        self._show_policy()
        return Group(tr("What tasks may reach"), self.reach, self.status)

    def _build_search_group(self) -> Group:
        field = text_field(tr("Your own search server"), "https://search.example.org", self.settings.searxng_url)
        return Group(
            tr("Web search"),
            setting(
                tr("Search without asking"),
                tr("The assistant picks the words, and they may come from your files."),
                self.build_switch("search_unasked"),
            ),
            KeyField(
                self,
                "Brave Search",
                "BRAVE_API_KEY",
                tr("Without a key, DuckDuckGo and other search engines are used."),
            ),
            TypedSetting(
                self,
                tr("Your own search server"),
                tr("The address of a SearXNG server. It is then used for every search."),
                field,
                self._save_search_server,
            ),
        )

    def _build_sites_group(self) -> QWidget:
        def sites(key: str, title: str, description: str) -> QWidget:
            widget = QWidget()
            listed = SiteList(
                self, title, getattr(self.settings, key), lambda hosts: self.save_settings(**{key: hosts})
            )
            widget.setLayout(column(setting(title, description), listed, spacing=6))
            return widget

        return Group(
            tr("Sites"),
            sites("allowed_sites", tr("Open without asking"), tr("Any page of these sites may be read.")),
            sites(
                "private_hosts",
                tr("On your own network"),
                tr("Addresses at home or at work are out of reach, unless they are listed here."),
            ),
        )

    def _show_policy(self) -> None:
        saved = self.settings.network
        self.reach.show_value("listed" if isinstance(saved, list) else saved)
        self.listed.setVisible(isinstance(saved, list))

    def _select_policy(self, choice: str) -> None:
        async def save() -> str:
            try:
                await self._save_policy(self.listed.sites if choice == "listed" else choice)
            finally:
                if isValid(self):
                    self._show_policy()
            return ""

        self.apply_change(self.status, save())

    async def _save_policy(self, policy: str | Sequence[str]) -> None:
        """Reject a `policy` that the selected place cannot enforce, since no chat could open with it."""
        trial = replace(self.app_state.cli_config, network=policy, workspace=None)
        try:
            await keystore.run_in_daemon_thread(lambda: api.Agent(config=trial).close())
        except ValueError as error:
            raise SetupError(str(error)) from error
        await self.save_settings(network=policy)

    async def _save_search_server(self, address: str) -> str:
        await self.save_settings(searxng_url=parse_service_url(address) if address else None)
        return tr("Saved.")
