import asyncio
import threading

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QDialog, QLineEdit, QWidget

from desktop_agent import config
from desktop_agent.config import network
from desktop_agent.retrieval import search_model
from desktop_agent.ui import theme
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.preferences.dialog import PreferencesDialog
from desktop_agent.ui.setup import SetupDialog
from desktop_agent.ui.transfer import format_remaining_time
from tests.installer.test_saved_models import OllamaWithStore
from tests.support.fake_cloud import FakeCloud
from tests.support.fake_ollama import FakeOllama
from tests.support.fake_ollama import make_text_chunks as streams
from tests.support.trees import delete, read_texts, write, write_files
from tests.ui.test_file_pane import get_label_text, pick_single_path

KEY = "sk-test-0123456789"


class FakeKeyring(KeyringBackend):
    """A keyring whose unlock prompt stays up until `answered` is set."""

    priority = -1

    def __init__(self):
        super().__init__()
        self.keys = {}
        self.locked = False
        self.answered = threading.Event()

    def get_password(self, service, name):
        return self.keys.get(name)

    def set_password(self, service, name, key):
        if self.locked:
            self.answered.wait(30)
            raise KeyringLocked
        self.keys[name] = key

    def delete_password(self, service, name):
        del self.keys[name]


@pytest.fixture
def fake_keyring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", made := FakeKeyring())
    return made


async def open_preferences(user, page):
    dialog = PreferencesDialog(user.window.app_state, user.window)
    user.window.tasks.start(dialog.browse(page))
    return await user.wait_for_widget(PreferencesDialog)


async def control(user, name, kind=QWidget):
    def find():
        return next((w for w in user.window.findChildren(kind) if w.accessibleName() == name and w.isVisible()), None)

    return await user.wait_until(find)


async def press(user, name):
    QTest.keyClick(await control(user, name, QAbstractButton), Qt.Key.Key_Space)


async def enter(user, name, text):
    field = await control(user, name, QLineEdit)
    field.selectAll()
    QTest.keyClick(field, Qt.Key.Key_Delete)
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


async def select(user, name, text):
    box = await control(user, name, QComboBox)
    box.setCurrentText(text)
    box.activated.emit(box.currentIndex())


async def wait_for_text(user, text):
    await user.wait_until(lambda: text in get_label_text(user.window))


def test_every_page_opens_with_accessible_names(drive, ollama):
    async def scenario(user):
        dialog = await open_preferences(user, "models")
        for index in range(dialog.list.count()):
            if not dialog.list.item(index).flags():
                continue
            dialog.list.setCurrentRow(index)
            await user.wait_until(
                lambda: dialog.page.findChildren(QAbstractButton) or dialog.page.findChildren(QComboBox)
            )
            await asyncio.sleep(0.1)
            controls = [w for kind in (QAbstractButton, QComboBox, QLineEdit) for w in dialog.page.findChildren(kind)]
            own = [w for w in controls if w.isVisible() and not isinstance(w.parent(), QComboBox)]
            assert own and all(w.accessibleName() and w.focusPolicy() & Qt.FocusPolicy.TabFocus for w in own)
            assert dialog.page.minimumSizeHint().width() < 640, dialog.list.item(index).text()

    drive(scenario)


def test_tab_order_follows_layout_and_arrow_keys_save(drive, ollama):
    async def scenario(user):
        dialog = await open_preferences(user, "models")
        await control(user, "big:8b: Use")
        dialog.list.setFocus()
        stops = []
        for _ in range(5):
            QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Tab)
            stops.append(dialog.focusWidget().accessibleName())
        assert stops[:4] == ["big:8b: Use", "Save big:8b to a file", "Delete big:8b", "Add a model…"]
        assert stops[4].startswith("Search by meaning")
        dialog.open_page("approvals")
        dialog.activateWindow()
        (first := await control(user, "Ask before anything is lost (recommended)")).setFocus()
        await user.wait_until(first.hasFocus)
        QTest.keyClick(first, Qt.Key.Key_Down)
        await user.wait_until(lambda: config.read_settings().confirm == "always")

    drive(scenario)


