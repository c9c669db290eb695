"""Choosing when a routine runs."""

from PySide6.QtCore import QLocale, QTime, Signal
from PySide6.QtWidgets import QLineEdit, QTimeEdit, QWidget

from desktop_agent.routines import Arrival, Schedule
from desktop_agent.ui.forms import DropDown
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.routines import routine_labels
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import column, icon_button, label, pick_path, row


class TriggerField(QWidget):
    changed = Signal()

    def __init__(self, when: Schedule | Arrival | None, tasks: BackgroundTasks) -> None:
        super().__init__()
        schedule = when if isinstance(when, Schedule) else Schedule("day")
        arrival = when if isinstance(when, Arrival) else Arrival()
        self.kind = DropDown()
        self._weekday = DropDown()
        self._day = DropDown()
        for key, text in {
            "": tr("When I ask"),
            "arrival": tr("When files arrive"),
            **routine_labels.get_period_labels(),
        }.items():
            self.kind.addItem(text, key)
        if when:
            self.kind.setCurrentIndex(self.kind.findData(schedule.every if when is schedule else "arrival"))
        self._weekday.addItems([tr("on {day}", day=QLocale().dayName(day)) for day in range(1, 8)])
        self._day.addItems([*(tr("on day {day}", day=day) for day in range(1, 31)), tr("on the last day")])
        (self._weekday if schedule.every == "week" else self._day).setCurrentIndex(schedule.on - 1)
        self._time = QTimeEdit(QTime.fromString(schedule.at, "H:mm"))
        self._directory = QLineEdit("" if arrival.folder == "." else arrival.folder)
        self._directory.setPlaceholderText(tr("The top folder"))
        self._pattern = QLineEdit("" if arrival.pattern == "*" else arrival.pattern)
        self._pattern.setPlaceholderText(tr("Any, or such as .pdf, .csv"))
        browse = icon_button(
            "folder-open", tr("Choose the folder to watch"), lambda: tasks.start(self._pick_directory())
        )
        self._watch = QWidget()
        inside = label(tr("in"), wrap=False)
        named = label(tr("named"), wrap=False)
        self._watch.setLayout(row(inside, self._directory, browse, named, self._pattern))
        names = [tr("When it runs"), tr("Day of the week"), tr("Day of the month"), tr("Time"), tr("Folder to watch")]
        controls = [self.kind, self._weekday, self._day, self._time, self._directory, self._pattern]
        for control, name in zip(controls, [*names, tr("File names")], strict=True):
            control.setAccessibleName(name)
        self.setLayout(column(row(self.kind, self._weekday, self._day, self._time, None), self._watch))
        self.kind.currentIndexChanged.connect(self._update_visibility)
        self._update_visibility()

    @property
    def value(self) -> Schedule | Arrival | None:
        if (kind := self.kind.currentData()) == "arrival":
            return Arrival(self._directory.text().strip() or ".", self._pattern.text().strip() or "*")
        day = (self._weekday if kind == "week" else self._day).currentIndex() + 1
        return Schedule(kind, self._time.time().toString("HH:mm"), day) if kind else None

    def suggest(self, folder: str, suffix: str) -> None:
        self._directory.setText(self._directory.text() or folder)
        self._pattern.setText(self._pattern.text() or suffix)

    def _update_visibility(self) -> None:
        kind = self.kind.currentData()
        self._weekday.setVisible(kind == "week")
        self._day.setVisible(kind == "month")
        self._time.setVisible(kind in routine_labels.get_period_labels())
        self._time.setDisplayFormat(tr("mm 'minutes past'") if kind == "hour" else "HH:mm")
        self._watch.setVisible(kind == "arrival")
        self.changed.emit()

    async def _pick_directory(self) -> None:
        if directory := await pick_path(self, tr("Choose the folder to watch"), is_directory=True):
            self._directory.setText(directory)
