"""The dialog for a chat's mounted directories and their permissions."""

import asyncio
import os
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QDialog, QScrollArea, QWidget
from shiboken6 import isValid

from desktop_agent.api import Folder
from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError
from desktop_agent.ui.forms import Group, drop_down, setting
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import button, column, exec_dialog, icon_button, label, pick_path, row


class MountsDialog(QDialog):
    def __init__(self, chat: Chat, tasks: BackgroundTasks, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Folders in this chat"))
        self.resize(600, 420)
        self._chat = chat
        self._tasks = tasks
        self._list = Group()
        self.problem = label(variant="warning")
        page = QWidget()
        area = QScrollArea(widgetResizable=True)
        page.setObjectName("page")
        page.setLayout(column(self._list, self.problem, None))
        area.setWidget(page)
        description = tr(
            "The assistant sees only these. Add another to move files between the two, or to look things up there. "
            "A change here holds from your next message."
        )
        add = button(tr("Add a folder…"), lambda: tasks.start(self._pick_directory()), icon_name="folder-plus")
        footer = row(add, None, button(tr("Done"), self.accept, "primary"))
        title = label(tr("Folders in this chat"), "title")
        self.setLayout(column(title, label(description, "muted"), area, footer, margin=20, spacing=12))

    async def browse(self) -> None:
        await self._show_mounts()
        await exec_dialog(self)

    async def _pick_directory(self) -> None:
        if path := await pick_path(self, tr("Choose a further folder"), is_directory=True):
            await self._apply_change(partial(self._chat.agent.add_folder, path))

    async def _apply_change(self, change: Callable[[], None]) -> None:
        try:
            await asyncio.to_thread(change)
            problem = ""
        except SetupError as error:
            problem = formatting.escape_invisible(translate_message(error))
        self._chat.workspace_changed.emit()
        await self._show_mounts(problem)

    async def _show_mounts(self, problem: str = "") -> None:
        workspace = self._chat.agent.workspace
        mounts = self._chat.agent.folders
        directory_flags = await asyncio.to_thread(lambda: [os.path.isdir(mount.path) for mount in mounts])
        if not isValid(self):
            return
        self.problem.setText(problem)
        workspace_label = label(tr("This chat's own folder"), "muted", wrap=False)
        workspace_row = setting(
            formatting.escape_to_one_line(workspace.name),
            formatting.escape_to_one_line(str(workspace)),
            workspace_label,
        )
        rows = (
            self._build_mount_row(mount, is_directory=flag) for mount, flag in zip(mounts, directory_flags, strict=True)
        )
        self._list.show_lines(workspace_row, *rows)

    def _build_mount_row(self, mount: Folder, *, is_directory: bool) -> QWidget:
        def set_writable(*, writable: bool) -> None:
            self._tasks.start(self._apply_change(partial(self._chat.agent.add_folder, mount.path, writable)))

        def remove() -> None:
            self._tasks.start(self._apply_change(partial(self._chat.agent.remove_folder, mount.path)))

        name = formatting.escape_to_one_line(mount.name)
        access = drop_down(
            {False: tr("Read-only"), True: tr("Can change")},
            mount.writable,
            lambda writable: set_writable(writable=writable),
        )
        access.setEnabled(is_directory)  # an attached file is always read-only
        remove_button = icon_button("x", tr("Remove {name} from this chat", name=name), remove)
        return setting(name, formatting.escape_to_one_line(mount.path), access, remove_button)
