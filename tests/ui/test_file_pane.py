import os
import shutil

import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QDialog, QFileDialog, QLabel, QLineEdit, QMenu, QPushButton

from desktop_agent import config
from desktop_agent.ui.files import tree
from desktop_agent.ui.files.history import HistoryDialog
from desktop_agent.ui.files.mounts import MountsDialog
from desktop_agent.ui.viewer.pane import ViewerPane
from desktop_agent.ui.viewer.preview import PreviewView
from tests.support.trees import create_placeholder, move, read_texts, write, write_files


def get_rows(user, parent=None):
    return {row.text(0): row for row in user.window.browser.tree.iterate_rows(parent)}


def get_row_texts(user, parent=None):
    description_role = Qt.ItemDataRole.AccessibleDescriptionRole
    return [f"{name} {row.data(0, description_role) or ''}".strip() for name, row in get_rows(user, parent).items()]


def get_label_text(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


async def select_row(user, name):
    view = user.window.browser.tree
    row = await user.wait_until(lambda: get_rows(user).get(name))
    view.scrollToItem(row)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.visualItemRect(row).center())
    return row


async def pick_single_path(user, path):
    picker = await user.wait_for_widget(QFileDialog)
    picker.findChild(QLineEdit).setText(str(path))
    picker.accept()


@pytest.fixture
def opened(monkeypatch):
    """The paths passed to `QDesktopServices.openUrl`."""
    paths = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: paths.append(url.toLocalFile()) or True)
    return paths


def test_tree_disk_changes_are_shown_and_chat_changes_marked(drive, directory):
    async def scenario(user):
        await user.run_task("go")
        await user.wait_until(lambda: get_row_texts(user) == ["in Holds changes", "a.txt Edited", "new.txt New"])
        inner = get_rows(user)["in"]
        inner.setExpanded(True)
        await user.wait_until(lambda: get_row_texts(user, inner) == ["b.txt Moved", "c.txt"])
        kept = await select_row(user, "a.txt")
        write_files(directory, {"in/by hand.txt": "", "0.txt": ""})
        await user.wait_until(lambda: "by hand.txt" in get_rows(user, inner) and "0.txt" in get_rows(user))
        assert user.window.browser.tree.currentItem() is kept
        await user.click("Undo")
        await user.wait_until(lambda: get_row_texts(user) == ["in", "0.txt", "a.txt", "b.txt"])
        shutil.rmtree(directory / "in")
        (directory / "a.txt").unlink()
        await user.wait_until(
            lambda: get_row_texts(user) == ["0.txt", "b.txt"] and user.window.browser.details.isHidden()
        )

    write_files(directory, {"a.txt": "a", "b.txt": "b", "in/c.txt": "c"})
    drive(scenario, [write("a.txt"), write("new.txt"), move("b.txt", "in/b.txt")], "ok", confirm=False)


def test_tree_large_directory_is_paginated_and_searchable(drive, directory, monkeypatch):
    async def scenario(user):
        await user.wait_until(lambda: len(get_rows(user)) == 121)
        await select_row(user, "Show more (181 left)")
        await user.wait_until(lambda: get_row_texts(user)[-2:] == ["238.txt", "Show more (61 left)"])
        QTest.keyClick(user.window.browser.tree, Qt.Key.Key_Down)
        assert user.window.browser.tree.selected_entry.name == "119.txt"
        QTest.keyClicks(user.window.browser.search, "299")
        await user.wait_until(lambda: get_row_texts(user) == ["299.txt", "note 299.md deep"])
        QTest.keyClicks(user.window.browser.search, "x9")
        await user.wait_until(lambda: "No file has that" in get_label_text(user.window.browser))

    monkeypatch.setattr(tree, "PAGE_SIZE", 120)
    write_files(directory, {f"{number}.txt": "" for number in range(300)} | {"deep/note 299.md": ""})
    drive(scenario)


