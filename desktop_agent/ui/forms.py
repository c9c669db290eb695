"""Form controls and layouts for dialogs."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QButtonGroup, QComboBox, QLabel, QLayout, QLineEdit, QRadioButton, QWidget

from desktop_agent.core import formatting
from desktop_agent.ui.i18n import translate_message
from desktop_agent.ui.widgets import column, frame, label, replace_children, row, set_variant

_MAX_DESCRIPTION_CHARS = 200


class Options(QWidget):
    """Radio buttons. `options` maps each value to its title and description."""

    def __init__(self, options: Mapping[Any, tuple[str, str]], on_selected: Callable[[Any], object]) -> None:
        super().__init__()
        self._values = list(options)
        self._buttons = QButtonGroup(self)
        self._rows = column(spacing=10)
        for index, (title, description) in enumerate(options.values()):
            option = QRadioButton(title)
            note = label(description, "muted")
            option.setAccessibleName(title)
            option.setAccessibleDescription(description)
            note.setContentsMargins(24, 0, 0, 0)
            self._buttons.addButton(option, index)
            self._rows.addLayout(column(option, *([note] if description else []), spacing=2))
        self._buttons.idToggled.connect(lambda index, checked: on_selected(self._values[index]) if checked else None)
        self.setLayout(self._rows)

    @property
    def value(self) -> Any:
        return self._values[self._buttons.checkedId()]

    def insert_under(self, value: object, widget: QWidget) -> None:
        widget.setContentsMargins(24, 0, 0, 0)
        self._rows.insertWidget(self._values.index(value) + 1, widget)

    def show_value(self, value: object) -> None:
        if value in self._values:
            with QSignalBlocker(self._buttons):
                self._buttons.button(self._values.index(value)).setChecked(True)


def text_field(name: str, placeholder: str = "", text: str = "") -> QLineEdit:
    widget = QLineEdit(text, placeholderText=placeholder)
    widget.setAccessibleName(name)
    return widget


class DropDown(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change a setting that passes under the pointer


def drop_down(options: Mapping[Any, str], current: object, on_selected: Callable[[Any], object]) -> QComboBox:
    all_options = {current: str(current), **options} if current not in options else options
    values = list(all_options)
    widget = DropDown()
    widget.addItems(list(all_options.values()))
    widget.setCurrentIndex(values.index(current))
    widget.activated.connect(lambda index: on_selected(values[index]))
    return widget


def set_status_text(status: QLabel, text: str, variant: str = "muted") -> None:
    """Set the text and variant of `status`, and hide it if `text` is empty."""
    status.setText(formatting.escape_invisible(translate_message(text)))
    set_variant(status, variant)
    if status.parentWidget() or not text:  # a label without a parent would open as a window
        status.setVisible(bool(text))


def shorten_description(text: str) -> str:
    return text if len(text) <= _MAX_DESCRIPTION_CHARS else f"{text[:_MAX_DESCRIPTION_CHARS]}…"


def status_label() -> QLabel:
    widget = label()
    widget.hide()
    return widget


def setting(title: str, description: str | QLabel, *controls: QWidget) -> QWidget:
    """A row of a `Group`: `title` and `description` on the left, `controls` on the right."""
    note = label(description, "muted") if isinstance(description, str) else description
    text_column = column(label(title), *([note] if description != "" else []), spacing=2)
    for control in controls:
        own_text = control.property("text").strip() if control.inherits("QPushButton") else ""
        if control.accessibleName() in ("", own_text):
            control.setAccessibleName(f"{title}: {own_text}" if own_text else title)
    line = row(text_column, *controls)
    line.setStretch(0, 1)
    line.insertSpacing(1, 8)
    return _wrap_layout(line)


class Group(QWidget):
    """A heading above a card of rows."""

    def __init__(self, title: str = "", *lines: QWidget | QLayout) -> None:
        super().__init__()
        self._lines = column(margin=14, spacing=14)
        self.setLayout(column(*[label(title, "heading")] if title else [], frame("card", self._lines)))
        self.show_lines(*lines)

    def show_lines(self, *lines: QWidget | QLayout) -> None:
        replace_children(self._lines, *(line if isinstance(line, QWidget) else _wrap_layout(line) for line in lines))


def _wrap_layout(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget
