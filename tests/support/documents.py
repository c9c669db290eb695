"""Builders and readers of Word and PDF files, and a workspace on a fresh draft."""

import io
import zipfile

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy

NAMESPACES = (
    f"{nsdecls('w', 'r', 'w14')} xmlns:v='urn:schemas-microsoft-com:vml'"
    " xmlns:mc='http://schemas.openxmlformats.org/markup-compatibility/2006'"
)


def create_workspace(directory):
    return Workspace(Draft(PathPolicy(directory), BlobStore(directory.parent)))


def create_png():
    buffer = io.BytesIO()
    Image.new("RGB", (9, 9), "green").save(buffer, "PNG")
    return buffer


def build_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def build_field(instruction, result_run="", form_data=""):
    separator = '<w:r><w:fldChar w:fldCharType="separate"/></w:r>' if result_run else ""
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{form_data}</w:fldChar></w:r>'
        f"<w:r><w:instrText>{instruction}</w:instrText></w:r>{separator}{result_run}"
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def add_paragraph_xml(document, content):
    paragraph = document.add_paragraph()
    paragraph._p.extend(list(parse_xml(f"<w:p {NAMESPACES}>{content}</w:p>")))
    return paragraph


def add_link(document, text, target):
    relationship_id = document.part.relate_to(target, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    return add_paragraph_xml(document, f'<w:hyperlink r:id="{relationship_id}">{build_run(text)}</w:hyperlink>')


def save_paragraphs(path, *contents):
    """Save a Word file with one paragraph for each XML fragment."""
    document = docx.Document()
    for content in contents:
        add_paragraph_xml(document, content)
    document.save(path)


def load_document(workspace, path):
    return docx.Document(io.BytesIO(workspace.read_bytes(path)))


def read_parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
