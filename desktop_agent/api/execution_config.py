"""Where an agent runs, where its tools run, and with what."""

import inspect
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.agent.conversation import Conversation
from desktop_agent.api.mounts import Attachments
from desktop_agent.config import Config
from desktop_agent.core.blocking import run_sync
from desktop_agent.core.errors import AgentError
from desktop_agent.core.events import Emit, FinalAnswerEvent
from desktop_agent.core.messages import Message
from desktop_agent.execution import environment
from desktop_agent.execution.compute_place import ComputeToolPlace
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.registry import make_local_place, make_place, make_runtime
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.execution.tool_place import ManagedRuntime, ToolPlace
from desktop_agent.places.provider import ComputeError
from desktop_agent.tools.base import Effect, Tool
from desktop_agent.tools.commands import build_command_tools, is_routed, is_user_defined
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

if TYPE_CHECKING:
    from desktop_agent.agent.gate import Gate


class ExecutionConfig:
    """`explicit` holds the caller's keywords; `config` adds the saved settings and defaults.

    With `can_ask`, as in the window, an unusable place is reported at the first command, so that the chat still opens.
    The descriptions in `tools` are updated to match the place.
    """

    def __init__(
        self,
        explicit: Config,
        config: Config,
        workspace: Path,
        tools: MutableMapping[str, Tool],
        *,
        can_ask: bool,
        previous: ExecutionConfig | None = None,
    ) -> None:
        if explicit.run_on is not None and explicit.tools_run_on is not None:
            raise ValueError("run_on moves the whole agent, tools included. Give either run_on or tools_run_on.")
        self.config = config
        self._workspace = workspace
        self.tools = tools
        self.can_ask = can_ask
        self.runtime: ManagedRuntime | None = None if explicit.run_on is None else make_runtime(explicit.run_on)
        self._is_place_fixed = explicit.tools_run_on is not None or self.runtime is not None
        self._is_shared = False
        self.tool_place: ToolPlace
        self._place: ComputeToolPlace
        self._place_error = ""
        self._keyword_environment = environment.build_from_keywords(config)
        try:
            place = make_place("local" if self.runtime else config.tools_run_on)
            self._set_place(previous.tool_place if previous and previous._can_reuse_place(config, place) else place)
        except ValueError as error:
            if not can_ask:
                raise
            self._place_error = str(error)
            self.tool_place = self._place = make_local_place()  # never used: `_load_environment` raises first

    def create_successor(self, explicit: Config, config: Config) -> ExecutionConfig:
        """Create the configuration for changed settings. It takes over the running place if that is unchanged."""
        new = ExecutionConfig(explicit, config, self._workspace, self.tools, can_ask=self.can_ask, previous=self)
        if self._is_shared:
            new.adopt_place(self.tool_place)
        self._is_shared |= new.tool_place is self.tool_place
        self.close()
        return new

    def adopt_place(self, place: ToolPlace) -> bool:
        if self._is_place_fixed:
            return False
        self._set_place(make_place(place))
        self._is_place_fixed = self._is_shared = True
        return True

    def open_session(self, draft: Draft, gate: Gate, emit: Emit) -> ExecutionSession:
        router = None if self.tool_place is self._place else self.tool_place
        return ExecutionSession(
            self._place,
            draft,
            self._load_environment,
            emit,
            gate.approve_setup,
            offers_packages=self.can_ask,
            router=router,
        )

    async def delegate_task(self, task: str, attachments: Attachments, conversation: Conversation) -> FinalAnswerEvent:
        """Run the whole task in the runtime."""
        assert self.runtime
        if attachments:
            raise AgentError("A runtime is sent the request alone. Leave out the attachments, or use tools_run_on.")
        conversation.add_messages([Message("user", task)])
        try:
            answer = await self.runtime.execute(task)
        except Exception as error:
            raise ComputeError(f"The runtime {type(self.runtime).__name__} failed: {error}") from error
        text = "" if answer is None else str(answer)
        conversation.add_messages([Message("assistant", text)])
        return FinalAnswerEvent(text)

    def get_sandbox_name(self, path_policy: PathPolicy) -> str | None:
        if self._place_error:
            raise ComputeError(self._place_error)
        return self._place.backend.terms(path_policy, Environment()).sandbox

    def describe_runtime(self) -> str:
        name = self.config.run_on if isinstance(self.config.run_on, str) else type(self.runtime).__name__
        return f"Loop, model and tools: in the runtime {name}\nChats: on this computer"

    def describe_locations(self, path_policy: PathPolicy, tools: Mapping[str, Tool]) -> list[str]:
        """The lines of `where_does_it_run` below the model's."""
        try:
            commands = "\n  ".join(self._place.backend.describe(path_policy, self._load_environment()))
        except (ValueError, AgentError) as error:
            commands = f"nowhere. {error}"
        groups: dict[str, list[str]] = {}
        for name, tool in tools.items():
            groups.setdefault(self._describe_location(tool, commands), []).append(name)
        lines = [f"{', '.join(names)}: {where}" for where, names in groups.items()]
        if tools:
            lines.append("run_script: on this computer, in a contained interpreter that can only call these tools")
        return ["Loop, chats and undo: on this computer", *lines]

    def close(self) -> None:
        """A place that is shared with a team or a successor is closed by them."""
        if self._place is not self.tool_place:
            self._place.close()
        if not self._is_shared:
            close_place(self.tool_place)

    def _can_reuse_place(self, config: Config, place: ToolPlace) -> bool:
        keys = [getattr(getattr(candidate, "compute", None), "keys", None) for candidate in (place, self.tool_place)]
        return not self._place_error and config.tools_run_on == self.config.tools_run_on and keys[0] == keys[1]

    def _set_place(self, place: ToolPlace) -> None:
        """A custom place receives calls whose local implementation runs on this computer."""
        compute_place = place if isinstance(place, ComputeToolPlace) else make_local_place()
        can_run = self.config.tools is None or any(tool.effect is Effect.RUN for tool in self.tools.values())
        if not self.runtime and (compute_place.commands or can_run):
            required = (
                self._keyword_environment
                if self.can_ask
                else environment.load_for_workspace(self.config, self._workspace)
            )
            compute_place.backend.check(required, can_ask=self.can_ask)
            for name, tool in build_command_tools(required, is_here=compute_place.backend.is_here).items():
                if name in self.tools and not is_user_defined(self.tools[name]):
                    self.tools[name] = tool
        self.tool_place = place
        self._place = compute_place
        self._place_error = ""

    def _load_environment(self) -> Environment:
        """Loaded for each task, as the workspace's environment file may have changed."""
        if self._place_error:
            raise ValueError(self._place_error)
        loaded = environment.load_for_workspace(self.config, self._workspace)
        self._place.backend.check(loaded, can_ask=self.can_ask)
        return loaded

    def _describe_location(self, tool: Tool, commands: str) -> str:
        if tool.effect is Effect.RUN or tool.name in self._place.commands:
            location = commands
        elif tool.effect is Effect.OUTSIDE:
            location = tool.location_description or "on this computer, in this process, with no sandbox and no undo"
        elif tool.injected and is_routed(tool):
            location = "on this computer, on a draft of the folder"
        else:
            location = "on this computer"
        if self.tool_place is self._place or not is_routed(tool):
            return location
        return f"wherever the place {self.tool_place.place_name} decides; if it passes a call back, {location}"


def close_place(place: ToolPlace | None) -> None:
    """Close a place. A custom place's `close` is optional and may be asynchronous."""
    if callable(close := getattr(place, "close", None)):
        if inspect.iscoroutinefunction(close):
            run_sync(close)
        else:
            close()
