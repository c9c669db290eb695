"""Word's list and clause numbers, which it computes when rendering and does not store."""

import re
from collections import defaultdict
from typing import Any

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_NAMESPACES = {None: _W[1:-1]}
_ROMAN_DIGITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_MAX_STYLE_DEPTH = 10
_MAX_LETTER_NUMBER = 999
_MAX_ROMAN_NUMBER = 99


def insert_list_numbers(body: Any, numbering: Any, styles: Any) -> None:
    """Insert each numbered paragraph's number as text at its start."""
    schemes = {scheme.get(f"{_W}abstractNumId"): scheme for scheme in numbering.iter(f"{_W}abstractNum")}
    lists = {element.get(f"{_W}numId"): element for element in numbering.iter(f"{_W}num")}
    styles_by_id = {style.get(f"{_W}styleId"): style for style in styles.iter(f"{_W}style")}
    counts: dict[str, dict[int, int]] = defaultdict(dict)  # by scheme, then by level
    restarted = set()
    for paragraph in body.xpath("//*[local-name()='p'][not(ancestor::*[local-name()='Fallback'])]"):
        list_id, depth = (
            _get_inherited_value(paragraph, f"pPr/numPr/{key}", styles_by_id) for key in ("numId", "ilvl")
        )
        if list_id not in lists or (scheme := _get_value(lists[list_id], "abstractNumId")) not in schemes:
            continue
        if paragraph.find("pPr/rPr/del", _NAMESPACES) is not None:
            continue
        level_elements = [*schemes[scheme].iter(f"{_W}lvl"), *lists[list_id].iter(f"{_W}lvl")]
        levels = {int(element.get(f"{_W}ilvl")): element for element in level_elements}
        level = int(depth or 0)
        if level not in levels or _get_value(levels[level], "numFmt") in ("bullet", "none"):
            continue
        starts = {index: int(_get_value(element, "start") or 0) for index, element in levels.items()}
        count = counts[scheme]
        override = _get_value(lists[list_id], f"lvlOverride[@{_W}ilvl='{level}']/startOverride")
        if override and (list_id, level) not in restarted:
            restarted.add((list_id, level))
            count[level] = int(override) - 1
        count[level] = count.get(level, starts[level] - 1) + 1
        counts[scheme] = {index: count.get(index, start) for index, start in starts.items() if index <= level}
        placeholders = {
            f"%{index + 1}": _format_number(n, _get_value(levels[index], "numFmt"))
            for index, n in counts[scheme].items()
        }
        label = paragraph.makeelement(f"{_W}t")
        label.text = (
            "".join(placeholders.get(part, part) for part in re.split(r"(%\d)", _get_value(levels[level], "lvlText")))
            + " "
        )
        paragraph.insert(0, label)


def _get_value(element: Any, path: str) -> str:
    child = element.find(path, _NAMESPACES)
    return "" if child is None else str(child.get(f"{_W}val", ""))


def _get_inherited_value(paragraph: Any, path: str, styles: dict[str, Any]) -> str:
    """The value at `path` in `paragraph`, or the one inherited through its style chain."""
    element = paragraph
    parent = "pPr/pStyle"
    for _ in range(_MAX_STYLE_DEPTH):
        if (value := _get_value(element, path)) or (element := styles.get(_get_value(element, parent))) is None:
            break
        parent = "basedOn"
    return value


def _format_number(number: int, number_format: str) -> str:
    if number_format.endswith("Letter") and 0 < number <= _MAX_LETTER_NUMBER:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif number_format.endswith("Roman") and 0 < number <= _MAX_ROMAN_NUMBER:
        text = _ROMAN_DIGITS[number // 10].translate(str.maketrans("ivx", "xlc")) + _ROMAN_DIGITS[number % 10]
    else:
        text = str(number)
    return text.upper() if number_format.startswith("upper") else text
