"""A workbook package: its sheets, shared strings, styles, tables and cell values."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from html import escape, unescape
from typing import IO

from lxml import etree

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives
from desktop_agent.documents.tables.cells import Cell, format_duration
from desktop_agent.documents.tables.number_formats import is_date_format
from desktop_agent.documents.workbooks.package import Element, Package, add_child, get_local_name, get_relationship_id
from desktop_agent.documents.workbooks.styles import DEFAULT_STYLES, Styles
from desktop_agent.documents.workbooks.worksheet import Worksheet, XmlCell

CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.{}+xml"
_TEXT = re.compile(r"<(?:\w+:)?rPh\b.*?</(?:\w+:)?rPh>|<(?:\w+:)?t(?:\s[^>]*)?(?<!/)>([^<]*)", re.DOTALL)
_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_BEFORE_CALCULATION_PROPERTIES = ("sheets", "functionGroups", "externalReferences", "definedNames")
_MAX_DATE_SERIAL = 2_957_000
_MAX_SUBSTRING_SEARCHES = 8


class Workbook:
    def __init__(self, data: io.BytesIO) -> None:
        self.package = Package(data)
        main = next(self.package.iter_relationships("", "officeDocument"), None)
        if main is None or not main.target.endswith(".xml"):
            raise ToolError("it is not an .xlsx workbook. Open it in Excel and save it as .xlsx")
        self.part_name = main.target
        self.relationship_namespace: str = main.element.get("Type").rpartition("/")[0]
        self.root = self.package.get_xml(self.part_name)
        self.sheets = list(self._iter_worksheets())
        self.released_strings: set[int] = set()  # indexes of shared strings that lost a reference
        self.warnings: list[str] = []

    @cached_property
    def styles(self) -> Styles:
        names = self.package.list_related_parts(self.part_name, "styles")
        if not names:
            data = DEFAULT_STYLES.format(etree.QName(self.root).namespace).encode()
            names = [self.add_related_part(self.part_name, "styles", "xl/styles{}.xml", data)[0]]
        return Styles(self.package.get_xml(names[0]))

    @cached_property
    def uses_1904_dates(self) -> bool:
        properties = self.root.find("{*}workbookPr")
        return properties is not None and properties.get("date1904") in ("1", "true")

    @property
    def epoch(self) -> datetime:
        return datetime(1904, 1, 1) if self.uses_1904_dates else datetime(1899, 12, 30)

    @cached_property
    def shared_strings_part(self) -> str | None:
        return next(iter(self.package.list_related_parts(self.part_name, "sharedStrings")), None)

    @cached_property
    def shared_strings(self) -> list[str]:
        """The XML of the string table, split before each `si` element. Index 0 holds the text before the first."""
        if self.shared_strings_part is None:
            return [""]
        text = self.package.read_text(self.shared_strings_part)
        tag = match[0] if (match := re.search(r"<(?:\w+:)?si\b", text)) else "<si"
        head, *items = text.split(tag)
        return [head, *(tag + item for item in items)]

    @property
    def is_marked_for_recalculation(self) -> bool:
        properties = self.root.find("{*}calcPr")
        return properties is not None and properties.get("fullCalcOnLoad") in ("1", "true")

    def mark_for_recalculation(self) -> None:
        properties = self.root.find("{*}calcPr")
        if properties is None:
            preceding = [child for child in self.root if get_local_name(child) in _BEFORE_CALCULATION_PROPERTIES]
            properties = add_child(self.root, "calcPr")
            preceding[-1].addnext(properties)
        properties.set("fullCalcOnLoad", "1")

    def remove_calculation_chain(self) -> None:
        """Excel rebuilds a missing chain, but reports a file as corrupt if the chain lists a cell with no formula."""
        self.package.remove_related_parts(self.part_name, "calcChain")

    def get_sheet(self, name: str) -> Worksheet:
        for sheet in self.sheets:
            if sheet.key == name.casefold():
                return sheet
        raise ToolError(f"There is no sheet {name!r}. There are: {', '.join(sheet.name for sheet in self.sheets)}.")

    def list_sheet_names(self) -> list[str]:
        """Return the names of all sheets, chart sheets included, in the order that `localSheetId` indexes."""
        return [element.get("name") for element in self.root.iterfind("{*}sheets/{*}sheet")]

    def list_defined_names(self) -> list[Element]:
        return list(self.root.iterfind("{*}definedNames/{*}definedName"))

    def list_related_xml(self, source: str, kind: str) -> list[Element]:
        return [self.package.get_xml(name) for name in self.package.list_related_parts(source, kind)]

    def list_tables(self, sheet: Worksheet) -> list[Element]:
        return self.list_related_xml(sheet.part_name, "table")

    def list_charts(self) -> list[Element]:
        return [
            chart
            for related in self.package.iter_relationships(self.part_name)
            for drawing in self.package.list_related_parts(related.target, "drawing")
            for kind in ("chart", "chartEx")
            for chart in self.list_related_xml(drawing, kind)
        ]

    def add_related_part(self, source: str, kind: str, name_pattern: str, data: bytes) -> tuple[str, str]:
        """Return the name of the new part and the ID of its relationship from `source`."""
        subtype = {"drawing": "drawing", "chart": "drawingml.chart"}.get(kind, f"spreadsheetml.{kind}")
        name = self.package.add_part(name_pattern, data, CONTENT_TYPE.format(subtype))
        return name, self.package.add_relationship(source, f"{self.relationship_namespace}/{kind}", name)

    def read_value(self, cell: XmlCell, *, as_serial: bool = False) -> Cell:
        """Return the stored value. Dates and times are ISO strings unless `as_serial` is set."""
        if cell.data_type == "inlineStr":
            return extract_text(cell.content)
        if (stored := cell.stored_value) is None:
            return None
        if cell.data_type == "s":
            return extract_text(self.shared_strings[int(stored) + 1])
        if cell.data_type == "b":
            return stored in ("1", "true")
        if cell.data_type != "n":
            return decode_text(unescape(stored))
        number = float(stored)
        if not as_serial and cell.style and is_date_format(code := self.styles.get_number_format(cell.style)):
            return self._format_serial(number, code)
        return int(number) if number.is_integer() else number

    def release_string(self, cell: XmlCell) -> None:
        """Record that `cell` is about to be overwritten or deleted."""
        if cell.data_type == "s" and cell.stored_value:
            self.released_strings.add(int(cell.stored_value))

    def write_shared_strings(self, items: dict[int, str]) -> None:
        """Replace the XML of the `si` elements at the given indexes."""
        if not items or self.shared_strings_part is None:
            return
        for index, item in items.items():
            self.shared_strings[index + 1] = item + split_string_item(self.shared_strings[index + 1])[1]
        self.package.write(self.shared_strings_part, "".join(self.shared_strings).encode())

    def save(self, output: str | IO[bytes], compression: int = zipfile.ZIP_DEFLATED) -> None:
        for sheet in self.sheets:
            sheet.flush()
        self._erase_unused_strings()
        self.package.save(output, compression)

    def _erase_unused_strings(self) -> None:
        """Deleted text must not remain in the file. The items stay, so that no index changes."""
        unused = set(self.released_strings)
        for sheet in self.sheets if unused else ():
            data = self.package.read(sheet.part_name)
            indexes = "|".join(map(str, unused)) if len(unused) <= _MAX_SUBSTRING_SEARCHES else r"\d+"
            pattern = rf't="s"[^>]*>\s*<(?:\w+:)?v>({indexes})<'
            unused -= set(map(int, re.findall(pattern.encode(), data)))
            if not unused:
                return
        prefix = match[1] if unused and (match := re.match(r"<(\w+:|)", self.shared_strings[1])) else ""
        self.write_shared_strings(dict.fromkeys(unused, f"<{prefix}si><{prefix}t></{prefix}t></{prefix}si>"))

    def _format_serial(self, serial: float, code: str) -> Cell:
        duration = timedelta(seconds=round(min(abs(serial), _MAX_DATE_SERIAL) * timedelta(days=1).total_seconds()))
        if not 0 <= serial < _MAX_DATE_SERIAL:
            return serial
        if "[h" in code.lower():
            return format_duration(duration)
        timestamp = self.epoch + duration
        return str(timestamp.time()) if serial < 1 else str(timestamp).removesuffix(" 00:00:00")

    def _iter_worksheets(self) -> Iterator[Worksheet]:
        targets = {
            related.id: related.target for related in self.package.iter_relationships(self.part_name, "worksheet")
        }
        for element in self.root.iterfind("{*}sheets/{*}sheet"):
            if (target := targets.get(get_relationship_id(element) or "")) and target in self.package:
                is_visible = element.get("state", "visible") == "visible"
                yield Worksheet(self.package, element.get("name"), target, is_visible=is_visible)


def is_xml_workbook(data: io.BytesIO) -> bool:
    """Return whether `data` is an .xlsx or .xlsm package, whatever the file is called."""
    if not data.getvalue().startswith(b"PK"):
        return False
    return any(re.search(r"workbook\d*\.xml$", name, re.IGNORECASE) for name in archives.open_archive(data).namelist())


def split_string_item(text: str) -> tuple[str, str]:
    """Split an entry of `Workbook.shared_strings` into its element and the text after it."""
    end = re.search(r"</(?:\w+:)?si>|^<(?:\w+:)?si\s*/>", text)
    assert end
    return text[: end.end()], text[end.end() :]


def extract_text(xml: str) -> str:
    """Return the text of a string item without its phonetic runs."""
    return decode_text(unescape("".join(_TEXT.findall(xml))))


def decode_text(text: str) -> str:
    return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)


def encode_text(text: str) -> str:
    """Encode the characters that XML cannot hold, in Excel's _xHHHH_ notation."""
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def format_inline_string(text: str, prefix: str) -> str:
    content = escape(encode_text(text), quote=False)
    return f'<{prefix}is><{prefix}t xml:space="preserve">{content}</{prefix}t></{prefix}is>'
