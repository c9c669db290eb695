import io
import os
import sys
import threading
import zipfile

import docx
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from desktop_agent.api import browsing, previews
from tests.support import scans
from tests.support.trees import create_placeholder, delete, move, write, write_files


def load_preview(path, **keywords):
    return previews.load_preview(previews.PreviewSource(str(path)), **keywords)


def render_page(path, page_index=0):
    return Image.open(io.BytesIO(previews.render_page(previews.PreviewSource(str(path)), page_index, 1600)))


def get_names(entries):
    return [entry.name for entry in entries]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_text_preview_large_file_is_truncated_in_any_encoding(directory, encoding):
    (directory / "a.txt").write_bytes(("Grüße aus Köln, schöne Äpfel für Zoë\r\n" * 50_000).encode(encoding))
    preview = load_preview(directory / "a.txt")
    assert preview.is_truncated and preview.text.split("\n") == ["Grüße aus Köln, schöne Äpfel für Zoë"] * 500


@pytest.mark.parametrize("lead", ["", "a", "ab"])
def test_text_preview_split_character_keeps_encoding(directory, lead):
    (directory / "a.txt").write_text(lead + "日本語の文章です。" * 100_000, "utf-8")
    preview = load_preview(directory / "a.txt")
    assert preview.text.startswith(lead + "日本語の文章です。") and len(preview.text) < 2100


def test_table_preview_large_csv_keeps_cells_as_saved(directory):
    write_files(directory, {"a.csv": "Item;Cost\n" + "tea;1,50\n" * 100_000})
    preview = load_preview(directory / "a.csv")
    assert preview.is_truncated and preview.rows[:2] == [["Item", "Cost"], ["tea", "1,50"]]


def test_table_preview_workbook_has_sheets_and_computed_values(directory):
    book = openpyxl.Workbook()
    book.active.append(["Total", "=1+1"])
    book.create_sheet("Later").append([3])
    book.save(directory / "b.xlsx")
    assert load_preview(directory / "b.xlsx").rows == [["Total", "2"]]
    preview = load_preview(directory / "b.xlsx", sheet="Later")
    assert (preview.rows, preview.sheet, preview.sheet_names) == ([["3"]], "Later", ["Sheet", "Later"])


def test_table_preview_cited_rows_beyond_head_have_header_and_numbers(directory):
    lines = ["Statement", "", "Item,Cost", *(f"item {number},{number}" for number in range(4, 50_001))]
    write_files(directory, {"a.csv": "\n".join(lines)})
    preview = load_preview(directory / "a.csv", rows=(49_999, 7, 99_999))
    assert preview.row_numbers == [3, 7, 49_999]
    assert preview.rows == [["Item", "Cost"], ["item 7", "7"], ["item 49999", "49999"]]


def test_text_preview_quote_beyond_head_is_included(directory):
    write_files(directory, {"a.txt": "filler\n" * 100_000 + "Notice is\nthree months."})
    assert load_preview(directory / "a.txt", quote="notice is three").text.endswith("Notice is\nthree months.")


def test_pdf_preview_renders_each_page(directory):
    canvas = Canvas(str(directory / "a.pdf"), pagesize=(100, 200))
    for color in ("red", "blue"):
        canvas.setFillColor(color)
        canvas.rect(0, 0, 100, 200, fill=1)
        canvas.showPage()
    canvas.save()
    first, second = (render_page(directory / "a.pdf", index) for index in (0, 1))
    assert load_preview(directory / "a.pdf").page_sizes == [(100, 200)] * 2 and first.size == (800, 1600)
    assert first.getpixel((400, 800))[0] > 240 < second.getpixel((400, 800))[2]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_pdf_search_rotated_page_box_covers_rendered_text(directory, rotation):
    canvas = Canvas(str(directory / "a.pdf"), pagesize=(300, 300))
    canvas.setPageRotation(rotation)
    canvas.drawString(30, 250, "Needle")
    canvas.save()
    ((page_index, (box,)),) = previews.search_pages(previews.PreviewSource(str(directory / "a.pdf")), "needle")
    text_box = render_page(directory / "a.pdf").convert("L").point(lambda level: 255 if level < 128 else 0).getbbox()
    assert page_index == 0 and [side * 1600 for side in box] == pytest.approx(text_box, abs=16)


def test_scan_search_finds_every_match(directory):
    scans.render_page(["Rent for March", "Water", "Rent for April"]).save(directory / "a.png")
    (_, (first,)), (_, (second,)) = previews.search_pages(previews.PreviewSource(str(directory / "a.png")), "rent")
    assert first[3] < second[1]


def test_image_preview_exif_orientation_is_applied(directory):
    exif = Image.Exif()
    exif[0x0112] = 6  # rotated by 90 degrees
    Image.new("RGB", (4000, 2000)).save(directory / "a.JPG", "JPEG", exif=exif)
    assert render_page(directory / "a.JPG").size == (800, 1600)
    assert load_preview(directory / "a.JPG").page_sizes == [(2000, 4000)]


