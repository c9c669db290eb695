import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPlainTextEdit

from desktop_agent import config
from desktop_agent.core.errors import SetupError
from desktop_agent.models.ollama.server import find_server
from desktop_agent.ui import theme
from desktop_agent.ui.preferences.dialog import PreferencesDialog
from desktop_agent.ui.preferences.general import GeneralPage
from tests.ui.test_preferences import control, enter, select, wait_for_text


async def open_preferences(user):
    await user.click("Preferences")
    return await user.wait_for_widget(PreferencesDialog)


def test_preferences_on_opening_show_general_page_and_arrow_key_skips_heading(drive, ollama):
    async def scenario(user):
        dialog = await open_preferences(user)
        assert isinstance(dialog.page, GeneralPage)
        assert dialog.list.item(1).text() == "Advanced"
        QTest.keyClick(dialog.list, Qt.Key.Key_Down)
        assert dialog.list.currentItem().text().strip() == "Models"

    drive(scenario)


def test_sender_and_language_when_entered_are_saved(drive):
    async def scenario(user):
        await open_preferences(user)
        await enter(user, "Your name", "Example Name ")
        (await control(user, "Your address", QPlainTextEdit)).setPlainText("1 Example Street\nSampletown\n")
        await select(user, "Language", "Deutsch (machine-translated)")
        await wait_for_text(user, "the next time you start the app")
        await user.wait_until(lambda: config.read_settings().language == "de")
        settings = config.read_settings()
        assert (settings.user_name, settings.user_address) == ("Example Name", "1 Example Street\nSampletown")

    drive(scenario)


def test_text_size_when_selected_applies_to_open_window_and_is_saved(drive):
    async def scenario(user):
        editor = user.window.composer.editor
        normal_size = editor.font().pointSizeF()
        await open_preferences(user)
        await select(user, "Text size", "Very large")
        await user.wait_until(lambda: config.read_settings().text_scale_percent == 130)
        assert editor.font().pointSizeF() == pytest.approx(normal_size * 1.3)

    drive(scenario)
    theme.apply_text_scale(100)


@pytest.mark.parametrize("is_set_by_variable", [True, False])
def test_unreachable_ollama_error_names_only_effective_source_of_address(ollama, monkeypatch, is_set_by_variable):
    url = config.get_ollama_host()
    monkeypatch.setattr("desktop_agent.models.ollama.server.query_server", lambda _: None)
    if not is_set_by_variable:
        monkeypatch.delenv("OLLAMA_HOST")
        config.save_settings(ollama_host=url)
    with pytest.raises(SetupError) as error:
        find_server(None)
    assert ("OLLAMA_HOST" in str(error.value)) == is_set_by_variable
    assert ("Preferences" in str(error.value)) != is_set_by_variable
