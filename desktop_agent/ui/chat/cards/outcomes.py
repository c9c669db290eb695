"""Cards for the outcome of a task: its receipt, a refusal, a notice or an error."""

from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, Receipt, get_visible_changes
from desktop_agent.ui.chat.attachments import Thumbnail, is_image
from desktop_agent.ui.chat.cards.base import Card, build_icon_row
from desktop_agent.ui.chat.text import Text
from desktop_agent.ui.i18n import get_catalog, tr, translate_message
from desktop_agent.ui.widgets import Elided, Glyph, Part, button, column, delete_widget, frame, label, row

_MAX_LISTED_CHANGES = 4
_MAX_LISTED_ACTS = 10
_MAX_ACT_CHARS = 200
_MAX_THUMBNAILS = 4
_MAX_SUMMARY_CHARS = 300


class ReceiptCard(Card):
    def build(self) -> None:
        self._displayed: tuple[Receipt, str, bool] | None = None
        self._body: QWidget | None = None
        self._layout.setContentsMargins(0, 4, 0, 2)

    def refresh(self) -> None:
        receipt = self.item.receipt
        assert receipt
        state = (receipt, self.item.text, self.item.is_incomplete)
        if state != self._displayed:
            self._displayed = state
            self._idle_only_buttons = []
            if self._body:
                delete_widget(self._body)
            self._body = self._build_body(receipt)
            self._layout.addWidget(self._body)
            self._body.show()
        super().refresh()

    def get_status_icon(self) -> tuple[str, str]:
        """Return an icon name and a colour name. Only a complete, applied task has a green tick."""
        receipt = self.item.receipt
        assert receipt
        if receipt.changes and not receipt.landed:
            return "clock", "caution"
        if receipt.undone:
            return "undo-2", "muted"
        if receipt.changes and self.item.text:  # the kept draft of a stopped task
            return "circle-check", "muted"
        return ("circle-alert", "caution") if self.item.is_incomplete else ("circle-check", "good")

    def _build_body(self, receipt: Receipt) -> QWidget:
        changes = get_visible_changes(receipt.changes)
        glyph = Glyph(*self.get_status_icon(), 18)
        parts: list[Part] = [
            row(glyph, label(formatting.format_headline(receipt, get_catalog()), "heading"), spacing=10)
        ]
        if len(changes) > 1:
            lines = [_describe_change(change, receipt) for change in changes[:_MAX_LISTED_CHANGES]]
            if len(changes) > len(lines):
                lines.append(tr("and {number:,} more", number=len(changes) - len(lines)))
            listing = column(*(Elided("muted", line) for line in lines), spacing=2)
            listing.setContentsMargins(28, 0, 0, 0)
            parts.append(listing)
        for act in receipt.outside[:_MAX_LISTED_ACTS]:
            summary = formatting.escape_to_one_line(translate_message(act, "plan"))
            parts.append(label(tr("Cannot be undone: {act}", act=summary[:_MAX_ACT_CHARS]), "caution"))
        if thumbnails := self._build_thumbnails(receipt):
            parts.append(row(*thumbnails, None))
        if changes:
            parts.append(row(*self._build_buttons(receipt), spacing=6))
        return frame("card", column(*parts, margin=14, spacing=10))

    def _build_thumbnails(self, receipt: Receipt) -> list[Part]:
        written = (c for c in receipt.standing if c.kind == "create" or c.rewrites) if receipt.landed else ()
        images = [c.path for c in written if c.after and c.after.kind == "file" and is_image(c.path)]
        paths = [self.context.resolve_path(path, receipt.folders) for path in images[:_MAX_THUMBNAILS]]
        height = 240 if len(paths) == 1 else 120
        return [Thumbnail(path, height, self.context.tasks, partial(self.context.open_file, path)) for path in paths]

    def _build_buttons(self, receipt: Receipt) -> list[Part]:
        chat = self.context.chat
        start = self.context.tasks.start
        buttons: list[Part] = []
        if not receipt.landed:
            keep_text = tr("Retry") if self.item.text == "blocked" else tr("Make these changes")
            buttons.append(button(keep_text, lambda: start(chat.apply_draft(receipt.id)), "primary"))
            buttons.append(button(tr("Discard"), lambda: start(chat.discard_draft(receipt.id))))
        elif receipt.standing:
            buttons.append(button(tr("Undo"), lambda: start(chat.undo(receipt.id)), icon_name="undo-2"))
        if receipt.undone:
            buttons.append(button(tr("Redo"), lambda: start(chat.redo(receipt.id)), icon_name="redo-2"))
        show_details = partial(self.context.callbacks.show_history, receipt.id)
        buttons += [button(tr("Details"), show_details, "quiet", "file-diff"), None]
        if receipt.landed:
            buttons += [self._build_retry_button(), self._build_routine_button()]
        return buttons


class RefusalCard(Card):
    def build(self) -> None:
        summary = translate_message(translate_message(self.item.text, "changes"), "plan")
        summary = formatting.escape_to_one_line(summary[:_MAX_SUMMARY_CHARS])
        text = label(tr("You refused: {summary}", summary=summary), "muted")
        self._layout.addWidget(frame("card", column(build_icon_row(Glyph("x", "danger", 18), text), margin=12)))


class NoticeCard(Card):
    def build(self) -> None:
        item = self.item
        is_error = item.kind == "error"
        message = formatting.escape_invisible(translate_message(item.text))
        if item.missing in ("ollama", "model"):
            message = tr("A model has to be set up first.")
        elif item.can_continue:
            message = tr("{message} Continue does not read the finished files again.", message=message)
        text = Text(tr("Problem") if is_error else tr("Notice"))
        text.show_text(message, rich=False)
        line = build_icon_row(
            Glyph("triangle-alert", "danger", 18) if is_error else Glyph("info", size_pixels=18), text
        )
        parts: list[Part] = [line]
        if is_error:
            parts.append(row(*self._build_error_buttons(), None, spacing=6))
        elif item.can_continue:
            line.addWidget(self._disable_while_running(button(tr("Continue"), self._resend, "primary", "play")))
        elif item.failed:
            line.addWidget(self._disable_while_running(button(tr("Try again"), self._resend, "link")))
        self._layout.addWidget(frame("problem" if is_error else "soft", column(*parts, margin=12, spacing=10)))

    def _build_error_buttons(self) -> list[Part]:
        missing = self.item.missing
        remedy_texts = {
            "key": tr("Check the key…"),
            "online": tr("Turn Offline off…"),
            "place": tr("Choose where commands run…"),
            None: tr("Models…"),
        }
        open_remedy = partial(self.context.callbacks.open_remedy, missing or "")
        remedy = button(remedy_texts.get(missing, tr("Set up…")), open_remedy, "primary" if missing else "")
        retry = self._disable_while_running(button(tr("Try again"), self._resend, icon_name="refresh-cw"))
        return [remedy, retry] if missing else [retry, remedy]


def _describe_change(change: Change, receipt: Receipt) -> str:
    line = formatting.describe_change(change, get_catalog(), past=receipt.landed)
    return tr("{change} (undone)", change=line) if change in receipt.undone else line
