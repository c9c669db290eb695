"""Downloads a model's files from Hugging Face. The functions block.

`hf_hub_download` deletes a partial file when it is interrupted, so only the listing and the URLs come from the library.
"""

import os
import re
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.config import get_data_directory
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import OnProgress, Progress
from desktop_agent.models.ollama.transfers import download_file, require_free_space

if TYPE_CHECKING:
    from huggingface_hub import RepoFile

SAFETENSORS_MODEL_FILE = re.compile(r"[\w.-]+\.(safetensors|json)|tokenizer\.model")
_REPOSITORY_URL = re.compile(r"(?:https?://)?(?:huggingface\.co|hf\.co)/(\w[\w.-]*/\w[\w.-]*)(?:/tree/main)?/?")
_SINGLE_FILE_GGUF = re.compile(r"(?!.*(mmproj|-of-|imatrix))[\w.-]+\.gguf")
_PREFERRED_QUANTIZATIONS = ("q4_k_m", "q4_0", "q4", "q5", "q6", "q8")
_INACCESSIBLE_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def parse_repository(source: str) -> str | None:
    match = _REPOSITORY_URL.fullmatch(source)
    return match[1] if match else None


def download_model(repository: str, on_progress: OnProgress, *, allow_safetensors: bool) -> Path:
    """Return the directory that holds the files."""
    from huggingface_hub import hf_hub_url

    source, files = _choose_files(repository, allow_safetensors=allow_safetensors)
    directory = get_data_directory() / "downloads" / source.replace("/", "--")
    directory.mkdir(parents=True, exist_ok=True)
    total_size = sum(file.size for file in files)
    downloaded_size = sum(path.stat().st_size for path in directory.iterdir())
    require_free_space(directory, total_size * 2 - downloaded_size, f"Adding {repository}")  # Ollama makes a copy
    completed_size = 0

    def report(done: int, _size: int) -> None:
        on_progress(Progress(f"Downloading {source}", completed_size + done, total_size))

    for file in files:
        url = hf_hub_url(source, file.path, endpoint=_get_endpoint())
        download_file(url, directory / file.path, report, sha256=file.lfs.sha256 if file.lfs else None, size=file.size)
        completed_size += file.size
    return directory


def _choose_files(repository: str, *, allow_safetensors: bool) -> tuple[str, list[RepoFile]]:
    """A GGUF file from `repository` or from its owner's `-GGUF` repository, else the safetensors files."""
    files = _list_files(repository)
    if files is None:
        raise SetupError(f"Hugging Face has no open model called {repository}. Check the name.")
    if gguf := _choose_gguf(files):
        return repository, [gguf]
    if gguf := _choose_gguf(_list_files(f"{repository}-GGUF") or []):
        return f"{repository}-GGUF", [gguf]
    if not any(file.path.endswith(".safetensors") for file in files):
        raise SetupError(f"{repository} has no GGUF or safetensors weights. Choose another model.")
    if not allow_safetensors:
        raise SetupError(
            f"{repository} has only safetensors weights, which this version of Ollama cannot convert. "
            "Choose a repository with GGUF files."
        )
    return repository, [file for file in files if SAFETENSORS_MODEL_FILE.fullmatch(file.path)]


def _choose_gguf(files: list[RepoFile]) -> RepoFile | None:
    def get_rank(file: RepoFile) -> tuple[list[bool], int]:
        return [quantization not in file.path.lower() for quantization in _PREFERRED_QUANTIZATIONS], file.size

    return min((file for file in files if _SINGLE_FILE_GGUF.fullmatch(file.path)), key=get_rank, default=None)


def _list_files(repository: str) -> list[RepoFile] | None:
    """None if `repository` does not exist or needs a login."""
    from huggingface_hub import HfApi, RepoFile, constants
    from huggingface_hub.errors import HfHubHTTPError

    # Telemetry sends a request of its own, and names the user's other programs in the User-Agent header.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        entries = list(HfApi(_get_endpoint(), token=False).list_repo_tree(repository))
    except Exception as error:  # the library passes on the errors of its own HTTP client
        if isinstance(error, HfHubHTTPError) and error.response.status_code in _INACCESSIBLE_STATUSES:
            return None
        cause = str(error).partition("\n")[0]
        raise SetupError(f"Hugging Face cannot be reached ({cause}). Go online, then try again.") from error
    return [entry for entry in entries if isinstance(entry, RepoFile)]


def _get_endpoint() -> str | None:
    """The library reads the variable only once, when it is imported."""
    return os.environ.get("HF_ENDPOINT") or None
