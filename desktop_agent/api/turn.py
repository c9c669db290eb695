"""The inputs of one task, other than its text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from desktop_agent.core.decisions import Confirmer
from desktop_agent.core.events import Emit
from desktop_agent.tools.base import Tool
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.history import History

if TYPE_CHECKING:
    from desktop_agent.agent.strategy import ModelStrategy
    from desktop_agent.operators.context import OperatorContext

OWN_WORDS = "\n\nYour task:\n"  # in a request, what comes before this was written by another model


@dataclass(frozen=True)
class Turn:
    history: History
    confirmer: Confirmer | None
    session_grants: set[str]
    emit: Emit


@dataclass(frozen=True)
class TaskHooks:
    """The parts of a task that a routine replaces. Without `build_strategy`, the model's capabilities select one."""

    build_workspace: Callable[[Draft], Workspace] = Workspace
    build_strategy: Callable[[OperatorContext], ModelStrategy] | None = None
    is_tool_offered: Callable[[Tool], bool] = lambda tool: True
