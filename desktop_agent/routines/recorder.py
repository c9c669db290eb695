"""Building a routine from a finished task."""

import contextlib
import os
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from posixpath import basename, dirname

from desktop_agent.agent.tool_selection import LOAD_TOOLS
from desktop_agent.api.data import Data
from desktop_agent.core import events
from desktop_agent.core.changes import Receipt
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.messages import CORRECTION, Message
from desktop_agent.operators.name_matching import find_file_names
from desktop_agent.routines.literal_analysis import LiteralAnalyzer
from desktop_agent.routines.operator_analysis import find_stale_value
from desktop_agent.routines.parameters import Blank, ParameterBinder, find_date_parameters
from desktop_agent.routines.plan import OPERATORS, ORGANIZE_FILES
from desktop_agent.routines.replay_risks import find_replay_risk
from desktop_agent.routines.routine import Columns, Recipe, Routine, Step
from desktop_agent.routines.schemas import read_schema
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.path_policy import PathPolicy

READ_TOOLS = ("list_files", "read_file", "search_files", "picture_date")
WRITE_TOOLS: tuple[str, ...] = ("write_file", "append_file", "edit_file", "move_file", "copy_file", "delete_file")
WRITE_TOOLS += ("resize_picture", "convert_picture", *OPERATORS)
EXECUTION_TOOLS = ("execute_command", "execute_code")
_MAX_SCHEMAS = 20
_MAX_NAME_CHARS = 60


@dataclass(frozen=True)
class _FinishedTask:
    title: str  # the user's words alone
    request: str  # as the model received it, with the names of attachments
    steps: list[tuple[Step, bool, str]]  # the step, its success, and the text that the model had seen before it
    was_corrected: bool
    answer: events.FinalAnswerEvent
    receipt: Receipt | None

    @property
    def has_changes(self) -> bool:
        return bool(self.receipt and self.receipt.changes)

    @property
    def actions(self) -> list[Step]:
        """The successful steps, other than those that only inspect files."""
        return [step for step, succeeded, _ in self.steps if succeeded and step.tool not in (*READ_TOOLS, LOAD_TOOLS)]

    def uses_only(self, tools: Collection[str]) -> bool:
        return bool(self.actions) and all(step.tool in tools for step in self.actions)

    @property
    def code(self) -> str:
        return "\n".join(step.text for step, succeeded, _ in self.steps if succeeded)


def build_routine(data: Data, session: str, receipt_id: int | None) -> Routine:
    """Build a routine from the task with the receipt id `receipt_id`, or from the last task. Blocks."""
    if (saved := data.sessions.get(session)) is None:
        raise SetupError("That chat has no finished task yet. Do the task once, then save it.")
    task = _find_task(data, session, receipt_id)
    receipt = task.receipt
    name = " ".join(task.title.split())
    path_policy = PathPolicy(Path(saved.workspace), receipt.folders if receipt else saved.folders)
    inputs = _find_inputs(task, path_policy, data)
    day = date.fromtimestamp(receipt.time if receipt else saved.updated)
    names = [Blank(path) for path in inputs if basename(path).casefold() in task.request.casefold()]
    blanks = (*names, *find_date_parameters(task.request, day, task.code))
    routine = Routine(
        name[:_MAX_NAME_CHARS].strip(), task.request, saved.workspace, folders=(*path_policy.mounts.values(),)
    )
    binder = ParameterBinder(blanks, day)
    if isinstance(recipe := _find_replay_blocker(task) or _build_recipe(task, path_policy, inputs, binder), Recipe):
        tables = {path: inputs[path] for path in recipe.tables}
        saw_contents = bool(names or task.answer.sources)
        reason = (
            ""
            if task.uses_only([ORGANIZE_FILES])
            else find_replay_risk(
                recipe.steps, binder.remove_parameters(task.request), tables, saw_contents=saw_contents
            )
        )
        if not task.has_changes and not recipe.steps[-1].description:
            reason = "The model put the answer into words. The saved steps give only the result that it started from."
        return replace(routine, blanks=blanks, recipe=recipe, use_model=bool(reason), why_model=reason)
    return replace(routine, blanks=(*names, *find_date_parameters(task.request, day)), why_model=recipe)


