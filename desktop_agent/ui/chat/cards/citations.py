"""A citation under an answer."""

import posixpath
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QSizePolicy

from desktop_agent.core import formatting
from desktop_agent.core.evidence import Citation
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.widgets import Elided, Glyph, column, row, set_variant, tooltip

_MAX_QUOTE_CHARS = 400


class CitationButton(QPushButton):
    """Shows the number of matched rows, or the quotation, above its source."""

    def __init__(self, citation: Citation, on_click: Callable[[], object]) -> None:
        super().__init__()
        quote = formatting.escape_to_one_line(" ".join(citation.quote[:_MAX_QUOTE_CHARS].split()))
        title = tr("“{quote}”", quote=quote) if quote else tr("Show the file")
        if len(citation.rows) == 1:
            title = tr("1 row matched")
        elif citation.rows:
            title = tr("{number:,} rows matched", number=len(citation.rows))
        source_parts = [posixpath.basename(citation.path), citation.sheet or ""]
        if citation.page:
            source_parts.append(tr("page {number}", number=citation.page))
        source = formatting.escape_to_one_line(" · ".join(filter(None, source_parts)))
        set_variant(self, "step")
        self.setAutoDefault(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setAccessibleName(title)
        self.setAccessibleDescription(source)
        self.setToolTip(tooltip(quote or source))
        glyph = Glyph("table" if citation.rows else "file-search", "accent")
        layout = row(
            glyph,
            column(Elided(text=title), Elided("small", source), spacing=0),
            Glyph("chevron-right", size_pixels=14),
        )
        layout.setStretch(1, 1)
        layout.setContentsMargins(11, 5, 10, 5)
        self.setLayout(layout)
        self.setFixedHeight(self.fontMetrics().height() * 2 + 14)
        self.clicked.connect(lambda: on_click())
