"""Unique names and natural sort order."""

import itertools
import re
from collections.abc import Callable

_DIGITS = re.compile(r"\d+")
_NUMBER_WIDTH = 20


def make_unique_name(stem: str, is_taken: Callable[[str], object], *, suffix: str = "", counter: str = " ({})") -> str:
    """The first of `stem.txt`, `stem (2).txt`, … for which `is_taken` is false. `counter` formats the number."""
    numbered = (f"{stem}{counter.format(number)}{suffix}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem + suffix], numbered) if not is_taken(name))


def natural_sort_key(name: str) -> str:
    """A case-insensitive sort key that puts `scan 2` before `scan 10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(_NUMBER_WIDTH), name.casefold())
