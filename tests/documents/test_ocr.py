"""OCR of scans and photos, and the location of quotes."""

import os
import threading

import psutil
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import ToolError
from desktop_agent.documents import worker
from desktop_agent.documents.errors import NoTextError
from desktop_agent.documents.ocr.detection import Box
from desktop_agent.documents.ocr.layout import split_columns
from desktop_agent.documents.quotes import get_quote_confidence, locate_quote, read_ocr_words
from desktop_agent.workspace import contents
from desktop_agent.workspace.bulk_reading import describe_omissions
from tests.support.scans import degrade_image, render_page

RECEIPT = ["Corner Garage 4412", "Unleaded petrol\t21.90", "TOTAL\t£23.40"]
RECEIPT_TEXT = "\n".join(RECEIPT)
EXIF_ORIENTATION = 0x0112
PAGE_SIZE = (300, 400)


def render_receipt():
    return render_page(RECEIPT, size=(480, 200))


def read_text(file, stopping=None):
    return contents.read_file_text(file.name, file, stopping)


def write_mixed_pdf(file, *, heading="Expense claim", rotation=0):
    """Page 1 has only a text layer. Page 2 has `heading` as text and the receipt as an image."""
    canvas = Canvas(str(file), pagesize=PAGE_SIZE)
    canvas.setPageRotation(rotation)
    canvas.drawString(30, 250, "The deposit is 123.40 and the")
    canvas.drawString(30, 200, "monthly fee is 23.40 in all.")
    canvas.showPage()
    canvas.drawString(30, 280, heading)
    canvas.drawImage(ImageReader(render_receipt()), 30, 100, 240, 100)
    canvas.save()


@pytest.mark.parametrize(
    ("suffix", "angle"), [(".png", 0), (".jpg", 6), (".pdf", 90), (".webp", 177), (".tiff", 270), (".bmp", 35)]
)
def test_read_text_rotated_scan_returns_visual_lines(directory, suffix, angle):
    file = directory / f"scan{suffix}"
    degrade_image(render_receipt(), angle=angle).save(file)
    assert read_text(file) == RECEIPT_TEXT


def test_read_text_accented_latin_keeps_diacritics(directory):
    lines = ["Reçu pour la fenêtre cassée", "Überweisung für die Straße", "Zażółć gęślą, příliš, mañana, på"]
    render_page(lines, size=(600, 200)).save(directory / "scan.png")
    assert read_text(directory / "scan.png").splitlines() == lines


@pytest.mark.parametrize(
    "lines",
    [
        ["Пожалуйста, оплатите счёт", "за электричество до пятницы"],
        ["Παρακαλούμε να εξοφλήσετε", "τον λογαριασμό έως τη Δευτέρα"],
    ],
    ids=["cyrillic", "greek"],
)
def test_read_text_unsupported_script_is_marked_as_not_read(directory, lines):
    render_page(lines, size=(560, 160)).save(directory / "scan.png")
    assert describe_omissions(read_text(directory / "scan.png"))


@pytest.mark.parametrize(("right_length", "expected_sizes"), [(400, [1, 8, 8]), (80, [17])])
def test_split_columns_splits_prose_but_not_tables(right_length, expected_sizes):
    title = Box(450 + 10j, 1, 600, 20)
    left = [Box(complex(200, 50 + row * 30), 1, 400, 20) for row in range(8)]
    right = [Box(complex(650, 50 + row * 30), 1, right_length, 20) for row in range(8)]
    blocks = split_columns([title, *left, *right], 1)
    assert [len(block) for block in blocks] == expected_sizes
    assert [box for block in blocks for box in block] == [title, *left, *right]


def test_read_text_mixed_page_returns_each_text_once(directory):
    write_mixed_pdf(directory / "claim.pdf")
    assert read_text(directory / "claim.pdf").endswith(f"[Page 2]\nExpense claim\n{RECEIPT_TEXT}")


def test_read_text_multipage_tiff_marks_blank_page(directory):
    render_receipt().save(directory / "fax.tif", save_all=True, append_images=[Image.new("RGB", (200, 200), "white")])
    assert read_text(directory / "fax.tif") == f"[Page 1]\n{RECEIPT_TEXT}\n\n[Page 2]\n(no text)"


def test_read_text_photo_without_text_raises_no_text_error(directory):
    Image.effect_mandelbrot((640, 480), (-2, -1, 1, 1), 50).save(directory / "photo.jpg")
    with pytest.raises(NoTextError, match=r"photo\.jpg could not be read"):
        read_text(directory / "photo.jpg")


