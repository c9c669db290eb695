"""The text that shows a change in an approval and in the history."""

import difflib
import re
from pathlib import Path

from desktop_agent.core import formatting
from desktop_agent.core.changes import Change, Node
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.word import references
from desktop_agent.documents.readers import cell_diff
from desktop_agent.documents.readers.registry import IMAGES, SPREADSHEETS
from desktop_agent.documents.worker import isolated
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.contents import get_suffix, is_document, read_file_text
from desktop_agent.workspace.path_policy import PathPolicy

_MAX_TEXT_BYTES = 20_000_000
_MAX_LISTED_WORKBOOK_BYTES = 5_000_000  # for a new or deleted workbook, of which every cell differs
_MAX_LINES = 2000
_MAX_CELL_LINES = 20_000
_MAX_LINE_LENGTH = 2000
_CONTEXT_LINES = 3
_DIFF_HEADER_LINES = 3
_MAX_MATCHED_LINE_PAIRS = 25_000_000  # difflib is quadratic at worst


class Differ:
    """Shows a change as text, before or after it lands."""

    def __init__(self, path_policy: PathPolicy, blobs: BlobStore) -> None:
        self._path_policy = path_policy
        self._blobs = blobs

    def __call__(self, change: Change) -> str:
        old = change.before
        new = change.after
        if change.is_folder:
            return ""
        if old and new and not change.rewrites:
            return f"Permissions: {old.mode:o} → {new.mode:o}" if old.mode != new.mode else ""
        nodes = [node for node in (old, new) if node]
        try:
            if get_suffix(change.path) in SPREADSHEETS and all(node.kind == "file" for node in nodes):
                text = _join_lines(self._diff_cells(change), _MAX_CELL_LINES)
            else:
                lines = _diff_lines(self._read_lines(change.old_path, old), self._read_lines(change.path, new))
                text = _join_lines(lines, _MAX_LINES)
        except ToolError, OSError:
            return "No preview. Size: " + " → ".join(formatting.format_size(node.size) for node in nodes)
        return text or ("The text is the same; only its form differs." if old and new else "(empty)")

    def _diff_cells(self, change: Change) -> list[str]:
        only_node = None if change.rewrites else change.before or change.after
        if only_node and only_node.size > _MAX_LISTED_WORKBOOK_BYTES:
            raise ToolError(f"{change.path} is too large to list")
        old_file = str(self._locate(change.old_path, change.before)) if change.before else None
        new_file = str(self._locate(change.path, change.after)) if change.after else None
        return [
            f"{sign}{sheet}!{address}: {formatting.escape_to_one_line(text)}"
            for sheet, address, old_text, new_text in isolated(cell_diff.list_changed_cells)(old_file, new_file)
            for sign, text in (("-", old_text), ("+", new_text))
            if text
        ]

    def _locate(self, path: str, node: Node) -> Path:
        if node.online_only:
            raise ToolError(f"{path} is only online")
        blob = self._blobs.get_path(node.digest) if node.digest else None
        return blob if blob and blob.exists() else Path(self._path_policy.get_real_path(path))

    def _read_lines(self, path: str, node: Node | None) -> list[str]:
        if node is None:
            return []
        if node.target is not None:
            return [f"link to {node.target}"]
        if get_suffix(path) in IMAGES or (node.size > _MAX_TEXT_BYTES and not is_document(path)):
            raise ToolError(f"{path} is an image, or too large to compare")
        file = self._locate(path, node)
        text = read_file_text(path, file, as_source=True, ocr_deadline=0)
        lines = re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")) if text else []
        if get_suffix(path) in (".docx", ".docm"):
            lines += [f"Link: {target}" for target in isolated(references.list_link_targets)(str(file))]
        return lines


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    start = max(_count_common_lines(old, new) - _CONTEXT_LINES, 0)
    trailing_count = max(_count_common_lines(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT_LINES, 0)
    old = old[start : len(old) - trailing_count]
    new = new[start : len(new) - trailing_count]
    if len(old) * len(new) > _MAX_MATCHED_LINE_PAIRS:
        return [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    lines = list(difflib.unified_diff(old, new, lineterm="", n=_CONTEXT_LINES))[_DIFF_HEADER_LINES:]
    return ["…" if line.startswith("@@") else line for line in lines]


def _count_common_lines(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(old), len(new)))


def _join_lines(lines: list[str], max_lines: int) -> str:
    shown = [formatting.truncate_middle(line, _MAX_LINE_LENGTH) for line in lines[:max_lines]]
    if len(lines) > max_lines:
        shown.append(f"… and {formatting.format_count(len(lines) - max_lines, 'more line')}")
    return formatting.escape_invisible("\n".join(shown))
