"""Copies of workspace images that can be sent to a model."""

import tempfile
from pathlib import Path

from desktop_agent.config import get_attachments_directory
from desktop_agent.core.errors import ToolError
from desktop_agent.documents import images
from desktop_agent.documents.worker import isolated
from desktop_agent.storage.blobs import hash_file
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace

_MAX_SIDE_PIXELS = 1280  # enough to read a receipt, and about 1,500 tokens


def is_image(path: str) -> bool:
    return get_suffix(path) in images.INPUT_FORMATS


def copy_image_for_model(workspace: Workspace, path: str, chat_id: str) -> str:
    """Return the path of the copy, which is kept as long as the chat, even if the image changes."""
    source_file = workspace.locate(path)
    output_directory = get_attachments_directory() / chat_id
    output_directory.mkdir(parents=True, exist_ok=True)
    write = isolated(images.write_for_model, workspace.draft.cancel_event)
    with tempfile.TemporaryDirectory(dir=output_directory) as temporary_directory:
        output_file = Path(temporary_directory, "image")
        try:
            write(str(output_file), str(source_file), _MAX_SIDE_PIXELS)
        except ToolError as error:
            workspace.sources.pop(workspace.find(path)[0])
            raise ToolError(f"{path} could not be shown to the model: {error}.") from error
        return str(output_file.replace(output_directory / f"{hash_file(output_file)}.jpg"))
