"""Controls that save through their page: a typed value, and a list of sites."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from PySide6.QtWidgets import QLineEdit, QWidget

from desktop_agent.tools.web.rules import parse_host_entry
from desktop_agent.ui.forms import set_status_text, setting, status_label, text_field
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import button, column, icon_button, replace_children, row


class TypedSetting(QWidget):
    """Saved on Enter or on leaving the field. `store` checks and saves the text, and returns a status message."""

    def __init__(
        self,
        page: Page,
        title: str,
        description: str,
        field: QLineEdit,
        store: Callable[[str], Coroutine[Any, Any, str]],
    ) -> None:
        super().__init__()
        self.field = field
        self.status = status_label()

        def save() -> None:
            if field.isModified():
                field.setModified(False)
                set_status_text(self.status, tr("Checking…"))
                page.apply_change(self.status, store(field.text().strip()), lambda: page.start(page.refresh()))

        field.setFixedWidth(220)
        field.editingFinished.connect(save)
        self.setLayout(column(setting(title, description, field), self.status, spacing=6))


class SiteList(QWidget):
    """Host names to add to and remove from. `store` saves the whole list, or raises an `AgentError`."""

    def __init__(
        self, page: Page, name: str, sites: list[str], store: Callable[[list[str]], Coroutine[Any, Any, None]]
    ) -> None:
        super().__init__()
        self.sites = list(sites)
        self._page = page
        self._store = store
        self._changing = asyncio.Lock()
        self.field = text_field(name, "example.org")
        self.status = status_label()
        self._rows = column(spacing=0)
        self.field.returnPressed.connect(self._add)
        add = button(tr("Add"), self._add)
        add.setAccessibleName(tr("Add to: {list}", list=name))
        self.setLayout(column(self._rows, row(self.field, add), self.status, spacing=6))
        self._show_sites()

    def _add(self) -> None:
        def added() -> None:
            self.field.clear()
            self._show_sites()

        if text := self.field.text().strip():
            self._page.apply_change(self.status, self._change(lambda: [*self.sites, parse_host_entry(text)]), added)

    def _remove(self, site: str) -> None:
        change = self._change(lambda: [other for other in self.sites if other != site])
        self._page.apply_change(self.status, change, self._show_sites)

    async def _change(self, change: Callable[[], list[str]]) -> str:
        async with self._changing:
            sites = list(dict.fromkeys(await asyncio.to_thread(change)))
            await self._store(sites)
            self.sites = sites
        return ""

    def _show_sites(self) -> None:
        replace_children(
            self._rows,
            *(
                setting(site, "", icon_button("x", tr("Remove {name}", name=site), partial(self._remove, site)))
                for site in self.sites
            ),
        )
