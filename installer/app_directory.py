"""The relocatable app directory: CPython, Ollama, the locked libraries and the app."""

import hashlib
import json
import os
import re
import shutil
import sys
import sysconfig
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from desktop_agent.models.ollama import release
from installer import licences
from installer.project import INSTALLER_DIRECTORY, ROOT, WORK, create_work_directory, remove_paths, run_program

BUNDLE = tomllib.loads((INSTALLER_DIRECTORY / "bundle.toml").read_text("utf-8"))
PRUNE = BUNDLE["prune"]
INSTALL_PREFIX = "/opt/desktop-agent"
_PYTHON_VERSION = sysconfig.get_python_version()


@dataclass(frozen=True)
class AppDirectory:
    """`platform` is a value of `sys.platform`. Besides its own, a system can build for "win32"."""

    path: Path
    platform: str = sys.platform

    @property
    def standard_library(self) -> Path:
        return self.path / ("Lib" if self.platform == "win32" else f"lib/python{_PYTHON_VERSION}")

    @property
    def site_packages(self) -> Path:
        return self.standard_library / "site-packages"

    def install_packages(self, *arguments: str | Path) -> None:
        options = ["-q", "--no-deps", "--link-mode=copy", "--python", sys.executable]
        if self.platform == "win32":
            options += ["--python-platform", "windows"]
        run_program("uv", "pip", "install", *options, "--target", self.site_packages, *arguments)
        scripts_directory = self.path / ("Scripts" if self.platform == "win32" else "bin")
        shutil.copytree(self.site_packages / "bin", scripts_directory, dirs_exist_ok=True)
        remove_paths(self.site_packages / "bin", self.site_packages / ".lock")
        # The other scripts, and direct_url.json, contain paths of the build machine.
        remove_paths(*(path for path in scripts_directory.iterdir() if path.name not in PRUNE["programs_kept"]))
        remove_paths(*self.site_packages.glob("*.dist-info/direct_url.json"))

    def compile_bytecode(self, source_directory: Path) -> None:
        """Packaging changes file times, so the bytecode is not checked against them."""
        excluded = f"site-packages/({'|'.join(PRUNE['not_compiled'])})/".replace("/", r"[/\\]")
        options = ["-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(self.path), "-p", INSTALL_PREFIX]
        run_program(sys.executable, "-IB", "-m", "compileall", "-x", excluded, *options, source_directory)


def assemble_app(wheel: Path, app: AppDirectory) -> None:
    shutil.copytree(_get_runtime(app.platform), app.path, symlinks=True, copy_function=os.link)
    app.install_packages(wheel)
    app.compile_bytecode(app.site_packages / "desktop_agent")
    shutil.copy(ROOT / "LICENSE", app.path / "LICENSE.txt")


def compile_launcher(target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    run_program("cc", "-O2", "-Wall", "-Werror", "-o", target, INSTALLER_DIRECTORY / "launcher.c")


def check_app(*launcher: str | Path) -> None:
    """Run the packaged diagnostics, which load and use every part of the app directory."""
    print(run_program(*launcher, "--doctor", "bundle"), end="")


def _get_runtime(platform: str) -> Path:
    """Return a directory with all but the app itself. It takes minutes to build, so it is cached by its inputs."""
    excluded = [f"--no-emit-package={name}" for name in PRUNE["libraries"]]
    requirements = run_program(
        "uv", "export", "-q", "--locked", "--no-dev", "--all-extras", "--no-emit-project", *excluded
    )
    sources = [INSTALLER_DIRECTORY / name for name in ("bundle.toml", "app_directory.py", "licences.py")]
    inputs = "".join([requirements, str(release.VERSION), *(source.read_text("utf-8") for source in sources)])
    cached = WORK / f"runtime-{platform}-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"
    if not cached.exists():
        remove_paths(*WORK.glob(f"runtime-{platform}-*"))
        work_directory = create_work_directory(f"runtime-{platform}-partial")
        (work_directory / "requirements.txt").write_text(requirements, "utf-8")
        _build_runtime(AppDirectory(work_directory / "app", platform), work_directory / "requirements.txt")
        (work_directory / "app").rename(cached)
        remove_paths(work_directory)
    return cached


def _build_runtime(app: AppDirectory, requirements_file: Path) -> None:
    print("Fetching Python, Ollama and the libraries", flush=True)
    ollama_directory = app.path.with_name("ollama")
    conda_packages = [*BUNDLE["conda"]["all"], *BUNDLE["conda"][app.platform]]
    if not (app.platform == sys.platform and _download_ollama(ollama_directory)):
        fallback = BUNDLE["conda"]["ollama_fallback"].get(app.platform)
        print(f"Ollama's own release cannot be fetched, so the package gets {fallback or 'no Ollama'}", flush=True)
        conda_packages += filter(None, [fallback])
    options = ["-y", "-q", "--always-copy", "--override-channels", "-c", "conda-forge"]
    options += ["--platform", "win-64"] if app.platform == "win32" else ["--relocate-prefix", INSTALL_PREFIX]
    os.environ.setdefault("CONDA_OVERRIDE_WIN", "10")
    run_program("micromamba", "create", *options, "-p", app.path, *conda_packages)
    if ollama_directory.exists():
        ollama_directory.rename(app.path / "ollama")
    conda_records = _prune_conda_packages(app.path)
    remove_paths(*app.site_packages.glob("pip*"))  # The version in uv.lock replaces it.
    app.install_packages("--require-hashes", "-r", requirements_file)
    licences.collect_licences(app.path / "licences", conda_records, app.site_packages)
    _prune_files(app)
    print("Compiling", flush=True)
    app.compile_bytecode(app.standard_library)


def _download_ollama(destination: Path) -> bool:
    try:
        release.download_release(destination, WORK / "downloads", lambda progress: None, gpus=frozenset())
    except release.ReleaseUnreachableError:
        return False
    return True


def _prune_files(app: AppDirectory) -> None:
    remove_paths(*_find_matches(app.path, "app_directory"), *_find_matches(app.site_packages, "site_packages"))
    remove_paths(*_find_matches(app.standard_library, "standard_library"))
    services = app.site_packages / "botocore/data"
    remove_paths(*{path for path in services.iterdir() if path.is_dir()} - _find_matches(services, "amazon_kept"))
    models = app.site_packages / "rapidocr"
    remove_paths(*{path for path in models.rglob("*") if path.is_file()} - _find_matches(models, "rapidocr_kept"))
    _prune_qt(app.site_packages / "PySide6")
    if app.platform == "linux":
        # Qt looks for these only beside itself and in the system, and many desktops lack them.
        for library in (app.path / "lib").glob("libxcb-*.so.?"):
            shutil.copy(library, app.site_packages / "PySide6/Qt/lib")
        remove_paths(*(app.path / "lib").glob("libxcb-*"))
        run_program("strip", "--strip-unneeded", *{path.resolve() for path in _find_matches(app.path, "stripped")})
    remove_paths(*app.path.rglob("__pycache__"))
    for parent, _, _ in os.walk(app.path, topdown=False):
        if not os.listdir(parent):
            os.rmdir(parent)


def _find_matches(root: Path, prune_key: str) -> set[Path]:
    return {path for pattern in PRUNE[prune_key] for path in root.glob(pattern)}


def _prune_conda_packages(prefix: Path) -> list[licences.CondaRecord]:
    """Return the records of the remaining packages."""
    remaining = []
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        if any(fnmatch(record["name"], pattern) for pattern in PRUNE["conda"]):
            remove_paths(*(prefix / name for name in record["files"]))
        else:
            remaining.append(record)
    remove_paths(*[link for link in prefix.glob("lib/python3.*") if link.is_symlink()])
    return remaining


def _prune_qt(pyside: Path) -> None:
    for path in [*pyside.iterdir(), *pyside.glob("Qt/lib/*")]:
        if (module := re.match(r"(?:lib)?Qt6?([A-Z]\w*)", path.name)) and module[1] not in BUNDLE["qt"]["modules"]:
            remove_paths(path)
    plugins = next(pyside.glob("**/plugins"))
    required = {path for pattern in BUNDLE["qt"]["plugins"] for path in plugins.glob(pattern)}
    remove_paths(*(set(plugins.glob("*/*")) - required))
