import asyncio

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QLineEdit

from desktop_agent.ui import preflight
from desktop_agent.ui.approval.dialog import ApprovalDialog
from tests.support.trees import delete, read_texts, script, shell, write, write_files


def get_label_text(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def test_transcript_after_refusal_and_restart_is_unchanged(drive, directory):
    async def first(user):
        assert user.window.focusWidget() is user.window.composer.editor
        await user.click("Choose a folder…")
        picker = await user.wait_for_widget(QFileDialog)
        await asyncio.sleep(0.3)
        QTest.keyClicks(picker.findChild(QLineEdit), str(directory))
        picker.accept()
        await user.wait_until(lambda: user.window.app_state.chat.agent.workspace == directory)
        await user.run_task("Create hello.txt")
        user.send_message("Delete it")
        QTest.keyClick((await user.wait_for_widget(ApprovalDialog)).focusWidget(), Qt.Key.Key_Return)
        await user.wait_until_idle()
        assert (
            user.items[-1] == ("notice", "You said no, so nothing was changed.")
            and ("reply", "Gone.") not in user.items
        )
        seen.extend(user.items)

    async def second(user):
        assert user.window.composer.send_button.isVisible() and not user.window.composer.stop_button.isVisible()
        assert user.items == seen
        await user.wait_until(lambda: user.window.sidebar.list_model.index(0).data() == "Create hello.txt")

    seen = []
    drive(first, write("hello.txt"), "Made.", delete("hello.txt"), "Gone.", workspace=None)
    drive(second, workspace=None)
    assert read_texts(directory) == {"hello.txt": "x"}


def test_approval_shows_diff_and_applies_only_checked_changes(drive, directory):
    async def scenario(user):
        user.send_message("go")
        dialog = await user.wait_for_widget(ApprovalDialog)
        await user.wait_until(lambda: dialog.review.evidence.text.toPlainText() == "-old\n+new")
        await user.click("Show how it was done")
        assert "echo new" in dialog.review.evidence.text.toPlainText()
        QTest.keyClick(dialog.review.table, Qt.Key.Key_Space)
        await user.click("Allow 1 of 2")
        await user.wait_until_idle()

    write_files(directory, {"a.txt": "old\n", "b.txt": "old\n"})
    drive(scenario, shell("echo new | tee a.txt > b.txt"), "ok")
    assert read_texts(directory) == {"a.txt": "old\n", "b.txt": "new\n"}


def test_approval_unchecking_archive_unchecks_deletions(drive, directory):
    async def scenario(user):
        user.send_message("go")
        dialog = await user.wait_for_widget(ApprovalDialog)
        dialog.review.table.select_row(dialog.rows.rows[1])
        QTest.keyClick(dialog.review.table, Qt.Key.Key_Space)
        assert dialog.review.get_counts() == (0, 2) and not dialog.allow.isEnabled()
        QTest.keyClicks(dialog.reason, "only zip")
        QTest.keyClick(dialog.reason, Qt.Key.Key_Return)
        await user.wait_until_idle()
        assert "only zip" in user.window.app_state.config.model.prompts[2].messages[-1].content

    write_files(directory, {"a.txt": "a"})
    drive(
        scenario,
        script("make_zip('z.zip', 'a.txt')\ndelete('a.txt')"),
        "ok",
        script("make_zip('z.zip', 'a.txt')"),
        "ok",
    )
    assert sorted(path.name for path in directory.iterdir()) == ["a.txt", "z.zip"]


def test_receipt_buttons_undo_and_redo(drive, directory):
    async def scenario(user):
        await user.run_task("go")
        await user.click("Undo")
        await user.wait_until(lambda: read_texts(directory) == {})
        await user.click("Redo")
        await user.wait_until(lambda: "Created 2 files" in get_label_text(user.window))

    drive(scenario, [write("a.txt"), write("b.txt")], "ok")


def test_stopped_task_leaves_applicable_draft(drive, directory):
    async def scenario(user):
        user.send_message("go")
        await user.wait_until(lambda: "up\n" in user.window.app_state.chat.items[-1].detail)
        await user.click("Stop")
        await user.wait_until_idle()
        assert read_texts(directory) == {} and "Not done yet: Create a.txt" in get_label_text(user.window)
        await user.click("Make these changes")
        await user.wait_until(lambda: read_texts(directory) == {"a.txt": "x"})

    drive(scenario, write("a.txt"), shell("echo up; sleep 30"))


def test_window_closed_during_approval_changes_nothing(drive, directory):
    async def scenario(user):
        user.send_message("go")
        await user.wait_for_widget(ApprovalDialog)

    async def later(user):
        assert "Not done yet: Delete a.txt" in await user.wait_until(
            lambda: get_label_text(user.window.chat_pane.transcript)
        )
        await user.click("Discard")
        await user.wait_until(lambda: all(kind != "receipt" for kind, _ in user.items))

    write_files(directory, {"a.txt": "a"})
    drive(scenario, delete("a.txt"), "ok")
    drive(later)
    assert read_texts(directory) == {"a.txt": "a"}


def test_invalid_settings_and_unreachable_server_are_reported(drive, home):
    async def scenario(user):
        await user.click("OK")
        await user.run_task("hi")
        assert user.items[-1][0] == "error" and "does not answer" in user.items[-1][1]

    write_files(home, {"settings.json": "{oops"})
    drive(scenario, model=None)
    assert [file.read_text() for file in home.glob("settings.damaged-*")] == ["{oops"]


def test_enter_during_ime_composition_sends_nothing(drive):
    async def scenario(user):
        editor = user.window.composer.editor
        QApplication.sendEvent(editor, QInputMethodEvent("にほん", []))
        QTest.keyClick(editor, Qt.Key.Key_Return)
        confirmed = QInputMethodEvent()
        confirmed.setCommitString("日本")
        QApplication.sendEvent(editor, confirmed)
        assert user.items == []
        await user.run_task("")
        assert user.items[0] == ("request", "日本")

    drive(scenario, "ok")


@pytest.mark.parametrize(
    ("library", "package"),
    [("libxcb-cursor.so.0", "libxcb-cursor0"), ("libEGL.so.1", "libegl1"), ("libdbus-1.so.3", "libdbus-1-3")],
)
def test_preflight_missing_library_names_package(library, package):
    assert f"apt install {package}\n" in preflight.describe_load_error(f"{library}: cannot open shared object file")
