"""Labelled values in a document's text, and placeholders in a template."""

import re
from collections.abc import Iterator, Mapping

from desktop_agent.core.errors import ToolError
from desktop_agent.core.folding import fold_label
from desktop_agent.documents.tables.cells import Cell, parse_dates_by_order, parse_numbers_by_decimal_mark

_NAME = r"([\w .'’/-]{1,80})"
PLACEHOLDER = re.compile(
    rf"\{{\{{\s?{_NAME}\s?\}}\}}|\{{{_NAME}\}}|<<{_NAME}>>|«{_NAME}»|\[\[{_NAME}\]\]|\[{_NAME}\]|<{_NAME}>"
)
_LABEL = r"[^\W\d][^\d:|\t\n]{0,40}:(?!\S)"
_LINE_START = r"^[ \t*#-]*+"
_SEPARATOR = r"(?:\*\*)?[^\S\n]*+[:=#：](?:\*\*)?"
_NEXT_LABEL = re.compile(rf"(?:\t|  | \| ){_LABEL}")
_MIN_TABLE_COLUMNS = 3


def find_labelled_value(text: str, label: str) -> Cell:
    """Return the value that follows `label` on its line or is below it, as a number or date if it is one, or None."""
    text = "\n".join(text.splitlines())
    words = label.strip(" :=").split()
    for word_count in range(len(words), 0, -1):  # "Invoice number" also finds "Invoice: 12"
        prefix_pattern = r"\s+".join(map(re.escape, words[:word_count]))
        suffix_pattern = r"\s+".join(map(re.escape, words[word_count:]))
        matches = list(_iter_column_values(text, " ".join(words[:word_count]).casefold()))
        for pattern in _build_label_patterns(prefix_pattern, is_complete=not suffix_pattern):
            matches = matches or _find_values(text, pattern)
        if matches:
            if suffix_pattern:  # for "Invoice date", "Date: 1 May" matches as well as "Invoice: 12"
                matches += _find_values(text, _LINE_START + suffix_pattern + _SEPARATOR)
            values = list(dict.fromkeys(parse_value(value, label) for value in matches))
            if len(values) > 1:
                raise ToolError(f"{label!r} has several values: {values[:4]}. Use a longer label.")
            return values[0]
    return None


def parse_value(text: str, label: str) -> Cell:
    """Convert `text` to an ISO date or a number if it is one. Raise `ToolError` for an ambiguous number."""
    if len(dates := {reading[text] for reading in parse_dates_by_order([text]).values()}) == 1:
        return dates.pop()
    numbers = {reading[text] for reading in parse_numbers_by_decimal_mark([text]).values()}
    if len(numbers) > 1:
        raise ToolError(f"{label!r} is {text}, which could be {' or '.join(map(str, sorted(numbers)))}. Ask the user.")
    return numbers.pop() if numbers else text


def list_placeholder_names(template: str) -> list[str]:
    """Return the name of each distinct placeholder, in order. Markup and footnote numbers are skipped."""
    names: dict[str, str] = {}
    is_html = "</" in template
    for match in PLACEHOLDER.finditer(template):
        name = match[match.lastindex or 0].strip()
        is_markdown = match[0] in ("[x]", "[X]") or (match[0][0] == "[" and template.startswith("(", match.end()))
        is_html_tag = is_html and match[0][0] == "<" and match[0][1] != "<"
        if re.search(r"[^\W\d_]", name) and not is_markdown and not is_html_tag:
            names.setdefault(fold_label(name), name)
    return list(names.values())


def match_placeholders(template: str, row: Mapping[str, object]) -> dict[str, str]:
    """Map each placeholder that `row` has a value for, as it is written in `template`, to that value."""
    values = {fold_label(str(key)): "" if value is None else str(value) for key, value in row.items()}
    names = {match[0]: fold_label(match[match.lastindex or 0]) for match in PLACEHOLDER.finditer(template)}
    missing = [placeholder for placeholder, name in names.items() if name not in values and _is_required(placeholder)]
    replacements = {placeholder: values[name] for placeholder, name in names.items() if name in values}
    if missing or not replacements:
        cause = f"Nothing fills {missing[0]}" if missing else "The template has no blanks such as {name}"
        raise ToolError(f"{cause}. There are values for: {', '.join(row)}.")
    for placeholder, unit in re.findall(rf"({'|'.join(map(re.escape, replacements))}) (\w+)", template):
        if replacements[placeholder][:1].isdecimal():  # the template already has the unit
            replacements[placeholder] = replacements[placeholder].removesuffix(f" {unit}")
    return replacements


def _is_required(placeholder: str) -> bool:
    """Square and angle brackets also occur in prose, and French sets quotations in guillemets with spaces."""
    return placeholder.startswith(("{", "«", "<<")) and not placeholder.startswith("« ")


def _build_label_patterns(name: str, *, is_complete: bool) -> list[str]:
    """Return patterns in order of decreasing precision. "Amount due:" and "Net amount:" have the same rank."""
    no_separator = rf"\b[ \t.]*+(?![:=#：]|{_LABEL})"
    longer_label = r"(?: [^\d:|\t\n]{1,30}:(?!\S))" if is_complete else "(?!)"
    within_line = rf"(?<!\w){name}"
    return [
        _LINE_START + name + _SEPARATOR,
        _LINE_START + name + no_separator,
        rf"{within_line}(?:{_SEPARATOR}|{longer_label})",
        within_line + no_separator,
    ]


def _find_values(text: str, label_pattern: str) -> list[str]:
    matches = re.findall(rf"{label_pattern}(\s*+)(\S[^\n]*)", text, re.IGNORECASE | re.MULTILINE)
    # An empty field is followed by the label of the next field.
    values = (value for whitespace, value in matches if not ("\n" in whitespace and re.match(_LABEL, value)))
    return list(filter(None, (_NEXT_LABEL.split(value, 1)[0].strip(" \t|") for value in values)))


def _iter_column_values(text: str, label: str) -> Iterator[str]:
    """Yield the cells below the heading `label`, in a tab-separated table."""
    rows = [line.split("\t") for line in text.split("\n")] if "\t" in text else []
    next_index = 0
    for index, row in enumerate(rows):
        headings = [cell.strip().casefold() for cell in row]
        is_candidate = index >= next_index and len(row) >= _MIN_TABLE_COLUMNS and label in headings
        if is_candidate and not re.search(r"[\d:]", "".join(row)):
            next_index = index + 1
            column_index = headings.index(label)
            while next_index < len(rows) and len(rows[next_index]) == len(row):
                yield from filter(None, [rows[next_index][column_index].strip()])
                next_index += 1
