"""Previews of one file, bounded whatever its size. Every function blocks."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.previews import content, pages
from desktop_agent.documents.quotes import locate_quote, search_ocr_words
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace.disk import build_node

type Box = pages.Box
type PageMatch = tuple[int, list[Box]]  # a 0-based page index and the boxes of the matched text


@dataclass(frozen=True)
class PreviewSource:
    """`name` determines the format. It differs from `file` for a draft's content, which is stored by digest."""

    file: str
    name: str = ""

    @property
    def suffix(self) -> str:
        return PurePath(self.name or self.file).suffix.lower()


@dataclass(frozen=True)
class Preview:
    kind: Literal["text", "document", "html", "table", "pdf", "picture", "empty", "online", "unknown", "failed"]
    size: int = 0
    modified: float = 0
    text: str = ""  # for "failed", the reason
    rows: Sequence[Sequence[str]] = ()
    row_numbers: Sequence[int] = ()  # 1-based, one per item of `rows`
    sheet: str = ""
    sheet_names: Sequence[str] = ()
    page_sizes: Sequence[tuple[float, float]] = ()
    is_truncated: bool = False


def load_preview(
    source: PreviewSource,
    *,
    sheet: str | None = None,
    quote: str = "",
    rows: Sequence[int] = (),
    download: bool = False,
    cancel_event: threading.Event | None = None,
) -> Preview:
    """A long text is cut so that it includes `quote`. With `rows`, a table holds only its header and those rows.

    An online-only file is not read unless `download` is set.
    """
    try:
        status = os.stat(source.file)
    except OSError as error:
        return Preview("failed", text=str(error.strerror).lower())
    node = build_node(source.file, status)
    size = status.st_size
    modified = status.st_mtime
    if not node or node.kind != "file":
        return Preview("unknown", size, modified)
    if not size or (node.online_only and not download):
        return Preview("online" if size else "empty", size, modified)
    if not os.access(source.file, os.R_OK):
        return Preview("failed", size, modified, "you may not read it")
    try:
        fields = isolated(content.read_preview, cancel_event)(source.file, source.suffix, sheet, quote, list(rows))
    except ToolError as error:
        return Preview("failed", size, modified, str(error).partition(" (")[0])  # without the parser's message
    return Preview(size=size, modified=modified, **fields)


def render_page(source: PreviewSource, page_index: int, side_pixels: int) -> bytes:
    """Return a page of a PDF, or an image, as PNG or JPEG data. Raises `ToolError` if it cannot be rendered."""
    return isolated(pages.render_page)(source.file, source.suffix, page_index, side_pixels)


def read_characters(source: PreviewSource, page_index: int) -> tuple[str, list[Box]]:
    """Return the text layer of a page and one box per character."""
    if source.suffix != ".pdf":
        return "", []
    return isolated(pages.read_characters)(source.file, page_index)


def recognize_characters(source: PreviewSource, page_index: int) -> tuple[str, list[Box]]:
    """Like `read_characters`, for a scanned page. The first call for a page takes seconds."""
    return isolated(pages.recognize_characters)(source.file, source.suffix, page_index)


def search_pages(source: PreviewSource, query: str) -> list[PageMatch]:
    """Return all matches in the text layer. If there are none, return those in scanned pages."""
    if source.suffix == ".pdf" and (matches := isolated(pages.search_text_layer)(source.file, " ".join(query.split()))):
        return matches
    scan_matches = isolated(search_ocr_words)(source.file, source.suffix, query)
    return [(number - 1, boxes) for number, boxes in scan_matches] or locate_passage(source, query, None)


def locate_passage(source: PreviewSource, quote: str, page_index: int | None) -> list[PageMatch]:
    """Return at most one location of `quote`, searching `page_index` first."""
    page_number = None if page_index is None else page_index + 1
    location = isolated(locate_quote)(source.file, source.suffix, quote, page_number)
    return [(location[0] - 1, location[1])] if location else []
