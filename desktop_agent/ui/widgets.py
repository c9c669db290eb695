"""Widget and layout factories. Their text arguments are never interpreted as markup."""

import asyncio
import html
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from PySide6.QtCore import QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QFontDatabase, QGuiApplication, QIcon, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QBoxLayout,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from desktop_agent.ui.i18n import tr
from desktop_agent.ui.theme import get_color, icon

Part = QWidget | QLayout | None  # None adds a stretch


def label(text: str = "", variant: str = "", *, wrap: bool = True) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    widget.setProperty("variant", variant)
    if wrap:
        widget.setMinimumWidth(40)  # otherwise a long word sets the minimum width
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def button(text: str, action: Callable[[], object], variant: str = "", icon_name: str = "") -> QPushButton:
    widget = QPushButton(text.replace("&", "&&"))
    widget.setProperty("variant", variant)
    widget.setAutoDefault(False)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # only keyboard focus shows the focus ring
    widget.setCursor(Qt.CursorShape.PointingHandCursor)
    widget.setAccessibleName(text)
    if icon_name:
        widget.setIcon(icon(icon_name, "on_solid" if variant in ("primary", "danger") else "muted"))
        widget.setText(f" {widget.text()}" if text else "")  # a style sheet cannot widen the gap after an icon
    widget.clicked.connect(lambda: action())
    return widget


def icon_button(icon_name: str, name: str, action: Callable[[], object]) -> QPushButton:
    widget = button("", action, "icon", icon_name)
    widget.setAccessibleName(name)
    widget.setToolTip(tooltip(name))
    return widget


class Glyph(QWidget):
    """An icon that follows the theme."""

    def __init__(self, icon_name: str, color_name: str = "muted", size_pixels: int = 16) -> None:
        super().__init__()
        self.setFixedSize(size_pixels, size_pixels)
        self.show_icon(icon_name, color_name)

    def show_icon(self, icon_name: str, color_name: str = "muted") -> None:
        self._icon = icon(icon_name, color_name)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())


class Spinner(QWidget):
    """A busy indicator. Its timer runs only while it is painted."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(14, 14)
        self._timer = QTimer(self, interval=100, singleShot=True)
        self._timer.timeout.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(get_color("accent")), 2, c=Qt.PenCapStyle.RoundCap))
            painter.drawArc(2, 2, 10, 10, -int(time.monotonic() * 300 % 360) * 16, 250 * 16)
        self._timer.start()


class Elided(QLabel):
    """One line that ends in "…" where it does not fit."""

    def __init__(self, variant: str = "", text: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("variant", variant)
        self.setText(text)

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        contents_rect = self.contentsRect()
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, contents_rect.width() + 1)
            painter.drawText(contents_rect, self.alignment() | Qt.TextFlag.TextSingleLine, text)


def copy_button(name: str, text: Callable[[], str]) -> QPushButton:
    def copy() -> None:
        QGuiApplication.clipboard().setText(text())
        widget.setIcon(icon("check", "good"))
        QTimer.singleShot(1500, widget, lambda: widget.setIcon(icon("copy")))

    widget = icon_button("copy", name, copy)
    return widget


def delete_widget(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


def replace_children(layout: QBoxLayout, *parts: Part) -> None:
    """Replace the widgets of `layout` with `parts`. Widgets that are not in `parts` are deleted."""
    while item := layout.takeAt(0):
        if (widget := item.widget()) and widget not in parts:
            delete_widget(widget)
    _add_parts(layout, parts)


def frame(variant: str, layout: QLayout | None = None) -> QFrame:
    widget = QFrame()
    widget.setProperty("variant", variant)
    if layout:
        widget.setLayout(layout)
    return widget


def set_variant(widget: QWidget, variant: str) -> None:
    if widget.property("variant") != variant:
        widget.setProperty("variant", variant)
        widget.style().polish(widget)


def show_popup_menu(parent: QWidget, position: QPoint, *entries: tuple[str, str, Callable[[], object]] | None) -> QMenu:
    """Show a menu at `position` in `parent`. An entry is an icon name, a text and an action; None is a separator."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for entry in entries:
        if entry:
            icon_name, text, action = entry
            menu.addAction(icon(icon_name) if icon_name else QIcon(), text.replace("&", "&&"), action)
        else:
            menu.addSeparator()
    menu.popup(parent.mapToGlobal(position))
    return menu


