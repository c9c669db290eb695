"""What a run reports. It ends with exactly one FinalAnswerEvent, StoppedEvent or ErrorEvent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from desktop_agent.core.changes import Receipt
from desktop_agent.core.decisions import Request
from desktop_agent.core.errors import Missing, StopReason
from desktop_agent.core.evidence import Citation
from desktop_agent.core.messages import Json


@dataclass(frozen=True)
class TextEvent:
    content: str


@dataclass(frozen=True)
class ThinkingEvent:
    content: str


@dataclass(frozen=True)
class StatusEvent:
    """`waiting`: what for. `retry`: the text since the last step is withdrawn. `output`: a command printed this."""

    content: str
    kind: Literal["waiting", "retry", "output", "notice"] = "waiting"


@dataclass(frozen=True)
class PlanEvent:
    """The plan in one sentence, emitted before it runs."""

    content: str


@dataclass(frozen=True)
class ProgressEvent:
    """`done` of `total` items are finished. `result` is the outcome for `path`, the item that finished last."""

    done: int
    total: int
    seconds_left: float | None = None
    path: str = ""
    result: str = ""


@dataclass(frozen=True)
class ToolCallEvent:
    tool: str
    args: Json


@dataclass(frozen=True)
class ToolResultEvent:
    tool: str
    content: str
    ok: bool
    summary: str = ""  # the step in plain words


@dataclass(frozen=True)
class ConfirmEvent:
    request: Request


@dataclass(frozen=True)
class RefusalEvent:
    """The user refused the proposal described by `summary`. `correction` is their instruction, if they gave one."""

    summary: str
    correction: str = ""


@dataclass(frozen=True)
class ChangesEvent:
    receipt: Receipt


@dataclass(frozen=True)
class FinalAnswerEvent:
    content: str
    sources: tuple[str, ...] = ()  # files that were read
    unread: tuple[str, ...] = ()  # files that could not be
    choices: tuple[str, ...] = ()  # the answer is a question, with these replies
    links: tuple[str, ...] = ()  # web pages that were read
    citations: tuple[Citation, ...] = ()
    doubts: tuple[str, ...] = ()  # what is uncertain or was left undone; `content` states these too


@dataclass(frozen=True)
class StoppedEvent:
    reason: StopReason
    message: str


@dataclass(frozen=True)
class ErrorEvent:
    message: str
    missing: Missing | None = None


@dataclass(frozen=True)
class UserEvent:
    """A request, as saved in a chat's transcript. Runs do not emit it."""

    content: str
    attachments: tuple[str, ...] = ()


TerminalEvent = FinalAnswerEvent | StoppedEvent | ErrorEvent
Event = (
    TextEvent
    | ThinkingEvent
    | StatusEvent
    | PlanEvent
    | ProgressEvent
    | ToolCallEvent
    | ToolResultEvent
    | ConfirmEvent
    | RefusalEvent
    | ChangesEvent
    | TerminalEvent
)
Entry = Event | UserEvent
Emit = Callable[[Event], None]
