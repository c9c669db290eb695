"""Passing undecodable file names through the interpreter, whose strings cannot hold lone surrogates.

Inside a script, each surrogate that stands for a byte is replaced by a private-use character.
"""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

_OFFSET = 0x10FE80 - 0xDC80
_SURROGATE = re.compile("[\udc80-\udcff]")
_ESCAPED_SURROGATE = re.compile("[\U0010fe80-\U0010feff]")


def escape_surrogates(value: Any) -> Any:
    return _shift_characters(value, _SURROGATE, _OFFSET)


def restore_surrogates(value: Any) -> Any:
    return _shift_characters(value, _ESCAPED_SURROGATE, -_OFFSET)


def _shift_characters(value: Any, pattern: re.Pattern[str], offset: int) -> Any:
    """Only a string, a path or a list of them can hold file names; any other `value` is returned as it is."""
    if isinstance(value, list) and value and isinstance(value[0], str | PurePosixPath):
        return [_shift_characters(item, pattern, offset) for item in value]
    if isinstance(value, PurePosixPath):
        return PurePosixPath(_shift_characters(str(value), pattern, offset))
    if isinstance(value, str) and not value.isascii() and pattern.search(value):
        return pattern.sub(lambda match: chr(ord(match[0]) + offset), value)
    return value


def call_with_file_names(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a host function with a script's arguments, and convert its result for the script."""
    restored_kwargs = {name: restore_surrogates(value) for name, value in kwargs.items()}
    return escape_surrogates(function(*map(restore_surrogates, args), **restored_kwargs))
