"""Saving a value in the format that the file name's suffix selects."""

import json
from collections.abc import Iterable
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.edits import AddSheet, Chart, NewTable
from desktop_agent.documents.worker import isolated
from desktop_agent.documents.writers import formats
from desktop_agent.workspace.contents import get_suffix, is_document
from desktop_agent.workspace.document_edits import DOCUMENT_SUFFIXES, save_document
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.formula_policy import FormulaPolicy
from desktop_agent.workspace.output import create_output_file
from desktop_agent.workspace.table_edits import CSV_SEPARATORS, WORKBOOK_SUFFIXES, apply_table_edits, write_tables
from desktop_agent.workspace.table_writer import TableWriter

_CHART_IMAGE_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")


def save(workspace: Workspace, path: str, content: Any) -> None:
    workspace.require_current_version(path)
    suffix = get_suffix(path)
    if content is None:
        raise ToolError(f"There is nothing to write to {path}: the value is None.")
    if isinstance(content, bytes):
        workspace.write(path, content)
    elif is_table_content(path, content):
        TableWriter(workspace, path).save(content)
    elif suffix in DOCUMENT_SUFFIXES:
        save_document(workspace, path, convert_to_text(content))
    elif is_document(path):
        remedy = "Use make_zip." if suffix == ".zip" else "Use .xlsx, .docx, .pptx or .pdf."
        raise ToolError(f"A {suffix} file cannot be written this way. {remedy}")
    elif suffix == ".json" and not isinstance(content, str):
        workspace.write(path, json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n")
    elif suffix in CSV_SEPARATORS:
        _save_csv_text(workspace, path, convert_to_text(content))
    else:
        workspace.write(path, convert_to_text(content))


def is_table_content(path: str, content: Any) -> bool:
    """Return whether `content` is saved to `path` as cells, rather than as text or bytes."""
    if not isinstance(content, Iterable) or isinstance(content, bytes):
        return False
    if get_suffix(path) in WORKBOOK_SUFFIXES:
        return True
    is_joined = isinstance(content, list) and content and all(isinstance(line, str) and "," in line for line in content)
    return get_suffix(path) in CSV_SEPARATORS and not isinstance(content, str) and not is_joined


def convert_to_text(content: Any) -> str:
    if isinstance(content, str) or not isinstance(content, Iterable):
        return str(content)
    return "".join(", ".join(map(str, row)).rstrip("\n") + "\n" for row in formats.convert_to_grid(content))


def save_chart(workspace: Workspace, path: str, data: Any, kind: str, title: str, headings: list[str]) -> None:
    """Write an image, or a workbook sheet with the figures and a native chart."""
    suffix = get_suffix(path)
    grid = formats.convert_to_grid(data)
    pairs = [(str(row[0]), row[-1]) for row in grid if isinstance(row[-1], int | float)]
    if suffix not in (*_CHART_IMAGE_SUFFIXES, *WORKBOOK_SUFFIXES) or not pairs:
        raise ToolError("A chart needs a .png or .xlsx name and a dict of labels to numbers.")
    if suffix in _CHART_IMAGE_SUFFIXES:
        labels = [label for label, _ in pairs]
        values = [float(value) for _, value in pairs]
        with create_output_file(workspace, path) as output_file:
            isolated(formats.write_chart, workspace.draft.cancel_event)(
                output_file, suffix, labels, values, kind, title
            )
        return
    if not headings and isinstance(grid[0][-1], str):
        headings = [str(grid[0][0]), grid[0][-1]]
    table = NewTable("Chart", headings, pairs, Chart(kind, title))
    if workspace.exists(path):
        apply_table_edits(workspace, path, [AddSheet(table)])
    else:
        write_tables(workspace, path, [table])


def _save_csv_text(workspace: Workspace, path: str, text: str) -> None:
    was_read = workspace.exists(path) and workspace.draft.resolve(path) in workspace.sources
    existing_text = workspace.read_text(path) if was_read else ""
    workspace.write(path, FormulaPolicy(workspace).escape_copied_formulas(text, existing_text))