def test_models_are_listed_chosen_and_deleted(drive, ollama):
    async def scenario(user):
        dialog = await open_preferences(user, "models")
        await wait_for_text(user, "too large for this computer's memory")
        await user.click("small:1b: Use")
        await user.wait_until(lambda: config.read_settings().model == "ollama/small:1b")
        await select(user, "Context size", "4,096 tokens")
        await user.wait_until(lambda: user.window.app_state.chat.agent.config.context_size == 4096)
        await control(user, "big:8b: Use")
        await user.click("Delete small:1b")
        QTest.keyClick(await user.wait_until(lambda: dialog.findChild(QDialog)), Qt.Key.Key_Return)
        assert "small:1b" in ollama.models
        await user.click("Delete small:1b")
        await user.click("Delete")
        await wait_for_text(user, "small:1b was deleted")
        await user.wait_until(
            lambda: user.window.app_state.capabilities and user.window.app_state.capabilities.name == "big:8b"
        )
        assert "small:1b" not in ollama.models and config.read_settings().model is None

    ollama.add("small:1b", "1B")
    ollama.add("huge:900b", "900B", size=1e13)
    drive(scenario, model=None)


def test_model_export_and_import_round_trip(drive, tmp_path, directory, monkeypatch):
    async def scenario(user):
        await open_preferences(user, "models")
        await user.click("Save small:3b to a file")
        await pick_single_path(user, directory)
        await wait_for_text(user, f"Saved as {directory / 'small-3b.ollama'}")
        del server.models["small:3b"]
        await user.click("Add a model…")
        await user.click("File…")
        await pick_single_path(user, directory / "small-3b.ollama")
        await user.click("Add")
        await user.wait_until(lambda: config.read_settings().model == "ollama/small:3b")
        assert [body["model"] for body in server.created()] == ["small:3b"]

    with OllamaWithStore(tmp_path / "store", b"weights") as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        drive(scenario, model=None)


def test_server_address_is_saved_only_if_reachable(drive, monkeypatch):
    async def scenario(user):
        await open_preferences(user, "models")
        await enter(user, "Ollama's address", "127.0.0.1:9")
        await wait_for_text(user, "does not answer at http://127.0.0.1:9")
        assert config.read_settings().ollama_host == first.host
        await enter(user, "Ollama's address", second.host)
        await wait_for_text(user, "other:3b")
        assert config.read_settings().ollama_host == second.host

    monkeypatch.delenv("OLLAMA_HOST")
    with FakeOllama() as first, FakeOllama() as second:
        config.save_settings(ollama_host=first.host)
        second.add("other:3b", "3B")
        drive(scenario, model=None)


def test_setup_without_model_leads_to_completed_task(drive, ollama, monkeypatch):
    monkeypatch.setattr(search_model, "is_model_installed", lambda: True)

    def slowly():
        yield {"status": "pulling", "digest": "a", "total": 4_000_000_000, "completed": 1_000_000_000}
        ollama.closing.wait(30)

    async def scenario(user):
        await user.click("Set up a model…")
        dialog = await user.wait_for_widget(SetupDialog)
        assert all(path != "/api/pull" for path, *_ in ollama.requests)
        await user.click("Download")
        await wait_for_text(user, "Hugging Face instead")
        await enter(user, "Model name, address or file", "new:8b")
        await wait_for_text(user, "1.0 GB of 4.0 GB")
        QTest.keyClick(dialog, Qt.Key.Key_Escape)
        await wait_for_text(user, "Stop the download?")
        await user.click("Cancel")
        assert dialog.transfer.isVisible()
        await user.click("Cancel")
        await wait_for_text(user, "so far is kept")
        ollama.add("new:8b", "8B")
        await user.click("Resume")
        await user.wait_until(lambda: user.window.app_state.capabilities)
        await user.run_task("hi")
        assert user.items[-1] == ("reply", "Hello.") and config.read_settings().model == "ollama/new:8b"

    ollama.models.clear()
    ollama.pulls = [[{"error": "pull model manifest: dial tcp"}], slowly()]
    ollama.replies = [streams("Hel", "lo.")]
    drive(scenario, model=None)


