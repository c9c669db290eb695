import pytest

from desktop_agent import Workspace
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy


@pytest.fixture
def workspace(directory, tmp_path):
    return Workspace(Draft(PathPolicy(directory), BlobStore(tmp_path)))
