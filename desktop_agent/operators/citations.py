"""Finding quotations in a source, and figures that no source supports."""

import math
import re
from collections import Counter
from collections.abc import Mapping

from desktop_agent.core.evidence import Citation
from desktop_agent.documents.passages import extract_terms
from desktop_agent.operators.values import find_figures, fold, get_readings

_PAGE_MARKER = re.compile(r"^\[Page (\d+)\]$", re.MULTILINE)
_SEGMENT = re.compile(r"\S.{0,300}?(?:[.!?](?= )|$)|\S.{0,300}", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^\s*\d+[.)] ", re.MULTILINE)
_MAX_SEARCHED_CHARS = 2_000_000
_MAX_CITATIONS = 3
_ROUNDING_SLACK = 0.501


def cite_offset(path: str, text: str, offset: int) -> Citation:
    """Cite the line or sentence of `text` that contains `offset`."""
    line_start = text.rfind("\n", 0, offset) + 1
    segment = next((match for match in _SEGMENT.finditer(text, line_start) if match.end() > offset), None)
    pages = _PAGE_MARKER.findall(text, 0, offset)
    page = int(pages[-1]) if pages else 1 if path.lower().endswith(".pdf") else None
    return Citation(path, segment[0].strip() if segment else "", page)


def find_offset(text: str, quote: str) -> int | None:
    """Where `quote` starts in `text`, ignoring case, accents and whitespace."""
    needle = fold(quote).replace(" ", "")
    if not needle:
        return None
    if (offset := text.find(quote)) >= 0:
        return offset
    pieces = [fold(char) for char in text[:_MAX_SEARCHED_CHARS]]
    if (index := "".join(pieces).find(needle)) < 0:
        return None
    for offset, piece in enumerate(pieces):
        index -= len(piece)
        if index < 0:
            return offset
    return None


def cite_answer(answer: str, question: str, texts: Mapping[str, str]) -> tuple[Citation, ...]:
    """The sentences of `texts` that cover what `answer` adds to `question`, most informative first."""
    claims = _get_tokens(answer) - _get_tokens(question)
    claims = {token for token in claims if token[0].isdecimal()} or claims  # Figures are the claim, if it has any.
    topic = _get_tokens(f"{question} {answer}")
    candidates = []
    for path, text in texts.items():
        for match in _SEGMENT.finditer(text, 0, _MAX_SEARCHED_CHARS):
            tokens = _get_tokens(match[0])
            if tokens & claims and not _PAGE_MARKER.match(match[0]):
                candidates.append((path, match.start(), tokens & claims, len(tokens & topic)))
    frequency = Counter(token for _, _, tokens, _ in candidates for token in tokens)
    weights = {token: math.log(1 + len(candidates) / count) for token, count in frequency.items()}
    citations: list[Citation] = []
    threshold = 0.0
    while candidates and len(citations) < _MAX_CITATIONS:
        path, offset, tokens, _ = max(candidates, key=lambda item: (sum(weights[t] for t in item[2]), item[3]))
        score = sum(weights[token] for token in tokens)
        if score <= threshold:
            break
        threshold = threshold or score / _MAX_CITATIONS
        citations.append(cite_offset(path, texts[path], offset))
        weights |= dict.fromkeys(tokens, 0.0)
    return tuple(citations)


def find_unsupported_figure(answer: str, evidence: str) -> str | None:
    """The first figure of `answer` that is not in `evidence`, even rounded or spelled another way."""
    known = {value for figure in set(find_figures(evidence)) for value in get_readings(figure)}
    known |= {float(digits) for digits in re.findall(r"\d{1,30}", evidence)}
    for figure in find_figures(_LIST_NUMBER.sub("", answer)):
        _, *fractions = re.split(r"[.,]", figure)
        slack = _ROUNDING_SLACK * 10 ** -(len(fractions[-1]) if fractions else 0)
        values = get_readings(figure)
        if values and not any(abs(value - other) <= slack for value in values for other in known):
            return figure
    return None


def _get_tokens(text: str) -> set[str]:
    figures = {f"{value:f}" for figure in find_figures(text) for value in get_readings(figure)}
    return figures | {term for term in extract_terms(text) if not term.isdecimal()}
