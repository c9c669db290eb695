"""The triggers of a routine."""

import calendar
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from fnmatch import fnmatchcase
from typing import Literal, get_args

from desktop_agent.core.folding import fold_file_name

Period = Literal["hour", "day", "weekday", "week", "month"]
_LAST_WORKDAY = 5


@dataclass(frozen=True)
class Schedule:
    """In local time. `on` is the day of the week (1 is Monday) or of the month, or else its last day."""

    every: Period
    at: str = "09:00"
    on: int = 1

    def __post_init__(self) -> None:
        if self.every not in get_args(Period):
            raise ValueError(f"every is {self.every!r}. Use one of: {', '.join(get_args(Period))}.")
        if not 1 <= self.on <= (last := 7 if self.every == "week" else 31):
            raise ValueError(f"on is {self.on}. Use a day from 1 to {last}.")
        self._parse_time()

    def get_latest_time(self, now: datetime) -> datetime:
        """The last time that it was due, which may be now."""
        return self._find_nearest(now, -1)

    def get_next_time(self, now: datetime) -> datetime:
        return self._find_nearest(now, 1)

    def _find_nearest(self, now: datetime, direction: int) -> datetime:
        at = self._parse_time()
        hourly = self.every == "hour"
        slot = datetime.combine(now.date(), at.replace(hour=now.hour) if hourly else at)
        while (slot > now) != (direction > 0) or not self._includes_day(slot.date()):
            slot += direction * timedelta(hours=1 if hourly else 24)
        return slot

    def _includes_day(self, day: date) -> bool:
        match self.every:
            case "weekday":
                return day.isoweekday() <= _LAST_WORKDAY
            case "week":
                return day.isoweekday() == self.on
            case "month":
                return day.day == min(self.on, calendar.monthrange(day.year, day.month)[1])
        return True

    def _parse_time(self) -> time:
        try:
            return datetime.strptime(self.at, "%H:%M").time()
        except ValueError:
            raise ValueError(f"at is {self.at!r}. Give a time such as 09:00 or 17:30.") from None

    def __str__(self) -> str:
        if self.every == "hour":
            return f"Every hour, at {self._parse_time().minute} minutes past"
        if self.every == "month":
            return f"On day {self.on} of every month at {self.at}"
        return f"Every {calendar.day_name[self.on - 1] if self.every == 'week' else self.every} at {self.at}"


@dataclass(frozen=True)
class Arrival:
    """Files that appear directly in a directory of the workspace. Commas separate several patterns."""

    folder: str = "."
    pattern: str = "*"

    def matches(self, name: str) -> bool:
        patterns = [fold_file_name(part.strip()) for part in self.pattern.split(",") if part.strip()] or ["*"]
        name = fold_file_name(name)
        return any(fnmatchcase(name, f"*{part}" if part.startswith(".") else part) for part in patterns)

    def __str__(self) -> str:
        what = "a file" if self.pattern.strip() in ("", "*") else self.pattern
        return f"When {what} arrives in {'the folder' if self.folder == '.' else self.folder}"
