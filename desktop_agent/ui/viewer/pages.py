"""A scrolling view of PDF pages or an image, with zoom, highlights and text selection."""

import asyncio
import contextlib
import math
import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QGuiApplication,
    QImage,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from desktop_agent.api import previews
from desktop_agent.api.previews import Box, PageMatch, Preview, PreviewSource
from desktop_agent.core.errors import ToolError
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.theme import get_color
from desktop_agent.ui.viewer.highlights import CURRENT_MATCH_COLOR, MATCH_COLOR, SELECTION_COLOR, ZOOM_STEP
from desktop_agent.ui.widgets import show_popup_menu

_MARGIN = 10
_MIN_ZOOM = 0.4
_MAX_ZOOM = 6.0
_MAX_CACHED_PAGES = 6
_LINE_DISTANCE_WEIGHT = 8  # a pointer beside a line selects in that line, not in a longer neighbour


@dataclass
class _RenderedPage:
    side_pixels: int
    image: QImage
    text: str
    boxes: Sequence[Box]
    ocr_started: bool = False


class PageView(QAbstractScrollArea):
    """Only visible pages are rendered. At a `zoom` of 1, a PDF fits the width and an image fits the view."""

    page_changed = Signal()

    def __init__(self, tasks: BackgroundTasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._source = PreviewSource("")
        self._preview = Preview("empty")
        self._render_task: asyncio.Task[object] | None = None
        self._scale = 1.0
        self._page_tops = [0.0]
        self._selection: tuple[tuple[int, int], tuple[int, int]] | None = None  # (page, character) of both ends
        self._match_index = 0
        self.zoom = 1.0
        self.rendered_pages: dict[int, _RenderedPage] = {}
        self.matches: Sequence[PageMatch] = ()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # its width affects the scale
        self.verticalScrollBar().setSingleStep(40)
        self.horizontalScrollBar().setSingleStep(40)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)

    @property
    def page_index(self) -> int:
        return self._get_page_at(self.viewport().height() / 3)

    def show_preview(self, source: PreviewSource, preview: Preview) -> None:
        self.cancel_rendering()
        if source != self._source:
            self.zoom = 1.0
            self.verticalScrollBar().setValue(0)
        self._source = source
        self._preview = preview
        self.rendered_pages = {}
        self.matches = ()
        self._selection = None
        self._update_layout()

    def cancel_rendering(self) -> None:
        if self._render_task:
            self._render_task.cancel()
            self._render_task = None

    def zoom_by(self, factor: float) -> None:
        self.zoom = min(_MAX_ZOOM, max(_MIN_ZOOM, self.zoom * factor))
        self._update_layout()

    def go_to_page(self, page_index: int) -> None:
        page_index = max(0, min(page_index, len(self._preview.page_sizes) - 1))
        self.verticalScrollBar().setValue(round(self._page_tops[page_index] - _MARGIN))

    async def search(self, query: str) -> int:
        self.matches = await asyncio.to_thread(previews.search_pages, self._source, query) if query else ()
        self.viewport().update()
        return len(self.matches)

    async def highlight_quote(self, quote: str, page_index: int | None) -> bool:
        self.go_to_page(page_index or 0)
        self.matches = await asyncio.to_thread(previews.locate_passage, self._source, quote, page_index)
        if self.matches:
            self.show_match(0)
        return bool(self.matches)

    def show_match(self, match_index: int) -> None:
        self._match_index = match_index
        page_index, boxes = self.matches[match_index]
        if boxes:
            target = self._get_box_rect(page_index, boxes[0])
            vertical = self.verticalScrollBar()
            horizontal = self.horizontalScrollBar()
            vertical.setValue(vertical.value() + round(target.top() - self.viewport().height() / 3))
            horizontal.setValue(horizontal.value() + round(target.center().x() - self.viewport().width() / 2))
        self.viewport().update()

    def get_selected_text(self) -> str:
        spans = ((page, self._get_selected_span(index)) for index, page in sorted(self.rendered_pages.items()))
        return "\n".join(filter(None, (page.text[span] for page, span in spans))).replace("\r\n", "\n")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(self.viewport().rect(), QColor(get_color("soft")))
            for page_index in self._get_visible_pages():
                self._paint_page(painter, page_index)
        if self._find_stale_page() is not None and not (self._render_task and not self._render_task.done()):
            self._render_task = self._tasks.start(self._render_visible_pages(), owner=self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().update()
        self.page_changed.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120))
        else:
            super().wheelEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            position = self._find_character(event.position())
            self._selection = (position, position) if position else None
            self._recognize_if_scanned(self._get_page_at(event.position().y()))
            self.viewport().update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._selection and (position := self._find_character(event.position())):
            self._selection = (self._selection[0], position)
            self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self._copy_selection()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self._select_page()
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            self.go_to_page(0 if event.key() == Qt.Key.Key_Home else len(self._preview.page_sizes))
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        entries = [("copy", tr("Copy"), self._copy_selection), ("", tr("Select this page"), self._select_page)]
        show_popup_menu(self.viewport(), event.pos(), *entries)

    def _copy_selection(self) -> None:
        if text := self.get_selected_text():
            QGuiApplication.clipboard().setText(text)

    def _recognize_if_scanned(self, page_index: int) -> None:
        """OCR is slow, so it runs only when the user tries to select on a page without a text layer."""

        async def recognize(page: _RenderedPage) -> None:
            self.viewport().setCursor(Qt.CursorShape.BusyCursor)
            with contextlib.suppress(ToolError):
                page.text, page.boxes = await asyncio.to_thread(previews.recognize_characters, self._source, page_index)
            self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
            self.viewport().update()

        page = self.rendered_pages.get(page_index)
        if page and not page.text and not page.ocr_started:
            page.ocr_started = True
            self._tasks.start(recognize(page), owner=self)

    def _select_page(self) -> None:
        self._recognize_if_scanned(self.page_index)
        if self.page_index in self.rendered_pages:
            self._selection = ((self.page_index, 0), (self.page_index, sys.maxsize))
            self.viewport().update()

    def _update_layout(self) -> None:
        """Recompute the scale and the scroll ranges, keeping the same part of the document in view."""
        sizes = self._preview.page_sizes
        if not sizes:
            return
        viewport = self.viewport().size()
        max_width = max(1.0, *(width for width, _ in sizes))
        fit_scale = max(1, viewport.width() - 2 * _MARGIN) / max_width
        if self._preview.kind == "picture":
            fit_scale = min(1.0, fit_scale, max(1, viewport.height() - 2 * _MARGIN) / sizes[0][1])
        vertical = self.verticalScrollBar()
        horizontal = self.horizontalScrollBar()
        fraction = vertical.value() / max(1, self._page_tops[-1])
        self._scale = fit_scale * self.zoom
        self._page_tops = list(accumulate((height * self._scale + _MARGIN for _, height in sizes), initial=_MARGIN))
        vertical.setRange(0, max(0, int(self._page_tops[-1]) - viewport.height()))
        vertical.setPageStep(viewport.height())
        vertical.setValue(round(fraction * self._page_tops[-1]))
        vertical.setEnabled(vertical.maximum() > 0)
        horizontal.setRange(0, max(0, int(max_width * self._scale) + 2 * _MARGIN - viewport.width()))
        horizontal.setPageStep(viewport.width())
        self.viewport().update()

    def _get_page_at(self, y: float) -> int:
        index = bisect_right(self._page_tops, self.verticalScrollBar().value() + y) - 1
        return max(0, min(index, len(self._preview.page_sizes) - 1))

    def _get_visible_pages(self) -> range:
        if not self._preview.page_sizes:
            return range(0)
        return range(self._get_page_at(0), self._get_page_at(self.viewport().height()) + 1)

    def _get_page_rect(self, page_index: int) -> QRectF:
        width, height = (side * self._scale for side in self._preview.page_sizes[page_index])
        horizontal = self.horizontalScrollBar()
        left = (self.viewport().width() + horizontal.maximum() - width) / 2 - horizontal.value()
        return QRectF(left, self._page_tops[page_index] - self.verticalScrollBar().value(), width, height)

    def _get_box_rect(self, page_index: int, box: Box) -> QRectF:
        page = self._get_page_rect(page_index)
        left, top, right, bottom = box
        origin = page.topLeft() + QPointF(left * page.width(), top * page.height())
        return QRectF(origin.x(), origin.y(), (right - left) * page.width(), (bottom - top) * page.height())

    def _get_selected_span(self, page_index: int) -> slice:
        if not self._selection:
            return slice(0)
        (first_page, start), (last_page, end) = sorted(self._selection)
        if not first_page <= page_index <= last_page:
            return slice(0)
        return slice(start if page_index == first_page else 0, end if page_index == last_page else None)

    def _find_character(self, point: QPointF) -> tuple[int, int] | None:
        """Return the page index and the cursor position nearest to `point`."""
        page_index = self._get_page_at(point.y())
        page = self.rendered_pages.get(page_index)
        if not page or not page.boxes:
            return None
        rect = self._get_page_rect(page_index)
        x = (point.x() - rect.left()) / rect.width()
        y = (point.y() - rect.top()) / rect.height()
        distances = [
            max(left - x, 0, x - right) + _LINE_DISTANCE_WEIGHT * max(top - y, 0, y - bottom)
            for left, top, right, bottom in page.boxes
        ]
        index = distances.index(min(distances))
        left, _, right, _ = page.boxes[index]
        return page_index, index + int(x > (left + right) / 2)

    def _paint_page(self, painter: QPainter, page_index: int) -> None:
        rect = self._get_page_rect(page_index).toRect()
        painter.fillRect(rect, Qt.GlobalColor.white)
        page = self.rendered_pages.get(page_index)
        if page and page.image.isNull():
            painter.setPen(Qt.GlobalColor.darkGray)
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, tr("This page cannot be shown."))
        elif page:
            painter.drawImage(rect, page.image)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Darken)
        for match_index, (match_page, boxes) in enumerate(self.matches):
            color = CURRENT_MATCH_COLOR if match_index == self._match_index else MATCH_COLOR
            for box in boxes if match_page == page_index else ():
                painter.fillRect(self._get_box_rect(page_index, box).adjusted(-2, -2, 2, 2), color)
        for box in page.boxes[self._get_selected_span(page_index)] if page else ():
            painter.fillRect(self._get_box_rect(page_index, box), SELECTION_COLOR)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
        painter.setPen(QColor(get_color("edge")))
        painter.drawRect(rect)

    def _get_side_pixels(self, page_index: int) -> int:
        return math.ceil(max(self._preview.page_sizes[page_index]) * self._scale * self.devicePixelRatioF())

    def _find_stale_page(self) -> int | None:
        for page_index in self._get_visible_pages():
            page = self.rendered_pages.get(page_index)
            if not page or page.side_pixels != self._get_side_pixels(page_index):
                return page_index
        return None

    async def _render_visible_pages(self) -> None:
        while (page_index := self._find_stale_page()) is not None:
            side_pixels = self._get_side_pixels(page_index)
            previous = self.rendered_pages.get(page_index)
            page = await asyncio.to_thread(_render_page, self._source, page_index, side_pixels, previous)
            self.rendered_pages[page_index] = page
            visible_pages = self._get_visible_pages()
            for index in list(self.rendered_pages)[:-_MAX_CACHED_PAGES]:
                if index not in visible_pages and self._get_selected_span(index) == slice(0):
                    del self.rendered_pages[index]
            self.viewport().update()


def _render_page(source: PreviewSource, index: int, side_pixels: int, previous: _RenderedPage | None) -> _RenderedPage:
    try:
        image = QImage.fromData(previews.render_page(source, index, side_pixels))
        text, boxes = (previous.text, previous.boxes) if previous else previews.read_characters(source, index)
    except ToolError:
        return _RenderedPage(side_pixels, QImage(), "", ())
    return _RenderedPage(side_pixels, image, text, boxes)
