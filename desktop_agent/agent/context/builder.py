"""Scanning the workspace for a request, and describing the result to the model."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from posixpath import basename, dirname

from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.name_matching import (
    find_file_names,
    find_implied_files,
    find_mentioned,
    is_mentioned,
)
from desktop_agent.operators.previews import build_preview
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace

_MAX_SCANNED_ENTRIES = 5000
_MAX_PREVIEWS = 4
_MAX_LISTED_FOLDERS = 12
_MAX_LISTED_SUFFIXES = 8
_SAMPLE_NAME_COUNT = 2


def build_request_context(workspace: Workspace, text: str) -> RequestContext:
    """Blocks. No file content is read."""
    nodes = dict(islice(workspace.draft.walk(include_hidden=False), _MAX_SCANNED_ENTRIES))
    files = {path: node for path, node in nodes.items() if node.kind == "file"}
    folders = [path for path, node in nodes.items() if node.kind == "folder"]
    named_files = find_mentioned(text, files)
    absent_names: list[str] = []
    for name in find_file_names(text):
        if not any(is_mentioned(name, path) for path in named_files):
            with suppress(ToolError):
                (named_files if workspace.exists(name) else absent_names).append(name)
    files |= {path: workspace.find(path)[1] for path in named_files if path not in files}
    remaining_text = text
    for path in named_files:
        remaining_text = re.sub(re.escape(basename(path)), " ", remaining_text, flags=re.IGNORECASE)
    return RequestContext(
        text,
        files,
        tuple(folders),
        tuple(named_files),
        tuple(find_implied_files(remaining_text, [path for path in files if path not in named_files])),
        tuple(find_mentioned(text, folders)),
        tuple(absent_names),
        is_truncated=len(nodes) == _MAX_SCANNED_ENTRIES,
    )


def describe_request(workspace: Workspace, request: RequestContext, *, max_preview_chars: int) -> str:
    """The listing, and a preview of each file that the request refers to unless `max_preview_chars` is 0. Blocks."""
    lines = [format_listing(request, max_names=16)]
    lines += [f"No file name ends in {name}." for name in request.absent_names]
    paths = (request.named_files or request.implied_files) if max_preview_chars else ()
    lines += [
        build_preview(workspace, path, request.text, max_chars=max_preview_chars) for path in paths[:_MAX_PREVIEWS]
    ]
    workspace.unread.clear()
    return "\n".join(filter(None, lines))


def format_listing(request: RequestContext, *, max_names: int) -> str:
    """One line for each folder. A folder with more than `max_names` files is summarised by suffix."""
    if not request.files and not request.folders:
        return "Files: none"
    groups: dict[str, list[str]] = {folder: [] for folder in ("", *request.named_folders, *request.folders)}
    for path in request.files:
        groups.setdefault(dirname(path), []).append(basename(path))
    lines = []
    for folder, names in islice(groups.items(), _MAX_LISTED_FOLDERS):
        is_relevant = not folder or folder in request.named_folders
        summary = summarize_names(names, max_names if is_relevant else _SAMPLE_NAME_COUNT)
        if folder:
            lines.append(f"{folder}/: {summary}" if names else f"{folder}/")
        elif names:
            lines.append(f"Files: {summary}")
    if len(groups) > _MAX_LISTED_FOLDERS:
        lines.append(f"… and {len(groups) - _MAX_LISTED_FOLDERS} more folders")
    if request.is_truncated:
        lines.append("There are more files than are counted here.")
    return "\n".join(lines)


def summarize_names(names: Sequence[str], max_names: int) -> str:
    if len(names) <= max_names:
        return ", ".join(names)
    suffixes = Counter(get_suffix(name) or "other" for name in names).most_common(_MAX_LISTED_SUFFIXES)
    counts = ", ".join(f"{count} {suffix}" for suffix, count in suffixes)
    return f"{', '.join(names[:_SAMPLE_NAME_COUNT])}, … {len(names)} in all: {counts}"
