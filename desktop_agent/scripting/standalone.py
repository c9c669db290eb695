"""The script functions inside a full Python process, so that a script can combine them with libraries such as docx.

That process sees the draft as its working directory, so each call applies its changes there at once.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from desktop_agent.scripting.catalog import SCRIPT_FUNCTIONS, SYNONYMS
from desktop_agent.scripting.functions.base import ScriptContext, ScriptFunction
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy
from desktop_agent.workspace.table_session import TableSession


def bind_functions(*names: str) -> dict[str, Callable[..., Any]]:
    """The named script functions, rooted at the current working directory."""
    return {name: partial(_call_function, SCRIPT_FUNCTIONS[SYNONYMS.get(name, name)], Path.cwd()) for name in names}


def _call_function(function: ScriptFunction, root: Path, /, *args: Any, **kwargs: Any) -> Any:
    with tempfile.TemporaryDirectory() as blob_directory:
        workspace = Workspace(Draft(PathPolicy(root), BlobStore(Path(blob_directory))))
        value = function(ScriptContext(workspace, TableSession(workspace)), *args, **kwargs)
        _apply_draft(workspace.draft)
    for note in workspace.model_notes:
        print(f"[{note}]")
    return value


def _apply_draft(draft: Draft) -> None:
    entries = sorted(draft.entries.items())  # a directory precedes its content
    staged: dict[str, Path] = {}
    for path, node in entries:
        if node and node.kind == "file" and not node.digest:
            staged[path] = draft.get_content_file(node).rename(draft.root / f".{uuid.uuid4().hex}")
    for path, node in reversed(entries):
        target = draft.root / path
        if node is None and os.path.lexists(target):
            (os.rmdir if target.is_dir(follow_symlinks=False) else os.unlink)(target)
    for path, node in entries:
        target = draft.root / path
        if path in staged:
            staged[path].rename(target)
        elif node and node.kind == "folder":
            target.mkdir(exist_ok=True)
        elif node and node.target is not None:
            target.symlink_to(node.target)
        elif node:
            shutil.copyfile(draft.get_content_file(node), target)
