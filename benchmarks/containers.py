"""What Docker costs: a warm step, a second start with packages, and one edit among 10,000 files.

Usage: containers.py [IMAGE], with DOCKER_HOST set and the `docker` command installed. It needs no network.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from desktop_agent import Agent, ComputeToolPlace, DockerCompute, ScriptedModel, call
from desktop_agent.config import get_data_directory
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.packages import build_wheel

IMAGE = sys.argv[1] if len(sys.argv) > 1 else "sandbox-test"
ROUNDS = int(os.environ.get("ROUNDS", 40))
COMMAND = "cat note.txt"


def run_docker(*arguments: object) -> str:
    return subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True, check=True).stdout.strip()


def create_workspace(directory: Path, file_count: int = 1) -> Path:
    directory.mkdir()
    (directory / "note.txt").write_text("hello")
    for number in range(file_count - 1):
        (directory / str(number // 1000)).mkdir(exist_ok=True)
        (directory / str(number // 1000) / f"{number}.txt").write_text(str(number))
    return directory


def measure_warm_step(directory: Path) -> None:
    """The session and `docker exec`, alternately, in the same container."""

    async def measure_medians(session: ExecutionSession) -> tuple[float, float]:
        container = (await session.run_command("cat /etc/hostname")).stdout.strip()
        durations = []
        baseline = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            assert (await session.run_command(COMMAND)).stdout == "hello"
            middle = time.perf_counter()
            assert run_docker("exec", "-w", "/workspace", container, "sh", "-c", COMMAND) == "hello"
            durations.append(middle - start)
            baseline.append(time.perf_counter() - middle)
        return statistics.median(durations), statistics.median(baseline)

    with ComputeToolPlace(DockerCompute(IMAGE)) as place:
        durations, baseline = asyncio.run(
            measure_medians(
                ExecutionSession(place, Draft(PathPolicy(directory), BlobStore(get_data_directory())), Environment)
            )
        )
    print(
        f"warm step: {durations * 1000:.0f} ms, {durations / baseline:.2f} times docker exec ({baseline * 1000:.0f} ms)"
    )


def measure_task(agent: Agent) -> tuple[float, int]:
    """Return the seconds and the number of installations."""
    start = time.perf_counter()
    events = list(agent.stream("go"))
    assert getattr(events[-1], "content", "") == "ok", events[-1]
    return time.perf_counter() - start, sum(getattr(event, "content", "").startswith("Installing") for event in events)


def measure_second_start(directory: Path, package: Path) -> None:
    initial_images = set(run_docker("images", "-q").split())
    container_id = run_docker("create", IMAGE)
    run_docker("cp", package, f"{container_id}:/opt")
    run_docker("commit", container_id, image := f"benchmark-{uuid.uuid4().hex}")
    run_docker("rm", container_id)
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/opt"}
    try:
        for name in ("first", "second"):
            model = ScriptedModel(call("execute_command", command="tinypkg"), "ok")
            keywords = {"tools_run_on": "docker", "image": image, "packages": {"pip": ["tinypkg"]}, "env": env}
            with Agent(model=model, workspace=directory, **keywords) as agent:
                seconds, installations = measure_task(agent)
            assert model.last_result == "installed"
            print(f"{name} start with a package: {seconds:.2f} s, {installations} installations")
    finally:
        base = run_docker("inspect", "-f", "{{.Id}}", image)
        new_images = set(run_docker("images", "-q").split()) - initial_images
        run_docker(
            "rmi",
            *(image_id for image_id in new_images if run_docker("inspect", "-f", "{{.Parent}}", image_id) == base),
            image,
        )


def measure_single_edit(directory: Path) -> None:
    model = ScriptedModel(*[call("execute_command", command=COMMAND), "ok"] * 2)
    with Agent(model=model, workspace=directory, tools_run_on="docker", image=IMAGE) as agent:
        traffic = agent.tool_place.traffic
        for name in ("first task", "after one edit"):
            initial_files_sent = traffic.files_sent
            (seconds, _) = measure_task(agent)
            print(f"10,000 files, {name}: {traffic.files_sent - initial_files_sent} sent, {seconds:.2f} s")
            (directory / "note.txt").write_text("edited")
    assert model.last_result == "edited"


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    os.environ["DESKTOP_AGENT_HOME"] = str(root / "data")
    measure_warm_step(small_workspace := create_workspace(root / "tiny"))
    measure_second_start(small_workspace, build_wheel(root / "wheels"))
    measure_single_edit(create_workspace(root / "many", 10_000))
