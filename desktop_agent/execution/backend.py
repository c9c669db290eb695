"""The interface shared by local and remote execution: expose a draft to a job, and import its changes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from desktop_agent.core.errors import ToolError
from desktop_agent.core.events import Emit
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.process import ProcessResult
from desktop_agent.places.provider import Reach
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

MAX_OUTPUT_CHARS = 10_000
_MAX_ATTEMPTS = 4
NONINTERACTIVE_ENV = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "SSH_ASKPASS"), "false"),
    **dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONUTF8", "OMP_NUM_THREADS", "NO_COLOR"), "1"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "MPLBACKEND": "agg",
    "LANG": "C.UTF-8",
}
# Only the shell can detect its background processes: in a sandbox they end with it.
SHELL_WRAPPER = """trap 'kill -0 "$!" 2>/dev/null && echo "(A process left in the background was ended.)" >&2' EXIT
eval "$1\""""


@dataclass(frozen=True)
class Job:
    """A shell command, or a Python snippet with the global variables `names`."""

    text: str
    timeout_seconds: float
    is_code: bool = False
    names: Mapping[str, object] = field(default_factory=dict)
    max_output_chars: int = MAX_OUTPUT_CHARS

    def rewrite_paths(self, jail: PathPolicy, view: str) -> str:
        """`text`, with the workspace's absolute path replaced by `view`."""
        return re.sub(re.escape(str(jail.root)) + r"(?![\w.-])", lambda _: view, self.text)


@dataclass(frozen=True)
class Isolation:
    """The isolation that is in force for a job."""

    sandbox: str | None
    reach: Reach
    notice: str = ""  # why the requested sandbox is unavailable

    @property
    def is_contained(self) -> bool:
        """Whether a job can change nothing but the draft, so that it may be repeated."""
        return bool(self.sandbox) and self.reach == "none"

    @property
    def network(self) -> str:
        if isinstance(self.reach, tuple):
            return f"access to {', '.join(self.reach)} only"
        return "no network" if self.reach == "none" else "access to the internet"


@dataclass(frozen=True)
class ConsentPrompt:
    """A confirmation that is requested once per place, before its first job."""

    key: str
    text: str
    details: Callable[[], str]  # it may block
    is_required: bool = False  # required even with `confirm=False`


@dataclass
class Traffic:
    """Counts of transferred file contents. A move or a mode change transfers nothing."""

    files_sent: int = 0
    bytes_sent: int = 0
    files_received: int = 0
    bytes_received: int = 0


class Runner(ABC):
    """One task's use of a backend."""

    @abstractmethod
    async def run(self, job: Job, environment: Environment) -> ProcessResult: ...

    @abstractmethod
    def close(self) -> None: ...


class Backend(ABC):
    """Every method but `open` may block."""

    name: str
    is_here: bool  # jobs run directly on this computer

    @abstractmethod
    def check(self, environment: Environment, *, can_ask: bool) -> None:
        """Raise `ValueError` for an environment that this backend cannot provide."""

    @abstractmethod
    def terms(self, jail: PathPolicy, environment: Environment) -> Isolation: ...

    @abstractmethod
    def describe(self, jail: PathPolicy, environment: Environment) -> list[str]: ...

    @abstractmethod
    def questions(self, draft: Draft, environment: Environment) -> list[ConsentPrompt]: ...

    @abstractmethod
    def open(self, draft: Draft, emit: Emit) -> Runner:
        """`emit` may be called from any thread."""

    @abstractmethod
    def close(self) -> None:
        """Release the resources that outlive a task. A later job acquires new ones."""


async def retry_until_complete(attempt: Callable[[], Awaitable[tuple[ProcessResult, bool]]]) -> ProcessResult:
    """Call `attempt` until it needs no retry. It asks for one if the job needed files that its view omitted."""
    for _ in range(_MAX_ATTEMPTS):
        outcome, should_retry = await attempt()
        if not should_retry:
            return outcome
    raise ToolError("The command needs many large files. Name them in it, or work on a few at a time.")


def describe_limits(environment: Environment, skipped: list[str]) -> list[str]:
    limits = environment.limits
    lines = [
        f"Limits: {limits.timeout_seconds:g} s, {limits.memory_mb or 'any'} MB of memory, {limits.max_processes} "
        f"processes, {limits.max_open_files} open files, {limits.disk_write_mb or 'any'} MB written"
    ]
    if skipped:
        lines.append(f"Not enforced here: {', '.join(skipped)}")
    lines += [f"Packages ({installer}): {', '.join(names)}" for installer, names in environment.all_packages.items()]
    if environment.ignored:
        lines.append(f"Ignored in {environment.file}: {', '.join(environment.ignored)}")
    return lines
