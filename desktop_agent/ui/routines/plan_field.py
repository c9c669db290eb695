"""The editor of one filing plan: its conditions, its action and its exceptions."""

from PySide6.QtWidgets import QCheckBox, QWidget

from desktop_agent.core.errors import SetupError
from desktop_agent.routines import FilingPlan
from desktop_agent.routines.conditions import RELATIONS, Condition, build_selection, list_conditions
from desktop_agent.ui.forms import text_field
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.routines.controls import RowList, build_choice
from desktop_agent.ui.widgets import column, frame, label, row

_DIRECTORY_SEPARATOR = ";"


class PlanField(QWidget):
    def __init__(self, plan: FilingPlan) -> None:
        super().__init__()
        self._substitution = plan.substitution
        self.conditions = RowList(
            map(ConditionRow, list_conditions(plan.files)),
            tr("Add a condition"),
            lambda: ConditionRow(Condition("content")),
        )
        self._subdirectories = QCheckBox(tr("Also look in subfolders"))
        self._subdirectories.setChecked(not plan.files.is_shallow)
        actions = {"move": tr("Move to"), "copy": tr("Copy to"), "rename": tr("Rename"), "delete": tr("Delete")}
        self.action = build_choice(tr("Action"), actions, plan.action)
        self.directories = text_field(
            tr("Folders"), tr("Such as Bank; Health; House"), f"{_DIRECTORY_SEPARATOR} ".join(plan.folders)
        )
        self._directory_hint = label(
            tr("With several folders, each file goes to the one that fits its content."), "small"
        )
        self._name = text_field(
            tr("New name"), tr("Unchanged, or such as {example}", example="{date} {sender}"), plan.name
        )
        self._name_row = QWidget()
        self._name_row.setLayout(row(label(tr("New name"), wrap=False), self._name))
        self._exceptions = RowList(
            (ExceptionRow(*item) for item in plan.assignments.items()), tr("Add an exception"), ExceptionRow
        )
        action_row = row(self.action, self.directories, None)
        action_row.setStretch(1, 100)
        layout = column(
            row(label(tr("If"), "heading", wrap=False), None, self._subdirectories),
            self.conditions,
            label(tr("Then"), "heading"),
            action_row,
            self._directory_hint,
            self._name_row,
            self._exceptions,
            margin=12,
            spacing=6,
        )
        self.setLayout(column(frame("card", layout)))
        self.action.currentIndexChanged.connect(self._update_visibility)
        self._update_visibility()

    def build_plan(self) -> FilingPlan:
        """Raise `SetupError` if a row is incomplete."""
        action = self.action.currentData()
        conditions = (editor.get_condition() for editor in self.conditions.rows)
        directories = filter(None, map(str.strip, self.directories.text().split(_DIRECTORY_SEPARATOR)))
        return FilingPlan(
            action,
            build_selection(conditions, is_shallow=not self._subdirectories.isChecked()),
            tuple(directories) if self._has_destination() else (),
            self._name.text().strip() if action != "delete" else "",
            dict(editor.get_assignment() for editor in self._exceptions.rows),
            self._substitution,
        )

    def _has_destination(self) -> bool:
        return self.action.currentData() in ("move", "copy")

    def _update_visibility(self) -> None:
        self.directories.setVisible(self._has_destination())
        self._directory_hint.setVisible(self._has_destination())
        self._name_row.setVisible(self.action.currentData() != "delete")


class ConditionRow(QWidget):
    def __init__(self, condition: Condition) -> None:
        super().__init__()
        self.kind = build_choice(tr("Condition"), _get_condition_labels(), condition.kind)
        self.value = text_field(tr("Value of the condition"), text=condition.value)
        layout = row(self.kind, self.value, None)
        layout.setStretch(1, 100)
        self.setLayout(layout)
        self.setFocusProxy(self.kind)
        self.kind.currentIndexChanged.connect(self._update_value_field)
        self._update_value_field()

    def get_condition(self) -> Condition:
        return Condition(self.kind.currentData(), self.value.text())

    def _update_value_field(self) -> None:
        kind = self.kind.currentData()
        self.value.setVisible(kind not in RELATIONS)
        self.value.setPlaceholderText(_get_condition_examples().get(kind, ""))


class ExceptionRow(QWidget):
    def __init__(self, pattern: str = "", directory: str = "") -> None:
        super().__init__()
        self._pattern = text_field(tr("File names"), tr("Such as *export*"), pattern)
        self._directory = text_field(tr("Folder"), tr("Leave it where it is"), directory)
        self.setLayout(
            row(label(tr("But"), wrap=False), self._pattern, label(tr("goes to"), wrap=False), self._directory)
        )
        self.setFocusProxy(self._pattern)

    def get_assignment(self) -> tuple[str, str]:
        if not (pattern := self._pattern.text().strip()):
            raise SetupError(tr("An exception names no file. Fill it in or remove it."))
        return pattern, self._directory.text().strip()


def _get_condition_labels() -> dict[str, str]:
    return {
        "content": tr("The document is"),
        "excluded_content": tr("The document is not"),
        "patterns": tr("Its name or type is"),
        "exclude": tr("Its name or type is not"),
        "folder": tr("It is in the folder"),
        "dated_from": tr("It is dated on or after"),
        "dated_to": tr("It is dated on or before"),
        "min_bytes": tr("Its size in MB is at least"),
        "max_bytes": tr("Its size in MB is at most"),
        "duplicate": tr("It is an exact copy"),
        "older_version": tr("It is an older version"),
        "latest_version": tr("It is the latest version"),
        "has_companion": tr("Another type has its name"),
        "no_companion": tr("No other type has its name"),
        "listed_in_sql": tr("It is listed by the query"),
    }


def _get_condition_examples() -> dict[str, str]:
    return {
        "content": tr("Such as an invoice"),
        "excluded_content": tr("Such as a reminder"),
        "patterns": tr("Such as *.pdf or *scan*"),
        "exclude": tr("Such as *.pdf or *scan*"),
        "dated_from": "2026-01-01",
        "dated_to": "2026-12-31",
    }
