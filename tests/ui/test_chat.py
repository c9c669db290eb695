"""The conversation: queueing, resending, attaching, searching, and chats side by side."""

import asyncio
from contextlib import closing
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from desktop_agent import ScriptedModel, call
from desktop_agent.api import Data
from desktop_agent.config import get_attachments_directory, read_settings, save_settings
from desktop_agent.core.errors import SetupError
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.chat.attachments import Thumbnail
from desktop_agent.ui.chat.editor import Editor
from tests.support.chats import save_chat
from tests.support.fake_ollama import make_text_chunks
from tests.support.trees import delete, read_texts, write, write_files

Key = Qt.Key


class BlockingModel(ScriptedModel):
    """It replies only while `free` is set."""

    def __init__(self, *replies):
        super().__init__(*replies)
        self.free = asyncio.Event()

    async def reply(self, prompt, on_chunk):
        if prompt.max_tokens > 1:
            await self.free.wait()
        return await super().reply(prompt, on_chunk)


def get_model_messages(user):
    return [message.content for message in user.window.app_state.cli_config.model.prompts[-1].messages[1:]]


def create_image():
    made = QImage(40, 20, QImage.Format.Format_RGB32)
    made.fill(QColor("teal"))
    return made


def test_message_typed_during_run_is_queued_and_restored_after_stop(drive):
    async def scenario(user):
        user.send_message("one")
        user.send_message("two")
        model.free.set()
        await user.wait_until_idle()
        assert user.items == [("request", "one"), ("reply", "A."), ("request", "two"), ("reply", "B.")]
        model.free.clear()
        user.send_message("three")
        user.send_message("four")
        await user.wait_until(lambda: user.window.composer.status.text().startswith("Thinking…"))
        await user.click("Stop")
        await user.wait_until_idle()
        assert user.window.composer.editor.toPlainText() == "four" and ("request", "four") not in user.items

    drive(scenario, model=(model := BlockingModel("A.", "B.")), tools=[])


@pytest.mark.parametrize(("choice", "files"), [("Undo and send", ["b"]), ("Keep the changes and send", ["a", "b"])])
def test_edited_request_replaces_original_and_offers_undo(drive, directory, choice, files):
    async def scenario(user):
        await user.run_task("first")
        await user.click("Edit and send again")
        editor = await user.wait_until(lambda: user.window.chat_pane.transcript.findChild(Editor))
        editor.show_text("second")
        QTest.keyClick(editor, Key.Key_Return)
        (await user.wait_until(QApplication.activeModalWidget)).reject()
        await user.wait_until_idle()
        assert user.items[0] == ("request", "first") and editor.toPlainText() == "second"
        QTest.keyClick(editor, Key.Key_Return)
        await user.click(choice)
        await user.wait_until_idle()
        assert "first" not in get_model_messages(user) and [text for kind, text in user.items if kind == "request"] == [
            "second"
        ]
        seen.extend(user.items)

    async def later(user):
        assert user.items == seen

    seen = []
    drive(scenario, write("a"), "ok", write("b"), "ok")
    drive(later)
    assert sorted(read_texts(directory)) == files


def test_invalid_key_offers_preferences_and_retry_replaces_error(drive):
    async def scenario(user):
        await user.run_task("earlier")
        await user.run_task("hi")
        await user.click("Check the key…")
        dialog = await user.wait_until(QApplication.activeModalWidget)
        assert "Providers" in dialog.list.currentItem().text()
        dialog.reject()
        user.window.app_state.chat.resend(user.window.app_state.chat.items[-1])
        await user.wait_until_idle()
        assert [text for _, text in user.items] == ["earlier", "Yes.", "hi", "Hello."]
        assert get_model_messages(user) == ["earlier", "Yes.", "hi"]

    drive(scenario, "Yes.", SetupError("Wrong key.", "key"), "Hello.", tools=[])


