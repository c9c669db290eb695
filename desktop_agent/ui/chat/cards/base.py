"""The base class of transcript cards."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QWidget

from desktop_agent.ui.chat.callbacks import CardContext
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.timeline import TimelineItem
from desktop_agent.ui.widgets import Glyph, button, column, icon_button, row


class Card(QWidget):
    bottom_margin = 10

    def __init__(self, item: TimelineItem, context: CardContext, parent: QWidget) -> None:
        super().__init__(parent)
        self.item = item
        self.context = context
        self._idle_only_buttons: list[QPushButton] = []
        self._layout = column(spacing=6)
        self.setLayout(self._layout)
        self.build()
        self.refresh()

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Show the current state of the item."""
        for control in self._idle_only_buttons:
            control.setEnabled(not self.context.chat.running)

    def _disable_while_running(self, control: QPushButton) -> QPushButton:
        self._idle_only_buttons.append(control)
        return control

    def _notify_changed(self) -> None:
        self.context.chat.changed.emit(self.item)

    def _resend(self) -> None:
        self.context.chat.resend(self.item)

    def _build_retry_button(self) -> QPushButton:
        return self._disable_while_running(icon_button("refresh-cw", tr("Try again"), self._resend))

    def _build_routine_button(self) -> QPushButton:
        receipt_id = self.item.receipt.id if self.item.receipt else None
        save_routine = self.context.callbacks.save_routine
        return button(tr("Save as routine"), lambda: save_routine(receipt_id), "quiet", "calendar-clock")


def build_icon_row(glyph: Glyph, content: QWidget) -> QHBoxLayout:
    layout = row(glyph, content, spacing=10)
    layout.setAlignment(glyph, Qt.AlignmentFlag.AlignTop)
    layout.setStretchFactor(content, 1)
    return layout
