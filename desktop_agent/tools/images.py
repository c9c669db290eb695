"""The image tools."""

from datetime import date
from posixpath import basename

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import images
from desktop_agent.documents.tables.cells import parse_date_in_name
from desktop_agent.documents.worker import isolated
from desktop_agent.tools.base import Context, Effect, ToolGroup, tool
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.images import copy_image_for_model
from desktop_agent.workspace.output import create_output_file, require_new_path

_GPS_KEPT = "The saved photos still hold the GPS position at which they were taken. Anyone who gets them can see it."
_GPS_REMOVED = "The copies do not hold the GPS position at which the photos were taken. The originals still do."
IMAGES = ToolGroup("images", "pictures: view, resize, convert, date taken")


@tool(effect=Effect.DRAFT, says="Drafted {new_path}, a smaller {path}", group=IMAGES)
def resize_picture(workspace: Workspace, path: str, new_path: str, width: int = 0, height: int = 0) -> str:
    """Save a picture scaled down to at most this many pixels wide, high or both. It keeps its shape."""
    if min(width, height) < 0 or not (width or height):
        raise ToolError("Give a width or a height, in pixels.")
    return _save_image(workspace, path, new_path, (width, height), keep_gps=False)


@tool(effect=Effect.DRAFT, says="Drafted {new_path} from {path}", group=IMAGES)
def convert_picture(workspace: Workspace, path: str, new_path: str) -> str:
    """Save a picture in the format that new_path ends in, such as .jpg, .png, .webp or .pdf."""
    return _save_image(workspace, path, new_path, (0, 0), keep_gps=True)


@tool(effect=Effect.READ, says="Read the date of {path}", group=IMAGES)
def picture_date(workspace: Workspace, path: str) -> str:
    """The day on which a photo was taken, as text: YYYY-MM-DD."""
    file = workspace.locate(path)
    date_from_name = parse_date_in_name(basename(path))
    try:
        if capture_date := isolated(images.read_capture_date, workspace.draft.cancel_event)(str(file)):
            return capture_date
    except ToolError as error:
        if not date_from_name:
            raise ToolError(f"{path} could not be read: {error}.") from error
    if date_from_name:  # messaging apps strip the Exif data, and put the date in the file name
        return date_from_name.isoformat()
    workspace.user_warnings["Where a picture holds no date, the day on which its file last changed was used."] = None
    return date.fromtimestamp(workspace.find(path)[1].mtime_ns / 1e9).isoformat()


@tool(effect=Effect.READ, says="Looked at {path}", needs_vision=True, group=IMAGES)
def view_picture(workspace: Workspace, context: Context, path: str) -> str:
    """See what a picture shows."""
    if context.pending_images is None:
        warning = "This model cannot see pictures. To ask what one shows, choose a model that can."
        workspace.user_warnings[warning] = None
        raise ToolError("You cannot see pictures. Tell the user so, and do not guess what it shows.")
    context.pending_images[path] = copy_image_for_model(workspace, path, context.chat_id)
    return "The picture follows."


def _save_image(workspace: Workspace, path: str, new_path: str, size: tuple[int, int], *, keep_gps: bool) -> str:
    suffix = get_suffix(new_path)
    if suffix not in images.OUTPUT_FORMATS:
        raise ToolError(f"{new_path} must end in one of {', '.join(images.OUTPUT_FORMATS)}.")
    is_in_place = workspace.draft.resolve(new_path) == workspace.find(path)[0]
    if not is_in_place:
        require_new_path(workspace, new_path)  # a.png and a.heic would both become a.jpg
    keep_gps = (keep_gps or is_in_place) and images.supports_exif(suffix)
    source_file = str(workspace.locate(path))
    stopping = workspace.draft.cancel_event
    with create_output_file(workspace, new_path) as output_file:
        width, height = isolated(images.write_image, stopping)(
            output_file, source_file, suffix, *size, keep_gps=keep_gps
        )
        has_gps_position = isolated(images.has_gps_position, stopping)(source_file)
    if has_gps_position:
        workspace.warn(_GPS_KEPT if keep_gps else _GPS_REMOVED)
    return f"Wrote {new_path}, {width} by {height} pixels."
