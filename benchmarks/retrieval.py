"""Search by meaning: ranking quality, and the time to search an indexed workspace against a baseline.

Usage: uv run python -m benchmarks.retrieval [DOCUMENT_COUNT]
The embedding model is downloaded to the Hugging Face cache.
"""

import os
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from huggingface_hub import snapshot_download

from benchmarks.retrieval_cases import CASES
from desktop_agent.retrieval import embeddings, search_model
from desktop_agent.retrieval.search import search_passages
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy

QUERIES = [query for _, *queries in CASES for query in queries]
DOCUMENTS_PER_DIRECTORY = 100
DISTINCT_TEXT_COUNT = 400


def create_workspace(root: Path, texts: list[str]) -> Workspace:
    for index, text in enumerate(texts):
        file = root / str(index // DOCUMENTS_PER_DIRECTORY) / f"{index}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return Workspace(Draft(PathPolicy(root), BlobStore(root.parent)))


def install_model() -> None:
    snapshot = snapshot_download(
        search_model.MODEL_REPOSITORY,
        revision=search_model.MODEL_REVISION,
        allow_patterns=list(search_model.MODEL_FILE_SIZES),
    )
    search_model.get_model_directory().parent.mkdir()
    search_model.get_model_directory().symlink_to(snapshot)


def measure_quality(workspace: Workspace, label: str) -> None:
    counts = dict.fromkeys((1, 3, 8), 0)
    for expected, *queries in CASES:
        for query in queries:
            texts = [passage.text for passage in search_passages(workspace, query).passages]
            for rank in counts:
                counts[rank] += expected in texts[:rank]
    print(f"{label}: " + ", ".join(f"top {rank}: {count} of {len(QUERIES)}" for rank, count in counts.items()))


def measure_speed(root: Path, document_count: int) -> None:
    """Texts repeat so that indexing is quick. Each document still has its own passage and vector row to rank."""
    generator = random.Random(0)
    distinct_texts = [f"{generator.choice(CASES)[0]} Reference {index}." for index in range(DISTINCT_TEXT_COUNT)]
    texts = generator.choices(distinct_texts, k=document_count)
    workspace = create_workspace(root, texts)
    start = time.perf_counter()
    assert not search_passages(workspace, "index", embedding_timeout=600).pending_count
    print(f"indexing {document_count:,} documents: {time.perf_counter() - start:.1f} s")
    search_seconds = []
    baseline_seconds = []
    with closing(sqlite3.connect(root.parent / "baseline.sqlite")) as connection:
        with connection:
            connection.execute("CREATE VIRTUAL TABLE passages USING fts5(text)")
            connection.executemany("INSERT INTO passages VALUES (?)", zip(texts))
        for query in QUERIES:
            start = time.perf_counter()
            expression = " OR ".join(f'"{word}"' for word in query.split())
            connection.execute("SELECT text FROM passages(?) ORDER BY rank LIMIT 10", (expression,)).fetchall()
            embeddings.embed_texts([query])
            middle = time.perf_counter()
            search_passages(workspace, query)
            search_seconds.append(time.perf_counter() - middle)
            baseline_seconds.append(middle - start)
    search = statistics.median(search_seconds)
    baseline = statistics.median(baseline_seconds)
    print(f"search {search * 1000:.0f} ms; FTS5 and embedding {baseline * 1000:.0f} ms; ratio {search / baseline:.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        os.environ["DESKTOP_AGENT_HOME"] = str(directory / "data")
        workspace = create_workspace(directory / "cases", [text for text, *_ in CASES])
        measure_quality(workspace, "keywords only")
        install_model()
        measure_quality(workspace, "hybrid")
        measure_speed(directory / "large", int(sys.argv[1]) if sys.argv[1:] else 10_000)


if __name__ == "__main__":
    main()
