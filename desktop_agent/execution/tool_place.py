"""The protocols for running tools, or a whole agent, somewhere else."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, runtime_checkable

from desktop_agent.core.messages import Json
from desktop_agent.execution.backend import Backend


@runtime_checkable
class ManagedRuntime(Protocol):
    """Runs a whole agent somewhere else."""

    async def execute(self, prompt: str) -> Any: ...


@runtime_checkable
class ToolPlace(Protocol):
    """Runs an agent's tools. `await run()` is the local implementation."""

    place_name: str

    async def run_tool(self, name: str, args: Json, run: Callable[[], Awaitable[Any]]) -> Any: ...


class BackendPlace(Protocol):
    """What an `ExecutionSession` needs of a `ComputeToolPlace`."""

    place_name: str
    backend: Backend
    commands: dict[str, str]
    granted: set[str]

    def warn_of(self, name: str) -> str: ...
