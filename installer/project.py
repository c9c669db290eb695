"""Paths and helpers that all build steps share."""

import shutil
import subprocess
import tomllib
from pathlib import Path
from string import Template

INSTALLER_DIRECTORY = Path(__file__).parent
ROOT = INSTALLER_DIRECTORY.parent
DIST = ROOT / "dist"
WORK = DIST / ".work"
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
VERSION: str = _PROJECT["version"]
SUMMARY: str = _PROJECT["description"]


def run_program(*argv: str | Path) -> str:
    """Return the program's stdout, or exit if it fails."""
    if not shutil.which(argv[0]):
        raise SystemExit(f"The build needs {argv[0]}. docs/development.md lists what to install.")
    result = subprocess.run(argv, cwd=ROOT, stdout=subprocess.PIPE, text=True, encoding="utf-8")
    if result.returncode:
        raise SystemExit(f"{result.stdout}{Path(argv[0]).name} failed with status {result.returncode}.")
    return result.stdout


def remove_paths(*paths: Path) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def create_work_directory(name: str) -> Path:
    """Return an empty directory under `WORK`."""
    remove_paths(WORK / name)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def render_template(source: Path, target: Path, **values: object) -> None:
    """Copy a text file, substituting $version, $summary and `values`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    text = Template(source.read_text("utf-8")).safe_substitute(values, version=VERSION, summary=SUMMARY)
    target.write_text(text, "utf-8", newline="\n")
    shutil.copymode(source, target)
