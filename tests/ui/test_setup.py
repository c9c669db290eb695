"""The update offer, the speed advice and the search model in the set-up dialog."""

import pytest
from PySide6.QtWidgets import QRadioButton

from desktop_agent import SetupError, config
from desktop_agent.models.ollama import hardware, setup
from desktop_agent.models.ollama.server import Server
from desktop_agent.retrieval import search_model
from desktop_agent.ui.setup import SetupDialog


@pytest.fixture
def search_downloads(ollama, monkeypatch):
    async def fail_download(on_progress):
        downloads.append(on_progress)
        raise SetupError("Hugging Face cannot be reached.")

    downloads = []
    ollama.models.clear()
    monkeypatch.setattr(search_model, "download_embedding_model", fail_download)
    monkeypatch.setattr(hardware, "get_total_memory", lambda: 16e9)
    monkeypatch.setattr(hardware, "get_core_count", lambda: 4)
    monkeypatch.setattr(hardware, "get_gpu_memory", lambda: 0)
    return downloads


async def start_download(user):
    await user.click("Set up a model…")
    dialog = await user.wait_for_widget(SetupDialog)
    await user.click("Download")
    return dialog


def test_slow_model_is_kept_and_smaller_one_offered(drive, ollama, search_downloads):
    def pull():
        ollama.add("qwen3.5:4b", "4.7B", size=3.4e9)
        yield {"status": "success"}

    async def scenario(user):
        dialog = await start_download(user)
        await user.wait_until(lambda: "Qwen 3.5 2B suits this computer better" in dialog.status.text())
        assert dialog.options.value == "qwen3.5:2b"
        (recommended,) = [button for button in dialog.findChildren(QRadioButton) if "recommended" in button.text()]
        assert recommended.isChecked()
        await user.click("Close")
        await user.wait_until(lambda: config.read_settings().model == "ollama/qwen3.5:4b")

    ollama.pulls = [pull()]
    ollama.read_speed = 12
    ollama.write_speed = 5
    drive(scenario, model=None)
    assert len(search_downloads) == 1


def test_update_starts_only_after_second_click(drive, search_downloads, monkeypatch):
    async def set_up(source, host, on_progress, *, allow_update):
        consents.append(allow_update)
        if not allow_update:
            raise setup.OutdatedServerError(source, Server("", (0, 24, 0), is_private=True))
        return source

    async def scenario(user):
        dialog = await start_download(user)
        await user.wait_until(lambda: "needs a newer Ollama than 0.24.0" in dialog.status.text())
        await user.click("Update Ollama and download")
        await user.wait_until(lambda: config.read_settings().model == "ollama/qwen3.5:4b")

    consents = []
    monkeypatch.setattr(setup, "set_up", set_up)
    drive(scenario, model=None)
    assert consents == [False, True]
