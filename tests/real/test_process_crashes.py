"""Kill the app, a real Ollama and a real Docker after seeded delays. Only processes of these tests are killed."""

import asyncio
import contextlib
import gc
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from docker import APIClient

import desktop_agent as da
from desktop_agent.api import Data
from desktop_agent.models import urls
from desktop_agent.models.ollama import server
from desktop_agent.places.provider import OWNER_LABEL
from tests.conftest import unavailable
from tests.support.execution_fixtures import IMAGE, docker, in_docker  # noqa: F401
from tests.support.polling import wait_until
from tests.support.trees import read_texts, shell, write_files

pytestmark = pytest.mark.timeout(600)
LOCAL_MODEL_HOME = Path(os.environ.get("LOCAL_MODEL_HOME") or Path.home() / ".cache/local-model")
AGENT_OPTIONS = {"model": "smol-tools:1.7b", "tools": [], "context_size": 512}
REQUEST = "Count from 1 to 5. Give only the digits."
INITIAL_FILES = {"a.txt": "A", "b.txt": "B"}
FINAL_FILES = {"kept/a.txt": "A", "b.txt": "B+", "c.txt": "C"}
COMMANDS = ["mkdir kept; sleep 0.1; mv a.txt kept", "printf + >> b.txt; sleep 0.1", "printf C > c.txt"]


def generate_delays(count, seconds, seed):
    """Return one random delay from each of `count` equal intervals of `seconds`."""
    generator = random.Random(seed)
    return [(interval + generator.random()) * seconds / count for interval in range(count)]


def find_test_processes(command_substring=""):
    """Return this test's running descendants whose command line contains `command_substring`."""
    home = os.environ["DESKTOP_AGENT_HOME"]
    processes = psutil.process_iter(["environ", "cmdline"], ad_value=None)
    matching = (process for process in processes if (process.info["environ"] or {}).get("DESKTOP_AGENT_HOME") == home)
    return [process for process in matching if command_substring in " ".join((process.info["cmdline"] or ())[:3])]


@contextlib.contextmanager
def run_app_then_kill(code):
    """Run `code` in a new process, yield once it has imported the app, and kill it on exit."""
    prelude = "from desktop_agent import *\nfrom desktop_agent.models import urls\n"
    prelude += "urls.DEFAULT_URL = 'http://127.0.0.1:9'\nprint(flush=True)\n"
    with subprocess.Popen([sys.executable, "-c", f"{prelude}{code}\ninput()"], stdin=-1, stdout=-1, text=True) as app:
        try:
            app.stdout.readline()
            yield app
        finally:
            app.kill()


@pytest.fixture
def private_ollama(tmp_path, monkeypatch):
    """Make the app start its own Ollama server, with symbolic links to the model files."""
    if not (LOCAL_MODEL_HOME / "env/bin/ollama").exists():
        unavailable("run scripts/local-model ci")
    shutil.copytree(LOCAL_MODEL_HOME / "models/manifests", tmp_path / "models/manifests")
    shutil.copytree(LOCAL_MODEL_HOME / "models/blobs", tmp_path / "models/blobs", copy_function=os.symlink)
    monkeypatch.setenv("PATH", f"{LOCAL_MODEL_HOME / 'env/bin'}{os.pathsep}{os.environ['PATH']}")
    for name, value in {"MODELS": str(tmp_path / "models"), "NO_CLOUD": "1", "NOPRUNE": "1"}.items():
        monkeypatch.setenv(f"OLLAMA_{name}", value)
    monkeypatch.delenv("OLLAMA_HOST")
    monkeypatch.setattr(urls, "DEFAULT_URL", "http://127.0.0.1:9")
    yield
    server.stop_server()
    wait_until(lambda: not find_test_processes("ollama"), 30)


def find_runners():
    return [process for process in find_test_processes("ollama runner") if "--model" in process.info["cmdline"]]