def test_remaining_time_requires_minimum_sample():
    assert format_remaining_time(10, 1, 1000) == format_remaining_time(0, 60, 1000) == ""
    assert (format_remaining_time(100, 60, 1000), format_remaining_time(100, 60, 5)) == (
        "about 10 minutes left",
        "about a minute left",
    )


def test_provider_server_is_added_tested_and_removed(drive, fake_keyring, home):
    async def scenario(user):
        await open_preferences(user, "providers")
        await enter(user, "Server name", "Office")
        await enter(user, "Server address", "two words")
        await wait_for_text(user, "not a server address")
        await enter(user, "Server address", server.url)
        await wait_for_text(user, "Office needs a key")
        await user.click("Office: Add key")
        await enter(user, "Office: Key", KEY)
        await wait_for_text(user, "did not accept the key")
        server.listing = listing
        await user.click("Office: Test")
        await wait_for_text(user, "It works. Models on offer: 2.")
        assert server.requests[-1][2]["Authorization"] == f"Bearer {KEY}" and list(fake_keyring.keys.values()) == [KEY]
        for field in user.window.findChildren(QLineEdit):
            field.undo()
            assert KEY not in field.text() + get_label_text(user.window)
        box = await control(user, "Office: Model", QComboBox)
        await user.wait_until(lambda: box.currentText() == "chat-a")
        await user.click("Office: Use this model")
        await user.wait_until(lambda: config.read_settings().model == "office/chat-a")
        await user.click("Office: Remove")
        await user.wait_until(lambda: not (config.read_settings().model or config.read_settings().servers))
        assert fake_keyring.keys == {}

    with FakeCloud() as server:
        listing = server.listing
        server.listing = (401, {})
        drive(scenario)
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_azure_key_is_saved_with_address(drive, fake_keyring):
    async def scenario(user):
        await open_preferences(user, "providers")
        await user.click("Azure OpenAI: Add key")
        await enter(user, "Azure OpenAI: Key", KEY)
        await wait_for_text(user, "needs the address of your resource")
        await enter(user, "Address of your resource", server.url)
        await enter(user, "Azure OpenAI: Key", KEY)
        await wait_for_text(user, "It works.")
        assert server.requests[-1][2]["api-key"] == KEY and list(fake_keyring.keys) == [f"AZURE_API_KEY {server.url}"]
        await user.click("Azure OpenAI: Remove the key")
        await wait_for_text(user, "The key was removed")
        assert fake_keyring.keys == {}

    with FakeCloud() as server:
        drive(scenario)


def test_key_without_keyring_is_not_saved(drive, home, monkeypatch):
    async def scenario(user):
        await open_preferences(user, "providers")
        await user.click("OpenAI: Add key")
        await enter(user, "OpenAI: Key", KEY)
        await wait_for_text(user, "has no keyring")
        await wait_for_text(
            user, "The key comes from the variable GROQ"
        )  # each provider's key source loads in a thread
        assert "OPENAI_API_KEY" in get_label_text(user.window)

    monkeypatch.setenv("GROQ_API_KEY", "other")
    drive(scenario)
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_locked_keyring_does_not_block_other_operations(drive, fake_keyring):
    async def scenario(user):
        dialog = await open_preferences(user, "providers")
        await user.click("OpenAI: Add key")
        await enter(user, "OpenAI: Key", KEY)
        await wait_for_text(user, "Waiting for the keyring")
        dialog.open_page("network")
        await press(user, "Offline")
        await user.wait_until(network.is_offline)
        await user.click("Close")
        await user.wait_until(lambda: not user.window.findChildren(PreferencesDialog))
        fake_keyring.answered.set()
        await wait_for_text(user, "The key was not saved: the keyring is locked")

    fake_keyring.locked = True
    drive(scenario)


