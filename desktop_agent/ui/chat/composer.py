"""The message editor, with the run status and the queued messages above it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QSizePolicy, QWidget

from desktop_agent.ui.chat.attachments import build_chip, build_overflow_label
from desktop_agent.ui.chat.editor import Editor
from desktop_agent.ui.chat.mentions import Mentions
from desktop_agent.ui.chat.picker import ModelPicker
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state import pasted
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.theme import icon
from desktop_agent.ui.widgets import (
    Elided,
    Glyph,
    Spinner,
    column,
    frame,
    icon_button,
    pick_paths,
    replace_children,
    row,
    set_variant,
)

_MAX_ATTACHMENTS = 500
_MAX_CHIPS = 3
_TIMER_DELAY_SECONDS = 3


class Composer(QWidget):
    def __init__(self, app_state: AppState, open_remedy: Callable[[str], object]) -> None:
        super().__init__()
        self._app_state = app_state
        self._tasks = app_state.tasks
        self._chat: Chat | None = None
        self.attachments: list[str] = []
        self.typed_at = 0.0
        self._is_restoring = False
        self.editor = Editor(tr("Message"))
        self.editor.setPlaceholderText(tr("Describe a task. @ picks a file."))
        self.editor.mime_data_handler = self.attach_mime_data
        self.mentions = Mentions(self.editor, app_state.tasks, lambda path: self.attach([path]))
        self.picker = ModelPicker(app_state, open_remedy)
        self.send_button = icon_button("arrow-up", tr("Send"), self._send)
        self.stop_button = icon_button("stop", tr("Stop"), self._stop)
        self.send_button.setIcon(icon("arrow-up", "on_solid"))
        self.stop_button.setIcon(icon("stop", "text"))
        set_variant(self.send_button, "send")
        set_variant(self.stop_button, "round")
        self.spinner = Spinner()
        self.status = Elided("muted")
        self.status.setAccessibleName(tr("What it is doing"))
        self._chips = row(spacing=6)
        self._queued = column(spacing=4)
        attach_button = icon_button("paperclip", tr("Attach files"), self.pick_files)
        tools = row(attach_button, self.picker, None, self.stop_button, self.send_button, spacing=4)
        editor_frame = frame("composer", column(self.mentions, self._chips, self.editor, tools, margin=8, spacing=4))
        status_row = row(self.spinner, self.status, None)
        status_row.setContentsMargins(12, 0, 12, 0)
        self.setLayout(column(self._queued, status_row, editor_frame, spacing=5))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._status_timer = QTimer(self, interval=1000)
        self._status_timer.timeout.connect(self._show_status)
        self.editor.submitted.connect(self._send)
        self.editor.escaped.connect(self._stop)
        self.editor.textChanged.connect(self._on_typed)
        self._show_state()

    def show_chat(self, chat: Chat) -> None:
        initial_text = "" if self._chat else self.editor.toPlainText()  # typed while the first chat was opening
        if self._chat:
            self._chat.state_changed.disconnect(self._show_state)
            self._chat.unsent_changed.disconnect(self._restore_unsent)
        self._chat = chat
        self.mentions.workspace = chat.agent.workspace
        chat.state_changed.connect(self._show_state)
        chat.unsent_changed.connect(self._restore_unsent)
        self._restore_unsent()
        if initial_text:
            self.editor.insertPlainText(initial_text)

    def attach_mime_data(self, data: QMimeData) -> bool:
        """Attach dropped or pasted files or an image, and return whether `data` was used."""
        if paths := [url.toLocalFile() for url in data.urls() if url.isLocalFile()]:
            self.attach(paths)
            return True
        # Spreadsheets add an image to copied cells, and browsers add a URL as text to a copied image.
        if data.hasImage() and (data.hasUrls() or not data.text().strip()):
            self._tasks.start(self._attach_image(QImage(data.imageData())), owner=self)
            return True
        return False

    def attach(self, paths: Sequence[str]) -> None:
        combined_paths = list(dict.fromkeys([*self.attachments, *paths]))
        if len(combined_paths) > _MAX_ATTACHMENTS:
            self._app_state.notice_posted.emit(
                tr("A message can have {most} attachments. Attach their folder instead.", most=_MAX_ATTACHMENTS)
            )
        else:
            self._set_attachments(combined_paths)

    def pick_files(self) -> None:
        async def pick() -> None:
            self.attach(await pick_paths(self, tr("Attach files"), "ExistingFiles", str(self.mentions.workspace or "")))

        self._tasks.start(pick())

    async def _attach_image(self, image: QImage) -> None:
        self.attach([await asyncio.to_thread(pasted.save_image, image)])

    def _detach(self, paths: Sequence[str]) -> None:
        self._set_attachments([path for path in self.attachments if path not in paths])
        self._tasks.start(asyncio.to_thread(pasted.delete_staged, paths))

    def _set_attachments(self, paths: list[str]) -> None:
        self.attachments = paths
        overflow_paths = paths[_MAX_CHIPS:]
        chips = [
            build_chip(Path(path).name, tr("Remove {path}", path=path), "x", partial(self._detach, [path]))
            for path in paths[:_MAX_CHIPS]
        ]
        if overflow_paths:
            names = ", ".join(Path(path).name for path in overflow_paths[:30])
            overflow_text = tr("+{number:,} more", number=len(overflow_paths))
            chips.append(
                build_chip(overflow_text, tr("Remove {path}", path=names), "x", partial(self._detach, overflow_paths))
            )
        replace_children(self._chips, *([*chips, None] if chips else []))
        self._on_typed()
        self.editor.setFocus()

    def _restore_unsent(self) -> None:
        assert self._chat
        self._is_restoring = True
        self.editor.show_text(self._chat.unsent.content)
        self._set_attachments(list(self._chat.unsent.attachments))
        self._is_restoring = False
        self._show_state()

    def _on_typed(self) -> None:
        text = self.editor.toPlainText()
        self.send_button.setEnabled(bool(self._chat and text.strip()))
        if self._chat and not self._is_restoring:
            self.typed_at = time.monotonic()
            self._chat.set_unsent(text, self.attachments)
            self._chat.warm_model()

    def _send(self) -> None:
        if self._chat and self.send_button.isEnabled():
            self.typed_at = 0
            self._chat.send_unsent()

    def _stop(self) -> None:
        if self._chat:
            self._chat.stop()

    def _show_state(self) -> None:
        chat = self._chat
        running = bool(chat and chat.running)
        self.stop_button.setVisible(running)
        self.spinner.setVisible(running)
        self.send_button.setEnabled(bool(chat and self.editor.toPlainText().strip()))
        if running:
            self._status_timer.start()
        else:
            self._status_timer.stop()
        self._show_status()
        lines = []
        for message in chat.queue[:_MAX_CHIPS] if chat else ():
            assert chat
            remove_button = icon_button("x", tr("Take this message back"), partial(chat.unqueue_messages, [message]))
            text = Elided("muted", tr("Next: {message}", message=" ".join(message.content[:200].split())))
            lines.append(frame("soft", line := row(Glyph("clock", size_pixels=14), text, None, remove_button)))
            line.setContentsMargins(12, 2, 4, 2)
        replace_children(
            self._queued,
            *lines,
            *build_overflow_label([message.content[:40] for message in chat.queue[_MAX_CHIPS:]] if chat else []),
        )

    def _show_status(self) -> None:
        chat = self._chat
        text = ""
        if chat and chat.running:
            minutes, seconds = divmod(int(time.monotonic() - chat.started_at), 60)
            text = f"{chat.status}…"
            if minutes or seconds >= _TIMER_DELAY_SECONDS:
                text += f"  {minutes}:{seconds:02}"
        self.status.setText(text)
