import pytest

from desktop_agent import Config
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.models.cloud.client import CloudModel
from desktop_agent.ui.state.status_items import build_status_items

pytestmark = pytest.mark.filterwarnings("ignore:::litellm.*", "ignore:::pydantic.*")


@pytest.mark.parametrize(
    ("base_url", "expected"),
    [
        ("http://127.0.0.1:1234/v1", "Nothing leaves this computer"),
        ("http://models.invalid/v1", "Your messages and files leave this computer"),
    ],
)
async def test_status_for_compatible_server_depends_on_its_host(create_agent, qapp, base_url, expected):
    capabilities = await CloudModel("openai/chat", Config(base_url=base_url)).prepare()
    assert build_status_items(create_agent(network="none"), capabilities)[-1].text == expected


def test_status_for_ollama_on_other_host_warns(create_agent, qapp):
    capabilities = ModelCapabilities("m", capable=True, context_size=1, on_other_host=True)
    assert build_status_items(create_agent(), capabilities)[-1].text == "Your messages and files leave this computer"


def test_status_without_available_sandbox_shows_no_caution(create_agent, qapp, monkeypatch):
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", "none")
    items = build_status_items(create_agent(), ModelCapabilities("m", capable=True, context_size=1))
    assert items[1].text == "Commands ask first"
    assert {item.tint for item in items} == {"muted"}
