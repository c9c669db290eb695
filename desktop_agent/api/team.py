"""Several agents that do a list of tasks in order, with their tools in one place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from desktop_agent.api.agent import Agent
from desktop_agent.api.execution_config import close_place
from desktop_agent.api.turn import OWN_WORDS
from desktop_agent.core.closeable import Closeable
from desktop_agent.execution.registry import make_place


@dataclass
class Task:
    """`agent` is an `Agent`, or keywords for one that is built on first use. None means the team's first member."""

    description: str
    expected_output: str | None = None
    agent: Agent | Mapping[str, Any] | None = None
    name: str | None = None


class Team(Closeable):
    def __init__(
        self, agents: Iterable[Agent], tasks: Iterable[Task] = (), process: str = "sequential", tools_run_on: Any = None
    ) -> None:
        if process != "sequential":
            raise ValueError(f'Unknown process {process!r}. process must be "sequential".')
        self.agents = list(agents)
        self.tasks = list(tasks)
        self.process = process
        self.tool_place = None if tools_run_on is None else make_place(tools_run_on)
        self._owned_agents: list[Agent] = []
        for agent in self.agents:
            self._share_place(agent)

    def add_task(self, task: Task) -> None:
        self.tasks.append(task)

    def run(self) -> str:
        """Return the last task's answer. A task that ends without one raises, and the rest are not done."""
        answers: list[str] = []
        for agent, request in self._iterate_requests(answers):
            answers.append(agent.run(request))
        return answers[-1]

    async def arun(self) -> str:
        answers: list[str] = []
        for agent, request in self._iterate_requests(answers):
            answers.append(await agent.arun(request))
        return answers[-1]

    def close(self) -> None:
        """Release the shared place, and the agents that the team built."""
        for agent in self._owned_agents:
            agent.close()
        close_place(self.tool_place)

    def _iterate_requests(self, answers: Sequence[str]) -> Iterator[tuple[Agent, str]]:
        if not self.tasks:
            raise ValueError("The team has no tasks. Give it some, or call add_task.")
        if not self.agents and any(task.agent is None for task in self.tasks):
            raise ValueError("A task names no agent, and the team has no member to take it. Add one.")
        for task in self.tasks:
            if isinstance(task.agent, Mapping):
                task.agent = Agent(**task.agent)
                self._owned_agents.append(task.agent)
            previous_results = [
                f"Result of {previous.name or previous.description}:\n{answer}"
                for previous, answer in zip(self.tasks, answers, strict=False)
            ]
            request = task.description
            if task.expected_output:
                request += f"\n\nExpected output: {task.expected_output}"
            if previous_results:
                request = "\n\n".join(previous_results) + OWN_WORDS + request
            yield self._share_place(task.agent or self.agents[0]), request

    def _share_place(self, agent: Agent) -> Agent:
        if self.tool_place:
            agent.adopt_tool_place(self.tool_place)
        return agent
