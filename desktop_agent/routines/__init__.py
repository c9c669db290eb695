"""Routines: saved tasks, to run again on request, on a schedule, or when files arrive."""

from desktop_agent.operators.select import FileSelection
from desktop_agent.routines.parameters import Blank
from desktop_agent.routines.plan import FilingPlan
from desktop_agent.routines.routine import Routine, Run
from desktop_agent.routines.service import Routines
from desktop_agent.routines.triggers import Arrival, Schedule

__all__ = ["Arrival", "Blank", "FileSelection", "FilingPlan", "Routine", "Routines", "Run", "Schedule"]
