"""Directories of generated files."""

import random
from pathlib import Path

_WORDS = "invoice the of meeting total and rent to March receipt paid is report for garden a balance due".split()  # noqa: SIM905


def create_notes(directory: Path, file_count: int) -> Path:
    """Notes of about 1 KB, a thousand to a subdirectory. One in ten has accents, and one in a thousand says "walrus".

    A directory that an earlier run completed is reused.
    """
    completion_marker = directory / "note.txt"
    rng = random.Random(1)
    lines = [" ".join(rng.choices(_WORDS, k=10)) + "\n" for _ in range(1000)]
    for number in range(0 if completion_marker.exists() else file_count):
        (directory / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        extra = "Café à Zürich\n" if number % 10 == 0 else ""
        if number % 1000 == 5:
            extra += "A Walrus\n"
        text = f"Note {number}\n{''.join(rng.choices(lines, k=20))}{extra}"
        (directory / str(number // 1000) / f"{number}.md").write_text(text, "utf-8")
    directory.mkdir(exist_ok=True)
    completion_marker.write_text("hello")
    return directory
