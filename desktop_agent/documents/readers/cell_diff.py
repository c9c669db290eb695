"""The cells that differ between two workbook files. This runs in the worker process."""

import io
from collections.abc import Iterator
from pathlib import Path

from desktop_agent.documents.readers import sheets
from desktop_agent.documents.tables.references import Position, format_address
from desktop_agent.documents.workbooks.workbook import Workbook, is_xml_workbook
from desktop_agent.documents.workbooks.worksheet import Worksheet

type ChangedCell = tuple[str, str, str, str]  # sheet name, address, old text and new text


def list_changed_cells(before_file: str | None, after_file: str | None) -> list[ChangedCell]:
    """A formula is described as "=SUM(A1:A3) → 6" and an empty cell as "". None stands for a file with no cells."""
    before = _Snapshot(before_file)
    after = _Snapshot(after_file)
    changes = []
    for name in {**after.sheets, **before.sheets}:
        skipped_rows = _find_identical_rows(before, after, name)
        old = dict(before.iter_cells(name, skipped_rows))
        new = dict(after.iter_cells(name, skipped_rows))
        changes += [
            (name, format_address(position), old.get(position, ""), new.get(position, ""))
            for position in sorted({*old, *new})
            if old.get(position, "") != new.get(position, "")
        ]
    return changes


class _Snapshot:
    def __init__(self, file: str | None) -> None:
        self.workbook: Workbook | None = None
        self.sheets: dict[str, Worksheet | sheets.Sheet] = {}
        if file and is_xml_workbook(data := io.BytesIO(Path(file).read_bytes())):
            self.workbook = Workbook(data)
            self.sheets = {sheet.name: sheet for sheet in self.workbook.sheets}
        elif file:
            self.sheets = {sheet.name: sheet for sheet in sheets.read_sheets(data)}

    def iter_cells(self, name: str, skipped_rows: set[int]) -> Iterator[tuple[Position, str]]:
        sheet = self.sheets.get(name)
        if isinstance(sheet, sheets.Sheet):
            for row_number, row in enumerate(sheet.grid, start=1):
                yield from (
                    ((row_number, column), sheets.format_cell(value)) for column, value in enumerate(row, start=1)
                )
        elif sheet and self.workbook:
            for row_number in sheet.rows.keys() - skipped_rows:
                for column, cell in sheet.read_row(row_number).cells.items():
                    text = sheets.format_cell(self.workbook.read_value(cell))
                    if cell.has_formula:
                        formula = f"={sheet.formulas[row_number, column].text}"
                        text = f"{formula} → {text}" if text else formula
                    yield (row_number, column), text


def _find_identical_rows(before: _Snapshot, after: _Snapshot, name: str) -> set[int]:
    """Return the rows whose XML is the same and does not refer to a changed shared string or shared formula."""
    old = before.sheets.get(name)
    new = after.sheets.get(name)
    if not (before.workbook and after.workbook and isinstance(old, Worksheet) and isinstance(new, Worksheet)):
        return set()
    string_pairs = zip(before.workbook.shared_strings[1:], after.workbook.shared_strings[1:], strict=False)
    changed_strings = {str(index) for index, (first, second) in enumerate(string_pairs) if first != second}
    rows = {number for number, xml in old.rows.items() if xml == new.rows.get(number) and '"shared"' not in xml}
    return rows - set(old.find_rows_with_values(changed_strings))
