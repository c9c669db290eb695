"""Dispatch to the reader for a file's suffix. This runs in the worker process, and imports readers lazily."""

import io
import json
import math
import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives, images
from desktop_agent.documents.ocr.cache import OCR_DEADLINE
from desktop_agent.documents.tables import table as tables
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.delimited import parse_validated_csv
from desktop_agent.documents.text import decode_text

MAX_TEXT_LENGTH = 200_000_000
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
WEB_PAGES = (".html", ".htm")
MARKUP = (*WEB_PAGES, ".rtf")  # these have a reader, and can also be read and edited as plain text
# The text extraction function for each suffix, as module:function.
READERS = {
    **dict.fromkeys(SPREADSHEETS, "sheets:read_workbook_text"),
    **dict.fromkeys((".docx", ".docm"), "office:read_word_text"),
    **dict.fromkeys((".odt", ".odp"), "office:read_open_document_text"),
    **dict.fromkeys(WEB_PAGES, "markup:read_html_text"),
    ".pdf": "pdf:read_pdf_text",
    ".pptx": "office:read_slides_text",
    **dict.fromkeys((".doc", ".rtf"), "legacy:read_legacy_word_text"),
    **dict.fromkeys((".eml", ".msg"), "containers:read_mail_text"),
    ".zip": "containers:read_archive_text",
}
IMAGES = tuple(images.INPUT_FORMATS)
_TEXT_READERS = READERS | dict.fromkeys(IMAGES, "scans:read_image_text")


def has_reader(suffix: str) -> bool:
    """Whether `read_text` accepts this suffix: a document or an image."""
    return suffix in _TEXT_READERS


def read_text(file: str, suffix: str, *, ocr_deadline: float = math.inf) -> str:
    """Raise `OcrDeferredError` if a page needs OCR after `ocr_deadline`, which is a `time.time()` value."""
    with OCR_DEADLINE.set(ocr_deadline):
        text = extract_text(load_file(file), suffix)
    if len(text) > MAX_TEXT_LENGTH:
        raise ToolError("its text is over 200 MB, which is the limit. Split it into smaller files")
    return text


def extract_text(data: io.BytesIO, suffix: str) -> str:
    return str(pkgutil.resolve_name(f"{__package__}.{_TEXT_READERS[suffix]}")(data))


def read_table(file: str, suffix: str, sheet: str | None, decimal: str | None) -> dict[str, Any]:
    """The fields of a `Table`."""
    from desktop_agent.documents.readers import markup, sheets

    if suffix == ".json":
        return vars(tables.parse_json_table(read_json(file), decimal))
    separator = ""
    grid: Iterable[list[Cell]]
    if suffix in SPREADSHEETS:
        return vars(sheets.read_sheet_table(load_file(file), sheet, decimal))
    if suffix not in WEB_PAGES:
        grid, separator = parse_validated_csv(_read_decoded_text(file))
    elif not (grid := markup.extract_largest_table(markup.parse_html(_read_decoded_text(file)))):
        raise ToolError("it has no table. Read it as text")
    return vars(tables.parse_table(grid, separator, decimal))


def read_json(file: str) -> Any:
    try:
        return json.loads(_read_decoded_text(file), parse_constant=lambda name: None if name == "NaN" else name)
    except json.JSONDecodeError as error:
        raise ToolError(
            f"it is not valid JSON at line {error.lineno} ({error.msg}). Mend it, or read it as text"
        ) from None


def load_file(file: str) -> io.BytesIO:
    if os.path.getsize(file) > archives.MAX_UNCOMPRESSED_BYTES:
        raise ToolError("it is over 1 GB, which is the limit. Split it into smaller files")
    return io.BytesIO(Path(file).read_bytes())


def _read_decoded_text(file: str) -> str:
    if os.path.getsize(file) > MAX_TEXT_LENGTH:
        raise ToolError("it is over 200 MB, too large to hold at once. Search it, or use a command")
    return decode_text(Path(file).read_bytes())
