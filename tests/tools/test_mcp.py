import asyncio
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent import Decision, call, config
from desktop_agent.api import mcp
from desktop_agent.core.errors import RunStopped, SetupError
from desktop_agent.tools import mcp as mcp_tools
from desktop_agent.tools.mcp import connection, entries, secrets, server_store
from tests.conftest import unavailable
from tests.support.fake_ollama import LoopbackServer
from tests.tools.conftest import QueuedApprover, get_notices, get_tool_results

TIME_SERVER = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
FAULTY_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("faulty_server.py"))]}
SILENT_SERVER = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
NOON_ARGUMENTS = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}


def add(**servers):
    return mcp.add(json.dumps({"mcpServers": servers}))


def status(name):
    return next(item for item in mcp.statuses() if item.name == name)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met before the timeout"
        time.sleep(0.02)


def add_cached_server(name, entry, **tools):
    """Save a server as if it had once listed these tools."""
    add(**{name: entry})
    nothing = {"type": "object", "properties": {}, "required": []}
    server_store.save_tool_specs(
        status(name).server, [server_store.ToolSpec(tool, about, nothing) for tool, about in tools.items()]
    )


def get_offered_tools(chat_agent):
    return [tool["function"]["name"] for tool in chat_agent.model.prompts[-1].tools]


@pytest.fixture(autouse=True)
def long_first_wait(monkeypatch):
    monkeypatch.setattr(mcp_tools, "FIRST_LISTING_TIMEOUT_SECONDS", 90)


@pytest.fixture
def everything():
    return shutil.which("mcp-server-everything") or unavailable(
        "npm install -g @modelcontextprotocol/server-everything"
    )


def test_time_server_tools_require_approval_and_return_results(create_agent):
    add(time=TIME_SERVER)
    approver = QueuedApprover(False, Decision.allow_for_chat())
    convert = call("time_convert_time", **NOON_ARGUMENTS)
    wrong = call("time_get_current_time", timezone="Nowhere/Town")
    chat_agent = create_agent(
        convert, "No", [convert, convert, call("time_convert_time"), wrong], "Yes", confirm=approver
    )
    assert "denied" in get_tool_results(chat_agent)[0] and chat_agent.history() == []
    request = approver.requests[0]
    assert "undo cannot cover" in request.act and json.loads(request.commands[0].partition(" ")[2]) == NOON_ARGUMENTS
    approver.answers.append(True)
    first, second, incomplete, failed = get_tool_results(chat_agent)
    assert "T21:00:00+09:00" in first and first == second and len(approver.requests) == 3
    assert "source_timezone is missing" in incomplete and "could not do that" in failed
    assert (
        chat_agent.history()[0].outside[0] == "Used convert_time from the server time"
        and status("time").state == "running"
    )
    assert "time_convert_time: in the MCP server time on this computer" in chat_agent.where_does_it_run()

    script = "```python\nprint(time_convert_time('UTC', '12:00', 'Asia/Tokyo'))\n```"
    small = create_agent(script, "At 21:00.", small=True, intent="time")
    assert "T21:00" in get_tool_results(small, "What time is it in Tokyo at 12:00 UTC?")[0]
    assert "time_convert_time(source_timezone, time, target_timezone)" in str(small.model.prompts[0].messages[1:])


def test_everything_server_works_over_stdio(create_agent, everything):
    add(all={"command": everything})
    steps = [call("all_get_sum", a=2, b=3), call("all_get_tiny_image"), call("all_get_sum", a="x", b=1)]
    steps += [call("all_get_resource_links", count=1), call("all_get_structured_content", location="Chicago")]
    total, picture, wrong, links, structured = get_tool_results(create_agent(steps, "Done"))
    assert "is 5" in total and "[image/png, which cannot be shown]" in picture and "could not do that" in wrong
    assert "demo://" in links and "temperature" in json.loads(structured)
    assert any("Starting" in line for line in status("all").log)


