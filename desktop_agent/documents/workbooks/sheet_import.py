"""Copying a newly written sheet, with its styles and chart, into an existing workbook."""

import re

from desktop_agent.documents.workbooks.package import add_child
from desktop_agent.documents.workbooks.workbook import Workbook
from desktop_agent.documents.workbooks.worksheet import Worksheet


def import_sheet(workbook: Workbook, source: Workbook) -> None:
    """Append the only sheet of `source`, which must use inline strings and have at most one chart."""
    (sheet,) = source.sheets
    xml = source.package.read_text(sheet.part_name).replace(' tabSelected="1"', "", 1)
    styles = [
        workbook.styles.import_style(source.styles, index) for index in range(1, len(source.styles.number_formats))
    ]
    xml = re.sub(r'(<c r="\w+" s=")(\d+)', lambda cell: f"{cell[1]}{styles[int(cell[2]) - 1]}", xml)
    part_name, relationship_id = workbook.add_related_part(
        workbook.part_name, "worksheet", "xl/worksheets/sheet{}.xml", xml.encode()
    )
    # Both relationships are the first of a new part, so they get the ID that the copied XML refers to.
    for drawing in source.package.list_related_parts(sheet.part_name, "drawing"):
        data = source.package.read(drawing)
        new_drawing, _ = workbook.add_related_part(part_name, "drawing", "xl/drawings/drawing{}.xml", data)
        for chart in source.package.list_related_parts(drawing, "chart"):
            workbook.add_related_part(new_drawing, "chart", "xl/charts/chart{}.xml", source.package.read(chart))
    sheets = workbook.root.find("{*}sheets")
    id_attribute = next(name for name in sheets[0].attrib if name.endswith("}id"))
    sheet_id = max(int(element.get("sheetId")) for element in sheets) + 1
    add_child(sheets, "sheet", name=sheet.name, sheetId=str(sheet_id)).set(id_attribute, relationship_id)
    new_sheet = Worksheet(workbook.package, sheet.name, part_name)
    new_sheet.changed_cells.update(new_sheet.formulas)
    workbook.sheets.append(new_sheet)
