"""Rules on the step that ends a task."""

from collections.abc import Iterator

from desktop_agent.agent.validation.step import Rule, StepResult, Violation
from desktop_agent.core.changes import get_visible_changes
from desktop_agent.core.errors import ToolError
from desktop_agent.operators.citations import find_unsupported_figure
from desktop_agent.operators.name_matching import find_file_names
from desktop_agent.operators.values import find_figures


def list_missing_outputs(step: StepResult) -> list[str]:
    """The file names of the request that still do not exist. With several new files, a name is only their pattern."""
    arrivals = [change.path.casefold() for change in get_visible_changes(step.draft_changes) if change.arrives]
    names = step.request.absent_names
    if not step.draft_changes or len(arrivals) > len(names):
        return []
    return [name for name in names if not any(path.endswith(name.casefold()) for path in arrivals)]


def check_missing_outputs(step: StepResult) -> Iterator[Violation]:
    missing = list_missing_outputs(step)
    if missing and len(missing) == len(step.request.absent_names):
        message = f"The request names {missing[-1]}, which still does not exist."
        yield Violation("missing_output", message, f"{missing[-1]} was not made.")


def check_claimed_files(step: StepResult) -> Iterator[Violation]:
    if step.draft_changes or not step.is_answer:
        return
    outputs = "\n".join(message.content for message in step.history if message.role == "tool")
    for name in find_file_names(step.reply.text):
        if name not in outputs and name not in step.request.absent_names and not _exists(step, name):
            message = f"{name} does not exist. If you were asked to make it, do so now. If not, answer again."
            yield Violation("claimed_file", message, f"{name} does not exist, and no file was changed.")


def check_unsupported_figures(step: StepResult) -> Iterator[Violation]:
    """Figures from general knowledge, and figures that may have been read off a picture, are not checked."""
    if step.draft_changes or not step.is_answer or any(message.images for message in step.history):
        return
    request = step.request
    start = max(index for index, message in enumerate(step.history) if message.role == "user")
    used_tools = any(message.role == "tool" for message in step.history[start:])
    if not (used_tools or request.named_files or request.named_folders or len(find_figures(request.text)) > 1):
        return
    trusted = [
        message for index, message in enumerate(step.history) if index < start or message.role in ("user", "tool")
    ]
    evidence = "\n".join(f"{message.content}\n{message.context}" for message in trusted[-100:])
    if figure := find_unsupported_figure(step.reply.text, evidence):
        message = f"{figure} comes from no file and no output. Work it out with code, and print it."
        yield Violation("unsupported_figure", message, f"The figure {figure} could not be confirmed.")


def _exists(step: StepResult, name: str) -> bool:
    if any(path.casefold().endswith(name.casefold()) for path in step.request.files):
        return True
    try:
        return step.workspace.exists(name)
    except ToolError:
        return True


OUTCOME_RULES: tuple[Rule, ...] = (check_missing_outputs, check_claimed_files, check_unsupported_figures)
