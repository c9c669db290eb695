import pytest

from tests.support.documents import create_workspace


@pytest.fixture
def workspace(directory):
    return create_workspace(directory)
