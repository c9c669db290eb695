"""The ways to run a task, with one interface, and what every part of the benchmark shares."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.trees import create_notes
from desktop_agent import Agent, FinalAnswerEvent, TextEvent
from tests.support.fake_ollama import DONE, FakeOllama, make_text_chunks


def build_script_chunks(code: str) -> list[dict]:
    """The reply has probability 1, since an uncertain bulk deletion needs a second sample and an approval."""
    text = f"```python\n{code}\n```"
    return [{"message": {"content": text}, "logprobs": [{"token": text, "logprob": 0}]}, DONE]


@dataclass(frozen=True)
class BenchmarkContext:
    server: FakeOllama
    scratch: Path
    cache_directory: Path
    shrink: int

    def create_workspace(self, files: int) -> Path:
        return create_notes(self.cache_directory / f"notes-{files}", files)

    def reply_with(self, *scripts: str) -> None:
        """The model writes one of `scripts` at each step, and then answers. No task is a follow-up."""
        replies = map(build_script_chunks, scripts)

        def get_reply(body: dict) -> list[dict]:
            if body.get("format"):
                return make_text_chunks('{"this task is": "a separate task"}')
            return next(replies, make_text_chunks("All", " is well."))

        self.server.replies = [get_reply]
        self.server.requests.clear()
        self.server.chats.clear()


@dataclass(frozen=True)
class Timing:
    """Seconds."""

    total_seconds: float
    first_token_seconds: float = 0


def measure_seconds(action: Callable[..., object], *args: object, **keywords: object) -> float:
    start = time.perf_counter()
    action(*args, **keywords)
    return time.perf_counter() - start


def print_ratio(
    interface: type, label: str, durations: Sequence[float], baseline: Sequence[float], baseline_name: str
) -> None:
    median_ms = statistics.median(durations) * 1000
    baseline_ms = statistics.median(baseline) * 1000
    comparison = f"{baseline_name} {baseline_ms:.1f} ms: {median_ms / baseline_ms:.1f} times"
    print(f"{interface.__name__:11} {label:40} {median_ms:8.1f} ms, {comparison}")


class Library:
    """One agent, whose confirmer approves every request."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    async def __aenter__(self) -> Library:
        self.agent = Agent(workspace=self.directory, confirm=lambda request: True)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.agent.close()

    async def run_task(self, request: str) -> Timing:
        start = time.perf_counter()
        first = 0.0
        for event in self.agent.stream(request):
            if not first and isinstance(event, TextEvent):
                first = time.perf_counter() - start
        assert isinstance(event, FinalAnswerEvent), event
        return Timing(time.perf_counter() - start, first)

    async def undo(self) -> Timing:
        return Timing(measure_seconds(self.agent.undo))

    async def new_chat(self) -> None:
        self.agent.close()
        await self.__aenter__()

    async def list_chats(self) -> int:
        return len(self.agent.list_sessions())

    async def open_chat(self, session: str) -> None:
        self.agent.close()
        self.agent = Agent(session=session)
        assert self.agent._data.sessions.get_transcript(session)

    async def search_chats(self, text: str) -> int:
        return len(self.agent._data.search_chats(text))


class CommandLine:
    """A process for each task, timed from its start to its exit."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    async def __aenter__(self) -> CommandLine:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def run_task(self, request: str) -> Timing:
        return self._run_command("--task", request, "--json", "--no-confirm")

    async def undo(self) -> Timing:
        return self._run_command("--undo")

    async def new_chat(self) -> None:
        pass

    def _run_command(self, *options: str) -> Timing:
        start = time.perf_counter()
        first = 0.0
        line = [sys.executable, "-m", "desktop_agent", "--workspace", self.directory, *options]
        with subprocess.Popen(line, stdout=subprocess.PIPE) as child:
            for event in child.stdout:
                if not first and event.startswith(b'{"type": "TextEvent"'):
                    first = time.perf_counter() - start
        assert child.returncode == 0, event
        return Timing(time.perf_counter() - start, first)