def test_preview_reloads_on_change_and_skips_online_files(drive, directory):
    async def scenario(user):
        await select_row(user, "<b>a.txt")
        view = await user.wait_for_widget(PreviewView)
        await user.wait_until(lambda: view.text.toPlainText() == "<img src=x> before")
        await user.run_task("edit it")
        await user.wait_until(lambda: view.text.toPlainText() == "after")
        await select_row(user, "b.csv")
        await user.wait_until(lambda: view.table.isVisible() and view.table.cells.index(1, 1).data() == "3")
        await select_row(user, "c.png")
        await user.wait_until(lambda: view.pages.isVisible() and 0 in view.pages.rendered_pages)
        QTest.keyClick(user.window.browser.tree, Qt.Key.Key_Space)
        larger = await user.wait_for_widget(ViewerPane)
        await user.wait_until(lambda: "30 × 20" in get_label_text(larger))
        await user.click("Close the viewer")
        await select_row(user, "d.txt")
        await user.wait_until(lambda: "only online" in get_label_text(view))
        await user.click("Download and show")
        await user.wait_until(lambda: "no preview for this kind" in get_label_text(view))

    write_files(directory, {"<b>a.txt": "<img src=x> before", "b.csv": "item,cost\ntea,3\n"})
    Image.new("RGB", (30, 20)).save(directory / "c.png")
    create_placeholder(directory / "d.txt")
    drive(scenario, write("<b>a.txt", "after"), "ok", confirm=False)


def test_tree_shortcuts_do_not_affect_other_widgets(drive, directory):
    async def scenario(user):
        await select_row(user, "a.txt")
        history = next(b for b in user.window.findChildren(QPushButton) if b.accessibleName() == "History")
        history.setFocus()
        QTest.keyClick(history, Qt.Key.Key_Space)
        await user.wait_for_widget(HistoryDialog)

    write_files(directory, {"a.txt": "a"})
    drive(scenario)


def test_tree_undecodable_name_is_listed_and_previewed(drive, directory):
    async def scenario(user):
        await select_row(user, "caf\\udce9\\n.txt")
        view = await user.wait_for_widget(PreviewView)
        await user.wait_until(lambda: view.text.toPlainText() == "hello")

    write_files(directory, {os.fsdecode(b"caf\xe9\n.txt"): "hello"})
    drive(scenario)


def test_open_possible_executable_requires_confirmation(drive, directory, opened):
    async def scenario(user):
        for name in [*executables, "link.pdf"]:
            await select_row(user, name)
            await user.click("Open")
            question = await user.wait_for_widget(QDialog)
            assert "may run it as a program" in get_label_text(question)
            QTest.keyClick(question, Qt.Key.Key_Return)
        assert opened == []
        await select_row(user, "run.sh")
        await user.click("Open")
        await user.click("Open anyway")
        await user.wait_until(lambda: opened == [str(directory / "run.sh")])
        await select_row(user, "notes.txt")
        QTest.keyClick(user.window.browser.tree, Qt.Key.Key_Return)
        await user.wait_until(lambda: opened[1:] == [str(directory / "notes.txt")])
        await user.click("Show in its folder")
        await user.wait_until(lambda: opened[2:] == [str(directory)])

    executables = {
        "run.sh": "ls",
        "a.pdf.desktop": "x",
        "page.html": "x",
        "m.xlsm": "x",
        "plain": "x",
        "a.txt": "#!/bin/sh",
    }
    write_files(directory, executables | {"notes.txt": "hello"})
    (directory / "link.pdf").symlink_to("run.sh")
    drive(scenario)


