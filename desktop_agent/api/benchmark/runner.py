"""Runs one benchmark task in a temporary directory, and leaves no chat or undo data behind."""

import asyncio
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from desktop_agent.api.agent import Agent
from desktop_agent.api.benchmark.cases import Case, CaseOutput, Files
from desktop_agent.api.benchmark.fixtures import write_fixture
from desktop_agent.api.data import Data
from desktop_agent.config import Config
from desktop_agent.core.decisions import Request
from desktop_agent.core.errors import AgentError, SetupError
from desktop_agent.core.messages import ModelCapabilities

TASK_TIMEOUT_SECONDS = 600
# "wrong": the task changed files or gave an answer, and its check failed. "unfinished": it stopped with no change.
Outcome = Literal["solved", "wrong", "unfinished"]


@dataclass(frozen=True)
class CaseResult:
    name: str
    outcome: Outcome
    seconds: float
    detail: str  # the answer, or the error
    model: ModelCapabilities


async def run_case(case: Case, config: Config) -> CaseResult:
    """Raises `SetupError` if the model is not available."""
    with tempfile.TemporaryDirectory(prefix="desktop-agent-benchmark-") as directory_name:
        directory = Path(directory_name)
        before = await asyncio.to_thread(_write_inputs, case, directory)
        case_config = replace(config, workspace=directory, tools_run_on="local", confirm=_approve_file_changes)
        with Agent(config=case_config) as agent:
            try:
                await agent.prepare()
                started = time.monotonic()
                answer, error = await _run_task(agent, case.request)
                seconds = time.monotonic() - started
                model = await agent.prepare()
            finally:
                await asyncio.to_thread(_delete_records, agent)
        output = CaseOutput(directory, before, await asyncio.to_thread(_read_files, directory), answer)
        outcome = await asyncio.to_thread(_grade_output, case, output)
    return CaseResult(case.name, outcome, seconds, error or answer, model)


async def _run_task(agent: Agent, request: str) -> tuple[str, str]:
    """Return the answer and the error message, one of which is empty."""
    try:
        async with asyncio.timeout(TASK_TIMEOUT_SECONDS):
            return await agent.arun(request), ""
    except SetupError:
        raise
    except AgentError as error:
        return "", str(error)
    except TimeoutError:
        return "", f"Stopped after {TASK_TIMEOUT_SECONDS} seconds."


def _approve_file_changes(request: Request) -> bool:
    """Anything that reaches outside the temporary directory is an `act`: MCP tools, the web, unsandboxed commands."""
    return request.act is None


def _grade_output(case: Case, output: CaseOutput) -> Outcome:
    if case.check(output):
        return "solved"
    return "wrong" if output.changed_paths or output.answer else "unfinished"


def _write_inputs(case: Case, directory: Path) -> Files:
    for name, text in case.files.items():
        write_fixture(directory / name, text)
    return _read_files(directory)


def _read_files(directory: Path) -> Files:
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def _delete_records(agent: Agent) -> None:
    with Data() as data:
        data.undo_store.delete_tasks([receipt.id for receipt in agent.history()])
        data.delete_chat(agent.session.id)
