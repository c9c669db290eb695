"""An app that was started from an icon, and its launcher."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from desktop_agent import ToolResultEvent, call
from desktop_agent.config import login_shell
from installer.app_directory import compile_launcher
from tests.conftest import unavailable


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def write_profile(monkeypatch):
    def start(text):
        (Path.home() / ".bash_profile").write_text(text)
        write_script(Path.home() / "bin/mytool", "echo mine")
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
        monkeypatch.setenv("SHELL", shutil.which("bash"))
        login_shell.enable_login_lookup()

    yield start
    login_shell.get_path()


def run_command(create_agent, command, **keywords):
    events = create_agent(call("execute_command", command=command), "Done.", **keywords).stream("go")
    return next(event.content for event in list(events) if isinstance(event, ToolResultEvent))


@pytest.mark.parametrize("location", ["local", "host"])
def test_command_uses_path_from_profile_that_prints_and_reads(create_agent, write_profile, location):
    write_profile('printf "Welcome\\nPATH=/wrong"; read answer; PATH=~/bin:$PATH; trap "echo Bye" EXIT')
    assert "mine" in run_command(create_agent, "mytool", tools_run_on=location)


def test_document_directory_on_path_is_not_mounted_in_sandbox(create_agent, write_profile):
    write_script(Path.home() / "Letters/private", "echo secret")
    write_profile("PATH=~:~/Letters:.:~/bin:$PATH")
    output = run_command(create_agent, f"mytool; cat {Path.home()}/Letters/private {Path.home()}/.bash_profile")
    assert "mine" in output and "secret" not in output and "PATH=" not in output


def test_hanging_profile_runs_lazily_and_times_out(write_profile, monkeypatch):
    pid_file = Path.home() / "asked"
    monkeypatch.setattr(login_shell, "TIMEOUT_SECONDS", 1)
    write_profile(f"echo $$ > {pid_file}; read -t 600 <> <(:)")
    time.sleep(0.1)
    assert not pid_file.exists()
    assert login_shell.get_path() == "/usr/bin:/bin"
    assert not pid_file.exists() or not psutil.pid_exists(int(pid_file.read_text()))


@pytest.mark.parametrize(
    ("library_path", "expected"), [("/a:/b", "/a:/b"), (None, "none"), ("/a::.;lib", "/a"), (".", "none")]
)
def test_command_inherits_only_absolute_library_paths(create_agent, monkeypatch, library_path, expected):
    monkeypatch.setenv("LD_LIBRARY_PATH", library_path) if library_path else monkeypatch.delenv(
        "LD_LIBRARY_PATH", raising=False
    )
    assert f"[{expected}]" in run_command(create_agent, 'echo "[${LD_LIBRARY_PATH-none}]"')


def test_launcher_is_relocatable_and_preserves_environment(tmp_path):
    if not shutil.which("cc"):
        unavailable("there is no C compiler")
    compile_launcher(tmp_path / "built/desktop-agent")
    app = (tmp_path / "built").rename(tmp_path / "My apps é")
    (link := tmp_path / "link").symlink_to(app / "desktop-agent")
    incomplete_result = subprocess.run([link], capture_output=True, text=True)
    assert incomplete_result.returncode == 127 and "unpack the whole archive" in incomplete_result.stderr
    write_script(app / "bin/python3", 'printf "%s|" "$@" "${LD_LIBRARY_PATH-none}" "$PATH"; exit 3')
    for env in [{"PATH": os.defpath}, {"PATH": os.defpath, "LD_LIBRARY_PATH": "/mine"}]:
        result = subprocess.run([link, "--task", "a 'b' $c", ""], env=env, capture_output=True, text=True)
        expected = f"-IB|-m|desktop_agent|--task|a 'b' $c||{env.get('LD_LIBRARY_PATH', 'none')}|{os.defpath}|"
        assert (result.returncode, result.stdout) == (3, expected)


def test_window_start_failure_sends_notification(tmp_path):
    write_script(tmp_path / "bin/notify-send", f'echo "$@" > {tmp_path}/notice')
    (tmp_path / "PySide6.py").write_text("raise ImportError('libxcb-cursor.so.0: cannot open shared object file')")
    env = os.environ | {"PATH": str(tmp_path / "bin"), "PYTHONPATH": str(tmp_path), "DISPLAY": "unused"}
    result = subprocess.run(
        [sys.executable, "-m", "desktop_agent"], env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert result.returncode == 1 and "apt install libxcb-cursor0" in (tmp_path / "notice").read_text()
