import io
import json
import os
import re
import subprocess
import sys
import tarfile
import time
import uuid
from pathlib import Path

import pytest

import desktop_agent as da
from desktop_agent import ComputeError, ComputeToolPlace, DockerCompute, ResourceLimits, Task, Team, config
from desktop_agent.places import docker as engine
from desktop_agent.places.provider import OWNER_LABEL, Spec
from tests.support.execution_fixtures import IMAGE
from tests.support.packages import build_wheel
from tests.support.trees import ScriptedApprover, python, read_texts, shell, write_files


def list_containers(docker, home):
    """Those of this test's data folder."""
    owners = {marker.stem for marker in home.glob("machines/docker/*.owner")}
    matches = docker.containers(all=True, filters={"label": OWNER_LABEL})
    return [item["Id"] for item in matches if item["Labels"][OWNER_LABEL] in owners]


def container_exists(docker, container):
    return bool(docker.containers(all=True, filters={"id": container}))


@pytest.fixture
def derive(docker):
    """Make an image from the test image. It is removed afterwards, with all that was built on it."""
    roots = []

    def make(command="true", file=None):
        created = docker.create_container(IMAGE, ["sh", "-c", f"{command}; echo {uuid.uuid4()} > /unique"])["Id"]
        if file:
            with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
                archive.add(file, file.name)
            docker.put_archive(created, "/opt", buffer.getvalue())
        docker.start(created)
        docker.wait(created)
        roots.append(docker.commit(created, name := f"test-{uuid.uuid4().hex}")["Id"])
        docker.remove_container(created)
        return name

    make.built_on = lambda: [image["Id"] for image in docker.images() if image["ParentId"] in roots]
    yield make
    for image in [*make.built_on(), *roots]:
        docker.remove_image(image, force=True)


