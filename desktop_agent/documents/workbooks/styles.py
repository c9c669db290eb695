"""The cell styles of a workbook. Existing styles are never modified; new ones are appended."""

from copy import deepcopy
from functools import cached_property

from lxml import etree

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.number_formats import GENERAL
from desktop_agent.documents.workbooks.package import Element, add_child, get_local_name

_FIRST_CUSTOM_FORMAT_ID = 164
_BUILT_IN_FORMATS = {
    **dict.fromkeys([*range(14, 18), *range(27, 37), *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys([18, 19, 20, 21, 45, 47], "hh:mm:ss"),
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    22: "yyyy-mm-dd hh:mm",
    46: "[h]:mm:ss",
    49: "@",
}
_COMPONENTS = {"fontId": "fonts", "fillId": "fills", "borderId": "borders"}
DEFAULT_STYLES = (
    '<styleSheet xmlns="{}"><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>'
    '</fills><borders count="1"><border/></borders>'
    '<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellXfs></styleSheet>'
)


class Styles:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._derived: dict[tuple[int, str], int] = {}

    @cached_property
    def number_formats(self) -> list[str]:
        """The format code of each style index."""
        codes = _BUILT_IN_FORMATS | {
            int(element.get("numFmtId")): element.get("formatCode", GENERAL)
            for element in self._root.iterfind("{*}numFmts/{*}numFmt")
        }
        return [codes.get(int(style.get("numFmtId", 0)), GENERAL) for style in self._get_list("cellXfs")]

    def get_number_format(self, style: int) -> str:
        return self.number_formats[style] if style < len(self.number_formats) else GENERAL

    def derive_style(self, style: int, number_format: str) -> int:
        """Return the index of a style that equals `style` except for its number format."""
        if self.get_number_format(style) == number_format:
            return style
        if (style, number_format) not in self._derived:
            element = deepcopy(self._get_list("cellXfs")[style if style < len(self.number_formats) else 0])
            self._derived[style, number_format] = self._add_style(element, number_format)
        return self._derived[style, number_format]

    def import_style(self, source: Styles, style: int) -> int:
        """Copy a style of another workbook, and return its index in this one."""
        element = self._import_element(source._get_list("cellXfs")[style])
        element.attrib.pop("xfId", None)
        for attribute, list_name in _COMPONENTS.items():
            index = int(element.get(attribute, 0))
            element.set(attribute, "0")
            if index and len(self._get_list(list_name)):
                element.set(
                    attribute, str(self._add_item(list_name, self._import_element(source._get_list(list_name)[index])))
                )
        return self._add_style(element, source.get_number_format(style))

    def _add_style(self, element: Element, number_format: str) -> int:
        element.set("numFmtId", "0" if number_format == GENERAL else self._register_format(number_format))
        element.set("applyNumberFormat", "1")
        index = self._add_item("cellXfs", element)
        vars(self).pop("number_formats", None)
        return index

    def _register_format(self, code: str) -> str:
        if self._root.find("{*}numFmts") is None:
            self._root.insert(0, add_child(self._root, "numFmts"))
        formats = self._get_list("numFmts")
        for element in formats:
            if element.get("formatCode") == code:
                return str(element.get("numFmtId"))
        used_ids = [int(element.get("numFmtId")) for element in self._root.iter("{*}numFmt")]
        format_id = str(max([_FIRST_CUSTOM_FORMAT_ID - 1, *used_ids]) + 1)
        add_child(formats, "numFmt", numFmtId=format_id, formatCode=code)
        formats.set("count", str(len(formats)))
        return format_id

    def _get_list(self, name: str) -> Element:
        element = self._root.find(f"{{*}}{name}")
        return [] if element is None else element

    def _add_item(self, list_name: str, element: Element) -> int:
        items = self._get_list(list_name)
        if not len(items):
            raise ToolError("it defines no cell styles. Open it in Excel and save it, then try again")
        items.append(element)
        serializations = [etree.tostring(item, with_tail=False) for item in items]
        index = serializations.index(serializations[-1])
        if index < len(items) - 1:
            items.remove(element)
        items.set("count", str(len(items)))
        return index

    def _import_element(self, element: Element) -> Element:
        """Return a copy of `element` in this workbook's namespace."""
        copy = add_child(self._root, get_local_name(element), **element.attrib)
        copy.extend([self._import_element(child) for child in element])
        self._root.remove(copy)
        return copy