def test_attachments_mention_drop_and_paste_are_sent(drive, directory, tmp_path):
    async def scenario(user):
        composer = user.window.composer
        QTest.keyClicks(composer.editor, "Read @INVO")
        await user.wait_until(lambda: composer.mentions.isVisible() and composer.mentions.count() == 1)
        QTest.keyClick(composer.editor, Key.Key_Return)
        assert composer.editor.toPlainText() == "Read bills/invoice.txt " and user.items == []
        dropped = QMimeData()
        actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
        dropped.setUrls([QUrl.fromLocalFile(tmp_path / "outside.txt")])
        drop = QDropEvent(QPointF(), actions, dropped, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier)
        user.window.chat_pane.dropEvent(drop)
        assert drop.dropAction() == Qt.DropAction.CopyAction
        pasted = QMimeData()
        pasted.setImageData(create_image())
        composer.editor.insertFromMimeData(pasted)
        await user.wait_until(lambda: len(composer.attachments) == 3)
        await user.run_task("")
        assert (
            "(Attached: bills/invoice.txt, outside.txt, picture-" in get_model_messages(user)[0]
            and not composer.attachments
        )
        kept = Path(user.window.app_state.chat.items[0].attachments[2])
        assert kept.parent == get_attachments_directory() / user.window.app_state.chat.id and kept.exists()
        await user.window.app_state.delete_chat(user.window.app_state.chat.id)
        assert not kept.parent.exists() and user.items == []

    write_files(directory, {"bills/invoice.txt": "x", "other.txt": "x"})
    write_files(tmp_path, {"outside.txt": "x"})
    drive(scenario, "ok", tools=[])


def test_receipt_thumbnail_is_shown_until_undo(drive, directory):
    async def scenario(user):
        await user.run_task("go")
        thumbnail = await user.wait_for_widget(Thumbnail)
        await user.wait_until(lambda: not thumbnail.picture.isNull())
        assert thumbnail.picture.pixelColor(5, 5) == QColor("teal")
        await user.click("Undo")
        await user.wait_until(lambda: not any(one.isVisible() for one in user.window.findChildren(Thumbnail)))

    create_image().save(str(directory / "a.png"))
    drive(scenario, call("copy_file", source="a.png", destination="chart.png"), "ok")


def test_unsent_text_after_restart_is_restored_per_chat(drive):
    async def first(user):
        user.send_message("running")
        user.send_message("queued")
        await user.wait_until(lambda: user.window.app_state.sessions)
        await user.window.app_state.new_chat()
        QTest.keyClicks(user.window.composer.editor, "half a thought")

    async def second(user):
        assert user.window.composer.editor.toPlainText() == "half a thought"
        await user.window.app_state.open_chat((await user.wait_until(lambda: user.window.app_state.sessions))[0].id)
        assert user.window.composer.editor.toPlainText() == "queued"

    drive(first, model=BlockingModel())
    drive(second)


def test_background_chat_notifies_and_defers_approval(drive, directory):
    async def scenario(user):
        window = user.window
        notices = []
        window.notify = lambda *notice: notices.append(notice)
        user.send_message("Delete it")
        await window.app_state.new_chat()
        model.free.set()
        title, text, come = (await user.wait_until(lambda: notices))[0]
        assert (title, text) == ("A task needs your answer", "Delete a.txt")
        await user.run_task("Meanwhile")
        await user.wait_until(lambda: len(window.app_state.sessions) == 2)
        assert user.items[-1] == ("reply", "Hello.") and not window.findChild(ApprovalDialog)
        assert "Needs your answer" in window.sidebar.list_model.get_subtitle(window.app_state.sessions[1])[0]
        come()
        await user.click("Decide later")
        await user.click("Make these changes")
        await user.click("Allow")
        await user.wait_until(lambda: read_texts(directory) == {})

    write_files(directory, {"a.txt": "a"})
    drive(scenario, model=(model := BlockingModel(delete("a.txt"), "ok", "Hello.")))


