"""The passage index, and the report of `search_files`."""

import os
import sys
import unicodedata
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import ToolError
from desktop_agent.retrieval import embeddings
from desktop_agent.retrieval.chunking import split_passages
from desktop_agent.retrieval.report import build_search_report
from desktop_agent.retrieval.search import search_passages
from desktop_agent.storage import text_cache
from desktop_agent.workspace import bulk_reading, draft
from desktop_agent.workspace.search import search_workspace
from tests.support.scans import render_page

LETTERS = {
    "a.txt": "Dear Mrs Hale, I have increased your diuretic to 40 mg each morning. Please have a blood test in May.",
    "b.txt": "The tenant shall pay a security deposit of 1,200 pounds before moving in.",
    "c.txt": "Ihr Zählerstand ergibt einen Verbrauch von 2.840 kWh. Der monatliche Abschlag steigt auf 96 Euro.",
    "d.txt": "Booking confirmed: London to Lisbon, 14 May, seat 18C, one checked bag.",
    "e.txt": "東京から京都までの新幹線を予約しました。",
}


@pytest.fixture
def letters(directory):
    for name, text in LETTERS.items():
        (directory / name).write_text(text, encoding="utf-8")


def find_paths(workspace, query, **options):
    return [passage.path for passage in search_passages(workspace, query, **options).passages]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("water tablet", "a.txt"), ("caution du locataire", "b.txt"), ("electricity bill", "c.txt"), ("18C", "d.txt")],
)
def test_search_passages_with_model_ranks_by_meaning(workspace, letters, embedding_model, query, expected):
    assert find_paths(workspace, query)[0] == expected


def test_search_report_without_literal_match_shows_related_passage(workspace, letters, embedding_model):
    lines = build_search_report(workspace, "water tablet").splitlines()
    assert lines[1:3] == ["Closest passages:", f"a.txt: {LETTERS['a.txt']}"]


def test_search_passages_embedding_timeout_resumes_in_next_call(workspace, directory, letters, embedding_model):
    (directory / "copy.txt").write_text(LETTERS["a.txt"])  # identical passages share one vector
    results = search_passages(workspace, "deposit", embedding_timeout=0)
    assert (results.pending_count, results.passages[0].path) == (len(LETTERS), "b.txt")
    assert search_passages(workspace, "deposit").pending_count == 0


def test_search_passages_renamed_file_keeps_vectors(workspace, directory, letters, embedding_model):
    search_passages(workspace, "deposit")
    (directory / "a.txt").rename(directory / "clinic.txt")
    results = search_passages(workspace, "water tablet", embedding_timeout=0)
    assert (results.pending_count, results.passages[0].path) == (0, "clinic.txt")


def test_embed_texts_matches_reference_implementation(embedding_model):
    """The expected values are from the transformers library. The long text exercises the sliding window."""
    vectors = embeddings.embed_texts(["water tablet", " ".join(["The boiler was serviced in March."] * 20)])
    expected = [[-0.04193, 0.03676, -0.03433], [-0.05504, -0.03323, 0.00585]]
    assert vectors[:, :3] == pytest.approx(np.array(expected), abs=1e-4)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1])


def test_embed_texts_without_model_returns_none():
    assert embeddings.embed_texts(["text"]) is None


@pytest.mark.parametrize(
    ("query", "expected"), [("deposits of tenants", "b.txt"), ("ZAHLERSTAND", "c.txt"), ("京都", "e.txt")]
)
def test_search_passages_without_model_uses_keywords(workspace, letters, query, expected):
    results = search_passages(workspace, query)
    assert (results.passages[0].path, results.is_semantic) == (expected, False)


@given(query=st.text(st.sampled_from('ab1 "*^:-(){}+.,\0\udcffé京'), min_size=1))
def test_search_passages_query_syntax_is_treated_as_text(workspace, letters, query):
    assert "b.txt" in find_paths(workspace, f"deposit {query}")


@given(text=st.text("ab .\n", max_size=60), repeat_count=st.integers(1, 60))
def test_split_passages_any_text_keeps_every_character(text, repeat_count):
    passages = [passage for _, passage in split_passages(text * repeat_count, has_pages=False)]
    assert "".join("".join(passages).split()) == "".join((text * repeat_count).split())
    assert all(len(passage) <= 402 for passage in passages)


def test_search_passages_pdf_returns_page_number(workspace, directory):
    canvas = Canvas(str(directory / "lease.pdf"))
    for line in ("Rent is due monthly.", "Pets are not allowed."):
        canvas.drawString(72, 700, line)
        canvas.showPage()
    canvas.save()
    [passage] = search_passages(workspace, "pets").passages
    assert (passage.page, passage.text) == (2, "Pets are not allowed.")


def test_search_passages_reflects_draft_and_disk_changes(workspace, directory, letters):
    assert find_paths(workspace, "deposit") == ["b.txt"]
    workspace.move("b.txt", "home/lease.txt")
    assert find_paths(workspace, "deposit") == ["home/lease.txt"]
    workspace.write("home/lease.txt", "No pets.")
    assert find_paths(workspace, "deposit") == []
    (directory / "d.txt").write_text("The deposit was refunded.")
    assert find_paths(workspace, "deposit") == ["d.txt"]
    assert find_paths(workspace, "deposit pets", paths=["home"]) == ["home/lease.txt"]
    (directory / "d.txt").unlink()
    assert find_paths(workspace, "deposit") == []


