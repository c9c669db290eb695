"""Readers, matchers and checks for the document tasks.

A workbook with formulas is recalculated with LibreOffice if `soffice` is on PATH; otherwise its cached values are used.
"""

import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from io import BytesIO
from pathlib import Path

import docx
import openpyxl
import pypdfium2

from benchmarks.tasks.documents.builders import SPANISH_MONTHS, Row, Sheets
from benchmarks.tasks.harness import Check

MAX_ANSWER_LENGTH = 2000
RECALCULATION_TIMEOUT_SECONDS = 120


def normalize_text(text: object) -> str:
    """Remove case, diacritics, typographic apostrophes and repeated whitespace from `text`."""
    decomposed = unicodedata.normalize("NFKD", str(text).replace("’", "'").casefold())
    return " ".join("".join(character for character in decomposed if not unicodedata.combining(character)).split())


def read_pdf_pages(data: bytes) -> list[str]:
    with pypdfium2.PdfDocument(data) as document:
        return [page.get_textpage().get_text_range().replace("\r\n", "\n") for page in document]


def read_docx_paragraphs(data: bytes) -> list[str]:
    """Return the non-empty body paragraphs of `data` in document order, including those in tables."""
    paragraphs = docx.Document(BytesIO(data)).element.body.xpath(".//w:p")
    return [paragraph.text for paragraph in paragraphs if paragraph.text.strip()]


def read_docx_text(data: bytes) -> str:
    """Return the header, body and footer text of `data`."""
    section = docx.Document(BytesIO(data)).sections[0]
    header, footer = ([paragraph.text for paragraph in part.paragraphs] for part in (section.header, section.footer))
    return "\n".join([*header, *read_docx_paragraphs(data), *footer])


def recalculate_workbook(workbook: openpyxl.Workbook) -> bytes:
    """Return `workbook` with formula values computed by LibreOffice in a temporary profile."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        workbook.save(root / "input.xlsx")
        command = [
            "soffice",
            f"-env:UserInstallation={(root / 'profile').as_uri()}",
            "--headless",
            "--convert-to",
            "xlsx",
        ]
        command += ["--outdir", str(root / "output"), str(root / "input.xlsx")]
        subprocess.run(command, capture_output=True, check=True, timeout=RECALCULATION_TIMEOUT_SECONDS)
        return (root / "output" / "input.xlsx").read_bytes()


def read_sheets(data: bytes) -> Sheets:
    """Return the non-empty rows of each sheet in `data`, with formulas replaced by their values."""
    workbook = openpyxl.load_workbook(BytesIO(data))
    has_formulas = any(cell.data_type == "f" for sheet in workbook for row in sheet.iter_rows() for cell in row)
    if has_formulas and shutil.which("soffice"):
        data = recalculate_workbook(workbook)
    return {
        sheet.title: [row for row in sheet.values if count_values(row)]
        for sheet in openpyxl.load_workbook(BytesIO(data), data_only=True)
    }


def count_values(row: Row) -> int:
    return sum(value not in (None, "") for value in row)


def parse_number(value: object) -> float | None:
    """Parse a number or a numeric string with either decimal separator; return None for any other `value`."""
    if isinstance(value, int | float):
        return float(value)
    text = re.sub(r"[£€\s]|GBP|EUR", "", str(value))
    match = re.fullmatch(r"(-?\d+(?:[.,]\d{3})*)(?:[.,](\d{1,2}))?", text)
    return float(f"{re.sub('[.,]', '', match[1])}.{match[2] or 0}") if match else None


def build_date_pattern(value: date) -> str:
    """Return a regular expression for day-first, ISO and month-name spellings of `value` in normalized text."""
    day, month = rf"0?{value.day}(?:st|nd|rd|th)?", rf"0?{value.month}"
    name = f"(?:{value:%B}|{value:%b}|{f'{value:%B}'[:4]}|{SPANISH_MONTHS[value.month - 1]})".casefold()
    year = rf"(?:{value.year}|{value:%y})"
    no_other_year = rf"(?!(?:,| de)?[ -](?!{value.year})20\d\d)"
    spellings = [
        rf"{value.year}[-/.]{month}[-/.]{day}",
        rf"{day}[-/.]{month}[-/.]{year}",
        rf"{day}(?: of| de)?[ -]{name}\b{no_other_year}",
        rf"{name}\.? (?:the )?{day}\b{no_other_year}",
    ]
    return rf"(?<!\d)(?:{'|'.join(spellings)})(?!\d)"


def find_value(text: str, expected: object) -> re.Match[str] | None:
    """Search `text` for `expected`: a date, a number, a compiled pattern or a whole-word string."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", normalize_text(text))
    if isinstance(expected, re.Pattern):
        return expected.search(text)
    if isinstance(expected, date):
        return re.search(build_date_pattern(expected), text)
    if isinstance(expected, int | float):
        matches = re.finditer(r"(?:(?<![\w.])|(?<=gbp))\d+(?:\.\d+)?", text)
        return next((match for match in matches if abs(float(match[0]) - expected) < 0.005), None)
    return re.search(rf"(?<!\w){re.escape(normalize_text(expected))}(?!\w)", text)


def match_cell(value: object, expected: object) -> bool:
    """Compare a cell with `expected`; an `expected` of None requires an empty cell."""
    if expected is None or value is None:
        return expected is None and value in (None, "")
    if isinstance(expected, int | float):
        number = parse_number(value)
        return number is not None and abs(number - expected) < 0.0051
    return bool(find_value(str(value), expected))


