from dataclasses import replace

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import Citation, FieldValue, PlanEvent, ProgressEvent, Record
from desktop_agent.api.runner import TaskRunner
from desktop_agent.ui.approval.change_model import Column
from desktop_agent.ui.approval.change_rows import RowGroup
from desktop_agent.ui.approval.change_table import ROWS_MIME_TYPE
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.chat.cards.outcomes import ReceiptCard
from desktop_agent.ui.chat.cards.steps import ProgressCard
from tests.support.evidence import RUN_OPERATOR, ScriptedOperator
from tests.support.trees import move, read_texts, script, write, write_files

FILES = {"a.txt": "gas bill", "b.txt": "bank letter", "c.txt": "water bill"}
MOVES = [move("a.txt", "Bills/a.txt"), move("b.txt", "Bank/b.txt"), move("c.txt", "Bills/c.txt")]
AMENDED_MOVES = script("move('a.txt', 'Bills/')\nmove('b.txt', 'Money/')\nmove('c.txt', 'Bills/')")
SENDER = FieldValue("sender", "gas", Citation("a.txt", "gas bill", rows=(1,)))
RECORDS = (Record("a.txt", (SENDER,), reason="From the gas company"), Record("c.txt", doubt="Could be House"))


def get_lines(table):
    return [
        f"[{line.directory or line.section.name}]" if isinstance(line, RowGroup) else line.name
        for line in table.changes.lines
    ]


def click_cell(table, name, column=Column.NAME, modifier=Qt.KeyboardModifier.NoModifier):
    rect = table.visualRect(table.changes.index(get_lines(table).index(name), column))
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, modifier, rect.center())


async def edit_current_cell(user, table, text):
    QTest.keyClick(table, Qt.Key.Key_Return)
    editor = table.indexWidget(table.currentIndex())
    field = editor.lineEdit() if isinstance(editor, QComboBox) else editor
    field.selectAll()
    QTest.keyClicks(editor, text)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    await user.wait_until(lambda: not any(child.isVisible() for child in table.findChildren(QLineEdit)))


async def open_review(user):
    user.send_message("go")
    dialog = await user.wait_for_widget(ApprovalDialog)
    return dialog, dialog.review.table


@pytest.fixture
def operator(monkeypatch, directory):
    write_files(directory, FILES)
    return ScriptedOperator(monkeypatch, records=RECORDS)


def test_review_keyboard_edits_are_applied_remembered_and_undone(drive, directory, operator):
    async def scenario(user):
        dialog, table = await open_review(user)
        assert get_lines(table) == ["[UNCERTAIN]", "c.txt", "[Bank]", "b.txt", "[Bills]", "a.txt"]
        await user.wait_until(lambda: dialog.review.evidence.preview.preview.text == "water bill")
        click_cell(table, "c.txt", Column.DIRECTORY)
        await edit_current_cell(user, table, "House")
        await user.wait_until(lambda: not table.isColumnHidden(Column.REMEMBER))
        QTest.keyClick(table, Qt.Key.Key_Right)
        QTest.keyClick(table, Qt.Key.Key_Space)
        click_cell(table, "a.txt")
        await edit_current_cell(user, table, "Gas 1.5")
        QTest.keyClick(dialog, Qt.Key.Key_Escape)
        controls = [child for child in dialog.findChildren(QWidget) if child.focusPolicy() & Qt.FocusPolicy.TabFocus]
        assert [child for child in controls if child.isVisible() and not child.accessibleName()] == []
        await user.click("Allow")
        await user.wait_until_idle()
        assert sorted(read_texts(directory)) == ["Bank/b.txt", "Bills/Gas 1.5.txt", "House/c.txt"]
        assert {item.old_path: item.remember for item in operator.results[0].overrides} == {
            "a.txt": False,
            "c.txt": True,
        }
        await user.click("Undo")
        await user.wait_until(lambda: sorted(path.name for path in directory.iterdir()) == sorted(FILES))

    drive(scenario, MOVES, "ok")


