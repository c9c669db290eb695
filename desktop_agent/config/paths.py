"""The locations of the app's own files."""

import os
from pathlib import Path

import platformdirs

from desktop_agent.core.errors import SetupError


def get_data_directory() -> Path:
    configured = os.environ.get("DESKTOP_AGENT_HOME")
    directory = (
        Path(configured).expanduser() if configured else platformdirs.user_data_path("desktop-agent", appauthor=False)
    )
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot use {directory} ({error.strerror}). Set DESKTOP_AGENT_HOME to another.") from error
    return directory.resolve()


def get_attachments_directory() -> Path:
    """The directory for pasted images and for the scaled copies that are sent to models."""
    return get_data_directory() / "attachments"


def get_resource_path(name: str) -> Path:
    """A wheel holds `resources` inside the package; a checkout holds it beside."""
    package = Path(__file__).parents[1]
    return (package if (package / "resources").is_dir() else package.parent) / "resources" / name


def write_atomically(file: Path, text: str) -> None:
    """Replace `file` atomically and durably. The caller must exclude other writers."""
    temporary_file = file.with_suffix(".tmp")
    try:
        with temporary_file.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        temporary_file.replace(file)
    finally:
        temporary_file.unlink(missing_ok=True)
