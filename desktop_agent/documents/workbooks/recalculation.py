"""Refreshing the stored values of formulas.

Only formulas whose inputs changed, or that have no value, are evaluated. The engine gets a minimal copy of the workbook
in which every other formula is a constant, and only the resulting values are copied back. A formula that the engine
cannot evaluate loses its stale value, and the workbook is marked for recalculation on load.
"""

import io
import re
from collections.abc import Collection, Iterator

from desktop_agent.documents.tables.references import Position, format_address, parse_area
from desktop_agent.documents.workbooks.calculation_model import ModelWriter
from desktop_agent.documents.workbooks.dependencies import CellKey, DependencyIndex
from desktop_agent.documents.workbooks.workbook import Workbook
from desktop_agent.documents.workbooks.worksheet import CellFormula, Worksheet, XmlCell

_ENGINE_ERRORS = ("#NAME?", "#SPILL!", "#CALC!", "#N/IMPL!", "#CIRC!", "#ERROR!")
# A quick test, because listing the formulas of a long sheet is slow.
_VALUELESS_FORMULA = re.compile(r"f(?:>| [^<>]*/>)\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></|</(?:\w+:)?c>)")
_MAX_CELLS = 50_000_000
_MAX_BYTES = 1_000_000_000


def find_missing_values(workbook: Workbook) -> list[CellKey]:
    """Programs that cannot calculate store no value, or store 0 and mark the workbook for recalculation."""
    placeholders = (None, "0") if workbook.is_marked_for_recalculation else (None,)
    return [
        (sheet.key, position)
        for sheet in workbook.sheets
        if workbook.is_marked_for_recalculation or _VALUELESS_FORMULA.search(sheet.source_rows)
        for position, formula in sheet.formulas.items()
        if formula.stored_value in placeholders and formula.text
    ]


def recalculate(workbook: Workbook) -> list[str]:
    """Update the formulas that depend on `Worksheet.changed_cells`. Return the addresses left without a value."""
    if not any(sheet.formulas for sheet in workbook.sheets):
        return []
    index = DependencyIndex(workbook)
    changed = [(sheet.key, position) for sheet in workbook.sheets for position in sheet.changed_cells]
    stale = index.find_dependents([*changed, *find_missing_values(workbook)])
    if not stale:
        return []
    result = _evaluate_cells(workbook, index, stale, unsupported=())
    # One array formula with an unknown function makes the engine reject the whole workbook.
    unsupported = set(_iter_unreliable_results(workbook, result, stale) if result else _iter_array_formulas(workbook))
    if unsupported & stale:
        result = _evaluate_cells(workbook, index, stale, unsupported)
    addresses = []
    for sheet in workbook.sheets:
        result_sheet = result.get_sheet(sheet.name) if result else None
        for position, formula in sheet.formulas.items():
            if (sheet.key, position) in stale and not _copy_result(sheet, result_sheet, position, formula):
                addresses.append(f"{sheet.name}!{format_address(position)}")
    if addresses:
        workbook.mark_for_recalculation()
    return addresses


def _evaluate_cells(
    workbook: Workbook, index: DependencyIndex, stale: set[CellKey], unsupported: Collection[CellKey]
) -> Workbook | None:
    """Return the calculated copy, or None if the engine rejects it."""
    import formualizer

    needed_sheets = {sheet_key for sheet_key, _ in stale}
    for sheet in workbook.sheets:
        for position, formula in sheet.formulas.items():
            if len(needed_sheets) < len(workbook.sheets) and (sheet.key, position) in stale:
                needed_sheets.update(key for key, _ in index.iter_precedents(formula.text, sheet.key))
    model = ModelWriter(workbook, stale, unsupported).write(needed_sheets)
    try:
        result = formualizer.recalculate_xlsx_bytes(
            model,
            profile="workbook",
            limits={
                "maxCells": _MAX_CELLS,
                "maxFormulaCells": _MAX_CELLS,
                "maxInputBytes": _MAX_BYTES,
                "maxExpandedBytes": _MAX_BYTES,
                "maxWorksheetBytes": _MAX_BYTES,
                "maxOutputBytes": _MAX_BYTES,
            },
        )
    except OSError, RuntimeError, formualizer.CalculationDeferred:
        return None
    return Workbook(io.BytesIO(result["bytes"]))


def _iter_array_formulas(workbook: Workbook) -> Iterator[CellKey]:
    for sheet in workbook.sheets:
        yield from ((sheet.key, position) for position, formula in sheet.formulas.items() if formula.output_area)


def _iter_unreliable_results(workbook: Workbook, result: Workbook, stale: set[CellKey]) -> Iterator[CellKey]:
    """Yield results that show a limit of the engine. It also spills where Excel applies implicit intersection."""
    for sheet in workbook.sheets:
        for position, formula in result.get_sheet(sheet.name).formulas.items():
            if (sheet.key, position) not in stale:
                continue
            has_spilled = formula.output_area and formula.output_area.is_range
            if formula.stored_value in _ENGINE_ERRORS or (has_spilled and not sheet.formulas[position].output_area):
                yield sheet.key, position


def _copy_result(sheet: Worksheet, result: Worksheet | None, position: Position, formula: CellFormula) -> bool:
    """Copy the values of one formula's output cells, and return whether there were any."""
    has_value = result is not None and result.read_cell(position).stored_value is not None
    positions = set(formula.output_area.iter_positions()) if formula.output_area else {position}
    if result and has_value and formula.is_dynamic_array:
        area = result.formulas[position].output_area or parse_area(format_address(position))
        positions.update(area.iter_positions())
        with sheet.edit_cell(position) as cell:
            cell.set_formula(formula.text, formula.attributes | {"ref": str(area)})
    for output in positions:
        source = result.read_cell(output) if result and has_value else XmlCell("")
        current = sheet.read_cell(output)
        if (source.data_type, source.stored_value) != (current.data_type, current.stored_value):
            with sheet.edit_cell(output) as cell:
                cell.set_stored_value(source.data_type, source.stored_value)
            sheet.changed_cells.add(output)
    return has_value
