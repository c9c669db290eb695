"""Where a quote appears on a page, and how confident OCR is of it. These functions run in the document worker."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from desktop_agent.documents.ocr.words import ILLEGIBLE_TEXT_NOTE, Rectangle, Word
from desktop_agent.documents.readers.registry import IMAGES, load_file

type _Match = tuple[int, list[Rectangle], float]  # page number, rectangles, confidence

_EQUIVALENT_PUNCTUATION = str.maketrans("‘’“”", "''\"\"")


def locate_quote(file: str, suffix: str, quote: str, page: int | None = None) -> tuple[int, list[Rectangle]] | None:
    """The page number (from 1) and one rectangle per line of `quote` in a PDF or image, or None if it is absent.

    Whitespace, hyphens and case are ignored. `page` is searched first.
    """
    match = _find_quote(file, suffix, quote, page)
    return match[:2] if match else None


def search_ocr_words(file: str, suffix: str, query: str) -> list[tuple[int, list[Rectangle]]]:
    """The page number and the rectangles of every match of `query` in the OCR text, compared as in `locate_quote`."""
    if not (needle := _normalize_text(query)):
        return []
    matches = []
    for number, words in _iterate_pages(file, suffix, None, quote=None):
        texts = [_normalize_text(word.text) for word in words]
        word_indices = [index for index, text in enumerate(texts) for _ in text]
        for match in re.finditer(re.escape(needle), "".join(texts)):
            matched_words = words[word_indices[match.start()] : word_indices[match.end() - 1] + 1]
            matches.append((number, _merge_rectangles(matched_words)))
    return matches


def get_quote_confidence(file: str, suffix: str, quote: str, page: int | None = None) -> float | None:
    """The lowest OCR probability among the characters of the words in `quote`; 1.0 for a PDF's text layer.

    None if `quote` is absent, or the file is not a PDF or an image.
    """
    match = _find_quote(file, suffix, quote, page)
    return match[2] if match else None


def read_ocr_words(file: str, suffix: str, page: int) -> list[tuple[str, str, float, Rectangle]]:
    """The fields of each `Word` that OCR finds on `page` (from 1), in reading order."""
    for number, words in _iterate_pages(file, suffix, page, quote=None):
        if number == page:
            visible = (word for word in words if word != ILLEGIBLE_TEXT_NOTE)
            return [(word.text, word.separator, word.confidence, word.rectangle) for word in visible]
    return []


def _find_quote(file: str, suffix: str, quote: str, page: int | None) -> _Match | None:
    if not (needle := _normalize_text(quote)):
        return None
    for number, words in _iterate_pages(file, suffix, page, needle):
        if matched := _match_words(words, needle):
            return number, _merge_rectangles(matched), min(word.confidence for word in matched)
    return None


def _iterate_pages(
    file: str, suffix: str, first_page: int | None, quote: str | None
) -> Iterator[tuple[int, list[Word]]]:
    """Each page's number and OCR words, or its text layer's words if that contains the normalised `quote`."""
    if suffix in IMAGES:
        from desktop_agent.documents.readers.scans import recognize_frames

        frames = enumerate(recognize_frames(load_file(file).getvalue()), start=1)
        yield from sorted(frames, key=lambda frame: frame[0] != first_page)
    elif suffix == ".pdf":
        import pypdfium2

        from desktop_agent.documents.readers.pdf_scans import recognize_pdf_page

        data = load_file(file)
        digest = hashlib.sha256(data.getbuffer()).hexdigest()
        with pypdfium2.PdfDocument(data) as document:
            for index in sorted(range(len(document)), key=lambda index: index + 1 != first_page):
                page = document[index]
                text_page = page.get_textpage()
                if quote and quote in _normalize_text(text_page.get_text_bounded()):
                    yield index + 1, list(_read_text_layer(page, text_page))
                yield index + 1, recognize_pdf_page(page, text_page, digest, index)
                page.close()


def _read_text_layer(page: Any, text_page: Any) -> Iterator[Word]:
    """One `Word` for each visible character."""
    from pypdfium2 import raw

    from desktop_agent.documents.readers.pdf_scans import convert_rectangle

    text = "".join(chr(raw.FPDFText_GetUnicode(text_page, index)) for index in range(text_page.count_chars()))
    for index, character in enumerate(text):
        if not character.isspace():
            following = text[index + 1 : index + 3]
            separator = following[: len(following) - len(following.lstrip())]
            if raw.FPDFText_IsHyphen(text_page, index) or "\r" in separator:
                separator = "\n"
            yield Word(character, separator, 1.0, convert_rectangle(page, text_page.get_charbox(index, loose=True)))


def _normalize_text(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.translate(_EQUIVALENT_PUNCTUATION)).casefold()
    ignored_categories = ("Z", "C", "Pd")  # separators, control characters and dashes
    return "".join(char for char in decomposed if not unicodedata.category(char).startswith(ignored_categories))


def _match_words(words: Sequence[Word], needle: str) -> Sequence[Word]:
    """The words of the first match. One between word boundaries is preferred: "3.40" over the end of "23.40"."""
    texts = [_normalize_text(word.text) for word in words]
    word_indices = [index for index, text in enumerate(texts) for _ in text]
    haystack = "".join(texts)

    def is_boundary(offset: int) -> bool:
        if offset in (0, len(haystack)) or not haystack[offset - 1 : offset + 1].isalnum():
            return True
        previous = word_indices[offset - 1]
        return previous != word_indices[offset] and bool(words[previous].separator)

    starts = [offset for offset in range(len(haystack)) if haystack.startswith(needle, offset)]
    if not starts:
        return []
    start = max(starts, key=lambda offset: is_boundary(offset) + is_boundary(offset + len(needle)))
    return words[word_indices[start] : word_indices[start + len(needle) - 1] + 1]


def _merge_rectangles(words: Sequence[Word]) -> list[Rectangle]:
    lines: list[list[Rectangle]] = [[]]
    for word in words:
        lines[-1].append(word.rectangle)
        if word.separator == "\n":
            lines.append([])
    edges = [list(zip(*line, strict=True)) for line in lines if line]
    return [(min(lefts), min(tops), max(rights), max(bottoms)) for lefts, tops, rights, bottoms in edges]
