"""What a copy of the draft contains. Large and online-only files are placeholders until a command needs them."""

import os
import stat
from collections.abc import Callable, Iterable
from posixpath import basename, dirname

from desktop_agent.core import formatting
from desktop_agent.core.changes import Node, iterate_parents
from desktop_agent.core.errors import ToolError
from desktop_agent.execution.change_import import Delta, get_placeholder_source
from desktop_agent.execution.guest import placeholders
from desktop_agent.workspace.draft import Draft

MAX_ENTRIES = 250_000
MAX_BYTES = 1_000_000_000
MAX_FILE_BYTES = 8 << 20
UNCONFINED_MAX_BYTES = 5_000_000_000


class Selection:
    """`on_directory` is called with the path of each directory before it is listed."""

    def __init__(self, *, confined: bool = True, on_directory: Callable[[str], None] = lambda path: None) -> None:
        self.nodes: dict[str, Node] = {}
        self.placeholder_paths: set[str] = set()
        self._confined = confined
        self._on_directory = on_directory
        self._required: set[str] = set()
        self._placeholder_candidates: dict[str, Node] = {}
        self._total_bytes = 0

    def select_all(self, draft: Draft, command: str) -> None:
        """List the whole draft. A file whose name is in `command` is not made a placeholder."""
        self.nodes = {}
        self._placeholder_candidates = {}
        self._total_bytes = 0
        self._add_descendants(draft, "")
        self.placeholder_paths = self._choose_placeholders(command)

    def update(self, draft: Draft, command: str, changed_paths: set[str]) -> set[str]:
        """Like `select_all`, if only `changed_paths` differ since the last call. Return the examined paths."""
        examined = set(changed_paths)
        removed_directories = set()
        for path in sorted(changed_paths):
            was_directory = self.is_directory(path)
            is_reachable = self.is_directory(dirname(path)) and not draft.path_policy.is_private(path)
            self._set_node(path, draft.get_node(path) if is_reachable else None)
            if was_directory and not self.is_directory(path):
                removed_directories.add(path)
            elif self.is_directory(path) and not was_directory:
                examined.update(self._add_descendants(draft, path))
        for path in find_descendants(self.nodes, removed_directories):
            self._set_node(path, None)
            examined.add(path)
        self.placeholder_paths = self._choose_placeholders(command)
        return examined

    def clear_required_paths(self) -> None:
        """Allow the files that earlier commands needed to become placeholders again."""
        self._required = set()

    def is_directory(self, path: str) -> bool:
        return not path or (path in self.nodes and self.nodes[path].kind == "folder")

    def require_accessed_placeholders(self, delta: Delta, output: str) -> bool:
        """Whether the command failed on placeholders, which the next selection then replaces with real files."""
        errors = "\n".join(line for line in output.splitlines() if "denied" in line or "Errno 13" in line)
        accessed = {path for path in self.placeholder_paths if basename(path) in errors}
        for path, real_path in delta.modified.items() if self.placeholder_paths else ():
            # A placeholder whose mode was changed could have been read as zeros.
            origin = get_placeholder_source(real_path)
            if origin and (basename(path) in errors or stat.S_IMODE(os.lstat(real_path).st_mode)):
                accessed.add(origin)
        required = {
            path for path in accessed & self.placeholder_paths - self._required if not self.nodes[path].online_only
        }
        self._required |= required
        return bool(required)

    def describe_placeholders(self, delta: Delta) -> str:
        if not (remaining := self.placeholder_paths - delta.removed):
            return ""
        files = formatting.format_count(len(remaining), "large or online-only file")
        return f"({files}, such as {min(remaining)}, can be read only by a command that names them.)"

    def _add_descendants(self, draft: Draft, directory: str) -> list[str]:
        paths = []
        self._on_directory(directory)
        for path, node in draft.walk(directory):
            paths.append(path)
            self._set_node(path, node)
            if node.kind == "folder":
                self._on_directory(path)
        return paths

    def _set_node(self, path: str, node: Node | None) -> None:
        if old := self.nodes.pop(path, None):
            self._total_bytes -= old.size
            self._placeholder_candidates.pop(path, None)
        if node:
            self.nodes[path] = node
            self._total_bytes += node.size
            if node.size >= placeholders.MIN_SIZE or node.online_only:
                self._placeholder_candidates[path] = node
            if len(self.nodes) > MAX_ENTRIES:
                raise ToolError(f"Commands need a folder of at most {MAX_ENTRIES:,} files. Choose a smaller one.")

    def _choose_placeholders(self, command: str) -> set[str]:
        candidates = self._placeholder_candidates
        if not self._confined:  # Nothing would stop a command from reading a placeholder.
            if self._total_bytes > UNCONFINED_MAX_BYTES or any(node.online_only for node in candidates.values()):
                raise ToolError("Without a sandbox, commands need a folder under 5 GB with no online-only files.")
            return set()
        chosen = set()
        available_bytes = MAX_BYTES - self._total_bytes + sum(node.size for node in candidates.values())
        for size, path in sorted((node.size, path) for path, node in candidates.items()):
            available_bytes -= size
            online_only = candidates[path].online_only
            if size >= placeholders.MIN_SIZE and (available_bytes < 0 or size > MAX_FILE_BYTES or online_only):
                is_named = basename(path) in command and not online_only and size < MAX_BYTES // 10
                if not is_named and path not in self._required:
                    chosen.add(path)
        return chosen


def find_descendants(paths: Iterable[str], directories: set[str]) -> list[str]:
    """Return those of `paths` that lie below any of `directories`."""
    return [path for path in paths if not directories.isdisjoint(iterate_parents(path))] if directories else []
