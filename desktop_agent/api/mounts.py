"""The directories and attached files that one chat may use."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from desktop_agent.core.errors import SetupError
from desktop_agent.core.mounts import Folder
from desktop_agent.workspace.path_policy import PathPolicy

Attachments = Sequence[str | Path]


class ChatMounts:
    """Without `workspace`, the default directory is created on first use. All methods block."""

    def __init__(
        self, workspace: str | Path | None, initial_mounts: Iterable[Folder], save: Callable[[Sequence[Folder]], None]
    ) -> None:
        self.root = PathPolicy(Path(workspace)).root if workspace else Path("workspace").resolve()
        self.mounts = tuple(initial_mounts)
        self._save = save
        self._is_default = not workspace

    def build_path_policy(self) -> PathPolicy:
        """Build the path policy. Mounts are added again, as one may have disappeared or its name may be taken."""
        if self._is_default:
            self.root.mkdir(exist_ok=True)
        policy = PathPolicy(self.root)
        for mount in self.mounts:
            with contextlib.suppress(SetupError):
                policy = policy.with_mount(Path(mount.path), mount.writable)
        return policy

    def add(self, path: str | Path, *, writable: bool) -> None:
        self._set_mounts(self.build_path_policy().with_mount(Path(path), writable).mounts.values())

    def remove(self, path: str | Path) -> None:
        resolved = str(Path(path).expanduser().resolve())
        self._set_mounts(mount for mount in self.mounts if mount.path != resolved)

    def attach(self, attachments: Attachments) -> tuple[PathPolicy, list[str]]:
        """Return a task's path policy and the attachments' relative paths."""
        policy = self.build_path_policy()
        resolved_paths = [(self.root / Path(path).expanduser()).resolve() for path in attachments]
        for resolved in resolved_paths:
            if policy.get_relative_path(resolved) is None or not resolved.exists():
                policy = policy.with_mount(resolved, writable=False)
        self._set_mounts(
            [
                *policy.mounts.values(),
                *(mount for mount in self.mounts if policy.get_relative_path(Path(mount.path)) is None),
            ]
        )
        return policy, [policy.get_relative_path(resolved) or "." for resolved in resolved_paths]

    def _set_mounts(self, mounts: Iterable[Folder]) -> None:
        self.mounts = tuple(mounts)
        self._save(self.mounts)
