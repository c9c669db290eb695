"""Literal search of a workspace, duplicate detection, and reading a long file in parts."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from desktop_agent.core import formatting
from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.passages import select_passages
from desktop_agent.documents.readers import registry as readers
from desktop_agent.documents.text import detect_encoding
from desktop_agent.storage.blobs import hash_file
from desktop_agent.workspace import bulk_reading, contents
from desktop_agent.workspace.files import Workspace

_MAX_LINES = 40
_MAX_LINES_PER_FILE = 5
_MAX_UNREAD_NAMES = 5
_MAX_UNREAD_REASONS = 6
_MAX_RETAINED_LENGTH = 2_000_000
_CONTEXT_BEFORE = 200
_CONTEXT_AFTER = 300


@dataclass
class SearchResult:
    query: str
    file_count: int = 0
    match_counts: dict[str, int] = field(default_factory=dict)  # matching lines, by path
    lines: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # the reason, by path
    texts: list[tuple[str, str]] = field(default_factory=list)  # paths and blocks, up to `_MAX_RETAINED_LENGTH`
    has_all_text: bool = True  # whether `texts` holds everything that was searched

    def find_related_lines(self, max_chars: int, min_score_ratio: float = 1 / 3) -> list[str]:
        """The lines that have the rarest of the query's words, each prefixed with its path."""
        lines = (f"{path}: {line}" for path, block in self.texts for line in block.splitlines() if line.strip())
        return select_passages("\n".join(lines), self.query, max_chars, min_score_ratio)

    def list_infix_only_paths(self) -> list[str]:
        """Paths that match only inside a word ("unpaid" for "paid"), if other paths match at a word's start."""
        if not self.has_all_text or not self.query[0].isalpha():
            return []
        word_start = re.compile(rf"(?<![a-zà-öø-ÿа-я]){_build_pattern(self.query).pattern}")
        texts = [*((path, _normalize_text(path)) for path in self.match_counts), *self.texts]
        matched = {path for path, text in texts if path in self.match_counts and word_start.search(text.lower())}
        return [path for path in self.match_counts if path not in matched] if matched else []

    def format_report(self, related_lines: Sequence[str] | None = None) -> str:
        """The text for a model. `related_lines` defaults to the keyword matches of a phrase that was not found."""
        if related_lines is None:
            related_lines = (
                self.find_related_lines(1500, min_score_ratio=0.5)
                if not self.match_counts and " " in self.query.strip()
                else []
            )
        if self.lines:
            lines = list(self.lines)
        elif self.unread:
            lines = [f"{self.query!r} is not in the files that were read. It may be in those that were not."]
        else:
            lines = [f"Nothing has {self.query!r}."]
        if related_lines:
            lines += ["Closest passages:", *related_lines]
        match_count = formatting.format_count(sum(self.match_counts.values()), "matching line")
        summary = f"{match_count} in {len(self.match_counts):,} of {formatting.format_count(self.file_count, 'file')}."
        report = "\n".join([*lines, f"[{' '.join([summary, *self._describe_unread()])}]"])
        return report.encode(errors="replace").decode()  # an undecodable file name holds surrogates

    def _describe_unread(self) -> Iterator[str]:
        paths_by_reason: dict[str, list[str]] = {}
        for path, reason in self.unread.items():
            paths_by_reason.setdefault(reason, []).append(path)
        groups = sorted(paths_by_reason.items(), key=lambda group: -len(group[1]))
        for reason, paths in groups[:_MAX_UNREAD_REASONS]:
            names = paths if len(paths) <= _MAX_UNREAD_NAMES else [*paths[:_MAX_UNREAD_NAMES], "…"]
            yield f"{len(paths):,} could not be read: {', '.join(names)} ({reason})."
        if other_count := sum(len(paths) for _, paths in groups[_MAX_UNREAD_REASONS:]):
            yield f"{other_count:,} more could not be read."


