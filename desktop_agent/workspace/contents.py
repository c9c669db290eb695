"""Cached extraction of a file's text, table or JSON value."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.errors import NoTextError, OcrDeferredError
from desktop_agent.documents.readers import registry as readers
from desktop_agent.documents.text import DecodedText
from desktop_agent.documents.worker import isolated
from desktop_agent.storage import text_cache

MAX_TEXT_BYTES = readers.MAX_TEXT_LENGTH
TABLES = (".csv", ".tsv", *readers.SPREADSHEETS)
_NO_TEXT = False  # the cached value for a blank document or an image without text
_MIN_CACHED_TABLE_BYTES = 200_000


def get_suffix(path: str) -> str:
    """The lower-case suffix. This is ten times faster than pathlib, and runs several times per file."""
    stem, _, extension = path.rstrip("/").rpartition("/")[2].rpartition(".")
    return f".{extension.lower()}" if stem and extension else ""


def is_document(path: str) -> bool:
    """Whether the file's text is extracted, and so cannot be edited as plain text."""
    return get_suffix(path) in readers.READERS and get_suffix(path) not in readers.MARKUP


def read_file_bytes(path: str, file: Path) -> bytes:
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise ToolError(f"{path} is over 200 MB, too large to hold at once. Search it, or use a command.")
    return file.read_bytes()


def read_file_text(
    path: str,
    file: Path,
    stopping: threading.Event | None = None,
    *,
    as_source: bool = False,
    ocr_deadline: float = math.inf,
) -> str:
    """`as_source` returns the markup of a web page or an RTF file. For `ocr_deadline`, see `readers.read_text`."""
    suffix = get_suffix(path)
    if not readers.has_reader(suffix) or (as_source and suffix in readers.MARKUP):
        if text := DecodedText.decode(read_file_bytes(path, file)):
            return text.content
        raise ToolError(f"{path} is not a text file or a document that can be read.")
    file_stat = file.stat()
    cache_key = ("read_text", suffix)
    with _name_file_in_errors(path):
        if (cached := text_cache.load_file_entry(file, cache_key)) is _NO_TEXT:
            raise NoTextError
        if cached is not None:
            return str(cached)
        if suffix in readers.IMAGES and time.time() >= ocr_deadline:
            raise OcrDeferredError  # without reading the image to compute its hash
        try:
            extracted = isolated(readers.read_text, stopping)(str(file), suffix, ocr_deadline=ocr_deadline)
        except NoTextError:
            text_cache.save_file_entry(file, file_stat, cache_key, _NO_TEXT)
            raise
    text_cache.save_file_entry(file, file_stat, cache_key, extracted)
    return extracted


@contextlib.contextmanager
def _name_file_in_errors(path: str) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise type(error)(f"{path} could not be read: {str(error).rstrip('.')}.") from error


def read_file_table(
    path: str, file: Path, sheet: str | None, decimal: str | None, stopping: threading.Event
) -> dict[str, Any]:
    """The fields of a `Table`."""
    if is_document(path) and get_suffix(path) not in readers.SPREADSHEETS:
        raise ToolError(f"{path} is not a table. Read it as text.")
    use_cache = file.stat().st_size > _MIN_CACHED_TABLE_BYTES
    return dict(
        _run_reader(readers.read_table, path, file, stopping, get_suffix(path), sheet, decimal, use_cache=use_cache)
    )


def read_file_json(path: str, file: Path, stopping: threading.Event) -> Any:
    return _run_reader(readers.read_json, path, file, stopping, use_cache=False)


def _run_reader(
    reader: Callable[..., Any], path: str, file: Path, stopping: threading.Event | None, *args: object, use_cache: bool
) -> Any:
    file_stat = file.stat()
    cache_key = (reader.__name__, *args)
    if use_cache and (value := text_cache.load_file_entry(file, cache_key)) is not None:
        return value
    with _name_file_in_errors(path):
        value = isolated(reader, stopping)(str(file), *args)
    if use_cache:
        text_cache.save_file_entry(file, file_stat, cache_key, value)
    return value
