"""File contents, stored once each under their SHA-256."""

import contextlib
import hashlib
import io
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from desktop_agent.core.changes import Node

_MAX_TASK_SECONDS = 24 * 3600
_BLOCK_BYTES = 1 << 18


def hash_file(path: Path | str) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:
        while block := stream.read(
            _BLOCK_BYTES
        ):  # `file_digest` is slower for a small file, as it clears a buffer first
            hasher.update(block)
    return hasher.hexdigest()


class BlobStore:
    def __init__(self, directory: Path) -> None:
        self.directory = directory / "blobs"
        self.directory.mkdir(exist_ok=True)
        self.written_digests: set[str] = set()

    def get_path(self, digest: str) -> Path:
        return self.directory / digest

    def has_content(self, node: Node) -> bool:
        """Whether the content of `node` is stored completely. A power failure can leave a truncated blob."""
        file = f"{self.directory}/{node.digest}"
        if not (node.digest and os.path.exists(file)):
            return False
        return os.path.getsize(file) == node.size or hash_file(file) == node.digest

    def put_bytes(self, data: bytes) -> str:
        return self._store_stream(io.BytesIO(data))

    def put_file(self, path: Path | str) -> str:
        with open(path, "rb", buffering=0) as stream:
            return self._store_stream(stream)

    def remove(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self.get_path(digest).unlink(missing_ok=True)

    def list_old_blobs(self) -> list[str]:
        """Return the names of the blobs that are too old for a running task to need."""
        names = []
        with os.scandir(self.directory) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):  # a temporary file that has been renamed
                    if entry.stat().st_mtime < time.time() - _MAX_TASK_SECONDS:
                        names.append(entry.name)
        return names

    def _store_stream(self, source: BinaryIO) -> str:
        # Hashing what is copied keeps the digest correct even if the source changes meanwhile.
        hasher = hashlib.sha256()
        descriptor, temporary_path = tempfile.mkstemp(dir=self.directory)
        try:
            with open(descriptor, "wb", buffering=_BLOCK_BYTES) as copy:
                while block := source.read(_BLOCK_BYTES):
                    hasher.update(block)
                    copy.write(block)
            file = f"{self.directory}/{(digest := hasher.hexdigest())}"
            # A blob that has been flushed must not be replaced by a copy that has not.
            if os.path.exists(file) and hash_file(file) == digest:
                os.utime(file)
                os.unlink(temporary_path)
            else:
                os.replace(temporary_path, file)
        except BaseException:
            os.unlink(temporary_path)
            raise
        self.written_digests.add(digest)
        return digest
