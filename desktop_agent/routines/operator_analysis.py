"""Whether an operator call is a lasting plan, or holds a value that was only right on the day of the task."""

import re
from collections.abc import Collection, Iterator
from posixpath import basename

from desktop_agent.core.messages import Json
from desktop_agent.routines.routine import Step

_PATH_PARAMETERS = ("path", "other_path", "old_path", "new_path", "template", "paths", "sources")


def find_stale_value(step: Step, request: str, fixed_text: str, inputs: Collection[str]) -> str:
    """Return why `step` cannot be replayed, or an empty string. `fixed_text` is `request` without its parameters."""
    selection = step.args.get("files") or {}
    for path in _list_paths(step.args, selection):
        if path in inputs and basename(path).casefold() not in request.casefold():
            return f"The model picked out “{path}” by looking at your files, so it has to look afresh each time."
    for day in filter(None, (selection.get("dated_from"), selection.get("dated_to"))):
        if not re.search(rf"(?<!\d){re.escape(day[:4])}(?!\d)", fixed_text):
            return f"The model worked out the date {day} itself, so it has to do that each time."
    return ""


def _list_paths(args: Json, selection: Json) -> Iterator[str]:
    for value in (*map(args.get, _PATH_PARAMETERS), selection.get("patterns")):
        yield from [value] if isinstance(value, str) else value or ()
