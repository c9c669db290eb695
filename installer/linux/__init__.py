"""A .deb, and the same directory as an archive that needs no root."""

import platform
from datetime import date
from pathlib import Path

from desktop_agent.cli.icon_file import save_icon
from installer.app_directory import INSTALL_PREFIX, AppDirectory, assemble_app, check_app, compile_launcher
from installer.project import DIST, ROOT, VERSION, create_work_directory, render_template, run_program

SOURCE_DIRECTORY = Path(__file__).parent
MAX_BYTES = 300_000_000


def build_packages(wheel: Path, *, quick: bool) -> None:
    root = create_work_directory("linux")
    app = root / INSTALL_PREFIX.lstrip("/")
    assemble_app(wheel, AppDirectory(app))
    compile_launcher(app / "desktop-agent")
    check_app(app / "desktop-agent")
    architecture = run_program("dpkg", "--print-architecture").strip()
    add_system_files(root, architecture)
    run_program("chmod", "-R", "go-w,a-s,a+rX", root)
    print("Packing", flush=True)
    deb = DIST / f"desktop-agent_{VERSION}_{architecture}.deb"
    run_program(
        "dpkg-deb", "--root-owner-group", *(["-Zzstd", "-z1"] if quick else ["-Zxz", "-z8"]), "--build", root, deb
    )
    if not quick and deb.stat().st_size > MAX_BYTES:
        raise SystemExit(f"{deb.name} is over {MAX_BYTES // 10**6} MB. Prune more in installer/bundle.toml.")
    archive = DIST / f"desktop-agent-{VERSION}-linux-{platform.machine()}.tar.xz"
    compressor = f"xz -T0 -{0 if quick else 2}"
    run_program("tar", "--owner=0", "--group=0", "-I", compressor, "-cf", archive, "-C", app.parent, app.name)


def add_system_files(root: Path, architecture: str) -> None:
    """Add the files that lie outside the app directory."""
    share = root / "usr/share"
    render_template(ROOT / "resources/desktop-agent.desktop", share / "applications/desktop-agent.desktop")
    # A desktop with no default file manager takes the first entry by name, so this name sorts after the usual ones.
    render_template(SOURCE_DIRECTORY / "ask.desktop", share / "applications/x-desktop-agent-ask.desktop")
    render_template(ROOT / "resources/icon.svg", share / "icons/hicolor/scalable/apps/desktop-agent.svg")
    for side in (48, 128, 256):
        save_icon(share / f"icons/hicolor/{side}x{side}/apps/desktop-agent.png", side)
    render_template(
        SOURCE_DIRECTORY / "metainfo.xml",
        share / "metainfo/app.desktop_agent.DesktopAgent.metainfo.xml",
        date=date.today(),
    )
    render_template(SOURCE_DIRECTORY / "apparmor", share / "desktop-agent/apparmor")
    render_template(
        SOURCE_DIRECTORY / "copyright",
        share / "doc/desktop-agent/copyright",
        licence=(ROOT / "LICENSE").read_text("utf-8"),
    )
    (root / "usr/bin").mkdir()
    (root / "usr/bin/desktop-agent").symlink_to(f"{INSTALL_PREFIX}/desktop-agent")
    render_template(
        SOURCE_DIRECTORY / "control",
        root / "DEBIAN/control",
        architecture=architecture,
        size=run_program("du", "-sk", root).split()[0],
    )
    for script in ("postinst", "prerm"):
        render_template(SOURCE_DIRECTORY / script, root / "DEBIAN" / script)
