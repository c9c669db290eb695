"""The text of image files, by OCR."""

import hashlib
import io
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from desktop_agent.documents import images
from desktop_agent.documents.ocr.cache import get_or_recognize
from desktop_agent.documents.ocr.words import Word, join_words
from desktop_agent.documents.readers.pages import join_pages

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_PIXELS = 8_000_000
_SCREENING_SIDE = 640


def read_image_text(data: io.BytesIO) -> str:
    return join_pages([join_words(words) for words in recognize_frames(data.getvalue())])


def recognize_frames(content: bytes) -> Iterator[list[Word]]:
    """The words of each page. Only a TIFF file has pages: other formats' frames are animations or thumbnails."""
    digest = hashlib.sha256(content).hexdigest()
    with images.open_image(io.BytesIO(content)) as image:
        for index in range(getattr(image, "n_frames", 1) if image.format == "TIFF" else 1):
            image.seek(index)
            yield get_or_recognize(digest, index, partial(_recognize_frame, image, content))


def _recognize_frame(image: Image, content: bytes) -> list[Word]:
    from desktop_agent.documents.ocr.pipeline import contains_text, recognize_page

    if image.format in ("JPEG", "MPO"):  # these decode quickly at a reduced size
        with images.open_image(io.BytesIO(content)) as copy:
            if not contains_text(_convert_to_rgb(copy, _SCREENING_SIDE)):
                return []
    scale = min(1.0, (_MAX_PIXELS / (image.width * image.height)) ** 0.5)
    frame = _convert_to_rgb(image, round(max(image.size) * scale))
    if image.format == "HEIF" and not contains_text(frame):
        return []
    return recognize_page(frame)


def _convert_to_rgb(image: Image, max_side: int) -> Image:
    return images.fit_image(image, max_side, max_side, opaque=True).convert("RGB")
