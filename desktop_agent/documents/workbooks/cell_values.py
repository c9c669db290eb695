"""Storing a value in a cell so that it has the type that the cell's number format expects."""

import math
import re
from datetime import timedelta

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.cells import Cell, parse_iso_date
from desktop_agent.documents.tables.number_formats import (
    format_zero_padded,
    get_date_format,
    is_date_format,
    is_zero_padded_format,
)
from desktop_agent.documents.tables.references import Position, parse_area
from desktop_agent.documents.workbooks.package import get_relationship_id
from desktop_agent.documents.workbooks.workbook import Workbook, format_inline_string
from desktop_agent.documents.workbooks.worksheet import Worksheet, XmlCell

MAX_TEXT_LENGTH = 32_767
_DURATION = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d))?")
_LINK_TEXT = re.compile(r"\S+@\S+\.\w+|(?:https?://|www\.)\S+")


def store_value(workbook: Workbook, cell: XmlCell, value: Cell, *, keep_text: bool = False) -> None:
    """Replace the content of `cell`. Unless `keep_text` is set, an ISO date string is stored as a date."""
    workbook.release_string(cell)
    if isinstance(value, str) and not keep_text:
        value = _convert_text(workbook, cell, value)
    if value is None or value == "":
        cell.set_content("n", "")
    elif isinstance(value, str):
        if len(value) > MAX_TEXT_LENGTH:
            raise ToolError(f"a cell holds at most {MAX_TEXT_LENGTH:,} characters, and one text has {len(value):,}")
        cell.set_content("inlineStr", format_inline_string(value, cell.prefix))
    elif not math.isfinite(value):
        raise ToolError(f"{value} is not a number that a cell can hold")
    else:
        cell.set_content("n", "")
        cell.set_stored_value(*(("b", str(int(value))) if isinstance(value, bool) else ("n", repr(value))))


def retarget_hyperlink(workbook: Workbook, sheet: Worksheet, position: Position, old: Cell, new: Cell) -> None:
    """If the cell displayed its link's address and now displays another address, link to that one."""
    if not (isinstance(old, str) and isinstance(new, str) and _LINK_TEXT.fullmatch(old) and _LINK_TEXT.fullmatch(new)):
        return
    links = [link for link in sheet.root.iter("{*}hyperlink") if parse_area(link.get("ref")).contains(position)]
    relationship_ids = set(map(get_relationship_id, links))
    for relationship in workbook.package.iter_relationships(sheet.part_name, "hyperlink"):
        if relationship.id in relationship_ids and old in relationship.target:
            relationship.element.set("Target", relationship.target.replace(old, new))
    for link in links:
        if link.get("display"):
            link.set("display", link.get("display").replace(old, new))


def _convert_text(workbook: Workbook, cell: XmlCell, text: str) -> Cell:
    code = workbook.styles.get_number_format(cell.style) if cell.style else ""
    if code == "@":
        return text
    if timestamp := parse_iso_date(text):
        if not is_date_format(code):
            cell.attributes["s"] = str(workbook.styles.derive_style(cell.style, get_date_format(timestamp)))
        days = (timestamp - workbook.epoch) / timedelta(days=1)
        return int(days) if days.is_integer() else days
    if is_date_format(code) and (match := _DURATION.fullmatch(text)):
        return timedelta(hours=int(match[1]), minutes=int(match[2]), seconds=int(match[3] or 0)) / timedelta(days=1)
    digits = re.sub(r"[- ]", "", text)
    if is_zero_padded_format(code) and digits.isdecimal() and format_zero_padded(int(digits), code) == text:
        return int(digits)
    return text