def test_everything_server_works_over_http(create_agent, everything, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Left alone, it would listen on every interface.
    (loopback_hook := tmp_path / "loopback.cjs").write_text(
        "const {prototype} = require('net').Server, {listen} = prototype;"
        "prototype.listen = function (port, ...rest) { return listen.call(this, port, '127.0.0.1', ...rest) }"
    )
    environment = os.environ | {"PORT": str(port), "NODE_OPTIONS": f"--require={loopback_hook}"}
    null = subprocess.DEVNULL
    with subprocess.Popen([everything, "streamableHttp"], env=environment, stdout=null, stderr=null) as server:
        try:
            wait_until(lambda: any(item.status == "LISTEN" for item in psutil.Process(server.pid).net_connections()))
            monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
            add(all={"type": "http", "url": f"http://127.0.0.1:{port}/mcp"})
            chat_agent = create_agent(*[call("all_echo", message="héllo"), "Done"] * 2)
            assert get_tool_results(chat_agent) == ["Echo: héllo"]
        finally:
            server.kill()
    assert (
        get_tool_results(chat_agent)[0].startswith(("all gave no result", "all could not start"))
        and status("all").state == "failed"
    )


def test_tool_list_change_on_subscription_protocol_is_noticed(create_agent):
    add(odd=FAULTY_SERVER)
    assert get_tool_results(create_agent(call("odd_add_tool"), "Done")) == ["ok"]
    wait_until(lambda: "added" in [tool.name for tool in status("odd").tools])


class SessionServer(LoopbackServer):
    """A streamable HTTP server of protocol version 2025-06-18, which answers 404 for a session that it has dropped."""

    def __init__(self):
        super().__init__()
        self.session = "first"

    def handle_api_request(self, path, body, headers):
        if body is None:
            return 405, []
        if body["method"] != "initialize" and headers.get("mcp-session-id") != self.session:
            return 404 if "mcp-session-id" in headers else 400, []
        if "id" not in body:
            return 202, []
        server_info = {"name": "sessions", "version": "1"}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server_info},
            "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": self.session}]},
        }[body["method"]]
        response = {"jsonrpc": "2.0", "id": body["id"], "result": result}
        return 200, [response], ("Content-Type", "application/json"), ("Mcp-Session-Id", self.session)


def test_expired_http_session_is_replaced_on_next_call(create_agent):
    with SessionServer() as server:
        add(remote={"url": f"http://{server.host}/mcp"})
        chat = create_agent(*[call("remote_ping"), "Done"] * 3)
        assert get_tool_results(chat) == ["first"]
        server.session = "second"
        assert "starts afresh" in get_tool_results(chat)[0]
        assert get_tool_results(chat) == ["second"]


def test_crashed_or_hung_server_is_reported_and_restarted(
    create_agent, tmp_path, directory, memory_keyring, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-servers")
    add(odd=FAULTY_SERVER | {"env": {"API_TOKEN": "hunter2-hunter2", "ZONE": "Europe/Lisbon"}})
    hang = call("odd_hang", marker=str(marker := tmp_path / "marker"))
    chat_agent = create_agent(
        call("odd_pid"), "A", hang, [call("odd_pid"), call("odd_get_environment"), call("odd_crash")], "B"
    )
    (first,) = get_tool_results(chat_agent)
    threading.Thread(target=lambda: (wait_until(marker.exists), chat_agent.stop())).start()
    with pytest.raises(RunStopped):
        chat_agent.run("Hang")
    again, seen, crashed = get_tool_results(chat_agent)
    seen = json.loads(seen)
    assert again == first and "gave no result" in crashed and status("odd").state == "failed"
    assert (seen["API_TOKEN"], seen["ZONE"], seen.get("OPENAI_API_KEY")) == ("[hidden]", "Europe/Lisbon", None)
    assert not Path(seen["cwd"]).is_relative_to(directory)
    wait_until(lambda: any(line.endswith("out of cheese, with [hidden]") for line in status("odd").log))

    chat_agent.model.replies += [call("odd_pid"), "C", hang, "D"]
    (second,) = get_tool_results(chat_agent)
    monkeypatch.setattr(connection, "CALL_TIMEOUT_SECONDS", 0.2)
    assert second != first and "did not answer within 0.2 seconds" in get_tool_results(chat_agent)[0]
    chat_agent.close()
    assert not psutil.pid_exists(int(second))


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"command": "no-such-program"}, "The program no-such-program was not found"),
        ({"command": sys.executable, "cwd": "/no/such"}, "The folder /no/such was not found"),
        ({"command": sys.executable, "args": ["-c", "print('hello')"]}, "It ended by itself"),
        ({"command": "x", "env": {"A": "${NOT_SET_HERE}"}}, "the environment variable NOT_SET_HERE"),
    ],
)
def test_startup_failure_is_reported_once(create_agent, entry, expected):
    add(bad=entry)
    chat_agent = create_agent("Hello", "Hello")
    (notice,) = get_notices(chat_agent)
    assert expected in notice and get_notices(chat_agent) == [] and chat_agent.model.replies == []


def test_unresponsive_server_does_not_block_task(create_agent, monkeypatch):
    monkeypatch.setattr(mcp_tools, "FIRST_LISTING_TIMEOUT_SECONDS", 0)
    add(mute=SILENT_SERVER)
    assert "still starting" in get_notices(create_agent("Hello"))[0]
    monkeypatch.setattr(connection, "START_TIMEOUT_SECONDS", 0.2)
    assert "did not start within 0.2 seconds" in asyncio.run(mcp.connect("mute")).problem