def test_review_filter_and_drop_move_many_rows(drive, directory, operator):
    async def scenario(user):
        dialog, table = await open_review(user)
        QTest.keyClicks(dialog.review.filter, "GAS comp")
        QTest.keyClick(dialog.review.filter, Qt.Key.Key_Return)
        assert get_lines(table) == ["[Bills]", "a.txt"] and dialog.isVisible()
        dialog.review.filter.clear()
        click_cell(table, "a.txt")
        click_cell(table, "c.txt", modifier=Qt.KeyboardModifier.ControlModifier)
        data = QMimeData()
        data.setData(ROWS_MIME_TYPE, b"")
        target = QPointF(table.visualRect(table.changes.index(get_lines(table).index("[Bank]"), 0)).center())
        buttons = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
        table.dropEvent(QDropEvent(target, Qt.DropAction.CopyAction, data, *buttons))
        await user.click("Allow")
        await user.wait_until_idle()

    drive(scenario, MOVES, "ok")
    assert sorted(path.name for path in directory.rglob("*")) == ["Bank", "a.txt", "b.txt", "c.txt"]


def test_review_invalid_name_blocks_allow_until_unticked(drive, directory, operator):
    async def scenario(user):
        dialog, table = await open_review(user)
        click_cell(table, "a.txt")
        await edit_current_cell(user, table, "c.txt")
        dialog.allow.click()
        await user.wait_until(lambda: "another change" in dialog.review.problem.text())
        assert dialog.isVisible() and not dialog.allow.isEnabled()
        QTest.keyClick(table, Qt.Key.Key_Space)
        await user.click("Allow 2 of 3")
        await user.wait_until_idle()

    drive(scenario, MOVES, "ok")
    assert sorted(read_texts(directory)) == ["Bank/b.txt", "Bills/c.txt", "a.txt"]


def test_correction_keeps_table_edits_and_survives_reopening(drive, directory, operator):
    def get_outline(user):
        return [item for item in user.items if item[0] in ("refusal", "correction", "receipt")]

    async def scenario(user):
        dialog, table = await open_review(user)
        table.move_selection("House")
        QTest.keyClicks(dialog.reason, "b goes to Money")
        await user.click("Send the correction")
        await user.click("Allow")
        await user.wait_until_idle()
        assert get_outline(user) == expected and ("reply", "Filed.") not in user.items

    async def reopen(user):
        assert get_outline(user) == expected and ("reply", "Filed.") not in user.items

    expected = [("refusal", "Move 3 files"), ("correction", "b goes to Money"), ("receipt", "")]
    drive(scenario, MOVES, "Filed.", AMENDED_MOVES, "ok")
    drive(reopen)
    assert sorted(read_texts(directory)) == ["Bills/a.txt", "House/c.txt", "Money/b.txt"]


def test_postponed_review_keeps_edits_and_evidence_after_reopening(drive, directory, operator):
    async def postpone(user):
        _, table = await open_review(user)
        table.move_selection("House")
        table.current_row.remember = True
        click_cell(table, "b.txt")
        await edit_current_cell(user, table, "letter")
        QTest.keyClick(table, Qt.Key.Key_Space)
        await user.click("Decide later")
        await user.wait_until_idle()

    async def resume(user):
        await user.click("Make these changes")
        dialog = await user.wait_for_widget(ApprovalDialog)
        assert [(row.destination, row.is_checked, row.remember, row.record) for row in dialog.rows.rows] == [
            ("Bills/a.txt", True, False, RECORDS[0]),
            ("Bank/letter.txt", False, False, None),
            ("House/c.txt", True, True, RECORDS[1]),
        ]
        await user.click("Allow 2 of 3")
        await user.wait_until(lambda: user.window.app_state.chat.items[-2].receipt.landed)

    drive(postpone, MOVES, "ok")
    operator.records = ()
    drive(resume, confirm=False)
    assert sorted(read_texts(directory)) == ["Bills/a.txt", "House/c.txt", "b.txt"]


def test_correction_of_postponed_draft_amends_it_and_keeps_edits(drive, directory, operator):
    async def scenario(user):
        _, table = await open_review(user)
        table.move_selection("House")
        await user.click("Decide later")
        await user.wait_until_idle()
        await user.click("Make these changes")
        QTest.keyClicks((await user.wait_for_widget(ApprovalDialog)).reason, "b goes to Money")
        await user.click("Send the correction")
        await user.click("Allow")
        await user.wait_until_idle()
        assert ("correction", "b goes to Money") in user.items

    drive(scenario, MOVES, "ok", MOVES, "ok", AMENDED_MOVES, "ok")
    assert sorted(read_texts(directory)) == ["Bills/a.txt", "House/c.txt", "Money/b.txt"]


