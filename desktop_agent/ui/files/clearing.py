"""Confirm and clear the undo store, for the history and preferences dialogs."""

import asyncio

from PySide6.QtWidgets import QWidget

from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.widgets import choose


async def clear_undo_data(app_state: AppState, parent: QWidget) -> None:
    text = tr(
        "Your files stay as they are, but no earlier task, in any folder, can be undone afterwards. "
        "Changes that still wait for your yes are discarded."
    )
    if await choose(parent, tr("Clear the undo data?"), text, tr("Clear")):
        await asyncio.to_thread(app_state.data.undo_store.clear)
        for chat in app_state.chats:
            await chat.refresh_receipts()
