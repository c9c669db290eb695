"""Saving or changing one routine."""

import asyncio
from dataclasses import replace
from datetime import date
from posixpath import dirname, splitext

from PySide6.QtWidgets import QCheckBox, QDialog, QFormLayout, QLayout, QLineEdit, QPlainTextEdit, QWidget

from desktop_agent.core import formatting
from desktop_agent.routines import Arrival, Blank, FilingPlan, Routine, Routines
from desktop_agent.routines.plan import ORGANIZE_FILES
from desktop_agent.routines.routine import Recipe
from desktop_agent.ui.forms import DropDown, status_label
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.routines import routine_labels
from desktop_agent.ui.routines.controls import accept_or_show_error, build_scroll_area
from desktop_agent.ui.routines.plan_field import PlanField
from desktop_agent.ui.routines.trigger import TriggerField
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import button, code_box, column, exec_dialog, label, row

_PARAMETERS_HEIGHT = 130
_PLAN_HEIGHT = 290


class Editor(QDialog):
    def __init__(self, routine: Routine, library: Routines, tasks: BackgroundTasks, parent: QWidget) -> None:
        super().__init__(parent)
        self._routine = routine
        self._library = library
        self.setWindowTitle(tr("Routine"))
        self.name = QLineEdit(routine.name)
        self.task = QPlainTextEdit(routine.task)
        self.name.setCursorPosition(0)
        self.task.setFixedHeight(60)
        self.task.setTabChangesFocus(True)
        self.when = TriggerField(routine.when, tasks)
        self._parameter_fields = [_ParameterField(blank) for blank in routine.blanks]
        self._replay = QCheckBox(tr("Repeat the saved steps"))
        self._steps = routine.recipe.steps if routine.recipe else ()
        self.plan_fields = {
            index: PlanField(FilingPlan.from_step(step))
            for index, step in enumerate(self._steps)
            if step.tool == ORGANIZE_FILES
        }
        self._may_move = QCheckBox(tr("Move and rename files without asking"))
        self._replay.setChecked(not routine.use_model)
        self._may_move.setChecked(routine.may_move)
        self._explanation = label(variant="small")
        self._error_label = status_label()
        self._steps_button = button(tr("Show the steps"), lambda: tasks.start(self._show_steps()), "link")
        for control, name in ((self.name, tr("Name")), (self.task, tr("Request"))):
            control.setAccessibleName(name)
        form = QFormLayout(horizontalSpacing=16, verticalSpacing=12)
        form.addRow(tr("Name"), self.name)
        form.addRow(tr("Request"), column(self.task, label(tr("In {folder}", folder=routine.workspace), "small")))
        form.addRow(tr("When"), self.when)
        if self._parameter_fields:
            form.addRow(tr("Each time"), self._build_parameter_list())
        self._plan = self._build_plan_view()
        form.addRow(
            tr("How"), column(row(self._replay, None, self._steps_button), self._explanation, self._plan, spacing=4)
        )
        approval_hint = label(
            tr("Edits, deletions and uncertain files always wait in the inbox for your yes."), "small"
        )
        form.addRow(tr("Approval"), column(self._may_move, approval_hint, spacing=4))
        save = button(tr("Save"), lambda: tasks.start(self._save_routine()), "primary")
        note = label(tr("It runs only while the app is open or in the tray."), "small", wrap=False)
        buttons = row(note, None, button(tr("Cancel"), self.reject), save)
        layout = column(form, self._error_label, buttons, margin=20, spacing=14)
        layout.addStrut(600)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        save.setDefault(True)
        self.task.textChanged.connect(self._update_explanation)
        self._replay.toggled.connect(self._update_explanation)
        self.when.changed.connect(self._update_parameters)
        self._update_explanation()

    async def edit(self) -> bool:
        return bool(await exec_dialog(self))

    def _build_parameter_list(self) -> QWidget:
        scroll = build_scroll_area(*self._parameter_fields, spacing=6)
        scroll.setFixedHeight(
            min(sum(field.sizeHint().height() + 6 for field in self._parameter_fields), _PARAMETERS_HEIGHT)
        )
        return scroll

    def _build_plan_view(self) -> QWidget:
        parts = [
            self.plan_fields.get(index) or label(formatting.escape_to_one_line(step.description))
            for index, step in enumerate(self._steps)
            if index in self.plan_fields or step.description
        ]
        if self.plan_fields:
            scroll = build_scroll_area(*parts)
            scroll.setFixedHeight(_PLAN_HEIGHT)
            return scroll
        view = QWidget()
        view.setLayout(column(*parts))
        return view

    def _build_recipe(self) -> Recipe | None:
        """Raise `SetupError` if a plan is incomplete. A hidden plan is kept as it was saved."""
        recipe = self._routine.recipe
        if recipe is None or not self._build_routine().replays:
            return recipe
        edited_steps = {index: field.build_plan().to_step() for index, field in self.plan_fields.items()}
        return replace(recipe, steps=tuple(edited_steps.get(index, step) for index, step in enumerate(self._steps)))

    def _build_routine(self) -> Routine:
        return replace(
            self._routine,
            name=self.name.text(),
            task=self.task.toPlainText() if self.task.document().isModified() else self._routine.task,
            when=self.when.value,
            blanks=tuple(field.value for field in self._parameter_fields),
            use_model=not self._replay.isChecked(),
            may_move=self._may_move.isChecked(),
        )

    def _update_explanation(self) -> None:
        routine = self._build_routine()
        can_replay = replace(routine, use_model=False).replays
        self._replay.setVisible(can_replay)
        self._steps_button.setVisible(can_replay and len(self.plan_fields) < len(self._steps))
        self._plan.setVisible(routine.replays)
        if routine.replays and len(self.plan_fields) == len(self._steps):
            self._explanation.setText(tr("The plan is the same each time. Your filing rules come before the model."))
        elif routine.replays:
            self._explanation.setText(tr("It is quick, does the same each time, and stops if your files change shape."))
        else:
            self._explanation.setText(
                f"{tr('The model is asked each time.')} {formatting.escape_invisible(routine.why_model)}"
            )

    def _update_parameters(self) -> None:
        """With an arrival trigger, the new file replaces the task's input file."""
        if isinstance(self.when.value, Arrival):
            for field, blank in zip(self._parameter_fields, self._build_routine().for_each_file().blanks, strict=True):
                if blank.means == "the new file":
                    field.means.setCurrentIndex(field.means.findData(blank.means))
                    self.when.suggest(dirname(blank.was), splitext(blank.was)[1])

    async def _show_steps(self) -> None:
        assert self._routine.recipe
        dialog = QDialog(self)
        steps = code_box(formatting.escape_invisible("\n\n".join(s.text for s in self._routine.recipe.steps)))
        dialog.setWindowTitle(tr("Saved steps"))
        steps.setAccessibleName(tr("Saved steps"))
        dialog.setLayout(column(steps, row(None, button(tr("Close"), dialog.reject)), margin=20))
        dialog.resize(620, 360)
        await exec_dialog(dialog)

    async def _save_routine(self) -> None:
        with accept_or_show_error(self, self._error_label):
            await asyncio.to_thread(self._library.save, replace(self._build_routine(), recipe=self._build_recipe()))