def test_continue_after_stop_repeats_correction_and_keeps_edits(drive, directory, operator):
    async def scenario(user):
        dialog, table = await open_review(user)
        table.move_selection("House")
        QTest.keyClicks(dialog.reason, "b goes to Money")
        await user.click("Send the correction")
        await user.wait_for_widget(ProgressCard)
        await user.click("Stop")
        await user.click("Continue")
        await user.click("Allow")
        await user.wait_until_idle()
        assert [text for kind, text in user.items if kind in ("request", "correction")] == ["go", "b goes to Money"]

    operator.events = [ProgressEvent(0, 3)]
    operator.hangs = True
    drive(scenario, MOVES, "ok", RUN_OPERATOR, MOVES, "ok", AMENDED_MOVES, "ok", tools=operator.tools)
    assert sorted(read_texts(directory)) == ["Bills/a.txt", "House/c.txt", "Money/b.txt"]


def test_record_review_cell_opens_source_and_returns_corrections(drive, directory, monkeypatch):
    async def scenario(user):
        dialog, table = await open_review(user)
        pages = dialog.review.evidence.preview.pages
        assert table.currentIndex().data() == "45"
        await user.wait_until(lambda: [page_index for page_index, _ in pages.matches] == [1])
        await edit_current_cell(user, table, "54")
        QTest.keyClick(table, Qt.Key.Key_Down)
        QTest.keyClick(table, Qt.Key.Key_Space)
        await user.click("Allow 2 of 3")
        await user.wait_until_idle()

    canvas = Canvas(str(directory / "c.pdf"))
    canvas.showPage()
    canvas.drawString(70, 500, "Total due: 54")
    canvas.save()
    citation = Citation("c.pdf", "Total due: 54", page=2)
    records = [Record(name, (FieldValue("total", "1"),)) for name in ("a.pdf", "b.pdf")]
    records.append(Record("c.pdf", (FieldValue("total", "45", citation, "unclear"),)))
    operator = ScriptedOperator(monkeypatch, records=records, output_path="out.xlsx")
    drive(scenario, RUN_OPERATOR, "ok", tools=operator.tools)
    assert operator.approved_records == (records[1], Record("c.pdf", (FieldValue("total", "54", citation),)))


def test_record_review_edit_applies_to_all_selected_rows(drive, monkeypatch):
    async def scenario(user):
        _, table = await open_review(user)
        QTest.keyClick(table, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
        await edit_current_cell(user, table, "Acme")
        await user.click("Allow")
        await user.wait_until_idle()

    records = [Record(name, (FieldValue("supplier", name),)) for name in "abc"]
    operator = ScriptedOperator(monkeypatch, records=records, output_path="out.xlsx")
    drive(scenario, RUN_OPERATOR, "ok", tools=operator.tools)
    assert [record.fields[0].text for record in operator.approved_records] == ["Acme", "Acme", "c"]


def test_progress_stop_then_continue_resends_request(drive, monkeypatch):
    async def stop(user):
        user.send_message("go")
        card = await user.wait_for_widget(ProgressCard)
        await user.wait_until(lambda: card.title.text() == "Reading 7 of 40, about 3 minutes left")
        assert card.result_labels[0].text() == "f.pdf  →  Bank"
        await user.click("Stop")
        await user.wait_until_idle()
        assert card.title.text() == "Read 6 of 40"

    async def resume(user):
        assert ("plan", "I will read 40 files.") in user.items
        await user.click("Continue")
        await user.wait_until(lambda: user.items[-1] == ("reply", "Done."))
        assert [text for kind, text in user.items if kind == "request"] == ["go"]

    events = [PlanEvent("I will read 40 files."), ProgressEvent(0, 40), ProgressEvent(6, 40, 170, "in/f.pdf", "Bank")]
    operator = ScriptedOperator(monkeypatch, events=events, hangs=True)
    drive(stop, RUN_OPERATOR, tools=operator.tools)
    drive(resume, "Done.")


@pytest.mark.parametrize(("doubts", "expected_color"), [((), "good"), (("b.txt was left out.",), "caution")])
def test_receipt_with_doubts_has_no_green_tick(drive, monkeypatch, doubts, expected_color):
    async def run_with_doubts(task_run, *args, **keywords):
        return replace(await original_run(task_run, *args, **keywords), doubts=doubts)

    async def scenario(user):
        user.send_message("go")
        await user.wait_until_idle()
        assert (await user.wait_for_widget(ReceiptCard)).get_status_icon()[1] == expected_color

    original_run = TaskRunner.run_task
    monkeypatch.setattr(TaskRunner, "run_task", run_with_doubts)
    drive(scenario, write("a.txt"), "ok")
