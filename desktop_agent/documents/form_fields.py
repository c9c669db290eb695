"""The fields of a PDF or Word form, and the validation of values for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.folding import fold_label

_CHECKBOX_VALUES = {
    **dict.fromkeys(("yes", "y", "true", "on", "x", "1", "checked"), "yes"),
    **dict.fromkeys(("no", "n", "false", "off", "", "0", "unchecked"), "no"),
}
_MAX_LISTED_NAMES_LENGTH = 1500


@dataclass(frozen=True)
class FormField:
    name: str
    kind: Literal["text", "checkbox", "choice"]
    value: str  # "yes" or "no" for a check box
    label: str = ""
    options: Sequence[str] = ()


def resolve_values(fields: Sequence[FormField], values: Mapping[str, str]) -> list[tuple[FormField, str]]:
    """Match each key of `values` to a field's name or label, and normalise the value for that kind of field."""
    if not fields:
        raise ToolError("it has no form fields")
    pairs = [(_find_field(fields, key), value) for key, value in values.items()]
    return [(field, _normalize_value(field, value)) for field, value in pairs]


def _find_field(fields: Sequence[FormField], key: str) -> FormField:
    matches = [field for field in fields if field.name == key]
    matches = matches or [
        field for field in fields if fold_label(key) in (fold_label(field.name), fold_label(field.label) or None)
    ]
    if len(matches) == 1:
        return matches[0]
    names = formatting.truncate_middle(", ".join(field.name for field in matches or fields), _MAX_LISTED_NAMES_LENGTH)
    problem = f"{key!r} matches several fields" if matches else f"there is no field {key!r}. The fields are"
    raise ToolError(f"{problem}: {names}")


def _normalize_value(field: FormField, value: str) -> str:
    if field.kind == "text" or (field.kind == "choice" and value in ("", *field.options)):
        return value
    allowed = _CHECKBOX_VALUES if field.kind == "checkbox" else {fold_label(option): option for option in field.options}
    if fold_label(value) not in allowed:
        choices = ", ".join(dict.fromkeys(allowed.values()))
        raise ToolError(f"the field {field.name!r} cannot be {value!r}. It takes one of: {choices}")
    return allowed[fold_label(value)]
