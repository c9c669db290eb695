"""The standard-library modules that the contained interpreter lacks and that the host provides."""

import difflib
import string
import textwrap
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace import archives
from desktop_agent.workspace.files import Workspace

# The interpreter asks the file system for the source of a module that it does not know.
MODULE_SOURCES = {
    "./glob/__init__.py": """
from pathlib import Path
def glob(pattern, recursive=False):
    pattern = str(pattern) if recursive else str(pattern).replace("**", "*")
    return sorted([str(path) for path in Path().glob(pattern)])
iglob = glob
""",
    "./difflib/__init__.py": """
from _difflib import call_function, call_matcher
def unified_diff(*args, **kwargs): return iter(call_function("unified_diff", args, kwargs))
def context_diff(*args, **kwargs): return iter(call_function("context_diff", args, kwargs))
def ndiff(*args, **kwargs): return iter(call_function("ndiff", args, kwargs))
def get_close_matches(word, possibilities, *args, **kwargs):
    return call_function("get_close_matches", (word, list(possibilities), *args), kwargs)
class Differ:
    def compare(self, a, b): return ndiff(a, b, charjunk=None)
class SequenceMatcher:
    def __init__(self, isjunk=None, a="", b="", autojunk=True):
        if isjunk is not None:
            raise NotImplementedError("isjunk is not yet supported")
        self.a = a
        self.b = b
        self.autojunk = autojunk
    def ratio(self): return call_matcher("ratio", self.a, self.b, self.autojunk)
    def quick_ratio(self): return call_matcher("quick_ratio", self.a, self.b, self.autojunk)
    def get_opcodes(self): return [tuple(item) for item in call_matcher("get_opcodes", self.a, self.b, self.autojunk)]
""",
}
_DIFF_FUNCTIONS = ("unified_diff", "context_diff", "ndiff", "get_close_matches")
_MATCHER_METHODS = ("ratio", "quick_ratio", "get_opcodes")
_STRING_CONSTANTS = ("ascii_letters", "ascii_lowercase", "ascii_uppercase", "digits", "punctuation", "whitespace")
_TEXTWRAP_FUNCTIONS = ("dedent", "fill", "indent", "shorten", "wrap")


def build_host_modules(workspace: Workspace, tool_names: Collection[str]) -> dict[str, dict[str, Any]]:
    """The attributes of each module. Diffs take quadratic time, so they run in the worker, which can be stopped."""
    cancel_event = workspace.draft.cancel_event
    return {
        "_difflib": {
            "call_function": isolated(call_diff_function, cancel_event),
            "call_matcher": isolated(call_matcher_method, cancel_event),
        },
        "shutil": _build_shutil(workspace, tool_names),
        "string": {name: getattr(string, name) for name in (*_STRING_CONSTANTS, "capwords")},
        "textwrap": {name: getattr(textwrap, name) for name in _TEXTWRAP_FUNCTIONS},
    }


def call_diff_function(name: str, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
    if name not in _DIFF_FUNCTIONS:
        raise ToolError(f"name must be one of {_DIFF_FUNCTIONS}, got {name!r}")
    output: Iterator[Any] = getattr(difflib, name)(*args, **kwargs)
    return list(output)


def call_matcher_method(name: str, first: Any, second: Any, autojunk: Any) -> Any:
    if name not in _MATCHER_METHODS:
        raise ToolError(f"name must be one of {_MATCHER_METHODS}, got {name!r}")
    return getattr(difflib.SequenceMatcher(None, first, second, autojunk), name)()


def _build_shutil(workspace: Workspace, tool_names: Collection[str]) -> dict[str, Callable[..., Any]]:
    """As in CPython, except that no file is replaced and that missing parent directories are created."""
    return {
        name: partial(function, workspace)
        for name, (function, required_tool) in _SHUTIL_FUNCTIONS.items()
        if required_tool in tool_names
    }


def _move_path(workspace: Workspace, src: object, dst: object) -> str:
    return workspace.move(str(src), str(dst))


def _copy_path(workspace: Workspace, src: object, dst: object) -> str:
    return workspace.copy(str(src), str(dst))


def _delete_tree(workspace: Workspace, path: object) -> None:
    workspace.delete(str(path))


def _unpack_archive(workspace: Workspace, filename: object, extract_dir: object = ".") -> None:
    archives.unpack_archive(workspace, str(filename), str(extract_dir))


def _make_archive(workspace: Workspace, base_name: object, format: str, root_dir: object = ".") -> str:
    if format != "zip":
        raise NotImplementedError(f"format {format!r} is not yet supported")
    archives.save_archive(workspace, f"{base_name}.zip", [str(root_dir)])
    return f"{base_name}.zip"


_SHUTIL_FUNCTIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "move": (_move_path, "move_file"),
    **dict.fromkeys(("copy", "copy2", "copyfile", "copytree"), (_copy_path, "copy_file")),
    "rmtree": (_delete_tree, "delete_file"),
    "make_archive": (_make_archive, "write_file"),
    "unpack_archive": (_unpack_archive, "write_file"),
}
