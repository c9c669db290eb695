"""Scratch directories and variables for local commands, and detection of a working sandbox."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from desktop_agent.config import get_data_directory, login_shell
from desktop_agent.core.errors import SetupError
from desktop_agent.execution.backend import NONINTERACTIVE_ENV
from desktop_agent.execution.local.mirror import Mirror
from desktop_agent.execution.local.overlay import Overlay
from desktop_agent.execution.local.sandboxes import GUEST_DIRECTORY, NONE, SANDBOXES, Sandbox, SandboxSpec
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

_STANDARD_PROGRAM_DIRECTORIES = ["/usr/local/bin", "/usr/bin", "/bin", "/opt/homebrew/bin"]
_FILE_CLOCK_RESOLUTION_NS = 10_000_000
_MAX_FREE_SPACE_FRACTION = 0.9


def build_environment(spec: SandboxSpec, sandbox: Sandbox) -> dict[str, str]:
    """Build a command's variables from an allowlist, so that no key can reach it."""
    if sandbox.confined:
        system_path = os.pathsep.join(
            dict.fromkeys(_STANDARD_PROGRAM_DIRECTORIES + login_shell.get_program_directories())
        )
    else:
        system_path = login_shell.get_path()
    variables = {
        **NONINTERACTIVE_ENV,
        **{name: os.environ[name] for name in ("TZ", "SYSTEMROOT", "WINDIR", "PATHEXT") if name in os.environ},
        **dict.fromkeys(("HOME", "TMPDIR", "TEMP", "USERPROFILE"), str(spec.home)),
        "PIP_TARGET": str(spec.home / ".pip"),  # A command's own `pip install` stays out of the app's Python.
    }
    # A relative entry would make the sandbox's own launcher load a library from the draft.
    if library_path := ":".join(filter(os.path.isabs, re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")))):
        variables["LD_LIBRARY_PATH"] = library_path
    python_path = [str(GUEST_DIRECTORY)] if sandbox.overlay else []
    python_path.append(variables["PIP_TARGET"])
    program_path = [os.path.dirname(sys.executable)]
    if spec.packages:
        variables["NODE_PATH"] = f"{spec.packages}/node_modules"
        python_path.append(f"{spec.packages}/pip")
        program_path += [f"{spec.packages}/pip/bin", f"{spec.packages}/node_modules/.bin"]
    variables["PYTHONPATH"] = os.pathsep.join(python_path)
    variables["PATH"] = os.pathsep.join([*program_path, system_path])
    return variables


def create_disk_limit_check(spec: SandboxSpec, limit_bytes: int) -> Callable[[], str]:
    """Return a function that gives the reason to terminate the command, or "".

    It polls the free space, which is cheap, and counts the command's own files only after that has fallen.
    """
    initial_free_bytes = shutil.disk_usage(spec.home).free
    start_ns = time.time_ns() - _FILE_CLOCK_RESOLUTION_NS
    max_bytes = min(limit_bytes, initial_free_bytes * _MAX_FREE_SPACE_FRACTION)

    def check_disk_limit() -> str:
        if not limit_bytes or initial_free_bytes - shutil.disk_usage(spec.home).free <= max_bytes:
            return ""
        written_bytes = sum(_count_bytes_since(root, start_ns) for root in (spec.home, spec.view.writable))
        if written_bytes <= max_bytes:
            return ""
        return f"it wrote over {written_bytes >> 20} MB, too much for the limit or the disk"

    return check_disk_limit


def _count_bytes_since(root: Path, start_ns: int) -> int:
    total_bytes = 0
    for directory, _, names in os.walk(root):
        for name in names:
            with contextlib.suppress(OSError):
                status = os.lstat(os.path.join(directory, name))
                if status.st_ctime_ns > start_ns:
                    total_bytes += status.st_size
    return total_bytes


def create_scratch_directory(workspace: Path | None = None) -> Path:
    """Create a private directory outside `workspace`, because an overlay's layers must not be nested."""
    candidates = [
        get_data_directory() / "scratch",
        *(Path(base) for base in ("/var/tmp", tempfile.gettempdir()) if os.path.isdir(base)),
    ]
    base = next((path for path in candidates if not (workspace and path.is_relative_to(workspace))), candidates[0])
    base.mkdir(exist_ok=True)
    _remove_orphaned_views(base)
    return Path(tempfile.mkdtemp(prefix=f"desktop-agent-view-{os.getpid()}-", dir=base)).resolve()


def create_spec(sandbox: Sandbox, draft: Draft, scratch: Path, home: Path) -> SandboxSpec:
    view = Overlay(draft, scratch) if sandbox.overlay else Mirror(draft, scratch, confined=sandbox.confined)
    return SandboxSpec(draft.path_policy, view, home)


def _remove_orphaned_views(base: Path) -> None:
    """Remove the views of instances that were killed."""
    import psutil

    for directory in base.glob("desktop-agent-view-*-*"):
        owner_pid = directory.name.split("-")[3]
        if owner_pid.isdecimal() and not psutil.pid_exists(int(owner_pid)) and not directory.is_symlink():
            with contextlib.suppress(OSError):
                remove_tree(directory)


def detect_sandbox(policy: PathPolicy) -> tuple[Sandbox, str]:
    """Return the strongest sandbox that starts for this workspace, or `NONE` and the cause."""
    forced = os.environ.get("DESKTOP_AGENT_SANDBOX")
    if forced and forced not in (names := [*(sandbox.name for sandbox in SANDBOXES), NONE.name]):
        raise SetupError(f"DESKTOP_AGENT_SANDBOX is {forced!r}. Unset it, or use one of: {', '.join(names)}.")
    causes = []
    for sandbox in SANDBOXES:
        # An overlay shows one real directory, so mounts need a mirror.
        if (forced and forced != sandbox.name) or (sandbox.overlay and policy.mounts):
            continue
        scratch = create_scratch_directory(policy.root)
        (scratch / "home").mkdir()
        spec = create_spec(sandbox, Draft(policy, BlobStore(get_data_directory())), scratch, scratch / "home")
        try:
            if sandbox.overlay:
                spec.view.prepare("")
            else:
                spec.view.writable.mkdir(parents=True)
            result = subprocess.run(
                [*sandbox.wrap(spec), "true"],
                env=build_environment(spec, sandbox),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
                start_new_session=True,
            )
            if result.returncode == 0:
                return sandbox, ""
            causes.append((result.stderr.decode(errors="replace").strip().splitlines() or ["it failed"])[-1])
        except (OSError, subprocess.TimeoutExpired) as error:
            causes.append(str(error))
        finally:
            remove_tree(scratch)
    return NONE, "; ".join(dict.fromkeys(causes[:1] + causes[-1:])) or ("it is turned off" if forced else "none exists")
