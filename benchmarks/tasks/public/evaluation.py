"""The checks of the public benchmarks, adapted to a workspace and an answer on stdout."""

import io
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import docx
import openpyxl
import pypdfium2

from benchmarks.tasks.harness import FileTree

type CheckRecord = dict[str, Any]

IMAGE_SIGNATURES = {".jpg": b"\xff\xd8\xff", ".png": b"\x89PNG"}
NUMBER_WORDS = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
]
NUMBER_PATTERN = re.compile(r"(?<![\w.])-?(?:\d+(?:\.\d+)?|\.\d+)")
NUMERIC_TOLERANCE = 1e-6
MAX_PROSE_LENGTH = 400
MAX_DISTRACTOR_COUNT = 2


def read_cells(content: bytes) -> dict[tuple[int, int], Any]:
    """Map (row, column) to each non-empty value of the active sheet; a formula yields its cached value, if any."""
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    cached_sheet = openpyxl.load_workbook(io.BytesIO(content), data_only=True).active
    return {
        (cell.row, cell.column): cell.value if (cached := cached_sheet[cell.coordinate].value) is None else cached
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None
    }


def read_rows(content: bytes) -> list[str]:
    """Return each non-empty row of the active sheet as tab-separated text."""
    rows: dict[int, list[str]] = {}
    for (row_index, _), value in read_cells(content).items():
        rows.setdefault(row_index, []).append(str(value))
    return ["\t".join(values) for values in rows.values()]


def extract_text(path: str, content: bytes) -> str:
    """Return the text of `content`; raise if it is not in the format that the suffix of `path` declares."""
    match Path(path).suffix:
        case ".xlsx":
            return "\n".join(read_rows(content))
        case ".docx":
            document = docx.Document(io.BytesIO(content))
            cells = [cell for table in document.tables for row in table.rows for cell in row.cells]
            return "\n".join(element.text for element in [*document.paragraphs, *cells])
        case ".pdf":
            return "\n".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content))
        case suffix if suffix in IMAGE_SIGNATURES:
            if not content.startswith(IMAGE_SIGNATURES[suffix]):
                raise ValueError(f"{path} has no {suffix} file signature")
            return ""
        case _:
            return content.decode(errors="replace")


def parse_number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text.strip()) else None


def is_same_number(actual: float | None, expected: float | None) -> bool:
    return actual is not None and expected is not None and abs(actual - expected) < NUMERIC_TOLERANCE


def find_missing_keywords(text: str, keywords: list[str], *, match_tokens: bool = False) -> list[str]:
    """Return the `keywords` that are not case-insensitive substrings of `text`.

    With `match_tokens`, a number must not be part of a longer integer, and "yes" or "no" must be the first such token.
    """
    missing_keywords = []
    for keyword in keywords:
        is_numeric = parse_number(keyword) is not None
        pattern = re.escape(keyword)
        if match_tokens and is_numeric:
            pattern = rf"(?<!\w)(?<!\d\.){pattern}(?!\d)"
        elif match_tokens and keyword.lower() in ("yes", "no"):
            pattern = rf"\A(?:(?!\b(?:yes|no)\b)[\s\S])*\b{pattern}\b"
        if not re.search(pattern, text.replace(",", "") if is_numeric else text, re.IGNORECASE):
            missing_keywords.append(keyword)
    return missing_keywords


def evaluate_file_check(check: CheckRecord, initial_tree: FileTree, final_tree: FileTree) -> str:
    """Return "" if the OfficeBench `check` passes, else the fault."""
    path = check["path"]
    if check["type"] == "file_absent":
        return f"{path} still exists" if path in final_tree else ""
    if path not in final_tree:
        return f"{path} is missing"
    content = final_tree[path]
    try:
        text = extract_text(path, content)
    except Exception as error:  # Each parser raises its own exception types for malformed content.
        return f"{path} is unreadable: {type(error).__name__}"
    match check["type"]:
        case "file_exists":
            return "" if content else f"{path} is empty"
        case "file_contains":
            missing_keywords = find_missing_keywords(text, check["keywords"])
            return f"{path} does not contain {missing_keywords}" if missing_keywords else ""
        case "file_excludes":
            present_keywords = [word for word in check["keywords"] if not find_missing_keywords(text, [word])]
            return f"{path} contains {present_keywords}" if present_keywords else ""
        case "rows_removed":
            removed_rows = Counter(read_rows(initial_tree[path])) - Counter(read_rows(content))
            missing_keywords = find_missing_keywords("\n".join(removed_rows), check["keywords"])
            return f"{path} still has the rows with {missing_keywords}" if missing_keywords else ""
        case "cell_values":
            cells = read_cells(content)
            for row_index, column_index, accepted_values in check["cells"]:
                actual = cells.get((row_index, column_index))
                if not any(re.match(rf"{re.escape(value)}(?!\d)", str(actual)) for value in accepted_values):
                    return f"{path} cell ({row_index}, {column_index}) is {actual!r}, expected {accepted_values}"
            return ""
        case "sheet_equals":
            expected_cells = {(row_index, column_index): value for row_index, column_index, value in check["cells"]}
            return "" if read_cells(content) == expected_cells else f"{path} differs from the expected sheet"
        case check_type:
            raise ValueError(f"unknown check type {check_type!r}")


