"""Builders of minimal Word, Excel, PDF and zip files that use only the standard library."""

import zipfile
from collections.abc import Sequence
from io import BytesIO

SCHEMA_URL = "http://schemas.openxmlformats.org"
OFFICE_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument"


def build_zip(members: dict[str, str]) -> bytes:
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, text in members.items():
            zip_file.writestr(name, text)
    return buffer.getvalue()


def _build_relationships(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{SCHEMA_URL}/package/2006/relationships"><Relationship Id="r1" '
        f'Type="{SCHEMA_URL}/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>'
    )


def _build_package(types: dict[str, str], parts: dict[str, str]) -> bytes:
    overrides = "".join(
        f'<Override PartName="/{part}" ContentType="{OFFICE_MEDIA_TYPE}.{kind}+xml"/>' for part, kind in types.items()
    )
    listing = (
        f'<Types xmlns="{SCHEMA_URL}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f"{overrides}</Types>"
    )
    return build_zip(
        {
            "[Content_Types].xml": listing,
            "_rels/.rels": _build_relationships("officeDocument", next(iter(types))),
            **parts,
        }
    )


def build_docx(*paragraphs: str) -> bytes:
    body = "".join(f"<w:p><w:r><w:t>{p}</w:t></w:r></w:p>" for p in paragraphs)
    document = f'<w:document xmlns:w="{SCHEMA_URL}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
    return _build_package({"word/document.xml": "wordprocessingml.document.main"}, {"word/document.xml": document})


def build_xlsx(table: Sequence[Sequence[object]]) -> bytes:
    def format_cell(index: str, value: object) -> str:
        if isinstance(value, str):
            return f'<c r="{index}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{index}"><v>{value}</v></c>'

    data = "".join(
        f'<row r="{n}">' + "".join(format_cell(f"{chr(65 + i)}{n}", v) for i, v in enumerate(row)) + "</row>"
        for n, row in enumerate(table, 1)
    )
    namespace = f'xmlns="{SCHEMA_URL}/spreadsheetml/2006/main"'
    return _build_package(
        {"xl/workbook.xml": "spreadsheetml.sheet.main", "xl/worksheets/sheet1.xml": "spreadsheetml.worksheet"},
        {
            "xl/workbook.xml": f'<workbook {namespace} xmlns:r="{SCHEMA_URL}/officeDocument/2006/relationships">'
            '<sheets><sheet name="Sheet1" sheetId="1" r:id="r1"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": _build_relationships("worksheet", "worksheets/sheet1.xml"),
            "xl/worksheets/sheet1.xml": f"<worksheet {namespace}><sheetData>{data}</sheetData></worksheet>",
        },
    )


def build_pdf(*lines: str) -> bytes:
    text = "BT /F 12 Tf 16 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body, index = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for n, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{n} 0 obj\n{content}\nendobj\n"
    return f"{body}{index}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()
