"""The schemas of a routine's input tables, and their differences."""

import re
import threading
from pathlib import Path

from desktop_agent.core.media_types import get_media_type
from desktop_agent.documents.tables.table import Table
from desktop_agent.routines.routine import Columns, Recipe
from desktop_agent.workspace import contents

_MIN_EXHAUSTIVE_SUFFIXES = 3  # code that names this many suffixes is meant to handle every file


def read_schema(path: str, file: Path, stopping: threading.Event) -> Columns:
    table = _read_table(path, file, stopping)
    found: Columns = {}
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.rows if row[index] not in (None, "")]
        if not cells:
            found[name] = "nothing"
        elif all(isinstance(cell, int | float) for cell in cells):
            found[name] = "numbers"
        else:
            found[name] = "dates" if all(re.match(r"\d{4}-\d\d-\d\d", str(cell)) for cell in cells) else "text"
    return found


def has_other_sheets(path: str, file: Path) -> bool:
    return any("sheet=" in note for note in _read_table(path, file, threading.Event()).notes)


def describe_difference(old: Columns, new: Columns) -> str:
    """Completes a sentence that starts with the file's name. Empty if the schemas are compatible."""
    before, now = ([name.casefold() for name in columns] for columns in (old, new))
    if removed := [name for name in old if name.casefold() not in now]:
        return f"no longer has the column “{removed[0]}”. Its columns are: {', '.join(new)[:300] or 'none'}."
    if added := [name for name in new if name.casefold() not in before]:
        return f"has a new column, “{added[0]}”."
    if before != now:
        return "has its columns in another order."
    for old_type, (name, new_type) in zip(old.values(), new.items(), strict=True):
        if old_type in ("numbers", "dates") and new_type not in (old_type, "nothing"):
            return f"has something other than {old_type} in its column “{name}”."
    return ""


def has_unknown_suffix(recipe: Recipe, path: str) -> bool:
    """Whether code that selects by suffix would skip `path` only because that suffix was absent when it was saved."""
    suffix = contents.get_suffix(path)
    known = recipe.known_endings.get(path.rpartition("/")[0])
    if known is None or suffix in (*known, *recipe.chosen_endings):
        return False
    media = {_get_media_type(chosen_suffix) for chosen_suffix in recipe.chosen_endings} & {"image", "audio", "video"}
    return len(recipe.chosen_endings) >= _MIN_EXHAUSTIVE_SUFFIXES or _get_media_type(suffix) in media


def _read_table(path: str, file: Path, stopping: threading.Event) -> Table:
    return Table(**contents.read_file_table(path, file, None, None, stopping))


def _get_media_type(suffix: str) -> str:
    return get_media_type(f"file{suffix}")
