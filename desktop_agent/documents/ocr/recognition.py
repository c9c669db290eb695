"""Text recognition: the characters in one detected box."""

import functools
from typing import NamedTuple

import numpy as np
from PIL import Image

from desktop_agent.documents.ocr.detection import Box
from desktop_agent.documents.ocr.sessions import load_session

_MODEL_FILE = "PP-OCRv6_rec_small.onnx"
_INPUT_HEIGHT = 48
_MIN_INPUT_WIDTH = 96
_MAX_INPUT_WIDTH = 4000
_BLANK_LABEL = 0


class Character(NamedTuple):
    text: str
    confidence: float
    offset: float  # of its centre, as a fraction of the box's length


def recognize_box(image: Image.Image, box: Box) -> list[Character]:
    """Decode the model's output by greedy CTC."""
    corners = [coordinate for point in box.get_corners() for coordinate in (point.real, point.imag)]
    size = (max(1, round(box.length)), max(1, round(box.height)))
    crop = image.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor="white")
    width = min(max(1, round(_INPUT_HEIGHT * box.length / box.height)), _MAX_INPUT_WIDTH)
    pixels = np.asarray(crop.resize((width, _INPUT_HEIGHT), Image.Resampling.BILINEAR), dtype=np.float32)
    tensor = np.zeros((1, 3, _INPUT_HEIGHT, max(width, _MIN_INPUT_WIDTH)), dtype=np.float32)
    tensor[0, :, :, :width] = (pixels[:, :, ::-1] / 127.5 - 1).transpose(2, 0, 1)
    probabilities = load_session(_MODEL_FILE).run(None, {"x": tensor})[0][0]
    step_width = tensor.shape[3] / len(probabilities) / width
    alphabet = _load_alphabet()
    characters: list[Character] = []
    previous_label = _BLANK_LABEL
    for step, label in enumerate(probabilities.argmax(axis=1)):
        confidence = float(probabilities[step, label])
        if label not in (_BLANK_LABEL, previous_label):
            characters.append(Character(alphabet[label], confidence, min((step + 0.5) * step_width, 1.0)))
        elif label != _BLANK_LABEL and confidence > characters[-1].confidence:
            characters[-1] = characters[-1]._replace(confidence=confidence)
        previous_label = label
    return characters


def get_mean_confidence(characters: list[Character]) -> float:
    return sum(character.confidence for character in characters) / max(1, len(characters))


@functools.cache
def _load_alphabet() -> list[str]:
    metadata = load_session(_MODEL_FILE).get_modelmeta().custom_metadata_map
    return ["", *metadata["character"].removesuffix("\n").split("\n"), " "]