def _build_recipe(
    task: _FinishedTask, path_policy: PathPolicy, inputs: dict[str, Path], binder: ParameterBinder
) -> Recipe | str:
    """Return the recipe, or the reason that the steps cannot be replayed."""
    steps = [
        (step, seen_text)
        for step, succeeded, seen_text in task.steps
        if succeeded and step.tool not in (*READ_TOOLS, LOAD_TOOLS)
    ]
    fixed_text = binder.remove_parameters(task.request)
    stale_values = (
        find_stale_value(step, task.request, fixed_text, inputs) for step, _ in steps if step.tool in OPERATORS
    )
    if reason := next(filter(None, stale_values), ""):
        return reason
    if task.uses_only([ORGANIZE_FILES]):  # It handles files of any type and any columns.
        return Recipe(task.request, tuple(task.actions))
    code = task.code
    tables = dict(_read_schemas(inputs))
    known = {directory: _list_suffixes(path_policy, directory, inputs) for directory in set(map(dirname, inputs))}
    suffixes = {suffix for found in known.values() for suffix in found}
    suffixes |= {found.lower() for found in re.findall(r"\.[^\W\d]\w{1,3}(?=['\"\s]|$)", code)}
    stable_names = [*(column for columns in tables.values() for column in columns), *known]
    analyzer = LiteralAnalyzer(task.request, binder, stable_names, suffixes)
    if reason := next(filter(None, (analyzer.find_stale_literal(step, seen_text) for step, seen_text in steps)), ""):
        return reason
    chosen_suffixes = sorted(suffix for suffix in suffixes if suffix and _is_chosen(suffix, code, task.request))
    return Recipe(
        task.request, tuple(step for step, _ in steps), tables, tuple(chosen_suffixes), known if chosen_suffixes else {}
    )


def _find_task(data: Data, session: str, receipt_id: int | None) -> _FinishedTask:
    groups: list[list[events.Entry]] = []
    for entry in data.sessions.get_transcript(session):
        if isinstance(entry, events.UserEvent) or not groups:
            groups.append([])
        groups[-1].append(entry)
    for entries in reversed(groups):
        receipt = next((entry.receipt for entry in entries if isinstance(entry, events.ChangesEvent)), None)
        if receipt_id is None or (receipt and receipt.id == receipt_id):
            break
    else:
        raise SetupError("That task is not in this chat. Do it once more, then save it.")
    answer = next((entry for entry in entries if isinstance(entry, events.FinalAnswerEvent)), None)
    if not isinstance(first := entries[0], events.UserEvent) or not (
        (answer and not answer.choices) or (receipt and receipt.landed)
    ):
        raise SetupError("That task did not finish. Save one that worked.")
    calls, refused_count = _list_steps(entries)
    succeeded = [entry.ok for entry in entries if isinstance(entry, events.ToolResultEvent)]
    earlier_messages, task_messages = _split_messages(data.sessions.get_messages(session), first.content, len(calls))
    seen_text = (
        "\n".join(f"{message.content}\n{message.context}" for message in earlier_messages) + task_messages[0].context
    )
    seen_by_step = []
    for message in task_messages[1:]:
        seen_by_step += [seen_text] * len(message.calls)
        if message.role == "tool":
            seen_text += f"\n{message.content}"
    # A draft that was applied after its task had stopped may be incomplete.
    corrected = not answer or any(message.intent == CORRECTION for message in task_messages)
    steps = list(zip(calls, succeeded, seen_by_step, strict=False))[refused_count:]
    return _FinishedTask(
        first.content, task_messages[0].content, steps, corrected, answer or events.FinalAnswerEvent(""), receipt
    )


