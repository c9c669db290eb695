"""The transcript. Only visible items have widgets, so its cost does not grow with the chat."""

import asyncio
from bisect import bisect_right
from itertools import accumulate, pairwise

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QWidget

from desktop_agent.ui import theme
from desktop_agent.ui.chat.callbacks import CardContext
from desktop_agent.ui.chat.cards import CARD_TYPES, Card
from desktop_agent.ui.chat.column import compute_column_geometry
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.timeline import TimelineItem
from desktop_agent.ui.widgets import delete_widget, icon_button, set_variant

_MARGIN = 12
_ESTIMATED_HEIGHT = 80  # for an item that has not been measured
_OVERSCAN_CARDS = 6  # kept on each side of the visible cards


class Transcript(QAbstractScrollArea):
    """The scroll position is an anchor item and an offset, so it is stable when other items change."""

    def __init__(self, context: CardContext) -> None:
        super().__init__()
        self._context = context
        self._chat = context.chat
        self.cards: dict[TimelineItem, Card] = {}
        self._heights: dict[TimelineItem, int] = {}
        self._stale_items: set[TimelineItem] = set()
        self._anchor: TimelineItem | None = None  # None scrolls with the end
        self._offset = self._scroll_value = 0
        self._visible_cards: list[Card] = []
        self._was_running = self._chat.running
        self._load_task: asyncio.Task[object] | None = None
        self.setAccessibleName(tr("Conversation"))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # showing it later would rewrap the text
        self.verticalScrollBar().setSingleStep(28)
        self.end_button = icon_button("arrow-down", tr("Go to the latest message"), self.scroll_to_end)
        set_variant(self.end_button, "round")
        self.end_button.setParent(self)
        self.end_button.hide()
        self._layout_timer = QTimer(self, singleShot=True)
        self._layout_timer.timeout.connect(self.lay_out)
        self._chat.changed.connect(self._invalidate_item)
        self._chat.state_changed.connect(self._on_state)
        theme.current.changed.connect(self._rebuild_cards)

    def scroll_to_end(self) -> None:
        self._anchor = None
        self._schedule_layout(0)

    def scroll_to_item(self, item: TimelineItem) -> None:
        self._anchor = item
        self._offset = -_MARGIN
        self.lay_out()

    def lay_out(self) -> None:
        self._layout_timer.stop()
        items = self._chat.items
        viewport_height = self.viewport().height()
        for item in self._stale_items & self.cards.keys():
            self.cards[item].refresh()
        self._stale_items.clear()
        first_index, offset = self._resolve_anchor(items, viewport_height)
        left, width = compute_column_geometry(self.width())
        index = first_index
        y = -offset
        visible_cards = []
        while index < len(items) and y < viewport_height:
            height = self._measure_item(items[index])
            card = self.cards[items[index]]
            card.setGeometry(left, y, width, height - card.bottom_margin)
            visible_cards.append(card)
            index = index + 1
            y = y + height
        self._retain_cards(visible_cards, items[max(0, first_index - _OVERSCAN_CARDS) : index + _OVERSCAN_CARDS])
        self._update_scroll_bar(items, first_index, offset, viewport_height)
        if (
            self._chat.previous_page_cursor
            and first_index < _OVERSCAN_CARDS
            and not (self._load_task and not self._load_task.done())
        ):
            self._load_task = self._context.tasks.start(self._chat.load_earlier())

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        bar = self.verticalScrollBar()
        items = self._chat.items
        if (
            self._scroll_value < 0 or not self._visible_cards or not items
        ):  # the bar is being synchronised with the anchor
            return
        delta = bar.value() - self._scroll_value
        if bar.value() >= bar.maximum():
            self._anchor = None
        elif bar.value() and abs(delta) <= 2 * bar.pageStep():
            self._anchor = self._visible_cards[0].item
            self._offset = delta - self._visible_cards[0].y()
        else:
            tops = list(
                accumulate((self._heights.get(item, _ESTIMATED_HEIGHT) for item in items[:-1]), initial=_MARGIN)
            )
            index = max(0, bisect_right(tops, bar.value()) - 1)
            self._anchor = items[index]
            self._offset = bar.value() - tops[index]
        self.lay_out()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.lay_out()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:  # a card has changed its size
            self._schedule_layout(0)
        return super().viewportEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        bar = self.verticalScrollBar()
        if event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            bar.setValue(0 if event.key() == Qt.Key.Key_Home else bar.maximum())
        else:
            super().keyPressEvent(event)

    def _resolve_anchor(self, items: list[TimelineItem], viewport_height: int) -> tuple[int, int]:
        """Return the index of the first visible item, and its offset above the viewport."""
        if self._anchor and self._anchor in items:
            index, offset = self._normalize_position(items, items.index(self._anchor), self._offset)
            below = accumulate(self._measure_item(items[n]) for n in range(index, len(items)))
            if any(height - offset + _MARGIN > viewport_height for height in below):
                self._anchor = items[index]
                self._offset = offset
                return index, offset
        self._anchor = None
        return self._normalize_position(items, len(items), _MARGIN - viewport_height)

    def _normalize_position(self, items: list[TimelineItem], index: int, offset: int) -> tuple[int, int]:
        while offset < 0 and index > 0:
            index -= 1
            offset += self._measure_item(items[index])
        while index < len(items) - 1 and offset >= (height := self._measure_item(items[index])):
            index = index + 1
            offset = offset - height
        return index, max(offset, -_MARGIN)

    def _measure_item(self, item: TimelineItem) -> int:
        if not (card := self.cards.get(item)):
            card = self.cards[item] = CARD_TYPES[item.kind](item, self._context, self.viewport())
            card.resize(compute_column_geometry(self.width())[1], _ESTIMATED_HEIGHT)
            card.show()
        height = card.heightForWidth(compute_column_geometry(self.width())[1])
        self._heights[item] = (height if height >= 0 else card.sizeHint().height()) + card.bottom_margin
        return self._heights[item]

    def _retain_cards(self, visible_cards: list[Card], nearby_items: list[TimelineItem]) -> None:
        for item, card in list(self.cards.items()):
            if item not in nearby_items:
                delete_widget(self.cards.pop(item))
            elif card not in visible_cards:
                card.move(card.x(), -card.height() - 1)  # hiding it would remove its focus
        if visible_cards != self._visible_cards:
            self._visible_cards = visible_cards
            parts = (
                part for item in nearby_items if item in self.cards for part in self.cards[item].findChildren(QWidget)
            )
            for before, after in pairwise([self, *(p for p in parts if p.focusPolicy() & Qt.FocusPolicy.TabFocus)]):
                self.setTabOrder(before, after)

    def _update_scroll_bar(
        self, items: list[TimelineItem], first_index: int, offset: int, viewport_height: int
    ) -> None:
        heights = [self._heights.get(item, _ESTIMATED_HEIGHT) for item in items]
        bar = self.verticalScrollBar()
        self._scroll_value = -1
        bar.setPageStep(viewport_height)
        bar.setRange(0, max(0, sum(heights) + 2 * _MARGIN - viewport_height))
        bar.setEnabled(bar.maximum() > 0)  # which hides its handle
        bar.setValue(sum(heights[:first_index]) + offset + _MARGIN if self._anchor else bar.maximum())
        self._scroll_value = bar.value()
        self.end_button.setVisible(bool(self._anchor))
        self.end_button.move(
            (self.width() - self.end_button.width()) // 2, viewport_height - self.end_button.height() - 8
        )

    def _invalidate_item(self, item: TimelineItem) -> None:
        self._stale_items.add(item)
        if item.kind == "request" and not item.entry and item.edited_text is None and self._chat.items[-1:] == [item]:
            self._anchor = None
        self._schedule_layout(40 if item.running else 0)

    def _on_state(self) -> None:
        if self._was_running != self._chat.running:
            self._was_running = self._chat.running
            self._stale_items.update(self.cards)
            self._schedule_layout(0)

    def _schedule_layout(self, milliseconds: int) -> None:
        if not self._layout_timer.isActive() or self._layout_timer.remainingTime() > milliseconds:
            self._layout_timer.start(milliseconds)

    def _rebuild_cards(self) -> None:
        self._retain_cards([], [])
        self._schedule_layout(0)
