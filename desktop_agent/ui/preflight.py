"""Check that Qt can load, and convert its load errors to messages with a remedy."""

import ctypes
import os
import re
import sys
from importlib import import_module
from pathlib import Path

from desktop_agent.core.errors import SetupError

_DEBIAN_PACKAGES = {
    "libbrotlicommon.so.1": "libbrotli1",
    "libbrotlidec.so.1": "libbrotli1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libX11-xcb.so.1": "libx11-xcb1",
}


def check_qt() -> None:
    try:
        widgets = import_module("PySide6.QtWidgets")
        if (
            sys.platform == "linux"
            and os.environ.get("QT_QPA_PLATFORM", "xcb") == "xcb"
            and not os.environ.get("WAYLAND_DISPLAY")
        ):
            if not os.environ.get("DISPLAY"):
                raise SetupError("There is no screen to open the window on. Use --task or --interactive instead.")
            ctypes.CDLL(str(Path(str(widgets.__file__)).parent / "Qt/plugins/platforms/libqxcb.so"))
    except (ImportError, OSError) as error:
        raise SetupError(describe_load_error(str(error))) from error


def describe_load_error(message: str) -> str:
    match = re.search(r"(lib[\w.+-]+?)\.so\.(\d+)", message)
    if not match:
        return f"The window cannot open ({message}). Reinstall desktop-agent, or use --task or --interactive."
    library_name = match[1].lower().replace("_", "-")
    separator = "-" if library_name[-1].isdigit() else ""
    package = _DEBIAN_PACKAGES.get(match[0]) or f"{library_name}{separator}{match[2]}"
    return (
        f"The window needs the system library {match[0]}. On Debian or Ubuntu run: sudo apt install {package}\n"
        f'On Fedora run: sudo dnf install "{match[0]}()(64bit)"'
    )
