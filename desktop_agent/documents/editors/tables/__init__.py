"""Editing a table inside its CSV file or workbook. The functions here run in the worker process."""

import io
import pickle
from pathlib import Path

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.readers.registry import load_file
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.edits import Formula
from desktop_agent.documents.text import DecodedText


def edit_csv(output_file: str, source_file: str, pickled_edits: bytes, decimal: str | None) -> list[str]:
    """Apply a list of `TableEdit`, and return warnings for the user."""
    from desktop_agent.documents.editors.tables.csv_store import edit_csv_text

    text = DecodedText.decode(load_file(source_file).getvalue())
    if text is None:
        raise ToolError("it is not a text file")
    content, warnings = edit_csv_text(text.content, pickle.loads(pickled_edits), decimal)
    Path(output_file).write_bytes(text.encode(content))
    return warnings


def edit_workbook(
    output_file: str, source_file: str, pickled_edits: bytes, sheet_name: str | None, decimal: str | None
) -> list[str]:
    """Apply a list of `TableEdit`, and return warnings for the user."""
    from desktop_agent.documents.editors.tables.sheet_store import edit_sheet

    return edit_sheet(output_file, _load_workbook_data(source_file), pickle.loads(pickled_edits), sheet_name, decimal)


def replace_in_workbook(output_file: str, source_file: str, old: str, new: str) -> int:
    """Replace `old` in text, and in numbers that equal it. Return the number of matches."""
    from desktop_agent.documents.workbooks.replacement import WorkbookReplacer
    from desktop_agent.documents.workbooks.workbook import Workbook

    workbook = Workbook(_load_workbook_data(source_file))
    match_count = WorkbookReplacer(workbook, old, new).replace()
    workbook.save(output_file)
    return match_count


def set_cells(output_file: str, source_file: str, cells: list[tuple[str, str, Cell, bool]]) -> list[str]:
    """Write cells, each given as sheet name, address, value and whether the value is a formula, and recalculate.

    With no cells, this stores the values of formulas that have none. Return warnings for the user.
    """
    from desktop_agent.documents.editors.tables.sheet_store import SheetStore
    from desktop_agent.documents.tables.references import parse_area
    from desktop_agent.documents.workbooks.refresh import refresh_derived_values
    from desktop_agent.documents.workbooks.workbook import Workbook

    workbook = Workbook(_load_workbook_data(source_file))
    stores = {sheet.name: SheetStore(workbook, sheet) for sheet in workbook.sheets}
    for sheet_name, address, value, is_formula in cells:
        position = next(parse_area(address).iter_positions())
        stores[sheet_name].write(position, Formula(str(value).removeprefix("=")) if is_formula else value)
    edited = [stores[name] for name in dict.fromkeys(cell[0] for cell in cells)]
    warnings = (
        [warning for store in edited for warning in store.finish()] if edited else refresh_derived_values(workbook)
    )
    workbook.save(output_file)
    return warnings


def list_sheet_names(source_file: str) -> list[str]:
    """Return the names of the non-empty sheets."""
    from desktop_agent.documents.readers.sheets import read_sheets

    return [sheet.name for sheet in read_sheets(load_file(source_file)) if sheet.grid]


def _load_workbook_data(source_file: str) -> io.BytesIO:
    data = load_file(source_file)
    if not data.getvalue().startswith(b"PK"):
        raise ToolError("it is protected by a password, or is not a real .xlsx file. Save a copy as .xlsx in Excel")
    return data
