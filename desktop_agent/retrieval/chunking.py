"""Splitting a document's text into passages, and a passage into index terms."""

import re
import unicodedata
from collections.abc import Iterator

_MAX_PASSAGE_LENGTH = 400
_PAGE_MARKER = re.compile(r"^\[(?:Page|Slide) (\d{1,6})\]$", re.MULTILINE)
# The longest prefix that ends, in order of preference, at the end of the text, a sentence, a line or a word.
_PASSAGE = re.compile(
    rf"\S(?:.{{0,{_MAX_PASSAGE_LENGTH}}}\Z|.{{100,{_MAX_PASSAGE_LENGTH}}}(?:[.!?](?=\s)|[。！？])"
    rf"|.{{100,{_MAX_PASSAGE_LENGTH}}}(?=\n)|.{{100,{_MAX_PASSAGE_LENGTH}}}(?=\s)|.{{0,{_MAX_PASSAGE_LENGTH}}})",
    re.DOTALL,
)
_UNSPACED_RUN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]{2,}")
_MIN_PREFIX_LENGTH = 5
_MAX_SUFFIX_LENGTH = 2
_MAX_QUERY_TERMS = 32


def split_passages(text: str, *, has_pages: bool) -> Iterator[tuple[int | None, str]]:
    """Each passage's page number and its text, which is a substring of `text`."""
    preamble, *sections = _PAGE_MARKER.split(text) if has_pages else [text]
    pages = [(1 if has_pages else None, preamble), *zip(map(int, sections[::2]), sections[1::2], strict=True)]
    for page, page_text in pages:
        for match in _PASSAGE.finditer(page_text):
            yield page, match[0].strip()


def prepare_for_tokenizer(text: str) -> str:
    """Normalise `text`, and split scripts that have no spaces into overlapping character pairs."""
    return _UNSPACED_RUN.sub(_split_into_bigrams, unicodedata.normalize("NFKC", text))


def build_query_terms(query: str) -> list[str]:
    """One quoted FTS5 phrase per word. A long word becomes a prefix, which covers inflection in most languages."""
    terms = []
    for word in prepare_for_tokenizer(query).lower().split():
        for part in re.findall(r"\d+(?:[.,/:-]\d+)+|[^\x00-/:-@\[-`{-\xbf\u2000-\u206f\ud800-\udfff]+", word):
            if part.isalpha() and len(part) >= _MIN_PREFIX_LENGTH:
                terms.append(f'"{part[: max(_MIN_PREFIX_LENGTH, len(part) - _MAX_SUFFIX_LENGTH)]}"*')
            else:
                terms.append(f'"{part}"')
    return list(dict.fromkeys(terms))[:_MAX_QUERY_TERMS]


def _split_into_bigrams(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(run[index : index + 2] for index in range(len(run) - 1))} "
