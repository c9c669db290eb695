"""A menu entry for an app that no installer set up: the Python package, or the portable directory."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from desktop_agent.config import bundle, get_resource_path
from desktop_agent.core.errors import SetupError
from desktop_agent.core.job_object import NO_CONSOLE_WINDOW

_CREATE_SHORTCUT_SCRIPT = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK); $link.TargetPath = $env:PROGRAM; "
    "$link.Arguments = '-P -m desktop_agent'; $link.IconLocation = $env:ICON; $link.Save()"
)


def add_menu_entry() -> int:
    if bundle.get_bundle_directory() and sys.platform != "linux":
        raise SetupError("The installer has already put Desktop Agent in the menu.")
    entry, *_ = files = _get_entry_files()
    try:
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
        writers: dict[str, Callable[..., None]] = {"win32": _add_on_windows, "darwin": _add_on_macos}
        writers.get(sys.platform, _add_on_linux)(*files)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetupError(f"The menu entry could not be added ({error}). Check that {entry.parent} is yours.") from error
    print(f"Desktop Agent is in the applications menu: {entry}")
    return 0


def remove_menu_entry() -> int:
    entry, *_ = files = _get_entry_files()
    existed = entry.exists()
    for file in files:
        file.unlink(missing_ok=True)
    if existed and sys.platform == "darwin":
        shutil.rmtree(entry.parents[1])
    print("The menu entry is removed." if existed else "There is no menu entry of your own to remove.")
    return 0


def _get_entry_files() -> list[Path]:
    """Return the path of the entry, followed by those of its supporting files."""
    import platformdirs

    if sys.platform == "win32":
        programs = platformdirs.user_data_path(roaming=True) / "Microsoft/Windows/Start Menu/Programs"
        return [programs / "Desktop Agent (Python).lnk", Path(sys.prefix, "desktop-agent.ico")]
    if sys.platform == "darwin":
        app = Path.home() / "Applications/Desktop Agent (Python).app/Contents"
        return [app / "Info.plist", app / "MacOS/desktop-agent", app / "Resources/icon.icns"]
    data_directory = platformdirs.user_data_path()
    return [
        data_directory / "applications/desktop-agent.desktop",
        data_directory / "icons/hicolor/scalable/apps/desktop-agent.svg",
    ]


def _get_launch_argv() -> list[str]:
    """Return the argv with an absolute path, because a menu does not have the terminal's PATH."""
    app_directory = bundle.get_bundle_directory()
    return [str(app_directory / "desktop-agent")] if app_directory else [sys.executable, "-P", "-m", "desktop_agent"]


def _add_on_linux(entry: Path, icon: Path) -> None:
    def quote_argument(argument: str) -> str:
        """An Exec line is unescaped twice: as a value, then as a command."""
        escaped = re.sub(r'["`$\\]', r"\\\g<0>", argument).replace("\\", "\\\\").replace("%", "%%")
        return '"' + escaped.replace("\n", "\\n") + '"'

    text = get_resource_path("desktop-agent.desktop").read_text("utf-8")
    entry.write_text(
        text.replace("Exec=desktop-agent", f"Exec={' '.join(map(quote_argument, _get_launch_argv()))}"), "utf-8"
    )
    shutil.copyfile(get_resource_path("icon.svg"), icon)


def _add_on_macos(info_plist: Path, program: Path, icon: Path) -> None:
    from desktop_agent.cli.icon_file import save_icon

    shutil.copyfile(get_resource_path("Info.plist"), info_plist)
    program.write_text(f"#!/bin/sh\nexec {shlex.join(_get_launch_argv())}\n", "utf-8")
    program.chmod(0o755)
    save_icon(icon)


def _add_on_windows(link: Path, icon: Path) -> None:
    from desktop_agent.cli.icon_file import save_icon

    save_icon(icon)
    values = {"LINK": str(link), "ICON": str(icon), "PROGRAM": str(Path(sys.executable).with_name("pythonw.exe"))}
    subprocess.run(
        ["powershell", "-NoProfile", "-Command", _CREATE_SHORTCUT_SCRIPT],
        env=os.environ | values,
        check=True,
        creationflags=NO_CONSOLE_WINDOW,
    )
