"""Reading many files for a search: in which order, within which OCR timeouts, and why a file was skipped."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.errors import OMISSION_MARKER, NoTextError, OcrDeferredError
from desktop_agent.documents.readers import registry as readers
from desktop_agent.documents.text import detect_encoding
from desktop_agent.workspace import contents
from desktop_agent.workspace.files import Workspace

BLOCK_SIZE = 4 << 20
ENCODING_SAMPLE_SIZE = 1 << 16
OCR_TIMEOUT_SECONDS = 120.0
_TEXTLESS_IMAGES_TIMEOUT_SECONDS = 10.0  # per search, so that a photo library does not use up the OCR timeout


class UnsupportedFormatError(ToolError):
    """The file is neither text nor a format that has a reader."""


class BulkReader:
    """Starts no OCR later than `ocr_timeout` seconds after its creation. Cached OCR results are always used."""

    def __init__(self, workspace: Workspace, ocr_timeout: float) -> None:
        self.workspace = workspace
        self.check_not_stopped = workspace.draft.raise_if_cancelled
        self._ocr_deadline = time.time() + ocr_timeout
        self._textless_seconds = 0.0

    def read_blocks(self, path: str, node: Node) -> Iterator[str]:
        """The file's text, in blocks of whole lines. An image without text has no blocks."""
        self.check_not_stopped()
        if node.online_only:
            raise ToolError("it is stored online only")
        suffix = contents.get_suffix(path)
        if suffix in readers.IMAGES:
            yield from self._read_image(path, node)
        elif suffix in readers.READERS:
            yield self._read_document(path, node, self._ocr_deadline)
        else:
            yield from _read_text_blocks(self.workspace.draft.get_content_path(node), node.size)

    def _read_document(self, path: str, node: Node, ocr_deadline: float) -> str:
        draft = self.workspace.draft
        return contents.read_file_text(
            path, draft.get_content_file(node), draft.cancel_event, ocr_deadline=ocr_deadline
        )

    def _read_image(self, path: str, node: Node) -> list[str]:
        start = time.monotonic()
        is_in_budget = self._textless_seconds < _TEXTLESS_IMAGES_TIMEOUT_SECONDS
        try:
            return [self._read_document(path, node, self._ocr_deadline if is_in_budget else 0)]
        except NoTextError:
            self._textless_seconds += time.monotonic() - start
            return []


def list_files(workspace: Workspace, paths: Sequence[str]) -> tuple[dict[str, Node], dict[str, str]]:
    """The visible files at or below `paths`, and the directories that cannot be listed, each with the reason."""
    draft = workspace.draft
    files: dict[str, Node] = {}
    inaccessible: dict[str, str] = {}
    for start in map(workspace.find, paths):
        descendants = draft.walk(start[0], include_hidden=False) if start[1].kind == "folder" else ()
        for path, node in (start, *descendants):
            if node.kind == "file":
                files[path] = node
            elif node.kind == "folder" and path not in draft.entries:
                try:
                    os.scandir(draft.path_policy.get_real_path(path)).close()
                except OSError as error:
                    inaccessible[f"{path or '.'}/"] = describe_failure(path, error)
    return files, inaccessible


def sort_by_reading_cost(files: Mapping[str, Node]) -> list[tuple[str, Node]]:
    """Images come last, and last of all those in the directories that hold the most images."""
    directories = {path: path.rpartition("/")[0] for path in files if contents.get_suffix(path) in readers.IMAGES}
    image_counts = Counter(directories.values())
    return sorted(files.items(), key=lambda item: image_counts[directories[item[0]]] if item[0] in directories else 0)


def describe_failure(path: str, error: Exception) -> str:
    """The first sentence of the error's message, without `path`."""
    if isinstance(error, OcrDeferredError):
        return OcrDeferredError.REASON
    if isinstance(error, OSError):
        return str(error.strerror or error).lower()
    return str(error).removeprefix(f"{path} could not be read: ").partition(". ")[0].partition(" (")[0].rstrip(".")


def describe_omissions(text: str) -> str:
    """A reason if a reader left out part of the document, such as an attachment. Otherwise an empty string."""
    return "a part of it was not read" if f"\n{OMISSION_MARKER}" in f"\n{text}" else ""


def _read_text_blocks(file: str, size: int) -> Iterator[str]:
    with open(file, "rb", buffering=ENCODING_SAMPLE_SIZE) as binary_stream:
        sample = binary_stream.read(ENCODING_SAMPLE_SIZE)
    if not (encoding := detect_encoding(sample)):
        raise UnsupportedFormatError("its format cannot be read")
    if size <= len(sample):
        yield sample.decode(encoding, "replace")
        return
    with open(file, encoding=encoding, errors="replace") as stream:
        while block := stream.read(BLOCK_SIZE):
            yield block + stream.readline(BLOCK_SIZE)