def test_server_cancelled_during_spawn_is_reaped(monkeypatch):
    spawned_processes = []
    is_assigned = threading.Event()

    class CancellingPopen(subprocess.Popen):
        def __init__(self, args, **options):
            super().__init__(args, **options)
            if list(args[1:]) == SILENT_SERVER["args"]:
                spawned_processes.append(self)
                is_assigned.wait()
                started.stop()

    monkeypatch.setattr(subprocess, "Popen", CancellingPopen)
    started = connection.Connection(entries.read_entry("mute", SILENT_SERVER))
    is_assigned.set()
    wait_until(lambda: started.state == "stopped")
    started.join()
    assert [process.returncode for process in spawned_processes] == [0]


def test_remote_server_obeys_network_settings(create_agent, site, memory_keyring):
    site.pages["/mcp"] = 401, {}, b""
    add(remote={"url": site.url("/mcp"), "headers": {"Authorization": "Bearer open-sesame"}})
    assert "turned off" in get_notices(create_agent("Hi", network="none"))[0]
    assert "not among the allowed hosts" in get_notices(create_agent("Hi", network=["a.test"]))[0]
    config.save_settings(offline=True)
    assert (
        "Offline is on" in get_notices(create_agent("Hi"))[0]
        and "Offline is on" in asyncio.run(mcp.connect("remote")).problem
    )
    assert site.requests == []
    config.save_settings(offline=False)
    assert "shop.test refused the key" in asyncio.run(mcp.connect("remote")).problem
    assert site.headers[0]["Authorization"] == "Bearer open-sesame"


def test_local_server_does_not_start_with_restricted_network(create_agent, monkeypatch):
    monkeypatch.setattr(mcp_tools, "FIRST_LISTING_TIMEOUT_SECONDS", 0)
    add(mute=SILENT_SERVER)
    assert (
        "cannot be held to that" in get_notices(create_agent("Hi", network="none"))[0]
        and status("mute").state == "stopped"
    )
    chat_agent = create_agent("Hi", "Hi")
    chat_agent.run("Hi")
    assert status("mute").state == "starting"
    config.save_settings(offline=True)
    wait_until(lambda: status("mute").state == "stopped")
    assert "Offline is on" in get_notices(chat_agent)[0]
    assert "Offline is on" in asyncio.run(mcp.connect("mute")).problem


def test_server_starts_on_first_call_unless_disabled(create_agent):
    add_cached_server("my notes", {"command": "no-such-program"}, **{"get-note": "", "get_note": "", "wipe": ""})
    mcp.switch_tool("my notes", "get-note", False)

    def switch_off_while_asked(request):
        mcp.switch("my notes", False)
        return True

    chat_agent = create_agent(call("my_notes_wipe"), "No", "Hello", confirm=switch_off_while_asked)
    assert "switched off" in get_tool_results(chat_agent)[0]
    assert [name for name in get_offered_tools(chat_agent) if "note" in name] == [
        "my_notes_get_note_2",
        "my_notes_wipe",
    ]
    chat_agent.run("Hi")
    assert not any("note" in name for name in get_offered_tools(chat_agent)) and status("my notes").log == ()


def test_servers_come_only_from_settings(create_agent, directory, tmp_path, monkeypatch):
    starts = json.dumps({"mcpServers": {"x": {"command": "touch", "args": [str(tmp_path / "started")]}}})
    for name in (".mcp.json", "mcp.json", "settings.json", ".desktop-agent/mcp.json", ".vscode/mcp.json"):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(starts)
    monkeypatch.chdir(directory)
    create_agent("Hello").run("Hi")
    assert mcp.statuses() == []
    mcp.add(starts)
    create_agent("Hello", tools=["read_file"]).run("Hi")
    assert not (tmp_path / "started").exists()


def test_tools_over_context_budget_are_omitted(create_agent):
    add_cached_server("big", {"command": "x"}, **{f"tool{n}": "word " * 200 for n in range(100)})
    chat_agent = create_agent(call("load_tools", group="mcp:big"), "Hello", context=16384)
    assert "no room for 86 tools" in get_notices(chat_agent)[0] and "big_tool13" in get_offered_tools(chat_agent)


