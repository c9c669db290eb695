"""A real Ollama with a real model, and the real command on a real X server."""

import os
import subprocess
import sys
import time

import pytest

import desktop_agent as da
from desktop_agent.api import Data
from desktop_agent.core.errors import ContextFullError
from desktop_agent.core.messages import Message, Prompt
from desktop_agent.models.ollama.client import OllamaModel
from tests.support.polling import wait_until
from tests.support.trees import read_texts

MODEL = "smol-tools:1.7b"
pytestmark = pytest.mark.timeout(600)


def test_task_streams_applies_and_is_undone(real_ollama, directory):
    with da.Agent(model=MODEL, workspace=directory) as agent:
        agent.run("Create a file called note.txt that says good morning")
        assert "good morning" in read_texts(directory)["note.txt"].lower() and agent.usage.output_tokens > 0
        events = list(agent.stream("Name three rivers of Europe."))
        assert sum(isinstance(event, da.TextEvent) for event in events) > 2
        agent.undo()
        assert read_texts(directory) == {}


def test_window_with_x11_keys_runs_task_and_refuses_deletion(real_ollama, x_server, directory):
    def focus_window(title):
        window_ids = wait_until(
            lambda: subprocess.run(["xdotool", "search", "--onlyvisible", "--name", title], capture_output=True).stdout
        )
        subprocess.run(["xdotool", "windowfocus", "--sync", window_ids.split()[0]], check=True)
        time.sleep(1)

    def get_last_entry():
        return sessions.get_transcript(sessions.all()[0].id)[-1]

    sessions = Data().sessions
    argv = [sys.executable, "-m", "desktop_agent", "--model", MODEL, "--workspace", directory]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as app:
        try:
            focus_window("Desktop Agent")
            subprocess.run(["xdotool", "type", "Create a file called hello.txt with today's date\r"], check=True)
            wait_until(lambda: (directory / "hello.txt").exists() and isinstance(get_last_entry(), da.FinalAnswerEvent))
            focus_window("Desktop Agent")
            subprocess.run(["xdotool", "type", "Delete hello.txt\r"], check=True)
            focus_window("Your approval")
            subprocess.run(["xdotool", "key", "Return"], check=True)
            wait_until(lambda: isinstance(get_last_entry(), da.StoppedEvent))
        finally:
            app.terminate()
        assert app.communicate(timeout=30)[1] == "" and app.returncode == 0
    assert get_last_entry().reason == "refused" and (directory / "hello.txt").exists()


async def test_ollama_returns_native_call_and_reports_context_overflow(real_ollama):
    @da.tool
    def get_weather(city: str) -> str:
        """Get the weather in a city."""

    model = OllamaModel(MODEL, os.environ["OLLAMA_HOST"], 1024, None)
    prompt = Prompt([Message("user", "What is the weather in Paris?")], [get_weather.schema], 100, temperature=0)
    (tool_call,) = (await model.reply(prompt, lambda *_: None)).calls
    assert (tool_call.name, tool_call.args) == ("get_weather", {"city": "Paris"})
    with pytest.raises(ContextFullError):
        await model.reply(Prompt([Message("user", "word " * 3000)]), lambda *_: None)
