"""The text of a PDF."""

import ctypes
import hashlib
import io
from collections.abc import Iterator
from typing import Any

from desktop_agent.documents.ocr.words import join_words
from desktop_agent.documents.readers.pages import join_pages


def read_pdf_text(data: io.BytesIO) -> str:
    import pypdfium2

    digest = hashlib.sha256(data.getbuffer()).hexdigest()
    with pypdfium2.PdfDocument(data) as document:
        document.init_forms()
        return join_pages([_read_page_text(page, digest, index) for index, page in enumerate(document)])


def _read_page_text(page: Any, digest: str, page_index: int) -> str:
    from desktop_agent.documents.readers.pdf_scans import recognize_pdf_page

    text_page = page.get_textpage()
    # pdfium joins a word that is hyphenated at the end of a line, and marks the position with \x02.
    text = text_page.get_text_bounded().replace("\r\n", "\n").replace("\x02", "")
    recognized = join_words(recognize_pdf_page(page, text_page, digest, page_index))
    parts = [text, recognized, *dict.fromkeys(_iterate_form_fields(page))]
    page.close()
    return "\n".join(filter(None, parts)).strip()


def _iterate_form_fields(page: Any) -> Iterator[str]:
    """Form field values are not part of the page's text layer."""
    from pypdfium2 import raw

    def get_string(getter: Any, field: Any) -> str:
        size = getter(page.formenv, field, None, 0)
        buffer = ctypes.create_string_buffer(size)
        getter(page.formenv, field, ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), size)
        return buffer.raw[:-2].decode("utf-16-le", "replace")

    for index in range(raw.FPDFPage_GetAnnotCount(page) if page.formenv else 0):
        field = raw.FPDFPage_GetAnnot(page, index)
        if value := get_string(raw.FPDFAnnot_GetFormFieldValue, field):
            name = get_string(raw.FPDFAnnot_GetFormFieldAlternateName, field) or get_string(
                raw.FPDFAnnot_GetFormFieldName, field
            )
            yield f"{name}: {value}"
        raw.FPDFPage_CloseAnnot(field)
