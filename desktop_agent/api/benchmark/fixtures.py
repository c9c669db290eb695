"""Writes a benchmark task's input files with the format's own library, independently of the app's writers."""

import re
from pathlib import Path

_PDF_LEFT_MARGIN = 72
_PDF_TOP = 770


def write_fixture(path: Path, text: str) -> None:
    writers = {".docx": _write_word, ".xlsx": _write_workbook, ".pdf": _write_pdf, ".jpg": _write_image}
    writers.get(path.suffix, _write_text)(path, text)


def _write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode())


def _write_word(path: Path, text: str) -> None:
    import docx

    document = docx.Document()
    for line in text.splitlines():
        document.add_paragraph(line)
    document.save(str(path))


def _write_workbook(path: Path, text: str) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(str(path)) as workbook:
        sheet = workbook.add_worksheet()
        for index, line in enumerate(text.splitlines()):
            cells = [float(cell) if re.fullmatch(r"[\d.]+", cell) else cell for cell in line.split(",")]
            sheet.write_row(index, 0, cells)


def _write_pdf(path: Path, text: str) -> None:
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(path))
    lines = canvas.beginText(_PDF_LEFT_MARGIN, _PDF_TOP)
    lines.textLines(text)
    canvas.drawText(lines)
    canvas.save()


def _write_image(path: Path, color: str) -> None:
    from PIL import Image

    Image.new("RGB", (64, 48), color).save(path)
