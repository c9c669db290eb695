"""Translated labels for routines."""

from datetime import datetime

from PySide6.QtCore import QDateTime, QLocale

from desktop_agent.routines import Arrival, Routine, Schedule
from desktop_agent.ui.i18n import tr


def format_time(time: datetime) -> str:
    return QLocale().toString(QDateTime.fromSecsSinceEpoch(int(time.timestamp())), "ddd d MMM, HH:mm")


def get_period_labels() -> dict[str, str]:
    return {
        "hour": tr("Every hour"),
        "day": tr("Every day"),
        "weekday": tr("Monday to Friday"),
        "week": tr("Every week"),
        "month": tr("Every month"),
    }


def get_meaning_labels() -> dict[str, str]:
    return {
        "today": tr("The day of the run"),
        "yesterday": tr("The day before"),
        "this month": tr("The month of the run"),
        "last month": tr("The month before"),
        "this year": tr("The year of the run"),
        "last year": tr("The year before"),
        "the new file": tr("The file that arrived"),
        "fixed": tr("This, every time"),
    }


def describe_trigger(routine: Routine) -> str:
    match routine.when:
        case Schedule() | Arrival() if routine.paused:
            return tr("Paused")
        case Schedule() as schedule:
            following = format_time(schedule.get_next_time(datetime.now()))
            return tr("{period}, next on {time}", period=get_period_labels()[schedule.every], time=following)
        case Arrival(folder):
            return tr("When files arrive") if folder == "." else tr("When files arrive in {folder}", folder=folder)
    return tr("When you ask")
