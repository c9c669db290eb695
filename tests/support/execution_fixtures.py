import pytest

import desktop_agent as da
from tests.conftest import REAL_DOCKER, unavailable


@pytest.fixture(params=["overlay", "unshare", "mirror", "landlock"])
def sandbox(request, monkeypatch, create_agent):
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", request.param)
    if create_agent().sandbox() is None:
        unavailable(f"the sandbox {request.param} does not start here")
    return request.param


@pytest.fixture
def results(create_agent):
    """What each of these calls returns, in one task."""

    def run(*steps, **keywords):
        events = list(create_agent(*steps, "ok", **keywords).stream("go"))
        assert isinstance(events[-1], da.FinalAnswerEvent), events[-1]
        return [event.content for event in events if isinstance(event, da.ToolResultEvent)]

    return run


IMAGE = "sandbox-test"


@pytest.fixture
def docker(monkeypatch):
    """A client of the real engine, which agents then use too."""
    if not REAL_DOCKER:
        unavailable("set DOCKER_HOST as scripts/local-docker prints it")
    from docker import APIClient

    monkeypatch.setenv("DOCKER_HOST", REAL_DOCKER)
    with APIClient(REAL_DOCKER) as client:
        yield client


@pytest.fixture
def in_docker(docker):
    return {"tools_run_on": "docker", "image": IMAGE}
