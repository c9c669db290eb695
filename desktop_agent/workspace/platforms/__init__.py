"""File operations that differ by operating system. `native` is the module that implements them for this one."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Protocol

if sys.platform == "win32":
    from desktop_agent.workspace.platforms import windows as _implementation
elif sys.platform == "darwin":
    from desktop_agent.workspace.platforms import macos as _implementation
else:
    from desktop_agent.workspace.platforms import linux as _implementation


class FileOperations(Protocol):
    def to_native_path(self, path: str) -> str:
        """Return the absolute `path` in a form that system calls accept at any length."""

    def to_native_root(self, path: str) -> str:
        """Like `to_native_path`, for a directory to whose path a traversal appends names."""

    def is_online_only(self, status: os.stat_result) -> bool:
        """Whether reading the file would download it."""

    def is_hidden(self, status: os.stat_result) -> bool:
        """Whether an attribute hides the file from the system's file manager."""

    def clone_file(self, source: str, destination: str) -> None:
        """Copy the content of `source` to the new file `destination`, sharing blocks where that is supported."""

    def read_metadata(self, path: str) -> dict[str, bytes]:
        """Return what a copy of the content lacks, such as tags and the download mark. Undo stores it."""

    def write_metadata(self, path: str, metadata: Mapping[str, bytes]) -> None:
        """Apply a result of `read_metadata`, skipping what the file system does not support."""

    def copy_metadata(self, source: str, destination: str) -> None:
        """Give `destination` the tags, permissions and owner of `source`, as far as this user may."""

    def inherit_permissions(self, path: str) -> None:
        """Give a file that was renamed out of the staging directory the access that its new parent grants."""

    def replace_file(self, target: str, replacement: str, backup: str) -> None:
        """Rename `replacement` to `target`, whose old content becomes `backup`.

        After a crash, `target` is the old file or the new one, or it is missing and `backup` exists.
        """

    def restore_backup(self, target: str, replacement: str, backup: str) -> None:
        """Reverse `replace_file`, with the same guarantee after a crash."""

    def flush_files(self, paths: Sequence[str]) -> None:
        """Write the content of `paths` to the storage device."""


native: FileOperations = _implementation
