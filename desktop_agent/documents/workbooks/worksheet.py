"""The XML of one worksheet. Rows are kept as source text, and only the rows that are accessed are parsed."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from html import escape, unescape
from typing import NamedTuple

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives
from desktop_agent.documents.tables.references import (
    Area,
    Position,
    Span,
    format_address,
    parse_area,
    parse_column,
    translate_formula,
)
from desktop_agent.documents.workbooks.moves import Move
from desktop_agent.documents.workbooks.package import Element, Package, serialize_xml

_SHEET_DATA = re.compile(r"<(\w+:|)sheetData\b[^>]*?(/?)>")
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ROW_NUMBER = re.compile(r'[^>]*?\sr="(\d+)"')
_CELL = re.compile(r"<(?:\w+:)?c\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?c>)", re.DOTALL)
_CELL_ROW_NUMBER = re.compile(r'(<(?:\w+:)?c\b[^>]*?\sr="[A-Z]+)\d+')
_FORMULA = re.compile(r"<(?:\w+:)?f\b([^>]*?)(?:/>|>([^<]*)</(?:\w+:)?f>)")
_VALUE = re.compile(r"<(?:\w+:)?v\b[^>]*?(?:/>|>([^<]*)</(?:\w+:)?v>)")
_MAX_SEARCHED_VALUES = 50
_DIGITS = "0123456789"


class CellFormula(NamedTuple):
    text: str  # without "="; a shared formula is translated to its cell
    attributes: dict[str, str]
    stored_value: str | None
    is_dynamic_array: bool = False

    @property
    def shared_index(self) -> str | None:
        return self.attributes.get("si") if self.attributes.get("t") == "shared" else None

    @property
    def output_area(self) -> Area | None:
        """The cells that an array formula or a data table fills."""
        if self.attributes.get("t") in ("array", "dataTable") and "ref" in self.attributes:
            return parse_area(self.attributes["ref"])
        return None


@dataclass
class XmlCell:
    prefix: str  # the namespace prefix of the worksheet, with its colon
    attributes: dict[str, str] = field(default_factory=dict)
    content: str = ""

    @property
    def style(self) -> int:
        return int(self.attributes.get("s", 0))

    @property
    def data_type(self) -> str:
        return self.attributes.get("t", "n")

    @property
    def stored_value(self) -> str | None:
        """The escaped text of the `v` element. It is empty only for a formula whose result is an empty string."""
        match = _VALUE.search(self.content)
        if match and (match[1] or self.data_type == "str"):
            return match[1] or ""
        return None

    @property
    def has_formula(self) -> bool:
        return bool(_FORMULA.search(self.content))

    def set_content(self, data_type: str, content: str) -> None:
        """Replace the value and any formula. The style stays."""
        self.attributes.pop("cm", None)
        self._set_data_type(data_type)
        self.content = content

    def set_stored_value(self, data_type: str, value: str | None) -> None:
        """Replace the value and keep any formula. `value` is escaped text."""
        formula = _FORMULA.search(self.content)
        self._set_data_type(data_type)
        self.content = formula[0] if formula else ""
        if value is not None:
            self.content += f"<{self.prefix}v>{value}</{self.prefix}v>"

    def set_formula(self, text: str | None, attributes: dict[str, str] | None = None) -> None:
        """Replace or remove the formula and keep the value."""
        self.content = _FORMULA.sub("", self.content, count=1)
        if text is not None:
            start_tag = f"<{self.prefix}f{_format_attributes(attributes or {})}>"
            self.content = f"{start_tag}{escape(text, quote=False)}</{self.prefix}f>{self.content}"

    def _set_data_type(self, data_type: str) -> None:
        self.attributes.pop("vm", None)
        if data_type == "n":
            self.attributes.pop("t", None)
        else:
            self.attributes["t"] = data_type


@dataclass
class XmlRow:
    prefix: str
    attributes: dict[str, str] = field(default_factory=dict)
    cells: dict[int, XmlCell] = field(default_factory=dict)

    def format(self, row_number: int) -> str:
        """Return the row's XML without the opening "<row"."""
        attributes = {name: value for name, value in self.attributes.items() if name != "spans"}  # an optional hint
        parts = [f' r="{row_number}"{_format_attributes(attributes)}>']
        for column, cell in sorted(self.cells.items()):
            start = f'<{self.prefix}c r="{format_address((row_number, column))}"{_format_attributes(cell.attributes)}'
            parts.append(f"{start}>{cell.content}</{self.prefix}c>" if cell.content else f"{start}/>")
        return f"{''.join(parts)}</{self.prefix}row>"


