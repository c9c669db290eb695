"""Conversions between script values and tables, CSV text, and chart images."""

import csv
import io
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

from desktop_agent.documents.tables.cells import Cell, is_number, parse_number, round_float
from desktop_agent.documents.tables.delimited import Grid, escape_formula
from desktop_agent.documents.tables.edits import Formula, NewTable
from desktop_agent.documents.tables.evaluation import evaluate_formulas
from desktop_agent.documents.tables.formulas import resolve_formula
from desktop_agent.documents.tables.number_formats import PERCENT_POINTS, is_percent_format
from desktop_agent.documents.tables.table import Table

_MAX_HORIZONTAL_LABELS = 6


def convert_to_grid(content: Any) -> Grid:
    """Return rows for a dict, a list of dicts, a list of lists or a list of values. Dict keys become a header row."""
    if isinstance(content, Mapping):
        content = [
            {"name": key, **value} if isinstance(value, Mapping) else [key, *_get_cells(value)]
            for key, value in content.items()
        ]
    rows = list(content)
    if rows and all(isinstance(row, Mapping) for row in rows):
        columns = list(dict.fromkeys(key for row in rows for key in row))
        rows = [list(map(str, columns)), *([row.get(column) for column in columns] for row in rows)]
    return [[to_cell(value) for value in _get_cells(row)] for row in rows]


def to_cell(value: Any) -> Cell:
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float) or type(value).__name__ == "Decimal":
        return round_float(float(value))
    return str(value)


def parse_cell(text: str) -> Cell:
    """Return the number that `text` unambiguously denotes, or else `text`."""
    number = parse_number(text)
    return text if number is None else number


def format_csv(grid: Grid, separator: str = ",") -> str:
    output = io.StringIO()
    rows = ([escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in grid)
    csv.writer(output, delimiter=separator, lineterminator="\n").writerows(rows)
    return output.getvalue()


def format_csv_table(table: NewTable, separator: str) -> str:
    """Formulas are replaced with their results, and percentages keep their sign."""
    grid = _compute_formulas(table)
    for column, name in enumerate(table.columns):
        code = table.number_formats.get(name, "")
        scale = 100 if is_percent_format(code) else 1
        for row in grid if is_percent_format(code) or code.endswith(PERCENT_POINTS) else ():
            if is_number(value := row[column]):
                row[column] = f"{round_float(value * scale):.15g}%"
    return format_csv([list(table.columns), *grid] if table.columns else grid, separator)


def write_chart(file: str, suffix: str, labels: list[str], values: list[float], kind: str, title: str) -> None:
    """Write a chart image. This runs in the worker process."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["text.parse_math"] = False
    figure = Figure(figsize=(8, 4.5), dpi=150, layout="constrained")
    axes = figure.subplots()
    if kind == "pie":
        axes.pie(values, labels=labels, autopct="%1.0f%%")
    else:
        (axes.plot if kind == "line" else axes.bar)(range(len(values)), values)
        axes.set_xticks(range(len(labels)), labels, rotation=45 if len(labels) > _MAX_HORIZONTAL_LABELS else 0)
    axes.set_title(title)
    figure.savefig(file, format=suffix.lstrip("."))


def _compute_formulas(table: NewTable) -> Grid:
    first_row = 2 if table.columns else 1
    columns = {name.casefold(): number for number, name in enumerate(table.columns, start=1)}
    grid: Grid = [[None if isinstance(value, Formula) else value for value in row] for row in table.rows]
    formulas = {
        (row_number, column): resolve_formula(value.text, columns, row_number)
        for row_number, row in enumerate(table.rows, start=first_row)
        for column, value in enumerate(row, start=1)
        if isinstance(value, Formula)
    }
    if formulas:
        values = [list(column) for column in zip_longest(*grid)]
        names = [*table.columns, *[""] * len(values)][: len(values)]
        source = Table(names, values, [], list(range(first_row, first_row + len(grid))))
        source.column_numbers = list(range(1, len(values) + 1))
        source.number_formats = dict(table.number_formats)
        for (row_number, column), value in evaluate_formulas(source, formulas).items():
            grid[row_number - first_row][column - 1] = value
    return grid


def _get_cells(row: Any) -> Iterable[Any]:
    if isinstance(row, Mapping):
        return row.values()
    return row if isinstance(row, list | tuple | set) else [row]