def stream_with_kill(agent, kill_targets, after_first_token, delay):
    """Return a task's events. The process from `kill_targets` is killed during model load or after the first token."""

    def kill_target():
        wait_until(first_token_received.is_set if after_first_token else find_runners)
        time.sleep(delay)
        (target,) = kill_targets()
        target.kill()

    first_token_received = threading.Event()
    events = []
    with ThreadPoolExecutor(1) as executor:
        kill_future = executor.submit(kill_target)
        for event in agent.stream(REQUEST):
            events.append(event)
            if isinstance(event, da.TextEvent | da.ErrorEvent):
                first_token_received.set()
        kill_future.result()
    return events


@pytest.mark.xdist_group("ollama")
def test_managed_ollama_killed_restarts_and_task_completes(private_ollama, create_agent):
    agent = create_agent(**AGENT_OPTIONS)
    kill_targets = [(find_runners, False), (lambda: find_test_processes("ollama serve"), True)]
    for (target, after_first_token), delay in zip(
        kill_targets, reversed(generate_delays(2, 0.15, seed=1)), strict=True
    ):
        *_, final_event = stream_with_kill(agent, target, after_first_token, delay)
        assert isinstance(final_event, da.FinalAnswerEvent), final_event
    asyncio.run(agent.warm())
    wait_until(lambda: len(find_runners()) == 1, 30)  # the killed server's runner has exited
    assert Data().export_chat(agent.session.id).count(REQUEST) == 1 + len(kill_targets)  # with the title


@pytest.mark.xdist_group("ollama")
def test_external_ollama_killed_reports_url(private_ollama, create_agent, monkeypatch):
    url = server.find_server(None).url
    monkeypatch.setenv("OLLAMA_HOST", url)
    agent = create_agent(**AGENT_OPTIONS)
    *_, final_event = stream_with_kill(
        agent, lambda: find_test_processes("ollama serve"), False, *generate_delays(1, 0.2, seed=2)
    )
    assert isinstance(final_event, da.ErrorEvent) and f"does not answer at {url}. Start it" in final_event.message
    assert Data().sessions.get_transcript(agent.session.id)[0].content == REQUEST


@pytest.mark.xdist_group("ollama")
def test_app_killed_terminates_managed_ollama(private_ollama, directory):
    for find_started_process, delay in zip(
        (lambda: find_test_processes("ollama serve"), find_runners), generate_delays(2, 0.3, seed=3), strict=True
    ):
        with run_app_then_kill(f"Agent(workspace={str(directory)!r}, **{AGENT_OPTIONS}).run({REQUEST!r})"):
            wait_until(find_started_process)
            time.sleep(delay)
        wait_until(lambda: not find_test_processes(), 30)
    assert [session.title for session in Data().sessions.all()] == [REQUEST] * 2


def list_container_ids(client, home):
    owners = {marker.stem for marker in home.glob("machines/docker/*.owner")}
    containers = client.containers(filters={"label": OWNER_LABEL})
    return [container["Id"] for container in containers if container["Labels"][OWNER_LABEL] in owners]


@pytest.mark.parametrize("location", ["local", "docker"])
def test_app_killed_terminates_commands_and_keeps_draft(location, request, create_agent, directory, home):
    keywords = request.getfixturevalue("in_docker") if location == "docker" else {}
    if not create_agent(**keywords).sandbox():
        unavailable("no sandbox can start here")
    write_files(directory, INITIAL_FILES)
    sleep_argv = ["sleep", f"300.{os.getpid()}"]
    code = f"""
model = ScriptedModel(*(call("execute_command", command=line) for line in {[*COMMANDS, " ".join(sleep_argv)]}))
Agent(model=model, workspace={str(directory)!r}, confirm=False, **{keywords}).run("Tidy up")"""

    def find_sleep_processes():
        return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == sleep_argv]

    for delay in [*generate_delays(4, 1 if keywords else 0.5, seed=4), None]:
        with run_app_then_kill(code):
            time.sleep(delay) if delay else wait_until(find_sleep_processes)
        wait_until(lambda: not find_test_processes() and not find_sleep_processes(), 30)
        assert read_texts(directory) == INITIAL_FILES
    if keywords:
        wait_until(lambda: not list_container_ids(request.getfixturevalue("docker"), home), 30)
    with create_agent(shell("true"), "ok", **keywords) as next_agent:
        next_agent.run("Look")
        asyncio.run(next_agent.keep_draft(next_agent.history()[0].id))
    assert read_texts(directory) == FINAL_FILES and not list(home.glob("machines/docker/*"))


