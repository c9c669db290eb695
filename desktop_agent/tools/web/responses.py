"""Handle a response body: detect its type, extract its text, or save it in the workspace. All functions block."""

import mimetypes
import re
from pathlib import Path, PurePosixPath

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.readers import web_pages
from desktop_agent.documents.worker import isolated
from desktop_agent.tools.web.transport import FetchedResponse
from desktop_agent.workspace.contents import get_suffix, is_document
from desktop_agent.workspace.files import Workspace


def extract_text(workspace: Workspace, fetched: FetchedResponse, file: Path) -> str:
    read = isolated(web_pages.read_page, workspace.draft.cancel_event)
    try:
        text = read(str(file), _detect_suffix(fetched, file), fetched.charset, str(fetched.url))
    except ToolError as error:
        raise ToolError(f"{fetched.url} could not be read: {error}.") from error
    if not text.strip():
        raise ToolError(f"{fetched.url} has no text. It may be a page that only works in a browser.")
    return text


def resolve_target_directory(workspace: Workspace, path: str) -> str | None:
    """The target directory, or None if `path` names the file. An invalid path fails before any request."""
    resolved = workspace.draft.resolve(path)
    node = workspace.draft.get_node(resolved)
    is_folder = node.kind == "folder" if node else path.endswith("/")
    workspace.draft.path_policy.check_writable(f"{resolved}/download".lstrip("/") if is_folder else resolved)
    return resolved if is_folder else None


def save(workspace: Workspace, fetched: FetchedResponse, file: Path, path: str, directory: str | None) -> str:
    detected_suffix = _detect_suffix(fetched, file)
    if directory is not None:
        path = _choose_file_name(workspace, directory, fetched, detected_suffix)
    if detected_suffix != ".html" or get_suffix(path) in ("", ".html", ".htm", ".xhtml"):
        workspace.write_from(path, file)
    elif get_suffix(path) in (".txt", ".md"):
        workspace.write(path, extract_text(workspace, fetched, file) + "\n")
    else:
        raise ToolError(f"That address gave a web page, not a {get_suffix(path)} file. Read it with fetch_url.")
    return path


def _detect_suffix(fetched: FetchedResponse, file: Path) -> str:
    """The file type's suffix: from the leading bytes, else the media type, else the name."""
    with file.open("rb") as body:
        start = body.read(512).lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if start.startswith(b"%pdf-"):
        return ".pdf"
    is_labelled_html = "html" in fetched.media_type  # many servers label every response as HTML
    if start.startswith((b"<", b"\xff\xfe<") if is_labelled_html else (b"<!doctype html", b"<html")):
        return ".html"
    if is_document(fetched.name) and (start.startswith(b"pk") or not fetched.media_type.startswith("text/")):
        return get_suffix(fetched.name)
    return "" if is_labelled_html else mimetypes.guess_extension(fetched.media_type) or ""


def _choose_file_name(workspace: Workspace, directory: str, fetched: FetchedResponse, detected_suffix: str) -> str:
    """The server's file name, sanitised so that it cannot select a directory, be hidden or replace a file."""
    last_segment = re.split(r"[/\\]", fetched.name.rstrip("/"))[-1]
    name = PurePosixPath(
        re.sub(r'[<>:"|?*\\]', "_", formatting.escape_to_one_line(last_segment)).strip(". ") or "download"
    )
    stem = name.stem[:60]
    suffix = name.suffix[:12]
    if suffix in ("", ".php", ".asp", ".aspx", ".jsp") or (
        detected_suffix == ".pdf" and suffix.lower() != detected_suffix
    ):
        stem = stem + suffix
        suffix = detected_suffix
    return make_unique_name(f"{directory}/{stem}".lstrip("/"), workspace.exists, suffix=suffix)
