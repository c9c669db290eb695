"""The inbox, and the list of routines."""

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.core import formatting
from desktop_agent.routines import Arrival, FileSelection, FilingPlan, Routine, Run
from desktop_agent.routines.plan import describe_step
from desktop_agent.routines.routine import Recipe
from desktop_agent.ui.forms import Group
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.routines import routine_labels
from desktop_agent.ui.routines.controls import build_scroll_area
from desktop_agent.ui.routines.rules_dialog import edit_filing_rules
from desktop_agent.ui.routines.service import RoutineService
from desktop_agent.ui.widgets import (
    Glyph,
    Part,
    button,
    column,
    exec_dialog,
    frame,
    icon_button,
    label,
    pick_path,
    replace_children,
    row,
    show_popup_menu,
)

_MAX_INBOX_ROWS = 30  # runs of the inbox at a time


class RoutinesDialog(QDialog):
    def __init__(self, service: RoutineService, parent: QWidget) -> None:
        super().__init__(parent)
        self._service = service
        self._start = service.app_state.tasks.start
        self.setWindowTitle(tr("Routines"))
        self.resize(720, 540)
        self._sections = column(spacing=18)
        scroll = build_scroll_area(self._sections)
        top = row(
            label(tr("Routines"), "title", wrap=False),
            None,
            button(tr("Filing rules"), self._edit_filing_rules, "quiet"),
            button(tr("New filing routine"), self._create_filing_routine, "", "plus"),
            button(tr("New routine"), self._create_routine, "", "plus"),
        )
        note = label(
            tr("Routines run only while the app is open or in the tray. A missed one catches up once."), "small"
        )
        bottom = row(note, button(tr("Close"), self.reject))
        bottom.setStretch(0, 1)
        self.setLayout(column(top, scroll, bottom, margin=20, spacing=14))
        self._refresh_sections()

    async def browse(self) -> None:
        self._service.changed.connect(self._refresh_sections)
        try:
            await exec_dialog(self)
        finally:
            self._service.changed.disconnect(self._refresh_sections)

    def _refresh_sections(self) -> None:
        service = self._service
        inbox = [run for run in reversed(service.runs) if run.in_inbox]
        sections: list[QWidget] = [
            frame("problem", column(label(translate_message(text)), margin=12)) for text in service.problems
        ]
        if inbox:
            sections.append(
                Group(tr("Inbox ({count})", count=len(inbox)), *map(self._build_inbox_row, inbox[:_MAX_INBOX_ROWS]))
            )
        hint = tr("None yet. When a task has worked, choose “Save as routine” under it to have it done again.")
        lines = [self._build_routine_row(routine) for routine in service.routines] or [label(hint, "muted")]
        replace_children(self._sections, *[*sections, Group(tr("Your routines"), *lines)])

    def _build_inbox_row(self, run: Run) -> QWidget:
        service = self._service
        dismiss = tr("Discard") if run.state == "waiting" else tr("Dismiss")
        buttons = [button(dismiss, lambda: self._start(service.dismiss(run)), "quiet")]
        if run.state == "waiting":
            buttons.append(button(tr("Review"), lambda: self._start(service.review(run)), "primary"))
        elif run.state == "stopped":
            buttons += (
                [button(tr("Ask the model"), partial(service.run_again, run, use_model=True))] if run.replayed else []
            )
            buttons.append(button(tr("Run again"), partial(service.run_again, run)))
        icons = {"waiting": ("inbox", "accent"), "stopped": ("circle-alert", "caution")}
        details = [routine_labels.format_time(datetime.fromtimestamp(run.time)), *run.files[:2]]
        message = label(formatting.truncate_middle(formatting.escape_invisible(translate_message(run.message)), 2000))
        labels: list[Part] = [
            label(formatting.escape_to_one_line("  ·  ".join(details)), "small"),
            message,
            row(None, *buttons),
        ]
        return _build_row(Glyph(*icons.get(run.state, ("circle-check", "good")), 18), run.name, labels)

    def _build_routine_row(self, routine: Routine) -> QWidget:
        service = self._service
        last = next((run for run in service.runs if run.routine == routine.id), None)
        mode = tr("Saved steps") if routine.replays else tr("Asks the model")
        details = "  ·  ".join([routine_labels.describe_trigger(routine), Path(routine.workspace).name, mode])
        labels: list[Part] = [label(formatting.escape_to_one_line(details), "muted")]
        if routine.replays and routine.recipe:
            labels += [
                label(formatting.escape_to_one_line(translate_message(text, "plan")))
                for text in map(describe_step, routine.recipe.steps)
                if text
            ]
        manual_run = service.started.get(routine.id)
        if manual_run or (last and last.state == "running"):
            labels.append(label(tr("Running…"), "good"))
        elif last and not last.in_inbox:
            time = routine_labels.format_time(datetime.fromtimestamp(last.time))
            message = formatting.escape_invisible(translate_message(last.message))
            labels.append(label(f"{time}: {formatting.truncate_middle(message, 2000)}", "small"))
        start = (
            button(tr("Stop"), manual_run.cancel)
            if manual_run
            else button(tr("Run now"), lambda: self._start(self._run_routine(routine)), "", "play")
        )
        more = icon_button("ellipsis", tr("More for {name}", name=routine.name), lambda: self._show_menu(routine, more))
        return _build_row(Glyph("repeat", "muted", 18), routine.name, labels, start, more)

    def _show_menu(self, routine: Routine, anchor: QWidget) -> None:
        service = self._service
        start = self._start
        entries = [("pencil", tr("Edit…"), lambda: start(service.edit(routine)))]
        if routine.when:
            text = tr("Resume") if routine.paused else tr("Pause")
            entries.append(("clock", text, lambda: start(service.pause(routine, paused=not routine.paused))))
        if done := [run for run in service.runs if run.routine == routine.id and run.state == "done" and run.errand]:
            entries.append(("undo-2", tr("Undo its last changes"), lambda: start(service.undo(done[0]))))
        delete = ("trash-2", tr("Delete…"), lambda: start(service.remove(routine)))
        show_popup_menu(self, anchor.mapTo(self, anchor.rect().bottomLeft()), *entries, None, delete)

    def _create_routine(self) -> None:
        if chat := self._service.app_state.chat:
            self._start(self._service.edit(Routine("", "", str(chat.agent.workspace), folders=chat.agent.folders)))

    def _create_filing_routine(self) -> None:
        if chat := self._service.app_state.chat:
            task = tr("File the new documents by their content")
            recipe = Recipe(task, (FilingPlan("move", FileSelection(is_shallow=True)).to_step(),))
            routine = Routine("", task, str(chat.agent.workspace), Arrival(), recipe=recipe, folders=chat.agent.folders)
            self._start(self._service.edit(routine))

    def _edit_filing_rules(self) -> None:
        if chat := self._service.app_state.chat:
            self._start(edit_filing_rules(chat.agent.workspace, self._service.app_state.tasks, self))

    async def _run_routine(self, routine: Routine) -> None:
        if not routine.takes_a_file:
            self._service.run(routine)
        elif path := await pick_path(self, tr("Choose the file for {name}", name=routine.name), is_directory=False):
            self._service.run(routine, [path])


def _build_row(glyph: Glyph, name: str, labels: list[Part], *controls: QWidget) -> QWidget:
    text = column(label(formatting.escape_to_one_line(name), "heading"), *labels, spacing=3)
    layout = row(glyph, text, *controls, spacing=10)
    widget = QWidget()
    layout.setStretch(1, 1)
    for control in (glyph, *controls):
        layout.setAlignment(control, Qt.AlignmentFlag.AlignTop)
    widget.setLayout(layout)
    return widget
