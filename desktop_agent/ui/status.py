"""The status line. Each item opens its page of the preferences."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame

from desktop_agent.core.messages import Usage
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.app_state import AppState
from desktop_agent.ui.state.status_items import StatusItem
from desktop_agent.ui.theme import icon
from desktop_agent.ui.widgets import Elided, button, replace_children, row, tooltip

_MIN_ROUNDED_COST = 0.1


class StatusLine(QFrame):
    def __init__(self, app_state: AppState, open_page: Callable[[str], object]) -> None:
        super().__init__()
        self._app_state = app_state
        self._open_page = open_page
        self._displayed_items: list[StatusItem] = []
        self._items_layout = row(spacing=2)
        self.usage = Elided("small")
        self.setObjectName("status")
        self.setLayout(line := row(self._items_layout, None, self.usage))
        line.setContentsMargins(8, 1, 12, 0)
        self.setFixedHeight(self.fontMetrics().height() + 11)
        app_state.status_changed.connect(self._show_items)
        app_state.sessions_changed.connect(self._show_usage)
        app_state.chat_opened.connect(self._show_usage)

    def _show_items(self) -> None:
        if self._displayed_items != self._app_state.status_items:
            self._displayed_items = self._app_state.status_items
            buttons = []
            for item in self._displayed_items:
                buttons.append(widget := button(item.text, partial(self._open_page, item.page), "fact", item.icon))
                widget.setIcon(icon(item.icon, item.tint))
                widget.setIconSize(QSize(13, 13))
                widget.setMinimumWidth(60)
                widget.setToolTip(tooltip(item.detail or item.text))
            replace_children(self._items_layout, *buttons)

    def _show_usage(self) -> None:
        usage = self._app_state.session.usage if self._app_state.session else Usage()
        read = usage.input_tokens
        written = usage.output_tokens
        decimal_places = 2 if usage.cost >= _MIN_ROUNDED_COST else 4
        cost = f" · ${usage.cost:.{decimal_places}f}" if usage.cost else ""
        self.usage.setText(tr("{number:,} tokens", number=read + written) + cost if read + written else "")
        description = tr(
            "In this chat the model read {read:,} tokens and wrote {written:,}.", read=read, written=written
        )
        self.usage.setToolTip(tooltip(description))
