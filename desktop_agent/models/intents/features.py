"""The hashed n-grams of a request."""

import re
import zlib
from itertools import pairwise

from desktop_agent.core.folding import fold_characters

BUCKET_COUNT = 1 << 16
_MAX_CHARS = 2000
_GRAM_CHARS = 4
_SHORT_STEM_CHARS = 3
_STEM_CHARS = 5
_FILE_NAME = re.compile(r"[a-z0-9][\w-]{0,80}(?=\.[a-z][a-z0-9]{1,3}(?![a-z0-9]))", re.ASCII)
_TOKEN = re.compile(r"\.[a-z][a-z0-9]{1,3}(?![a-z0-9])|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+|[?/*%\"_]")


def extract_features(text: str) -> list[int]:
    """The sorted buckets of the words, word pairs and word parts of `text`. Of a file name, only the suffix counts."""
    tokens = _TOKEN.findall(_FILE_NAME.sub("", fold_characters(text[:_MAX_CHARS])))
    tokens = ["0" * min(len(token), 4) if token.isdecimal() else token for token in tokens]
    suffixes = [token for token in tokens if token.startswith(".")]
    grams = {"bias", f"suffixes {' '.join(suffixes[-2:])}", *(f"word {token}" for token in tokens)}
    grams |= {f"stem {token[:length]}" for token in tokens for length in (_SHORT_STEM_CHARS, _STEM_CHARS)}
    grams |= {
        f"pair {first} {second}" for first, second in pairwise(["^", *(token[:_STEM_CHARS] for token in tokens), "$"])
    }
    for word in (f"<{token}>" for token in tokens):
        grams |= {word[start : start + _GRAM_CHARS] for start in range(len(word) - _GRAM_CHARS + 1)}
    return sorted({zlib.crc32(gram.encode(errors="replace")) % BUCKET_COUNT for gram in grams})