def search_workspace(
    workspace: Workspace, query: str, directory: str = ".", *, ocr_timeout: float = bulk_reading.OCR_TIMEOUT_SECONDS
) -> SearchResult:
    """Find `query` in names and text, ignoring case, Unicode normalisation form and the kind of whitespace."""
    if not query.strip():
        raise ToolError("Give some text to search for.")
    workspace.draft.note_untracked_read()
    pattern = _build_pattern(query)
    reader = bulk_reading.BulkReader(workspace, ocr_timeout)
    files, inaccessible = bulk_reading.list_files(workspace, [directory])
    result = SearchResult(query, len(files), unread=inaccessible)
    searched_length = 0
    for path, node in bulk_reading.sort_by_reading_cost(files):
        match_count = 0
        lines: list[str] = []
        for block in _read_searchable_blocks(reader, path, node, pattern, result.unread):
            searched_length += len(block)
            result.has_all_text = searched_length < _MAX_RETAINED_LENGTH
            if result.has_all_text:
                result.texts.append((path, block))
            for line in _find_matching_lines(block, pattern):
                match_count += 1
                if match_count <= _MAX_LINES_PER_FILE:
                    lines.append(f"{path}: {line}")
        if match_count or pattern.search(_normalize_text(path.rpartition("/")[2]).lower()):
            result.match_counts[path] = match_count
            workspace.sources[path] = None
            result.lines += (lines or [f"{path} (its name matches)"])[: _MAX_LINES - len(result.lines)]
    workspace.unread |= dict.fromkeys(result.unread)
    return result


def find_duplicate_files(workspace: Workspace, files: Mapping[str, Node]) -> dict[str, str]:
    """Map each duplicate to its original: of identical files, the one with the shortest name, then the oldest."""
    paths_by_size: dict[int, list[str]] = {}
    for path in sorted(files, key=lambda path: (len(path.rpartition("/")[2]), files[path].mtime_ns)):
        if files[path].size and not files[path].online_only:
            paths_by_size.setdefault(files[path].size, []).append(path)
    originals_by_digest: dict[str, str] = {}
    duplicates = {}
    for path in (path for paths in paths_by_size.values() if len(paths) > 1 for path in paths):
        workspace.draft.raise_if_cancelled()
        original = originals_by_digest.setdefault(hash_file(workspace.draft.get_content_path(files[path])), path)
        if original != path:
            duplicates[path] = original
    return duplicates


def read_text_part(workspace: Workspace, path: str, part: int, size: int, *, as_source: bool) -> tuple[str, int]:
    """Part number `part` (from 1) of a file's text, and the part count. A large text file is not loaded in full."""
    node = workspace.find(path)[1]
    if node.size <= bulk_reading.BLOCK_SIZE or readers.has_reader(contents.get_suffix(path)):
        text = workspace.read_text(path, as_source=as_source)
        return text[(part - 1) * size : part * size], max(1, math.ceil(len(text) / size))
    with open(workspace.locate(path), "rb") as file:
        if (encoding := detect_encoding(file.read(bulk_reading.ENCODING_SAMPLE_SIZE))) is None:
            raise ToolError(f"{path} is not a text file or a document that can be read.")
        file.seek(max(0, part - 1) * size)
        return file.read(size).decode(encoding, "replace"), math.ceil(node.size / size)


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _build_pattern(query: str) -> re.Pattern[str]:
    """A pattern for lower-case NFC text."""
    return re.compile(r"\s+".join(map(re.escape, re.split(r"\s+", _normalize_text(query).lower()))))


def _read_searchable_blocks(
    reader: bulk_reading.BulkReader, path: str, node: Node, pattern: re.Pattern[str], unread: dict[str, str]
) -> Iterator[str]:
    """The file's text in NFC. If any of it is skipped, the reason is added to `unread`."""
    suffix = contents.get_suffix(path)
    try:
        for block in map(_normalize_text, reader.read_blocks(path, node)):
            reader.check_not_stopped()
            if readers.has_reader(suffix) and (reason := bulk_reading.describe_omissions(block)):
                unread[path] = reason
            if suffix in readers.WEB_PAGES and not pattern.search(block.lower()):  # it may be in the markup
                yield contents.read_file_text(path, reader.workspace.draft.get_content_file(node), as_source=True)
            else:
                yield block
    except (ToolError, OSError) as error:
        reader.check_not_stopped()
        unread[path] = bulk_reading.describe_failure(path, error)


def _find_matching_lines(block: str, pattern: re.Pattern[str]) -> Iterator[str]:
    lowered = block.lower()
    source = block if len(lowered) == len(block) else lowered  # offsets differ if lowering changed the length
    line_end = 0
    while match := pattern.search(lowered, line_end):
        context_start = max(0, match.start() - _CONTEXT_BEFORE)
        line_start = lowered.rfind("\n", context_start, match.start()) + 1 or context_start
        line_end = lowered.find("\n", match.end()) + 1 or len(lowered)
        yield " ".join(source[line_start : min(line_end, match.start() + _CONTEXT_AFTER)].strip().splitlines())
