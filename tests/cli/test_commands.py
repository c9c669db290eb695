import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from desktop_agent import Agent, Config
from desktop_agent.api import Data
from tests.support.fake_ollama import make_call_chunks, make_text_chunks
from tests.support.trees import read_texts, write_files

requires_pty = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX pseudo-terminals")


@pytest.fixture
def run_cli(directory):
    def run(*args, stdin_text=None, terminal_input=None, workspace=directory, on_start=lambda child: None):
        master_fd, stdin = os.openpty() if terminal_input is not None else (None, subprocess.PIPE)
        if master_fd:
            os.write(master_fd, terminal_input.encode())
        argv = [sys.executable, "-m", "desktop_agent", "--workspace", workspace, *args]
        with subprocess.Popen(
            argv, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8"
        ) as child:
            on_start(child)
            out, err = child.communicate(stdin_text, timeout=60)
        if master_fd:
            os.close(master_fd)
            os.close(stdin)
        assert "Traceback" not in err
        return child.returncode, out, err

    return run


def test_task_prints_only_answer_to_stdout_and_can_be_undone(run_cli, ollama, directory):
    ollama.replies = [make_call_chunks("write_file", {"path": "a.txt", "content": "hi"}), make_text_chunks("Do", "ne.")]
    status, out, err = run_cli("--task", "go")
    assert (status, out) == (0, "Done.\n") and "Created a.txt" in err
    assert "Created a.txt  (go)" in run_cli("--history")[1]
    assert run_cli("--undo")[0] == 0 and read_texts(directory) == {}
    assert run_cli("--undo")[0] == 1
    assert run_cli("--redo")[0] == 0 and read_texts(directory) == {"a.txt": "hi"}
    assert (
        run_cli("--clear-undo")[0] == 1
        and run_cli("--clear-undo", "--no-confirm")[0] == 0
        and run_cli("--undo")[0] == 1
    )


def test_json_option_prints_one_event_per_line(run_cli, ollama, directory):
    write_files(directory, {"a.txt": ""})
    ollama.replies = [make_call_chunks("delete_file", {"path": "a.txt"}), make_text_chunks("Gone.")]
    status, out, _ = run_cli("--task", "go", "--json")
    events = [json.loads(line) for line in out.splitlines()]
    assert status == 1 and (events[-1]["type"], events[-1]["reason"]) == ("StoppedEvent", "refused")
    assert events[-2]["request"]["changes"][0]["kind"] == "delete"


@requires_pty
@pytest.mark.parametrize(
    ("keys", "expected"), [("\n", ["old", "old"]), ("d\nc\ny\n", ["new", "new"]), ("2\n", ["new", "old"])]
)
def test_terminal_approval_shows_diff_and_enter_refuses(run_cli, ollama, directory, keys, expected):
    write_files(directory, {"a.txt": "old", "b\x1b[2J.txt": "old"})
    ollama.replies = [make_call_chunks("run_script", {"code": "replace('*', 'old', 'new')"}), make_text_chunks("ok")]
    _, _, err = run_cli("--task", "go", terminal_input=keys)
    assert "-old" in err and "+new" in err and "b\\x1b[2J.txt" in err and "\x1b" not in err
    assert sorted(read_texts(directory).values()) == expected


def test_interactive_mode_keeps_history(run_cli, ollama):
    ollama.replies = [make_text_chunks("One."), make_text_chunks("Two.")]
    assert run_cli("--interactive", stdin_text="first\nsecond\n")[:2] == (0, "One.\nTwo.\n")
    assert "One." in [message["content"] for message in ollama.chats[1]["messages"]]


def test_redirected_streams_carry_non_ascii_text(run_cli, ollama):
    ollama.replies = [
        make_call_chunks("write_file", {"path": "účet 東京.txt", "content": ""}),
        make_text_chunks("Žluť 東京"),
    ]
    status, out, err = run_cli("--interactive", stdin_text="Příliš 日本\n")
    assert (status, out) == (0, "Žluť 東京\n") and "účet 東京.txt" in err
    assert "Příliš 日本" in ollama.chats[0]["messages"][-1]["content"]


def test_list_models_prints_name_and_size(run_cli, ollama):
    assert run_cli("--list-models")[1].split() == ["big:8b", "1.0", "GB"]


def test_invalid_input_reports_remedy(run_cli, directory, home, monkeypatch):
    def assert_fails(remedy, *args, **options):
        status, out, err = run_cli(*args, **options)
        assert (status, out) == (1, "") and remedy in err

    assert_fails("Start it there", "--task", "go")
    assert [session.title for session in Data().sessions.all()] == ["go"]
    assert_fails("Create it, or choose another", "--task", "go", workspace=directory / "absent")
    assert_fails("known ones are: daytona, docker", "--task", "go", "--tools-run-on", "moon")
    assert_fails("Say what should be done", "--task", " ")
    write_files(home, {"chats.sqlite": "nonsense" * 999})
    for sidecar_file in home.glob("chats.sqlite-*"):
        sidecar_file.unlink()
    assert_fails("is damaged", "--task", "go")
    write_files(home, {"settings.json": "{oops"})
    assert_fails("Correct it or delete it", "--task", "go")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_window_without_display_suggests_task_option(run_cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    status, out, err = run_cli()
    assert (status, out) == (1, "") and "Use --task" in err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_sigint_stops_task_and_keeps_chat(run_cli, ollama, directory):
    request_received = threading.Event()
    ollama.replies = [
        make_call_chunks("write_file", {"path": "a", "content": ""}),
        lambda _: request_received.set() or (ollama.closing.wait(30) and []),
    ]
    status, _, err = run_cli(
        "--task", "go", on_start=lambda child: request_received.wait(30) and child.send_signal(signal.SIGINT)
    )
    sessions = Data().sessions
    assert status == 130 and "Stopped" in err and read_texts(directory) == {}
    assert sessions.get_transcript(sessions.all()[0].id)[-1].reason == "user"


def test_setting_sources_apply_in_precedence_order(home, tmp_path, monkeypatch):
    def resolve_model(**keywords):
        return Agent(**keywords).config.model

    write_files(tmp_path, {"data/settings.json": '{"model": "saved"}'})
    assert resolve_model() == "saved"
    write_files(tmp_path, {".env": "DESKTOP_AGENT_MODEL=dotenv"})
    monkeypatch.setenv("DESKTOP_AGENT_MODEL", "")
    assert resolve_model() == "dotenv"
    monkeypatch.setenv("DESKTOP_AGENT_MODEL", "variable")
    assert (resolve_model(), resolve_model(config=Config(model="config"))) == ("variable", "config")
    assert resolve_model(config=Config(model="config"), model="keyword") == "keyword"


@requires_pty
def test_dotenv_unsafe_settings_require_confirmation(run_cli, ollama, tmp_path):
    write_files(
        tmp_path, {".env": "DESKTOP_AGENT_CONFIRM=false\nDESKTOP_AGENT_TOOLS_RUN_ON=host\nDESKTOP_AGENT_MAX_STEPS=3"}
    )
    config = Agent().config
    assert (config.confirm, config.tools_run_on, config.max_steps) == (True, "local", 3)
    run_cli("--list-models", terminal_input="y\n")
    assert Agent().config.confirm is False and "DESKTOP_AGENT_CONFIRM" not in os.environ
    write_files(tmp_path, {".env": "DESKTOP_AGENT_CONFIRM=false"})
    assert Agent().config.confirm is True
