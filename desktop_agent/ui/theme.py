"""The colors and icons of the light and dark themes."""

import re
from functools import cache
from string import Template

from PySide6.QtCore import QObject, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from desktop_agent.config import Settings, get_resource_path, read_settings
from desktop_agent.core.errors import AgentError

_MIN_POINT_SIZE = 10
_MIN_TEXT_SCALE_PERCENT = 75
_MAX_TEXT_SCALE_PERCENT = 200
_FONT_SIZE_PIXELS = re.compile(r"(?<=font-size: )\d+(?=px)")
_COLORS = {  # light, dark
    "base": ("#ffffff", "#1c1d21"),
    "panel": ("#f7f7f9", "#16171a"),
    "raised": ("#ffffff", "#26282d"),
    "soft": ("#f3f4f6", "#26282d"),
    "hover": ("#ebecf0", "#2e3037"),
    "line": ("#e6e7eb", "#2d2f35"),
    "edge": ("#d3d5dc", "#41444d"),
    "text": ("#1b1d24", "#e8e9ed"),
    "muted": ("#646977", "#9a9fac"),
    "faint": ("#b4b8c2", "#666a76"),
    "accent": ("#4655d8", "#96a2ff"),
    "solid": ("#4f5ee0", "#5563e4"),
    "solid_hover": ("#4150cc", "#6471ee"),
    "on_solid": ("#ffffff", "#ffffff"),
    "tint": ("#eaecfd", "#2b2f4d"),
    "good": ("#187a45", "#62cf92"),
    "caution": ("#9a5b00", "#f0b95e"),
    "danger": ("#b9291f", "#ff9088"),
    "added": ("#e1f6e7", "#1d3a29"),
    "removed": ("#fdeceb", "#41252a"),
}


class _Theme(QObject):
    changed = Signal()
    choice = "system"
    base_point_size = 0.0


current = _Theme()


def is_dark() -> bool:
    if current.choice in ("light", "dark"):
        return current.choice == "dark"
    return QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


def get_color(name: str) -> str:
    return _COLORS[name][is_dark()]


@cache
def icon(name: str, color_name: str = "muted") -> QIcon:
    """An icon from `resources/icons`. `color_name` is resolved each time it is drawn."""
    return QIcon(_ThemedIconEngine(name, color_name))


@cache
def app_icon() -> QIcon:
    return QIcon(str(get_resource_path("icon.svg")))


def apply_text_scale(percent: int) -> None:
    apply_theme(current.choice, percent)


def apply_theme(choice: str | None = None, text_scale_percent: int | None = None) -> None:
    """`choice` is "system", "light" or "dark". An omitted argument takes its saved value."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    settings = _read_settings_or_defaults()
    current.choice = choice or settings.theme
    percent = text_scale_percent or settings.text_scale_percent
    scale = min(max(percent, _MIN_TEXT_SCALE_PERCENT), _MAX_TEXT_SCALE_PERCENT) / 100
    role = QPalette.ColorRole
    palette = QPalette(QColor(get_color("soft")), QColor(get_color("base")))
    roles = {role.Base: "base", role.Link: "accent", role.Highlight: "solid", role.PlaceholderText: "muted"}
    roles |= {role.HighlightedText: "on_solid", role.AlternateBase: "soft"}
    for color_role, name in (roles | dict.fromkeys((role.Text, role.WindowText, role.ButtonText), "text")).items():
        palette.setColor(color_role, QColor(get_color(name)))
    if not app.styleSheet():
        app.setStyle("Fusion")
        app.setWindowIcon(app_icon())
    font = app.font()
    current.base_point_size = current.base_point_size or max(font.pointSizeF(), _MIN_POINT_SIZE)
    font.setPointSizeF(current.base_point_size * scale)
    app.setFont(font)
    app.setPalette(palette)
    values = {name: get_color(name) for name in _COLORS} | {"resources": get_resource_path("").as_posix()}
    style_sheet = Template(get_resource_path("theme.qss").read_text("utf-8")).substitute(values)
    app.setStyleSheet(_FONT_SIZE_PIXELS.sub(lambda match: str(round(int(match[0]) * scale)), style_sheet))
    current.changed.emit()


def _read_settings_or_defaults() -> Settings:
    try:
        return read_settings()
    except AgentError:  # the window reports it once it is open
        return Settings()


@cache
def _render_icon(name: str, color: str, size_pixels: int) -> QPixmap:
    svg_source = get_resource_path(f"icons/{name}.svg").read_text("utf-8").replace("currentColor", color)
    pixmap = QPixmap(size_pixels, size_pixels)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(svg_source.encode()).render(painter)
    return pixmap


class _ThemedIconEngine(QIconEngine):
    def __init__(self, name: str, color_name: str) -> None:
        super().__init__()
        self._name = name
        self._color_name = color_name

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        color = get_color("faint" if mode == QIcon.Mode.Disabled else self._color_name)
        return QPixmap(_render_icon(self._name, color, max(1, min(size.width(), size.height()))))

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        painter.drawPixmap(rect, self.pixmap(rect.size() * painter.device().devicePixelRatioF(), mode, state))

    def clone(self) -> QIconEngine:
        return _ThemedIconEngine(self._name, self._color_name)
