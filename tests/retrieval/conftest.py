import os
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from desktop_agent.retrieval import search_model
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy
from tests.conftest import unavailable

HUB_CACHE = Path(os.environ.get("HF_HUB_CACHE") or Path.home() / ".cache" / "huggingface" / "hub")


@pytest.fixture
def workspace(directory, tmp_path):
    return Workspace(Draft(PathPolicy(directory), BlobStore(tmp_path)))


@pytest.fixture(scope="session")
def model_snapshot():
    try:
        return snapshot_download(
            search_model.MODEL_REPOSITORY,
            revision=search_model.MODEL_REVISION,
            allow_patterns=list(search_model.MODEL_FILE_SIZES),
            cache_dir=HUB_CACHE,
        )
    except OSError as error:
        unavailable(f"the embedding model cannot be downloaded: {error}")


@pytest.fixture
def embedding_model(model_snapshot, monkeypatch):
    """Use the real model from one directory, so that the worker loads it once per session."""
    monkeypatch.setattr(search_model, "get_model_directory", lambda: Path(model_snapshot))