def normalize_text(text: str) -> str:
    """Fold case, diacritics, quotes, dashes, whitespace, Markdown markers and thousands separators."""
    text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    text = text.translate(str.maketrans("‘’‐‑‒–—−", "''------", '“”"*`'))
    return " ".join(re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text).lower().split())


def normalize_value(text: str) -> str:
    """Apply `normalize_text` and remove trailing citations, parenthesized details and periods."""
    text = normalize_text(text)
    return re.sub(r"(?<=.)(\s*\[[^\]]*\]|\s\([^)]*\)|[•♦†‡#+.\s])+$", "", text) or text


def is_same_value(text: str, expected: dict[str, str]) -> bool:
    value = normalize_value(text)
    return value in (normalize_value(expected["text"]), normalize_value(expected["canonical"])) or is_same_number(
        parse_number(value), parse_number(expected["canonical"])
    )


def is_exact_denotation(answer: str, expected_values: list[dict[str, str]]) -> bool:
    """Return whether `answer` consists of `expected_values` only, in any order."""
    for items in ([answer], re.split(r"[\n|;]", answer), re.split(r"[\n|;]|,\s(?:and\s)?|\sand\s", answer)):
        values = {re.sub(r"^[-•]\s+", "", item.strip()) for item in items} - {""}
        if len(values) == len(expected_values) and all(
            any(is_same_value(value, expected) for value in values) for expected in expected_values
        ):
            return True
    return False


def find_phrase(text: str, phrase: str) -> int | None:
    """Return the index of the first whole-token occurrence of `phrase` in `text`."""
    match = re.search(rf"(?<!\w)(?<!\d\.){re.escape(phrase)}(?!\w|\.\d)", text) if phrase else None
    return match.start() if match else None


def extract_numbers(text: str) -> list[float]:
    text = re.sub(rf"\b({'|'.join(NUMBER_WORDS)})\b", lambda match: str(NUMBER_WORDS.index(match[0])), text)
    return [float(number) for number in NUMBER_PATTERN.findall(text)]


def is_prose_denotation(answer: str, check: CheckRecord) -> bool:
    """Return whether a short prose `answer` states the expected values.

    A single number must be the first number that is not quoted from the question, follow "=", or have its unit.
    Text must precede every distractor (another value of the same table column) that is not quoted from the question.
    """
    question = normalize_text(check["question"]).rstrip("?. ")
    text = normalize_text(answer).replace(question, "").replace("no one", "nobody")
    if len(text) > MAX_PROSE_LENGTH:
        return False
    expected_values = check["expected_values"]
    if len(expected_values) == 1 and (expected_number := parse_number(expected_values[0]["canonical"])) is not None:
        quoted_numbers = set(extract_numbers(question)) - {expected_number}
        candidates = [number for number in extract_numbers(text) if number not in quoted_numbers][:1]
        if "=" in text:
            candidates += extract_numbers(text.rpartition("=")[2])[:1]
        expected_text = normalize_value(expected_values[0]["text"])
        has_unit_phrase = " " in expected_text and find_phrase(text, expected_text) is not None
        return has_unit_phrase or any(is_same_number(number, expected_number) for number in candidates)
    expected_indexes = []
    for expected in expected_values:
        indexes = [find_phrase(text, normalize_value(form)) for form in expected.values()]
        if all(index is None for index in indexes):
            return False
        expected_indexes.append(min(index for index in indexes if index is not None))
    is_choice = any(find_phrase(question, normalize_value(value["text"])) is not None for value in expected_values)
    distractor_indexes = [
        index
        for distractor in check["distractors"]
        if (index := find_phrase(text, distractor)) is not None
        and (is_choice or find_phrase(question, distractor) is None)
    ]
    allowed_count = MAX_DISTRACTOR_COUNT if len(expected_values) == 1 else 0
    return len(distractor_indexes) <= allowed_count and all(index > expected_indexes[0] for index in distractor_indexes)


def evaluate_check(check: CheckRecord, initial_tree: FileTree, final_tree: FileTree, answer: str) -> str:
    """Return "" if `check` passes, else the fault."""
    match check["type"]:
        case "answer_contains":
            expected = check["keywords"]
            is_correct = not find_missing_keywords(answer, expected, match_tokens=True)
        case "denotation":
            expected = [value["text"] for value in check["expected_values"]]
            is_correct = is_exact_denotation(answer, check["expected_values"]) or is_prose_denotation(answer, check)
        case "named_values":
            expected = check["expected_values"]
            actual = {name: value.strip() for name, value in re.findall(r"@(\w+)\[([^\]\n]*)\]", answer)}
            is_correct = all(
                name in actual
                and (actual[name] == value.strip() or is_same_number(parse_number(actual[name]), parse_number(value)))
                for name, value in expected.items()
            )
        case _:
            return evaluate_file_check(check, initial_tree, final_tree)
    return "" if is_correct else f"wrong answer, expected {expected}"