def test_word_preview_keeps_structure_and_escapes_text(directory):
    document = docx.Document()
    document.add_heading("Rent", 1)
    document.add_paragraph("Dear <b>Sir</b>\u202e")
    document.add_paragraph("No pets", style="List Bullet")
    document.add_paragraph("Pay monthly", style="List Number")
    document.add_table(1, 2).cell(0, 1).text = "950"
    document.save(directory / "a.docx")
    html = load_preview(directory / "a.docx").text
    assert html.startswith("<h2>Rent</h2><p>Dear &lt;b&gt;Sir&lt;/b&gt;\\u202e</p>")
    assert ">• No pets<" in html and ">1. Pay monthly<" in html and "<p>950</p></td></tr></table>" in html


def test_archive_preview_lists_members(directory):
    with zipfile.ZipFile(directory / "b.zip", "w") as archive:
        archive.writestr("in/side.txt", "x")
    assert load_preview(directory / "b.zip").text == "in/side.txt"


def test_preview_unreadable_file_gives_reason(directory):
    write_files(
        directory, {"a.pdf": "no", "a.png": "no", "a.docx": "no", "empty.txt": "", "a.bin": bytes(range(256)) * 9}
    )
    for broken in ("a.pdf", "a.png", "a.docx"):
        assert (
            load_preview(directory / broken).text == "it is damaged, locked with a password, or not what its name says"
        )
    kinds = [load_preview(directory / name).kind for name in ("empty.txt", "a.bin", "gone.txt")]
    assert kinds == ["empty", "unknown", "failed"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no FIFOs")
def test_preview_fifo_is_not_opened(directory):
    os.mkfifo(directory / "pipe.txt")
    assert load_preview(directory / "pipe.txt").kind == "unknown"


def test_preview_online_file_requires_download_flag(directory):
    create_placeholder(directory / "a.docx", 60_000_000)
    (directory / "link.docx").symlink_to("a.docx")
    assert load_preview(directory / "a.docx").kind == load_preview(directory / "link.docx").kind == "online"
    assert load_preview(directory / "a.docx", download=True).text == "it is over 50 MB"


def test_listing_is_naturally_sorted_without_hidden_files(directory):
    write_files(directory, dict.fromkeys(["scan 10", "Scan 2", "z/a", ".hidden", ".made", "~$open.docx"], ""))
    entries, more = browsing.list_directory(str(directory), 10, {str(directory / ".made")})
    assert (get_names(entries), more) == (["z", ".made", "Scan 2", "scan 10"], 0)


@settings(max_examples=25)
@given(st.sets(st.text("abAB019 é", min_size=1, max_size=4), max_size=12), st.integers(1, 12))
def test_listing_page_is_prefix_of_full_listing(tmp_path_factory, files, limit):
    directory = tmp_path_factory.mktemp("listed")
    write_files(directory, dict.fromkeys(files, ""))
    all_entries = browsing.list_directory(str(directory), 99)[0]
    page = browsing.list_directory(str(directory), limit)
    assert set(get_names(all_entries)) == files and page == (all_entries[:limit], len(all_entries[limit:]))


def test_search_recurses_without_following_links(directory):
    write_files(directory, dict.fromkeys(["a/b/Tax 2026.pdf", "tax.txt", ".git/tax 2026"], ""))
    (directory / "a/loop").symlink_to(directory)
    assert get_names(browsing.search_names([str(directory)], "2026 tax", 9, threading.Event())) == ["Tax 2026.pdf"]
    assert get_names(browsing.search_names([str(directory)], "tax", 1, threading.Event())) == ["tax.txt"]


def test_marks_follow_moves_and_clear_on_undo(create_agent, directory, tmp_path):
    def get_marks():
        preview = browsing.compute_marks(directory, reversed(subject.history()))
        return {
            os.path.relpath(path, directory).replace(os.sep, "/"): mark
            for path, mark in preview.items()
            if not directory.is_relative_to(path)
        }

    write_files(
        directory, dict.fromkeys(["old/gone.txt", "old/stays.txt", "kept.txt", "far.txt", "../Other/x"], "before")
    )
    first = [write("new.txt"), write("kept.txt"), delete("old/gone.txt")]
    subject = create_agent(first, "ok", [move("new.txt", "a/new.txt"), move("far.txt", "Other/far.txt")], "ok")
    subject.add_folder(tmp_path / "Other", writable=True)
    subject.run("one")
    before = get_marks()
    assert before == {"new.txt": "create", "kept.txt": "edit", "old": "inside"}
    subject.run("two")
    moved = {"a": "create", "a/new.txt": "create", "../Other": "inside", "../Other/far.txt": "move"}
    assert get_marks() == {"kept.txt": "edit", "old": "inside"} | moved
    subject.undo()
    assert get_marks() == before
