"""Hybrid ranking: cosine similarity plus a weighted BM25 score."""

from array import array
from collections.abc import Collection, Mapping

import numpy as np

from desktop_agent.retrieval.embeddings import DIMENSIONS, UNRELATED_SIMILARITY
from desktop_agent.retrieval.index import PassageIndex

_KEYWORD_WEIGHT = 0.4
_MAX_KEYWORD_SCORE = 1.5
_MIN_SIMILARITY = 0.05  # after rescaling


class VectorTable:
    """The vectors of the passages of `document_ids`, in memory."""

    def __init__(self, index: PassageIndex, document_ids: Collection[int]) -> None:
        passage_ids = array("q")
        content = bytearray()
        for passage_id, document_id, vector in index.iterate_vectors():
            if document_id in document_ids:
                passage_ids.append(passage_id)
                content += vector
        self._passage_ids = np.array(passage_ids)
        self._vectors = np.frombuffer(content, dtype=np.float16).reshape(-1, DIMENSIONS).astype(np.float32)

    def score_passages(
        self, query_vector: np.ndarray, keyword_scores: Mapping[int, float], limit: int
    ) -> dict[int, float]:
        """The scores of the `limit` nearest passages and of those in `keyword_scores`, by passage id."""
        cosines = np.einsum("ij,j->i", self._vectors, query_vector)  # unlike BLAS, this starts no threads
        similarities = (cosines - UNRELATED_SIMILARITY) / (1 - UNRELATED_SIMILARITY)
        nearest = np.argpartition(-similarities, min(limit, len(similarities)) - 1)[:limit]
        candidates = np.isin(self._passage_ids, list(keyword_scores))
        candidates[nearest] |= similarities[nearest] > _MIN_SIMILARITY
        scores = dict(zip(self._passage_ids[candidates].tolist(), similarities[candidates].tolist(), strict=True))
        for passage_id, score in keyword_scores.items():
            scores[passage_id] = max(scores.get(passage_id, 0), 0) + _KEYWORD_WEIGHT * min(score, _MAX_KEYWORD_SCORE)
        return scores
