"""Cards for what the user wrote and what the model answered."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QHBoxLayout, QWidget

from desktop_agent.core import formatting
from desktop_agent.core.events import FinalAnswerEvent
from desktop_agent.ui.chat.attachments import Thumbnail, build_chip, build_file_chips, build_overflow_label, is_image
from desktop_agent.ui.chat.cards.base import Card, build_icon_row
from desktop_agent.ui.chat.cards.citations import CitationButton
from desktop_agent.ui.chat.editor import Editor
from desktop_agent.ui.chat.text import Reply, Text
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.widgets import (
    Glyph,
    Part,
    button,
    column,
    copy_button,
    delete_widget,
    frame,
    icon_button,
    label,
    replace_children,
    row,
)

_MAX_MESSAGE_CHARS = 5000
_MAX_BUBBLE_WIDTH = 520
_MAX_THUMBNAILS = 3
_MAX_CHOICES = 8
_MAX_LINKS = 3
_FOLDED_CITATIONS = 3
_MAX_CITATIONS = 60


class RequestCard(Card):
    def build(self) -> None:
        item = self.item
        bubble = _build_bubble(tr("Your message"), item.text)
        edit_button = icon_button("pencil", tr("Edit and send again"), lambda: self._set_edited_text(item.text))
        copy = copy_button(tr("Copy your message"), lambda: item.text)
        tools = row(None, copy, self._disable_while_running(edit_button), spacing=0)
        self._message_view = QWidget()
        self._editor_frame: QWidget | None = None
        self._message_view.setLayout(column(*self._build_attachments(), bubble, tools, spacing=3))
        self._layout.addWidget(self._message_view)

    def refresh(self) -> None:
        super().refresh()
        if self.item.edited_text is not None and not self._editor_frame:
            self._editor_frame = self._build_editor(self.item.edited_text)
        elif self.item.edited_text is None and self._editor_frame:
            delete_widget(self._editor_frame)
            self._editor_frame = None
        self._message_view.setVisible(not self._editor_frame)
        self.bottom_margin = Card.bottom_margin if self._editor_frame else 2

    def _build_attachments(self) -> list[Part]:
        open_file = self.context.open_file
        images = [path for path in self.item.attachments if is_image(path)][:_MAX_THUMBNAILS]
        other_paths = [path for path in self.item.attachments if path not in images]
        thumbnails = [Thumbnail(Path(path), 110, self.context.tasks, partial(open_file, path)) for path in images]
        return [
            row(None, *parts, spacing=6) for parts in (thumbnails, build_file_chips(other_paths, open_file)) if parts
        ]

    def _set_edited_text(self, text: str | None) -> None:
        self.item.edited_text = text
        self._notify_changed()

    def _build_editor(self, text: str) -> QWidget:
        def send() -> None:
            if edited_text := editor.toPlainText().strip():
                self.context.chat.resend(self.item, edited_text)

        cancel = partial(self._set_edited_text, None)
        editor = Editor(tr("Your edited message"))
        editor.show_text(text)
        editor.textChanged.connect(lambda: setattr(self.item, "edited_text", editor.toPlainText()))
        editor.submitted.connect(send)
        editor.escaped.connect(cancel)
        buttons = row(None, button(tr("Cancel"), cancel), button(tr("Send again"), send, "primary"))
        editor_frame = frame("composer", column(editor, buttons, margin=10))
        self._layout.addWidget(editor_frame)
        editor_frame.show()
        editor.setFocus()
        return editor_frame


class CorrectionCard(Card):
    """The instruction that the user gave when refusing a draft."""

    def build(self) -> None:
        self._layout.addLayout(_build_bubble(tr("Your correction"), self.item.text))


class ReplyCard(Card):
    def build(self) -> None:
        self.reply = Reply(self.context.tasks)
        self._layout.addWidget(self.reply)
        if not (answer := self.item.answer):
            return
        self._answer_text = translate_message(self.item.text)
        if not self._answer_text:
            self.reply.hide()
        for choice in answer.choices[:_MAX_CHOICES]:
            option = button(formatting.escape_to_one_line(choice)[:60], partial(self.context.chat.send, choice))
            self._layout.addLayout(row(self._disable_while_running(option), None))
        if answer.doubts:
            warning = Text(tr("Please check this: a part is uncertain or was left undone."))
            warning.show_text(formatting.escape_invisible(_translate_doubts(answer)), rich=False)
            warning_row = build_icon_row(Glyph("triangle-alert", "caution", 18), warning)
            self._layout.addWidget(frame("soft", column(warning_row, margin=12)))
        self._citations = column(spacing=4)
        self._layout.addLayout(self._citations)
        self._show_citations(answer)
        self._add_sources(answer)
        copy = copy_button(tr("Copy the answer"), lambda: f"{self._answer_text}\n\n{_translate_doubts(answer)}".strip())
        retry = self._build_retry_button()
        self._routine_button = self._build_routine_button()
        note = label(tr("No files changed") if self.item.changed_no_files else "", "small", wrap=False)
        note.setIndent(8)
        self._layout.addLayout(row(copy, retry, note, None, self._routine_button, spacing=0))

    def refresh(self) -> None:
        super().refresh()
        self.reply.show_markdown(self._answer_text if self.item.answer else self.item.text)
        if self.item.answer:  # a task without a receipt has no id, so only the last one can be saved
            self._routine_button.setVisible(self.item.changed_no_files and self.context.chat.items[-1] is self.item)

    def _show_citations(self, answer: FinalAnswerEvent) -> None:
        def unfold() -> None:
            self.item.is_expanded = True
            self._show_citations(answer)
            self._notify_changed()

        citations = list(dict.fromkeys(answer.citations))[:_MAX_CITATIONS]
        visible = citations if self.item.is_expanded else citations[:_FOLDED_CITATIONS]
        parts: list[Part] = [CitationButton(item, partial(self.context.view_citation, item)) for item in visible]
        if hidden_count := len(citations) - len(visible):
            parts.append(button(tr("Show {number:,} more", number=hidden_count), unfold, "link"))
        replace_children(self._citations, *parts)

    def _add_sources(self, answer: FinalAnswerEvent) -> None:
        cited_paths = {citation.path for citation in answer.citations}
        mounts = self.context.chat.agent.folders
        paths = [str(self.context.resolve_path(path, mounts)) for path in answer.sources if path not in cited_paths]
        links = [
            build_chip(QUrl(link).host(), link, "globe", partial(QDesktopServices.openUrl, QUrl(link)))
            for link in answer.links[:_MAX_LINKS]
        ]
        files = build_file_chips(paths, self.context.view_file)
        for chips in filter(None, (files, [*links, *build_overflow_label(answer.links[_MAX_LINKS:])])):
            caption = label(tr("Also read") if cited_paths else tr("From"), "small", wrap=False)
            self._layout.addLayout(row(caption, *chips, None, spacing=6))


def _translate_doubts(answer: FinalAnswerEvent) -> str:
    return "\n".join(map(translate_message, answer.doubts))


def _build_bubble(accessible_name: str, message: str) -> QHBoxLayout:
    message = formatting.truncate_middle(formatting.escape_invisible(message), _MAX_MESSAGE_CHARS)
    text = Text(accessible_name)
    text.show_text(message, rich=False)
    text_width = max(map(text.fontMetrics().horizontalAdvance, message.expandtabs(24).splitlines() or [""]))
    text.setMaximumWidth(min(text_width + 4, _MAX_BUBBLE_WIDTH))
    bubble_layout = column(text)
    bubble_layout.setContentsMargins(14, 9, 14, 9)
    bubble = frame("request", bubble_layout)
    bubble.setMaximumWidth(text.maximumWidth() + 28)
    layout = row(None, bubble)
    layout.setStretch(1, 8)
    return layout
