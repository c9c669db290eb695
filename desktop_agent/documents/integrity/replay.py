"""Restoring what openpyxl drops, by replaying a snippet's cell edits on the original workbook."""

import io
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from desktop_agent.documents import archives
from desktop_agent.documents.editors import tables
from desktop_agent.documents.tables.cells import Cell

MAX_REPLAY_BYTES = 3_000_000  # the replay loads the workbook twice with openpyxl
_TIMESTAMPED_PART = "docProps/core.xml"

type CellEdit = tuple[str, str, Cell, bool]  # sheet name, address, value, and whether the value is a formula


def replay_cell_edits(output_file: str, original_file: str, rewritten_file: str) -> list[str] | None:
    """Patch the original with the cell values of the rewritten workbook, and return warnings for the user.

    Return None unless the rewrite only assigned cells. The proof is that the same assignments, made with openpyxl
    on the original, reproduce the rewritten workbook part for part.
    """
    rewritten_data = Path(rewritten_file).read_bytes()
    rewritten_parts = _read_parts(rewritten_data)
    if b"openpyxl" not in rewritten_parts.get("docProps/app.xml", b"").lower():
        return None
    has_formulas = any(b"<f>" in data or b"<f " in data for name, data in rewritten_parts.items() if "sheets/" in name)
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about each feature that it drops
        rewritten = _load_workbook(rewritten_data)
        keep_vba = "xl/vbaProject.bin" in rewritten_parts
        replayed = _load_workbook(Path(original_file).read_bytes(), keep_vba=keep_vba, data_only=not has_formulas)
        if replayed.sheetnames != rewritten.sheetnames:
            return None
        edits = list(_copy_changed_cells(rewritten, replayed))
        buffer = io.BytesIO()
        replayed.save(buffer)
    if not edits or _read_parts(buffer.getvalue()) != rewritten_parts:
        return None
    if not all(isinstance(edit[2], str | int | float | None) for edit in edits):
        return None
    return tables.set_cells(output_file, original_file, edits)


def restore_formula_values(output_file: str, source_file: str) -> list[str] | None:
    """Store the formula values that a library left out, and return warnings. Return None if none is missing."""
    from desktop_agent.documents.workbooks.recalculation import find_missing_values
    from desktop_agent.documents.workbooks.workbook import Workbook

    if not find_missing_values(Workbook(io.BytesIO(Path(source_file).read_bytes()))):
        return None
    return tables.set_cells(output_file, source_file, [])


def _load_workbook(data: bytes, **options: bool) -> Any:
    import openpyxl

    return openpyxl.load_workbook(io.BytesIO(data), **options)


def _read_parts(data: bytes) -> dict[str, bytes]:
    with archives.open_archive(io.BytesIO(data)) as archive:
        return {name: archives.read_member(archive, name) for name in archive.namelist() if name != _TIMESTAMPED_PART}


def _copy_changed_cells(source: Any, target: Any) -> Iterator[CellEdit]:
    """Assign each value that differs to `target`. `_cells` holds only existing cells, whereas `iter_rows` adds more."""
    for source_sheet, target_sheet in zip(source.worksheets, target.worksheets, strict=True):
        for position in sorted(source_sheet._cells.keys() | target_sheet._cells.keys()):
            source_cell = source_sheet._cells.get(position)
            if _get_content(source_cell) == _get_content(target_sheet._cells.get(position)):
                continue
            value = source_cell.value if source_cell else None
            if isinstance(value, datetime) and "h" not in source_cell.number_format:
                value = value.date() if value.time() == time() else value  # a date is loaded as a datetime
            cell = target_sheet.cell(*position)
            cell.value = value
            yield (
                target_sheet.title,
                cell.coordinate,
                str(value) if isinstance(value, date) else value,
                cell.data_type == "f",
            )


def _get_content(cell: Any) -> object:
    """Array formulas are objects without an equality operator, and True equals 1."""
    value = cell.value if cell else None
    return getattr(value, "__dict__", value), isinstance(value, bool)
