"""Opening a PDF for editing."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.core.errors import ToolError

if TYPE_CHECKING:
    from pypdf import PdfReader


def open_pdf(file: str) -> PdfReader:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(Path(file).read_bytes()))
    if reader.is_encrypted and not reader.decrypt(""):
        raise ToolError("a PDF is locked with a password. Open it in a PDF viewer and save a copy without one")
    return reader


def get_entry(dictionary: Any, key: str, default: Any = None) -> Any:
    """Return the value of `key` with an indirect reference resolved, which `dict.get` does not do."""
    value = dictionary[key] if key in dictionary else None  # noqa: SIM401
    return default if value is None or type(value).__name__ == "NullObject" else value