def test_ask_about_file_attaches_it(drive, directory):
    async def scenario(user):
        view = user.window.browser.tree
        row = await select_row(user, "lease.txt")
        assert [url.toLocalFile() for url in view.mimeData([row]).urls()] == [str(directory / "lease.txt")]
        view.customContextMenuRequested.emit(view.visualItemRect(row).center())
        menu = await user.wait_for_widget(QMenu)
        next(action for action in menu.actions() if action.text() == "Copy its path").trigger()
        menu.close()
        assert QGuiApplication.clipboard().text() == str(directory / "lease.txt")
        await user.click("Ask about this")
        await user.run_task("When is it due?")
        chat = user.window.app_state.chat
        assert user.window.app_state.data.sessions.get_transcript(chat.id)[0].attachments == (
            str(directory / "lease.txt"),
        )

    write_files(directory, {"lease.txt": "Due in May."})
    drive(scenario, "In May.")


def test_mount_is_read_only_until_made_writable(drive, directory, tmp_path):
    async def scenario(user):
        await user.click("Folders in this chat")
        dialog = await user.wait_for_widget(MountsDialog)
        await user.click("Add a folder…")
        await pick_single_path(user, tmp_path)
        await user.wait_until(lambda: "overlaps" in dialog.problem.text())
        await user.click("Add a folder…")
        await pick_single_path(user, other)
        await user.wait_until(lambda: get_row_texts(user) == ["Downloads Read-only"])
        await user.click("Done")
        await user.run_task("fetch it")
        assert read_texts(other) == {"bill.txt": "x"}
        await user.click("Folders in this chat")
        dialog = await user.wait_for_widget(MountsDialog)
        QTest.keyClick(dialog.findChild(QComboBox), Qt.Key.Key_Down)
        await user.wait_until(lambda: get_row_texts(user) == ["Downloads Can change"])
        await user.click("Done")
        await user.run_task("fetch it")
        assert (read_texts(other), read_texts(directory)) == ({}, {"bill.txt": "x"})
        await user.click("Folders in this chat")
        await user.click("Remove Downloads from this chat")
        await user.wait_until(lambda: get_row_texts(user) == ["bill.txt Moved"])

    write_files(other := tmp_path / "Downloads", {"bill.txt": "x"})
    fetch = move("Downloads/bill.txt", "bill.txt")
    drive(scenario, fetch, "It is read-only.", fetch, "ok", confirm=False)


def test_recent_directories_exclude_deleted_ones(drive, directory, tmp_path):
    async def visit(user):
        here = str(user.window.app_state.chat.agent.workspace)
        await user.wait_until(lambda: here in config.read_settings().recent_folders)

    async def scenario(user):
        await user.click("Folder: folder")
        menu = await user.wait_for_widget(QMenu)
        assert [action.text() for action in menu.actions()][:2] == ["R&&D", ""]
        menu.actions()[0].trigger()
        menu.close()
        await user.wait_until(lambda: get_row_texts(user) == ["plan.txt"])

    write_files(tmp_path, {"R&D/plan.txt": "", "gone/a": ""})
    for name in ("R&D", "gone"):
        drive(visit, workspace=tmp_path / name)
    shutil.rmtree(tmp_path / "gone")
    drive(scenario)


def test_history_dialog_undoes_single_file_and_clears(drive, directory):
    async def scenario(user):
        await user.run_task("go")
        await user.run_task("again")
        await user.click("History")
        history = await user.wait_for_widget(HistoryDialog)
        history.task_list.setCurrentRow(1)
        await user.wait_until(lambda: history.view.text.toPlainText() == "+x")
        await user.click("Undo this file")
        await user.click("Undo 1 later task first")
        await user.wait_until(lambda: "Partly undone" in history.task_list.item(1).text())
        assert read_texts(directory) == {"b.txt": "x"} and "of 10.0 GB" in history.usage.text()
        await user.click("Redo the task")
        await user.wait_until(lambda: read_texts(directory) == {"a.txt": "x", "b.txt": "x"})
        await user.click("Clear…")
        await user.click("Clear")
        await user.wait_until(lambda: history.task_list.count() == 0 and "Nothing yet" in get_label_text(history))

    drive(scenario, [write("a.txt"), write("b.txt")], "ok", move("a.txt", "c.txt"), "ok", confirm=False)
