"""Build one system's packages, the wheel and the source archive in dist/."""

import argparse
import hashlib
import os
import sys

from installer import linux, macos, windows
from installer.project import DIST, VERSION, create_work_directory, remove_paths, run_program

parser = argparse.ArgumentParser("installer/build", description=__doc__)
parser.add_argument("--quick", action="store_true", help="compress lightly; for trying a change, not for release")
parser.add_argument(
    "--windows", action="store_true", help="build the Windows installer on Linux, and check it with Wine"
)
args = parser.parse_args()

os.umask(0o022)
os.environ["DESKTOP_AGENT_HOME"] = str(create_work_directory("home"))  # The checks must not touch the builder's data.
remove_paths(*DIST.glob("desktop_agent*"), *DIST.glob("SHA256SUMS*"))
remove_paths(*(package for package in DIST.glob("desktop-agent*") if VERSION not in package.name))
run_program("uv", "build", "-q", "--no-create-gitignore", "--out-dir", DIST)
wheel = DIST / f"desktop_agent-{VERSION}-py3-none-any.whl"
run_program("uv", "tool", "run", "-q", "twine", "check", "--strict", *DIST.glob("desktop_agent-*"))
builder = windows if args.windows else {"linux": linux, "darwin": macos, "win32": windows}[sys.platform]
builder.build_packages(wheel, quick=args.quick)

with (DIST / "SHA256SUMS").open("w", newline="\n") as checksums:
    for package in sorted(DIST.glob("desktop[-_]agent*")):
        with package.open("rb") as file:
            checksums.write(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {package.name}\n")
        print(f"{package.stat().st_size / 1e6:6.1f} MB  dist/{package.name}")
