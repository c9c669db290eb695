"""An .app in a .dmg. It is signed with MACOS_IDENTITY and notarised with MACOS_NOTARY_PROFILE, when those are set."""

import os
import platform
import plistlib
from pathlib import Path

from desktop_agent.cli.icon_file import save_icon
from installer.app_directory import AppDirectory, assemble_app, check_app, compile_launcher
from installer.project import DIST, ROOT, VERSION, create_work_directory, run_program

_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def build_packages(wheel: Path, *, quick: bool) -> None:
    image_directory = create_work_directory("macos")
    app = image_directory / "Desktop Agent.app"
    contents = app / "Contents"
    assemble_app(wheel, AppDirectory(contents / "Resources/desktop-agent"))
    compile_launcher(contents / "MacOS/desktop-agent")
    save_icon(contents / "Resources/icon.icns")
    info = plistlib.loads((ROOT / "resources/Info.plist").read_bytes())
    versions = dict.fromkeys(("CFBundleVersion", "CFBundleShortVersionString"), VERSION)
    (contents / "Info.plist").write_bytes(plistlib.dumps(info | versions))
    identity = os.environ.get("MACOS_IDENTITY")
    _sign_app(app, identity)
    check_app(contents / "MacOS/desktop-agent")
    run_program("codesign", "--verify", "--strict", app)
    (image_directory / "Applications").symlink_to("/Applications")
    dmg = DIST / f"desktop-agent-{VERSION}-macos-{platform.machine()}.dmg"
    image_format = "UDZO" if quick else "ULMO"
    run_program(
        "hdiutil",
        "create",
        "-volname",
        "Desktop Agent",
        "-srcfolder",
        image_directory,
        "-fs",
        "HFS+",
        "-format",
        image_format,
        dmg,
    )
    if identity:
        run_program("codesign", "--timestamp", "--sign", identity, dmg)
        if profile := os.environ.get("MACOS_NOTARY_PROFILE"):
            print(run_program("xcrun", "notarytool", "submit", dmg, "--keychain-profile", profile, "--wait"))
            run_program("xcrun", "stapler", "staple", dmg)  # This fails if Apple rejected the submission.


def _sign_app(app: Path, identity: str | None) -> None:
    """Sign nested code first. With no identity the signature is ad hoc, which Apple silicon needs to run anything."""
    hardened: list[str | Path] = ["--timestamp", "--options", "runtime", "--entitlements"]
    hardened.append(Path(__file__).with_name("entitlements.plist"))
    for path in [*filter(_is_mach_o, (app / "Contents/Resources").rglob("*")), app]:
        run_program("codesign", "--force", "--sign", identity or "-", *(hardened if identity else []), path)


def _is_mach_o(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in _MACH_O