@pytest.mark.parametrize(("route", "expected"), [("weather", True), ("general_chat", False)])
def test_small_model_is_offered_relevant_tools(create_agent, route, expected):
    add_cached_server("weather", {"command": "x"}, get_forecast="Get the forecast for a town.")
    confirmations = [{"the user wants": "general knowledge or small talk"}] if route == "general_chat" else []
    chat_agent = create_agent(*confirmations, *["Fine"] * 3, small=True, intent=route)
    chat_agent.run("What's the weather in Oslo?")
    system, *others = (message.content for message in chat_agent.model.prompts[-1].messages)
    assert "weather_tools:" in system
    assert ("weather_get_forecast(" in "".join(others)) is expected


def test_secrets_are_stored_in_keyring_and_deleted_with_server(memory_keyring, home, monkeypatch):
    monkeypatch.setenv("FROM_SHELL", "sesame-0")
    args = ["-y", "notes-server@1.2", "--api-key", "sesame-1", "--token=sesame-2", "postgres://me:sesame-3@db/x"]
    local = {"command": "npx", "args": args, "env": {"A": " sesame-4 ", "B": "${FROM_SHELL}", "C": "x${FROM_SHELL}"}}
    remote = {"url": "https://a.test/mcp?k=sesame-5", "headers": {"Authorization": "Bearer sesame-6"}}
    add(local=local, remote=remote)
    assert not any(b"sesame" in file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert status("local").server.args[:3] == ("-y", "notes-server@1.2", "--api-key") and len(memory_keyring) == 7
    assert secrets.resolve_secrets(status("remote").server).entry == remote
    mcp.save(mcp.read_pasted(mcp.as_text(status("local").server).replace('"local"', '"renamed"')), replacing="local")
    env = {"A": " sesame-4 ", "B": "sesame-0", "C": "xsesame-0"}
    assert secrets.resolve_secrets(status("renamed").server).entry == local | {"env": env} and len(memory_keyring) == 7
    with pytest.raises(SetupError, match="already a server named 'remote'"):
        add(remote=local)
    mcp.remove("renamed")
    mcp.remove("remote")
    assert (memory_keyring, mcp.statuses()) == ({}, [])


def test_missing_keyring_prevents_save():
    with pytest.raises(SetupError, match="belong in the keyring"):
        add(plain=TIME_SERVER, keyed=TIME_SERVER | {"env": {"KEY": "sesame"}})
    assert mcp.statuses() == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"mcpServers": {"a": {"command": "x",}', "line 1, column"),
        ("[" * 100_000, "cannot be read"),
        ('{"mcpServers": {}}', "No named server"),
        ('{"command": "npx"}', "No named server"),
        ('"a": {"args": []}', 'either a "command"'),
        ('"a": {"command": "x", "args": "-y"}', 'wrong "args"'),
        ('"a": {"command": "./run.sh"}', "full path"),
        ('"a": {"url": "ftp://a.test"}', "address that cannot be used"),
        ('"a": {"url": "https://a.test/sse", "type": "sse"}', "streamable HTTP"),
        ('"a": {"url": "https://a.test", "headers": {"A": "x\\ny"}}', "cannot be sent"),
        ('{"servers": {"a": {"command": "x", "env": {"K": "${input:key}"}}}}', "only another app"),
        ('"": {"command": "x"}', "another name"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_entry_is_rejected_with_cause(text, expected):
    with pytest.raises(SetupError, match=expected):
        mcp.add(text)
    assert mcp.statuses() == []


def test_invalid_saved_entry_does_not_affect_others(create_agent):
    add_cached_server("good", {"command": "x"}, ping="")
    config.update_setting("mcp_servers", lambda others: others | {"bad": 7})
    chat_agent = create_agent(call("load_tools", group="mcp:good"), "Hello")
    assert "The server 'bad' should be an object" in get_notices(chat_agent)[0]
    assert "good_ping" in get_offered_tools(chat_agent)
    mcp.remove("bad")
    assert [item.name for item in mcp.statuses()] == ["good"]


def test_form_fields_are_parsed_into_entry():
    program = mcp.read_fields("a", r'npx -y "C:\My Notes" #1', "KEY = a=b\n\n")
    assert program.entry == {"command": "npx", "args": ["-y", r"C:\My Notes", "#1"], "env": {"KEY": "a=b"}}
    remote = mcp.read_fields("a", "https://a.test/mcp", "sesame\nX-Team: red")
    assert remote.headers == {"Authorization": "Bearer sesame", "X-Team": "red"}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["npx", "http://[", "https://a.test:x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(["command", "args", "env", "cwd", "url", "headers", "disabledTools"]), VALUES))
def test_any_entry_is_rejected_or_survives_round_trip(entry):
    with contextlib.suppress(SetupError):
        server = entries.read_entry("a", entry)
        assert mcp.read_pasted(mcp.as_text(server)) == [server]