class Worksheet:
    def __init__(self, package: Package, name: str, part_name: str, *, is_visible: bool = True) -> None:
        self.name = name
        self.key = name.casefold()
        self.part_name = part_name
        self.is_visible = is_visible
        self.changed_cells: set[Position] = set()  # the inputs of the next recalculation
        self._package = package
        self._has_modified_rows = False
        self._formulas: dict[Position, CellFormula] | None = None

    @cached_property
    def _sections(self) -> tuple[str, str, str, str]:
        """The namespace prefix, and the text before, inside and after `sheetData`."""
        text = self._package.read_text(self.part_name)
        start = _SHEET_DATA.search(text)
        if not start:
            raise ToolError(f"the sheet {self.name!r} has no cell data. Open the file in Excel and save a new copy")
        prefix = start[1]
        if start[2]:
            return prefix, text[: start.start()], "", text[start.end() :]
        end = text.rindex(f"</{prefix}sheetData")
        return prefix, text[: start.start()], text[start.end() : end], text[text.index(">", end) + 1 :]

    @property
    def prefix(self) -> str:
        return self._sections[0]

    @property
    def source_rows(self) -> str:
        """The content of `sheetData` as it was loaded."""
        return self._sections[2]

    @cached_property
    def root(self) -> Element:
        """The worksheet element with an empty `sheetData`. Changes to the tree are saved."""
        return self._parse_skeleton()

    @cached_property
    def rows(self) -> dict[int, str]:
        """The XML of each row without the opening "<row", by row number."""
        rows: dict[int, str] = {}
        row_number = 0
        cell_tag = f"<{self.prefix}c"
        has_addresses = self.source_rows.count(cell_tag) == self.source_rows.count(f'{cell_tag} r="')
        texts = self.source_rows.split(f"<{self.prefix}row")[1:]
        if has_addresses and texts and texts[-1].startswith(f' r="{len(texts)}"'):  # rows ascend, so none is missing
            return dict(enumerate(texts, start=1))
        for text in texts:
            match = _ROW_NUMBER.match(text)
            if match and has_addresses:
                row_number = int(match[1])
                rows[row_number] = text
            else:  # addresses are optional, and default to the next row or column
                row_number = int(_parse_attributes(text.partition(">")[0]).get("r", row_number + 1))
                rows[row_number] = self._parse_row(text).format(row_number)
        return rows

    @property
    def formulas(self) -> dict[Position, CellFormula]:
        """A snapshot of all formulas. Any modification of a row starts a new one."""
        if self._formulas is None:
            may_have_formulas = self._has_modified_rows or f"<{self.prefix}f" in self.source_rows
            self._formulas = dict(self._iter_formulas()) if may_have_formulas else {}
        return self._formulas

    def read_row(self, row_number: int) -> XmlRow:
        return self._parse_row(self.rows.get(row_number, ">"))

    def read_cell(self, position: Position) -> XmlCell:
        return self.read_row(position[0]).cells.get(position[1], XmlCell(self.prefix))

    def write_row(self, row_number: int, row: XmlRow) -> None:
        self.rows[row_number] = row.format(row_number)
        self._mark_modified()

    @contextmanager
    def edit_cell(self, position: Position) -> Iterator[XmlCell]:
        row = self.read_row(position[0])
        if position[1] not in row.cells:
            row.cells[position[1]] = XmlCell(self.prefix, self._get_inherited_style(row, position[1]))
        yield row.cells[position[1]]
        self.write_row(position[0], row)

    def write_cell(self, position: Position, cell: XmlCell) -> None:
        row = self.read_row(position[0])
        row.cells[position[1]] = cell
        self.write_row(position[0], row)

    def swap_cells(self, first: Position, second: Position) -> None:
        first_cell = self.read_cell(first)
        self.write_cell(first, self.read_cell(second))
        self.write_cell(second, first_cell)

    def has_content(self, row_number: int) -> bool:
        return any(cell.content for cell in self.read_row(row_number).cells.values())

    def find_rows_with_values(self, values: Collection[str]) -> list[int]:
        """Return a superset of the rows in which a cell has one of `values` as its `stored_value`."""
        if not values:
            return []
        alternatives = "|".join(map(re.escape, values)) if len(values) <= _MAX_SEARCHED_VALUES else "[^<]+"
        pattern = re.compile(f"v>(?:{alternatives})<")
        return [row_number for row_number, xml in self.rows.items() if pattern.search(xml)]

    def list_merged_areas(self) -> list[Area]:
        return [parse_area(element.get("ref")) for element in self.root.iter("{*}mergeCell")]

    def write_formulas(self, texts: dict[Position, str], unshared: Collection[Position] = ()) -> None:
        """Replace formula texts. A shared formula with a cell in `texts` or `unshared` is expanded into its cells."""
        formulas = self.formulas
        groups = {formulas[position].shared_index for position in (*texts, *unshared) if position in formulas} - {None}
        for position, formula in formulas.items():
            if position in texts or formula.shared_index in groups:
                with self.edit_cell(position) as cell:
                    attributes = formula.attributes if formula.shared_index is None else {}
                    cell.set_formula(texts.get(position, formula.text), attributes)

    def move_cells(self, move: Move) -> None:
        rows: dict[int, str] = {}
        for row_number, text in self.rows.items():
            if move.axis == "columns":
                row = self._parse_row(text)
                row.cells = {new: cell for old, cell in row.cells.items() if (new := move.map_index(old))}
                rows[row_number] = row.format(row_number)
            elif new_number := move.map_index(row_number):
                rows[new_number] = text if new_number == row_number else renumber_row(text, new_number)
        self.rows = rows
        self.changed_cells = set(filter(None, map(move.map_position, self.changed_cells)))
        self._mark_modified()

    def flush(self) -> None:
        """Store the sheet in the package if it was modified."""
        if not self._has_modified_rows and "root" not in vars(self):
            return
        self._update_dimension()
        prefix, head, body, tail = self._sections
        skeleton = serialize_xml(self.root)
        if skeleton != serialize_xml(self._parse_skeleton()):
            head, _, tail = skeleton.decode().partition(f"<{prefix}sheetData/>")
        elif not self._has_modified_rows:
            return
        if self._has_modified_rows:
            body = self.join_rows(self.rows)
        self._package.write(self.part_name, f"{head}<{prefix}sheetData>{body}</{prefix}sheetData>{tail}".encode())

    def join_rows(self, rows: dict[int, str]) -> str:
        return f"<{self.prefix}row".join(["", *map(rows.__getitem__, sorted(rows))])

    def _mark_modified(self) -> None:
        self._has_modified_rows = True
        self._formulas = None

    def _parse_skeleton(self) -> Element:
        prefix, head, _, tail = self._sections
        return archives.parse_xml_bytes(f"{head}<{prefix}sheetData/>{tail}".encode())

    def _parse_row(self, text: str) -> XmlRow:
        start_tag, _, body = text.partition(">")
        row = XmlRow(self.prefix, _parse_attributes(start_tag))
        row.attributes.pop("r", None)
        column = 0
        for attribute_text, content in _CELL.findall(body):
            attributes = _parse_attributes(attribute_text)
            address = attributes.pop("r", None)
            column = parse_column(address.rstrip(_DIGITS)) if address else column + 1
            row.cells[column] = XmlCell(row.prefix, attributes, content)
        return row

    def _iter_formulas(self) -> Iterator[tuple[Position, CellFormula]]:
        formula_tag = f"<{self.prefix}f"
        anchors: dict[str, tuple[int, int, str]] = {}
        for row_number in sorted(number for number, text in self.rows.items() if formula_tag in text):
            for column, cell in self.read_row(row_number).cells.items():
                if not (match := _FORMULA.search(cell.content)):
                    continue
                attributes = _parse_attributes(match[1])
                text = unescape((match[2] or "").replace("\r\n", "\n"))  # as an XML parser normalizes line ends
                formula = CellFormula(text, attributes, cell.stored_value, "cm" in cell.attributes)
                if formula.shared_index is not None and formula.text:
                    anchors[formula.shared_index] = (row_number, column, formula.text)
                elif formula.shared_index in anchors:
                    anchor_row, anchor_column, text = anchors[formula.shared_index]
                    text = translate_formula(text, row_number - anchor_row, column - anchor_column)
                    formula = formula._replace(text=text)
                yield (row_number, column), formula

    def _get_inherited_style(self, row: XmlRow, column: int) -> dict[str, str]:
        if "s" in row.attributes and row.attributes.get("customFormat") in ("1", "true"):
            return {"s": row.attributes["s"]}
        for element in self.root.iterfind("{*}cols/{*}col"):
            if int(element.get("min")) <= column <= int(element.get("max")) and element.get("style"):
                return {"s": element.get("style")}
        return {}

    def _update_dimension(self) -> None:
        dimension = self.root.find("{*}dimension")
        if dimension is None or not self._has_modified_rows or not self.rows:
            return
        area = parse_area(dimension.get("ref") or "A1")
        columns = [area.columns.first, area.columns.last, *(column for _, column in self.changed_cells)]
        rows = Span(min(area.rows.first, min(self.rows)), max(self.rows))
        dimension.set("ref", str(Area(rows, Span(min(columns), max(columns)), is_range=False)))


def renumber_row(text: str, row_number: int) -> str:
    match = _ROW_NUMBER.match(text)
    assert match
    cells = _CELL_ROW_NUMBER.sub(lambda cell: f"{cell[1]}{row_number}", text[match.end(1) :])
    return f"{text[: match.start(1)]}{row_number}{cells}"


def _parse_attributes(text: str) -> dict[str, str]:
    return {name: double_quoted or single_quoted for name, double_quoted, single_quoted in _ATTRIBUTE.findall(text)}


def _format_attributes(attributes: dict[str, str]) -> str:
    return "".join([f' {name}="{value}"' for name, value in attributes.items()])