def _list_steps(entries: Sequence[events.Entry]) -> tuple[list[Step], int]:
    """Return the calls, and how many of the first ones belong to drafts that the user refused."""
    steps = []
    refused_count = 0
    description = ""
    for entry in entries:
        match entry:
            case events.PlanEvent():
                description = entry.content
            case events.ToolCallEvent():
                steps.append(Step(entry.tool, entry.args, description if entry.tool in OPERATORS else ""))
                description = ""
            case events.RefusalEvent():
                refused_count = len(steps)
    return steps, refused_count


def _split_messages(
    messages: Sequence[Message], request: str, calls: int
) -> tuple[Sequence[Message], Sequence[Message]]:
    """Return the messages before the task, and those of the task."""
    starts = [index for index, message in enumerate(messages) if message.role == "user"]
    for start, end in reversed(list(zip(starts, [*starts[1:], len(messages)], strict=False))):
        task_messages = messages[start:end]
        if (
            task_messages[0].content.startswith(request)
            and sum(len(message.calls) for message in task_messages) == calls
        ):
            return messages[:start], task_messages
    raise SetupError("That task did not finish. Save one that worked.")


def _find_replay_blocker(task: _FinishedTask) -> str:
    if not task.has_changes and not task.uses_only(OPERATORS):
        return "The model put the answer into words, so it has to look afresh each time."
    if task.was_corrected and not (task.answer.content and task.uses_only(OPERATORS)):
        return "You changed or refused a part of the task, so its steps are not what you wanted."
    usable = (*READ_TOOLS, *WRITE_TOOLS, *EXECUTION_TOOLS, "run_script", LOAD_TOOLS)
    if (
        (task.receipt and task.receipt.outside)
        or task.answer.links
        or any(step.tool not in usable for step, *_ in task.steps)
    ):
        return "The task used more than your files, which saved steps never do."
    if any(step.tool in EXECUTION_TOOLS and not succeeded for step, succeeded, _ in task.steps):
        return "A step went wrong on the way, and the model had to mend it."
    return ""


def _find_inputs(task: _FinishedTask, path_policy: PathPolicy, data: Data) -> dict[str, Path]:
    """Map each input path of the task to the file that now holds its original content."""
    changes = task.receipt.standing if task.receipt else []
    named = [*task.answer.sources, *find_file_names(f"{task.request}\n{task.code}")]
    found = {
        path: Path(path_policy.get_real_path(path))
        for path in named
        if not path_policy.is_private(path) and path[0] != "/"
    }
    for change in changes:
        if change.arrives:
            found.pop(change.path, None)
    for change in changes:
        if (old := change.before) and old.kind == "file":
            blob_path = data.undo_store.blobs.get_path(old.digest) if old.digest else None
            found[change.old_path] = (
                blob_path if blob_path and blob_path.exists() else Path(path_policy.get_real_path(change.path))
            )
    return {path: file for path, file in found.items() if file.is_file()}


def _read_schemas(inputs: dict[str, Path]) -> Iterator[tuple[str, Columns]]:
    for path in [path for path in inputs if get_suffix(path) in TABLES][:_MAX_SCHEMAS]:
        with contextlib.suppress(ToolError):
            yield path, read_schema(path, inputs[path], threading.Event())


def _list_suffixes(path_policy: PathPolicy, directory: str, inputs: dict[str, Path]) -> tuple[str, ...]:
    names = [path for path in inputs if dirname(path) == directory]
    with contextlib.suppress(OSError):
        names += os.listdir(path_policy.get_real_path(directory))
    return tuple(sorted({get_suffix(name) for name in names}))


def _is_chosen(suffix: str, code: str, request: str) -> bool:
    bare = re.escape(suffix[1:])
    in_code = re.search(rf"(\*\.|['\"]\.?){bare}\b(?!\.)", code, re.IGNORECASE)
    return bool(in_code) and not re.search(rf"\b{bare}s?\b", request, re.IGNORECASE)
