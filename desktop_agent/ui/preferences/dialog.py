"""The preferences: a list of pages beside the open one."""

import asyncio
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QDialog,
    QFrame,
    QLayout,
    QListWidget,
    QListWidgetItem,
    QScrollArea,
    QStackedWidget,
    QWidget,
)

from desktop_agent import config
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.appearance import AppearancePage
from desktop_agent.ui.preferences.approvals import ApprovalsPage
from desktop_agent.ui.preferences.compute import ComputePage
from desktop_agent.ui.preferences.general import GeneralPage
from desktop_agent.ui.preferences.instructions import InstructionsPage
from desktop_agent.ui.preferences.mcp import McpPage
from desktop_agent.ui.preferences.models import ModelsPage
from desktop_agent.ui.preferences.network import NetworkPage
from desktop_agent.ui.preferences.page import Page, SharedSettings
from desktop_agent.ui.preferences.providers import ProvidersPage
from desktop_agent.ui.preferences.storage import StoragePage
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.theme import icon
from desktop_agent.ui.widgets import button, column, exec_dialog, label, row

_SIDEBAR_PADDING = 80
_PAGE_NAME_ROLE = Qt.ItemDataRole.UserRole


class Entry(NamedTuple):
    title: str
    icon: str
    page: type[Page]


def _list_entries() -> dict[str, Entry]:
    return {
        "general": Entry(tr("General"), "settings", GeneralPage),
        "models": Entry(tr("Models"), "cpu", ModelsPage),
        "providers": Entry(tr("Providers and keys"), "key-round", ProvidersPage),
        "approvals": Entry(tr("Approvals"), "shield-check", ApprovalsPage),
        "network": Entry(tr("Network"), "globe", NetworkPage),
        "compute": Entry(tr("Commands"), "wrench", ComputePage),
        "mcp": Entry(tr("Connections"), "plug", McpPage),
        "instructions": Entry(tr("Instructions"), "book-open", InstructionsPage),
        "storage": Entry(tr("Storage"), "hard-drive", StoragePage),
        "appearance": Entry(tr("Appearance"), "palette", AppearancePage),
    }


class PreferencesDialog(QDialog):
    def __init__(self, app_state: AppState, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Preferences"))
        self.resize(min(880, parent.width() - 40), min(660, parent.height() - 40))
        self._app_state = app_state
        self._entries = _list_entries()
        self._settings = SharedSettings(config.Settings())
        self._pages: dict[str, tuple[Page, QScrollArea]] = {}
        self._refreshing: dict[str, asyncio.Task[object]] = {}
        self.list = QListWidget()
        self._stack = QStackedWidget()
        self._title = label(variant="title", wrap=False)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setAccessibleName(tr("Pages"))
        self._fill_list()
        self.list.setIconSize(QSize(16, 16))
        self.list.currentItemChanged.connect(lambda item: self._show_page(item.data(_PAGE_NAME_ROLE)))
        side = QFrame()
        side.setObjectName("sidebar")
        title_width = max(self.fontMetrics().horizontalAdvance(entry.title) for entry in self._entries.values())
        side.setFixedWidth(title_width + _SIDEBAR_PADDING)
        side.setLayout(column(self.list, margin=10))
        self._close = button(tr("Close"), self.accept)
        top = row(self._title, None, self._close, margin=20)
        self.setLayout(row(side, column(top, self._stack, spacing=0), spacing=0))

    @property
    def page(self) -> Page:
        return self._pages[self.list.currentItem().data(_PAGE_NAME_ROLE)][0]

    async def browse(self, page: str = "general") -> None:
        self._settings.current = await asyncio.to_thread(config.read_settings)
        self.open_page(page)
        await exec_dialog(self)

    def open_page(self, name: str) -> None:
        self.list.setCurrentItem(self._items[name])

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: FBT001 (a Qt override)
        """Qt's own order is that of creation, and pages add their lines late."""
        for first, second in pairwise([self.list, *_iterate_tab_stops(self.page.body), self._close]):
            self.setTabOrder(first, second)
        return super().focusNextPrevChild(forward)

    def _fill_list(self) -> None:
        """The first page is the basic one. The others follow a heading that cannot be selected."""
        row_height = self.fontMetrics().height() + 18
        self._items: dict[str, QListWidgetItem] = {}
        for name, entry in self._entries.items():
            item = QListWidgetItem(icon(entry.icon), f" {entry.title}", self.list)
            item.setData(_PAGE_NAME_ROLE, name)
            item.setSizeHint(QSize(0, row_height))
            self._items[name] = item
        heading = QListWidgetItem(tr("Advanced"))
        heading.setFlags(Qt.ItemFlag.NoItemFlags)
        heading.setTextAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom)
        heading.setSizeHint(QSize(0, row_height * 3 // 2))
        self.list.insertItem(1, heading)

    def _show_page(self, name: str) -> None:
        entry = self._entries[name]
        if name not in self._pages:
            page = entry.page(self._app_state, self._settings)
            if isinstance(page, GeneralPage):
                page.providers_requested.connect(lambda: self.open_page("providers"))
            page.setObjectName("page")
            page.body.setContentsMargins(20, 0, 20, 20)
            area = QScrollArea(widgetResizable=True)
            area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self._pages[name] = page, area
            area.setWidget(page)
            self._stack.addWidget(area)
        self._title.setText(entry.title)
        self._stack.setCurrentWidget(self._pages[name][1])
        if earlier := self._refreshing.get(name):
            earlier.cancel()
        self._refreshing[name] = self.page.start(self.page.refresh())


def _iterate_tab_stops(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        widget = item.widget()
        if widget and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            yield widget
        elif inner := widget.layout() if widget else item.layout():
            yield from _iterate_tab_stops(inner)
