"""The embedding model's files: their location and their download."""

import asyncio
import io
import threading
from collections.abc import Callable
from pathlib import Path

from desktop_agent.config import get_data_directory
from desktop_agent.config.network import require_online
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import OnProgress, Progress

MODEL_REPOSITORY = "ibm-granite/granite-embedding-97m-multilingual-r2"
MODEL_REVISION = "d0638e6c9b1f30388df3fd3187951b547c422883"
MODEL_FILE_SIZES = {"config.json": 1216, "tokenizer.json": 25_301_672, "model.safetensors": 194_889_568}
DOWNLOAD_BYTES = sum(MODEL_FILE_SIZES.values())
_PROGRESS_TEXT = "Downloading the model for search by meaning"


def get_model_directory() -> Path:
    return get_data_directory() / "embeddings" / MODEL_REPOSITORY.rpartition("/")[2]


def is_model_installed() -> bool:
    directory = get_model_directory()
    return all(
        (directory / name).is_file() and (directory / name).stat().st_size == size
        for name, size in MODEL_FILE_SIZES.items()
    )


async def download_embedding_model(on_progress: OnProgress) -> None:
    """Call this only with the user's consent. `on_progress` is called on the event loop's thread."""
    if is_model_installed():
        return
    require_online("Downloading the model for search by meaning")
    loop = asyncio.get_running_loop()
    finished = threading.Event()

    def report_bytes(byte_count: int) -> None:
        if finished.is_set():
            raise asyncio.CancelledError
        loop.call_soon_threadsafe(on_progress, Progress(_PROGRESS_TEXT, byte_count, DOWNLOAD_BYTES))

    try:
        await asyncio.to_thread(_download_files, report_bytes)
    except Exception as error:  # huggingface_hub passes on the exceptions of its HTTP and storage clients
        raise SetupError(
            f"The model for search by meaning could not be downloaded ({error}). "
            "Check the internet connection and the free disk space, then try again."
        ) from error
    finally:
        finished.set()


def _download_files(report_bytes: Callable[[int], None]) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    completed_bytes = 0

    class ProgressReporter(tqdm):
        def __init__(self, **options: object) -> None:
            super().__init__(**options | {"file": io.StringIO(), "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report_bytes(min(completed_bytes + int(self.n), DOWNLOAD_BYTES))

    for name, size in MODEL_FILE_SIZES.items():
        file = get_model_directory() / name
        if not file.is_file() or file.stat().st_size != size:
            hf_hub_download(
                MODEL_REPOSITORY,
                name,
                revision=MODEL_REVISION,
                local_dir=file.parent,
                force_download=file.exists(),
                token=False,
                tqdm_class=ProgressReporter,
            )
        completed_bytes += size
        report_bytes(completed_bytes)
