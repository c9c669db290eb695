import asyncio
import json
import sys
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from desktop_agent import config
from desktop_agent.api import mcp
from desktop_agent.ui.preferences.dialog import PreferencesDialog
from desktop_agent.ui.preferences.instructions import SkillEditor
from desktop_agent.ui.preferences.mcp_editor import ServerEditor
from desktop_agent.ui.preferences.switch import Switch


async def opened(user, name):
    dialog = PreferencesDialog(user.window.app_state, user.window)
    browsing = asyncio.ensure_future(dialog.browse(name))
    await user.wait_until(dialog.isVisible)
    return dialog, browsing


def flip(switch):
    QTest.mouseClick(switch, Qt.MouseButton.LeftButton)


def test_mcp_server_is_added_toggled_and_removed(drive):
    entry = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}

    async def scenario(user):
        dialog, browsing = await opened(user, "mcp")
        await user.click("Add a server")
        editor = await user.wait_for_widget(ServerEditor)
        editor.pasted.setPlainText('{"mcpServers": {"time": ')
        await user.click("Save and connect")
        await user.wait_until(lambda: "not valid JSON" in editor.status.text())
        editor.pasted.setPlainText(json.dumps({"mcpServers": {"time": entry}}))
        assert editor.preview.toPlainText().endswith(" -m mcp_server_time")
        await user.click("Save and connect")
        card = await user.wait_until(lambda: dialog.page.cards.get("time"))
        await user.wait_until(lambda: card.state.text() == "Connected" and card.tools)
        await user.click("time: Tools")
        flip(card.tools["convert_time"])
        flip(card.on)
        await user.wait_until(lambda: card.state.text() == "Off")
        saved = config.read_settings().mcp_servers
        assert saved == {"time": entry | {"disabled": True, "disabledTools": ["convert_time"]}}
        await user.click("time: Remove")
        await user.click("Remove")
        await user.wait_until(lambda: not dialog.page.cards)
        dialog.accept()
        await browsing

    drive(scenario)
    assert mcp.statuses() == []


def test_instructions_and_new_skill_apply_to_next_task(drive, directory):
    (directory / "AGENTS.md").write_text("Dates come first.")

    async def scenario(user):
        dialog, browsing = await opened(user, "instructions")
        page = dialog.page
        await user.wait_until(lambda: page.instructions_text.toPlainText() == "Dates come first.")
        for name in ("Tax return", "Letters"):
            await user.click("Teach it a task: New skill")
            editor = await user.wait_for_widget(SkillEditor)
            editor.name.setText(name)
            editor.when.setText("Once a year")
            editor.steps.setPlainText("Collect the forms.")
            await user.click("Save")
            await user.wait_until(lambda: not any(one.isVisible() for one in page.findChildren(SkillEditor)))
        flip(
            await user.wait_until(
                lambda: next((s for s in page.findChildren(Switch) if s.accessibleName() == "letters"), None)
            )
        )
        QTest.keyClicks(page.own, "Call me Sam.")
        dialog.accept()
        await browsing
        await user.wait_until(lambda: config.read_settings().instructions == "Call me Sam.")
        await user.run_task("Hello")
        system = user.window.app_state.chat.agent.config.model.prompts[-1].messages[0].content
        assert all(text in system for text in ("Call me Sam.", "Dates come first.", "- tax-return: Once a year"))
        assert "letters" not in system

    drive(scenario, "Hello, Sam.")
    assert (Path.home() / ".agents/skills/letters/SKILL.md").is_file()


def test_preference_change_keeps_mcp_server_and_place_running(drive):
    async def scenario(user):
        app_state = user.window.app_state
        await user.run_task("What time is it?")
        place = app_state.chat.agent.tool_place
        (before,) = mcp.statuses()
        config.save_settings(theme="dark", context_size=4096)
        app_state.reload_settings()
        await user.wait_until(lambda: app_state.chat.agent.config.context_size == 4096)
        await app_state.chat.apply_settings()
        assert before.state == "running" and mcp.statuses() == [before] and app_state.chat.agent.tool_place is place
        config.save_settings(network="none")
        app_state.reload_settings()
        await user.wait_until(lambda: mcp.statuses()[0].state == "stopped")

    mcp.add(json.dumps({"time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]}}))
    asyncio.run(mcp.connect("time"))
    drive(scenario, "Noon.")
