"""The real Ollama program as the app's private server: interruptions and stalls."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from desktop_agent.core.messages import Message, Prompt
from desktop_agent.models import urls
from desktop_agent.models.ollama import server, stalls
from desktop_agent.models.ollama.client import OllamaModel
from tests.conftest import unavailable

LOCAL_MODEL_HOME = Path(os.environ.get("LOCAL_MODEL_HOME") or Path.home() / ".cache/local-model")
MODEL = "single-thread:135m"
pytestmark = [pytest.mark.timeout(300), pytest.mark.xdist_group("ollama")]


@pytest.fixture
def private_server(home, monkeypatch):
    source = LOCAL_MODEL_HOME / "models"
    if not (source / "manifests/registry.ollama.ai/library/smol/135m").exists():
        unavailable("run scripts/local-model ci")
    shutil.copytree(source / "manifests", home / "ollama/models/manifests")
    shutil.copytree(source / "blobs", home / "ollama/models/blobs", copy_function=os.symlink)
    (home / "runtime/bin").mkdir(parents=True)
    (home / "runtime/bin/ollama").symlink_to(LOCAL_MODEL_HOME / "env/bin/ollama")
    monkeypatch.delenv("OLLAMA_HOST")
    monkeypatch.setenv("OLLAMA_NOPRUNE", "1")
    monkeypatch.setattr(urls, "DEFAULT_URL", "http://127.0.0.1:9")
    started = server.find_server(None)
    request = {"model": MODEL, "from": "smol:135m", "parameters": {"num_thread": 1}, "stream": False}
    httpx.post(f"{started.url}/api/create", json=request, timeout=60, trust_env=False).raise_for_status()
    yield started
    server.stop_server()


@pytest.fixture
def short_idle_timeout(monkeypatch):
    monkeypatch.setattr(stalls, "POLL_INTERVAL_SECONDS", 0.3)
    monkeypatch.setattr(stalls, "IDLE_TIMEOUT_SECONDS", 1.5)


async def get_reply(model, text="Hi"):
    reply = await model.reply(Prompt([Message("user", text)], max_tokens=2, temperature=0), lambda *_: None)
    return reply.text


def get_runner():
    (runner,) = [child for child in psutil.Process().children(recursive=True) if "runner" in child.cmdline()]
    return runner


def test_model_answers_after_each_interruption(private_server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", private_server.url)
    script = Path(__file__).parents[2] / "benchmarks/interruptions.py"
    result = subprocess.run([sys.executable, script, "--count", "8", "--model", MODEL], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "{'stop': 2, 'retry': 2, 'kill': 2, 'disconnect': 2}" in result.stdout


@pytest.mark.parametrize("is_managed", [True, False])
async def test_frozen_runner_is_replaced(private_server, short_idle_timeout, is_managed):
    model = OllamaModel(MODEL, None if is_managed else private_server.url, None, None)
    expected = await get_reply(model)
    runner = get_runner()
    runner.suspend()
    async with asyncio.timeout(60):
        assert await get_reply(model) == expected
    assert get_runner() != runner
    assert (server.find_server(None) != private_server) == is_managed


async def test_slow_prompt_is_not_a_stall(private_server, short_idle_timeout):
    model = OllamaModel(MODEL, None, None, None)
    await get_reply(model)
    runner = get_runner()
    assert await get_reply(model, " ".join(map(str, range(200))))
    assert get_runner() == runner
