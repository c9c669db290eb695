"""Rules on the changes that a step makes to the draft."""

import ast
import re
from collections.abc import Iterator
from posixpath import basename, splitext

from desktop_agent.agent.validation.step import Rule, StepResult, Violation
from desktop_agent.core.changes import get_visible_changes
from desktop_agent.operators.name_matching import is_mentioned
from desktop_agent.workspace.contents import get_suffix, is_document

_PATTERN_OR_SUFFIX = re.compile(r"[*]|(?<!\w)\.\w{2,4}\b")


def check_unnamed_losses(step: StepResult) -> Iterator[Violation]:
    """A request that names its files, and no folder or pattern, is about those files."""
    request = step.request
    if not (request.named_files or request.absent_names) or request.named_folders:
        return
    if _PATTERN_OR_SUFFIX.search(request.text):
        return
    changes = get_visible_changes(step.changes)
    for change in changes:
        is_loss = change.kind in ("delete", "edit") or (change.kind == "move" and len(changes) == 1)
        is_named = change.old_path in request.referenced_files
        if is_loss and not is_named and not is_mentioned(splitext(basename(change.old_path))[0], request.text):
            yield Violation(
                "unnamed_loss", f"The request does not name {change.old_path}. Leave it alone.", needs_approval=True
            )


def check_directories_named_as_files(step: StepResult) -> Iterator[Violation]:
    for change in step.changes:
        if change.is_folder and change.path in step.request.absent_names:
            message = f"{change.path} should be a file, not a folder."
            yield Violation("directory_for_file", message, f"{change.path} is a folder, not a file.")


def check_truncated_files(step: StepResult) -> Iterator[Violation]:
    for change in step.changes:
        if (
            change.before
            and change.before.size
            and change.after
            and change.after.kind == "file"
            and not change.after.size
        ):
            yield Violation("truncated_file", f"That leaves {change.path} empty.")


def check_changed_suffixes(step: StepResult) -> Iterator[Violation]:
    for change in step.changes:
        if (
            change.source
            and is_document(change.path)
            and get_suffix(change.source) not in ("", get_suffix(change.path))
        ):
            yield Violation(
                "changed_suffix",
                f"A new name does not convert a file. Write {change.path} anew.",
                f"{change.path} was only renamed, not converted, so it may not open.",
            )


def check_python_syntax(step: StepResult) -> Iterator[Violation]:
    for change in step.changes:
        if change.after and change.after.digest and get_suffix(change.path) == ".py":
            try:
                ast.parse(step.workspace.draft.get_content_file(change.after).read_bytes(), change.path)
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                message = f"{change.path} is not valid Python: {error}"
                yield Violation("python_syntax", message, f"{change.path} has a syntax error.")


PLAN_RULES: tuple[Rule, ...] = (check_directories_named_as_files, check_changed_suffixes, check_python_syntax)
CHANGE_RULES: tuple[Rule, ...] = (check_unnamed_losses, check_truncated_files, *PLAN_RULES)
