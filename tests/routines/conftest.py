from dataclasses import replace
from datetime import datetime

import pytest

from desktop_agent import Config, ScriptedModel, call
from desktop_agent.routines import Routines


class Clock:
    now = datetime(2031, 3, 10, 8, 0)  # a Monday

    def __call__(self):
        return self.now


@pytest.fixture
def routines():
    """Its model has no replies, so a run that should replay fails if it asks one."""
    with Routines(Config(model=ScriptedModel()), clock=Clock(), quiet=0.01) as instance:
        yield instance


@pytest.fixture
def record_routine(create_agent, routines):
    """Run a task with the given scripts or calls, and build a routine from it."""

    def record(task, *steps, **fields):
        calls = [call("run_script", code=step) if isinstance(step, str) else step for step in steps]
        agent = create_agent(*calls, "Done.", "Done.", "Done.")
        agent.run(task)
        return replace(routines.from_errand(agent.session.id), **fields)

    return record
