"""Filling PDF and Word forms in the draft."""

from collections.abc import Mapping

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.pdf import forms as pdf_forms
from desktop_agent.documents.editors.word import forms as word_forms
from desktop_agent.documents.form_fields import FormField
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import create_output_file, require_new_path, run_reader

FORM_SUFFIXES = (".pdf", ".docx", ".docm")


def list_form_fields(workspace: Workspace, path: str) -> list[FormField]:
    _check_suffix(path)
    reader = pdf_forms.list_fields if get_suffix(path) == ".pdf" else word_forms.list_fields
    return [FormField(**attributes) for attributes in run_reader(workspace, path, reader)]


def fill_form(workspace: Workspace, source: str, path: str, values: Mapping[str, object]) -> None:
    """Write `source` to `path`, which is `source` or a new file, with `values` by field name or label."""
    _check_suffix(source)
    if get_suffix(path) != get_suffix(source):
        raise ToolError(f"{path} must end in {get_suffix(source)}, as {source} does.")
    if workspace.draft.resolve(path) != workspace.draft.resolve(source):
        require_new_path(workspace, path)
    source_file = str(workspace.locate(source))
    texts = {str(name): "" if value is None else str(value) for name, value in values.items()}
    editor = pdf_forms.fill_fields if get_suffix(source) == ".pdf" else word_forms.fill_fields
    with create_output_file(workspace, path) as output_file:
        isolated(editor, workspace.draft.cancel_event)(output_file, source_file, texts)


def _check_suffix(path: str) -> None:
    if get_suffix(path) not in FORM_SUFFIXES:
        raise ToolError(f"{path} is not a PDF or Word file, so it has no form fields.")
