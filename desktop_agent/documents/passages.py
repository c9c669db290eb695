"""Language-independent keyword ranking of the passages of one text, without an index."""

import math
import re
from collections import Counter

_UNSPACED_RUN = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]+")
_PASSAGE = re.compile(r"\S.{0,400}(?:\s|$)|\S{1,400}")


def extract_terms(text: str) -> set[str]:
    """Word prefixes as approximate stems, and character bigrams for scripts without spaces."""
    bigrams = {run[i : i + 2] for run in _UNSPACED_RUN.findall(text) for i in range(len(run) - 1)}
    return bigrams | {word if word.isdecimal() else word[:5] for word in re.findall(r"\w{3,}", text.casefold())}


def select_passages(text: str, question: str, max_chars: int, min_score_ratio: float = 1 / 3) -> list[str]:
    """The passages with the highest IDF score for `question`, in document order, within `budget` characters.

    A passage that scores below `floor` times the best score is omitted.
    """
    query_terms = extract_terms(question)
    passages = list(dict.fromkeys(match.strip() for match in _PASSAGE.findall(text)))
    hits = [query_terms & extract_terms(passage) for passage in passages]
    frequencies = Counter(term for matched in hits for term in matched)
    scores = [sum(math.log((1 + len(passages)) / frequencies[term]) for term in matched) for matched in hits]
    selected: list[int] = []
    for index in sorted(range(len(passages)), key=lambda i: -scores[i]):
        max_chars -= len(passages[index])
        if not scores[index] or (selected and (max_chars < 0 or scores[index] < scores[selected[0]] * min_score_ratio)):
            break
        selected.append(index)
    return [passages[index] for index in sorted(selected)]
