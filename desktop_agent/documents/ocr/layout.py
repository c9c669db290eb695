"""Page layout: the text direction, and the grouping of boxes into lines."""

import cmath

import numpy as np

from desktop_agent.documents.ocr.detection import Box

_SAME_LINE_TOLERANCE = 0.45  # of the smaller box's height
_MAX_SLOPE_DEVIATION = 0.2  # radians
_RELIABLE_SLOPE_RATIO = 4.0
_PROSE_RATIO = 12.0  # a box's length over its height, at about 30 characters
_MIN_COLUMN_LINES = 6
_MIN_PROSE_SHARE = 0.6


def estimate_text_axis(boxes: list[Box]) -> complex:
    """The dominant direction of `boxes` as a unit vector. The text runs either this way or the opposite way."""
    elongated = [box for box in boxes if box.is_elongated]
    if not elongated:
        return 1
    axis = cmath.sqrt(sum(box.direction**2 * box.length**2 / box.height for box in elongated)) or 1
    return axis / abs(axis)


def split_columns(boxes: list[Box], direction: complex) -> list[list[Box]]:
    """Blocks in reading order. Only columns of prose are split: a table's rows stay together."""
    centers = np.array([box.center for box in boxes], dtype=complex) / direction
    lengths = np.array([box.length for box in boxes])
    heights = np.array([box.height for box in boxes])
    lefts = centers.real - lengths / 2 + heights / 2  # without the detector's margin
    rights = centers.real + lengths / 2 - heights / 2
    is_prose = lengths > heights * _PROSE_RATIO

    def count_paired_lines(x: float) -> int:
        return int(min(np.sum(is_prose & (rights < x)), np.sum(is_prose & (lefts >= x))))

    gutter = max((lefts - heights / 2)[is_prose], key=count_paired_lines, default=0.0)
    if count_paired_lines(gutter) < _MIN_COLUMN_LINES:
        return [boxes]
    rows = centers.imag
    is_left = rights < gutter
    is_right = lefts >= gutter
    middle = np.median(rows[is_prose & is_right])
    spanning_rows = rows[~is_left & ~is_right]
    is_above = rows <= max(spanning_rows[spanning_rows <= middle], default=-np.inf)
    is_below = rows >= min(spanning_rows[spanning_rows > middle], default=np.inf)
    columns = [side & ~is_above & ~is_below for side in (is_left, is_right)]
    if any(np.sum(is_prose & column) < max(_MIN_COLUMN_LINES, _MIN_PROSE_SHARE * column.sum()) for column in columns):
        return [boxes]
    blocks = [[boxes[index] for index in np.flatnonzero(mask)] for mask in (is_above, *columns, is_below)]
    return [part for block in blocks if block for part in split_columns(block, direction)]


def group_lines(boxes: list[Box], direction: complex) -> list[list[Box]]:
    """Visual lines from top to bottom, each from left to right, for text that runs in `direction`."""
    if not boxes:
        return []
    centers = np.array([box.center for box in boxes]) / direction
    heights = np.array([box.height for box in boxes])
    slopes = _estimate_local_slopes(boxes, direction)
    lines: list[list[int]] = []
    for index in np.argsort(centers.real).tolist():
        ends = np.array([line[-1] for line in lines], dtype=int)
        offsets = centers[index] - centers[ends]
        residuals = abs(offsets.imag - offsets.real * (slopes[ends] + slopes[index]) / 2)
        residuals /= np.minimum(heights[ends], heights[index])
        if lines and residuals.min() < _SAME_LINE_TOLERANCE:
            lines[residuals.argmin()].append(index)
        else:
            lines.append([index])
    baselines = centers.imag - slopes * (centers.real - centers.real.mean())
    lines.sort(key=lambda line: baselines[line].mean())
    return [[boxes[index] for index in line] for line in lines]


def _estimate_local_slopes(boxes: list[Box], direction: complex) -> np.ndarray:
    """The slope of the text at each box, averaged over long boxes nearby: perspective varies it down a photo."""
    angles = np.angle(np.array([box.direction for box in boxes]) / direction)
    ratios = np.array([box.length / box.height for box in boxes])
    reliable = (ratios > _RELIABLE_SLOPE_RATIO) & (abs(angles) < _MAX_SLOPE_DEVIATION)
    if not reliable.any():
        return np.zeros(len(boxes))
    rows = (np.array([box.center for box in boxes]) / direction).imag
    radius = 4 * np.median([box.height for box in boxes])
    weights = ratios[reliable] ** 2 / (1 + ((rows[:, np.newaxis] - rows[reliable]) / radius) ** 2)
    return np.asarray(np.tan(weights @ angles[reliable] / weights.sum(axis=1)))
