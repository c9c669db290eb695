import json
import sys
import warnings

import keyring
import pytest
from keyring.backend import KeyringBackend

from desktop_agent import Agent, config
from desktop_agent.models.cloud import providers
from tests.support.connections import record_connections
from tests.support.fake_cloud import FakeCloud


class MemoryKeyring(KeyringBackend):
    priority = -1

    def __init__(self):
        self.held = {}

    def get_password(self, service, name):
        return self.held.get(name)

    def set_password(self, service, name, value):
        self.held[name] = value

    def delete_password(self, service, name):
        del self.held[name]


@pytest.fixture(autouse=True)
def ignore_library_warnings():
    warnings.filterwarnings("ignore", module=r"litellm\.|pydantic\.")


@pytest.fixture(autouse=True)
def forbid_remote_connections():
    with record_connections() as attempts:
        yield attempts
    assert attempts == []


@pytest.fixture
def memory_keyring():
    before = keyring.get_keyring()
    keyring.set_keyring(created := MemoryKeyring())
    yield created.held
    keyring.set_keyring(before)


@pytest.fixture
def cloud():
    with FakeCloud() as server:
        yield server


@pytest.fixture
def remote_providers(cloud, monkeypatch, tmp_path, memory_keyring):
    """Every provider has a saved key and an address that is not local. The fake, as the proxy, gets their requests."""
    listed = json.loads(config.get_resource_path("providers.json").read_bytes())
    moved = [item | {"address": f"http://{item['prefix'].replace('_', '-')}.invalid/v1"} for item in listed]
    (tmp_path / "providers.json").write_text(json.dumps(moved))
    resource = config.get_resource_path
    monkeypatch.setattr(
        config, "get_resource_path", lambda name: tmp_path / name if name == "providers.json" else resource(name)
    )
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, cloud.url)
    for item in providers.list_providers():
        item.save_key(f"key-of-{item.prefix}")
    yield cloud
    if litellm := sys.modules.get("litellm"):
        litellm.in_memory_llm_clients_cache.flush_cache()  # they remember the proxy


@pytest.fixture
def chat(directory):
    created = []

    def create_chat_agent(model, **keywords):
        tools = ["list_files", "read_file", "write_file"]
        created.append(Agent(**{"model": model, "workspace": directory, "confirm": False, "tools": tools} | keywords))
        return created[-1]

    yield create_chat_agent
    for item in created:
        item.close()
