"""The text of Word 97-2003 and RTF files."""

import io
import re

from desktop_agent.documents.errors import NoTextError
from desktop_agent.documents.readers import markup, office
from desktop_agent.documents.text import decode_text

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_RTF_SIGNATURE = b"{\\rtf"
_ZIP_SIGNATURE = b"PK\x03\x04"
# striprtf discards these destinations. Without their control words they are ordinary groups.
_RTF_SIDE_TEXT = re.compile(r"\{(?:\\\*)?\\(?:(?:header|footer)[lrf]?|footnote|annotation|shptxt)(?![a-z])")
_RTF_CELL_END = re.compile(r"(?<!\\)\\(?:nest)?cell(?![a-z])")
_RTF_NESTED_ROW_END = re.compile(r"\{\\\*\\nesttableprops(?![a-z])")


def read_legacy_word_text(data: io.BytesIO) -> str:
    """Word opens any of its formats under the suffix .doc or .rtf, and other programs rely on that."""
    content = data.getvalue()
    if content.startswith(_ZIP_SIGNATURE):
        return office.read_word_text(data)
    if content.startswith(OLE_SIGNATURE):
        text = _read_binary_word_text(content)
    elif content.lstrip().startswith(_RTF_SIGNATURE):
        text = _read_rtf_text(content)
    else:
        text = decode_text(content)
        if text.lstrip().startswith("<"):
            text = markup.read_html_text(data)
    if not text.strip():
        raise NoTextError("it is blank, or holds only pictures. Save it as a PDF to have those read")
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())


def _read_binary_word_text(content: bytes) -> str:
    import office_oxide

    with office_oxide.Document.from_bytes(content, "doc") as document:
        html = document.to_html()  # unlike the plain text, this keeps table rows apart
    root = markup.parse_html(html)
    for table in root.xpath("//table[not(.//table)]"):
        rows = [[" ".join(" ".join(cell.itertext()).split()) for cell in row] for row in table.iter("tr")]
        table.clear(keep_tail=True)
        table.tag = "pre"
        table.text = "\n".join("\t".join(cells) for cells in rows)
    return markup.extract_visible_text(root)


def _read_rtf_text(content: bytes) -> str:
    from striprtf.striprtf import rtf_to_text

    source = re.sub(r"[\x80-\xff]", lambda match: f"\\'{ord(match[0]):x}", content.decode("latin-1"))
    source = _RTF_SIDE_TEXT.sub(r"{\\line ", source)
    source = _RTF_CELL_END.sub(r"\\tab", source)
    source = _RTF_NESTED_ROW_END.sub(r"\\line\g<0>", source)
    return str(rtf_to_text(source, errors="replace"))
