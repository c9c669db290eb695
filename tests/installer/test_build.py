"""The fast parts of the build. installer/linux/prove tests the packages themselves."""

import re
import subprocess
import sys
from pathlib import Path

import PySide6
import pytest
from PIL import Image

from desktop_agent.cli.icon_file import save_icon
from desktop_agent.config import bundle
from desktop_agent.ui.preflight import describe_load_error
from installer import linux
from installer.app_directory import BUNDLE
from installer.project import INSTALLER_DIRECTORY, ROOT, VERSION
from installer.windows.user_path import update_path

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the .deb is built on Linux")


@linux_only
def test_qt_dependencies_are_bundled_or_declared():
    qt = Path(PySide6.__file__).parent / "Qt"
    kept = [file for module in BUNDLE["qt"]["modules"] for file in qt.glob(f"lib/libQt6{module}.so*")]
    kept += [file for pattern in BUNDLE["qt"]["plugins"] for file in qt.glob(f"plugins/{pattern}")]
    kept = [file for file in kept if "gtk" not in file.name]  # used only where the desktop has GTK
    listing = subprocess.run(["readelf", "-d", *kept], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(lib(?!icu).*)\]", listing)) - {file.name for file in kept}
    packages = {re.search(r"apt install (\S+)", describe_load_error(library))[1] for library in needed}
    assert "libxcb-cursor0" in packages and "xcb-util-cursor" in BUNDLE["conda"]["linux"]
    bundled = {"libxcb-cursor0", "libxcb-icccm4", "libxcb-image0", "libxcb-keysyms1", "libxcb-render-util0"}
    bundled |= {"libxcb-util1", "libgcc-s1", "libstdc++6", "libz1", "libzstd1"}
    in_libc = {"libdl2", "libm6", "libpthread0", "libresolv2", "librt1"}
    assert (
        not packages - bundled - in_libc - set(re.split(r"[\s,|]+", (linux.SOURCE_DIRECTORY / "control").read_text()))
    )


@linux_only
def test_system_files_build_valid_package(tmp_path):
    (root := tmp_path / "root").mkdir()
    linux.add_system_files(root, "amd64")
    subprocess.run(["dpkg-deb", "--build", root, "test.deb"], check=True, capture_output=True)
    assert subprocess.check_output(["dpkg-deb", "-f", "test.deb", "Version"], text=True).strip() == VERSION
    program = (root / "usr/bin/desktop-agent").readlink()
    assert f"profile desktop-agent {program} " in (root / "usr/share/desktop-agent/apparmor").read_text()
    assert not [file for file in root.rglob("*.xml") if "$" in file.read_text()]


@pytest.mark.parametrize("name", ["icon.png", "icon.ico", "icon.icns"])
def test_saved_icon_has_transparent_and_opaque_pixels(tmp_path, name):
    save_icon(tmp_path / name, 256)
    with Image.open(tmp_path / name) as icon:
        assert icon.convert("RGBA").getextrema()[3] == (0, 255)


def test_update_path_changes_only_app_entry():
    user_path = ";".join(f"%TOOLS%\\{number}" for number in range(500))
    added = update_path(update_path(user_path, "C:\\App\\cmd", add=True), "C:\\App\\cmd", add=True)
    assert added == f"{user_path};C:\\App\\cmd" and update_path(added, "c:\\app\\cmd", add=False) == user_path


@linux_only
def test_bundled_program_is_found_only_in_app_directory(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ollama").touch(0o755)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert bundle.find_program("ollama") is None
    (tmp_path / "licences").symlink_to(INSTALLER_DIRECTORY / "licences")
    assert bundle.find_program("ollama") == str(tmp_path / "bin/ollama")


def test_wine_test_list_names_existing_paths():
    lines = (ROOT / ".ci/windows-tests").read_text("utf-8").splitlines()
    assert [line for line in lines if not line.startswith("#") and not (ROOT / line).exists()] == []
