"""Listing and filling the fields of a PDF form."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.pdf.loading import get_entry, open_pdf
from desktop_agent.documents.form_fields import FormField, resolve_values

# Field flags, from the PDF specification.
_READ_ONLY = 1
_RADIO = 1 << 15
_PUSH_BUTTON = 1 << 16
_EDITABLE_CHOICE = 1 << 18
_OFF = "/Off"


def list_fields(source_file: str) -> list[dict[str, Any]]:
    """Return each `FormField` as a dict."""
    return [asdict(_describe_field(name, widgets)) for name, widgets in _find_widgets(open_pdf(source_file)).items()]


def fill_fields(output_file: str, source_file: str, values: Mapping[str, str]) -> None:
    from pypdf import PdfWriter

    reader = open_pdf(source_file)
    # An incremental update leaves the original bytes, and with them any signature over those bytes, intact.
    writer = PdfWriter(clone_from=reader) if reader.is_encrypted else PdfWriter(reader, incremental=True)
    widgets_by_name = _find_widgets(writer)
    fields = [_describe_field(name, widgets) for name, widgets in widgets_by_name.items()]
    texts = {}
    for field, value in resolve_values(fields, values):
        widgets = widgets_by_name[field.name]
        if _get_inherited(widgets[0], "/FT") == "/Btn":
            _select_button(widgets, _get_button_state(field, widgets, value))
        else:
            _check_length(field, widgets[0], value)
            texts[field.name] = _read_options(widgets[0]).get(value, value)
    if texts:
        # The form's own font may lack characters outside Latin-1, so the viewer is asked to draw those.
        needs_appearances = any(text != text.encode("cp1252", "replace").decode("cp1252") for text in texts.values())
        writer.update_page_form_field_values(None, texts, auto_regenerate=needs_appearances or None)
    get_entry(writer.root_object, "/AcroForm", {}).pop("/XFA", None)  # Adobe Reader would show its stale values
    writer.write(output_file)


def _find_widgets(document: Any) -> dict[str, list[Any]]:
    """Return the widgets of each field that a user can fill, by the field's full name."""
    widgets: dict[str, list[Any]] = {}
    for page in document.pages:
        for reference in get_entry(page, "/Annots", []):
            widget = reference.get_object()
            if not widget or get_entry(widget, "/Subtype") != "/Widget":
                continue
            is_fillable = not _get_inherited(widget, "/Ff", 0) & (_READ_ONLY | _PUSH_BUTTON)
            if is_fillable and _get_inherited(widget, "/FT") in ("/Tx", "/Ch", "/Btn"):
                names = [str(node["/T"]) for node in _iter_ancestry(widget) if "/T" in node]
                widgets.setdefault(".".join(reversed(names)), []).append(widget)
    return widgets


def _iter_ancestry(widget: Any) -> Iterator[Any]:
    visited_ids = set()
    node = widget
    while node is not None and id(node) not in visited_ids:
        yield node
        visited_ids.add(id(node))
        node = get_entry(node, "/Parent")


def _get_inherited(widget: Any, key: str, default: Any = "") -> Any:
    return next((value for node in _iter_ancestry(widget) if (value := get_entry(node, key)) is not None), default)


def _describe_field(name: str, widgets: list[Any]) -> FormField:
    widget = widgets[0]
    label = str(_get_inherited(widget, "/TU"))
    value = _get_inherited(widget, "/V")
    flags = _get_inherited(widget, "/Ff", 0)
    if _get_inherited(widget, "/FT") == "/Btn":
        states = _read_button_states(widgets)
        if flags & _RADIO or len(states) > 1:
            selected = next((option for option, state in states.items() if state == value), "")
            return FormField(name, "choice", selected, label, list(states))
        return FormField(name, "checkbox", "no" if value in ("", _OFF) else "yes", label)
    options = _read_options(widget)
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if options and not flags & _EDITABLE_CHOICE:
        selected = next((option for option, export_value in options.items() if export_value == text), text)
        return FormField(name, "choice", selected, label, list(options))
    return FormField(name, "text", text, label)


def _read_options(widget: Any) -> dict[str, str]:
    """Map the displayed text of each option to its export value."""
    options = [option.get_object() for option in _get_inherited(widget, "/Opt", [])]
    pairs = [option if isinstance(option, list) else [option] for option in options]
    return {str(pair[-1]): str(pair[0]) for pair in pairs}


def _list_appearance_states(widget: Any) -> list[str]:
    return [str(state) for state in get_entry(get_entry(widget, "/AP", {}), "/N", {}) if state != _OFF]


def _read_button_states(widgets: list[Any]) -> dict[str, str]:
    """Map the displayed text of each button to the name of its "on" state."""
    states = list(dict.fromkeys(state for widget in widgets for state in _list_appearance_states(widget)))
    labels = list(_read_options(widgets[0]))
    if len(labels) != len(states):
        labels = [state.removeprefix("/") for state in states]
    return dict(zip(labels, states, strict=True))


def _get_button_state(field: FormField, widgets: list[Any], value: str) -> str:
    states = _read_button_states(widgets)
    if field.kind == "choice":
        return states.get(value, _OFF)
    return next(iter(states.values()), "/Yes") if value == "yes" else _OFF


def _select_button(widgets: list[Any], state: str) -> None:
    from pypdf.generic import NameObject

    for widget in widgets:
        states = _list_appearance_states(widget)
        widget[NameObject("/AS")] = NameObject(state if state in states or not states else _OFF)
        next((node for node in _iter_ancestry(widget) if "/T" in node), widget)[NameObject("/V")] = NameObject(state)


def _check_length(field: FormField, widget: Any, value: str) -> None:
    max_length = _get_inherited(widget, "/MaxLen", 0)
    if 0 < max_length < len(value):
        raise ToolError(f"the field {field.name!r} holds {max_length} characters, and {value!r} has {len(value)}")
