"""Which paths of a workspace are inaccessible, hidden, or always need approval."""

import ntpath
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

from desktop_agent.config import get_attachments_directory, get_data_directory, get_dotenv_path
from desktop_agent.core.changes import Node, iterate_parents
from desktop_agent.core.errors import SandboxViolationError, SetupError, ToolError
from desktop_agent.core.mounts import Folder
from desktop_agent.core.naming import make_unique_name
from desktop_agent.workspace.platforms import native

_CREDENTIAL_PATHS = [
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".password-store"),
    *(".npmrc", ".pypirc", ".modal.toml", ".fly", ".pki", ".ollama/id_ed25519", ".cache/huggingface/token"),
    *(".mozilla", ".thunderbird", ".local/share/keyrings", ".local/share/kwalletd", ".var/app", "snap/firefox"),
    *("snap/chromium", ".config/gcloud", ".config/gh", ".config/rclone", ".config/mozilla"),
    *(".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge"),
    *("Library/Keychains", "Library/Cookies", "Library/Safari", "Library/Application Support/Firefox"),
    *("Library/Application Support/Google/Chrome", "Library/Application Support/BraveSoftware"),
    *("AppData/Roaming/Mozilla", "AppData/Roaming/gnupg", "AppData/Roaming/gcloud", "AppData/Local/Google/Chrome"),
    *("AppData/Local/Microsoft/Edge", "AppData/Local/Microsoft/Credentials", "AppData/Roaming/Microsoft/Credentials"),
]
_AUTO_EXECUTED_PATH = re.compile(
    r"(^|/)(\.desktop-agent|\.praisonai|\.git/(.+/)?(hooks|config)|\.git$|\.gitconfig|\.gitmodules|\.vscode|\.idea"
    r"|AGENTS\.md|\.agents"  # instructions for later chats
    r"|\.mcp\.json|\.envrc|\.(bash|zsh|csh|tcsh|ksh|xinit|xsession)rc|\.(bash_|z|x)?(profile|login|logout)"
    r"|\.bash_aliases|\.zshenv|\.config/(autostart|systemd|fish|environment\.d|git)|Library/LaunchAgents"
    r"|Start Menu/Programs/Startup|[^/]*profile\.ps1)(/|$)",
    re.IGNORECASE,
)
STAGE_PREFIX = ".desktop-agent-landing-"
# File managers create these. They lose their hidden attribute in an archive, in a sync client or on another system.
_SYSTEM_NAMES = frozenset(
    {"desktop.ini", "thumbs.db", "ehthumbs.db", "$recycle.bin", "system volume information", "icon\r", "__macosx"}
)
# Directories that Finder shows as one document or library.
_PACKAGE_SUFFIXES = (
    *(".photoslibrary", ".photolibrary", ".aplibrary", ".musiclibrary", ".tvlibrary", ".imovielibrary", ".fcpbundle"),
    *(".logicx", ".band", ".rtfd", ".scriv", ".sparsebundle", ".xcodeproj", ".lrdata", ".pages", ".numbers"),
)
# Windows reads these as another file: a separator, a stream, or the same name without its final dot or space.
_WINDOWS_ALIAS = re.compile(r"[\\:]|[. ](/|$)")
_WINDOWS_NAME_RULES = (
    'Windows allows none of \\ : * ? " < > | in a name, no dot or space at its end, and no device name such as NUL or '
    "CON. Choose another name."
)


def is_auto_executed(absolute_path: Path) -> bool:
    """Whether other software executes or obeys this file without being asked."""
    return bool(_AUTO_EXECUTED_PATH.search(absolute_path.as_posix()))


def is_lock_file(path: str) -> bool:
    """Whether `path` is the marker that an office program creates beside an open document."""
    name = path.rpartition("/")[2]
    return name.startswith("~$") or (name.startswith(".~lock.") and name.endswith("#"))


