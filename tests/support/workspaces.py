from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy


def make_workspace(directory):
    """A workspace on an empty draft of `directory`."""
    return Workspace(Draft(PathPolicy(directory), BlobStore(directory.parent)))
