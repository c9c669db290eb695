import pytest

import desktop_agent as da
from tests.conftest import unavailable


@pytest.fixture(params=["overlay", "unshare", "mirror", "landlock"])
def sandbox(request, monkeypatch, agent):
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", request.param)
    if agent().sandbox() is None:
        unavailable(f"the sandbox {request.param} does not start here")
    return request.param


@pytest.fixture
def results(agent):
    """What each of these calls returns, in one errand."""

    def run(*steps, **keywords):
        events = list(agent(*steps, "ok", **keywords).stream("go"))
        assert isinstance(events[-1], da.FinalAnswerEvent), events[-1]
        return [event.content for event in events if isinstance(event, da.ToolResultEvent)]

    return run
