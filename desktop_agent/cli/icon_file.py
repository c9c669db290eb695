"""The app's icon as a file for a system's menu."""

from pathlib import Path

from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QImageReader

from desktop_agent.config import get_resource_path


def save_icon(target: Path, size_pixels: int = 1024) -> None:
    """Save the icon as .png, .ico or .icns. The last two contain every usual size."""
    reader = QImageReader(str(get_resource_path("icon.svg")))
    reader.setScaledSize(QSize(size_pixels, size_pixels))
    image = reader.read().convertToFormat(QImage.Format.Format_RGBA8888)
    target.parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGBA", (size_pixels, size_pixels), bytes(image.constBits())).save(target)
