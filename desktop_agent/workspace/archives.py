"""Creating and extracting zip archives in the draft."""

import os
import shutil
import stat
import tempfile
import time
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from posixpath import dirname

from desktop_agent.core import formatting
from desktop_agent.core.changes import Node, join_path
from desktop_agent.core.errors import SandboxViolationError, ToolError
from desktop_agent.documents import archives, zip_directories
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import create_output_file

_MAX_LISTED_NAMES_LENGTH = 300
_MIN_ZIP_TIMESTAMP = 315_619_200  # 1980-01-02
_MAX_ZIP_TIMESTAMP = 4_354_646_400  # 2107-12-30


def save_archive(workspace: Workspace, path: str, sources: Iterable[str]) -> None:
    """Write a zip of `sources`. A link to a file in the workspace is stored as that file; other links are reported."""
    nodes: dict[str, Node] = {}
    for start, node in map(workspace.find, sources):
        nodes[start] = node
        if node.kind == "folder":
            nodes.update(workspace.draft.walk(start, strict=True))
    nodes.pop(workspace.draft.resolve(path), None)
    nodes.pop("", None)
    files = {name: file for name, node in nodes.items() if (file := _resolve_file(workspace, name, node))}
    if not files:
        raise ToolError("There are no files to put in the archive.")
    parent_directories = {dirname(name) for name, node in nodes.items() if name in files or node.kind == "folder"}
    with create_output_file(workspace, path) as output_file, zipfile.ZipFile(output_file, "w") as archive:
        for name, node in nodes.items():
            workspace.draft.raise_if_cancelled()
            if name in files:
                _add_file(archive, name, files[name], workspace.locate(name))
            elif node.kind == "folder" and name not in parent_directories:
                archive.mkdir(name)
    if skipped_links := [name for name, node in nodes.items() if node.kind == "link" and name not in files]:
        names = formatting.truncate_middle(", ".join(skipped_links), _MAX_LISTED_NAMES_LENGTH)
        workspace.warn(f"{path} leaves out these links, which do not lead to a file in the folder: {names}.")


def _resolve_file(workspace: Workspace, path: str, node: Node) -> Node | None:
    try:
        target = workspace.find(path)[1] if node.kind == "link" else node
    except ToolError:
        return None
    return target if target.kind == "file" else None


def _add_file(archive: zipfile.ZipFile, name: str, node: Node, file: Path) -> None:
    """The time and mode come from `node`, because `file` may be a blob with its own."""
    modified = time.localtime(min(max(node.mtime_ns / 1e9, _MIN_ZIP_TIMESTAMP), _MAX_ZIP_TIMESTAMP))
    member = zipfile.ZipInfo(os.fsencode(name).decode(errors="replace"), modified[:6])
    member.compress_type = zipfile.ZIP_DEFLATED
    member.external_attr = (stat.S_IFREG | node.mode) << 16
    member.file_size = node.size  # zipfile selects Zip64 by it
    with file.open("rb") as source, archive.open(member, "w") as target:
        shutil.copyfileobj(source, target)


def unpack_archive(workspace: Workspace, path: str, output_directory: str) -> None:
    source_file = str(workspace.locate(path))
    stopping = workspace.draft.cancel_event
    with tempfile.TemporaryDirectory(dir=workspace.draft.blobs.directory.parent) as temporary_directory:
        try:
            file_names = isolated(archives.extract_archive, stopping)(source_file, temporary_directory)
            directory_names = isolated(zip_directories.list_directories, stopping)(source_file)
        except ToolError as error:
            raise ToolError(f"{path} cannot be unpacked: {error}.") from error
        for index, name in enumerate(file_names):
            target = _resolve_member(workspace, path, output_directory, name)
            if workspace.exists(target):
                raise ToolError(f"{target.removeprefix('./')} already exists. Unpack into another folder.")
            workspace.write_from(target, os.path.join(temporary_directory, str(index)))
    for name in directory_names:
        workspace.make_folder(_resolve_member(workspace, path, output_directory, name))


def _resolve_member(workspace: Workspace, archive_path: str, output_directory: str, member_name: str) -> str:
    workspace.draft.raise_if_cancelled()
    name = PurePosixPath(member_name)
    if name.is_absolute() or ".." in name.parts:
        raise SandboxViolationError(f"{archive_path} holds {name}, which leads out of its folder.")
    return "./" + join_path(workspace.draft.resolve(output_directory), str(name))