def is_hidden_name(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def is_hidden(name: str, node: Node) -> bool:
    """Whether an item belongs to the system or to a program, and not to the user."""
    return node.hidden or is_hidden_name(name)


def is_package(directory: str, get_node: Callable[[str], Node | None]) -> bool:
    """Whether `directory` is an application, document or library, whose files are not items of their own."""
    name = directory.lower()
    return name.endswith(_PACKAGE_SUFFIXES) or (name.endswith(".app") and bool(get_node(f"{directory}/Contents")))


def check_new_name(name: str) -> None:
    """Raise `ToolError` if this system cannot create a file called `name`."""
    if sys.platform == "win32" and ntpath.isreserved(name):
        raise ToolError(f"{name!r} cannot be a file name. {_WINDOWS_NAME_RULES}")


def _is_within(path: PurePath | str, root: str) -> bool:
    """A faster `is_relative_to` for normalised paths."""
    return os.path.normcase(f"{path}/").startswith(os.path.normcase(root).rstrip(os.sep) + os.sep)


class PathPolicy:
    """The workspace, with its mounts shown as top-level entries."""

    def __init__(self, directory: Path, mounts: Iterable[Folder] = ()) -> None:
        self.root = directory.expanduser().resolve()
        if not self.root.is_dir():
            raise SetupError(f"The folder {directory} does not exist. Create it, or choose another.")
        self.mounts = {mount.name: mount for mount in mounts}
        home = Path.home()
        secrets = [str(get_data_directory()), *(os.path.normpath(f"{home}/{name}") for name in _CREDENTIAL_PATHS)]
        if get_dotenv_path().is_file():
            secrets.append(str(get_dotenv_path()))
        self.secret_paths = {form for path in secrets for form in (path, os.path.realpath(path))}
        self._check_not_secret(self.root)
        self.private_paths = {
            path for secret in self.secret_paths if (path := self.get_relative_path(secret)) is not None
        }
        self._folded_private = {path.casefold() for path in self.private_paths}

    def with_mount(self, path: Path, writable: bool) -> PathPolicy:  # noqa: FBT001
        """Return a policy that mounts `path` under an unused name, or that changes whether it is writable."""
        real_path = path.expanduser().resolve()
        if not real_path.exists():
            raise SetupError(f"{path} does not exist. Choose another.")
        if not (real_path.is_file() and real_path.is_relative_to(get_attachments_directory())):
            self._check_not_secret(real_path)
        # A mounted directory replaces the mounted files that it contains.
        mounts = [
            mount
            for mount in self.mounts.values()
            if mount.path != str(real_path)
            and (os.path.isdir(mount.path) or not Path(mount.path).is_relative_to(real_path))
        ]
        for root in (self.root, *(Path(mount.path) for mount in mounts)):
            if real_path.is_relative_to(root) or root.is_relative_to(real_path):
                raise SetupError(f"{path} overlaps {root}, which this chat already has. Choose a folder beside it.")
        used_names = {name.casefold() for name in (*os.listdir(self.root), *(mount.name for mount in mounts))}
        suffix = real_path.suffix if real_path.is_file() else ""
        stem = real_path.name.removesuffix(suffix) or "Drive"
        name = make_unique_name(stem, lambda candidate: candidate.casefold() in used_names, suffix=suffix)
        return PathPolicy(self.root, [*mounts, Folder(name, str(real_path), writable and real_path.is_dir())])

    def get_real_path(self, path: str) -> str:
        """Return the absolute path, for system calls, of the workspace-relative `path`."""
        first, separator, rest = path.partition("/")
        mount = self.mounts.get(first)
        return native.to_native_path(f"{mount.path}{separator}{rest}" if mount else f"{self.root}/{path}")

    def get_relative_path(self, absolute_path: PurePath | str) -> str | None:
        """Return the workspace-relative form of `absolute_path`, or None if it is outside."""
        if sys.platform == "win32":
            absolute_path = str(absolute_path).replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
        for name, root in [("", str(self.root)), *((mount.name, mount.path) for mount in self.mounts.values())]:
            if _is_within(absolute_path, root):
                return "/".join(filter(None, [name, *PurePath(absolute_path).relative_to(root).parts]))
        return None

    def get_root(self, path: str) -> Path:
        """Return the workspace or mount directory that contains `path`."""
        mount = self.mounts.get(path.partition("/")[0])
        return Path(mount.path) if mount else self.root

    def is_private(self, path: str) -> bool:
        if STAGE_PREFIX in path:
            return True
        if not self._folded_private:
            return False
        folded_path = path.casefold()
        return folded_path in self._folded_private or not self._folded_private.isdisjoint(iterate_parents(folded_path))

    def check_accessible(self, path: str) -> None:
        """Raise `SandboxViolationError` unless `path` is a normalised relative path that is not private."""
        if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
            raise SandboxViolationError(f"{path!r} is not a path inside the folder.")
        if sys.platform == "win32" and _WINDOWS_ALIAS.search(path):
            raise SandboxViolationError(f"{path!r} cannot be a file name. {_WINDOWS_NAME_RULES}")
        if self.is_private(path):
            raise SandboxViolationError(f"{path} is private: it may hold passwords or keys.")

    def check_writable(self, path: str) -> None:
        self.check_accessible(path)
        if (mount := self.mounts.get(path.partition("/")[0])) and not mount.writable:
            raise SandboxViolationError(f"{mount.name} is read-only in this chat. Save a copy under another name.")
        if path in self.mounts:
            raise SandboxViolationError(f"{path} itself must stay where it is. The files in it can be changed.")

    def check_link(self, path: str, target: str) -> None:
        if not Path(os.path.normpath(Path(self.get_real_path(path)).parent / target)).is_relative_to(
            self.get_root(path)
        ):
            raise SandboxViolationError(f"{path} would be a link to {target}, which is outside the folder.")

    def _check_not_secret(self, real_path: Path) -> None:
        if any(_is_within(real_path, secret) for secret in self.secret_paths):
            raise SetupError(f"{real_path} holds passwords, keys or this app's own data. Choose another folder.")
