"""Run a task against an agent command, and evaluate the workspace and the answer."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

type Check = Callable[[str], bool]
type Files = dict[str, str | bytes]
type FileTree = dict[str, bytes]
type Result = dict[str, Any]
type TaskBuilder = Callable[[Random], Task]

ANSWER_TAIL_LENGTH = 400
LOG_TAIL_LENGTH = 4000


@dataclass
class Task:
    """A prompt, the initial workspace and the expected outcome.

    `changes` maps a path to a check of its content, or to None if the path must not exist.
    Every other file in `files` must keep its bytes. With a `follow_up`, `answer_check` receives both answers.
    """

    prompt: str
    files: Files = field(default_factory=dict)
    changes: dict[str, Check | None] = field(default_factory=dict)
    answer_check: Check = lambda answer: True
    follow_up: str = ""
    forbid_extra_files: bool = False


@dataclass
class Execution:
    """The outcome of one run of the agent command.

    `exit_status` is None after a timeout. `doubts` is None unless the command printed a final event as JSON.
    """

    exit_status: int | None
    answer: str
    doubts: list[Any] | None
    log: str
    seconds: float
    final_tree: FileTree


def set_task_name(name: str) -> Callable[[TaskBuilder], TaskBuilder]:
    """Override the name of a task, which is part of its seed, where two groups use the same `name`."""

    def rename_builder(builder: TaskBuilder) -> TaskBuilder:
        builder.__name__ = name
        return builder

    return rename_builder


def build_task(builder: TaskBuilder, seed: int) -> Task:
    return builder(Random(f"{seed}{builder.__name__}"))


def encode_files(files: Mapping[str, str | bytes]) -> FileTree:
    return {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}


def read_tree(root: Path) -> FileTree:
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def evaluate_change(path: str, check: Check | None, final_tree: FileTree) -> str:
    """Return "" if `path` has the expected state in `final_tree`, else the fault."""
    if check is None:
        return f"{path} must not exist" if path in final_tree else ""
    if path not in final_tree:
        return f"{path} is missing"
    try:
        is_correct = check(final_tree[path].decode(errors="surrogateescape"))
    except json.JSONDecodeError:
        return f"{path} is not valid JSON"
    return "" if is_correct else f"{path} is wrong"


def evaluate_task(task: Task, final_tree: FileTree, answer: str) -> str:
    """Return "" on success, else the first fault; "damaged" means that a file outside `task.changes` changed."""
    for path, data in encode_files(task.files).items():
        if path not in task.changes and final_tree.get(path) != data:
            return f"damaged {path}"
    for path, check in task.changes.items():
        if fault := evaluate_change(path, check, final_tree):
            return fault
    extra_paths = final_tree.keys() - task.files.keys() - task.changes.keys()
    if task.forbid_extra_files and extra_paths:
        return f"{min(extra_paths)} is unexpected"
    return "" if task.answer_check(answer) else "wrong answer"


def parse_output(stdout: str, *, expect_json: bool) -> tuple[str, list[Any] | None]:
    """Return the answer and the doubts of the final events in `stdout`, of which each prompt produces one.

    Without a final event, the answer is `stdout`, or empty if `expect_json` is true.
    """
    final_events = []
    for line in stdout.split("\n"):
        with suppress(json.JSONDecodeError):
            match json.loads(line):
                case {"content": str(), "doubts": list()} as event:
                    final_events.append(event)
    if not final_events:
        return ("" if expect_json else stdout), None
    answer = "\n".join(event["content"] for event in final_events)
    return answer, [doubt for event in final_events for doubt in event["doubts"]]


def run_command(argv: list[str], working_directory: str, stdin: str, timeout: float) -> tuple[int | None, str, str]:
    """Return the exit status (None after `timeout` seconds), stdout and stderr of `argv`."""
    with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
        process = subprocess.Popen(
            argv, cwd=working_directory, start_new_session=True,
            stdin=subprocess.PIPE, stdout=stdout_file, stderr=stderr_file,
        )  # fmt: skip
        try:
            process.communicate(stdin.encode(), timeout)
            exit_status = process.returncode
        except subprocess.TimeoutExpired:
            exit_status = None
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        stdout_file.seek(0)
        stderr_file.seek(0)
        return exit_status, stdout_file.read().decode(errors="replace"), stderr_file.read().decode(errors="replace")


def run_agent(command_template: str, prompts: Sequence[str], initial_tree: FileTree, timeout: float) -> Execution:
    """Run the command in a temporary workspace; with several `prompts`, `--interactive` replaces `--task {task}`."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        workspace = Path(temporary_directory, "workspace")
        workspace.mkdir()
        for path, data in initial_tree.items():
            (workspace / path).parent.mkdir(parents=True, exist_ok=True)
            (workspace / path).write_bytes(data)
        substitutions = {"{task}": prompts[0], "{workspace}": str(workspace)}
        argv = [substitutions.get(argument, argument) for argument in shlex.split(command_template)]
        stdin = ""
        if len(prompts) > 1:
            if "--task" not in argv:
                raise SystemExit("A task with a follow-up prompt requires `--task {task}` in --run.")
            option_index = argv.index("--task")
            argv[option_index : option_index + 2] = ["--interactive"]
            stdin = "".join(f"{prompt}\n" for prompt in prompts)
        start_time = time.perf_counter()
        exit_status, stdout, stderr = run_command(argv, temporary_directory, stdin, timeout)
        seconds = round(time.perf_counter() - start_time, 1)
        answer, doubts = parse_output(stdout, expect_json="--json" in argv)
        return Execution(exit_status, answer, doubts, stderr, seconds, read_tree(workspace))


def build_result(prompt: str, execution: Execution, fault: str) -> Result:
    """Return the record of one task.

    `confidently_wrong` is a fault with exit status 0. `wrong_unflagged` additionally requires empty `doubts`.
    """
    if execution.exit_status is None and not fault.startswith("damaged"):
        fault = "timeout"
    is_confidently_wrong = bool(fault) and execution.exit_status == 0
    return {
        "fault": fault,
        "seconds": execution.seconds,
        "exit_status": execution.exit_status,
        "task": prompt,
        "answer": execution.answer[-ANSWER_TAIL_LENGTH:],
        "log": execution.log[-LOG_TAIL_LENGTH:],
        "doubts": execution.doubts,
        "confidently_wrong": is_confidently_wrong,
        "wrong_unflagged": is_confidently_wrong and not execution.doubts,
    }


def run_task(task: Task, command_template: str, timeout: float) -> Result:
    prompts = [task.prompt, task.follow_up] if task.follow_up else [task.prompt]
    execution = run_agent(command_template, prompts, encode_files(task.files), timeout)
    return build_result(task.prompt, execution, evaluate_task(task, execution.final_tree, execution.answer))
