import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from desktop_agent import ChangesEvent, call
from desktop_agent.tools import desktop
from tests.conftest import unavailable
from tests.support import fake_ollama
from tests.support.desktop_session import DesktopSession, wait_until
from tests.support.trees import ScriptedApprover, block

TEXT = "-n Zoë 日本 $(id)\r\n<b>a\\n</b> & more\n"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with DesktopSession(tmp_path_factory.mktemp("desktop")) as created_session:
        created_session.start_bus()
        created_session.start_display()
        created_session.start("dunst", "-config", os.devnull)
        created_session.wait_for("org.freedesktop.Notifications")
        yield created_session


@pytest.fixture
def screen(session, monkeypatch):
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    for name in ("DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "LANG"):
        monkeypatch.setenv(name, session.env[name])
    return session


def get_last_notification(screen):
    screen.output("dunstctl", "close-all")
    shown = screen.send(
        "org.freedesktop.Notifications",
        "/org/freedesktop/Notifications",
        "org.dunstproject.cmd0.NotificationListHistory",
    )
    return shown.replace("\N{WORD JOINER}", "")


def test_cli_clipboard_and_notification_leak_no_key_or_pipe(screen, ollama, directory, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hidden")
    ollama.replies = [
        fake_ollama.make_call_chunks("clipboard_set", {"text": TEXT}),
        fake_ollama.make_call_chunks("notify", {"title": "--help me", "message": "-u <b>C:\\new</b> & co"}),
        fake_ollama.make_text_chunks("Done"),
    ]
    started = psutil.Process().create_time()
    line = [sys.executable, "-m", "desktop_agent", "--task", "go", "--workspace", directory]
    assert subprocess.run(line, capture_output=True, text=True, timeout=100).stdout == "Done\n"
    assert subprocess.check_output(["xclip", "-selection", "c", "-o"], timeout=60).decode() == TEXT
    shown = get_last_notification(screen)
    assert '"--help me"' in shown and '"-u &lt;b&gt;C:\\new&lt;/b&gt; &amp; co"' in shown
    running = [p.info for p in psutil.process_iter(["name", "create_time", "environ"], ad_value={})]
    clipboard_environments = [
        item["environ"] for item in running if item["name"] == "xclip" and item["create_time"] >= started
    ]
    session_environments = [env for env in clipboard_environments if env.get("DISPLAY") == screen.env["DISPLAY"]]
    assert session_environments and "sk-hidden" not in json.dumps(session_environments)


def test_clipboard_read_requires_approval(screen, create_agent):
    subprocess.run(
        ["xclip", "-selection", "c"], input=TEXT.encode() * 2, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: screen.output("xclip", "-selection", "c", "-o").count("Zoë") == 2)
    item = create_agent(call("clipboard_get"), "ok", call("clipboard_get"), "ok", confirm=ScriptedApprover(False, True))
    item.run("What did I copy?")
    assert "denied" in item.model.last_result
    item.run("Now you may")
    assert item.model.last_result == TEXT * 2


@pytest.mark.parametrize(
    ("act", "needs"), [(call("clipboard_set", text="a"), "xclip"), (call("notify", title="a"), "notify-send")]
)
def test_missing_desktop_error_names_remedy(create_agent, monkeypatch, tmp_path, act, needs):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/absent")
    item = create_agent(act, "ok")
    item.run("go")
    assert "cannot be used here" in item.model.last_result and needs in item.model.last_result


@pytest.mark.parametrize("intent", ["desktop", "run_script"])
def test_small_model_uses_window_clipboard_once(create_agent, intent):
    copied = []

    class Window(desktop.SystemDesktop):
        async def copy(self, text):
            copied.append(text)

    desktop.use_desktop(Window())
    try:
        item = create_agent(block("clipboard_set(6 * 7)"), "It is there.", small=True, intent=intent)
        *_, changes, answer = item.stream("Put six times seven on the clipboard")
    finally:
        desktop.use_desktop(desktop.SystemDesktop())
    assert copied == ["42"] and answer.content.startswith("It is there.")
    assert isinstance(changes, ChangesEvent) and changes.receipt.outside == ("Put this on the clipboard: 42",)


def test_window_uses_system_clipboard_and_notifications(screen, ollama, directory, monkeypatch):
    if not shutil.which("xdotool"):
        unavailable("install xdotool")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    subprocess.run(
        ["xclip", "-selection", "c"], input=b"from outside", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    acts = [("clipboard_get", {}), ("clipboard_set", {"text": "Zoë 日本"}), ("notify", {"title": "From the window"})]
    ollama.replies = [*(fake_ollama.make_call_chunks(*act) for act in acts), fake_ollama.make_text_chunks("Done")]
    with subprocess.Popen([sys.executable, "-m", "desktop_agent", "--workspace", directory, "--no-confirm"]) as app:
        try:
            wait_until(lambda: any(path == "/api/show" for path, *_ in ollama.requests))
            window = wait_until(lambda: screen.output("xdotool", "search", "--onlyvisible", "--name", "Desktop Agent"))
            screen.output("xdotool", "windowfocus", "--sync", window.split()[0], "type", "go\r")
            wait_until(lambda: len(ollama.chats) == 4)
            assert screen.output("xclip", "-selection", "c", "-o") == "Zoë 日本"
        finally:
            app.terminate()
    assert ollama.chats[1]["messages"][-1]["content"] == "from outside"
    assert '"From the window"' in get_last_notification(screen)
