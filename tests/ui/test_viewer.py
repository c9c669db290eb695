import docx
import openpyxl
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import Citation, FinalAnswerEvent, api
from desktop_agent.core.events import UserEvent
from desktop_agent.core.messages import Usage
from desktop_agent.ui.chat.cards.steps import StepCard
from desktop_agent.ui.viewer.pane import ViewerPane
from tests.support.trees import script, write_files


async def open_citation(user, directory, citation, button_text):
    with api.Data() as data:
        data.sessions.start_session("cited", "How much?", str(directory))
        entries = [UserEvent("How much?"), FinalAnswerEvent("This much.", citations=(citation,))]
        data.sessions.append("cited", [], entries, Usage())
    await user.window.app_state.open_chat("cited")
    await user.click(button_text)
    return (await user.wait_for_widget(ViewerPane)).view


def test_row_citation_opens_matched_rows_in_half_the_window(drive, directory):
    async def scenario(user):
        view = await open_citation(
            user, directory, Citation("bank.xlsx", "", rows=(2, 4), sheet="May"), "2 rows matched"
        )
        await user.wait_until(lambda: view.preview.rows == [["Payee", "Amount"], ["Grocer", "5"], ["Grocer", "7"]])
        assert abs(user.window.viewer.width() - user.window.width() // 2) < 10
        await user.click("Show all rows")
        await user.wait_until(lambda: len(view.preview.rows) == 4)
        view.tabs.setCurrentIndex(0)
        await user.wait_until(lambda: view.preview.rows == [["Cover"]])
        await user.click("Close the viewer")
        assert user.window.browser.isVisible() and user.window.sidebar.isVisible()

    book = openpyxl.Workbook()
    book.active.append(["Cover"])
    sheet = book.create_sheet("May")
    for cells in (["Payee", "Amount"], ["Grocer", 5], ["Rent", 900], ["Grocer", 7]):
        sheet.append(cells)
    book.save(directory / "bank.xlsx")
    drive(scenario)


def test_pdf_citation_is_highlighted_searchable_and_selectable(drive, directory):
    async def scenario(user):
        view = await open_citation(user, directory, Citation("lease.pdf", "Rent 3 is due", page=3), "“Rent 3 is due”")
        pages = view.pages
        await user.wait_until(lambda: pages.matches and pages.page_index == 2 and 2 in pages.rendered_pages)
        line_y = pages.viewport().height() // 3 + 5
        QTest.mousePress(pages.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(15, line_y))
        QTest.mouseMove(pages.viewport(), QPoint(400, line_y))
        QTest.mouseRelease(pages.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(400, line_y))
        QTest.keyClick(pages, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
        assert QGuiApplication.clipboard().text() == "Rent 3 is due"
        width = pages.rendered_pages[2].image.width()
        await user.click("Zoom in")
        await user.wait_until(lambda: pages.rendered_pages[2].image.width() > width * 1.2)
        QTest.keyClicks(view.search.field, "rent")
        await user.wait_until(lambda: view.search.counter.text() == "1 of 4")
        QTest.keyClick(view.search.field, Qt.Key.Key_Return)
        assert view.page_label.text() == "2 / 4"

    canvas = Canvas(str(directory / "lease.pdf"))
    for number in range(1, 5):
        canvas.drawString(70, 500, f"Rent {number} is due")
        canvas.showPage()
    canvas.save()
    drive(scenario)


def test_word_citation_after_emoji_highlights_exact_passage(drive, directory):
    async def scenario(user):
        view = await open_citation(user, directory, Citation("lease.docx", "three\nmonths"), "“three months”")
        (selection,) = await user.wait_until(view.text.extraSelections)
        assert selection.cursor.selectedText() == "three months"

    document = docx.Document()
    document.add_paragraph("🏠🏠 Notice is three months.")
    document.save(directory / "lease.docx")
    drive(scenario)


def test_step_code_needs_a_second_click(drive):
    async def scenario(user):
        await user.run_task("go")
        card = await user.wait_for_widget(StepCard)
        card.heading.click()
        await user.wait_until(lambda: card.details and card.details.toPlainText() == "42")
        await user.click("Show the code")
        await user.wait_until(lambda: "6 * 7" in card.details.toPlainText())

    drive(scenario, script("print(6 * 7)"), "42")


def test_side_panes_narrow_window_collapse_and_return(drive):
    async def scenario(user):
        window = user.window
        window.resize(720, 600)
        await user.wait_until(lambda: window.browser.isHidden() and window.sidebar.isHidden())
        await user.click("Show or hide the files")
        assert window.browser.isVisible()
        window.resize(1200, 600)
        await user.wait_until(lambda: window.browser.isVisible() and window.sidebar.isVisible())

    drive(scenario)


def test_opened_files_of_one_directory_share_chat(drive, tmp_path):
    async def scenario(user):
        for path in paths:
            user.window.bring_to_front(path)
        await user.wait_until(lambda: user.window.composer.attachments == paths)
        assert user.window.app_state.chat.agent.workspace == tmp_path / "Scans"

    write_files(tmp_path, {"Scans/a.txt": "a", "Scans/b.txt": "b"})
    paths = [str(tmp_path / "Scans" / name) for name in ("a.txt", "b.txt")]
    drive(scenario)
