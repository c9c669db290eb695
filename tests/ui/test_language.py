import pytest
from PySide6.QtCore import QLocale, QTranslator

from desktop_agent import call, config
from desktop_agent.ui import i18n
from tests.support.trees import write_files
from tests.ui.test_file_pane import get_label_text


@pytest.fixture
def german(qapp, monkeypatch):
    monkeypatch.setattr(i18n, "_catalog", i18n.get_catalog())  # restored on teardown
    previous_locale = QLocale()
    config.save_settings(language="de")
    i18n.load_translation(qapp)
    yield
    QLocale.setDefault(previous_locale)
    for translator in qapp.findChildren(QTranslator):
        qapp.removeTranslator(translator)


def test_german_window_translates_receipt_and_conflict_but_not_model_input(german, drive, directory):
    async def scenario(user):
        await user.run_task("move them")
        await user.wait_until(lambda: "Verschoben: 2 Dateien nach Old" in get_label_text(user.window))
        step = next(item for item in user.window.app_state.chat.items if item.kind == "step")
        assert "Moved 2 files to Old." in step.detail
        (directory / "a.txt").write_text("new")
        await user.click("Rückgängig")
        await user.wait_until(lambda: "a.txt existiert bereits und würde überschrieben." in get_label_text(user.window))
        await user.click("Abbrechen")

    write_files(directory, {"a.txt": "a", "b.txt": "b"})
    drive(scenario, call("run_script", code="move(files('*.txt'), 'Old/')"), "Done.", confirm=False)