def search_box(name: str) -> QLineEdit:
    widget = QLineEdit(placeholderText=name)
    widget.setAccessibleName(name)
    widget.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
    # Qt's own clear button searches the system's icon theme, which takes a sixth of the start-up.
    clear = widget.addAction(icon("x"), QLineEdit.ActionPosition.TrailingPosition)
    clear.setText(tr("Clear"))
    clear.setVisible(False)
    clear.triggered.connect(widget.clear)
    widget.textChanged.connect(lambda text: clear.setVisible(bool(text)))
    return widget


def code_box(text: str = "") -> QPlainTextEdit:
    widget = QPlainTextEdit()
    widget.setPlainText(text)
    widget.setReadOnly(True)
    widget.setTabChangesFocus(True)
    widget.document().setDocumentMargin(8)
    widget.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    return widget


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>"


def row(*parts: Part, margin: int = 0, spacing: int = 8) -> QHBoxLayout:
    return _populate_layout(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 8) -> QVBoxLayout:
    return _populate_layout(QVBoxLayout(), parts, margin, spacing)


async def exec_dialog(dialog: QDialog) -> int:
    """Open a dialog and wait for it. `exec` would break the other tasks on the loop."""
    closed: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    dialog.finished.connect(lambda code: None if closed.done() else closed.set_result(code))
    dialog.open()
    try:
        return await closed
    finally:
        delete_widget(dialog)


async def choose(parent: QWidget, title: str, text: str, *options: str) -> str | None:
    """Return the chosen option, or None for Cancel, Enter or Escape."""
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(460)
    cancel = button(tr("Cancel") if options else tr("OK"), dialog.reject)
    buttons = [button(option, partial(dialog.done, code)) for code, option in enumerate(options, start=1)]
    dialog.setLayout(column(label(title, "heading"), label(text), row(None, cancel, *buttons), margin=20, spacing=14))
    cancel.setDefault(True)
    width = max(dialog.minimumWidth(), dialog.minimumSizeHint().width())
    dialog.resize(width, dialog.heightForWidth(width))  # Qt would leave room for the text at a narrower width
    return [None, *options][await exec_dialog(dialog)]


async def ask_text(parent: QWidget, title: str, text: str, action: str) -> str | None:
    dialog = QDialog(parent)
    field = QLineEdit(text)
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(420)
    field.setAccessibleName(title)
    field.selectAll()
    accept = button(action, dialog.accept, "primary")
    buttons = row(None, button(tr("Cancel"), dialog.reject), accept)
    dialog.setLayout(column(label(title, "heading"), field, buttons, margin=20, spacing=14))
    accept.setDefault(True)
    field.setFocus()
    return field.text().strip() if await exec_dialog(dialog) else None


async def pick_path(parent: QWidget, title: str, *, is_directory: bool) -> str | None:
    # While a path is typed, Qt's own dialog also selects its ancestors. The last entry is the typed path.
    paths = await pick_paths(parent, title, "Directory" if is_directory else "ExistingFile")
    return paths[-1] if paths else None


async def pick_paths(
    parent: QWidget, title: str, mode: Literal["Directory", "ExistingFile", "ExistingFiles", "AnyFile"], start: str = ""
) -> list[str]:
    """`AnyFile` asks where to save, with the suffix of `start`."""
    from PySide6.QtWidgets import QFileDialog  # PySide builds the class on import, which delays start-up

    dialog = QFileDialog(parent, title, start)
    dialog.setFileMode(QFileDialog.FileMode[mode])
    dialog.setOption(QFileDialog.Option.ShowDirsOnly, mode == "Directory")
    if mode == "AnyFile":
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(start.rpartition(".")[2])
    return dialog.selectedFiles() if await exec_dialog(dialog) else []


def _populate_layout[Box: QBoxLayout](layout: Box, parts: tuple[Part, ...], margin: int, spacing: int) -> Box:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    _add_parts(layout, parts)
    return layout


def _add_parts(layout: QBoxLayout, parts: tuple[Part, ...]) -> None:
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
