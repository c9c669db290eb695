"""The tool place behind every built-in place name."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, final

from desktop_agent.core.closeable import Closeable
from desktop_agent.core.concurrency import await_if_needed
from desktop_agent.core.messages import Json
from desktop_agent.execution.backend import Backend, Traffic
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.session import open_empty_session
from desktop_agent.places.provider import Provider

log = logging.getLogger(__name__)


@final
class ComputeToolPlace(Closeable):
    """Runs commands and code on `compute`. `commands` maps the name of a tool to a shell line that replaces it."""

    def __init__(self, compute: Provider | Backend, commands: Mapping[str, str] | None = None) -> None:
        self.compute = compute
        self.place_name = compute.name
        self.commands = dict(commands or {})
        self.traffic = Traffic()
        self.granted: set[str] = set()
        self._warned_tools: set[str] = set()
        if isinstance(compute, Provider):
            from desktop_agent.execution.remote.compute import RemoteBackend

            compute = RemoteBackend(compute, self.traffic)
        self.backend: Backend = compute

    @property
    def is_remote(self) -> bool:
        """Whether commands send the user's files off this computer. The first access may block."""
        return isinstance(self.compute, Provider) and self.compute.is_remote

    def set_command(self, name: str, template: str) -> None:
        """`{{argument}}` in the template stands for that argument's value, taken literally."""
        self.commands[name] = template

    async def run_tool(self, name: str, args: Json, run: Callable[[], Any]) -> Any:
        """Run one tool call. Without an agent, a template runs in an empty directory with the default environment."""
        if name in self.commands:
            with open_empty_session(self, Environment()) as session:
                await session.prepare()
                return await session.run_template(name, args)
        self.warn_of(name)
        return await await_if_needed(run())

    def warn_of(self, name: str) -> str:
        """Log and return a warning, once per tool, that a custom tool runs locally instead of on this place."""
        if self.backend.is_here or name in self._warned_tools:
            return ""
        self._warned_tools.add(name)
        message = f"{name} runs on this computer, not on {self.place_name}. To move it, use set_command({name!r}, ...)."
        log.warning("%s", message)
        return message

    def close(self) -> None:
        self.backend.close()
