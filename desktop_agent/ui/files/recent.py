"""Suggested workspaces: recent directories, then the standard ones."""

import contextlib
import os

from PySide6.QtCore import QStandardPaths

from desktop_agent import config
from desktop_agent.core.errors import SetupError

_MAX_RECENT = 8
_Location = QStandardPaths.StandardLocation
_STANDARD_LOCATIONS = (
    _Location.DocumentsLocation,
    _Location.DownloadLocation,
    _Location.DesktopLocation,
    _Location.PicturesLocation,
)


def add_recent_directory(directory: str) -> None:
    """Move `directory` to the front of the recent list. This blocks."""
    if _read_recent()[:1] != [directory] and os.path.isdir(directory):
        with contextlib.suppress(SetupError):  # a failure to save the list is not reported
            config.update_setting(
                "recent_folders",
                lambda saved: [directory, *(other for other in saved if other != directory)][:_MAX_RECENT],
            )


def list_suggested_directories() -> list[str]:
    """Return the suggestions that exist. This blocks."""
    standard_paths = (os.path.realpath(QStandardPaths.writableLocation(location)) for location in _STANDARD_LOCATIONS)
    home = os.path.realpath(os.path.expanduser("~"))  # Qt returns this for a missing standard location
    return list(
        filter(os.path.isdir, dict.fromkeys([*_read_recent(), *(path for path in standard_paths if path != home)]))
    )


def _read_recent() -> list[str]:
    return list(config.read_settings().recent_folders)
