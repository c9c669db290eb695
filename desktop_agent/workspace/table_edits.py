"""Creating and editing tables in CSV files and workbooks in the draft."""

import pickle
from collections.abc import Sequence
from dataclasses import replace

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors import tables
from desktop_agent.documents.readers.registry import SPREADSHEETS
from desktop_agent.documents.tables.cells import NO_STORED_VALUE
from desktop_agent.documents.tables.edits import NewTable, TableEdit
from desktop_agent.documents.worker import isolated
from desktop_agent.documents.writers.formats import convert_to_grid, format_csv_table
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import create_output_file, run_reader

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
CSV_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def list_sheet_names(workspace: Workspace, path: str) -> list[str]:
    """Return the names of the non-empty sheets, in workbook order. The list is empty if `path` is not a workbook."""
    return run_reader(workspace, path, tables.list_sheet_names) if get_suffix(path) in SPREADSHEETS else []


def apply_table_edits(
    workspace: Workspace, path: str, edits: Sequence[TableEdit], sheet: str | None = None, decimal: str | None = None
) -> None:
    """Apply all of `edits` or none. `sheet` and `decimal` are as for `Workspace.read_table`."""
    suffix = get_suffix(path)
    if suffix not in (*WORKBOOK_SUFFIXES, *CSV_SEPARATORS):
        raise ToolError(f"A {suffix} file cannot be edited in place. Save a copy as .xlsx or .csv, and edit that.")
    if not edits:
        return
    source_file = str(workspace.locate(path))
    stopping = workspace.draft.cancel_event
    pickled_edits = pickle.dumps(list(edits))
    with create_output_file(workspace, path) as output_file:
        if suffix in CSV_SEPARATORS:
            warnings = isolated(tables.edit_csv, stopping)(output_file, source_file, pickled_edits, decimal)
        else:
            warnings = isolated(tables.edit_workbook, stopping)(output_file, source_file, pickled_edits, sheet, decimal)
    _report_warnings(workspace, path, warnings)


def write_tables(workspace: Workspace, path: str, new_tables: Sequence[NewTable]) -> None:
    """Write a workbook with one sheet per table, or a CSV file with one table. An existing file is replaced."""
    from desktop_agent.documents.writers.workbooks import write_workbook

    suffix = get_suffix(path)
    for table in new_tables:
        _check_values_stored(table)
    if suffix in CSV_SEPARATORS and len(new_tables) == 1:
        workspace.write(path, format_csv_table(new_tables[0], CSV_SEPARATORS[suffix]))
    elif suffix == ".xlsx":
        with create_output_file(workspace, path) as output_file:
            warnings = isolated(write_workbook, workspace.draft.cancel_event)(
                output_file, pickle.dumps(list(new_tables))
            )
        _report_warnings(workspace, path, warnings)
    else:
        raise ToolError(f"{path} cannot hold {'these tables' if new_tables[1:] else 'a new table'}. Use an .xlsx name.")


def convert_table(workspace: Workspace, source: str, target: str) -> None:
    """Write the table in `source` in the format of `target`. A workbook target gets every sheet."""
    sheet_names = list_sheet_names(workspace, source)
    converts_all = bool(sheet_names) and get_suffix(target) not in CSV_SEPARATORS
    new_tables = []
    for sheet in sheet_names if converts_all else [None]:
        table = workspace.read_table(source, sheet)
        rows = dict(zip(table.row_numbers, convert_to_grid(table.rows), strict=True)) | table.summary_rows
        new_table = NewTable(table.sheet or "Sheet1", table.columns, [rows[number] for number in sorted(rows)])
        new_tables.append(replace(new_table, number_formats=table.number_formats))
    if len(sheet_names) > len(new_tables):
        workspace.warn(f"{target} has only the sheet {new_tables[0].name!r} of {source}.")
    write_tables(workspace, target, new_tables)


def _check_values_stored(table: NewTable) -> None:
    for row in table.rows:
        for value in row:
            if isinstance(value, str) and value.endswith(NO_STORED_VALUE):
                formula = value.removesuffix(NO_STORED_VALUE).strip()
                raise ToolError(f"The formula {formula} cannot be calculated here. Open its file in Excel and save it.")


def _report_warnings(workspace: Workspace, path: str, warnings: list[str]) -> None:
    for warning in warnings:
        workspace.warn(f"In {path}, {warning}.")
