"""The column that the transcript and the composer share."""

_MAX_WIDTH = 740
_MARGIN = 20


def compute_column_geometry(available_width: int) -> tuple[int, int]:
    """Return the left edge and the width of the column."""
    width = min(_MAX_WIDTH, available_width - 2 * _MARGIN)
    return (available_width - width) // 2, width
