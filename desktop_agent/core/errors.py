"""Exceptions, grouped by who can act on them."""

from collections.abc import Mapping
from typing import Literal

Missing = Literal["ollama", "model", "key", "online", "place"]
StopReason = Literal["user", "max_steps", "repeating", "gave_up", "refused", "blocked", "waiting"]
_MAX_LISTED_CONFLICTS = 10


class AgentError(Exception):
    """An error for the user: its message names the cause and the remedy."""


class SetupError(AgentError):
    """Something must be installed, started or corrected first. `missing` selects the window's remedy button."""

    def __init__(self, message: str, missing: Missing | None = None) -> None:
        super().__init__(message)
        self.missing = missing


class DamagedError(SetupError):
    """The file that holds the chats is damaged."""


class ModelError(AgentError):
    """The model gave no usable reply."""


class BadReplyError(ModelError):
    """A transient failure of one reply. The request may be retried after `wait` seconds."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.retry_delay_seconds = wait


class ContextFullError(ModelError):
    """The prompt is longer than the model's context."""


class NoToolSupportError(ModelError):
    """The server refuses native tool calls for this model."""


class ToolError(Exception):
    """An error for the model: its message becomes the tool call's result."""


class SandboxViolationError(ToolError):
    """A path leads outside the workspace, or to something private."""


class LandingError(AgentError):
    """Changes could not be applied or undone. The workspace is unchanged."""


class ConflictError(LandingError):
    """Files were changed since. `later` lists the tasks that, if undone, would resolve the conflict."""

    def __init__(self, problems: Mapping[str, str], later: tuple[int, ...] = ()) -> None:
        lines = [f"{path} {problem}" for path, problem in problems.items()]
        omitted_count = len(lines) - _MAX_LISTED_CONFLICTS
        more = [f"… and {omitted_count} more."] if omitted_count > 0 else []
        super().__init__("\n".join(["Nothing was changed.", *lines[:_MAX_LISTED_CONFLICTS], *more]))
        self.problems = dict(problems)
        self.later = later


class RunStopped(AgentError):
    """A run ended without an answer."""

    def __init__(self, reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