class _ParameterField(QWidget):
    """One parameter of a routine: its recorded value, its meaning, and its value today."""

    def __init__(self, blank: Blank) -> None:
        super().__init__()
        self._blank = blank
        self.means = DropDown()
        self._value = QLineEdit()
        for key, text in routine_labels.get_meaning_labels().items():
            if key == "fixed" or (key == "the new file") != bool(blank.form):
                self.means.addItem(text, key)
        self.means.setCurrentIndex(self.means.findData(blank.means))
        self.means.setAccessibleName(tr("What {text} becomes", text=blank.was))
        self._value.setAccessibleName(tr("Value for {text}", text=blank.was))
        was = label(formatting.escape_to_one_line(tr("{text} becomes", text=blank.was)))
        was.setFixedWidth(150)
        self.means.setMinimumWidth(190)
        self._value.setPlaceholderText(tr("Its name"))
        self.setLayout(row(was, self.means, self._value))
        self.means.currentIndexChanged.connect(self._update_value)
        self._update_value()

    @property
    def value(self) -> Blank:
        means = self.means.currentData()
        text = self._value.text().strip()
        return replace(self._blank, means=means, value=text if means == "fixed" and text != self._blank.was else "")

    def _update_value(self) -> None:
        blank = replace(self._blank, means=self.means.currentData())
        self._value.setEnabled(blank.means == "fixed")
        self._value.setText("" if blank.means == "the new file" else blank.get_value(date.today()))