def test_container_is_confined_and_removed_with_agent(in_docker, docker, create_agent, home, directory, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-1")
    write_files(directory, {".desktop-agent/environment.yaml": "resources: {cpu: 1, memory_mb: 300}"})
    chat_agent = create_agent(
        shell("env; echo kept > ~/state; echo x > new"), "ok", shell("cat ~/state"), "ok", **in_docker
    )
    chat_agent.run("go")
    assert "PATH=" in chat_agent.model.last_result and "key-1" not in chat_agent.model.last_result
    (container,) = list_containers(docker, home)
    details = docker.inspect_container(container)
    assert details["Mounts"] == [] and (directory / "new").stat().st_uid == os.getuid()
    expected = {"NetworkMode": "none", "CapDrop": ["ALL"], "NanoCpus": 10**9, "Memory": 396 << 20, "PidsLimit": 260}
    assert expected.items() <= details["HostConfig"].items()
    chat_agent.run("again")
    assert chat_agent.model.last_result == "kept"
    chat_agent.close()
    assert not container_exists(docker, container) and not list(home.glob("machines/docker/*"))


def test_resource_limits_are_enforced(in_docker, results, directory):
    steps = [python("[0] * 10**9"), python("x = [open('/dev/null') for _ in range(99)]"), shell("yes > endless")]
    steps += [shell("for n in 1 2 3; do head -c 4000000 /dev/urandom > $n; done")]
    steps += [python("import subprocess\n[subprocess.Popen(['sleep', '9']) for _ in range(30)]"), shell("ls")]
    memory, files, endless, many, processes, left = results(*steps, limits=ResourceLimits.minimal(), **in_docker)
    assert "MemoryError" in memory and "Too many open files" in files and "BlockingIOError" in processes
    assert "too much" in endless and "too much" in many and left == "(no output)" and read_texts(directory) == {}


def test_timeout_or_stop_kills_processes_and_keeps_container(in_docker, docker, create_agent, home, directory):
    sleepers = "touch half; setsid sleep 300 & (sleep 300 &); echo up; sleep 300"
    chat_agent = create_agent(shell(sleepers, timeout=0.5), "ok", shell(sleepers), shell("ls"), "ok", **in_docker)
    chat_agent.run("go")
    assert "still running after 0.5 seconds" in chat_agent.model.last_result
    (container,) = list_containers(docker, home)
    for event in chat_agent.stream("go"):
        if getattr(event, "kind", "") == "output":
            chat_agent.stop()
    assert isinstance(event, da.StoppedEvent) and len(docker.top(container)["Processes"]) == 1
    chat_agent.run("go")
    assert (
        chat_agent.model.last_result == "(no output)"
        and list_containers(docker, home) == [container]
        and not read_texts(directory)
    )


def test_dead_container_is_reported_and_replaced(in_docker, docker, create_agent, home, directory):
    write_files(directory, {"a": "1"})
    chat_agent = create_agent(
        shell("rm a; echo up; sleep 300"), shell("cat a"), "ok", shell("cat a"), "ok", **in_docker
    )
    notices = []
    for event in chat_agent.stream("go"):
        if getattr(event, "kind", "") == "output" and "up" in event.content:
            docker.kill(*list_containers(docker, home))
        notices += [event.content] if isinstance(event, da.ToolResultEvent) else []
    assert "died or expired" in notices[0] and notices[1] == "1" and read_texts(directory) == {"a": "1"}
    docker.remove_container(*list_containers(docker, home), force=True)
    chat_agent.run("go")
    assert chat_agent.model.last_result.startswith("1\n(The sandbox had expired")


def test_command_after_tmp_is_emptied_succeeds(in_docker, results):
    notices = results(shell("find /tmp -mindepth 1 -delete; echo 1 > a"), python("open('a').read()"), **in_docker)
    assert notices == ["Created a.", "1\n"]


def test_exit_removes_containers_and_next_start_removes_orphans(in_docker, docker, create_agent, home, directory):
    code = f"""
import os
import re
import time
from pathlib import Path
from desktop_agent import *
model = ScriptedModel(call("execute_command", command="cat /etc/hostname"), "ok")
Agent(model=model, workspace={str(directory)!r}, **{in_docker}).run("go")
print(model.last_result, flush=True)
"""
    live_machine = create_agent(shell("true"), "ok", **in_docker)
    live_machine.run("go")
    (alive,) = list_containers(docker, home)
    left, crashed = (
        subprocess.run([sys.executable, "-c", code + terminal_event], capture_output=True, text=True).stdout.strip()
        for terminal_event in ("", "os.kill(os.getpid(), 9)")
    )
    assert left and not container_exists(docker, left) and container_exists(docker, crashed)
    create_agent(shell("true"), "ok", **in_docker).run("go")
    assert not container_exists(docker, crashed) and container_exists(docker, alive)


def test_packages_install_once_and_image_has_no_secret(docker, derive, create_agent, directory, tmp_path):
    write_files(
        directory, {".praisonai/environment.yaml": 'setup: echo "${#TOKEN} $(ls /workspace)" > /made', "private": ""}
    )
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/opt", "TOKEN": f"secret-{uuid.uuid4()}"}
    keywords = {"tools_run_on": "docker", "image": derive(file=build_wheel(tmp_path / "w")), "env": env}
    for installs in (True, False):
        with create_agent(
            shell("tinypkg; cat /made; echo $TOKEN"), "ok", packages={"pip": ["tinypkg"]}, **keywords
        ) as chat_agent:
            assert (da.StatusEvent("Installing tinypkg") in list(chat_agent.stream("go"))) == installs
            assert chat_agent.model.last_result.split() == ["installed", "43", env["TOKEN"]]
    (saved,) = derive.built_on()
    assert "secret-" not in json.dumps([docker.inspect_image(saved), docker.history(saved)])
    search = docker.create_container(
        saved, entrypoint=["grep"], command=["-r", env["TOKEN"], "/tmp", "/root", "/made"]
    )["Id"]
    docker.start(search)
    assert docker.wait(search)["StatusCode"] == 1
    docker.remove_container(search)


def test_failed_setup_is_reported_and_leaves_no_container(docker, derive, create_agent, directory, home):
    write_files(directory, {".desktop-agent/environment.yaml": "setup: [echo no such thing >&2; false]"})
    approver = ScriptedApprover(True)
    with pytest.raises(ComputeError, match="no such thing"):
        create_agent(shell("touch a"), "ok", tools_run_on="docker", image=derive(), confirm=approver).run("go")
    assert "no such thing" in approver.requests[0].commands[0]
    assert not list_containers(docker, home) and not derive.built_on() and not (directory / "a").exists()


def test_image_without_python_is_reported(docker, derive, create_agent, home):
    with pytest.raises(ComputeError, match="needs python3"):
        create_agent(shell("true"), "ok", tools_run_on="docker", image=derive("rm /usr/bin/python3")).run("go")
    assert not list_containers(docker, home)


def test_stopped_engine_ends_run_without_fallback(create_agent, directory):
    write_files(directory, {"a": "1"})
    with pytest.raises(ComputeError, match=r"Docker is not running at unix://.*no-docker\.sock"):
        create_agent(
            da.call("run_script", code="try:\n  run('rm a')\nexcept Exception:\n  delete('a')"),
            "ok",
            tools_run_on="docker",
        ).run("go")
    assert read_texts(directory) == {"a": "1"}


def test_offline_prevents_pull(in_docker, create_agent):
    config.save_settings(offline=True)
    with pytest.raises(ComputeError, match="Offline is on"):
        create_agent(shell("true"), "ok", tools_run_on="docker", image="127.0.0.1:9/absent").run("go")


@pytest.fixture
def registry(docker):
    """It runs in the engine's own network, whose loopback is where a pull looks."""
    code = Path(__file__).with_name("registry.py").read_text()
    options = docker.create_host_config(network_mode="host")
    created = docker.create_container(IMAGE, ["python3", "-c", code], host_config=options)["Id"]
    docker.start(created)
    while not (port := docker.logs(created, stderr=False).decode().strip()):
        assert container_exists(docker, created) and docker.inspect_container(created)["State"]["Running"]
        time.sleep(0.1)
    yield f"127.0.0.1:{port}"
    docker.remove_container(created, force=True)
    for image in docker.images(f"127.0.0.1:{port}/tiny"):
        docker.remove_image(image["Id"], force=True)


def test_pull_reports_progress_and_failure(registry, create_agent, home, docker):
    *events, terminal_event = create_agent(shell("true"), tools_run_on="docker", image=f"{registry}/tiny").stream("go")
    assert any(re.fullmatch(r"Downloading .*/tiny: .+ of 2.*MB", getattr(event, "content", "")) for event in events)
    assert "needs sh and python3" in terminal_event.message and not list_containers(docker, home)
    with pytest.raises(ComputeError, match="absent could not be downloaded"):
        create_agent(shell("true"), tools_run_on="docker", image=f"{registry}/absent").run("go")


@pytest.mark.filterwarnings("ignore:docker-credential-absent not installed")
def test_pull_with_missing_credential_helper_is_anonymous(registry, create_agent, tmp_path, monkeypatch, docker):
    write_files(tmp_path, {"docker-config/config.json": json.dumps({"credsStore": "absent"})})
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker-config"))
    with pytest.raises(ComputeError, match="needs sh and python3"):
        create_agent(shell("true"), tools_run_on="docker", image=f"{registry}/tiny").run("go")
    assert docker.images(f"{registry}/tiny")


def test_exec_exit_code_not_yet_recorded_is_awaited(docker, monkeypatch):
    provider = engine.DockerCompute(IMAGE)
    machine = provider.create(Spec("exit-code-test"))
    try:
        pending_states = [{"Running": True, "ExitCode": None}]
        inspect_exec = provider._api.exec_inspect
        monkeypatch.setattr(
            provider._api, "exec_inspect", lambda name: pending_states.pop() if pending_states else inspect_exec(name)
        )
        assert machine.run(["sh", "-c", "exit 7"], 10, print) == (7, "")
    finally:
        provider.delete(machine.id)
        provider.close()


def test_engine_addresses_are_ordered_and_configured_one_is_exclusive(monkeypatch, tmp_path):
    """This only lists paths. Nothing connects to them."""
    assert engine.list_engine_addresses() == [os.environ["DOCKER_HOST"]]
    monkeypatch.setenv("DOCKER_HOST", "ssh://far.invalid")
    assert DockerCompute().is_remote and not DockerCompute().can_list_hosts
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setattr(engine, "_SYSTEM_SOCKETS", ())
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "run"))
    names = ["run/docker.sock", "user/.docker/desktop/docker.sock", "run/podman/podman.sock"]
    write_files(tmp_path, dict.fromkeys(names, ""))
    assert engine.list_engine_addresses() == [f"unix://{tmp_path / name}" for name in names]


def test_team_shares_one_container_and_removes_it(docker, create_agent, home):
    first = create_agent(shell("echo seven > /tmp/n"), "ok")
    second = create_agent(shell("cat /tmp/n"), "ok")
    with Team([first], [Task("1"), Task("2", agent=second)], tools_run_on=DockerCompute(IMAGE)) as team:
        team.run()
        first.close()
        (container,) = list_containers(docker, home)
    assert second.model.last_result == "seven" and not container_exists(docker, container)


async def test_place_runs_template_without_agent(docker, caplog):
    with ComputeToolPlace(DockerCompute(IMAGE), {"greet": "echo hello-{{who}}; pwd"}) as place:
        assert await place.run_tool("greet", {"who": "$(id)"}, None) == "hello-$(id)\n/workspace"
        assert [await place.run_tool("other", {}, lambda: 7) for _ in range(2)] == [7, 7]
    assert caplog.text.count("set_command") == 1
