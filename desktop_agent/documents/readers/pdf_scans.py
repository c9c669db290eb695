"""OCR of the parts of a PDF page that have no text layer."""

import ctypes
import math
from typing import Any

from pypdfium2 import raw

from desktop_agent.documents.ocr.cache import get_or_recognize
from desktop_agent.documents.ocr.words import Rectangle, Word

_RENDER_DPI = 220
_POINTS_PER_INCH = 72
_MAX_RENDER_PIXELS = 8_000_000
_MIN_IMAGE_COVERAGE = 0.06  # of the page's area; smaller images are logos and signatures
_MAX_TEXT_COVERAGE = 0.02  # of an image's area; more means that it is a background, or already has a text layer
_DEVICE_SIZE = 100_000


def recognize_pdf_page(page: Any, text_page: Any, digest: str, page_index: int) -> list[Word]:
    """The words that `page` shows and its text layer lacks."""
    if text_page.get_text_bounded().strip():
        if not _has_uncovered_images(page, text_page):
            return []
    elif not raw.FPDFPage_CountObjects(page) and not raw.FPDFPage_GetAnnotCount(page):
        return []
    return get_or_recognize(digest, page_index, lambda: _render_and_recognize(page, text_page))


def convert_rectangle(page: Any, bounds: tuple[float, float, float, float]) -> Rectangle:
    """From PDF coordinates (left, bottom, right, top) to the page as displayed, after rotation and cropping."""
    xs = []
    ys = []
    for point in (bounds[:2], bounds[2:]):
        x = ctypes.c_int()
        y = ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, _DEVICE_SIZE, _DEVICE_SIZE, 0, *point, x, y)
        xs.append(min(max(x.value / _DEVICE_SIZE, 0.0), 1.0))
        ys.append(min(max(y.value / _DEVICE_SIZE, 0.0), 1.0))
    return min(xs), min(ys), max(xs), max(ys)


def _has_uncovered_images(page: Any, text_page: Any) -> bool:
    images = [_get_image_rectangle(page, image) for image in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
    if sum(map(_get_area, images)) < _MIN_IMAGE_COVERAGE:
        return False
    texts = _get_text_rectangles(page, text_page)
    uncovered_area = 0.0
    for image in images:
        text_area = sum(_get_area(_intersect_boxes(image, text)) for text in texts)
        if text_area < _get_area(image) * _MAX_TEXT_COVERAGE:
            uncovered_area += _get_area(image)
    return uncovered_area >= _MIN_IMAGE_COVERAGE


def _get_image_rectangle(page: Any, image: Any) -> Rectangle:
    bounds = image.get_bounds()
    container = image.container
    while container is not None:
        bounds = container.get_matrix().on_rect(*bounds)
        container = container.container
    return convert_rectangle(page, bounds)


def _get_text_rectangles(page: Any, text_page: Any) -> list[Rectangle]:
    return [convert_rectangle(page, text_page.get_rect(index)) for index in range(text_page.count_rects())]


def _intersect_boxes(first: Rectangle, second: Rectangle) -> Rectangle:
    return max(first[0], second[0]), max(first[1], second[1]), min(first[2], second[2]), min(first[3], second[3])


def _get_area(rectangle: Rectangle) -> float:
    left, top, right, bottom = rectangle
    return max(0.0, right - left) * max(0.0, bottom - top)


def _render_and_recognize(page: Any, text_page: Any) -> list[Word]:
    from desktop_agent.documents.ocr.pipeline import recognize_page

    scale = min(_RENDER_DPI / _POINTS_PER_INCH, math.sqrt(_MAX_RENDER_PIXELS / math.prod(page.get_size())))
    image = page.render(scale=scale, may_draw_forms=False).to_pil().convert("RGB")
    return recognize_page(image, excluded=_get_text_rectangles(page, text_page))
