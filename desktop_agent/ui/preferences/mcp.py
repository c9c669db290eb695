"""Connections: the MCP servers, each with its state, its tools and its log."""

import asyncio
from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.api import mcp
from desktop_agent.config import keystore
from desktop_agent.core import formatting
from desktop_agent.ui.forms import set_status_text, setting, shorten_description
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.mcp_editor import ServerEditor
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.preferences.switch import Switch
from desktop_agent.ui.widgets import (
    Part,
    button,
    choose,
    code_box,
    column,
    exec_dialog,
    frame,
    icon_button,
    label,
    replace_children,
    row,
)


class McpPage(Page):
    def build(self) -> list[Part]:
        self.cards: dict[str, ServerCard] = {}
        self._list = column(spacing=12)
        self._update_lock = asyncio.Lock()
        self._empty = label(tr("No servers yet."), "muted")
        self._empty.hide()
        description = tr(
            "An MCP server gives the assistant more tools, such as your calendar or a database. "
            "You are asked before one is used, because undo cannot cover what it does."
        )
        top = row(label(description, "muted"), button(tr("Add a server"), self.edit, "primary", "plus"), spacing=16)
        top.setStretch(0, 1)
        return [top, self._empty, self._list]

    async def refresh(self) -> None:
        await self.update_statuses()
        while self.isVisible():  # a server can start, write to its log or end at any time
            await asyncio.sleep(1)
            await self.update_statuses()

    async def update_statuses(self) -> None:
        async with self._update_lock:
            statuses = await asyncio.to_thread(mcp.statuses)
            if [status.name for status in statuses] != list(self.cards):
                self.cards = {s.name: self.cards.get(s.name) or ServerCard(self, s.name) for s in statuses}
                replace_children(self._list, *self.cards.values())
            for status in statuses:
                self.cards[status.name].show_status(status)
            self._empty.setVisible(not statuses)

    def edit(self, server: mcp.Server | None = None) -> None:
        async def run() -> None:
            editor = ServerEditor(self, server)
            await exec_dialog(editor)
            for item in editor.saved:
                if not item.disabled:
                    self.connect_to(item.name)
            await self.update_statuses()

        self.start(run())

    def connect_to(self, name: str) -> None:
        async def run() -> None:
            await mcp.connect(name)
            await self.update_statuses()

        self.start(run())

    def change(self, change: partial[None], then_connect: str = "") -> None:
        """Changes are saved in the order of the clicks, even if the dialog closes."""

        async def save() -> None:
            async with self._update_lock:
                await keystore.run_in_daemon_thread(change)

        async def show() -> None:
            await asyncio.wait([saving])
            if then_connect:
                self.connect_to(then_connect)
            await self.update_statuses()

        saving = self.tasks.start(save())
        self.start(show())


class ServerCard(QWidget):
    def __init__(self, page: McpPage, name: str) -> None:
        super().__init__()
        self._page = page
        self._name = name
        self._status = mcp.Status(name, None, "stopped")
        title = formatting.escape_to_one_line(name)
        self.state = label()
        self._target = label(variant="small")
        self.on = Switch()
        self.on.clicked.connect(lambda on: page.change(partial(mcp.switch, name, on), name if on else ""))
        self.tools: dict[str, Switch] = {}
        self._tool_lines = column(spacing=12)
        self._tool_box = QWidget()
        self.log = code_box()
        self._tool_box.setLayout(self._tool_lines)
        self.log.setAccessibleName(tr("{name}: Log", name=title))
        self.log.setPlaceholderText(tr("Nothing yet. It has not run since the app opened."))
        self.log.setFixedHeight(160)
        self._tools_button = button(tr("Tools"), partial(self._toggle_section, self._tool_box), "quiet", "wrench")
        self._tools_button.setAccessibleName(tr("{name}: Tools", name=title))
        log = button(tr("Log"), partial(self._toggle_section, self.log), "quiet", "scroll-text")
        log.setAccessibleName(tr("{name}: Show the log", name=title))
        self._reconnect_button = icon_button(
            "refresh-cw", tr("{name}: Connect again", name=title), partial(page.connect_to, name)
        )
        self._edit = icon_button("pencil", tr("{name}: Edit", name=title), lambda: page.edit(self._status.server))
        remove = icon_button("trash-2", tr("{name}: Remove", name=title), lambda: page.start(self._remove()))
        actions = row(self._tools_button, log, None, self._reconnect_button, self._edit, remove, spacing=4)
        lines = column(setting(title, self.state, self.on), self._target, actions, self._tool_box, self.log, margin=14)
        self.setLayout(column(frame("card", lines)))
        self._tool_box.hide()
        self.log.hide()

    def show_status(self, status: mcp.Status) -> None:
        previous_status = self._status
        self._status = status
        server = status.server
        on = bool(server and not server.disabled)
        off = server.disabled_tools if server else ()
        set_status_text(self.state, *_describe_status(status))
        set_status_text(self._target, formatting.escape_to_one_line(server.target)[:300] if server else "", "small")
        self.on.setChecked(on)
        self.on.setEnabled(bool(server))
        self._edit.setEnabled(bool(server))
        self._reconnect_button.setEnabled(on)
        if status.tools != previous_status.tools:
            self.tools = {}
            replace_children(
                self._tool_lines, *[self._build_tool_row(tool.name, tool.description) for tool in status.tools]
            )
        for name, switch in self.tools.items():
            switch.setChecked(name not in off)
        used = sum(name not in off for name in self.tools)
        self._tools_button.setText(" " + tr("Tools: {used} of {all} on", used=used, all=len(self.tools)))
        self._tools_button.setVisible(bool(self.tools))
        if status.log != previous_status.log:
            bar = self.log.verticalScrollBar()
            scroll_position = bar.value()
            is_at_end = bar.value() == bar.maximum()
            self.log.setPlainText(formatting.escape_invisible("\n".join(status.log)))
            bar.setValue(bar.maximum() if is_at_end else scroll_position)

    def _build_tool_row(self, name: str, description: str) -> QWidget:
        self.tools[name] = switch = Switch()
        switch.clicked.connect(lambda on: self._page.change(partial(mcp.switch_tool, self._name, name, on)))
        description = formatting.escape_to_one_line(shorten_description(description))
        return setting(formatting.escape_to_one_line(name[:80]), description, switch)

    def _toggle_section(self, part: QWidget) -> None:
        for item in (self._tool_box, self.log):
            item.setVisible(item is part and item.isHidden())

    async def _remove(self) -> None:
        title = tr("Remove {name}?", name=formatting.escape_to_one_line(self._name))
        if await choose(self._page, title, tr("Its settings and its saved keys are deleted."), tr("Remove")):
            self._page.change(partial(mcp.remove, self._name))


def _describe_status(status: mcp.Status) -> tuple[str, str]:
    if status.server and status.server.disabled:
        return tr("Off"), "muted"
    if status.problem:
        return status.problem, "warning"
    return {
        "starting": (tr("Starting…"), "muted"),
        "running": (tr("Connected"), "good"),
    }.get(status.state, (tr("Starts when it is needed"), "muted"))
