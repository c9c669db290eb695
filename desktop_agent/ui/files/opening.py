"""Open files with the operating system. A possible executable needs confirmation."""

import asyncio
import os
import sys
from pathlib import Path

from PySide6.QtCore import QProcess, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError
from desktop_agent.ui.files.file_types import ICONS_BY_SAFE_SUFFIX
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.widgets import choose

_EXECUTABLE_SIGNATURES = (b"#!", b"\x7fELF", b"[Desktop Entry]")


async def open_file(parent: QWidget, path: str | Path) -> None:
    """Open a file or directory in its default application."""
    name = formatting.escape_to_one_line(Path(path).name)
    try:
        resolved_path, is_safe = await asyncio.to_thread(_inspect_path, Path(path))
    except OSError as error:
        raise SetupError(tr("{name} cannot be opened: {reason}.", name=name, reason=error.strerror)) from error
    if not is_safe:
        text = tr(
            "Opening {name} may run it as a program, with access to all your files and the internet. "
            "Undo cannot take that back.",
            name=formatting.escape_to_one_line(resolved_path.name),
        )
        open_option = tr("Open anyway")
        reveal_option = tr("Show in its folder")
        choice = await choose(parent, tr("Open a file that may run?"), text, reveal_option, open_option)
        if choice == reveal_option:
            await reveal_in_file_manager(parent, path)
        if choice != open_option:
            return
    if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(resolved_path))):
        raise SetupError(tr("No program on this computer opens {name}.", name=name))


async def reveal_in_file_manager(parent: QWidget, path: str | Path) -> None:
    """Show `path` in the system's file manager."""
    if sys.platform == "darwin":
        QProcess.startDetached("open", ["-R", str(path)])
    elif sys.platform == "win32":
        QProcess.startDetached("explorer", ["/select,", str(path)])
    else:
        await open_file(parent, Path(path).parent)


def _inspect_path(path: Path) -> tuple[Path, bool]:
    """Return the resolved path, and whether both its suffix and its magic bytes are non-executable."""
    resolved_path = Path(os.path.realpath(path, strict=True))
    if resolved_path.is_dir():
        return resolved_path, not (
            sys.platform == "darwin" and resolved_path.suffix
        )  # an application bundle is a directory
    if not resolved_path.is_file() or resolved_path.suffix.lower() not in ICONS_BY_SAFE_SUFFIX:
        return resolved_path, False
    with resolved_path.open("rb") as stream:
        return resolved_path, not stream.read(32).startswith(_EXECUTABLE_SIGNATURES)
