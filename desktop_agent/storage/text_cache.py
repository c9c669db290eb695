"""A disk cache of extracted text, OCR results and parsed tables. Deleting an entry only costs time."""

import contextlib
import hashlib
import itertools
import marshal
import os
import secrets
import time
from pathlib import Path
from typing import Any

from desktop_agent.config import get_data_directory

VERSION = 12, marshal.version  # increment the first element when a reader's output changes
_MAX_BYTES = 200_000_000
_LARGE_FILE_BYTES = _MAX_BYTES // 50
_INDEX_SIZE_FACTOR = 10
_MAX_AGE_SECONDS = 30 * 24 * 3600
_WRITES_PER_TRIM = 500
_write_counter = itertools.count()


def load_file_entry(file: Path, reader_key: object) -> Any:
    """The cached result of the reader for the current version of `file`, or None."""
    return load_entry(_get_file_key(file, file.stat(), reader_key))


def save_file_entry(file: Path, file_stat: os.stat_result, reader_key: object, value: Any) -> None:
    """`file_stat` must predate the read, so that a concurrent edit invalidates the entry."""
    save_entry(_get_file_key(file, file_stat, reader_key), value)
    if file_stat.st_size > _LARGE_FILE_BYTES:
        trim_cache()


def load_entry(key: object) -> Any:
    try:
        return marshal.loads(_get_entry_path(key).read_bytes())
    except OSError, ValueError, EOFError, TypeError:
        return None


def save_entry(key: object, value: Any) -> None:
    entry = _get_entry_path(key)
    with contextlib.suppress(OSError):
        entry.parent.mkdir(exist_ok=True)
        temporary_file = entry.with_suffix(f".{secrets.token_hex(4)}")
        temporary_file.write_bytes(marshal.dumps(value))
        temporary_file.replace(entry)
    if next(_write_counter) % _WRITES_PER_TRIM == 0:
        trim_cache()


def get_index_directory() -> Path:
    """The directory of the search indexes, which are trimmed and cleared with this cache."""
    return get_data_directory() / "index"


def trim_cache(max_bytes: int = _MAX_BYTES) -> None:
    """Delete entries over 30 days old, and the oldest beyond `max_bytes`. 0 clears the cache and the indexes."""
    _trim_directory(get_data_directory() / "text", max_bytes)
    _trim_directory(get_index_directory(), max_bytes * _INDEX_SIZE_FACTOR)


def _trim_directory(directory: Path, max_bytes: int) -> None:
    with contextlib.suppress(OSError), os.scandir(directory) as scan:
        for entry in sorted(scan, key=lambda entry: -entry.stat().st_mtime):
            max_bytes -= entry.stat().st_size + 1
            if max_bytes < 0 or entry.stat().st_mtime < time.time() - _MAX_AGE_SECONDS:
                with contextlib.suppress(OSError):  # on Windows, a file that is open cannot be deleted
                    os.unlink(entry)


def _get_file_key(file: Path, file_stat: os.stat_result, reader_key: object) -> object:
    return reader_key, str(file), file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns


def _get_entry_path(key: object) -> Path:
    return get_data_directory() / "text" / hashlib.sha256(repr((VERSION, key)).encode()).hexdigest()
