"""Script functions that read and search text."""

import re
from collections import Counter
from collections.abc import Mapping
from posixpath import dirname
from typing import Any

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents import forms
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.scripting.functions.base import ScriptContext, script_function
from desktop_agent.scripting.functions.listing import is_pattern
from desktop_agent.workspace.search import search_workspace

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?/\d\d?(/\d\d)?|\d\d?:\d\d(:\d\d)?")
_NUMBER = re.compile(r"(?<![\w.,])-?\d+(?:[.,]\d+)*")
_MAX_REPORT_CHARS = 1500


@script_function("read", "read_file", is_per_file=True)
def read_text(context: ScriptContext, path: Any) -> str:
    """the text of any file, also PDF, Word, Excel, mail and scans"""
    return context.read_text(path)


@script_function("lines", "read_file", is_per_file=True)
def read_lines(context: ScriptContext, path: Any) -> list[str]:
    """read(path).splitlines()"""
    return context.read_text(path).splitlines()


@script_function("field", "read_file", is_per_file=True)
def read_field(context: ScriptContext, path: Any, label: Any) -> Any:
    """the value after a label in a document; numbers are converted; raises if it is absent or ambiguous"""
    if isinstance(path, Mapping):
        return get_cell(path, str(label))
    text = path if "\n" in str(path) else context.read_with(context.workspace.read_text, str(path))
    value = forms.find_labelled_value(text, str(label))
    if value is None:
        raise ToolError(f"There is no {label!r} in {text[:200]!r}.")
    return value


@script_function("search", "search_files")
def search_text(context: ScriptContext, query: Any, folder: Any = ".") -> list[str]:
    """paths of the files that contain the text"""
    directory = (dirname(folder) or ".") if is_pattern(context, str(folder)) else str(folder)
    result = search_workspace(context.workspace, str(query), directory)
    context.add_model_note(formatting.truncate_middle(result.format_report(), _MAX_REPORT_CHARS))
    if partial_matches := result.list_infix_only_paths():
        names = formatting.truncate_middle(", ".join(partial_matches), 200)
        context.workspace.warn(f"Left out, as {query} is only the end of a longer word there: {names}.")
    return [path for path in result.match_counts if path not in partial_matches]


@script_function("numbers", "read_file")
def find_numbers(_context: ScriptContext, text: Any) -> list[Cell]:
    """the numbers in a text, without dates and times"""
    return [forms.parse_value(number, number) for number in _NUMBER.findall(_DATE_OR_TIME.sub(" ", str(text)))]


@script_function("differences", "read_file")
def describe_differences(context: ScriptContext, first: Any, second: Any) -> str:
    """text that lists the lines that only one of two files has"""
    first_lines = read_lines(context, first)
    second_lines = read_lines(context, second)
    report = [f"Only in {first}: {line}" for line in (Counter(first_lines) - Counter(second_lines)).elements()]
    report += [f"Only in {second}: {line}" for line in (Counter(second_lines) - Counter(first_lines)).elements()]
    if report:
        return "\n".join(report)
    return "Their text is the same." if first_lines == second_lines else "Their lines differ only in order."


def get_cell(row: Mapping[str, Any], name: str) -> Any:
    """Ignores case. In a row with a date, "year" and "month" are the first 4 and 7 characters of that date."""
    for key, value in row.items():
        if key.casefold() == name.casefold():
            return row.get(name, value)
    dates = [value for value in row.values() if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)]
    if dates and (length := {"year": 4, "month": 7}.get(name.casefold())):
        return dates[0][:length]
    raise ToolError(f"There is no column {name!r}. There are: {', '.join(row)}.")
