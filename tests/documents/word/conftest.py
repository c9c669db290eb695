import pytest

from tests.support.documents import create_workspace


@pytest.fixture
def workspace(folder):
    return create_workspace(folder)
