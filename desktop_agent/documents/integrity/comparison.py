"""The entry point of the comparison."""

import zipfile

from desktop_agent.documents.editors.pdf.loading import open_pdf
from desktop_agent.documents.integrity import office, pdf

SUFFIXES = (".xlsx", ".xlsm", ".docx", ".docm", ".dotx", ".pptx", ".pdf")


def find_lost_features(old_file: str, new_file: str, suffix: str, *, is_patched: bool) -> dict[str, int]:
    """Return the count of each feature that `new_file` has lost. Raise if `new_file` is unreadable."""
    if not _is_readable(old_file, suffix):
        return {}
    if suffix == ".pdf":
        return dict(pdf.find_lost_features(old_file, new_file, is_patched=is_patched))
    return dict(office.find_lost_features(old_file, new_file, is_patched=is_patched))


def _is_readable(file: str, suffix: str) -> bool:
    if suffix != ".pdf":
        return zipfile.is_zipfile(file)
    try:
        return bool(open_pdf(file).pages)
    except Exception:  # pypdf raises many types for a damaged file
        return False
