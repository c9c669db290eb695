"""Script functions that list files and report their metadata."""

import re
from datetime import date
from glob import translate
from posixpath import basename, dirname, join
from typing import Any
from unicodedata import normalize

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.media_types import get_media_type
from desktop_agent.core.naming import natural_sort_key
from desktop_agent.documents.tables.cells import parse_date_in_name
from desktop_agent.scripting.functions.base import Paths, ScriptContext, script_function
from desktop_agent.workspace.contents import get_suffix, is_document
from desktop_agent.workspace.path_policy import is_hidden

_WILDCARD = re.compile(r"[*?\[]")
_CATEGORY_BY_MEDIA_TYPE = {"image": "Pictures", "audio": "Music", "video": "Videos", "text": "Documents"}
_CATEGORY_BY_SUFFIX = {
    **dict.fromkeys((".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst"), "Archives"),
    **dict.fromkeys((".exe", ".msi", ".dmg", ".pkg", ".deb", ".rpm", ".appimage", ".apk", ".iso"), "Programs"),
    **dict.fromkeys((".doc", ".ppt", ".rtf", ".epub", ".md"), "Documents"),
    **dict.fromkeys((".heic", ".heif", ".webp"), "Pictures"),
}


@script_function("files", "list_files")
def list_files(context: ScriptContext, pattern: Paths = "*", *_more: Paths) -> list[str]:
    """paths that match a glob ("*.pdf", "**/*.pdf"), or all files below a folder; in natural order"""
    patterns = list(pattern) if isinstance(pattern, list | tuple) else [str(pattern)]
    if _more:
        is_parent = isinstance(pattern, str) and is_directory(context, pattern)
        patterns = [join(pattern, other) for other in _more] if is_parent else [*patterns, *_more]
    paths = dict.fromkeys(path for item in patterns for path in _match_files(context, str(item)))
    return context.listings.record_listing(list(paths))


@script_function("folders", "list_files")
def list_directories(context: ScriptContext, path: Any = ".") -> list[str]:
    """paths of the folders directly inside a folder"""
    draft = context.workspace.draft
    parent = context.workspace.find(draft.resolve_listing_root(str(path)))[0]
    entries = draft.listdir(parent).items()
    return sorted(join(parent, name) for name, node in entries if node.kind == "folder" and not is_hidden(name, node))


@script_function("exists", "list_files")
def path_exists(context: ScriptContext, path: Any) -> bool:
    """whether the file or folder exists"""
    return context.workspace.exists(str(path))


@script_function("size", "list_files", is_per_file=True)
def get_size(context: ScriptContext, path: Any) -> int:
    """bytes in a file, or in all files below a folder"""
    if is_directory(context, str(path)):
        return sum(node.size for _, node in context.workspace.files(str(path)))
    return context.workspace.find(str(path))[1].size


@script_function("modified", "list_files", is_per_file=True)
def get_modified_date(context: ScriptContext, path: Any) -> date:
    """the datetime.date of the last change"""
    return date.fromtimestamp(context.workspace.find(str(path))[1].mtime_ns / 1e9)


@script_function("dated", "list_files", is_per_file=True)
def get_date_in_name(_context: ScriptContext, path: Any) -> date:
    """the datetime.date in the file's name; raises if there is none"""
    day = parse_date_in_name(basename(str(path)))
    if day is None:
        raise ToolError(f"{path} has no date in its name. modified(path) is the day on which it last changed.")
    return day


@script_function("kind", "list_files", is_per_file=True)
def get_category(_context: ScriptContext, path: Any) -> str:
    """Pictures, Documents, Music, Videos, Archives, Programs or Other, by the suffix alone"""
    suffix = get_suffix(str(path))
    media_type = get_media_type(f"file{suffix}")
    category = _CATEGORY_BY_SUFFIX.get(suffix) or _CATEGORY_BY_MEDIA_TYPE.get(media_type)
    return category or ("Documents" if is_document(str(path)) else "Other")


def expand_paths(context: ScriptContext, paths: Paths, *, expand_directories: bool = False) -> list[str]:
    """Replace each glob pattern, and optionally each directory, with its files."""
    if isinstance(paths, list | tuple | set):
        return [path for item in paths for path in expand_paths(context, item, expand_directories=expand_directories)]
    path = str(paths)
    if is_pattern(context, path) or (expand_directories and is_directory(context, path)):
        return list(list_files(context, path))
    return [path]


def is_pattern(context: ScriptContext, text: str) -> bool:
    return bool(_WILDCARD.search(text)) and not context.workspace.exists(text)


def is_directory(context: ScriptContext, path: str) -> bool:
    return context.workspace.exists(path) and context.workspace.find(path)[1].kind == "folder"


def _match_files(context: ScriptContext, pattern: str) -> list[str]:
    """As `glob` does, but ignoring case and Unicode normalisation."""
    workspace = context.workspace
    pattern = "*" if pattern in ("", ".", "./") else workspace.draft.resolve_listing_root(pattern)
    if not is_pattern(context, pattern):
        return sorted((path for path, _ in workspace.files(pattern)), key=natural_sort_key)
    prefix = dirname(_WILDCARD.split(pattern)[0])
    relative_pattern = pattern[len(prefix) :].lstrip("/")
    root, node = workspace.find(workspace.draft.resolve_listing_root(prefix or "."))
    if node.kind != "folder":
        raise ToolError(f"{prefix} is a file, not a folder.")
    regex = re.compile(translate(normalize("NFC", relative_pattern), recursive=True, seps="/"), re.IGNORECASE)
    candidates = [path for path, _ in workspace.files(root or ".")]
    matches = [path for path in candidates if regex.match(normalize("NFC", path[len(root) :].lstrip("/")))]
    if "/" not in relative_pattern and "**" not in relative_pattern:
        omitted_count = sum(bool(regex.match(normalize("NFC", basename(path)))) for path in candidates) - len(matches)
        if omitted_count:
            workspace.warn(f"This left out {formatting.format_count(omitted_count, 'file')} in subfolders.")
            context.add_model_note(f"{join(prefix, '**', relative_pattern)!r} includes subfolders.")
    return sorted(matches, key=natural_sort_key)
