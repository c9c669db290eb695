import pytest

from desktop_agent import ToolResultEvent
from tests.support.trees import script, write_files


@pytest.fixture
def run_script(create_agent, directory):
    """Run `code` as a capable model's script over `files`, and return its ToolResultEvent."""

    def run(code, files=None, **keywords):
        write_files(directory, files or {})
        events = list(create_agent(script(code), "ok", **keywords).stream("go"))
        return next(event for event in events if isinstance(event, ToolResultEvent))

    return run


@pytest.fixture
def no_sandbox(monkeypatch):
    """Scripts must then run in the contained interpreter."""
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", "none")
