"""What the chat's widgets can ask of the window and of their chat."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.core.evidence import Citation
from desktop_agent.core.mounts import Folder
from desktop_agent.ui.files.opening import open_file
from desktop_agent.ui.state.chat import Chat
from desktop_agent.ui.state.tasks import BackgroundTasks


@dataclass(frozen=True)
class ChatCallbacks:
    open_remedy: Callable[[str], object]  # opens the remedy for a `Missing` value
    pick_workspace: Callable[[], object]
    show_history: Callable[[int], object]
    save_routine: Callable[[int | None], object]
    view_file: Callable[[Path, Citation | None], object]


@dataclass(frozen=True)
class CardContext:
    chat: Chat
    tasks: BackgroundTasks
    callbacks: ChatCallbacks
    pane: QWidget

    def open_file(self, path: str | Path) -> None:
        self.tasks.start(open_file(self.pane, path))

    def view_file(self, path: str | Path) -> None:
        self.callbacks.view_file(Path(path), None)

    def view_citation(self, citation: Citation) -> None:
        """The cited file may have been moved since, by this task or a later one of the chat."""
        path = citation.path
        for receipt in (item.receipt for item in self.chat.items if item.receipt and item.receipt.landed):
            if not self.resolve_path(path, self.chat.agent.folders).exists():
                path = next((change.path for change in receipt.standing if change.source == path), path)
        self.callbacks.view_file(self.resolve_path(path, self.chat.agent.folders), citation)

    def resolve_path(self, path: str, mounts: tuple[Folder, ...]) -> Path:
        mount_name, _, relative_path = path.partition("/")
        mount = next((mount for mount in mounts if mount.name == mount_name), None)
        return Path(mount.path, relative_path) if mount else self.chat.agent.workspace / path
