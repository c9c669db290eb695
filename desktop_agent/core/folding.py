"""Keys under which different spellings of a text or a name compare equal."""

import re
import unicodedata
from functools import lru_cache

_CACHE_SIZE = 1 << 16
# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel points. Other combining marks (Indic vowels,
# Japanese voicing) distinguish letters, as does the breve of the Cyrillic short I.
_ACCENTS = re.compile(r"(?!(?<=\u0438)\u0306)[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652]")
_BASE_CHARACTERS = str.maketrans("øłđı’‘–—", "oldi''--")


@lru_cache(_CACHE_SIZE)
def fold_characters(text: str) -> str:
    """Remove differences of case, accents and character width."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold()).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed)).translate(_BASE_CHARACTERS)


def fold_file_name(name: str) -> str:
    """Remove differences of case and Unicode normalization, as macOS does."""
    return unicodedata.normalize("NFC", name).casefold()


def fold_label(label: str) -> str:
    """Remove differences of case and separators, so that "First name:" matches `first_name`."""
    return re.sub(r"[\s_:-]", "", fold_file_name(label))
