"""Small documents, as bytes."""

import io
import zipfile

import openpyxl

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
ODF_NAMESPACES = " ".join(
    f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
)


def build_zip(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def read_zip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def serialize_document(document):
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


def build_paragraph_xml(text, settings=""):
    return f"<w:p><w:pPr>{settings}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def build_docx(body, **parts):
    parts = {"document": f"<w:body>{body}</w:body>"} | parts
    return build_zip(
        {f"word/{name}.xml": f"<w:{name} {WORD_NAMESPACES}>{xml}</w:{name}>" for name, xml in parts.items()}
    )


def build_open_document(kind, body):
    body_xml = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return build_zip(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {ODF_NAMESPACES}>{body_xml}</office:document-content>",
        }
    )


def build_workbook(*rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book
