"""Saved operator calls: their typed form, their description, and whether they query a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from desktop_agent.agent.small_model.plans.base import build_call
from desktop_agent.core.errors import SetupError
from desktop_agent.operators import naming
from desktop_agent.operators.organize import FileAction
from desktop_agent.operators.select import FileSelection, describe_selection
from desktop_agent.routines.routine import Step

ORGANIZE_FILES = "organize_files"
MODEL_OPERATORS = (
    "extract_fields",
    "extract_rows",
    "sum_field",
    "answer_question",
    "summarize_documents",
    "edit_passage",
    "compose_document",
    "select_pages",
)
OPERATORS = (
    ORGANIZE_FILES,
    *MODEL_OPERATORS,
    "query_tables",
    "edit_table",
    "compare_documents",
    "convert_file",
    "reconcile_tables",
    "look_up_column",
    "deduplicate_rows",
    "split_table",
    "pivot_table",
    "merge_template",
)
_QUERY_OPERATORS = (
    "query_tables",
    "sum_field",
    "extract_fields",
    "answer_question",
    "summarize_documents",
    "compare_documents",
)


@dataclass(frozen=True)
class FilingPlan:
    """The arguments of an `organize_files` step. `assignments` maps a glob to a directory, or to "" to skip it."""

    action: FileAction
    files: FileSelection
    folders: tuple[str, ...] = ()
    name: str = ""
    assignments: Mapping[str, str] = field(default_factory=dict)
    substitution: tuple[str, ...] = ()

    @classmethod
    def from_step(cls, step: Step) -> Self:
        """Raise `SetupError` if the arguments of `step` are invalid."""
        from pydantic import TypeAdapter, ValidationError

        try:
            return TypeAdapter(cls).validate_python(
                {key: value for key, value in step.args.items() if value is not None}
            )
        except ValidationError as error:
            raise SetupError(f"The saved plan is invalid: {error.errors()[0]['msg']}.") from error

    def to_step(self) -> Step:
        call = build_call(ORGANIZE_FILES, **vars(self) | {"assignments": dict(self.assignments) or None})
        return Step(call.name, call.args)

    def validate(self) -> None:
        if self.action in ("move", "copy") and not (self.folders or self.assignments):
            raise SetupError("Name at least one folder for the files to go to.")
        if self.action == "rename" and not (self.name or self.substitution):
            raise SetupError("Give the new name, such as {date} {sender}.")

    @property
    def queries_model(self) -> bool:
        template = "/".join([*self.folders, self.name])
        has_content_condition = bool(self.files.content or self.files.excluded_content)
        reads_fields = bool(naming.list_content_fields(template)) or naming.needs_date(template)
        return has_content_condition or reads_fields or len(self.folders) > 1

    def __str__(self) -> str:
        text = f"{self.action.capitalize()} {describe_selection(self.files)}"
        if self.folders:
            text += " into whichever fits of " if len(self.folders) > 1 else " into "
            text += ", ".join(self.folders)
        if self.name:
            text += f", named {self.name}"
        if self.substitution:
            text += f", with {self.substitution[-1]!r} for {self.substitution[0]!r} in each name"
        for pattern, directory in self.assignments.items():
            text += f"; {pattern} goes to {directory}" if directory else f"; {pattern} stays"
        return f"{text}."


def describe_step(step: Step) -> str:
    """Return one plain sentence, or an empty string if `step` has no description."""
    return str(FilingPlan.from_step(step)) if step.tool == ORGANIZE_FILES else step.description


def is_query(step: Step) -> bool:
    """Whether the result of `step` is text for the user instead of a change."""
    return step.tool in _QUERY_OPERATORS and not (step.args.get("save_as") or step.args.get("output"))


def queries_model(step: Step) -> bool:
    return FilingPlan.from_step(step).queries_model if step.tool == ORGANIZE_FILES else step.tool in MODEL_OPERATORS
