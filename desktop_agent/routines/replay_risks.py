"""Detecting saved steps that may depend on a decision of the model that their code does not contain.

Such steps are saved, but are replayed only if the user enables that.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from desktop_agent.routines.literal_analysis import finds_files, reads_contents
from desktop_agent.routines.routine import Step
from desktop_agent.routines.schemas import has_other_sheets


def find_replay_risk(steps: Sequence[Step], request: str, tables: Mapping[str, Path], *, saw_contents: bool) -> str:
    """Return the reason not to replay, or an empty string. `request` has its parameters removed. Blocks."""
    if saw_contents and not all(map(reads_contents, steps)):
        return (
            "The model saw what is in your files, and its steps do not look there. "
            "Repeat them only if that makes no difference."
        )
    code = "\n".join(step.text for step in steps)
    if unused := [figure for figure in re.findall(r"\d+(?![\d.,]* ?%)", request) if figure not in code]:
        return f"The steps make no use of the {unused[0][:20]} in the request. Repeat them only if they need not."
    if any(step.reads_unseen and reads_contents(step) and finds_files(step) for step in steps):
        return "The steps find and read files where the app cannot check that their columns stay the same."
    if several := [path for path, file in tables.items() if has_other_sheets(path, file)]:
        return f"{several[0]} has several sheets, and only the first is checked for changes of its columns."
    return ""
