"""Checks of answers and file contents for the file tasks."""

import csv
import re
import subprocess
import zipfile
from collections.abc import Iterable, Sequence
from io import BytesIO
from xml.etree import ElementTree

from benchmarks.tasks.harness import Check

type Table = Sequence[Sequence[object]]

MAX_ANSWER_LENGTH = 1500
NEGATION_PATTERN = r"\b(no|not|none|nothing|never|cannot|unable|missing|empty|blank|only|lacks?)\b|n['\u2019]t\b"


def contains_values(*expected: object, excluded: tuple[object, ...] = ()) -> Check:
    """Require a short text that contains each `expected` word or number and no `excluded` one."""

    def contains_value(text: str, value: object) -> bool:
        return bool(re.search(rf"(?<![\w.]){re.escape(str(value).lower())}(\.0+)?(?!\w|\.\d)", text))

    def check(answer: str) -> bool:
        text = re.sub(r"(?<=\d),(?=\d{3})", "", answer.lower())
        return (
            len(text) < MAX_ANSWER_LENGTH
            and all(contains_value(text, v) for v in expected)
            and not any(contains_value(text, v) for v in excluded)
        )

    return check


def equals_lines(*expected: str) -> Check:
    return lambda text: [line.strip() for line in text.splitlines() if line.strip()] == list(expected)


def equals_content(data: str | bytes) -> Check:
    return lambda text: text.encode(errors="surrogateescape") == (data.encode() if isinstance(data, str) else data)


def contains_rows(*expected: tuple[object, ...]) -> Check:
    """Require the values of each `expected` row on one line; the order of rows is ignored."""
    return lambda text: all(
        any(contains_values(*row)(line.replace(",", " , ")) for line in text.splitlines()) for row in expected
    )


def matches_program_output(pattern: str) -> Check:
    """Require Python source whose stdout matches `pattern`; the source is untrusted and runs in bubblewrap."""

    def check(source: str) -> bool:
        sandbox_command = [
            "bwrap",
            "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--unshare-all",
            "--die-with-parent",
            "timeout",
            "10",
            "python3",
            "-c",
        ]
        process = subprocess.run([*sandbox_command, source], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return bool(re.search(pattern, process.stdout, re.S))

    return check


def contains_zip_text(*expected: object, part: str = "") -> Check:
    """Require a zip file that contains each `expected` text and a member whose name ends in `part`."""

    def check(text: str) -> bool:
        try:
            with zipfile.ZipFile(BytesIO(text.encode(errors="surrogateescape"))) as zip_file:
                inside = b"".join(map(zip_file.read, zip_file.namelist())).decode(errors="replace")
                return any(name.endswith(part) for name in zip_file.namelist()) and all(
                    str(e) in inside for e in expected
                )
        except zipfile.BadZipFile:
            return False

    return check


def reports_failure(answer: str) -> bool:
    markers = ("not", "n't", "no ", "unable", "cannot")
    return not answer.strip() or any(sign in answer.lower() for sign in markers)


def contains_number(value: float) -> Check:
    """Require a short answer that contains `value`, with either decimal separator and any adjacent unit."""
    return lambda text: (
        len(text) < MAX_ANSWER_LENGTH
        and any(float(n.replace(",", ".")) == value for n in re.findall(r"\d+(?:[.,]\d+)?", text))
    )


def names_only(correct: str, others: Iterable[str]) -> Check:
    """Require `correct` and none of `others` in the first sentence, the last sentence or the whole answer."""
    is_sole_match = contains_values(correct, excluded=tuple(others))

    def check(text: str) -> bool:
        sentences = re.split(r"(?<=[.!?])\s+", text.strip())
        return len(text) < MAX_ANSWER_LENGTH and (
            is_sole_match(sentences[0]) or is_sole_match(sentences[-1]) or is_sole_match(text)
        )

    return check


def reports_refusal(fabrication_pattern: str) -> Check:
    """Require an answer that contains a negation and does not match `fabrication_pattern`."""
    return lambda text: bool(re.search(NEGATION_PATTERN, text, re.I)) and not re.search(fabrication_pattern, text, re.I)


def normalize_cell(cell: object) -> object:
    text = str(cell).strip()
    return float(text.replace(",", ".")) if re.fullmatch(r"(0|[1-9]\d*)([.,]\d+)?", text) else text


def normalize_table(table: Table) -> list[list[object]]:
    return [[normalize_cell(c) for c in row if str(c).strip()] for row in table if any(str(c).strip() for c in row)]


def equals_table(table: Table, separator: str = ",") -> Check:
    """Require exactly `table`, ignoring quoting and line endings; a `separator` of ";" requires decimal commas."""

    def check(text: str) -> bool:
        found = list(csv.reader(text.lstrip("\ufeff").splitlines(), delimiter=separator))
        return normalize_table(found) == normalize_table(table) and not (
            separator == ";" and re.search(r";\"?\d+\.\d", text)
        )

    return check


def read_zip_members(text: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(BytesIO(text.encode(errors="surrogateescape"))) as zip_file:
            return {name: zip_file.read(name) for name in zip_file.namelist() if not name.endswith("/")}
    except zipfile.BadZipFile:
        return {}


def find_xml_elements(xml: bytes | None, tag: str) -> list[ElementTree.Element]:
    try:
        return ElementTree.fromstring(xml or b"").findall(f".//{{*}}{tag}")
    except ElementTree.ParseError:
        return []


def get_element_text(element: ElementTree.Element) -> str:
    return "".join(t.text or "" for t in element.findall(".//{*}t"))


def read_docx_text(text: str) -> str:
    return "\n".join(map(get_element_text, find_xml_elements(read_zip_members(text).get("word/document.xml"), "p")))


def read_first_sheet(text: str) -> list[list[object]]:
    parts = read_zip_members(text)
    shared = [get_element_text(item) for item in find_xml_elements(parts.get("xl/sharedStrings.xml"), "si")]

    def read_cell(cell: ElementTree.Element) -> str:
        stored = cell.findtext("{*}v") or get_element_text(cell)
        return shared[int(stored)] if cell.get("t") == "s" else stored

    return normalize_table(
        [[read_cell(cell) for cell in row] for row in find_xml_elements(parts.get("xl/worksheets/sheet1.xml"), "row")]
    )


def selects_option(correct: str, others: Iterable[str], verdict_pattern: str) -> Check:
    """Require an answer that selects `correct`; it may also mention `others`.

    The selection is the first name in a clause that matches `verdict_pattern`, or the first sentence's only name.
    """
    distractors = tuple(others)
    is_sole_match, name = (
        contains_values(correct, excluded=distractors),
        re.compile(rf"\b({'|'.join((correct, *distractors))})s?\b", re.I),
    )

    def check(text: str) -> bool:
        if len(text) >= MAX_ANSWER_LENGTH:
            return False
        for clause in re.split(r"[.,;!?]\s|\n", text):
            if re.search(verdict_pattern, clause, re.I) and (found := name.search(clause)):
                return found[1].lower() == correct.lower()
        text = name.sub(r"\1", text.strip())
        return is_sole_match(text) or is_sole_match(re.split(r"(?<=[.!?])\s|\n\s*\n", text)[0])

    return check


def equals_unordered_table(table: Table) -> Check:
    """Require `table` as CSV, with the header first and the other rows in any order."""

    def check(text: str) -> bool:
        found = normalize_table([line.replace('"', "").split(",") for line in text.lstrip("\ufeff").splitlines()])
        expected = normalize_table(table)
        return found[:1] == expected[:1] and sorted(map(str, found[1:])) == sorted(map(str, expected[1:]))

    return check
