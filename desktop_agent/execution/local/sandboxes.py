"""The operating system's sandboxes, each as a prefix for a command line."""

import json
import os
import shutil
import site
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from desktop_agent.config import bundle, get_data_directory, login_shell
from desktop_agent.execution.local.mirror import Mirror
from desktop_agent.execution.local.overlay import Overlay
from desktop_agent.workspace.path_policy import PathPolicy

GUEST_DIRECTORY = Path(__file__).parents[1] / "guest"
_SYSTEM_PATHS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
_ETC_FILES = ["alternatives", "ld.so.cache", "passwd", "group", "localtime", "fonts", "mime.types", "ssl/openssl.cnf"]
_CERTIFICATE_PATHS = ["/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki", "/etc/ca-certificates"]
_RESOLVER_FILES = ["/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/services", "/etc/gai.conf"]
_DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
_MACOS_SYSTEM_PATHS = [
    *("/System", "/Library/Apple", "/Library/Frameworks", "/opt/homebrew"),
    *("/private/var/db/timezone", "/private/var/select"),
]
# The sysctl list omits kern.proc and kern.procargs2, which expose other processes' arguments and environments.
# libinfo serves getpwuid, and multiprocessing needs POSIX semaphores.
# /dev/fd serves /dev/stderr and process substitution.
_SEATBELT_BASE_RULES = """(version 1) (deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/"))
(allow file-read-data file-write-data (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.maxproc" "kern.ngroups" "kern.version"
    "kern.secure_kernel" "kern.usrstack64" "kern.sysv.semmns" "sysctl.proc_cputype" "vm.loadavg"))"""
_SEATBELT_NETWORK_RULES = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"""
_MOUNT_OVERLAY = 'mount -t overlay -o "userxattr,lowerdir=draft:real,upperdir=upper,workdir=work" overlay view'


@dataclass(frozen=True)
class SandboxSpec:
    """What one command may access: a view of the draft, and a private home directory."""

    path_policy: PathPolicy
    view: Overlay | Mirror
    home: Path
    packages: str = ""  # a readable directory
    proxy: str = ""  # an accessible socket
    online: bool = False


@dataclass(frozen=True)
class Sandbox:
    name: str
    label: str
    wrap: Callable[[SandboxSpec], list[str]]
    overlay: bool = False
    has_user_namespace: bool = False  # processes are counted apart from the user's
    caveat: str = ""

    @property
    def confined(self) -> bool:
        return self.name != "none"


def _get_readable_paths() -> list[str]:
    """Return the paths of the system's programs, the user's programs and the app's Python."""
    return _compute_readable_paths(tuple(login_shell.get_program_directories()))


@cache
def _compute_readable_paths(program_directories: tuple[str, ...]) -> list[str]:
    python = {
        sys.prefix,
        sys.base_prefix,
        os.path.realpath(sys.base_prefix),
        *site.getsitepackages(),
        str(GUEST_DIRECTORY.parents[1]),
    }
    link = sys.executable
    while os.path.islink(link):
        link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        python.add(os.path.dirname(link))
    paths = [*_SYSTEM_PATHS, *(f"/etc/{name}" for name in _ETC_FILES), *sorted(python), *program_directories]
    paths = [path for path in paths if os.path.exists(path) and not Path.home().is_relative_to(path)]
    return [path for path in dict.fromkeys(paths) if not any(path.startswith(other + "/") for other in paths)]


def _get_extra_readable_paths(spec: SandboxSpec) -> list[str]:
    paths = [spec.packages, spec.proxy]
    if spec.online or spec.proxy:
        paths += _CERTIFICATE_PATHS
    if spec.online:
        paths += _RESOLVER_FILES
    return list(filter(os.path.exists, paths))


