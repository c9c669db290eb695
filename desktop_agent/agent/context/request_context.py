"""What code finds out about a request before the model is queried."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from desktop_agent.core.changes import Node


@dataclass(frozen=True)
class RequestContext:
    text: str
    files: Mapping[str, Node] = field(default_factory=dict)  # shallow first, and capped in a large workspace
    folders: tuple[str, ...] = ()
    named_files: tuple[str, ...] = ()  # existing files whose name the request spells out
    implied_files: tuple[str, ...] = ()  # files whose name consists mostly of words of the request, best first
    named_folders: tuple[str, ...] = ()
    absent_names: tuple[str, ...] = ()  # the last word of each file name in the request that does not exist
    is_truncated: bool = False

    @property
    def referenced_files(self) -> tuple[str, ...]:
        return (*self.named_files, *self.implied_files)
