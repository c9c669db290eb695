"""Listing and filling the content controls and legacy form fields of a Word file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.editors.word.fields import Field, iter_fields
from desktop_agent.documents.editors.word.package import (
    Element,
    Package,
    create_element,
    find_ancestor,
    get_attribute,
    get_local_name,
    qualify_name,
    remove_element,
)
from desktop_agent.documents.editors.word.references import synchronize_references
from desktop_agent.documents.editors.word.runs import ParagraphText, create_run, get_text, iter_text_elements
from desktop_agent.documents.editors.word.text_diff import TextEdit
from desktop_agent.documents.form_fields import FormField, resolve_values
from desktop_agent.documents.text_cleanup import remove_control_characters

_UNFILLABLE_CONTROLS = {"docPartObj", "docPartList", "picture", "group", "repeatingSection", "bibliography", "citation"}
_MAX_LABEL_LENGTH = 80
_CHECKED_GLYPH = "2612"
_UNCHECKED_GLYPH = "2610"


def list_fields(source_file: str) -> list[dict[str, Any]]:
    """Return each `FormField` as a dict."""
    return [asdict(field) for field, _ in _find_fields(Package(source_file)).values()]


def fill_fields(output_file: str, source_file: str, values: Mapping[str, str]) -> None:
    package = Package(source_file)
    fields = _find_fields(package)
    with synchronize_references(package):
        for field, value in resolve_values([field for field, _ in fields.values()], values):
            target = fields[field.name][1]
            if isinstance(target, Field):
                _fill_legacy_field(target, field, remove_control_characters(value))
            else:
                _fill_control(target, field, remove_control_characters(value))
    package.save(output_file)


def _find_fields(package: Package) -> dict[str, tuple[FormField, Field | Element]]:
    fields: dict[str, tuple[FormField, Field | Element]] = {}
    for _, root in package.iter_text_roots():
        for field, target in (*_iter_controls(root), *_iter_legacy_fields(root)):
            name = make_unique_name(field.name or field.label or "Field", fields.__contains__)
            fields[name] = (replace(field, name=name), target)
    return fields


def _read_label(element: Element) -> str:
    """Return the text between the previous field and `element`, or else the text of the previous table cell."""
    paragraph = find_ancestor(element, "p")
    fragments = []
    child = element if get_local_name(element) == "sdt" else element.getparent()
    for sibling in child.itersiblings(preceding=True) if paragraph is not None else ():
        if get_local_name(sibling) == "sdt" or sibling.find("{*}fldChar") is not None:
            break
        fragments.append(get_text(sibling))
    label = "".join(reversed(fragments)).strip()
    cell = find_ancestor(element, "tc")
    if (
        not label
        and cell is not None
        and (previous := next(cell.itersiblings("{*}tc", preceding=True), None)) is not None
    ):
        label = " ".join(map(get_text, previous.iter("{*}p")))
    return label.strip(" :\t")[-_MAX_LABEL_LENGTH:]


def _iter_controls(root: Element) -> Iterator[tuple[FormField, Element]]:
    for control in root.iter("{*}sdt"):
        properties = {get_local_name(child): child for child in control.iterfind("{*}sdtPr/*")}
        content = control.find("{*}sdtContent")
        if content is None or properties.keys() & _UNFILLABLE_CONTROLS or content.find(".//{*}sdt") is not None:
            continue
        name = get_attribute(properties.get("alias")) or get_attribute(properties.get("tag"))
        text = "\n".join(map(get_text, content.iter("{*}p"))) or get_text(content)
        value = "" if "showingPlcHdr" in properties else text
        label = _read_label(control)
        if "checkbox" in properties:
            is_checked = get_attribute(properties["checkbox"].find("{*}checked")) in ("1", "true")
            yield FormField(name, "checkbox", "yes" if is_checked else "no", label), control
        elif "dropDownList" in properties:
            items = properties["dropDownList"]
            options = [get_attribute(item, "displayText") or get_attribute(item, "value") for item in items]
            yield FormField(name, "choice", value, label, options), control
        else:
            yield FormField(name, "text", value, label), control


def _iter_legacy_fields(root: Element) -> Iterator[tuple[FormField, Field]]:
    for field in iter_fields(root):
        data = field.elements[0].find("{*}ffData")
        if data is None:
            continue
        name = get_attribute(data.find("{*}name"))
        label = _read_label(field.elements[0])
        if (checkbox := data.find("{*}checkBox")) is not None:
            states = [*checkbox.iterfind("{*}checked"), *checkbox.iterfind("{*}default")]
            is_checked = bool(states) and get_attribute(states[0]) not in ("0", "false", "off")
            yield FormField(name, "checkbox", "yes" if is_checked else "no", label), field
        elif (dropdown := data.find("{*}ddList")) is not None:
            options = [get_attribute(entry) for entry in dropdown.iterfind("{*}listEntry")]
            index = int(get_attribute(dropdown.find("{*}result")) or 0)
            yield FormField(name, "choice", "".join(options[index : index + 1]), label, options), field
        else:
            value = "".join(element.text or "" for element in field.result_elements)
            yield FormField(name, "text", value.strip(), label), field


def _fill_control(control: Element, field: FormField, value: str) -> None:
    text = value
    if field.kind == "checkbox":
        checkbox = control.find("{*}sdtPr/{*}checkbox")
        checkbox[:] = [
            create_element(checkbox, "checked", val="1" if value == "yes" else "0"),
            *(child for child in checkbox if get_local_name(child) != "checked"),
        ]
        state, default = ("checkedState", _CHECKED_GLYPH) if value == "yes" else ("uncheckedState", _UNCHECKED_GLYPH)
        text = chr(int(get_attribute(checkbox.find(f"{{*}}{state}")) or default, 16))
    for date in control.iterfind("{*}sdtPr/{*}date"):
        date.attrib.pop(qualify_name(date, "fullDate"), None)
    content = control.find("{*}sdtContent")
    first, *others = list(content.iter("{*}p")) or [content]
    for paragraph in others:
        for element in list(iter_text_elements(paragraph)):
            remove_element(element)
    old = ParagraphText(first)
    old.apply_edits([TextEdit(0, len(old.text), text, 0)])


def _fill_legacy_field(target: Field, field: FormField, value: str) -> None:
    data = target.elements[0].find("{*}ffData")
    if field.kind == "checkbox":
        checkbox = data.find("{*}checkBox")
        for state in checkbox.findall("{*}checked"):
            remove_element(state)
        checkbox.append(create_element(checkbox, "checked", val="1" if value == "yes" else "0"))
    elif field.kind == "choice":
        dropdown = data.find("{*}ddList")
        for result in dropdown.findall("{*}result"):
            remove_element(result)
        dropdown.insert(0, create_element(dropdown, "result", val=str(field.options.index(value) if value else 0)))
    else:
        end_mark = target.elements[-1]
        if not any(get_attribute(element, "fldCharType") == "separate" for element in target.elements):
            end_mark.addprevious(create_element(end_mark, "fldChar", fldCharType="separate"))
        anchor = next(iter(target.result_elements), end_mark)
        for element in list(create_run(anchor, value, None)):
            anchor.addprevious(element)
        for element in target.result_elements:
            remove_element(element)
