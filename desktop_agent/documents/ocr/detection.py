"""Text detection: the oriented bounding box of each run of text in an image."""

import math
from dataclasses import dataclass, replace

import contourpy
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from desktop_agent.documents.ocr.sessions import load_session

_MODEL_FILE = "PP-OCRv6_det_small.onnx"
_STRIDE = 32  # the model's input dimensions must be multiples of this
_PIXEL_THRESHOLD = 0.3
_BOX_THRESHOLD = 0.5
_MIN_SIDE_PIXELS = 2
_EXPANSION_RATIO = 1.6  # the model predicts shrunken regions
_ELONGATED_RATIO = 2.0


@dataclass(frozen=True)
class Box:
    """Points are complex numbers in image pixels. `direction` is the unit vector along the text."""

    center: complex
    direction: complex
    length: float
    height: float

    @property
    def is_elongated(self) -> bool:
        return self.length > self.height * _ELONGATED_RATIO

    def get_corners(self, start: float = 0.0, end: float = 1.0) -> list[complex]:
        """Top left, bottom left, bottom right and top right of the part between two fractions of the length."""
        left, right = (self.center + self.direction * self.length * (fraction - 0.5) for fraction in (start, end))
        down = self.direction * 1j * self.height / 2
        return [left - down, left + down, right + down, right - down]

    def rotate_quarter_turn(self) -> Box:
        return replace(self, direction=self.direction * 1j, length=self.height, height=self.length)

    def align_with(self, direction: complex) -> Box:
        """The same rectangle, with the axis nearest to `direction` as its own direction."""
        box = self
        for _ in range(round(np.angle(direction / self.direction) / (math.pi / 2)) % 4):
            box = box.rotate_quarter_turn()
        return box


def detect_boxes(image: Image.Image, max_pixels: int) -> list[Box]:
    """Run the detector on `image` scaled to about `max_pixels`. Each box is directed along its longer side."""
    scale = min(math.sqrt(max_pixels / (image.width * image.height)), 2.0)
    width, height = (max(1, round(side * scale)) for side in image.size)
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), dtype=np.float32)
    padded = np.pad(pixels, ((0, -height % _STRIDE), (0, -width % _STRIDE), (0, 0)), mode="edge")
    tensor = (padded[:, :, ::-1] / 127.5 - 1).transpose(2, 0, 1)[np.newaxis]
    probabilities = load_session(_MODEL_FILE).run(None, {"x": tensor})[0][0, 0]
    generator = contourpy.contour_generator(z=np.pad(probabilities, 1), line_type="Separate")
    contours = [np.asarray(contour) - 1 for contour in generator.lines(_PIXEL_THRESHOLD)]
    return [box for contour in contours if (box := _fit_box(contour, probabilities, scale))]


def _fit_box(contour: NDArray[np.float64], probabilities: NDArray[np.float32], scale: float) -> Box | None:
    left, top = np.maximum(contour.min(axis=0), 0).astype(int)
    right, bottom = contour.max(axis=0).astype(int) + 1
    region = probabilities[top:bottom, left:right]
    text_pixels = region[region > _PIXEL_THRESHOLD]
    if not text_pixels.size or text_pixels.mean() < _BOX_THRESHOLD:
        return None
    envelope = shapely.oriented_envelope(shapely.linestrings(contour))
    if not envelope.area:
        return None
    first, second, third = (complex(x, y) for x, y in shapely.get_coordinates(envelope)[:3])
    short_side, long_side = sorted((second - first, third - second), key=abs)
    if abs(short_side) < _MIN_SIDE_PIXELS:
        return None
    margin = 2 * envelope.area * _EXPANSION_RATIO / envelope.length + 1
    return Box(
        center=((first + third) / 2 + 0.5 + 0.5j) / scale,
        direction=long_side / abs(long_side),
        length=(abs(long_side) + margin) / scale,
        height=(abs(short_side) + margin) / scale,
    )
