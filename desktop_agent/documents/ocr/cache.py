"""OCR results by content hash and page, so that a renamed file or an interrupted scan is not recognised again."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar

from desktop_agent.documents.errors import OcrDeferredError
from desktop_agent.documents.ocr.words import Word
from desktop_agent.documents.worker import reset_timeout
from desktop_agent.storage import text_cache

OCR_DEADLINE = ContextVar("OCR_DEADLINE", default=math.inf)  # as `time.time()`; no page is started after it


def get_or_recognize(digest: str, page_index: int, recognize: Callable[[], list[Word]]) -> list[Word]:
    key = ("ocr", digest, page_index)
    if (cached := text_cache.load_entry(key)) is not None:
        return [Word(*fields) for fields in cached]
    if time.time() >= OCR_DEADLINE.get():
        raise OcrDeferredError
    words = recognize()
    text_cache.save_entry(key, [tuple(word) for word in words])
    reset_timeout()
    return words
