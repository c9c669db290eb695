"""The steps of the walkthrough. Each prints its score, and a failed step does not end the run."""

import asyncio
import time
import traceback
from dataclasses import replace
from pathlib import Path, PurePosixPath

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from benchmarks.walkthrough import scoring
from benchmarks.walkthrough.corpus import Document, DocumentBuilder, write_corpus
from benchmarks.walkthrough.driver import RENDER_SECONDS, WindowDriver, click_button, edit_cell, wait_until
from desktop_agent.ui.approval.change_model import Column
from desktop_agent.ui.chat.cards.citations import CitationButton
from desktop_agent.ui.i18n import tr

FILING_REQUEST = "File these into my existing folders and name them by date and sender"
SPREADSHEET_REQUEST = "Put the invoices in a spreadsheet with supplier, date and total"
FUEL_REQUEST = "What did I spend on fuel?"
CORRECTED_ROW_COUNT = 3
PROGRESS_SCREENSHOT_COUNT = 6  # the number of finished files
PREFERRED_DIRECTORY = "Tenancy"  # the correction that is remembered if the model made no mistake in a directory


class Walkthrough:
    def __init__(self, workspace: Path, seed: int) -> None:
        self.workspace = workspace
        self._builder = DocumentBuilder(seed)
        self.corpus = write_corpus(workspace, self._builder)
        self._original_tree = scoring.read_tree(workspace)
        self._scores: list[scoring.FilingScore] = []
        self._remembered: Document | None = None

    async def run_steps(self, driver: WindowDriver, timeout_seconds: float) -> None:
        steps = [
            self._draft_filing,
            self._correct_rows,
            self._apply_filing,
            self._tabulate_invoices,
            self._ask_about_fuel,
            self._undo_tasks,
            self._file_new_document,
        ]
        for step in steps:
            print(f"\n== {step.__name__.strip('_').replace('_', ' ')}", flush=True)
            driver.screenshot_seconds = 0
            start = time.monotonic()
            try:
                async with asyncio.timeout(timeout_seconds):
                    await step(driver)
            except Exception:
                print(f"FAILED\n{traceback.format_exc()}")
                if step != self._correct_rows:
                    await driver.chat.stop_and_wait()
            # The model keeps working during the screenshots of its progress.
            seconds = time.monotonic() - start - (0 if step == self._draft_filing else driver.screenshot_seconds)
            print(f"{seconds:.1f} s", flush=True)

    async def _draft_filing(self, driver: WindowDriver) -> None:
        def is_midway() -> bool:
            items = driver.get_task_items()
            return any(item.running and len(item.results) >= PROGRESS_SCREENSHOT_COUNT for item in items)

        driver.send_message(FILING_REQUEST)
        await wait_until(lambda: is_midway() or driver.find_dialog() or not driver.chat.running, None)
        if is_midway():
            await driver.save_screenshots("progress")
        dialog = await driver.wait_for_review()
        _print_task(driver)
        rows = {row.change.old_path: row for row in dialog.rows.rows} if dialog and dialog.rows else {}
        for document in self.corpus.unsorted:
            row = rows.pop(document.name, None)
            destination = row.destination if row else document.name
            self._scores.append(scoring.FilingScore(document, destination, bool(row and row.is_uncertain)))
        print(scoring.format_filing_scores(self._scores))
        for row in rows.values():
            print(f"UNEXPECTED {row.change.kind} {row.change.old_path} -> {row.destination}")

    async def _correct_rows(self, driver: WindowDriver) -> None:
        dialog = driver.find_dialog()
        if not (dialog and dialog.rows):
            print("SKIPPED: there is no review of changes.")
            return
        await driver.save_screenshots("review")
        table = dialog.review.table
        rows = {row.change.old_path: row for row in dialog.rows.rows if row.change.source}
        for document in self._choose_corrections([score for score in self._scores if score.document.name in rows]):
            row = rows[document.name]
            await edit_cell(table, row, Column.NAME, PurePosixPath(document.filed_path).name)
            if row.directory != document.directory:
                await edit_cell(table, row, Column.DIRECTORY, document.directory)
                if not self._remembered:
                    self._remembered = document
                    table.select_row(row, Column.REMEMBER)
                    QTest.keyClick(table, Qt.Key.Key_Space)
            print(f"{row.change.path} -> {row.destination}{' (remembered)' if row.remember else ''}")
        if self._remembered:
            table.scrollToTop()
            table.select_row(rows[self._remembered.name])
        await driver.save_screenshots("review-corrected")

    def _choose_corrections(self, scores: list[scoring.FilingScore]) -> list[Document]:
        """Wrong rows come first. Correct rows fill up the count, and get a name or a directory of the user's choice."""
        scores = sorted(scores, key=lambda score: (score.has_directory, score.is_correct))
        documents = [
            replace(score.document, sender=score.document.sender.split()[0]) if score.is_correct else score.document
            for score in scores
        ]
        if scores and scores[0].has_directory:
            index = next((index for index, score in enumerate(scores) if "Lettings" in score.document.sender), 0)
            del documents[index]
            documents.insert(0, replace(scores[index].document, directory=PREFERRED_DIRECTORY))
        return documents[:CORRECTED_ROW_COUNT]

    async def _apply_filing(self, driver: WindowDriver) -> None:
        dialog = driver.find_dialog()
        rows = [row for row in dialog.rows.rows if row.change.source] if dialog and dialog.rows else []
        expected = {row.destination: self._original_tree.get(row.change.source) for row in rows}
        await _approve_reviews(driver)
        tree = scoring.read_tree(self.workspace)
        moved_count = sum(tree.get(path) == data for path, data in expected.items())
        print(f"{moved_count} of {len(expected)} files are where the table said, with the same content.")
        await driver.save_screenshots("filed")

    async def _tabulate_invoices(self, driver: WindowDriver) -> None:
        driver.send_message(SPREADSHEET_REQUEST)
        if await driver.wait_for_review():
            await driver.save_screenshots("records")
        await _approve_reviews(driver)
        invoices = [item for item in (*self.corpus.unsorted, *self.corpus.filed) if item.kind == "invoice"]
        reports = [scoring.score_workbook(path, invoices) for path in self.workspace.rglob("*.xlsx")]
        print("\n".join(reports) or "WRONG: no workbook was written.")

    async def _ask_about_fuel(self, driver: WindowDriver) -> None:
        driver.send_message(FUEL_REQUEST)
        await _approve_reviews(driver)
        item = driver.get_task_items()[-1]
        expected = sum(document.total for document in self.corpus.unsorted if document.is_fuel)
        is_correct = bool(item.answer) and scoring.contains_amount(item.text, expected)
        citation_count = len(item.answer.citations) if item.answer else 0
        print(f"{'Correct' if is_correct else 'WRONG'}: expected {expected:.2f}. Citations: {citation_count}.")
        await driver.save_screenshots("window")
        if citation_button := (await driver.show_card(item)).findChild(CitationButton):
            QTest.mouseClick(citation_button, Qt.MouseButton.LeftButton)
            await asyncio.sleep(RENDER_SECONDS * 3)
            await driver.show_card(item)
            await driver.save_screenshots("evidence")
            driver.window.close_viewer()

    async def _undo_tasks(self, driver: WindowDriver) -> None:
        for item in [item for item in reversed(driver.chat.items) if item.receipt and item.receipt.landed]:
            click_button(await driver.show_card(item), tr("Undo"))
            await wait_until(lambda item=item: not item.receipt.standing)
        differences = set(scoring.read_tree(self.workspace).items()) ^ set(self._original_tree.items())
        paths = sorted({path for path, _ in differences})
        print(f"WRONG: these differ from the start: {paths}" if paths else "Correct: every file is as at the start.")

    async def _file_new_document(self, driver: WindowDriver) -> None:
        if not (corrected := self._remembered):
            print("SKIPPED: no correction was remembered.")
            return
        letter = (f"{corrected.sender}\nWexcombe", "Our opening hours", "From next month we open at nine.")
        document = self._builder.build_letter(corrected.directory, "pdf", *letter)
        (self.workspace / document.name).write_bytes(document.data)
        await driver.window.app_state.new_chat()
        driver.send_message(FILING_REQUEST)
        dialog = await driver.wait_for_review()
        rows = dialog.rows.rows if dialog and dialog.rows else []
        if row := next((row for row in rows if row.change.source == document.name), None):
            verdict = "Correct" if row.directory == corrected.directory else f"WRONG, expected {corrected.directory}"
            print(f"{verdict}: {document.name} -> {row.destination}. Reason: {row.record and row.record.reason}")
            dialog.review.table.select_row(row)
            await driver.save_screenshots("rule")
        else:
            print(f"WRONG: the draft does not move {document.name}.")
        await _approve_reviews(driver)


async def _approve_reviews(driver: WindowDriver) -> None:
    while dialog := await driver.wait_for_review():
        await driver.approve_review(dialog)
    _print_task(driver)


def _print_task(driver: WindowDriver) -> None:
    for item in driver.get_task_items():
        if item.kind in ("plan", "reply", "notice", "error"):
            doubts = item.answer.doubts if item.answer else ()
            print(f"[{item.kind}]", item.text, *doubts, sep="\n  " if doubts else " ")
