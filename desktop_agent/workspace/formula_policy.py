"""Deciding which strings are formulas. Text that was copied from a file that the task read never is one."""

import re
from contextlib import suppress
from functools import cached_property

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.delimited import escape_formula
from desktop_agent.documents.tables.edits import Formula, Value
from desktop_agent.documents.tables.formulas import is_formula_text
from desktop_agent.workspace import contents
from desktop_agent.workspace.files import Workspace

_FORMULA_LIKE_FIELD = re.compile(r'(?:^|(?<=[,;\t]))("?)([=+@-][^,;\t\r\n]*)', re.MULTILINE)


class FormulaPolicy:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def convert(self, value: Cell) -> Value:
        """Return a `Formula` for a string that the model wrote as one."""
        if isinstance(value, str) and is_formula_text(value) and not self._is_copied(value):
            return Formula(value)
        return value

    def escape_copied_formulas(self, csv_text: str, existing_text: str) -> str:
        """Escape the fields that a spreadsheet would evaluate, if they come from a file other than the target."""

        def escape_field(match: re.Match[str]) -> str:
            text = match[2].removesuffix('"') if match[1] else match[2]
            if escape_formula(text) == text or text in existing_text or not self._is_copied(text):
                return match[0]
            return f"{match[1]}'{match[2]}"

        return _FORMULA_LIKE_FIELD.sub(escape_field, csv_text)

    def _is_copied(self, text: str) -> bool:
        return _normalize(text) in self._source_fragments

    @cached_property
    def _source_fragments(self) -> str:
        """The parts of the source files that start like a formula, each to the end of its line."""
        workspace = self._workspace
        fragments = []
        for path in list(workspace.sources):
            with suppress(ToolError):
                text = contents.read_file_text(path, workspace.locate(path), workspace.draft.cancel_event)
                fragments += re.findall(r"(?<!\w)[=+@-].*", text)
        return "\n".join(map(_normalize, fragments))


def _normalize(text: str) -> str:
    """Ignore the changes of case, spacing and quoting that reading and cleaning a value can make."""
    return re.sub(r'[\s"\\]', "", text).casefold()