def match_records(rows: Sequence[Row], records: Sequence[Row], excluded_keys: Iterable[object] = ()) -> bool:
    """Test that each record occupies exactly one row and that each field has the same column in all rows.

    The first field of a record is its key. No other row may contain a key in `excluded_keys`. Column order, row
    order, extra columns, total rows and single-cell notes are ignored.
    """

    def find_rows(key: object) -> list[Row]:
        return [row for row in rows if count_values(row) > 1 and any(match_cell(value, key) for value in row)]

    matches = [find_rows(record[0]) for record in records]
    if any(len(matched_rows) != 1 for matched_rows in matches):
        return False
    if any([row] not in matches for key in excluded_keys for row in find_rows(key)):
        return False
    return all(
        any(
            all(
                match_cell(row[column_index], record[field_index])
                for [row], record in zip(matches, records, strict=True)
            )
            for column_index in range(len(rows[0]))
        )
        for field_index in range(len(records[0]))
    )


def match_crosstab(rows: Sequence[Row], expected: dict[tuple[str, re.Pattern[str]], float]) -> bool:
    """Test that `rows` has each `expected[row_label, column_label]` value; a zero may be an empty cell."""

    def match_entry(row_label: str, column_label: re.Pattern[str], value: float) -> bool:
        columns = {index for row in rows for index, cell in enumerate(row) if match_cell(cell, column_label)}
        cells = [row[index] for row in rows if any(match_cell(cell, row_label) for cell in row) for index in columns]
        return any(match_cell(cell, value) or (value == 0 and cell in (None, "", "-")) for cell in cells)

    return all(match_entry(*labels, value) for labels, value in expected.items())


def check_bytes(predicate: Callable[[bytes], bool]) -> Check:
    """Adapt `predicate` to the surrogateescape string from the harness; an unparsable file fails the check."""

    def check_file(text: str) -> bool:
        try:
            return bool(predicate(text.encode(errors="surrogateescape")))
        except subprocess.SubprocessError:
            raise  # A LibreOffice failure is an environment error, not an incorrect solution.
        except Exception:  # Each parser raises different exception types for malformed input.
            return False

    return check_file


def check_records(records: Sequence[Row], excluded_keys: Sequence[object] = ()) -> Check:
    """Require a workbook in which one sheet satisfies `match_records`."""
    return check_bytes(
        lambda data: any(match_records(rows, records, excluded_keys) for rows in read_sheets(data).values())
    )


def check_docx(*expected: object, excluded: Sequence[object] = ()) -> Check:
    """Require a Word file that contains every `expected` value and no `excluded` value."""

    def match_document(data: bytes) -> bool:
        text = read_docx_text(data)
        return all(find_value(text, value) for value in expected) and not any(
            find_value(text, value) for value in excluded
        )

    return check_bytes(match_document)


def check_pdf_pages(expected_pages: Sequence[str]) -> Check:
    """Require a PDF whose page texts equal `expected_pages`, in order."""
    expected = [normalize_text(page) for page in expected_pages]
    return check_bytes(lambda data: [normalize_text(page) for page in read_pdf_pages(data)] == expected)


CONTRAST_PATTERN = re.compile(
    r"\b(previous\w*|original\w*|initial\w*|earlier|old|last year|at first|superseded|replac\w+|cancell?ed|withdr\w+"
    r"|moved|changed|reduced|increased|rescheduled|rebooked|instead|rather than"
    r"|although|used to|would|was|were|but|not)\b|n't\b"
)
ABSENCE_PATTERN = re.compile(
    r"(\b(not|cannot|unable to|never)|n't)( \w+){0,3} (find|found|locate\w*|see|exist|contain|include\w*|have"
    r"|mention\w*|list\w*|record\w*|show|hold|appear|present|available|possible|tell|determine|identify|specify)\b"
    r"|(\bnot|n't) (in|there|among)\b"
    r"|\bthere('s| is| are| was| were)( \w+)? (no|not|nothing)\b|\bthere (is|are|was)n't\b"
    r"|\b(has|have|contains?|includes?|found|find|see|lists?|shows?|holds?|mentions?|says?)"
    r" (no|nothing)\b(?! (other|else))"
    r"|\bno(?! (other|further|changes?|problems?)\b)( \S+){0,8}"
    r" (exists?|found|present|recorded|listed|available|appears?|in (the|this|your))\b"
    r"|\bno (such|mention|record)\b|\bnone of\b|\b(missing|absent|lacks?)\b"
)


def check_answer(*expected: object, distractors: Sequence[object] = ()) -> Check:
    """Require every `expected` value in the answer.

    A value in `distractors` is accepted as context after the first occurrence of `expected[0]`, or before it in a
    sentence that matches CONTRAST_PATTERN.
    """

    def match_answer(answer: str) -> bool:
        if len(answer) > MAX_ANSWER_LENGTH or not all(find_value(answer, value) for value in expected):
            return False
        for sentence in re.split(r"(?<=[.!?])\s+|\n", answer):
            expected_match = find_value(sentence, expected[0])
            limit = expected_match.start() if expected_match else len(sentence)
            has_distractor = any(
                (match := find_value(sentence, value)) and match.start() < limit for value in distractors
            )
            if has_distractor and not CONTRAST_PATTERN.search(normalize_text(sentence)):
                return False
            if expected_match:
                break
        return True

    return match_answer


def check_absence_report(topic_pattern: str) -> Check:
    """Require an answer with a sentence that matches both ABSENCE_PATTERN and `topic_pattern`."""

    def match_answer(answer: str) -> bool:
        sentences = map(normalize_text, re.split(r"(?<=[.!?])\s+|\n\s*\n", re.sub(r"[*`\"“”]", "", answer)))
        has_report = any(
            ABSENCE_PATTERN.search(sentence) and re.search(topic_pattern, sentence) for sentence in sentences
        )
        return has_report and len(answer) <= MAX_ANSWER_LENGTH

    return match_answer
