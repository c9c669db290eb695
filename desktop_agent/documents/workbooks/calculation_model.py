"""The minimal copy of a workbook that the formula engine evaluates."""

import io
import re
import zipfile
from collections.abc import Collection
from html import escape

from desktop_agent.documents.tables.references import TOKEN, Position, get_token_area
from desktop_agent.documents.workbooks.dependencies import CellKey
from desktop_agent.documents.workbooks.excel_tables import TableReferenceResolver
from desktop_agent.documents.workbooks.workbook import CONTENT_TYPE, Workbook, format_inline_string
from desktop_agent.documents.workbooks.worksheet import Worksheet

_MAIN_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATIONSHIP_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE_NAMESPACE = "http://schemas.openxmlformats.org/package/2006"
_UNSUPPORTED = "UNSUPPORTED.FUNCTION()"  # the engine leaves an unknown function and its dependents without a value
_EXTERNAL_REFERENCE = re.compile(r"\[\d+\]")


class ModelWriter:
    """Writes the package that the engine reads: cells and names, in the plain form that it accepts."""

    def __init__(self, workbook: Workbook, stale: set[CellKey], unsupported: Collection[CellKey]) -> None:
        self._workbook = workbook
        self._stale = stale
        self._unsupported = unsupported
        self._tables = TableReferenceResolver(workbook)
        self._definitions = [(element.get("name").casefold(), element) for element in workbook.list_defined_names()]
        self._used_names: set[str] = set()
        self._parts: dict[str, str] = {}
        self._content_types: dict[str, str] = {}
        self._relationships: dict[str, list[str]] = {}

    def write(self, needed_sheets: Collection[str]) -> bytes:
        workbook = self._workbook
        sheets = []
        for number, sheet in enumerate(workbook.sheets, start=1):
            relationship_id = self._add_sheet(sheet, number, has_cells=sheet.key in needed_sheets)
            sheets.append(f'<sheet name="{escape(sheet.name)}" sheetId="{number}" r:id="{relationship_id}"/>')
        if workbook.shared_strings_part:
            strings = workbook.package.read_text(workbook.shared_strings_part)
            strings = strings.replace("http://purl.oclc.org/ooxml/spreadsheetml/main", _MAIN_NAMESPACE, 1)
            self._add_part("xl/_rels/workbook.xml.rels", "sharedStrings", "xl/sharedStrings.xml", strings)
        main = (
            f'<workbook xmlns="{_MAIN_NAMESPACE}" xmlns:r="{_RELATIONSHIP_NAMESPACE}">'
            f'<workbookPr date1904="{int(workbook.uses_1904_dates)}"/><sheets>{"".join(sheets)}</sheets>'
            f"<definedNames>{self._format_names()}</definedNames></workbook>"
        )
        self._add_part("_rels/.rels", "officeDocument", "xl/workbook.xml", main)
        return self._zip_parts()

    def _add_part(self, relationships_name: str, kind: str, name: str, xml: str) -> str:
        self._parts[name] = xml
        subtype = "sheet.main" if kind == "officeDocument" else kind
        self._content_types[name] = CONTENT_TYPE.format(f"spreadsheetml.{subtype}")
        siblings = self._relationships.setdefault(relationships_name, [])
        relationship_id = f"rId{len(siblings) + 1}"
        siblings.append(
            f'<Relationship Id="{relationship_id}" Type="{_RELATIONSHIP_NAMESPACE}/{kind}" Target="/{name}"/>'
        )
        return relationship_id

    def _add_sheet(self, sheet: Worksheet, number: int, *, has_cells: bool) -> str:
        prefix = sheet.prefix
        namespaces = {**sheet.root.nsmap, prefix.rstrip(":") or None: _MAIN_NAMESPACE}
        declarations = "".join(f' xmlns{f":{name}" if name else ""}="{uri}"' for name, uri in namespaces.items())
        rows = self._format_rows(sheet) if has_cells else ""
        xml = f"<{prefix}worksheet{declarations}><{prefix}sheetData>{rows}</{prefix}sheetData>"
        name = f"xl/worksheets/sheet{number}.xml"
        return self._add_part("xl/_rels/workbook.xml.rels", "worksheet", name, f"{xml}</{prefix}worksheet>")

    def _format_rows(self, sheet: Worksheet) -> str:
        formulas = sheet.formulas
        rows = dict(sheet.rows)
        spilled = {
            output
            for position, formula in formulas.items()
            if formula.output_area and (sheet.key, position) in self._stale
            for output in formula.output_area.iter_positions()
        }
        for row_number in {position[0] for position in (*formulas, *spilled)}:
            row = sheet.read_row(row_number)
            for column, cell in row.cells.items():
                position = (row_number, column)
                if (sheet.key, position) in self._stale:
                    cell.set_content("n", "")
                    cell.set_formula(*self._prepare_formula(sheet, position))
                elif position in spilled:
                    cell.set_content("n", "")
                elif position in formulas and cell.data_type == "str":
                    text = str(self._workbook.read_value(cell) or "")
                    cell.set_content("inlineStr", format_inline_string(text, sheet.prefix))
                elif position in formulas:
                    cell.attributes.pop("cm", None)
                    cell.set_formula(None)
            rows[row_number] = row.format(row_number)
        return sheet.join_rows(rows)

    def _prepare_formula(self, sheet: Worksheet, position: Position) -> tuple[str, dict[str, str]]:
        formula = sheet.formulas[position]
        if (sheet.key, position) in self._unsupported or not formula.text or _EXTERNAL_REFERENCE.search(formula.text):
            return _UNSUPPORTED, {}
        text = formula.text
        if "SUBTOTAL" in text and sheet.root.find(".//{*}filterColumn") is not None:
            # The engine does not see the filter. Functions 101 to 111 skip the rows that it hides.
            text = re.sub(r"SUBTOTAL\((\d\d?),", lambda call: f"SUBTOTAL({int(call[1]) + 100},", text)
        text = self._tables.resolve(text, sheet, position)
        if self._definitions:
            self._record_used_names(text)
        if formula.output_area and not formula.is_dynamic_array:
            return text, {"t": "array", "ref": str(formula.output_area)}
        return text, {}

    def _record_used_names(self, formula: str) -> None:
        """The engine rejects a workbook for one unusual name, so the copy has only the names that are needed."""
        for token in TOKEN.finditer(formula):
            name = (token["name"] or token["function"] or token["area"] or "").casefold()
            if name not in self._used_names and not get_token_area(token):
                self._used_names.add(name)
                for defined_name, element in self._definitions:
                    if defined_name == name:
                        self._record_used_names(element.text or "")

    def _format_names(self) -> str:
        all_names = self._workbook.list_sheet_names()
        scopes = {str(all_names.index(sheet.name)): index for index, sheet in enumerate(self._workbook.sheets)}
        elements = {}
        for name, element in self._definitions:
            scope = element.get("localSheetId")
            text = self._tables.resolve(element.text or "")
            if name in self._used_names and text and scope in (None, *scopes) and not _EXTERNAL_REFERENCE.search(text):
                attributes = f'name="{element.get("name")}"' + (f' localSheetId="{scopes[scope]}"' if scope else "")
                elements[name, scope] = f"<definedName {attributes}>{escape(text)}</definedName>"
        return "".join(elements.values())

    def _zip_parts(self) -> bytes:
        overrides = "".join(
            f'<Override PartName="/{name}" ContentType="{content_type}"/>'
            for name, content_type in self._content_types.items()
        )
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            archive.writestr(
                "[Content_Types].xml",
                f'<Types xmlns="{_PACKAGE_NAMESPACE}/content-types"><Default Extension="rels" '
                f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{overrides}</Types>',
            )
            for name, items in self._relationships.items():
                xml = f'<Relationships xmlns="{_PACKAGE_NAMESPACE}/relationships">{"".join(items)}</Relationships>'
                archive.writestr(name, xml)
            for name, xml in self._parts.items():
                archive.writestr(name, xml)
        return output.getvalue()
