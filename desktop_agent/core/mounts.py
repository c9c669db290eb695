"""Paths that a chat may use besides its workspace."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Folder:
    """An additional directory or a single attached file. Tools see it as `name` at the top level of the workspace."""

    name: str
    path: str
    writable: bool = False
