"""Renaming, exporting and deleting a chat."""

import asyncio
import re
from pathlib import Path

from PySide6.QtCore import QPoint, QStandardPaths
from PySide6.QtWidgets import QWidget

from desktop_agent.core.errors import SetupError
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.widgets import ask_text, choose, pick_paths, show_popup_menu


class ChatActions:
    def __init__(self, app_state: AppState, window: QWidget) -> None:
        self._app_state = app_state
        self._window = window

    def show_menu(self, session: str, parent: QWidget, position: QPoint) -> None:
        show_popup_menu(
            parent,
            position,
            ("pencil", tr("Rename…"), lambda: self.rename(session)),
            ("download", tr("Export…"), lambda: self.export(session)),
            None,
            ("trash-2", tr("Delete chat…"), lambda: self.delete(session)),
        )

    def rename(self, session: str) -> None:
        async def rename() -> None:
            if title := await ask_text(self._window, tr("Rename the chat"), self._get_title(session), tr("Rename")):
                await self._app_state.rename_chat(session, title)

        self._app_state.tasks.start(rename())

    def export(self, session: str) -> None:
        async def export() -> None:
            directory = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
            name = re.sub(r"[^\w ,-]", "", self._get_title(session))[:50].strip() or tr("Chat")
            if selected_paths := await pick_paths(
                self._window, tr("Export the chat"), "AnyFile", f"{directory}/{name}.md"
            ):
                await asyncio.to_thread(self._write_export, session, Path(selected_paths[-1]))

        self._app_state.tasks.start(export())

    def delete(self, session: str) -> None:
        async def delete() -> None:
            text = tr("“{title}” will be gone. Your files and their history stay.", title=self._get_title(session))
            if await choose(self._window, tr("Delete this chat?"), text, tr("Delete")):
                await self._app_state.delete_chat(session)

        self._app_state.tasks.start(delete())

    def _get_title(self, session: str) -> str:
        saved = self._app_state.get_session(session)
        return saved.title if saved else ""

    def _write_export(self, session: str, path: Path) -> None:
        try:
            path.write_text(self._app_state.data.export_chat(session), "utf-8")
        except OSError as error:
            raise SetupError(
                tr("{path} cannot be written ({why}). Choose another place.", path=path, why=error.strerror)
            ) from error
