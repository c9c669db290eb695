"""Encoding and line ending detection for text files. An edit preserves both."""

import codecs
import contextlib
import re
from dataclasses import dataclass

from desktop_agent.core.errors import ToolError

_CONTROL_BYTES = bytes([*range(9), *range(14, 32)])
_ENCODINGS_WITH_BYTE_ORDER = ("utf-16", "utf-32")
_NEAR_TIE_RATIO = 0.85


def detect_encoding(data: bytes) -> str | None:
    """The codec name, or None if `data` is binary. The codec does not strip a byte-order mark."""
    sample = data.replace(b"\x1b[", b"  ")  # a log with colour codes is still text
    if len(sample.translate(None, _CONTROL_BYTES)) == len(sample):  # avoids importing chardet for most files
        with contextlib.suppress(UnicodeDecodeError):
            sample.decode()
            return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    guesses = chardet.detect_all(sample, ignore_threshold=True, encoding_era=era, max_bytes=len(data) + 1)
    min_confidence = guesses[0]["confidence"] * _NEAR_TIE_RATIO
    candidates = [(guess["encoding"] or "").lower() for guess in guesses if guess["confidence"] >= min_confidence]
    name = "windows-1252" if "windows-1252" in candidates else candidates[0]  # in a near tie, £ is likelier than Ł
    if name in _ENCODINGS_WITH_BYTE_ORDER:
        return f"{name}-le" if data.startswith(b"\xff") else f"{name}-be"
    return "utf-8" if name in ("ascii", "utf-8-sig") else name or None


def decode_text(data: bytes, charset: str | None = None) -> str:
    """Decode `data` lossily. `charset` is the encoding that an HTTP or MIME header declares."""
    try:
        name = codecs.lookup(charset or "").name
    except LookupError, ValueError:
        name = "ascii"
    if name != "ascii":
        encoding = "cp1252" if name == "iso8859-1" else name  # as browsers read this label
        return data.decode(encoding, "replace").removeprefix("\ufeff")
    if text := DecodedText.decode(data):
        return text.content
    raise ToolError("it is not text or a document")


@dataclass(frozen=True)
class DecodedText:
    content: str
    encoding: str
    byte_order_mark: str

    @classmethod
    def decode(cls, data: bytes) -> DecodedText | None:
        encoding = detect_encoding(data)
        if encoding is None:
            return None
        try:
            text = data.decode(encoding, "surrogateescape")
        except UnicodeError:
            return None
        byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
        return cls(text.removeprefix(byte_order_mark), encoding, byte_order_mark)

    def convert_line_endings(self, new: str) -> str:
        """Convert the line endings of `new` to those of this file."""
        uses_crlf = self.content.count("\r\n") * 2 > self.content.count("\n")
        return re.sub(r"(?<!\r)\n", "\r\n", new) if uses_crlf else new

    def encode(self, content: str) -> bytes:
        try:
            return (self.byte_order_mark + content.removeprefix("\ufeff")).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is saved as {self.encoding}, which has no {error.object[error.start]!r}. "
                "Leave that character out, or write a new file."
            ) from error


def compile_newline_insensitive_pattern(text: str) -> re.Pattern[str]:
    return re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", text))))
