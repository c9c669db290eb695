"""The directory entries of a zip file. This runs in the worker."""

import zipfile
from posixpath import dirname


def list_directories(file: str) -> list[str]:
    """Return the directories that contain no other member, and that extracting the files would not create."""
    with zipfile.ZipFile(file) as archive:
        names = [name.replace("\\", "/") for name in archive.namelist()]
    directories = [name.rstrip("/") for name in names if name.endswith("/") and not name.startswith("__MACOSX/")]
    parents = {dirname(name.rstrip("/")) for name in names}
    return [directory for directory in directories if directory and directory not in parents]
