from desktop_agent import config
from tests.support.packages import build_wheel
from tests.support.trees import python, shell
from tests.ui.test_file_pane import get_label_text
from tests.ui.test_preferences import enter, fake_keyring, open_preferences, press, select, wait_for_text  # noqa: F401


def test_compute_page_shows_status_tests_place_and_saves_key(drive, fake_keyring):  # noqa: F811
    async def scenario(user):
        dialog = await open_preferences(user, "compute")
        await wait_for_text(user, "Docker is not running")
        await press(user, "This computer (recommended): Test")
        await wait_for_text(user, "It works")
        await select(user, "Run commands on", "E2B")
        await wait_for_text(user, "Commands cannot run until this is set up")
        await press(user, "E2B: Set up")
        await press(user, "E2B key: Add key")
        await enter(user, "E2B key: Key", "e2b_0123456789")
        await wait_for_text(user, "Press Test to try it")
        assert dialog.page.warning.isHidden() and dialog.page.lines["e2b"].test.isEnabled()
        assert config.read_settings().tools_run_on == "e2b" and fake_keyring.keys == {"E2B_API_KEY": "e2b_0123456789"}

    drive(scenario)


def test_saved_place_without_key_opens_with_warning(drive, directory):
    config.save_settings(tools_run_on="e2b")

    async def scenario(user):
        await user.run_task("Make a file")
        assert any(kind == "error" and "E2B needs a key" in text for kind, text in user.items)
        assert not list(directory.iterdir()) and "no sandbox" not in get_label_text(user.window)

    drive(scenario, shell("touch a"), "ok")


def test_missing_package_prompts_for_installation(drive, directory, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(build_wheel(tmp_path / "wheels").parent))

    async def scenario(user):
        user.send_message("Make a file")
        await wait_for_text(user, "needs the Python package tinypkg")
        await user.click("Allow")
        await user.wait_until_idle()
        assert (directory / "a").read_text() == "installed"

    drive(scenario, python("import tinypkg\nopen('a', 'w').write(tinypkg.WORD)"), "ok")
