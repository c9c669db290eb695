"""Synchronise a machine's copy of the workspace with a draft. The machine's reports are untrusted."""

import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from desktop_agent.core.changes import Node, iterate_parents
from desktop_agent.execution.backend import Traffic
from desktop_agent.execution.change_import import Delta
from desktop_agent.execution.guest import placeholders
from desktop_agent.execution.guest.remote.pack import Reader, Writer
from desktop_agent.execution.selection import MAX_ENTRIES, Selection
from desktop_agent.storage.blobs import hash_file
from desktop_agent.workspace.disk import is_case_insensitive
from desktop_agent.workspace.draft import Draft


@dataclass(frozen=True)
class _RemoteEntry:
    """The state of a remote path. A file without `digest` is a placeholder; without `node`, the state is unknown."""

    node: Node | None = None
    digest: str = ""


@dataclass
class Report:
    """The changes on a machine. Each new or changed path is staged as a real file, link or directory."""

    delta: Delta = field(default_factory=Delta)
    digests: dict[str, str] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    refusal: str = ""


class RemoteMirror:
    """One machine's copy. It outlives tasks, so that a later task uploads only the differences."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._entries: dict[str, _RemoteEntry] = {}
        self._mirrored_roots: object = None

    def send(self, draft: Draft, selection: Selection, writer: Writer) -> None:
        """If this fails, the copy is in an unknown state."""
        nodes = selection.nodes
        entries = self._entries
        has_same_roots = self._mirrored_roots == (folders := (draft.root, draft.path_policy.mounts))
        self._mirrored_roots = folders

        def is_current(path: str) -> bool:
            old = entries[path].node
            new = nodes.get(path)
            if old and new and old.kind == new.kind == "folder":
                return old.mode == new.mode
            is_placeholder = bool(old and old.kind == "file" and not entries[path].digest)
            return (
                has_same_roots
                and new is not None
                and old == new
                and is_placeholder == (path in selection.placeholder_paths)
            )

        stale = {path: entries[path] for path in entries if not is_current(path)}
        missing = [path for path in nodes if path in stale or path not in entries]
        reused = self._find_reusable_files(
            draft, stale, {path: nodes[path] for path in missing if path not in selection.placeholder_paths}
        )
        for index, (source, _) in enumerate(reused.values()):
            writer.record("keep", source, index)
        for path in sorted(stale.keys() - nodes.keys(), reverse=True):
            writer.record("gone", path)
            del entries[path]
        indexes = {path: index for index, path in enumerate(reused)}
        for path in missing:
            draft.raise_if_cancelled()
            node = nodes[path]
            digest = ""
            if node.kind == "folder":
                writer.record("folder", path, node.mode)
            elif node.target is not None:
                writer.record("link", path, node.target)
            elif path in reused:
                digest = reused[path][1]
                writer.record("kept", path, node.mode, node.mtime_ns, indexes[path], digest)
            else:
                digest = self._send_file(draft, path, node, writer, is_placeholder=path in selection.placeholder_paths)
            entries[path] = _RemoteEntry(node, digest)

    def receive(self, draft: Draft, reader: Reader, staging: Path, max_bytes: int) -> Report:
        """Stage the reported changes. A report that describes no valid directory tree raises `ValueError`."""
        report = Report()
        remaining_bytes = max_bytes or float("inf")
        delta = report.delta

        def write(block: bytes) -> None:
            nonlocal remaining_bytes
            if (remaining_bytes := remaining_bytes - len(block)) < 0:
                raise ValueError("more bytes than the limit")
            self._traffic.bytes_received += len(block)
            file.write(block)

        for index, (kind, path, *fields) in enumerate(reader.records()):
            if not isinstance(path, str) or path in delta.modified or path in delta.removed or index > 4 * MAX_ENTRIES:
                raise ValueError("a wrong list of files")
            staged_path = f"{staging}/{index}"  # never the reported name, which could lead anywhere
            if kind == "gone":
                if path in self._entries:
                    delta.removed.add(path)
                continue
            delta.modified[path] = staged_path
            if kind == "file":
                with open(staged_path, "xb") as file:
                    report.digests[path] = reader.content(write)
                self._traffic.files_received += 1
            self._stage(report, kind, path, fields)
        self._validate_tree(draft, report)
        return report

    def record_report(self, draft: Draft, report: Report, *, is_imported: bool) -> None:
        for path in report.delta.removed:
            del self._entries[path]
        for path in report.delta.modified:
            node = draft.get_node(path) if is_imported else None
            if node and node.kind == "file":
                node = replace(node, mode=report.modes.get(path, node.mode)) if report.digests.get(path) else None
            self._entries[path] = _RemoteEntry(node, report.digests.get(path, ""))

    def _find_reusable_files(
        self, draft: Draft, stale: dict[str, _RemoteEntry], needed: dict[str, Node]
    ) -> dict[str, tuple[str, str]]:
        """Map each needed file whose content is in a stale remote file to that file's path and digest."""
        sizes = {old.node.size for old in stale.values() if old.node and old.digest}
        paths_by_digest = defaultdict[str, list[str]](list)
        for path, old in stale.items():
            if old.node:
                paths_by_digest[old.digest].append(path)
        reused = {}
        for path, node in needed.items():
            if node.kind == "file" and node.size in sizes and os.access(draft.get_content_file(node), os.R_OK):
                draft.raise_if_cancelled()
                if sources := paths_by_digest.get(digest := node.digest or hash_file(draft.get_content_file(node))):
                    reused[path] = sources.pop(), digest
        return reused

    def _send_file(self, draft: Draft, path: str, node: Node, writer: Writer, *, is_placeholder: bool) -> str:
        if is_placeholder or not os.access(draft.get_content_file(node), os.R_OK):
            writer.record("stand-in", path, max(node.size, placeholders.MIN_SIZE), node.mtime_ns)
            return ""
        with open(draft.get_content_file(node), "rb") as file:
            writer.record("file", path, node.mode, node.mtime_ns)
            self._traffic.files_sent += 1
            self._traffic.bytes_sent += node.size
            return writer.content(file)

    def _stage(self, report: Report, kind: str, path: str, fields: list[Any]) -> None:
        staged_path = report.delta.modified[path]
        if kind in ("file", "folder"):
            report.modes[path], mtime_ns = fields
            if kind == "folder":
                os.mkdir(staged_path)
                report.folders.add(path)
            os.utime(staged_path, ns=(mtime_ns, mtime_ns))
            os.chmod(staged_path, report.modes[path] & (0o3777 if kind == "folder" else 0o777))
        elif kind == "link":
            try:
                os.symlink(fields[0], staged_path)
            except OSError as error:
                report.refusal = f"The link {path} cannot be made on this computer ({error.strerror})."
        elif kind == "moved":
            source, mode = fields
            placeholders.make(staged_path, source, placeholders.MIN_SIZE, 0)
            os.chmod(staged_path, mode & 0o777)
            report.digests[path] = self._entries.get(source, _RemoteEntry()).digest
        else:
            report.refusal = f"{path} is a device, pipe or socket, which cannot be saved in the folder."

    def _validate_tree(self, draft: Draft, report: Report) -> None:
        """Require each parent to be a real directory: a path below a link could escape the workspace."""
        delta = report.delta

        def is_folder(path: str) -> bool:
            if path in delta.modified or path in delta.removed:
                return path in report.folders
            node = self._entries.get(path, _RemoteEntry()).node
            return bool(node and node.kind == "folder")

        if not report.refusal and not all(
            is_folder(folder) for path in delta.modified for folder in iterate_parents(path)
        ):
            raise ValueError("a file outside any folder")
        if delta.modified and is_case_insensitive(draft.root):
            paths_by_casefold = {path.casefold(): path for path in self._entries.keys() - delta.removed}
            for path in delta.modified:
                if (other := paths_by_casefold.setdefault(path.casefold(), path)) != path:
                    report.refusal = f"{path} and {other} would be the same file on this computer."
