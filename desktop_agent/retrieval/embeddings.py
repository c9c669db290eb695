"""Text embeddings from a local multilingual model."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.worker import WorkerPool
from desktop_agent.retrieval import search_model

if TYPE_CHECKING:
    from desktop_agent.retrieval.encoder import Matrix

DIMENSIONS = 384
UNRELATED_SIMILARITY = 0.74  # this model's mean cosine similarity between unrelated texts
BATCH_SIZE = 32
_MAX_TEXT_LENGTH = 4000

_pool = WorkerPool(1)  # separate from the parsers, whose memory limit the model would otherwise count against


def embed_texts(texts: Sequence[str], stopping: threading.Event | None = None) -> Matrix | None:
    """One unit vector per text, from its first 256 tokens. None if the model is not installed. This blocks."""
    if not search_model.is_model_installed():
        return None
    import numpy as np

    encode = _pool.wrap(_encode_batch, stopping)
    directory = str(search_model.get_model_directory())
    encodable = [text[:_MAX_TEXT_LENGTH].encode(errors="replace").decode() for text in texts]
    try:
        batches = [
            encode(directory, encodable[start : start + BATCH_SIZE]) for start in range(0, len(texts), BATCH_SIZE)
        ]
    except ToolError as error:
        if stopping and stopping.is_set():
            raise
        raise ToolError(
            f"The search model in {directory} failed. Delete that directory and download it again."
        ) from error
    return np.frombuffer(b"".join(batches), dtype=np.float32).reshape(-1, DIMENSIONS)


def _encode_batch(model_directory: str, texts: list[str]) -> bytes:
    from desktop_agent.retrieval.encoder import encode_texts

    return encode_texts(model_directory, texts)
