import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from desktop_agent import SetupError, call, config
from tests.conftest import unavailable
from tests.support import fake_ollama
from tests.support.fake_ollama import LoopbackServer
from tests.support.trees import write_files

ROOT = str(Path(__file__).parents[2])


@pytest.mark.timeout(300)
def test_offline_processes_connect_only_to_local_model(directory, tmp_path):
    if not shutil.which("strace") or subprocess.run(["unshare", "-Urn", "true"]).returncode:
        unavailable("install strace, and allow user namespaces")
    watch = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        tmp_path / "calls",
    ]
    line = ["unshare", "-Urn", *watch, sys.executable, "-m", "tests.support.offline_tour"]
    outcome = json.loads(subprocess.check_output(line, cwd=directory, env=os.environ | {"PYTHONPATH": ROOT}))
    assert (outcome["window"], outcome["errand"], outcome["sent"]) == (0, ["Done", "hi\n"], [])
    assert {name: message for name, message in outcome["refused"].items() if "Offline is on" not in message} == {}
    addresses = re.findall(
        r"AF_INET6?, sin6?_port=htons\((\d+)\), [^\"]*\"([^\"]+)\"", (tmp_path / "calls").read_text()
    )
    assert set(addresses) == {(str(outcome[name]), "127.0.0.1") for name in ("ollama", "control")}


@pytest.mark.parametrize("place", ["local", "host"])
def test_offline_revokes_network_from_commands(create_agent, place):
    with LoopbackServer() as server:
        code = f"import urllib.request as r; r.build_opener(r.ProxyHandler({{}})).open('http://{server.host}')"
        fetch = call("execute_code", code=code)
        agent = create_agent(fetch, "ok", fetch, "ok", network="unrestricted", tools_run_on=place)
        agent.run("go")
        assert len(server.requests) == 1
        config.save_settings(offline=True)
        agent.run("again")
        assert len(server.requests) == 1


@pytest.mark.parametrize("model", ["gpt-4o", "plain:9b"])
def test_offline_applies_to_running_chat(remote_providers, ollama, chat, model):
    ollama.add("plain:9b", "9B", remote_host="https://cloud.invalid")
    ollama.replies = [fake_ollama.make_text_chunks("ok")]
    agent = chat(model)
    agent.run("hi")
    config.save_settings(offline=True)
    with pytest.raises(SetupError, match="Offline is on") as error:
        agent.run("again")
    assert len(remote_providers.chats + ollama.chats) == 1 and error.value.missing == "online"


def test_litellm_offline_connects_only_to_local_server(cloud, directory):
    config.save_settings(offline=True)
    write_files(directory, {".env": "SOMETHING=else"})
    code = (
        "import os, sys; from tests.support.connections import record_connections; from desktop_agent import Agent\n"
        "before = dict(os.environ); agent = Agent(model='gpt-4o', base_url=sys.argv[1], workspace='.', tools=[])\n"
        "with record_connections() as attempts:\n"
        "    print('litellm' in sys.modules, agent.run('hi'), attempts, os.environ == before)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, cloud.url],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": ROOT},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("False ok [] True\n", "")
