"""The confirmation level, the session grants and the directories that are shared with cloud providers."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from desktop_agent import config
from desktop_agent.core import formatting
from desktop_agent.ui.forms import Group, Options, set_status_text, setting, status_label
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import Part, button, choose, label


class ApprovalsPage(Page):
    def build(self) -> list[Part]:
        levels = {
            True: (
                tr("Ask before anything is lost (recommended)"),
                tr("Once for each task that edits, moves or deletes files, and before what Undo cannot take back."),
            ),
            "always": (tr("Also ask before every command"), tr("You see each command and script before it runs.")),
            False: (
                tr("Do not ask"),
                tr("Changes are made at once. Undo still works, and you are still asked about the riskiest ones."),
            ),
        }
        self.level = Options(levels, lambda level: self.start(self._set_level(level=level)))
        self.note = status_label()
        self.level.show_value(self.settings.confirm)
        self.standing = Group(tr("Allowed in chats, until the app closes"))
        self.shared = Group(tr("Folders that may go to the cloud"))
        return [Group(tr("When to ask"), self.level, self.note), self.standing, self.shared]

    async def refresh(self) -> None:
        chats = self.app_state.session_grants | {chat.id: chat.agent.standing for chat in self.app_state.chats}
        lines = [
            _build_grant_row(_describe_grant(name), self._describe_chat(session), partial(self._revoke, allowed, name))
            for session, allowed in chats.items()
            for name in sorted(allowed)
        ]
        empty_text = tr("Nothing. What you allow for the rest of a chat is listed here.")
        self.standing.show_lines(*lines or [label(empty_text, "muted")])
        settings = await asyncio.to_thread(config.read_settings)
        lines = [
            _build_grant_row(
                directory, tr("Goes to {name}", name=provider), partial(self._unshare, provider, directory)
            )
            for provider, directories in settings.shared_folders.items()
            for directory in directories
        ]
        self.shared.show_lines(*lines or [label(tr("None. You are asked before the first one does."), "muted")])
        variable_value = await asyncio.to_thread(config.get_variable, "DESKTOP_AGENT_CONFIRM")
        if variable_value or self.app_state.cli_config.confirm is not None:
            self.level.show_value((await asyncio.to_thread(self.app_state.cli_config.resolve_defaults)).confirm)
            self.level.setEnabled(False)
            set_status_text(
                self.note, tr("This was set when the app started, by an option or by DESKTOP_AGENT_CONFIRM."), "caution"
            )

    async def _set_level(self, *, level: bool | str) -> None:
        previous_level = self.settings.confirm
        text = tr(
            "Files will be edited, moved and deleted without a question. Web pages will be opened and the clipboard "
            "read too, which Undo cannot take back."
        )
        if (
            level is False
            and previous_level is not False
            and not await choose(self, tr("Stop asking?"), text, tr("Stop asking"))
        ):
            self.level.show_value(previous_level)
        else:
            self.save(confirm=level)

    def _describe_chat(self, session: str) -> str:
        saved = self.app_state.get_session(session)
        return tr("In the chat “{title}”", title=saved.title) if saved else tr("In a new chat")

    def _revoke(self, allowed: set[str], name: str) -> None:
        allowed.discard(name)
        self.start(self.refresh())

    def _unshare(self, provider: str, directory: str) -> None:
        def remove_directory(shared: dict[str, Any]) -> dict[str, Any]:
            return shared | {provider: [other for other in shared.get(provider, []) if other != directory]}

        async def unshare() -> str:
            await asyncio.to_thread(config.update_setting, "shared_folders", remove_directory)
            return ""

        self.apply_change(self.note, unshare(), lambda: self.start(self.refresh()))


def _build_grant_row(title: str, description: str, revoke: Callable[[], object]) -> QWidget:
    return setting(
        formatting.escape_to_one_line(title),
        formatting.escape_to_one_line(description),
        button(tr("Ask again"), revoke),
    )


def _describe_grant(name: str) -> str:
    kinds = {
        "create": tr("Create many files"),
        "edit": tr("Edit files"),
        "move": tr("Move and rename files"),
        "delete": tr("Delete files"),
    }
    return kinds.get(name) or tr("Use {name}", name=name)
