"""The content of an empty chat: the next setup step, or suggested tasks."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtWidgets import QLabel, QPushButton, QScrollArea, QWidget

from desktop_agent.core import formatting
from desktop_agent.ui.chat.suggestions import suggest_tasks
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.lazy_import import import_in_thread
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.theme import app_icon
from desktop_agent.ui.widgets import Glyph, button, column, label, replace_children, row, tooltip

_ICON_SIZE = 52
_MAX_OPTIONS_WIDTH = 460
_MAX_NAME_WIDTH = 170
_MAX_RECENT_DIRECTORIES = 3
_MAX_OPTION_CHARS = 150


class Welcome(QScrollArea):
    def __init__(
        self,
        app_state: AppState,
        pick_directory: Callable[[], object],
        open_remedy: Callable[[str], object],
        set_request: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._app_state = app_state
        self._pick_directory = pick_directory
        self._open_remedy = open_remedy
        self._set_request = set_request
        self._displayed_state: object = None
        self._options_task: asyncio.Task[object] | None = None
        self._sample_task: asyncio.Task[object] | None = None
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(_ICON_SIZE, _ICON_SIZE))
        self.title = label(variant="hero")
        self.description = label(variant="muted")
        for part in (logo, self.title, self.description):
            part.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._options = column(spacing=6)
        self._options.setContentsMargins(0, 10, 0, 0)
        container = QWidget()
        container.setLayout(self._options)
        container.setMaximumWidth(_MAX_OPTIONS_WIDTH)
        options_row = row(None, container, None)
        options_row.setStretch(1, 100)
        page = QWidget()
        page.setObjectName("page")
        page.setLayout(column(None, logo, self.title, self.description, options_row, None, margin=12, spacing=10))
        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        app_state.status_changed.connect(self._refresh)
        app_state.chat_opened.connect(self._refresh)

    def _refresh(self) -> None:
        app_state = self._app_state
        chat = app_state.chat
        workspace = chat.agent.workspace if chat and chat.agent.config.workspace else None
        state = (app_state.model_error, workspace, chat and chat.id)  # an earlier chat may have changed the files
        if state == self._displayed_state:
            return
        self._displayed_state = state
        if self._options_task:
            self._options_task.cancel()
        if app_state.missing in ("ollama", "model"):
            self._show_content(
                tr("Welcome"),
                tr("First it needs a model, which does the thinking.\nOne on this computer keeps your files here."),
                button(tr("Set up a model…"), lambda: self._open_remedy("model"), "primary"),
                button(tr("Use a cloud model…"), lambda: self._open_remedy("key")),
            )
        elif app_state.model_error:
            self._show_content(
                tr("The model is not ready"),
                translate_message(app_state.model_error),
                button(tr("Try again"), app_state.refresh_status, "primary"),
                button(tr("Preferences…"), lambda: self._open_remedy(app_state.missing or "")),
            )
        else:
            self._show_workspace(workspace)

    def _show_workspace(self, workspace: Path | None) -> None:
        description = tr("I work on a draft, and ask before anything is lost.\nEvery change can be undone.")
        if workspace:
            name = formatting.escape_to_one_line(workspace.name or str(workspace))
            name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _MAX_NAME_WIDTH)
            self._show_content(tr("What shall I do in {name}?", name=name), description)
        else:
            self._show_content(tr("Where shall I work?"), description)
        show_options = self._show_suggestions(workspace) if workspace else self._show_directories()
        self._options_task = self._app_state.tasks.start(show_options, owner=self)

    def _show_content(self, title: str, description: str, *options: QWidget) -> None:
        self.title.setText(title)
        self.description.setText(description)
        replace_children(self._options, *options)

    async def _show_suggestions(self, workspace: Path) -> None:
        suggestions = await asyncio.to_thread(suggest_tasks, workspace)
        options = [_OptionButton(text, icon_name, partial(self._set_request, text)) for icon_name, text in suggestions]
        replace_children(self._options, *options, self._build_sample_button())

    async def _show_directories(self) -> None:
        from desktop_agent.ui.files import recent

        def open_directory(directory: str) -> None:
            self._app_state.tasks.start(self._app_state.new_chat(directory))

        options = [
            _OptionButton(
                formatting.escape_to_one_line(Path(directory).name), "folder", partial(open_directory, directory)
            )
            for directory in (await asyncio.to_thread(recent.list_suggested_directories))[:_MAX_RECENT_DIRECTORIES]
        ]
        browse_button = _OptionButton(tr("Choose a folder…"), "folder-open", self._pick_directory)
        replace_children(self._options, *options, browse_button, self._build_sample_button())

    def _build_sample_button(self) -> QWidget:
        sample_button = button(tr("Try it on a sample folder"), self._start_sample, "quiet", "folder-plus")
        sample_button.setToolTip(tooltip(tr("Makes a new folder of made-up bills and letters in your Documents.")))
        container = QWidget()
        container.setLayout(row(None, sample_button, None))
        return container

    def _start_sample(self) -> None:
        if not self._sample_task or self._sample_task.done():  # a double click creates one directory
            self._sample_task = self._app_state.tasks.start(self._open_sample())

    async def _open_sample(self) -> None:
        module = await import_in_thread("api.sample_workspace")
        directory = await asyncio.to_thread(
            module.create_sample_workspace, get_documents_directory(), tr("Sample folder")
        )
        await self._app_state.new_chat(directory)


def get_documents_directory() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))


class _OptionButton(QPushButton):
    """A button whose text wraps, since a suggestion may be wider than the pane."""

    def __init__(self, text: str, icon_name: str, action: Callable[[], object]) -> None:
        super().__init__()
        self.setProperty("variant", "offer")
        self.setAccessibleName(text)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        caption = label(text if len(text) <= _MAX_OPTION_CHARS else f"{text[:_MAX_OPTION_CHARS]}…")
        caption.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setLayout(row(Glyph(icon_name), caption, margin=10))
        size_policy = self.sizePolicy()
        size_policy.setVerticalPolicy(size_policy.Policy.Preferred)
        self.setSizePolicy(size_policy)
        self.clicked.connect(lambda: action())
