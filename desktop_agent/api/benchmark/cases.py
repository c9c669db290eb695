"""The benchmark's tasks: their input files, their requests, and the checks of their results."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

Files = Mapping[str, bytes]  # by relative POSIX path


@dataclass(frozen=True)
class CaseOutput:
    directory: Path
    before: Files
    after: Files
    answer: str

    @property
    def changed_paths(self) -> set[str]:
        return {path for path in {*self.before, *self.after} if self.before.get(path) != self.after.get(path)}

    def read_text(self, path: str) -> str:
        return self.after.get(path, b"").decode("utf-8-sig", errors="replace")

    def is_moved(self, destinations: Mapping[str, str]) -> bool:
        """Whether exactly the keys of `destinations` were moved to its values, with their content unchanged."""
        return self.after == {destinations.get(path, path): content for path, content in self.before.items()}


@dataclass(frozen=True)
class Case:
    name: str
    request: str
    files: Mapping[str, str]  # the text of each input file, which is converted by its suffix
    check: Callable[[CaseOutput], bool]


_INVOICES = {
    "scan_01.pdf": ("Harbour Plumbing", "HP-2291", "184.50"),
    "scan_02.pdf": ("Linden Print Shop", "LP-0347", "62.00"),
    "scan_03.pdf": ("Okafor Garden Care", "OG-7715", "310.25"),
}
_INVOICE_FILES = {
    path: f"{vendor}\nInvoice number: {number}\nDate: 4 March 2026\nTotal due: {total} EUR"
    for path, (vendor, number, total) in _INVOICES.items()
}
_EXPENSES = """Date,Category,Amount
2026-02-02,Travel,41.20
2026-02-05,Food,18.75
2026-02-11,Travel,129.00
2026-02-17,Office,64.10
2026-02-23,Travel,16.35"""
_MEMBERS = """Name,City,Fee
Amara,Leeds,30
Bruno,York,45
Chen,Leeds,25
Dagny,Bath,30"""
_LETTER = "Dear Ms Varga,\nYour appointment is on Tuesday at 10:00.\nPlease arrive early on Tuesday.\nKind regards"


def _check_move(output: CaseOutput) -> bool:
    return output.is_moved({"beach.jpg": "Photos/beach.jpg", "party.jpg": "Photos/party.jpg"})


def _check_deletion(output: CaseOutput) -> bool:
    return output.after == {path: content for path, content in output.before.items() if not path.endswith(".tmp")}


def _check_appended_line(output: CaseOutput) -> bool:
    items = re.findall(r"\w+", output.read_text("shopping.txt").lower())
    return output.changed_paths == {"shopping.txt"} and items == ["rice", "soap", "tea", "lemons"]


def _check_sum(output: CaseOutput) -> bool:
    return not output.changed_paths and bool(re.search(r"\b186[.,]55\b", output.answer))


def _check_filtered_table(output: CaseOutput) -> bool:
    rows = [re.findall(r"[\w.]+", line) for line in output.read_text("leeds.csv").strip().splitlines()]
    expected = [["Name", "City", "Fee"], ["Amara", "Leeds", "30"], ["Chen", "Leeds", "25"]]
    return output.changed_paths == {"leeds.csv"} and rows == expected


def _check_word_edit(output: CaseOutput) -> bool:
    import docx

    if output.changed_paths != {"letter.docx"} or "letter.docx" not in output.after:
        return False
    paragraphs = docx.Document(str(output.directory / "letter.docx")).paragraphs
    return [paragraph.text for paragraph in paragraphs] == _LETTER.replace("Tuesday", "Friday").splitlines()


def _check_lookup(output: CaseOutput) -> bool:
    return not output.changed_paths and bool(re.search(r"\b(45|forty.five) days", output.answer, re.IGNORECASE))


def _check_invoice_names(output: CaseOutput) -> bool:
    return output.is_moved({path: f"{number}.pdf" for path, (_, number, _) in _INVOICES.items()})


def _check_invoice_table(output: CaseOutput) -> bool:
    rows = output.read_text("invoices.csv").strip().splitlines()[1:]

    def has_row(vendor: str, total: str) -> bool:
        return any(vendor in row and float(total) in map(float, re.findall(r"\d+(?:\.\d+)?", row)) for row in rows)

    has_all_rows = all(has_row(vendor, total) for vendor, _, total in _INVOICES.values())
    return output.changed_paths == {"invoices.csv"} and len(rows) == len(_INVOICES) and has_all_rows


CASES = (
    Case(
        "move files by type",
        "Move the jpg files into a folder called Photos.",
        {"beach.jpg": "orange", "party.jpg": "blue", "packing.txt": "Sun hat"},
        _check_move,
    ),
    Case(
        "delete by extension",
        "Delete the .tmp files.",
        {"cache.tmp": "1", "upload.tmp": "2", "tmp notes.txt": "Keep these notes."},
        _check_deletion,
    ),
    Case(
        "append to a list",
        "Add lemons at the end of shopping.txt.",
        {"shopping.txt": "rice\nsoap\ntea\n"},
        _check_appended_line,
    ),
    Case(
        "sum in a workbook",
        "How much did I spend on travel, according to expenses.xlsx?",
        {"expenses.xlsx": _EXPENSES},
        _check_sum,
    ),
    Case(
        "filter a table",
        "Save the rows of members.csv whose city is Leeds as leeds.csv.",
        {"members.csv": _MEMBERS},
        _check_filtered_table,
    ),
    Case("edit a Word file", "In letter.docx, change Tuesday to Friday.", {"letter.docx": _LETTER}, _check_word_edit),
    Case(
        "find a fact",
        "How much notice must I give to end the garage rental?",
        {
            "garage.docx": "Garage rental\nThe rent is 80 EUR a month.\nEither party may end it with 45 days' notice.",
            "gym.pdf": "Gym membership\nThe fee is 35 EUR a month.\nMembers may cancel with 14 days' notice.",
        },
        _check_lookup,
    ),
    Case(
        "rename by content",
        "Rename each PDF to its invoice number, like AB-1234.pdf.",
        _INVOICE_FILES,
        _check_invoice_names,
    ),
    Case(
        "extract to a table",
        "Make invoices.csv with the vendor and the total of each invoice.",
        _INVOICE_FILES,
        _check_invoice_table,
    ),
)
