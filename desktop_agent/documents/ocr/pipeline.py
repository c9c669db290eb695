"""OCR of one page image: detection, orientation, recognition and reading order."""

import itertools
import statistics
from collections.abc import Iterator, Sequence

from PIL import Image

from desktop_agent.documents.ocr.detection import Box, detect_boxes
from desktop_agent.documents.ocr.layout import estimate_text_axis, group_lines, split_columns
from desktop_agent.documents.ocr.recognition import Character, get_mean_confidence, recognize_box
from desktop_agent.documents.ocr.words import ILLEGIBLE_TEXT_NOTE, Rectangle, Word
from desktop_agent.documents.worker import reset_timeout

type _RecognizedBox = tuple[Box, list[Character]]

_SCREENING_PIXELS = 640 * 480
_DETECTION_PIXELS = 1280 * 900
_FINE_DETECTION_PIXELS = 1900 * 1350
_SMALL_TEXT_HEIGHT = 14  # in the detector's input pixels
_ORIENTATION_SAMPLE_SIZE = 4
_ORIENTATION_SAMPLE_RATIO = 8
_MIN_BOX_CONFIDENCE = 0.5
_LONG_BOX_RATIO = 6
_MIN_DENSITY = 0.6  # characters per text height; Latin text has about 2 and Chinese about 1
_MIN_ILLEGIBLE_BOXES = 2
_COLUMN_GAP = 0.8  # of the text height


def contains_text(image: Image.Image) -> bool:
    """A low-resolution detection pass, at a fraction of the cost of `recognize_page`."""
    return bool(detect_boxes(image, _SCREENING_PIXELS))


def recognize_page(image: Image.Image, excluded: Sequence[Rectangle] = ()) -> list[Word]:
    """The words of an RGB image in reading order. Text inside an `excluded` rectangle is skipped."""
    boxes = [box for box in _detect_text(image) if not _is_excluded(box, image.size, excluded)]
    direction = _find_text_direction(image, boxes)
    aligned = [_align_box(box, direction) for box in boxes]
    lines = [line for block in split_columns(aligned, direction) for line in group_lines(block, direction)]
    recognized_lines = [[_recognize_any_direction(image, box) for box in line] for line in lines]
    words = [word for line in recognized_lines for word in _join_line(line, image.size)]
    if _is_largely_illegible([result for line in recognized_lines for result in line]):
        words.append(ILLEGIBLE_TEXT_NOTE)
    return words


def _detect_text(image: Image.Image) -> list[Box]:
    boxes = detect_boxes(image, _DETECTION_PIXELS)
    scale = (_DETECTION_PIXELS / (image.width * image.height)) ** 0.5
    if boxes and scale < 1 and statistics.median(box.height for box in boxes) * scale < _SMALL_TEXT_HEIGHT:
        return detect_boxes(image, _FINE_DETECTION_PIXELS)
    return boxes


def _is_excluded(box: Box, size: tuple[int, int], excluded: Sequence[Rectangle]) -> bool:
    left, top, right, bottom = _get_rectangle(box.get_corners(), size)
    overlap = sum(
        max(0, min(right, other[2]) - max(left, other[0])) * max(0, min(bottom, other[3]) - max(top, other[1]))
        for other in excluded
    )
    return overlap > (right - left) * (bottom - top) / 4


def _find_text_direction(image: Image.Image, boxes: list[Box]) -> complex:
    """Of the two directions along the text axis, the one in which a sample is recognised with more confidence."""
    axis = estimate_text_axis(boxes)
    elongated = [box for box in boxes if box.is_elongated]
    sample = sorted(elongated, key=lambda box: abs(box.length / box.height - _ORIENTATION_SAMPLE_RATIO))

    def score_direction(direction: complex) -> float:
        results = [recognize_box(image, box.align_with(direction)) for box in sample[:_ORIENTATION_SAMPLE_SIZE]]
        return sum(map(get_mean_confidence, results))

    return max((axis, -axis), key=score_direction)


def _align_box(box: Box, direction: complex) -> Box:
    aligned = box.align_with(direction)
    if not box.is_elongated:  # the angle of a nearly square box is noise
        return Box(aligned.center, direction, aligned.length, aligned.height)
    return aligned


def _is_largely_illegible(results: list[_RecognizedBox]) -> bool:
    verdicts = [_is_illegible(box, text) for box, text in results if box.length > box.height * _LONG_BOX_RATIO]
    return sum(verdicts) >= max(_MIN_ILLEGIBLE_BOXES, len(verdicts) / 3)


def _is_illegible(box: Box, characters: list[Character]) -> bool:
    """The model skips the letters of a script that it does not know, often with high confidence in the rest.

    Of Greek, it recognises only the letters that are common in formulas.
    """
    visible = [character.text for character in characters if not character.text.isspace()]
    greek_count = sum("α" <= text <= "ω" for text in visible)
    is_sparse = len(visible) < _MIN_DENSITY * box.length / box.height
    return is_sparse or greek_count > len(visible) / 2 or get_mean_confidence(characters) < _MIN_BOX_CONFIDENCE


def _join_line(line: list[_RecognizedBox], size: tuple[int, int]) -> list[Word]:
    words: list[Word] = []
    previous = None
    for box, characters in line:
        if get_mean_confidence(characters) < _MIN_BOX_CONFIDENCE:
            continue
        if words and previous:
            gap = abs(box.center - previous.center) - (box.length + previous.length) / 2
            words[-1] = words[-1]._replace(separator="\t" if gap > box.height * _COLUMN_GAP else " ")
        words += _split_words(characters, box, size)
        previous = box
    if words:
        words[-1] = words[-1]._replace(separator="\n")
    return words


def _recognize_any_direction(image: Image.Image, box: Box) -> _RecognizedBox:
    """A tall box holds text across the page's direction, such as a note along the margin."""
    reset_timeout()
    rotated_box = box.rotate_quarter_turn()
    candidates = [box]
    if rotated_box.is_elongated:
        candidates += [rotated_box, rotated_box.align_with(-rotated_box.direction)]
    results = [(candidate, recognize_box(image, candidate)) for candidate in candidates]
    return max(results, key=lambda result: sum(character.confidence**4 for character in result[1]))


def _split_words(characters: list[Character], box: Box, size: tuple[int, int]) -> Iterator[Word]:
    padding = 0.3 * box.height / box.length
    for is_space, group in itertools.groupby(characters, key=lambda character: character.text.isspace()):
        if not is_space:
            run = list(group)
            corners = box.get_corners(max(0, run[0].offset - padding), min(1, run[-1].offset + padding))
            text = "".join(character.text for character in run)
            yield Word(text, " ", min(character.confidence for character in run), _get_rectangle(corners, size))


def _get_rectangle(corners: list[complex], size: tuple[int, int]) -> Rectangle:
    xs = [min(max(float(corner.real) / size[0], 0.0), 1.0) for corner in corners]
    ys = [min(max(float(corner.imag) / size[1], 0.0), 1.0) for corner in corners]
    return min(xs), min(ys), max(xs), max(ys)
