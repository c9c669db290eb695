"""The file system as a script sees it through `open`, `os` and `pathlib`: the draft, and nothing else."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import NOT_HANDLED, MontyFileHandle, StatResult
from pydantic_monty.os_access import ScanEntry

from desktop_agent.core.changes import Node, join_path
from desktop_agent.core.errors import ToolError
from desktop_agent.scripting.functions.base import ScriptContext
from desktop_agent.scripting.modules import MODULE_SOURCES
from desktop_agent.scripting.surrogates import escape_surrogates, restore_surrogates
from desktop_agent.scripting.write_buffer import WriteBuffer
from desktop_agent.workspace import serialization

_REQUIRED_TOOLS = {
    **dict.fromkeys(("exists", "is_file", "is_dir", "is_symlink", "iterdir", "scan", "stat"), "list_files"),
    **dict.fromkeys(("read_text", "read_bytes"), "read_file"),
    **dict.fromkeys(("write_text", "write_bytes", "mkdir"), "write_file"),
    **dict.fromkeys(("append_text", "append_bytes"), "append_file"),
    **dict.fromkeys(("unlink", "rmdir"), "delete_file"),
    "rename": "move_file",
}
_TOOL_BY_OPEN_MODE = {"r": "read_file", "a": "append_file", "w": "write_file", "x": "write_file"}
_NODE_KINDS = {"is_file": "file", "is_dir": "folder", "is_symlink": "link"}


class DraftFilesystem:
    """The script's root directory is the workspace."""

    def __init__(self, context: ScriptContext, tool_names: Collection[str], buffer: WriteBuffer) -> None:
        self._context = context
        self._workspace = context.workspace
        self._draft = context.workspace.draft
        self._tool_names = tool_names
        self._buffer = buffer
        self._opened_paths: set[str] = set()  # opened for writing, so that appending needs no other tool

    def __call__(self, *, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], **_: Any) -> Any:
        action = name.removeprefix("Path.")
        if action in ("resolve", "absolute"):
            return str(args[0])
        if action != "open" and action not in _REQUIRED_TOOLS:
            return NOT_HANDLED
        path = self._convert_path(args[0])
        if action == "read_text" and path in MODULE_SOURCES:
            return MODULE_SOURCES[path]
        if action.startswith("append"):
            return self._buffer_write(path, args[1])
        self._require_tool(_REQUIRED_TOOLS.get(action) or _TOOL_BY_OPEN_MODE[args[1][0]])
        if action == "open":
            return self._open_file(path, args[0], args[1])
        if _REQUIRED_TOOLS[action] == "list_files":
            self._buffer.flush_all()
            return self._read_metadata(action, path, args[0], kwargs)
        if action.startswith("read"):
            self._buffer.flush_paths([path])
            return self._context.read_text(path) if action == "read_text" else self._workspace.read_bytes(path)
        self._buffer.flush_all()
        return self._modify_path(action, path, args)

    def _require_tool(self, name: str) -> None:
        if name not in self._tool_names:
            raise ToolError(f"This needs the tool {name}, which this agent does not have.")

    def _open_file(self, path: str, guest_path: object, mode: str) -> MontyFileHandle:
        self._buffer.flush_paths([path])
        if "r" in mode:
            self._workspace.locate(path)
        elif "x" in mode and self._workspace.exists(path):
            raise FileExistsError(path)
        else:
            self._opened_paths.add(path)
            self._buffer.add_items(path, self._append_chunks if "a" in mode else self._replace_with_chunks, [])
        return MontyFileHandle(str(guest_path), mode)

    def _buffer_write(self, path: str, chunk: str | bytes) -> int:
        if path not in self._opened_paths:
            self._require_tool("append_file")
        is_replacing = self._buffer.get_writer(path) == self._replace_with_chunks
        self._buffer.add_items(path, self._replace_with_chunks if is_replacing else self._append_chunks, [chunk])
        return len(chunk)

    def _replace_with_chunks(self, path: str, chunks: list[Any]) -> None:
        """One write of all chunks keeps the file's encoding and line endings."""
        serialization.save(self._workspace, path, _join_chunks(chunks))

    def _append_chunks(self, path: str, chunks: list[Any]) -> None:
        self._workspace.append(path, _join_chunks(chunks))

    def _read_metadata(self, action: str, path: str, guest_path: Any, options: dict[str, Any]) -> Any:
        if action == "iterdir":
            return [
                PurePosixPath(guest_path, escape_surrogates(name))
                for name in self._list_entries(path, is_recursive=False)
            ]
        if action == "scan":
            entries = {"": self._workspace.find(path)[1]}
            entries |= self._list_entries(path, is_recursive=options.get("max_depth") != 1)
            return [
                ScanEntry(escape_surrogates(name), node.kind == "folder", node.kind == "file", node.kind == "link")
                for name, node in entries.items()
            ]
        if action == "stat":
            return _build_stat_result(self._workspace.find(path)[1])
        node = self._draft.get_node(self._draft.resolve(path, follow_symlinks=action != "is_symlink"))
        return node is not None and _NODE_KINDS.get(action, node.kind) == node.kind

    def _list_entries(self, path: str, *, is_recursive: bool) -> dict[str, Node]:
        """The entries below a directory, by their path relative to it."""
        root = self._workspace.find(path)[0]
        if is_recursive:
            nodes = dict(self._draft.walk(root))
        else:
            nodes = {join_path(root, name): node for name, node in self._draft.listdir(root).items()}
        return {item[len(root) :].lstrip("/"): nodes[item] for item in self._context.listings.record_listing([*nodes])}

    def _modify_path(self, action: str, path: str, args: tuple[Any, ...]) -> int | None:
        if action.startswith("write"):
            serialization.save(self._workspace, path, args[1])
            return len(args[1])
        if action == "mkdir":
            self._workspace.make_folder(path)
        elif action == "rename":
            self._workspace.move(path, self._convert_path(args[1]))
        else:
            resolved, node = self._workspace.find(path, follow=False)
            if node.kind == "folder" and (action == "unlink" or self._draft.listdir(resolved)):
                raise ToolError(f"{resolved} is a folder with files in it.")
            self._workspace.delete(path)
        return None

    def _convert_path(self, guest_path: object) -> str:
        root = self._draft.root.as_posix()
        path: str = restore_surrogates(str(guest_path))
        return path if f"{path}/".startswith(root + "/") else f".{path}"


def _join_chunks(chunks: list[Any]) -> Any:
    return chunks[0][:0].join(chunks) if chunks else ""


def _build_stat_result(node: Node) -> StatResult:
    if node.kind == "folder":
        return StatResult.dir_stat(node.mode, node.mtime_ns / 1e9)
    return StatResult.file_stat(node.size, node.mode, node.mtime_ns / 1e9)
