"""Run in a network namespace of its own: with Offline on, start the app and try everything that would go out.

Every address that can be set, and the proxy, lead to a trap on loopback. The outcome is printed as JSON.
"""

import asyncio
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

from desktop_agent import Agent, AgentError, ScriptedModel, call, config
from desktop_agent.api import mcp
from desktop_agent.models.cloud import providers
from desktop_agent.models.ollama import setup
from tests.support.desktop_session import wait_until
from tests.support.fake_ollama import FakeOllama, LoopbackServer, make_call_chunks, make_text_chunks

ADDRESSES = "HTTP_PROXY HTTPS_PROXY HF_ENDPOINT PIP_INDEX_URL E2B_API_URL NOVITA_API_URL DAYTONA_V2_API_URL"
KEYS = "OPENAI_API_KEY BRAVE_API_KEY E2B_API_KEY NOVITA_API_KEY DAYTONA_API_KEY FLY_API_TOKEN MODAL_TOKEN_ID"
RUN = call("execute_command", command="true")


def run_task(model=None, **keywords):
    with Agent(model=model, workspace=".", confirm=False, **keywords) as agent:
        return agent.run("Go on, at http://site.invalid/")


def get_tool_result(tool_call, **keywords):
    run_task(model := ScriptedModel(tool_call, "ok"), **keywords)
    return model.last_result


def start_the_window(ollama):
    with subprocess.Popen([sys.executable, "-m", "desktop_agent", "--workspace", "."]) as window:
        wait_until(lambda: any(path == "/api/show" for path, *_ in ollama.requests))
        window.send_signal(signal.SIGTERM)
    return window.returncode


def build_features():
    mcp.add(json.dumps({"mcpServers": {"far": {"url": "http://mcp.invalid/"}, "near": {"command": "true"}}}))
    far_server = providers.add_server("Far", "http://models.invalid")
    return {
        "a cloud model": lambda: run_task("gpt-4o", base_url="http://models.invalid"),
        "an added server": lambda: run_task("far/chat"),
        "a key test": lambda: providers.verify_provider(far_server),
        "Ollama's cloud, by name": lambda: run_task("big:120b-cloud"),
        "Ollama's cloud, disguised": lambda: run_task("plain:9b"),
        "Ollama's cloud, through its OpenAI route": lambda: run_task(
            "openai/big:cloud", base_url=os.environ["OLLAMA_HOST"]
        ),
        "Ollama on another computer": lambda: run_task("big:8b", base_url="ollama.invalid"),
        "downloading Ollama": lambda: asyncio.run(setup.install_ollama(print)),
        "a model from the library": lambda: asyncio.run(setup.set_up("new:1b", None, print)),
        "a model from Hugging Face": lambda: asyncio.run(setup.set_up("hf.co/owner/model", None, print)),
        "a search": lambda: get_tool_result(call("search_web", query="weather")),
        "a page": lambda: get_tool_result(call("fetch_url", url="http://site.invalid/")),
        "a download": lambda: get_tool_result(call("download_file", url="http://site.invalid/")),
        "an MCP server": lambda: asyncio.run(mcp.connect("far")).problem,
        "an MCP program": lambda: asyncio.run(mcp.connect("near")).problem,
        "packages": lambda: get_tool_result(RUN, packages={"pip": ["absent"]}, host_packages_ok=True),
        **{
            place: lambda place=place: get_tool_result(RUN, tools_run_on=place)
            for place in ("e2b", "novita", "daytona", "flyio", "modal")
        },
    }


def run_tour(ollama, trap):
    os.environ.update(
        dict.fromkeys([*ADDRESSES.split(), "FLY_API_HOSTNAME", "MODAL_SERVER_URL"], f"http://{trap.host}")
    )
    os.environ.update(dict.fromkeys([*KEYS.split(), "MODAL_TOKEN_SECRET"], "dummy"), OLLAMA_HOST=ollama.host)
    config.save_settings(offline=True)
    ollama.add("plain:9b", "9B", remote_host="https://cloud.invalid")
    ollama.replies = [make_call_chunks("execute_command", {"command": "echo hi > hi.txt"}), make_text_chunks("Done")]
    outcome = {"window": start_the_window(ollama), "errand": [run_task(), Path("hi.txt").read_text()], "refused": {}}
    for name, feature in build_features().items():
        try:
            outcome["refused"][name] = str(feature())
        except (AgentError, ValueError) as error:
            outcome["refused"][name] = str(error)
    forwarded = [path for path, body, _ in ollama.requests if path == "/api/pull" or "cloud" in str(body)]
    return outcome | {"sent": trap.requests + forwarded + ollama.chats[2:], "ollama": ollama.server_port}


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH14x", b"lo", 1))  # SIOCSIFFLAGS: bring loopback up
    with FakeOllama() as ollama, LoopbackServer() as trap, LoopbackServer() as control:
        outcome = run_tour(ollama, trap)
        # A connection from a child process, which the watcher must not miss.
        code = f"import socket; socket.create_connection(('127.0.0.1', {control.server_port})).close()"
        subprocess.run([sys.executable, "-c", code], check=True)
        print(json.dumps(outcome | {"control": control.server_port}))
