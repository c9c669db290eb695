"""A per-user installer, made with NSIS. One that is built on Linux has no Ollama, which the app then downloads."""

import io
import shutil
import sys
import zipfile
from importlib import resources
from pathlib import Path

from desktop_agent.cli.icon_file import save_icon
from installer.app_directory import AppDirectory, assemble_app, check_app
from installer.project import DIST, ROOT, VERSION, create_work_directory, run_program

SOURCE_DIRECTORY = Path(__file__).parent


def build_packages(wheel: Path, *, quick: bool) -> None:
    app = create_work_directory("windows") / "desktop-agent"
    assemble_app(wheel, AppDirectory(app, "win32"))
    if sys.platform == "win32" and not (app / "ollama").is_dir():
        raise SystemExit("Ollama's release could not be fetched. Go online, delete dist/.work and build again.")
    _add_entry_points(app)
    wine = [] if sys.platform == "win32" else [str(ROOT / "scripts/run-under-wine"), "--exec"]
    check_app(*wine, app / "cmd/desktop-agent.exe")
    print("Packing", flush=True)
    defines = {
        "APP": app,
        "SETUP": DIST / f"desktop-agent-{VERSION}-windows-x64-setup.exe",
        "VERSION": VERSION,
        "COMPRESSOR": "zlib" if quick else "lzma",
        # NSIS for Windows has only 32-bit stubs, and a 64-bit Wine cannot run those.
        "TARGET": "x86-unicode" if sys.platform == "win32" else "amd64-unicode",
    }
    options = [f"-D{name}={value}" for name, value in defines.items()]
    run_program("makensis", "-V2", "-WX", *options, SOURCE_DIRECTORY / "setup.nsi")


def _add_entry_points(app: Path) -> None:
    """The command has its own directory, so that adding it to PATH does not add a Python."""
    save_icon(app / "desktop-agent.ico")
    shutil.copy(SOURCE_DIRECTORY / "user_path.py", app)
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.writestr("__main__.py", "from desktop_agent.cli import main\n\nraise SystemExit(main())\n")
    # distlib's launcher runs the ZIP archive that follows it, with the Python in its shebang line.
    launcher = resources.files("pip._vendor.distlib").joinpath("t64.exe").read_bytes()
    shebang = b"#!<launcher_dir>\\..\\python.exe -IB\n"
    (app / "cmd").mkdir()
    (app / "cmd/desktop-agent.exe").write_bytes(launcher + shebang + script.getvalue())
