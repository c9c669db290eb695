"""The approval dialog. Refuse is the default button, so Enter never approves."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDialog, QLineEdit, QPushButton, QWidget

from desktop_agent.core import formatting
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.ui.approval.change_rows import ChangeRows
from desktop_agent.ui.i18n import tr, tr_plural, translate_message
from desktop_agent.ui.lazy_import import import_in_thread
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import button, code_box, column, exec_dialog, label, row

if TYPE_CHECKING:
    from desktop_agent.ui.approval.review import Review

_POSTPONED = 2
_ACT_SIZE = QSize(560, 330)
_SHORT_REVIEW_SIZE = QSize(1040, 620)
_LONG_REVIEW_SIZE = QSize(1500, 950)
_SHORT_REVIEW_ROWS = 6
_MAX_TITLE_CHARS = 160


class ApprovalDialog(QDialog):
    """`earlier_rows` is the state of a draft that was refused with a correction. Its edits are applied again."""

    def __init__(
        self,
        request: Request,
        tasks: BackgroundTasks,
        parent: QWidget,
        earlier_rows: ChangeRows | None = None,
        *,
        accepts_correction: bool = True,
    ) -> None:
        super().__init__(parent)
        self._request = request
        self._tasks = tasks
        self._earlier_rows = earlier_rows
        self._accepts_correction = accepts_correction and not request.in_words
        self._shows_commands = False
        self.rows: ChangeRows | None = None
        self.review: Review | None = None
        self.setWindowTitle(tr("Your approval"))
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint, not request.act)
        self.title = label(variant="title")
        self.subtitle = label(variant="muted")
        self.reason = QLineEdit()
        self.reason.setAccessibleName(tr("What you want instead"))
        self.always = QCheckBox(tr("Allow such changes for this chat"))
        self.how = button(tr("Show how it was done"), self._toggle_commands, "link")
        self.later = button(tr("Decide later"), lambda: self.done(_POSTPONED), "quiet")
        self.refuse = button(tr("Refuse"), self.reject)
        is_destructive = bool(request.act) or any(c.after is None and not c.is_folder for c in request.changes)
        self.allow = button(tr("Allow"), self._allow, "danger" if is_destructive else "primary")
        self.reason.textChanged.connect(self._update_buttons)

    async def decide(self) -> Decision:
        """Build the body, show the dialog and wait for the user."""
        if self._request.act:
            self._lay_out(self._build_act(), _ACT_SIZE)
        else:
            review = await (self._build_record_review() if self._request.output_path else self._build_change_review())
            self.review = review
            review.changed.connect(self._update_buttons)
            await _yield_to_events()
            self._lay_out(
                review, _LONG_REVIEW_SIZE if review.get_counts()[1] > _SHORT_REVIEW_ROWS else _SHORT_REVIEW_SIZE
            )
        await _yield_to_events()
        result = await exec_dialog(self)
        if result == _POSTPONED:
            return Decision.postpone(self.review.build_decision() if self.review else None)
        if not result:
            return Decision.refuse(self.reason.text().strip())
        decision = self.review.build_decision() if self.review else Decision.allow()
        return replace(decision, for_chat=self.always.isChecked())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # One Escape too many after leaving a cell editor would discard every edit.
        if not (event.key() == Qt.Key.Key_Escape and self.review and self.review.has_edits):
            super().keyPressEvent(event)

    def _build_act(self) -> QWidget:
        request = self._request
        self.title.setText(translate_message(request.act or ""))
        self.subtitle.setText(tr("This has not happened yet."))
        grant = formatting.escape_to_one_line(request.standing)[:50].replace("&", "&&")
        self.always.setText(tr("Allow {what} for this chat", what=grant))
        self.reason.setPlaceholderText(tr("To refuse and have it try again, say what you want instead"))
        commands = formatting.escape_invisible("\n\n".join(request.commands))
        return label(translate_message(commands)) if request.in_words else code_box(commands)

    async def _build_change_review(self) -> Review:
        def prepare_rows() -> ChangeRows:
            rows = ChangeRows(self._request)
            if self._earlier_rows:
                rows.copy_edits(self._earlier_rows)
            return rows

        module = await import_in_thread("ui.approval.change_review")
        rows = self.rows = await asyncio.to_thread(prepare_rows)
        summary = rows.summary if len(rows.summary) <= _MAX_TITLE_CHARS else f"{rows.summary[:_MAX_TITLE_CHARS]}…"
        self.title.setText(tr("{changes}?", changes=summary))
        hints = [tr("Nothing has changed yet.")]
        if any(row.change.arrives for row in rows.rows):
            hints.append(tr("Double-click a name or a folder to change it, or drag rows to another group."))
        if len(rows.rows) > 1:
            hints.append(tr("Untick what you do not want."))
        self.subtitle.setText(" ".join(hints))
        table = module.ChangeTable(rows, self._tasks)
        await _yield_to_events()
        review: Review = module.ChangeReview(self._request, table, self._tasks)
        return review

    async def _build_record_review(self) -> Review:
        module = await import_in_thread("ui.approval.record_review")
        rows = await asyncio.to_thread(module.RecordRows, self._request.records)
        name = formatting.escape_to_one_line(self._request.output_path)
        self.title.setText(tr("Write these rows to {name}?", name=name))
        hints = [tr("Select a cell to see where its value comes from, and double-click to correct it.")]
        if rows.uncertain_count:
            hints.append(
                tr_plural(
                    "{count:,} uncertain row comes first.", "{count:,} uncertain rows come first.", rows.uncertain_count
                )
            )
        self.subtitle.setText(" ".join(hints))
        table = module.RecordTable(rows)
        await _yield_to_events()
        review: Review = module.RecordReview(self._request, table, self._tasks)
        return review

    def _lay_out(self, body: QWidget, size: QSize) -> None:
        request = self._request
        if self.review:
            self.reason.setPlaceholderText(tr("Or say what to change. The rest stays as it is."))
        body.setAccessibleName(tr("What will happen"))
        footer = row(self.always, self.how, None, self.later, self.refuse, self.allow)
        footer.insertSpacing(1, 10)
        layout = column(self.title, self.subtitle, body, self.reason, footer, margin=20, spacing=10)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)
        self.always.setAccessibleName(self.always.text())
        self.always.setVisible(bool(request.changes or request.standing))
        self.reason.setVisible(self._accepts_correction)
        self.later.setVisible(bool(request.changes))
        self.how.setVisible(bool(request.commands and request.changes))
        self.resize(size.boundedTo(self.screen().availableSize() * 0.92))
        self._update_buttons()
        self.refuse.setDefault(True)
        self.refuse.setFocus()

    def _allow(self) -> None:
        async def accept_if_valid(review: Review) -> None:
            if await review.validate():
                self.accept()

        if self.review:
            self._tasks.start(accept_if_valid(self.review), owner=self)
        else:
            self.accept()

    def _update_buttons(self) -> None:
        checked_count, row_count = self.review.get_counts() if self.review else (1, 1)
        has_correction = bool(self.reason.text().strip())
        partial_text = tr("Allow {some:,} of {all:,}", some=checked_count, all=row_count)
        _set_text(self.allow, partial_text if checked_count < row_count else tr("Allow"))
        _set_text(self.refuse, tr("Send the correction") if has_correction else tr("Refuse"))
        self.allow.setEnabled(checked_count > 0 and not has_correction and not (self.rows and self.rows.errors))

    def _toggle_commands(self) -> None:
        assert self.review
        self._shows_commands = not self._shows_commands
        if self._shows_commands:
            self.review.evidence.show_commands()
        else:
            self.review.show_current()


async def _yield_to_events() -> None:
    """Building the dialog in one step would stall the UI thread for over 50 ms."""
    await asyncio.sleep(0.005)


def _set_text(target: QPushButton, text: str) -> None:
    target.setText(text)
    target.setAccessibleName(text)
