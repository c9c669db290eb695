"""Cloud providers and compatible servers, with their keys."""

import asyncio

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QComboBox, QWidget

from desktop_agent import config
from desktop_agent.config import keystore
from desktop_agent.core import formatting
from desktop_agent.models.cloud import providers
from desktop_agent.ui.forms import DropDown, Group, set_status_text, status_label, text_field
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.keys import KeyField
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import Part, button, column, label, row, tooltip


class ProvidersPage(Page):
    def build(self) -> list[Part]:
        self.lines: dict[str, ProviderLine] = {}
        self._cloud = Group(tr("Cloud providers"))
        self._servers = Group(tr("Other servers"))
        self.name = text_field(tr("Server name"), tr("Name"))
        self.address = text_field(tr("Server address"), "http://localhost:1234/v1")
        self.address.returnPressed.connect(self._add_server)
        self.status = status_label()
        self._adding = QWidget(self)
        fields = row(self.name, self.address, button(tr("Add server"), self._add_server))
        fields.setStretch(0, 1)
        fields.setStretch(1, 2)
        description = label(tr("LM Studio, llama.cpp, vLLM, or any server that is compatible with OpenAI."), "muted")
        self._adding.setLayout(column(description, fields, self.status))
        self._servers.show_lines(self._adding)
        intro = tr(
            "You need none of this for a model on this computer. A cloud model receives your messages and the files "
            "it reads, and its provider charges for it. You are asked before a folder first goes there."
        )
        return [label(intro, "muted"), self._cloud, self._servers]

    async def refresh(self) -> None:
        lines = {}
        for provider in await asyncio.to_thread(providers.list_providers):
            lines[provider.prefix] = self.lines.get(provider.prefix) or ProviderLine(self, provider)
        self.lines = lines
        self._cloud.show_lines(*(line for line in lines.values() if not line.provider.is_custom))
        self._servers.show_lines(*(line for line in lines.values() if line.provider.is_custom), self._adding)

    def _add_server(self) -> None:
        async def add() -> str:
            await asyncio.to_thread(providers.add_server, name, address)
            return ""

        async def show_and_test() -> None:
            self.name.clear()
            self.address.clear()
            await self.refresh()
            list(self.lines.values())[-1].test()

        name = self.name.text()
        address = self.address.text()
        self.apply_change(self.status, add(), lambda: self.start(show_and_test()))


class ProviderLine(KeyField):
    def __init__(self, page: Page, provider: providers.Provider) -> None:
        self.provider = provider
        self._address = provider.address
        super().__init__(page, provider.title, provider.variable, provider.address if provider.is_custom else "")
        if provider.address_variable:
            self.address = text_field(tr("Address of your resource"), "https://NAME.openai.azure.com", provider.address)
            self.address.textChanged.connect(self._store_address)
            self.editor_rows.insertWidget(0, self.address)
        if provider.keys_page:
            link = button(
                tr("Get a key from {name}", name=provider.title), self._open_keys_page, "link", "external-link"
            )
            link.setToolTip(tooltip(provider.keys_page))
            self.editor_rows.addLayout(row(link, None))
        self.model = DropDown()
        self.model.setEditable(True)
        self.model.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.model.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.model.setAccessibleName(tr("{name}: Model", name=provider.title))
        actions = {tr("Use this model"): self._use, tr("Test"): self.test}
        actions |= {tr("Remove"): self._remove_server} if provider.is_custom else {}
        using = row(self.model)
        using.setStretch(0, 1)
        for text, action in actions.items():
            using.addWidget(widget := button(text, action))
            widget.setAccessibleName(f"{provider.title}: {text}")
        self._using = QWidget()
        self._using.setLayout(using)
        self.rows.insertWidget(2, self._using)
        self._using.hide()

    def get_key_source(self) -> str | None:
        return self._reload_provider().get_key_source()

    def store_key(self, key: str) -> None:
        if self._address != self.provider.address:
            providers.set_address(self.provider, self._address)
        self._reload_provider().require_address()
        self.provider.save_key(key)

    def delete_key(self) -> None:
        self.provider.delete_key()

    def show_source(self, source: str | None) -> None:
        super().show_source(source)
        self._using.setVisible(bool(source or self.provider.is_custom))
        names = [name.partition("/")[2] for name in self.provider.models]
        typed = self.model.currentText()
        self.model.clear()
        self.model.addItems(names)
        self.model.setCurrentText(typed or next(iter(names), ""))
        if field := self.model.lineEdit():
            field.setPlaceholderText(tr("The model's name"))

    def on_saved(self) -> None:
        super().on_saved()
        self.test()

    def test(self) -> None:
        async def check() -> str:
            matches = await keystore.run_in_daemon_thread(providers.verify_provider, self.provider)
            return tr("It works. Models on offer: {count}.", count=len(matches)) if matches else tr("It works.")

        set_status_text(self.status, tr("Testing…"))
        self.page.apply_change(self.status, check(), self.reload)

    def _reload_provider(self) -> providers.Provider:
        matches = (candidate for candidate in providers.list_providers() if candidate.prefix == self.provider.prefix)
        self.provider = next(matches, self.provider)
        return self.provider

    def _store_address(self, text: str) -> None:
        self._address = text.strip()

    def _open_keys_page(self) -> None:
        QDesktopServices.openUrl(QUrl(self.provider.keys_page))

    def _use(self) -> None:
        async def use() -> str:
            await self.page.app_state.choose_model(f"{self.provider.prefix}/{name}")
            return tr("Your chats now use {name}.", name=formatting.escape_to_one_line(name))

        if name := self.model.currentText().strip():
            self.page.apply_change(self.status, use())
        else:
            set_status_text(self.status, tr("Choose a model first, or type its name."), "warning")

    def _remove_server(self) -> None:
        async def remove() -> str:
            await keystore.run_in_daemon_thread(providers.remove_server, self.provider)
            settings = await asyncio.to_thread(config.read_settings)
            if (settings.model or "").startswith(f"{self.provider.prefix}/"):
                await self.page.save_settings(model=None)
            return ""

        self.page.apply_change(self.status, remove(), lambda: self.page.start(self.page.refresh()))
