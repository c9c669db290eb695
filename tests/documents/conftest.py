import pytest

import desktop_agent as da


@pytest.fixture
def run_tool_calls(create_agent):
    """Return a function that runs tool calls in a new agent and returns the last result."""

    def run(*steps, **keywords):
        events = list(create_agent(list(steps), "ok", **keywords).stream("go"))
        return [event.content for event in events if isinstance(event, da.ToolResultEvent)][-1]

    return run
