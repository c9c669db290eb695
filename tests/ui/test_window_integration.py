"""The status line, the layout, keyboard access, contrast, and the window on a real X server."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QShortcut
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from desktop_agent.api import Data
from desktop_agent.config import read_settings, save_settings
from desktop_agent.core.messages import ModelCapabilities
from desktop_agent.ui import theme
from desktop_agent.ui.state.status_items import build_status_items
from tests.conftest import unavailable
from tests.support.fake_ollama import make_text_chunks
from tests.support.polling import wait_until
from tests.support.trees import write

LOCAL_MODEL = ModelCapabilities("m", True, 1)
CLOUD_MODEL = ModelCapabilities("m", True, 1, "at OpenAI", cloud="OpenAI")


@pytest.mark.parametrize(
    ("model", "keywords", "settings", "expected"),
    [
        (LOCAL_MODEL, {}, {}, "Only web look-ups leave this computer"),
        (LOCAL_MODEL, {"network": "none"}, {}, "Nothing leaves this computer"),
        (LOCAL_MODEL, {}, {"offline": True}, "Offline: nothing leaves this computer"),
        (LOCAL_MODEL, {"network": "unrestricted"}, {}, "Commands can use the internet"),
        (LOCAL_MODEL, {"tools_run_on": "host"}, {}, "Commands can use the internet"),
        (LOCAL_MODEL, {"tools_run_on": "flyio"}, {}, "Your files leave this computer when commands run"),
        (CLOUD_MODEL, {"network": "none"}, {}, "Your messages and files leave this computer"),
    ],
)
def test_status_line_states_what_leaves_the_computer(
    create_agent, qapp, monkeypatch, model, keywords, settings, expected
):
    monkeypatch.setenv("FLY_API_TOKEN", "unused")
    save_settings(**settings)
    assert build_status_items(create_agent(**keywords), model)[-1].text == expected


def test_layout_is_restored_after_restart(drive):
    async def first(user):
        user.window.panes.setSizes([200, 900, 250])
        await user.click("Show or hide the files")

    async def second(user):
        assert user.window.browser.isHidden() and user.window.sidebar.width() < 215

    drive(first)
    drive(second)


def test_tab_key_reaches_every_control_and_each_has_accessible_name(drive):
    async def scenario(user):
        await user.run_task("go")
        window = user.window
        reached = set()
        window.activateWindow()
        await user.wait_until(
            lambda: (
                QApplication.focusWidget()
                and window.app_state.status_items
                and window.chat_pane.menu_button.isVisible()
            )
        )
        for _ in range(80):
            QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
            reached.add(QApplication.focusWidget())
        controls = [widget for widget in window.findChildren(QWidget) if widget.focusPolicy() & Qt.FocusPolicy.TabFocus]
        unreachable = [
            widget
            for widget in controls
            if widget.isVisible() and widget.isEnabled() and not widget.focusProxy() and widget not in reached
        ]
        assert unreachable == [] and [widget for widget in reached if not widget.accessibleName()] == []
        assert {"Undo", "Chats", "Message", "Preferences"} <= {widget.accessibleName() for widget in reached}
        shortcuts = window.sidebar.findChildren(QShortcut)
        assert {shortcut.context() for shortcut in shortcuts} == {Qt.ShortcutContext.WidgetShortcut}
        QTest.keySequence(window, "Ctrl+N")
        await user.wait_until(lambda: user.items == [])

    drive(scenario, write("a.txt"), "ok")


@pytest.mark.parametrize("dark", [0, 1])
def test_text_contrast_meets_wcag_in_both_themes(dark):
    def compute_luminance(name):
        parts = (part / 255 for part in bytes.fromhex(theme._COLORS[name][dark][1:]))
        linear = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
        return 0.05 + sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    foregrounds = ("text", "muted", "accent", "good", "caution", "danger")
    backgrounds = ("base", "panel", "raised", "soft", "tint")
    for pair in [
        ("on_solid", "solid"),
        *((foreground, background) for foreground in foregrounds for background in backgrounds),
    ]:
        assert max(map(compute_luminance, pair)) / min(map(compute_luminance, pair)) >= 4.5, pair


def test_second_instance_passes_workspace_to_first_also_after_crash(x_server, directory, tmp_path):
    argv = [sys.executable, "-m", "desktop_agent", "--show", "--workspace"]
    for stop_method in ("kill", "terminate"):
        save_settings(last_workspace=None)
        with subprocess.Popen([*argv, directory]) as first:
            try:
                wait_until(lambda: read_settings().last_workspace == str(directory), 60)
                subprocess.run([*argv, "user"], check=True, timeout=60)
                wait_until(lambda: read_settings().last_workspace == str(tmp_path / "user"), 60)
            finally:
                getattr(first, stop_method)()
    assert first.returncode == 0


def test_window_closes_to_tray_and_show_option_restores_it(x_server, directory):
    def start_process(*argv):
        exit_stack.callback((child := exit_stack.enter_context(subprocess.Popen(argv))).terminate)
        return child

    def find_windows(*search):
        return subprocess.run(["xdotool", "search", "--onlyvisible", *search], capture_output=True).stdout.split()

    def press_keys(keys):
        window = wait_until(lambda: find_windows(*title), 60)[0]
        subprocess.run(["xdotool", "windowactivate", "--sync", window, "key", keys], check=True, timeout=60)

    def is_in_tray():
        return b"desktop-agent" in subprocess.run(["xwininfo", "-tree", "-id", tray], capture_output=True).stdout

    if not all(map(shutil.which, ("openbox", "trayer", "xwininfo"))):
        unavailable("openbox, trayer and x11-utils are not installed")
    save_settings(tray=True)
    argv = [sys.executable, "-m", "desktop_agent"]
    title = ("--name", "^Desktop Agent$")
    with ExitStack() as exit_stack:
        start_process("openbox")
        wait_until(lambda: subprocess.run(["xdotool", "get_desktop"], capture_output=True).returncode == 0, 60)
        start_process("trayer")
        tray = wait_until(lambda: find_windows("--name", "^panel$"), 60)[0]
        app = start_process(*argv, "--workspace", directory)
        wait_until(is_in_tray, 60)
        press_keys("alt+F4")
        wait_until(lambda: not find_windows(*title), 60)
        subprocess.run([*argv, "--show"], check=True, timeout=60)
        press_keys("ctrl+q")
        assert app.wait(60) == 0


def test_x11_input_sends_message_and_keeps_unsent_text(x_server, ollama, directory):
    def run_xdotool(*argv):
        subprocess.run(["xdotool", *argv], check=True, timeout=60)

    def read_transcripts():
        return [entry.content for session in data.sessions.all() for entry in data.sessions.get_transcript(session.id)]

    ollama.add("first:8b", "8B")
    ollama.replies = [make_text_chunks("Good ", "morning.")]
    argv = [sys.executable, "-m", "desktop_agent", "--model", "first:8b", "--workspace", directory]
    with closing(Data()) as data, subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as app:
        try:
            chat = wait_until(lambda: read_settings().last_session, 60)
            run_xdotool("search", "--sync", "--onlyvisible", "--name", "^Desktop Agent$", "windowfocus", "--sync")
            run_xdotool("type", "Hello\r")
            wait_until(lambda: read_transcripts() == ["Hello", "Good morning."], 60)
            run_xdotool(
                "search",
                "--onlyvisible",
                "--name",
                "^Desktop Agent$",
                "mousemove",
                "-w",
                "%1",
                "70",
                "26",
                "click",
                "1",
            )
            wait_until(lambda: read_settings().last_session != chat, 60)
            run_xdotool("type", "For later")
            run_xdotool("key", "ctrl+q")
            assert app.communicate(timeout=60)[1] == "" and app.returncode == 0
        finally:
            app.kill()
        assert data.sessions.get_unsent("").content == "For later"