def test_read_text_renamed_scan_reuses_ocr_result(directory, home):
    render_receipt().save(directory / "first.png")
    read_text(directory / "first.png")
    entries = {entry: entry.stat().st_mtime_ns for entry in (home / "text").iterdir()}
    assert read_text((directory / "first.png").rename(directory / "second.png")) == RECEIPT_TEXT
    assert all(entry.stat().st_mtime_ns == mtime for entry, mtime in entries.items())
    assert len(list((home / "text").iterdir())) == len(entries) + 1  # only the new path's text


def test_read_text_cancelled_scan_raises(directory):
    render_receipt().save(directory / "scan.png")
    stopping = threading.Event()
    stopping.set()
    with pytest.raises(ToolError, match="stopped"):
        read_text(directory / "scan.png", stopping)


def test_isolated_heartbeats_extend_timeout(monkeypatch):
    source = "import time, desktop_agent.documents.worker as w\nfor _ in range(25): time.sleep(0.1); {}"
    worker.isolated(exec)("import psutil", {})  # start the process before the timeout is shortened
    monkeypatch.setattr(worker, "TIMEOUT_SECONDS", 1.5)
    worker.isolated(exec)(source.format("w.reset_timeout()"), {})
    with pytest.raises(ToolError, match="it took over"):
        worker.isolated(exec)(source.format("pass"), {})


def test_isolated_idle_worker_exits_and_restarts(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(worker, "IDLE_TIMEOUT_SECONDS", 0.5)
        process = psutil.Process(worker.isolated(os.getpid)())
    process.wait(timeout=10)
    assert worker.isolated(os.getpid)() != process.pid


def test_isolated_keyword_arguments_are_forwarded():
    assert worker.isolated(sorted)([1, 3, 2], reverse=True) == [3, 2, 1]


def test_locate_quote_exif_rotated_photo_uses_displayed_coordinates(directory):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    file = directory / "photo.jpg"
    render_receipt().rotate(90, expand=True).save(file, exif=exif)
    page, rectangles = worker.isolated(locate_quote)(str(file), ".jpg", "total  £23.40")
    assert page == 1
    assert rectangles == [pytest.approx((0.08, 0.62, 0.92, 0.8), abs=0.05)]
    words = [word[0] for word in worker.isolated(read_ocr_words)(str(file), ".jpg", 1)]
    assert "".join(words) == "".join(RECEIPT_TEXT.split())
    assert words[-2:] == ["TOTAL", "£23.40"]


def test_locate_quote_text_layer_returns_rectangle_per_line(directory):
    file = directory / "claim.pdf"
    write_mixed_pdf(file)
    page, rectangles = locate_quote(str(file), ".pdf", "and the monthly fee")
    assert page == 1
    assert [bottom for *_, bottom in rectangles] == pytest.approx([150 / 400, 200 / 400], abs=0.02)
    assert locate_quote(str(file), ".pdf", "23.40")[1][0][3] == pytest.approx(200 / 400, abs=0.02)
    assert get_quote_confidence(str(file), ".pdf", "23.40") == 1.0


def test_locate_quote_rotated_page_uses_displayed_coordinates(directory):
    file = directory / "claim.pdf"
    write_mixed_pdf(file, rotation=90)
    _, [(left, top, right, bottom)] = locate_quote(str(file), ".pdf", "The deposit")
    assert (left, top) == pytest.approx((250 / 300, 30 / 400), abs=0.02)
    assert bottom - top > right - left


def test_locate_quote_page_hint_is_searched_first(directory):
    file = directory / "claim.pdf"
    write_mixed_pdf(file)
    locate = worker.isolated(locate_quote)
    assert locate(str(file), ".pdf", "23.40", page=2)[0] == 2
    assert locate(str(file), ".pdf", "deposit", page=2)[0] == 1
    assert locate(str(file), ".pdf", "absent words") is None


def test_get_quote_confidence_smudged_amount_is_lower(directory):
    image = render_receipt()
    smudge = (385, 120, 445, 165)
    image.paste(image.crop(smudge).resize((9, 7)).resize((60, 45), Image.Resampling.BILINEAR), smudge)
    file = directory / "scan.png"
    image.save(file)
    get_confidence = worker.isolated(get_quote_confidence)
    assert get_confidence(str(file), ".png", "21.90") > 0.9
    assert get_confidence(str(file), ".png", read_text(file).splitlines()[-1]) < 0.9