class RetryingModel(da.ScriptedModel):
    """Repeats a command whose container died, and delays the last command until the `fault` timer has run."""

    def __init__(self, fault):
        super().__init__(*map(shell, COMMANDS), "Done.")
        self.fault = fault
        self.last_reply = None

    async def reply(self, prompt, on_chunk):
        if "died or expired" in prompt.messages[-1].content:
            self.replies.insert(0, shell(self.last_reply.args["command"]))
        if len(self.replies) == 2:
            self.fault.join()
        self.last_reply = self.replies[0]
        return await super().reply(prompt, on_chunk)


def start_timer(seconds, function):
    (timer := threading.Timer(seconds, function)).start()
    return timer


def test_container_killed_task_completes_in_new_container(in_docker, docker, create_agent, directory, home):  # noqa: F811
    def kill():
        killed_ids.append(wait_until(lambda: list_container_ids(docker, home))[0])
        docker.kill(killed_ids[-1])

    killed_ids = []
    for delay in generate_delays(3, 0.9, seed=5):
        write_files(directory, INITIAL_FILES)
        with create_agent(model=RetryingModel(start_timer(delay, kill)), **in_docker) as agent:
            try:
                agent.run("Tidy up")
            except da.ComputeError as error:  # the container was killed during startup
                assert "try again" in str(error).lower() and read_texts(directory) == INITIAL_FILES
            else:
                assert read_texts(directory) == FINAL_FILES
                agent.undo()
    assert len(killed_ids) == 3 and not docker.containers(all=True, filters={"id": killed_ids})


class Engine:
    """A second Docker engine in a PID namespace, whose processes the kernel kills when stdin closes."""

    SUDO = () if os.geteuid() == 0 else ("sudo", "-n")
    START = 'mount -t tmpfs none /run; dockerd -H "$1" --data-root "$2" --iptables=false --bridge=none & read -r _'

    def __init__(self, root):
        self.host = f"unix://{root}/sock"
        self.data = f"{root}/data"

    def start(self):
        argv = [*self.SUDO, "unshare", "-nmpf", "--mount-proc", "sh", "-c", self.START, "-", self.host, self.data]
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        wait_until(
            lambda: subprocess.run(["docker", "-H", self.host, "version"], capture_output=True).returncode == 0, 60
        )

    def kill(self):
        self.process.stdin.close()
        self.process.wait()


@pytest.fixture
def engine(docker, monkeypatch):  # noqa: F811
    docker_engine = Engine(root := tempfile.mkdtemp())  # a socket's path must be short
    try:
        docker_engine.start()
        with APIClient(docker_engine.host) as client:
            list(client.load_image(docker.get_image(IMAGE)))
        monkeypatch.setenv("DOCKER_HOST", docker_engine.host)
        yield docker_engine
    finally:
        docker_engine.kill()
        subprocess.run([*docker_engine.SUDO, "rm", "-rf", root], check=True)


@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")  # Docker's SDK leaks those that cannot connect
def test_docker_engine_killed_reports_error_and_removes_containers_after_restart(
    engine, create_agent, directory, caplog
):
    caplog.set_level("ERROR", "desktop_agent")  # or logged errors would keep those sockets until a later test
    write_files(directory, INITIAL_FILES)
    for delay in generate_delays(2, 0.9, seed=6):
        with create_agent(
            model=RetryingModel(start_timer(delay, engine.kill)), tools_run_on="docker", image=IMAGE
        ) as agent:
            with pytest.raises(da.ComputeError, match="Start it, then try again"):
                agent.run("Tidy up")
            assert read_texts(directory) == INITIAL_FILES
            agent.config.model.fault.join()
            engine.start()
    with create_agent(*map(shell, COMMANDS), "Done.", tools_run_on="docker", image=IMAGE) as agent:
        agent.run("Tidy up")
    with APIClient(engine.host) as client:
        assert read_texts(directory) == FINAL_FILES and client.containers(all=True) == []
    gc.collect()
