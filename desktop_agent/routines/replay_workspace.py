"""A routine's workspace, which hides partially written files and refuses inputs whose schema has changed."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from desktop_agent.core.changes import Node
from desktop_agent.core.errors import RunStopped, ToolError
from desktop_agent.routines.parameters import ParameterBinder
from desktop_agent.routines.partial_files import is_unfinished
from desktop_agent.routines.routine import Columns, Recipe
from desktop_agent.routines.schemas import describe_difference, has_unknown_suffix, read_schema
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.disk import has_same_signature, read_node
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace

_ABANDONED_SECONDS = 24 * 3600  # an older partial file counts as abandoned, so a routine may change it


class ReplayWorkspace(Workspace):
    def __init__(self, draft: Draft, settle_seconds: float) -> None:
        """A file counts as finished once it has not changed for `quiet` seconds."""
        super().__init__(draft)
        self.problem = ""  # kept, because a script or a model may swallow the error
        self.skipped_paths: dict[str, None] = {}
        self._settle_seconds = settle_seconds
        self._wait_start_ns = 0
        self._recipe: Recipe | None = None
        self._tables: dict[str, Columns] = {}
        self._checked: set[str] = set()

    def expect_recipe(self, recipe: Recipe, binder: ParameterBinder) -> None:
        """Start checking inputs against `recipe`. Call it before the first step. Blocks."""
        self._recipe = recipe
        self.problem = ""
        self._tables = {binder.bind_text(path): columns for path, columns in recipe.tables.items()}
        self._checked.clear()
        self.unread.clear()
        code = "\n".join(step.text for step in recipe.steps if step.reads_unseen)
        for path in (binder.bind_text(path) for path in recipe.tables if Path(path).name in code):
            self.locate(path)

    def files(self, folder: str = ".") -> Iterator[tuple[str, Node]]:
        for path, node in super().files(folder):
            if self._is_being_written(node):
                self.skipped_paths[path] = None
                continue
            if self._recipe and node.origin == path and has_unknown_suffix(self._recipe, path):
                self._refuse(f"{path} is a kind of file that was not there when the steps were saved.")
            yield path, node

    def locate(self, path: str) -> Path:
        resolved, node = self.find(path)
        if node.kind == "file" and node.origin and node.origin not in self._checked:
            self._checked.add(node.origin)
            self._require_complete(node)
            if self._tables and get_suffix(resolved) in TABLES and not node.digest:
                self._require_schema(node.origin, self.draft.get_content_file(node))
        return super().locate(path)

    def copy(self, source: str, destination: str) -> str:
        start, top = self.find(source)
        for _, node in [(start, top), *(self.draft.walk(start, include_hidden=False) if top.kind == "folder" else ())]:
            self._require_complete(node)
        return super().copy(source, destination)

    def validate_draft(self) -> None:
        with contextlib.suppress(ToolError):
            for change in self.draft.get_changes():
                if change.before and (node := read_node(self.draft.path_policy, change.old_path)):
                    self._require_complete(node)
        if self.problem:
            raise RunStopped("blocked", self.problem)

    def _require_complete(self, node: Node) -> None:
        if self._is_being_written(node):
            self._refuse(f"{node.origin} is still being written. Run this again when it is complete.")

    def _require_schema(self, path: str, file: Path) -> None:
        """A table that the recipe does not list must have the schema of one that it lists."""
        now = read_schema(path, file, self.draft.cancel_event)
        expected = [self._tables[path]] if path in self._tables else list(self._tables.values())
        differences = [describe_difference(columns, now) for columns in expected]
        if all(differences):
            self._refuse(f"{path} {differences[0]}")

    def _is_being_written(self, node: Node) -> bool:
        if node.kind != "file" or node.digest or node.online_only or not node.origin:
            return False
        age = abs(time.time() - node.mtime_ns / 1e9)
        if age < _ABANDONED_SECONDS and is_unfinished(self.draft.get_content_file(node)):
            return True
        if age > self._settle_seconds:
            return False
        # One wait serves all the files that were there before it. Any that changes later is being written.
        if not self._wait_start_ns:
            self._wait_start_ns = time.time_ns()
            self.draft.cancel_event.wait(self._settle_seconds)
        now = read_node(self.draft.path_policy, node.origin)
        return now is None or not has_same_signature(now, node) or self._wait_start_ns < now.mtime_ns <= time.time_ns()

    def _refuse(self, problem: str) -> NoReturn:
        self.problem = self.problem or problem
        raise ToolError(problem)
