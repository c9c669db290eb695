"""Script functions that move, copy, delete and archive files."""

from posixpath import splitext
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.scripting.functions import tables
from desktop_agent.scripting.functions.base import Paths, ScriptContext, script_function
from desktop_agent.scripting.functions.listing import expand_paths
from desktop_agent.workspace import archives, document_edits, table_edits
from desktop_agent.workspace.contents import TABLES, get_suffix, is_document
from desktop_agent.workspace.output import require_new_path


@script_function("move", "move_file")
def move_paths(context: ScriptContext, source: Paths, destination: Any) -> None:
    """move or rename, never replacing a file; a destination without a suffix is a folder, created as needed"""
    workspace = context.workspace
    for path, target in _pair_with_targets(context, source, str(destination)):
        has_moved_with_parent = (
            not workspace.exists(path) and workspace.exists(target) and workspace.draft.get_disk_node(path)
        )
        if not has_moved_with_parent:
            workspace.move(path, target)


@script_function("copy", "copy_file")
def copy_paths(context: ScriptContext, source: Paths, destination: Any) -> None:
    """like move; another suffix converts, as .docx to .pdf or .csv to .xlsx"""
    for path, target in _pair_with_targets(context, source, str(destination)):
        changes_format = not target.endswith("/") and get_suffix(target) not in ("", get_suffix(path))
        if changes_format and (is_document(path) or is_document(target)):
            _convert_file(context, path, target)
        else:
            context.workspace.copy(path, target)


@script_function("delete", "delete_file")
def delete_paths(context: ScriptContext, path: Paths) -> None:
    """delete files or folders"""
    for item in expand_paths(context, path):
        context.workspace.delete(item)


@script_function("mkdir", "write_file")
def make_directory(context: ScriptContext, path: Any, **_options: Any) -> None:
    """create a folder and its parents"""
    context.workspace.make_folder(str(path))


@script_function("make_zip", "write_file")
def create_archive(context: ScriptContext, path: Any, sources: Paths, *_more: Paths) -> None:
    """create a .zip of files or folders"""
    if get_suffix(str(path)) != ".zip":
        raise ToolError(f"The first argument of make_zip is the .zip file to create, got {path!r}.")
    archives.save_archive(context.workspace, str(path), expand_paths(context, [sources, *_more]))


@script_function("unzip", "write_file")
def extract_archive(context: ScriptContext, path: Any, folder: Any = None) -> None:
    """extract a .zip"""
    archives.unpack_archive(context.workspace, str(path), str(folder or splitext(str(path))[0]))


def _convert_file(context: ScriptContext, path: str, target: str) -> None:
    workspace = context.workspace
    suffix = get_suffix(target)
    require_new_path(workspace, target)
    if suffix in TABLES and get_suffix(path) in (*TABLES, ".json"):
        table_edits.convert_table(workspace, path, target)
    elif suffix in (".docx", ".pdf"):
        document_edits.convert_document(workspace, path, target)
    elif suffix in (".txt", ".md"):
        tables.write_content(context, target, context.read_text(path))
        workspace.warn(f"{target} has the text of {path}, without any layout or pictures.")
    elif is_document(target):
        raise ToolError(f"A copy of {path} would not be a real {suffix} file.")
    else:
        workspace.copy(path, target)


def _pair_with_targets(context: ScriptContext, source: Paths, destination: str) -> list[tuple[str, str]]:
    """`destination` is a directory for a list or a pattern, and for a file whose suffix it lacks."""
    paths = expand_paths(context, source)
    is_renaming_one_file = len(paths) == 1 and get_suffix(destination) == get_suffix(paths[0]) != ""
    is_directory = paths != [str(source)] or (get_suffix(paths[0]) and not get_suffix(destination))
    if is_directory and not is_renaming_one_file:
        destination = destination.rstrip("/") + "/"
    return [(path, destination) for path in paths]
