import os

import pytest
from hypothesis import HealthCheck, settings

from desktop_agent import Agent, ScriptedModel
from desktop_agent.models.intents import classifier
from tests.support.fake_ollama import FakeOllama

pytest_plugins = ["tests.support.platforms", "tests.support.x_server"]
os.environ["QT_QPA_PLATFORM"] = "offscreen"
REAL_HOST = os.environ.get("OLLAMA_HOST")
REAL_DOCKER = os.environ.get("DOCKER_HOST")
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Isolate the test from the developer's settings, chats, keys, Ollama and Docker. Return the data directory."""
    keys = ("_API_KEY", "_API_BASE", "_API_TOKEN", "_TOKEN_ID", "_TOKEN_SECRET")
    for name in [name for name in os.environ if name.startswith(("DESKTOP_AGENT_", "OLLAMA_")) or name.endswith(keys)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "user"))
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:9")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-docker.sock")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder"


@pytest.fixture
def create_agent(directory):
    """Return a factory of agents whose ScriptedModel, available as `agent.model`, returns `replies`."""
    agents = []

    def create(*replies, small=False, intent="", context=32768, **keywords):
        model = ScriptedModel(*replies, capable=not small, intent=intent, context_size=context)
        agents.append(Agent(**{"model": model, "workspace": directory, "confirm": False} | keywords))
        agents[-1].model = model
        return agents[-1]

    yield create
    for agent in agents:
        agent.close()


@pytest.fixture
def ollama(monkeypatch):
    with FakeOllama() as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        yield server


@pytest.fixture
def real_ollama(monkeypatch):
    if not REAL_HOST:
        unavailable("set OLLAMA_HOST to a server that has smol-tools:1.7b")
    monkeypatch.setenv("OLLAMA_HOST", REAL_HOST)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Serialize the tests of each real service under xdist, because they share its cache or its list of containers."""
    for item in items:
        if "real_ollama" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("ollama"))
        elif "docker" in item.fixturenames or "docker" in item.name:
            item.add_marker(pytest.mark.xdist_group("docker"))


def unavailable(reason):
    """Skip a test whose service is missing, or fail it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def scripted_intent(monkeypatch):
    """The classifier's verdicts by attribute. It is unsure of the others, so the scripted model decides them."""
    verdicts = {}
    attributes = classifier.classify_request("")

    def classify_request(text):
        intent = {name: dict.fromkeys(shares, 1 / len(shares)) for name, shares in attributes.items()}
        intent["except"] = {"yes": 0.2, "no": 0.8}
        intent["select"] = dict.fromkeys(attributes["select"], 0.04) | {"all": 0.45, "named": 0.15}
        intent["naming"] = dict.fromkeys(attributes["naming"], 0.1) | {"none": 0.35, "given": 0.35}
        intent["to"] = dict.fromkeys(attributes["to"], 0.15) | {"type": 0.25}
        for name, verdict in verdicts.items():
            intent[name] = dict.fromkeys(attributes[name], 0.001) | {verdict: 0.99}
        return intent

    monkeypatch.setattr(classifier, "classify_request", classify_request)
    return verdicts
