"""The review of a draft's changes."""

import asyncio
from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QPushButton

from desktop_agent.api import browsing
from desktop_agent.core import formatting
from desktop_agent.core.decisions import Decision, Request, describe_doubts
from desktop_agent.ui.approval.change_rows import ChangeRow
from desktop_agent.ui.approval.change_table import ChangeTable, MenuEntry
from desktop_agent.ui.approval.review import Review
from desktop_agent.ui.i18n import tr, tr_plural, translate_message, translate_reason
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import button, icon_button, show_popup_menu

_VALIDATION_DELAY_SECONDS = 0.15
_MAX_EXISTING_DIRECTORIES = 300


class ChangeReview(Review):
    def __init__(self, request: Request, table: ChangeTable, tasks: BackgroundTasks) -> None:
        state = table.changes.state
        move_button = button(
            tr("Move to…"), lambda: _show_menu(move_button, table.build_move_entries), icon_name="folder"
        )
        edit_button = icon_button(
            "ellipsis", tr("More for the selected rows"), lambda: _show_menu(edit_button, table.build_edit_entries)
        )
        super().__init__(request, tasks, table, move_button, edit_button)
        self.table = table
        self.state = state
        self._request = request
        self._tasks = tasks
        self._validation_task: asyncio.Task[object] | None = None
        self._displayed: tuple[ChangeRow | None, str] | None = None
        if any(row.change.arrives for row in state.rows):
            tasks.start(self._load_directories(), owner=self)
        else:
            move_button.hide()
        self.filter.textChanged.connect(self._set_filter)
        table.selectionModel().currentChanged.connect(lambda: self._show_current_if_changed())
        table.changes.edited.connect(self._on_edited)
        if request.edits:
            self._on_edited()
        self.show_current()

    def get_counts(self) -> tuple[int, int]:
        return sum(row.is_checked for row in self.state.rows), len(self.state.rows)

    def build_decision(self) -> Decision:
        return self.state.build_decision()

    def show_current(self) -> None:
        self._displayed = None
        self._show_current_if_changed()

    async def validate(self) -> bool:
        decision = self.build_decision()
        errors = await asyncio.to_thread(self._request.validate, decision) if decision.destinations else {}
        self.state.errors = errors
        first_error = formatting.escape_to_one_line(translate_message(next(iter(errors.values()), "")))
        if len(errors) > 1:
            first_error = tr_plural(
                "{error} ({count:,} more row needs a change)",
                "{error} ({count:,} more rows need a change)",
                len(errors) - 1,
                error=first_error,
            )
        self.problem.setText(first_error)
        self.problem.setVisible(bool(errors))
        self.table.viewport().update()
        self.changed.emit()
        return not errors and decision == self.build_decision()

    def _set_filter(self, query: str) -> None:
        self.table.set_filter(query)
        self._show_current_if_changed()

    def _show_current_if_changed(self) -> None:
        row = self.table.current_row
        message = tr("Select a file to see it here.") if self.table.changes.lines else tr("No row matches the filter.")
        if (row, message) == self._displayed:
            return
        self._displayed = (row, message)
        if row is None:
            self.evidence.show_message(message)
        else:
            doubts = translate_reason(describe_doubts(row.record)) if row.record else ""
            self.evidence.show_change(row.change, row.record, f"{row.warning} {doubts}".strip())

    def _on_edited(self) -> None:
        async def validate_later() -> None:
            await asyncio.sleep(_VALIDATION_DELAY_SECONDS)
            await self.validate()

        self.has_edits = True
        if self._validation_task:
            self._validation_task.cancel()
        self._validation_task = self._tasks.start(validate_later(), owner=self)
        self.changed.emit()

    async def _load_directories(self) -> None:
        if root := self._request.locate(""):
            directories = await asyncio.to_thread(browsing.list_directories, root, _MAX_EXISTING_DIRECTORIES)
            self.table.existing_directories = directories


def _show_menu(anchor: QPushButton, build_entries: Callable[[], Sequence[MenuEntry]]) -> None:
    show_popup_menu(anchor, anchor.rect().bottomLeft(), *build_entries())