def test_revoked_grant_requires_approval_again(drive, directory):
    async def scenario(user):
        user.window.app_state.chat.agent.standing.add("delete")
        await user.run_task("one")
        first = user.window.app_state.chat.id
        await user.window.app_state.new_chat()
        await open_preferences(user, "approvals")
        await user.click("Delete files: Ask again")
        await user.click(f"{directory}: Ask again")
        await wait_for_text(user, "None. You are asked")
        assert config.read_settings().shared_folders == {"OpenAI": []}
        await user.click("Close")
        await user.window.app_state.open_chat(first)
        user.send_message("two")
        await user.wait_for_widget(ApprovalDialog)
        assert read_texts(directory) == {"b.txt": ""}

    write_files(directory, {"a.txt": "", "b.txt": ""})
    config.save_settings(shared_folders={"OpenAI": [str(directory)]})
    drive(scenario, delete("a.txt"), "ok", delete("b.txt"), "ok")


def test_disabling_confirmation_requires_consent_and_applies_to_open_chats(drive, directory):
    async def scenario(user):
        page = (await open_preferences(user, "approvals")).page
        await press(user, "Do not ask")
        await user.click("Cancel")
        await user.wait_until(lambda: page.level.value is True)
        assert config.read_settings().confirm is True
        await press(user, "Do not ask")
        await user.click("Stop asking")
        await user.wait_until(lambda: user.window.app_state.chat.agent.config.confirm is False)
        await user.click("Close")
        await user.run_task("go")
        assert read_texts(directory) == {}

    write_files(directory, {"a.txt": ""})
    drive(scenario, delete("a.txt"), "ok")


def test_confirmation_level_from_environment_is_read_only(drive, monkeypatch):
    async def scenario(user):
        page = (await open_preferences(user, "approvals")).page
        await wait_for_text(user, "DESKTOP_AGENT_CONFIRM")
        assert page.level.value is False and not page.level.isEnabled()

    monkeypatch.setenv("DESKTOP_AGENT_CONFIRM", "false")
    drive(scenario)


def test_switch_reverts_when_save_fails(drive, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    async def scenario(user):
        page = (await open_preferences(user, "network")).page
        monkeypatch.setattr(config.settings, "write_atomically", full)
        await press(user, "Offline")
        await wait_for_text(user, "not saved: No space left")
        assert not page.offline.isChecked() and not network.is_offline() and page.reach.isEnabled()

    drive(scenario)


def test_site_list_stores_host_names(drive):
    async def scenario(user):
        await open_preferences(user, "network")
        await enter(user, "Open without asking", "https://Example.org/a/page?x=1")
        await user.wait_until(lambda: config.read_settings().allowed_sites == ["example.org"])
        await control(user, "Remove example.org")
        await enter(user, "Open without asking", "not a site")
        await wait_for_text(user, "not the name of a site")
        await user.click("Remove example.org")
        await user.wait_until(lambda: config.read_settings().allowed_sites == [])
        await press(user, "Only the sites that I list")
        await enter(user, "Sites that tasks may reach", "example.com")
        await user.wait_until(lambda: user.window.app_state.chat.agent.config.network == ["example.com"])
        await press(user, "Nothing")
        await user.wait_until(lambda: user.window.app_state.chat.agent.config.network == "none")

    drive(scenario)


def test_storage_is_measured_and_cleared(drive, directory, home):
    async def scenario(user):
        await user.run_task("go")
        await open_preferences(user, "storage")
        await wait_for_text(user, "5 KB of 10.0 GB")
        await select(user, "Limit", "2 GB")
        await wait_for_text(user, "5 KB of 2.0 GB")
        await user.click("Earlier versions of your files: Clear…")
        await user.click("Clear")
        await wait_for_text(user, "0 bytes of 2.0 GB")
        await wait_for_text(user, "70 KB")
        await user.click("Unfinished downloads: Delete…")
        await user.click("Delete")
        await user.wait_until(lambda: "Unfinished downloads" not in get_label_text(user.window))
        assert read_texts(directory) == {"a.txt": "x" * 5000} and user.window.app_state.chat.agent.history() == []

    write_files(home, {"downloads/model/part": "x" * 70_000})
    drive(scenario, write("a.txt", "x" * 5000), "ok")


def test_theme_applies_immediately_and_is_saved(drive):
    async def scenario(user):
        await open_preferences(user, "appearance")
        await select(user, "Theme", "Dark")
        assert theme.is_dark()
        await user.wait_until(lambda: config.read_settings().theme == "dark")

    drive(scenario)
