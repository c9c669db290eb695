"""Counts of the features in a PDF, by the names that users know."""

from collections import Counter
from pathlib import Path
from typing import Any

from desktop_agent.documents.editors.pdf.loading import get_entry, open_pdf

_ANNOTATION_FEATURES = {"/Link": "link", "/Widget": "", "/Popup": ""}


def find_lost_features(old_file: str, new_file: str, *, is_patched: bool) -> Counter[str]:
    """Features go with their pages, so they are not counted if pages were removed, or selected by our editor."""
    old = open_pdf(old_file)
    new = open_pdf(new_file)
    lost: Counter[str] = Counter()
    if len(new.pages) >= len(old.pages) and not is_patched:
        lost = _count_features(old) - _count_features(new)
    elif old.get_fields() and not new.get_fields():
        lost["form field"] = _list_annotation_subtypes(new).count("/Widget")
    is_signed = any(field.get("/FT") == "/Sig" and field.get("/V") for field in (old.get_fields() or {}).values())
    if is_signed and not Path(new_file).read_bytes().startswith(Path(old_file).read_bytes()):
        lost["digital signature"] = 1
    return +lost


def _list_annotation_subtypes(reader: Any) -> list[str]:
    annotations = (annotation for page in reader.pages for annotation in get_entry(page, "/Annots", []))
    return [get_entry(annotation.get_object() or {}, "/Subtype", "/Popup") for annotation in annotations]


def _count_features(reader: Any) -> Counter[str]:
    counts = Counter(_ANNOTATION_FEATURES.get(subtype, "comment") for subtype in _list_annotation_subtypes(reader))
    del counts[""]
    counts["form field"] = len(reader.get_fields() or {})
    counts["bookmark"] = _count_bookmarks(reader.outline)
    counts["attachment"] = len(reader.attachments)
    return counts


def _count_bookmarks(outline: list[Any]) -> int:
    return sum(_count_bookmarks(item) if isinstance(item, list) else 1 for item in outline)
