"""Constants shared by the views. Highlights have dark text on a light background in both themes."""

from PySide6.QtGui import QColor

MATCH_COLOR = QColor("#fff3b0")
CURRENT_MATCH_COLOR = QColor("#ffd84d")
SELECTION_COLOR = QColor("#b9c4ff")
MATCH_TEXT_COLOR = QColor("#1b1d24")
ZOOM_STEP = 1.25