def test_session_grant_survives_reconfiguration_and_chat_switch(drive, directory):
    async def scenario(user):
        app_state = user.window.app_state
        user.send_message("go")
        (await user.wait_for_widget(ApprovalDialog)).always.click()
        await user.click("Allow")
        await user.wait_until_idle()
        session = app_state.chat.id
        await app_state.new_chat()
        await app_state.open_chat(session)
        save_settings(network="none")
        app_state.reload_settings()
        await user.run_task("again")
        assert read_texts(directory) == {} and app_state.chat.agent.config.network == "none"

    write_files(directory, {"a": "a", "b": "b"})
    drive(scenario, delete("a"), "ok", delete("b"), "ok")


def test_chat_list_search_rename_export_and_delete_work(drive, directory, tmp_path):
    async def scenario(user):
        window = user.window
        sidebar = user.window.sidebar
        await user.wait_until(lambda: sidebar.list_model.rowCount() == 100)
        QTest.keyClicks(sidebar.search, "walrus")
        await user.wait_until(lambda: sidebar.list_model.rowCount() == 1)
        QTest.keyClick(sidebar.search, Key.Key_Return)
        await user.wait_until(
            lambda: window.chat_pane.transcript and any("Walrus" in i.text for i in window.chat_pane.transcript.cards)
        )
        window.chat_actions.rename("long")
        dialog = await user.wait_until(QApplication.activeModalWidget)
        QTest.keyClicks(dialog.findChild(QLineEdit), "Zoo\r")
        await user.wait_until(lambda: window.chat_pane.title.text() == "Zoo")
        window.chat_actions.export("long")
        dialog = await user.wait_for_widget(QFileDialog)
        dialog.findChild(QLineEdit).setText(str(tmp_path / "zoo.md"))
        dialog.accept()
        await user.wait_until(
            lambda: (tmp_path / "zoo.md").exists() and "A Walrus." in (tmp_path / "zoo.md").read_text()
        )
        window.chat_actions.delete("long")
        await user.click("Delete")
        await user.wait_until(lambda: sidebar.list_model.rowCount() == 0 and user.items == [])

    with closing(Data()) as data:
        save_chat(data, "long", directory, [(f"q{n}", "A Walrus." if n == 20 else "ok") for n in range(80)])
        for n in range(150):
            save_chat(data, f"chat{n}", directory, [("hi", "ok")])
    drive(scenario)


def test_empty_chat_suggests_tasks_for_workspace(drive, directory):
    async def scenario(user):
        await user.click("Summarise lease.pdf")
        assert user.window.composer.editor.toPlainText() == "Summarise lease.pdf" and user.items == []

    write_files(directory, {"lease.pdf": "x"})
    drive(scenario)


def test_model_switch_applies_to_next_message(drive, ollama):
    async def scenario(user):
        await user.run_task("one")
        await user.click("Choose the model")
        menu = await user.wait_until(QApplication.activePopupWidget)
        next(action for action in menu.actions() if action.text() == "other:8b").trigger()
        menu.close()
        await user.run_task("two")
        await user.wait_until(lambda: user.window.composer.picker.button.text() == "other:8b")
        assert [text for _, text in user.items] == ["one", "A.", "two", "B."]

    ollama.add("first:8b", "8B")
    ollama.add("other:8b", "8B")
    ollama.replies = [make_text_chunks("A."), make_text_chunks("B.")]
    drive(scenario, model="first:8b", tools=[])
    last = [body for path, body, *_ in ollama.requests if path == "/api/chat"][-1]
    assert last["model"].startswith("other:8b") and last["messages"][1]["content"] == "one"
    assert read_settings().model == "ollama/other:8b"


def test_editor_height_grows_up_to_limit(drive):
    async def scenario(user):
        editor = user.window.composer.editor
        heights = []
        for text in ("a", "word " * 50, "a\n" * 20, "a\n" * 2000, ""):
            editor.show_text(text)
            heights.append(editor.height())
        assert heights[0] == heights[4] < heights[1] < heights[2] == heights[3]

    drive(scenario)
