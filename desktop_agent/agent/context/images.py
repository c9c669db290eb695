"""The images that are sent with a request, and what the user is told about those that are not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.images import copy_image_for_model, is_image

_MAX_IMAGES = 12
_CONTEXT_TOKENS_PER_IMAGE = 4000  # leaves over half of the context for the rest
_MAX_DOUBTS = 3


@dataclass(frozen=True)
class ImageContext:
    files: tuple[str, ...] = ()
    note: str = ""  # for the model
    omitted: Mapping[str, str] = field(default_factory=dict)  # the cause, by path

    def list_doubts(self, handled_paths: Collection[str]) -> list[str]:
        """An image that was moved, converted or read by OCR did not have to be seen."""
        causes = (cause for path, cause in self.omitted.items() if path not in handled_paths)
        return list(dict.fromkeys(causes))[:_MAX_DOUBTS]


def build_image_context(
    workspace: Workspace, paths: Sequence[str], attachments: Collection[str], model: ModelCapabilities, chat_id: str
) -> ImageContext:
    """Blocks."""
    image_paths = [path for path in dict.fromkeys(paths) if is_image(path)]
    if not image_paths:
        return ImageContext()
    if not model.sees:
        cause = f"{model.name} cannot see pictures. To ask what one shows, choose a model that can."
        note = "You cannot see what a picture shows, so never guess it. You can read the text in it."
        return ImageContext((), note, dict.fromkeys(image_paths, cause))
    limit = max(1, min(_MAX_IMAGES, model.context_size // _CONTEXT_TOKENS_PER_IMAGE))
    cause = f"The model was shown only the first {formatting.format_count(limit, 'picture')}, of {len(image_paths):,}."
    omitted = dict.fromkeys(image_paths[limit:], cause)
    files = {}
    for path in image_paths[:limit]:
        try:
            if path not in attachments and workspace.find(path)[1].online_only:
                raise ToolError(f"{path} is only online, so the model was not shown it.")
            files[path] = copy_image_for_model(workspace, path, chat_id)
        except ToolError as error:
            omitted[path] = str(error)
    lines = [format_caption(files)] if files else []
    return ImageContext(tuple(files.values()), "\n".join([*lines, *dict.fromkeys(omitted.values())]), omitted)


def format_caption(paths: Collection[str]) -> str:
    return f"The pictures with this message, in order: {', '.join(paths)}"
