"""The application's view model: its chats, the workspace and the model."""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from desktop_agent import api, config
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import AgentError, DamagedError, Missing, SetupError
from desktop_agent.core.events import TerminalEvent
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.chat import Chat, ChatServices, Choose, Confirm
from desktop_agent.ui.state.status_items import StatusItem, build_status_items
from desktop_agent.ui.state.tasks import BackgroundTasks


class AppState(QObject):
    """`given` holds the command-line options. `config` is `given` resolved against the settings."""

    chat_opened = Signal()
    sessions_changed = Signal()
    activity_changed = Signal()  # of any chat
    status_changed = Signal()
    task_ended = Signal(object, object)  # the chat, and its TerminalEvent or None
    notice_posted = Signal(str)

    def __init__(self, given: config.Config, tasks: BackgroundTasks, confirm: Confirm, choose: Choose) -> None:
        super().__init__()
        self.cli_config = self.config = given
        self.tasks = tasks
        self._confirm = confirm
        self._ask_choice = choose
        self.chat: Chat | None = None
        self.chats: list[Chat] = []  # the visible chat and the running ones
        self.unread_chat_ids: set[str] = set()
        self.sessions: list[api.Session] = []
        self.settings = config.Settings()
        self.capabilities: ModelCapabilities | None = None
        self.model_error = ""  # why there is no model
        self.missing: Missing | None = None
        self.status_items: list[StatusItem] = []
        self.session_grants: dict[str, set[str]] = {}  # session grants by chat id, kept while a chat is closed
        self._open_lock = asyncio.Lock()
        self._list_lock = asyncio.Lock()
        self._check_task: asyncio.Task[object] | None = None

    @property
    def session(self) -> api.Session | None:
        """The stored record of the visible chat."""
        return self.get_session(self.chat.id) if self.chat else None

    def get_session(self, session: str) -> api.Session | None:
        return next((saved for saved in self.sessions if saved.id == session), None)

    async def start(self) -> None:
        """Reopen the last chat, unless another workspace was given."""
        self.settings = await self._read_settings()
        self.config = await asyncio.to_thread(self.cli_config.resolve_defaults)
        self.data = await asyncio.to_thread(api.Data)
        try:
            await self._restore_last_chat()
        except DamagedError:
            text = tr(
                "Your own files are not affected. Restore {file} from a backup, or start afresh: "
                "the old chats and their undo data are then set aside, and not deleted.",
                file=self.data.folder / "chats.sqlite",
            )
            if not await self._ask_choice(tr("The saved chats are damaged"), text, tr("Start afresh")):
                return
            backup_path = await asyncio.to_thread(self.data.set_aside)
            self.notice_posted.emit(tr("The old chats and their undo data are in {kept}.", kept=backup_path))
            await self._restore_last_chat()
        self.tasks.start(asyncio.to_thread(self.data.undo_store.remove_orphaned_blobs))

    async def close(self) -> None:
        for chat in self.chats:
            await chat.close()

    async def new_chat(self, directory: str | Path | None = None) -> None:
        await self._show_chat(None, directory or (self.chat.agent.config.workspace if self.chat else None))

    async def open_chat(self, session: str) -> None:
        if not (saved := await asyncio.to_thread(self.data.sessions.get, session)):
            return await self.list_sessions()
        exists = await asyncio.to_thread(Path(saved.workspace).is_dir)
        if exists or self._find_open_chat(session) or not self.chat:
            return await self._show_chat(session, saved.workspace)
        missing_directory = saved.workspace
        current_directory = self.chat.agent.workspace
        self.notice_posted.emit(
            tr(
                "This chat's folder, {gone}, is gone. It now uses {here}.",
                gone=missing_directory,
                here=current_directory,
            )
        )
        return await self._show_chat(session, current_directory)

    async def rename_chat(self, session: str, title: str) -> None:
        await asyncio.to_thread(self.data.rename_chat, session, title)
        await self.list_sessions()

    async def delete_chat(self, session: str) -> None:
        if chat := self._find_open_chat(session):
            await chat.stop_and_wait()
        if chat and chat is self.chat:
            await self.new_chat()
        await asyncio.to_thread(self.data.delete_chat, session)
        await self.list_sessions()

    async def choose_model(self, name: str) -> None:
        """Use the model `name`, which includes its provider prefix, for later messages."""
        self.cli_config = replace(self.cli_config, model=name)
        self.status_items = []  # they describe the previous model
        self.status_changed.emit()
        self.reload_settings()
        await asyncio.to_thread(config.save_settings, model=name)
        if not await asyncio.to_thread(config.get_variable, "DESKTOP_AGENT_MODEL") and self.cli_config.model == name:
            self.cli_config = replace(self.cli_config, model=None)  # the saved setting now has this value

    def reload_settings(self) -> None:
        for chat in self.chats:
            chat.has_stale_config = True
        self.refresh_status()

    async def list_sessions(self) -> None:
        async with self._list_lock:
            self.sessions = await asyncio.to_thread(self.data.sessions.all)
            self.sessions_changed.emit()

    def refresh_status(self) -> None:
        """Detect the model and the sandbox of the visible chat."""
        if self._check_task:
            self._check_task.cancel()
        if self.chat:
            self._check_task = self.tasks.start(self._detect_status(self.chat))

    async def _restore_last_chat(self) -> None:
        for directory in await asyncio.to_thread(self.data.recover):
            self.notice_posted.emit(
                tr("The app was closed while changing {folder}. The folder is back as it was before.", folder=directory)
            )
        if ignored_names := await asyncio.to_thread(config.get_withheld_dotenv):
            names = ", ".join(ignored_names)
            file = config.get_dotenv_path()
            self.notice_posted.emit(
                tr("{names} in {file} is ignored until you agree to it in a terminal.", names=names, file=file)
            )
        last_session = await asyncio.to_thread(self.data.sessions.get, self.settings.last_session)
        requested_workspace = self.config.workspace and await asyncio.to_thread(_resolve_path, self.config.workspace)
        try:
            if last_session and requested_workspace in (None, "", last_session.workspace):
                await self._show_chat(last_session.id, last_session.workspace)
            else:
                await self._show_chat(None, self.config.workspace or self.settings.last_workspace)
        except DamagedError:
            raise
        except SetupError as error:
            self.notice_posted.emit(str(error))
            await self._show_chat(None, None)
        self.tasks.start(self.list_sessions())

    async def _detect_status(self, chat: Chat) -> None:
        self.settings, self.config = await asyncio.to_thread(
            lambda: (config.read_settings(), self.cli_config.resolve_defaults())
        )
        try:
            await chat.apply_settings()
            self.capabilities = await chat.agent.prepare()
            self.model_error = ""
            self.missing = None
        except AgentError as error:
            self.capabilities = None
            self.model_error = str(error)
            self.missing = error.missing if isinstance(error, SetupError) else None
        self.status_items = await asyncio.to_thread(build_status_items, chat.agent, self.capabilities)
        self.status_changed.emit()

    def _find_open_chat(self, session: str | None) -> Chat | None:
        return next((chat for chat in self.chats if chat.id == session), None)

    async def _show_chat(self, session: str | None, directory: str | Path | None) -> None:
        async with self._open_lock:
            if self.chat:
                await self.chat.save_unsent()
            if not (chat := self._find_open_chat(session)):
                chat = Chat(
                    ChatServices(self.data, self.tasks, lambda: self.cli_config, self._ask_choice, self._confirm)
                )
                await chat.load(session, directory)
                chat.agent.standing = self.session_grants.pop(chat.id, chat.agent.standing)
                chat.state_changed.connect(self._on_progress)
                chat.task_ended.connect(self._on_ended)
                self.chats.append(chat)
            self.unread_chat_ids.discard(chat.id)
            if chat is not self.chat:
                self.chat = chat
                self.chat_opened.emit()
                self._close_idle_chats()
                self.refresh_status()
            last_workspace = str(chat.agent.workspace) if directory else None
            with contextlib.suppress(SetupError):  # on a full disk, chats can still be read
                await asyncio.to_thread(config.save_settings, last_session=chat.id, last_workspace=last_workspace)

    def _close_idle_chats(self) -> None:
        for chat in [
            chat for chat in self.chats if chat is not self.chat and not (chat.running or chat.awaits_approval)
        ]:
            self.chats.remove(chat)
            self.session_grants[chat.id] = chat.agent.standing
            self.tasks.start(await_shielded(chat.close()))

    def _on_progress(self) -> None:
        self.activity_changed.emit()
        if any(chat.running and not self.get_session(chat.id) for chat in self.chats) and not self._list_lock.locked():
            self.tasks.start(self.list_sessions())

    def _on_ended(self, chat: Chat, outcome: TerminalEvent | None) -> None:
        self.tasks.start(self.list_sessions())
        if chat is self.chat:
            self.refresh_status()
        else:
            self.unread_chat_ids.add(chat.id)
            self._close_idle_chats()
        self.task_ended.emit(chat, outcome)

    async def _read_settings(self) -> config.Settings:
        try:
            return await asyncio.to_thread(config.read_settings)
        except AgentError:
            backup_path = await asyncio.to_thread(config.repair_settings)
            text = tr(
                "Some settings could not be read. Check them in Preferences. The old file is {kept}.", kept=backup_path
            )
            self.notice_posted.emit(text)
            return await asyncio.to_thread(config.read_settings)


def _resolve_path(directory: str | Path) -> str:
    return str(Path(directory).expanduser().resolve())