def test_search_passages_reads_only_changed_files(workspace, directory, letters, monkeypatch):
    search_passages(workspace, "deposit")
    read_paths = []
    monkeypatch.setattr(bulk_reading.BulkReader, "read_blocks", lambda _, path, node: read_paths.append(path) or [])
    (directory / "d.txt").write_text("changed")
    assert find_paths(workspace, "deposit") == ["b.txt"]
    assert read_paths == ["d.txt"]


def test_search_passages_online_only_file_is_unread(workspace, letters, monkeypatch):
    create_node = draft.build_node
    monkeypatch.setattr(draft, "build_node", lambda *args: replace(create_node(*args), online_only=args[2] == "b.txt"))
    results = search_passages(workspace, "deposit")
    assert (results.passages, results.unread) == ([], {"b.txt": "it is stored online only"})


def test_search_passages_corrupt_or_cleared_index_is_rebuilt(workspace, letters):
    search_passages(workspace, "deposit")
    [index_file] = text_cache.get_index_directory().iterdir()
    index_file.write_bytes(b"not a database" * 100)
    assert find_paths(workspace, "deposit") == ["b.txt"]
    text_cache.trim_cache(0)
    assert not index_file.exists()
    assert find_paths(workspace, "deposit") == ["b.txt"]


def test_search_passages_stopped_raises(workspace, letters):
    workspace.draft.cancel_event.set()
    with pytest.raises(ToolError, match="Stopped"):
        search_passages(workspace, "deposit")


def test_search_skipped_files_are_listed_and_others_searched(workspace, directory, letters):
    (directory / "broken.docx").write_text("not a zip file")
    (directory / "slides.key").write_bytes(bytes(range(256)))
    Canvas(str(directory / "locked.pdf"), encrypt="secret").save()
    with zipfile.ZipFile(directory / "bundle.zip", "w") as archive:
        archive.writestr("inner.docx", "not a zip file")
    expected = {"broken.docx", "slides.key", "locked.pdf", "bundle.zip"}
    results = search_passages(workspace, "deposit")
    assert (results.unread.keys(), results.passages[0].path) == (expected, "b.txt")
    report = build_search_report(workspace, "walrus")
    assert "Nothing has" not in report
    assert all(name in report for name in expected)


def test_search_inaccessible_directory_is_unread(workspace, directory, monkeypatch):
    (directory / "private").mkdir()
    scan_directory = os.scandir

    def deny_private(path):
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied")
        return scan_directory(path)

    monkeypatch.setattr(os, "scandir", deny_private)
    assert search_workspace(workspace, "walrus").unread == {"private/": "permission denied"}
    assert search_passages(workspace, "walrus").unread == {"private/": "permission denied"}


def test_search_ocr_timeout_defers_scans_until_next_search(workspace, directory):
    scan = render_page(["TOTAL\t23.40"], size=(400, 110))
    scan.save(directory / "photo.png")
    scan.save(directory / "scan.pdf")
    assert search_workspace(workspace, "total 23.40", ocr_timeout=0).unread.keys() == {"photo.png", "scan.pdf"}
    assert search_passages(workspace, "total", ocr_timeout=0).unread.keys() == {"photo.png", "scan.pdf"}
    assert search_workspace(workspace, "total 23.40").match_counts == {"scan.pdf": 1, "photo.png": 1}
    assert sorted(find_paths(workspace, "total", ocr_timeout=0)) == ["photo.png", "scan.pdf"]


def test_search_photos_without_text_stop_at_their_own_timeout(workspace, directory, monkeypatch):
    monkeypatch.setattr(bulk_reading, "_TEXTLESS_IMAGES_TIMEOUT_SECONDS", 0.01)
    (directory / "holiday").mkdir()
    for index in range(3):
        Image.new("RGB", (640, 480), (index * 50, 120, 200)).save(directory / "holiday" / f"{index}.jpg")
    assert list(search_workspace(workspace, "walrus").unread) == ["holiday/1.jpg", "holiday/2.jpg"]


@pytest.mark.parametrize("query_form", ["NFC", "NFD"])
def test_search_matches_either_normalization_form(workspace, directory, query_form):
    for form in ("NFC", "NFD"):
        (directory / unicodedata.normalize(form, f"Müller {form}.txt")).write_text("empty")
        (directory / f"{form}.txt").write_text(unicodedata.normalize(form, "Herr Müller"), encoding="utf-8")
    result = search_workspace(workspace, unicodedata.normalize(query_form, "müller"))
    assert (len(result.match_counts), result.list_infix_only_paths()) == (4, [])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject undecodable file names")
def test_search_undecodable_file_name_is_searched(workspace, directory):
    names = [os.fsdecode(b"caf\xe9.html"), os.fsdecode(b"caf\xe9.txt")]
    for name in names:
        (directory / name).write_text("Invoice for coffee")
    assert sorted(find_paths(workspace, "coffee")) == names
    assert b"caf?.txt: Invoice for coffee" in build_search_report(workspace, "coffee").encode()
