"""Reading, scaling and converting images. These functions run in the worker."""

import contextlib
import functools
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO

from desktop_agent.core.errors import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image

OUTPUT_FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".gif": "GIF",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".avif": "AVIF",
    ".pdf": "PDF",
}
# Pillow reads more formats, but starts external programs for some of them.
INPUT_FORMATS = {suffix: name for suffix, name in OUTPUT_FORMATS.items() if name != "PDF"} | {
    ".heic": "HEIF",
    ".heif": "HEIF",
}
MAX_PIXELS = 210_000_000  # the largest phone cameras have 200 million
_OPAQUE_FORMATS = ("JPEG", "BMP", "PDF")
_LOSSY_FORMATS = ("JPEG", "WEBP", "AVIF", "PDF")
_EXIF_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")
_MULTI_FRAME_FORMATS = ("GIF", "PNG", "WEBP", "TIFF", "AVIF")
_EXIF_IFD = 0x8769
_GPS_IFD = 0x8825
_INTEROPERABILITY_IFD = 0xA005
_DATE_TIME_ORIGINAL = 0x9003
_DATE_TIME_DIGITIZED = 0x9004
_DATE_TIME = 0x0132
_DESCRIPTIVE_TAGS = (0x010E, 0x010F, 0x0110, 0x013B, 0x8298, _DATE_TIME)  # caption, make, model, artist, copyright


def read_capture_date(file: str) -> str | None:
    """Return the capture date from the Exif data, in ISO format."""
    with open_image(file) as image:
        exif = image.getexif()
        details = exif.get_ifd(_EXIF_IFD)
    for timestamp in (details.get(_DATE_TIME_ORIGINAL), details.get(_DATE_TIME_DIGITIZED), exif.get(_DATE_TIME)):
        with contextlib.suppress(ValueError):
            return datetime.strptime(str(timestamp)[:10].replace("-", ":"), "%Y:%m:%d").date().isoformat()
    return None


def has_gps_position(file: str) -> bool:
    with open_image(file) as image:
        return bool(image.getexif().get_ifd(_GPS_IFD))


def supports_exif(suffix: str) -> bool:
    return OUTPUT_FORMATS[suffix] in _EXIF_FORMATS


def write_image(
    output_file: str, source_file: str, suffix: str, width: int, height: int, *, keep_gps: bool = True
) -> tuple[int, int]:
    """Scale the image to fit `width` and `height`, where 0 is no limit, and return the new size."""
    image_format = OUTPUT_FORMATS[suffix]
    with open_image(source_file) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format in _MULTI_FRAME_FORMATS:
            raise ToolError("it is an animation or has several pages, and all but the first would be lost")
        exif = _copy_exif(image, (_EXIF_IFD, _GPS_IFD) if keep_gps else (_EXIF_IFD,))
        result = fit_image(image, width, height, opaque=image_format in _OPAQUE_FORMATS)
        result.info.pop("xmp", None)  # it can repeat the GPS position and the orientation
        options = {"quality": 90} if image_format in _LOSSY_FORMATS else {}
        result.save(output_file, image_format, exif=exif, icc_profile=result.info.get("icc_profile"), **options)
    return result.size


def write_for_model(output_file: str, source_file: str, max_side_pixels: int) -> None:
    """Write a JPEG with no metadata."""
    with open_image(source_file) as image:
        result = fit_image(image, max_side_pixels, max_side_pixels, opaque=True)
        result.info = {}
        result.save(output_file, "JPEG", quality=85)


@contextlib.contextmanager
def open_image(file: str | BinaryIO) -> Iterator[Image]:
    from PIL import Image, UnidentifiedImageError

    _configure_pillow()
    try:
        image = Image.open(file, formats=list(dict.fromkeys(INPUT_FORMATS.values())))
    except UnidentifiedImageError:
        raise ToolError("it is damaged, or not a picture") from None
    with image:
        if image.width * image.height > MAX_PIXELS:
            raise ToolError(f"it has over {MAX_PIXELS // 1_000_000} million pixels, which is the limit")
        yield image


def fit_image(image: Image, width: int, height: int, *, opaque: bool) -> Image:
    """Return `image` upright, in 8-bit colour, and scaled down to fit `width` and `height`, where 0 is no limit."""
    from PIL import Image, ImageOps

    if side := max(width, height):
        image.draft(None, (side * 2, side * 2))  # a large JPEG is decoded at a fraction of its size
    ImageOps.exif_transpose(image, in_place=True)
    result = _convert_to_8_bit(image)
    scale = min((width or result.width) / result.width, (height or result.height) / result.height)
    if scale < 1:
        size = (max(round(result.width * scale), 1), max(round(result.height * scale), 1))
        result = result.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    if opaque and result.mode == "RGBA":
        background = Image.new("RGB", result.size, "white")
        background.paste(result, mask=result)
        background.info = result.info
        return background
    return result


@functools.cache
def _configure_pillow() -> None:
    import pi_heif
    from PIL import Image

    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # `open_image` has a limit with a better message


def _copy_exif(image: Image, directories: tuple[int, ...]) -> bytes:
    """Serialise the descriptive tags and `directories`, without the tags for the old layout and orientation."""
    from PIL import Image

    old = image.getexif()
    new = Image.Exif()
    new.update({tag: old[tag] for tag in _DESCRIPTIVE_TAGS if tag in old})
    for directory in directories:
        if entries := {tag: value for tag, value in old.get_ifd(directory).items() if tag != _INTEROPERABILITY_IFD}:
            new[directory] = entries
    return new.tobytes() if new else b""


def _convert_to_8_bit(image: Image) -> Image:
    if image.mode.startswith("I"):  # `convert` clips 16-bit values instead of scaling them
        image = image.convert("I").point(lambda value: value * (1 / 257)).convert("L")
    if image.mode in ("CMYK", "LA"):
        image.info.pop("icc_profile", None)  # it describes other channels
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image.convert("L" if image.mode in ("1", "L") else "RGB")
