"""The input and the output of a validation rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.executor import ToolResult
from desktop_agent.core.changes import Change
from desktop_agent.core.messages import Message, Reply
from desktop_agent.workspace.files import Workspace


@dataclass(frozen=True)
class StepResult:
    """One reply of the model, and what executing it did."""

    request: RequestContext
    workspace: Workspace
    history: tuple[Message, ...]  # the messages before this step
    reply: Reply
    results: tuple[ToolResult, ...]
    draft_changes: tuple[Change, ...]  # the net effect of the task so far
    is_repeatable: bool  # false after an outside act or a denial, which a retry must not repeat

    @property
    def changes(self) -> list[Change]:
        return [change for result in self.results for change in result.changes]

    @property
    def succeeded(self) -> bool:
        return all(result.ok for result in self.results)

    @property
    def is_answer(self) -> bool:
        return not self.reply.calls


@dataclass(frozen=True)
class Violation:
    """Any violation may be a false alarm, so it is let through if the model repeats it."""

    kind: str
    message: str  # for the model
    doubt: str = ""  # for the user, if the step is kept
    needs_approval: bool = False  # if the step is kept, its losses need the user's approval whatever the settings


type Rule = Callable[[StepResult], Iterator[Violation]]
