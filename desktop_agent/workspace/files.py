"""The workspace as tools see it: file operations that read through the draft and add to it."""

import difflib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePosixPath

from desktop_agent.core.changes import Node, iterate_parents, join_path
from desktop_agent.core.errors import SandboxViolationError, ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.documents.tables.table import Table
from desktop_agent.documents.text import DecodedText, compile_newline_insensitive_pattern
from desktop_agent.workspace import contents
from desktop_agent.workspace.disk import read_tags
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import is_lock_file

_UMASK = os.umask(0o022)
os.umask(_UMASK)
_MAX_NAME_BYTES = 255
_MAX_SUGGESTION_CANDIDATES = 2000


class MissingFileError(ToolError, FileNotFoundError):
    def __init__(self, message: str, path: str) -> None:
        super().__init__(message)
        self.path = path


@dataclass
class RefusedVersion:
    """A version of a document that the loss guard refused."""

    node: Node
    previous: Node
    losses: str
    is_accepted: bool = False


@dataclass(frozen=True)
class CallMessages:
    model_notes: tuple[str, ...]
    user_warnings: tuple[str, ...]


class Workspace:
    """Give a tool a parameter of this type to give it access to the workspace, with preview and undo."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.sources: dict[str, None] = {}  # files whose content was read, in order
        self.citations: list[Citation] = []  # evidence that tools found, for the answer
        self.unread: dict[str, None] = {}
        self.model_notes: list[str] = []  # for the model, with the step's result
        self.user_warnings: dict[str, None] = {}  # for the user, with the answer
        self.patched_digests: set[str] = set()  # output of the built-in editors
        self.refused_versions: dict[str, RefusedVersion] = {}
        # Whether the user changed a file, given by path and modification time, after an earlier task showed it.
        self.is_outdated: Callable[[str, int], bool] = lambda path, mtime_ns: False

    def warn(self, message: str) -> None:
        """Report `message` once to the model, with the step's result, and to the user, with the answer."""
        if message not in self.user_warnings:
            self.model_notes.append(message)
            self.user_warnings[message] = None

    def take_messages(self) -> CallMessages:
        """Return the notes and warnings that were reported since the previous call of this method."""
        messages = CallMessages(tuple(self.model_notes), tuple(self.user_warnings))
        self.model_notes = []
        self.user_warnings = {}
        return messages

    def exists(self, path: str) -> bool:
        return self.draft.get_node(self.draft.resolve(path)) is not None

    def find(self, path: str, follow: bool = True) -> tuple[str, Node]:  # noqa: FBT001, FBT002
        resolved = self.draft.resolve(path, follow_symlinks=follow)
        if node := self.draft.get_node(resolved):
            return resolved, node
        raise MissingFileError(f"{path} does not exist.{self._suggest_path(resolved)}", resolved)

    def files(self, folder: str = ".") -> Iterator[tuple[str, Node]]:
        """Yield each file below `folder` that is not hidden."""
        start, node = self.find(folder)
        nodes = self.draft.walk(start, include_hidden=False) if node.kind == "folder" else [(start, node)]
        return ((path, node) for path, node in nodes if node.kind == "file")

    def locate(self, path: str) -> Path:
        """Return a file on disk that has the content of `path`. It must not be written to."""
        resolved, node = self.find(path)
        if node.kind != "file":
            raise ToolError(f"{path} is a folder. List it to see its files.")
        self.sources[resolved] = None
        return self.draft.open_for_reading(node)

    def read_bytes(self, path: str) -> bytes:
        return contents.read_file_bytes(path, self.locate(path))

    def read_text(self, path: str, as_source: bool = False) -> str:  # noqa: FBT001, FBT002
        """Return the text of a text file or a document."""
        resolved = self.find(path)[0]
        file = self.locate(path)
        try:
            return contents.read_file_text(resolved, file, self.draft.cancel_event, as_source=as_source)
        except ToolError:
            self.unread[resolved] = self.sources.pop(resolved)
            raise

    def read_editable_text(self, path: str) -> DecodedText:
        """Return a text file's content with its encoding. Raise `ToolError` for a document or a binary file."""
        _refuse_document(path)
        text = DecodedText.decode(self.read_bytes(path))
        if text is None:
            raise ToolError(f"{path} is not a text file.")
        return text

    def read_table(self, path: str, sheet: str | None = None, decimal: str | None = None) -> Table:
        return Table(
            **contents.read_file_table(self.find(path)[0], self.locate(path), sheet, decimal, self.draft.cancel_event)
        )

    def write(self, path: str, content: str | bytes) -> None:
        """Bytes are written unchanged. Text gets the encoding, byte-order mark and line endings of the old file."""
        self.require_current_version(path)
        if isinstance(content, str):
            old = self._read_replaced_text(path)
            content = old.encode(old.convert_line_endings(content)) if old else content.encode(errors="surrogateescape")
        self._store_blob(path, self.draft.blobs.put_bytes(content))

    def require_current_version(self, path: str) -> None:
        """Refuse to replace a file that the user changed after the model saw it, until it has been read again."""
        resolved = self.draft.resolve(path)
        node = self.draft.get_node(resolved)
        if node is None or node.kind != "file" or node.digest or resolved in self.sources:
            return
        if self.is_outdated(resolved, node.mtime_ns):
            raise ToolError(f"The user has changed {path} since you saw it. Read it again, and keep their changes.")

    def write_from(self, path: str, file: Path | str) -> None:
        self._store_blob(path, self.draft.blobs.put_file(file))

    def append(self, path: str, content: str | bytes, as_line: bool = False) -> None:  # noqa: FBT001, FBT002
        if not self.exists(path):
            self.write(path, content)
        elif isinstance(content, bytes):
            self.write(path, self.read_bytes(path) + content)
        else:
            old = self.read_editable_text(path)
            if as_line and old.content and not old.content.endswith("\n"):
                content = "\n" + content
            self.write(path, old.encode(old.content + old.convert_line_endings(content)))

    def replace(self, path: str, old: str, new: str, only_one: bool = False) -> int:  # noqa: FBT001, FBT002
        """Replace `old` in a text file, and return the number of matches."""
        text = self.read_editable_text(path)
        if not old:
            raise ToolError("Give the exact text to replace.")
        content, count = compile_newline_insensitive_pattern(old).subn(
            lambda _: text.convert_line_endings(new), text.content
        )
        if only_one and count > 1:
            raise ToolError(f"That text is in {path} {count} times. Include more of its surroundings.")
        if count:
            self.write(path, text.encode(content))
        return count

    def make_folder(self, path: str) -> None:
        resolved = self.draft.resolve(path)
        self._create_directories([resolved, *iterate_parents(resolved)])

    def move(self, source: str, destination: str) -> str:
        """Return the new path."""
        source_path, node = self.find(source, follow=False)
        tree = self._list_tree(source_path, node)
        target = self._resolve_target(source_path, destination, is_move=True)
        if target != source_path:
            self._prepare_target(source, source_path, target, is_move=True)
            for path, child in tree:
                self.draft.raise_if_cancelled()
                self.draft.set_node(path, None)
                self.draft.set_node(target + path.removeprefix(source_path), child)
        return target

    def copy(self, source: str, destination: str) -> str:
        """Return the path of the copy."""
        source_path, node = self.find(source)
        tree = self._list_tree(source_path, node)
        target = self._resolve_target(source_path, destination, is_move=False)
        self._prepare_target(source, source_path, target, is_move=False)
        for path, child in tree:
            self.draft.raise_if_cancelled()
            child_target = target + path.removeprefix(source_path)
            self.draft.set_node(child_target, self._copy_node(child, child_target))
        return target

    def delete(self, path: str) -> None:
        tree = self._list_tree(*self.find(path, follow=False))
        if online := [name for name, node in tree if node.online_only]:
            raise ToolError(f"{online[0]} is only online, so deleting it could not be undone. It was left alone.")
        for name, _ in tree:
            self.draft.set_node(name, None)

    def validate_draft(self) -> None:
        """Validate the finished draft before the approval. A subclass raises here to reject it."""

    def _create_directories(self, innermost_first: Iterable[str]) -> None:
        for directory in reversed(list(innermost_first)):
            node = self.draft.get_node(directory)
            if node is None:
                self.draft.set_node(directory, Node("folder", 0o777 & ~_UMASK))
            elif node.kind != "folder":
                raise ToolError(f"{directory} is a file, so it cannot be a folder too.")

    def _read_replaced_text(self, path: str) -> DecodedText | None:
        """Return the text that a write to `path` replaces, if there is any and it can be loaded."""
        _refuse_document(path)
        node = self.draft.get_node(self.draft.resolve(path))
        if node is None or node.online_only or node.size > contents.MAX_TEXT_BYTES:
            return None
        return DecodedText.decode(self.read_bytes(path))

    def _store_blob(self, path: str, digest: str) -> None:
        resolved = self._resolve_destination(path, follow=True)
        old = self.draft.get_node(resolved)
        if (old and old.kind != "file") or path.endswith("/"):
            raise ToolError(f"{path} is a folder. Give the name of a file.")
        self._create_directories(iterate_parents(resolved))
        size = self.draft.blobs.get_path(digest).stat().st_size
        mode = old.mode if old else 0o666 & ~_UMASK
        self.draft.set_node(resolved, Node("file", mode, size, time.time_ns(), digest, old.origin if old else None))

    def _resolve_destination(self, path: str, *, follow: bool) -> str:
        resolved = self.draft.resolve(path, follow_symlinks=follow, keep_case=not follow)
        if any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in resolved.split("/")):
            raise ToolError("That name is too long for a file. Use a shorter one.")
        return resolved

    def _resolve_target(self, source_path: str, destination: str, *, is_move: bool) -> str:
        """Return `destination`, or the path within it if it is a directory."""
        target = self._resolve_destination(destination, follow=False)
        directory = self.draft.resolve(destination)
        existing = self.draft.get_node(directory)
        changes_only_case = is_move and target != source_path and target.casefold() == source_path.casefold()
        if (existing and existing.kind == "folder" and not changes_only_case) or destination.endswith("/"):
            return join_path(directory, source_path.rpartition("/")[2])
        return target

    def _prepare_target(self, source: str, source_path: str, target: str, *, is_move: bool) -> None:
        if (existing_path := self.draft.find_existing_path(target)) and not (is_move and existing_path == source_path):
            raise ToolError(f"{target} already exists, and is never replaced this way. Choose another name.")
        if source_path in iterate_parents(target):
            raise ToolError(f"{source} cannot go inside itself.")
        self._create_directories(iterate_parents(target))

    def _copy_node(self, node: Node, target: str) -> Node:
        if node.kind == "file":
            digest = node.digest or self.draft.blobs.put_file(self.draft.open_for_reading(node))
            # A copy keeps its Finder tags, and the mark of a downloaded file.
            tags = read_tags(self.draft.path_policy.get_real_path(node.origin)) if node.origin else node.tags
            return replace(node, digest=digest, origin=None, online_only=False, tags=tags)
        if node.target is not None:
            self.draft.path_policy.check_link(target, node.target)
            return replace(node, origin=None)
        return node

    def _list_tree(self, path: str, node: Node) -> list[tuple[str, Node]]:
        """Return `path` and its descendants. Raise if it must not be moved, copied or deleted."""
        if not path:
            raise ToolError("That is the whole folder. Name the files in it instead.")
        private_paths = (private for private in self.draft.path_policy.private_paths if private.startswith(f"{path}/"))
        if node.kind != "file" and any(
            os.path.exists(self.draft.path_policy.get_real_path(private)) for private in private_paths
        ):
            raise SandboxViolationError(f"{path} holds private files, such as passwords or keys.")
        if is_lock_file(path):
            raise ToolError(f"{path} shows that a document is open. It must stay where it is.")
        descendants = self.draft.walk(path, strict=True) if node.kind == "folder" else ()
        return [(path, node), *descendants]

    def _suggest_path(self, missing_path: str) -> str:
        name = PurePosixPath(missing_path).name.casefold()
        candidates = islice(self.draft.walk(include_hidden=False), _MAX_SUGGESTION_CANDIDATES)
        paths_by_name = {path.rpartition("/")[2].casefold(): path for path, _ in candidates}
        same_stem = [other for other in paths_by_name if PurePosixPath(other).stem == PurePosixPath(name).stem]
        matches = difflib.get_close_matches(name, paths_by_name, n=1, cutoff=0.8) or same_stem
        return f" Did you mean {paths_by_name[matches[0]]}?" if matches else ""


def _refuse_document(path: str) -> None:
    if contents.is_document(path):
        raise ToolError(f"{path} is not plain text, so it cannot be changed this way. Use Python for it.")
