"""Pasted images, stored in a staging directory until sent and then in their chat's. Every function blocks."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtGui import QImage

from desktop_agent.config import get_attachments_directory
from desktop_agent.core.errors import SetupError
from desktop_agent.ui.i18n import tr


def save_image(image: QImage) -> str:
    path = _get_staging_directory() / f"picture-{secrets.token_hex(3)}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not image.save(str(path)):
        raise SetupError(tr("The picture cannot be saved. Free some disk space, then paste it again."))
    return str(path)


def move_to_chat(session: str, attachments: Sequence[str]) -> tuple[str, ...]:
    def move_if_staged(path: Path) -> Path:
        if path.parent != _get_staging_directory() or not path.exists():
            return path
        (get_attachments_directory() / session).mkdir(exist_ok=True)
        return path.replace(get_attachments_directory() / session / path.name)

    return tuple(str(move_if_staged(Path(path))) for path in attachments)


def delete_staged(attachments: Sequence[str]) -> None:
    for path in map(Path, attachments):
        if path.parent == _get_staging_directory():
            path.unlink(missing_ok=True)


def _get_staging_directory() -> Path:
    return get_attachments_directory() / "unsent"
