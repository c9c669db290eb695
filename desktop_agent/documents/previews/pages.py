"""Render the pages of a PDF or an image, and read or search a PDF's text layer.

A box is (left, top, right, bottom), in fractions of the page as displayed.
"""

import io
from typing import TYPE_CHECKING, Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.quotes import read_ocr_words

if TYPE_CHECKING:
    from PIL.Image import Image

type Box = tuple[float, float, float, float]

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".ico", ".avif")
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "AVIF")  # others may start external programs
_MAX_SIDE_PIXELS = 3600
_MAX_PAGE_CHARS = 30_000
_MAX_MATCHES = 1000
_DEVICE_UNITS = 100_000
_ROTATED_ORIENTATIONS = (5, 6, 7, 8)


def read_page_sizes(file: str, suffix: str) -> dict[str, Any]:
    """Return the fields of `api.previews.Preview`. Sizes are in points for a PDF and in pixels for an image."""
    if suffix == ".pdf":
        import pypdfium2

        with pypdfium2.PdfDocument(file) as document:
            return {"kind": "pdf", "page_sizes": [document.get_page_size(index) for index in range(len(document))]}
    from PIL import ExifTags

    with _open_image(file) as image:
        is_rotated = image.getexif().get(ExifTags.Base.Orientation) in _ROTATED_ORIENTATIONS
        return {"kind": "picture", "page_sizes": [image.size[::-1] if is_rotated else image.size]}


def render_page(file: str, suffix: str, page_index: int, side_pixels: int) -> bytes:
    """Return a PNG or JPEG whose longer side has at most `side_pixels`."""
    side_pixels = min(side_pixels, _MAX_SIDE_PIXELS)
    if suffix == ".pdf":
        import pypdfium2

        with pypdfium2.PdfDocument(file) as document:
            document.init_forms()
            page = document[page_index]
            return _encode_image(page.render(scale=side_pixels / max(page.get_size())).to_pil())
    from PIL import ImageOps

    with _open_image(file) as image:
        image.thumbnail((side_pixels, side_pixels))
        return _encode_image(ImageOps.exif_transpose(image))


def read_characters(file: str, page_index: int) -> tuple[str, list[Box]]:
    """Return the text layer of a PDF page, and one box per character."""
    import pypdfium2

    with pypdfium2.PdfDocument(file) as document:
        page = document[page_index]
        text_page = page.get_textpage()
        indexes = range(min(text_page.count_chars(), _MAX_PAGE_CHARS))
        text = "".join(chr(pypdfium2.raw.FPDFText_GetUnicode(text_page, index)) for index in indexes)
        return text, [_to_page_box(page, text_page.get_charbox(index, loose=True)) for index in indexes]


def recognize_characters(file: str, suffix: str, page_index: int) -> tuple[str, list[Box]]:
    """Return the OCR text of a page. Each word's box is divided equally among its characters."""
    fragments = []
    boxes: list[Box] = []
    for word, separator, _, (left, top, right, bottom) in read_ocr_words(file, suffix, page_index + 1):
        fragments.append(word + separator)
        width = (right - left) / max(1, len(word))
        boxes += [
            (left + index * width, top, left + (index + 1) * width, bottom) for index in range(len(fragments[-1]))
        ]
    return "".join(fragments), boxes


def search_text_layer(file: str, query: str) -> list[tuple[int, list[Box]]]:
    """Return the page index and the boxes of each case-insensitive match."""
    import pypdfium2

    matches = []
    with pypdfium2.PdfDocument(file) as document:
        for page_index, page in enumerate(document):
            text_page = page.get_textpage()
            searcher = text_page.search(query)
            while span := searcher.get_next():
                rectangles = [text_page.get_rect(index) for index in range(text_page.count_rects(*span))]
                matches.append((page_index, [_to_page_box(page, rectangle) for rectangle in rectangles]))
                if len(matches) == _MAX_MATCHES:
                    return matches
            page.close()
    return matches


def _to_page_box(page: Any, rectangle: Box) -> Box:
    """Convert from PDF user space, allowing for the page's rotation and crop box."""
    import pypdfium2

    converter = pypdfium2.PdfPosConv(page, (0, 0, _DEVICE_UNITS, _DEVICE_UNITS, 0))
    corners = [converter.to_bitmap(*rectangle[:2]), converter.to_bitmap(*rectangle[2:])]
    left, right = sorted(x / _DEVICE_UNITS for x, _ in corners)
    top, bottom = sorted(y / _DEVICE_UNITS for _, y in corners)
    return left, top, right, bottom


def _open_image(file: str) -> Image:
    from PIL import Image

    try:
        return Image.open(file, formats=_IMAGE_FORMATS)
    except Image.DecompressionBombError:
        raise ToolError("it has too many pixels") from None


def _encode_image(image: Image) -> bytes:
    data = io.BytesIO()
    if image.has_transparency_data:
        image.convert("RGBA").save(data, "PNG", compress_level=1)
    else:
        image.convert("RGB").save(data, "JPEG", quality=92, subsampling=0)
    return data.getvalue()