def _build_bubblewrap_argv(spec: SandboxSpec) -> list[str]:
    private_program = get_data_directory() / "runtime" / "bin" / "bwrap"
    argv = [
        shutil.which("bwrap")
        or bundle.find_program("bwrap")
        or (str(private_program) if private_program.exists() else "bwrap")
    ]
    argv += ["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if spec.online:
        argv.append("--share-net")
    argv += ["--proc", "/proc", "--dev", "/dev", "--bind", str(spec.home), "/tmp"]
    for path in _get_readable_paths():
        is_alias = path in _SYSTEM_PATHS and os.path.islink(path)
        argv += ["--symlink", os.readlink(path), path] if is_alias else ["--ro-bind", path, path]
    for secret in _find_exposed_secrets(spec.path_policy):
        argv += ["--tmpfs", secret] if os.path.isdir(secret) else ["--ro-bind", "/dev/null", secret]
    for path in _get_extra_readable_paths(spec):
        argv += ["--ro-bind", path, path]
    return [*argv, "--bind", str(spec.home), str(spec.home)]


def _build_final_options(spec: SandboxSpec) -> list[str]:
    return ["--remount-ro", "/", "--chdir", str(spec.path_policy.root), "--"]


def _wrap_bubblewrap_overlay(spec: SandboxSpec) -> list[str]:
    view = spec.view
    assert isinstance(view, Overlay)
    layers = ["--overlay-src", str(view.lower), "--overlay-src", str(view.middle)]
    return [
        *_build_bubblewrap_argv(spec),
        *layers,
        "--overlay",
        str(view.writable),
        str(view.work),
        str(view.lower),
        *_build_final_options(spec),
    ]


def _wrap_unshare_overlay(spec: SandboxSpec) -> list[str]:
    """Before 0.11, bubblewrap cannot mount an overlay itself. Relative names keep commas out of the options."""
    scratch = spec.view.writable.parent
    script = f'cd "$1" && mkdir -p real view && mount --bind "$2" real && {_MOUNT_OVERLAY} && shift 2 && exec "$@"'
    if sys.platform != "linux":
        raise NotImplementedError
    owner = ["--uid", str(os.getuid()), "--gid", str(os.getgid())]
    inner = [
        *_build_bubblewrap_argv(spec),
        *owner,
        "--bind",
        str(scratch / "view"),
        str(spec.path_policy.root),
        *_build_final_options(spec),
    ]
    return ["unshare", "-Urm", "sh", "-c", script, "sh", str(scratch), str(spec.path_policy.root), *inner]


def _wrap_bubblewrap_mirror(spec: SandboxSpec) -> list[str]:
    return [
        *_build_bubblewrap_argv(spec),
        "--bind",
        str(spec.view.writable),
        str(spec.path_policy.root),
        *_build_final_options(spec),
    ]


def _wrap_landlock(spec: SandboxSpec) -> list[str]:
    secrets = [Path(secret) for secret in _find_exposed_secrets(spec.path_policy)]

    def exclude_secrets(path: Path) -> list[str]:
        """Rules only grant, so a directory that contains a secret is granted per child."""
        if not any(secret.is_relative_to(path) for secret in secrets):
            return [str(path)]
        return [] if path in secrets else [found for child in path.iterdir() for found in exclude_secrets(child)]

    read = [
        *(found for path in _get_readable_paths() for found in exclude_secrets(Path(path))),
        *_get_extra_readable_paths(spec),
        "/proc",
    ]
    rules = {"read": read, "write": [str(spec.view.writable), str(spec.home), *_DEVICES], "online": spec.online}
    return [sys.executable, "-I", "-S", str(GUEST_DIRECTORY / "landlock.py"), json.dumps(rules)]


def _wrap_seatbelt(spec: SandboxSpec) -> list[str]:
    def build_filters(paths: Iterable[str]) -> str:
        return " ".join(f"(subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)})" for path in paths)

    rules = [
        _SEATBELT_BASE_RULES,
        f"(allow file-read* {build_filters([*_get_readable_paths(), *_MACOS_SYSTEM_PATHS])})",
        f"(deny file-read* {build_filters(spec.path_policy.secret_paths)})",
        f"(allow file-read* file-write* {build_filters([str(spec.view.writable), str(spec.home), *_DEVICES])})",
    ]
    if extra_paths := _get_extra_readable_paths(spec):
        rules.append(f"(allow file-read* {build_filters(extra_paths)})")
    if spec.online:
        rules.append(_SEATBELT_NETWORK_RULES)
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(rules)]


def _find_exposed_secrets(policy: PathPolicy) -> list[str]:
    prefixes = tuple(f"{path}/" for path in _get_readable_paths())
    return [path for path in policy.secret_paths if path.startswith(prefixes) and os.path.exists(path)]


_LANDLOCK_CAVEAT = (
    "Weaker than bubblewrap: a command can learn that outside files exist, and change their modes and times."
)
NONE = Sandbox("none", "no sandbox", lambda spec: [])
SANDBOXES = {
    "linux": [
        Sandbox(
            "overlay", "bubblewrap over an overlay", _wrap_bubblewrap_overlay, overlay=True, has_user_namespace=True
        ),
        Sandbox("unshare", "bubblewrap over an overlay", _wrap_unshare_overlay, overlay=True, has_user_namespace=True),
        Sandbox("mirror", "bubblewrap over a mirror", _wrap_bubblewrap_mirror, has_user_namespace=True),
        Sandbox("landlock", "Landlock and seccomp over a mirror", _wrap_landlock, caveat=_LANDLOCK_CAVEAT),
    ],
    "darwin": [Sandbox("seatbelt", "Seatbelt over a mirror", _wrap_seatbelt)],
}.get(sys.platform, [])
