"""Downloading the embedding model."""

import pytest
from huggingface_hub import constants

from desktop_agent import SetupError
from desktop_agent.config import save_settings
from desktop_agent.retrieval import search_model
from tests.retrieval.conftest import HUB_CACHE


async def test_download_embedding_model_offline_raises_and_writes_nothing():
    save_settings(offline=True)
    with pytest.raises(SetupError, match="Offline is on"):
        await search_model.download_embedding_model(print)
    assert not search_model.get_model_directory().exists()


async def test_download_embedding_model_truncated_file_is_replaced(model_snapshot, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(HUB_CACHE))  # the weights are copied from there
    search_model.get_model_directory().mkdir(parents=True)
    (search_model.get_model_directory() / "config.json").write_text("{")
    assert not search_model.is_model_installed()
    reports = []
    await search_model.download_embedding_model(reports.append)
    assert search_model.is_model_installed()
    assert reports[-1].done == reports[-1].total == search_model.DOWNLOAD_BYTES
