"""What all script functions share: their declaration and their context."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from desktop_agent.core.errors import SandboxViolationError, ToolError
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.table_session import TableSession

type Paths = Any  # a path, a glob pattern, or a list of them


class UnreadableFileError(ToolError):
    """A file exists but cannot be parsed. `reader` is the function that failed on `path`."""

    def __init__(self, message: str, path: str, reader: Callable[[str], object]) -> None:
        super().__init__(message)
        self.path = path
        self.reader = reader


@dataclass
class FileListings:
    """The file listings of one script run, and the unreadable files that they must omit."""

    excluded_paths: frozenset[str] = frozenset()
    listings: list[list[str]] = field(default_factory=list)

    def record_listing(self, paths: Sequence[str]) -> list[str]:
        """Return `paths` without the excluded ones."""
        self.listings.append([path for path in paths if path not in self.excluded_paths])
        return self.listings[-1]


@dataclass(frozen=True)
class ScriptContext:
    workspace: Workspace
    tables: TableSession
    listings: FileListings = field(default_factory=FileListings)

    def add_model_note(self, text: str) -> None:
        """Tell the model, once, with the script's result."""
        if text not in self.workspace.model_notes[-20:]:
            self.workspace.model_notes.append(text)

    def read_with[T](self, reader: Callable[[str], T], path: str) -> T:
        """Call `reader`, and raise `UnreadableFileError` if it cannot parse an existing file."""
        resolved, node = self.workspace.find(path)
        try:
            return reader(path)
        except SandboxViolationError:
            raise
        except ToolError as error:
            self.workspace.draft.raise_if_cancelled()
            if node.kind != "file":
                raise
            raise UnreadableFileError(str(error), resolved, reader) from error

    def read_text(self, path: object) -> str:
        return self.read_with(partial(self.workspace.read_text, as_source=True), str(path)).replace("\r\n", "\n")


@dataclass(frozen=True)
class ScriptFunction:
    """`implementation` takes a `ScriptContext` first. The first line of its docstring is shown to models."""

    name: str
    implementation: Callable[..., Any]
    tools: frozenset[str]  # the function exists only for an agent that has all of these
    is_per_file: bool = False  # it only reads the files that its arguments name, so other writes can stay buffered

    def __call__(self, context: ScriptContext, *args: Any, **kwargs: Any) -> Any:
        return self.implementation(context, *args, **kwargs)

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        signature = inspect.signature(self.implementation)
        return [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()][1:]

    @property
    def signature(self) -> str:
        """Parameters whose names start with an underscore are not shown."""
        names = [str(parameter) for parameter in self.parameters if not parameter.name.startswith("_")]
        return f"{self.name}({', '.join(names)})"

    @property
    def description(self) -> str:
        return (self.implementation.__doc__ or "").partition("\n")[0]


def script_function(
    name: str, *tools: str, is_per_file: bool = False
) -> Callable[[Callable[..., Any]], ScriptFunction]:
    """`name` is what scripts call; saved routines hold it, so it never changes."""
    return lambda implementation: ScriptFunction(name, implementation, frozenset(tools), is_per_file)
