"""Compare the app's results with the ground truth of the corpus."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath

import openpyxl

from benchmarks.walkthrough.corpus import Document

SENDER_WORD_COUNT = 2  # a name may omit later words, such as "Ltd"


@dataclass(frozen=True)
class FilingScore:
    """`destination` is the document's own name if the draft does not move it."""

    document: Document
    destination: str
    is_flagged: bool

    @property
    def has_directory(self) -> bool:
        return str(PurePosixPath(self.destination).parent) == self.document.directory

    @property
    def has_date(self) -> bool:
        return contains_date(PurePosixPath(self.destination).stem, self.document.issue_date)

    @property
    def has_sender(self) -> bool:
        return contains_sender(PurePosixPath(self.destination).stem, self.document.sender)

    @property
    def is_correct(self) -> bool:
        return self.has_directory and self.has_date and self.has_sender


def contains_date(text: str, expected: date) -> bool:
    digits = re.sub(r"\D", "", text)
    return f"{expected:%Y%m%d}" in digits or f"{expected:%d%m%Y}" in digits


def contains_sender(text: str, expected: str) -> bool:
    words = re.findall(r"[a-z]+", expected.casefold().removeprefix("the "))
    return all(word in text.casefold() for word in words[:SENDER_WORD_COUNT])


def contains_amount(text: str, expected: float) -> bool:
    figures = re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))
    return any(round(float(figure), 2) == round(expected, 2) for figure in figures)


def format_filing_scores(scores: Sequence[FilingScore]) -> str:
    lines = []
    for score in scores:
        checks = {"folder": score.has_directory, "date": score.has_date, "sender": score.has_sender}
        errors = ", ".join(name for name, is_correct in checks.items() if not is_correct)
        line = f"{'?' if score.is_flagged else ' '} {score.document.name:<17} {score.destination}"
        if errors:
            line += f"   WRONG {errors}; expected {score.document.filed_path}"
        lines.append(line)
    wrong = [score for score in scores if not score.is_correct]
    lines.append(
        f"Of {len(scores)}: folder {sum(score.has_directory for score in scores)}, "
        f"date {sum(score.has_date for score in scores)}, sender {sum(score.has_sender for score in scores)}, "
        f"all three {len(scores) - len(wrong)}. Flagged (?): {sum(score.is_flagged for score in scores)}. "
        f"Wrong and not flagged: {sum(not score.is_flagged for score in wrong)}."
    )
    return "\n".join(lines)


def score_workbook(path: Path, invoices: Sequence[Document]) -> str:
    """A row is correct if it has the supplier, the date and the total of one invoice."""
    _, *rows = openpyxl.load_workbook(path, data_only=True).worksheets[0].iter_rows(values_only=True)
    remaining = [[str(value) for value in row if value is not None] for row in rows if any(row)]
    lines = []
    for invoice in invoices:
        if row := next((row for row in remaining if _matches_invoice(row, invoice)), None):
            remaining.remove(row)
        else:
            lines.append(f"MISSING {invoice.sender} | {invoice.issue_date} | {invoice.total:.2f}")
    correct_count = len(invoices) - len(lines)
    lines += [f"OTHER ROW {' | '.join(row)}" for row in remaining]
    return "\n".join([*lines, f"{path.name}: {correct_count} of {len(invoices)} invoices are correct."])


def read_tree(directory: Path) -> Mapping[str, bytes]:
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")}


def _matches_invoice(cells: Sequence[str], invoice: Document) -> bool:
    return (
        any(contains_sender(cell, invoice.sender) for cell in cells)
        and any(contains_date(cell, invoice.issue_date) for cell in cells)
        and any(contains_amount(cell, invoice.total) for cell in cells)
    )
