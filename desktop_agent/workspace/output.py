"""A temporary output file that is stored in the draft once it is complete."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace.files import Workspace


@contextmanager
def create_output_file(workspace: Workspace, path: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(dir=workspace.draft.blobs.directory.parent) as temporary_directory:
        output_file = os.path.join(temporary_directory, "output")
        try:
            yield output_file
        except ToolError as error:
            raise ToolError(f"{path} could not be made: {error}") from error
        workspace.write_from(path, output_file)
        workspace.patched_digests.add(str(workspace.find(path)[1].digest))


def require_new_path(workspace: Workspace, path: str) -> None:
    if workspace.exists(path):
        raise ToolError(f"{path} already exists, and is never replaced this way. Choose another name.")


def run_reader[T](workspace: Workspace, path: str, reader: Callable[[str], T]) -> T:
    """Call `reader` in the worker with the file that holds the bytes of `path`."""
    source_file = str(workspace.locate(path))
    try:
        return isolated(reader, workspace.draft.cancel_event)(source_file)
    except ToolError as error:
        raise ToolError(f"{path} could not be read: {error}.") from error
