"""Similarity between a document and the examples of each label, as a signal that is independent of the model."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from desktop_agent.documents.passages import extract_terms

_COMPARED_CHARS = 1500
_MIN_SIMILARITY = 0.15
_MIN_RATIO = 2


class LabelExamples:
    """Cosine similarity over terms, where a term that several labels share counts for little."""

    def __init__(self, texts: Mapping[str, Sequence[str]] | None = None) -> None:
        self._examples = {label: [_get_words(text) for text in group] for label, group in (texts or {}).items()}
        self._label_counts = Counter(term for group in self._examples.values() for term in set[str]().union(*group))

    def get_similarities(self, text: str) -> dict[str, float]:
        """If each label has only its name as an example, the similarity is whether `text` has that name."""
        words = _get_words(text)
        if all(len(group) == 1 for group in self._examples.values()):
            return {label: float(bool(name) and name <= words) for label, (name,) in self._examples.items()}
        return {
            label: max((self._compute_cosine(words, example) for example in group), default=0)
            for label, group in self._examples.items()
        }

    def get_clear_winner(self, similarities: Mapping[str, float]) -> str | None:
        ranked = sorted(similarities, key=similarities.__getitem__, reverse=True)
        if len(ranked) <= 1:
            return None
        threshold = max(_MIN_SIMILARITY, similarities[ranked[1]] * _MIN_RATIO)
        return ranked[0] if similarities[ranked[0]] >= threshold else None

    def _compute_cosine(self, first: set[str], second: set[str]) -> float:
        norm = math.sqrt(self._sum_weights(first) * self._sum_weights(second))
        return self._sum_weights(first & second) / norm if norm else 0

    def _sum_weights(self, words: set[str]) -> float:
        return sum(1 / max(1, self._label_counts[word]) ** 3 for word in words)


def _get_words(text: str) -> set[str]:
    return {term for term in extract_terms(text[:_COMPARED_CHARS]) if not term.isdecimal()}
