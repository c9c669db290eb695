"""The placeholders of a Word template: marked text, merge fields and empty content controls."""

import re
from collections.abc import Iterator, Mapping

from desktop_agent.documents import forms
from desktop_agent.documents.editors.word.fields import Field, iter_fields
from desktop_agent.documents.editors.word.package import (
    Element,
    Package,
    find_ancestor,
    get_attribute,
    get_local_name,
    remove_element,
)
from desktop_agent.documents.editors.word.references import synchronize_references
from desktop_agent.documents.editors.word.runs import ParagraphText, create_run, get_text
from desktop_agent.documents.editors.word.text_diff import TextEdit
from desktop_agent.documents.text_cleanup import remove_control_characters

_MERGE_FIELD = re.compile(r'\s*MERGEFIELD\s+(?:"([^"]+)"|([^\s\\]+))', re.IGNORECASE)
_SLIDE_PARTS = r"ppt/(slides/slide|notesSlides/notesSlide)\d+\.xml"
_TEMPLATE_CONTENT_TYPE = "wordprocessingml.template.main"


def read_template_text(source_file: str) -> str:
    """Return the text of all paragraphs, with each merge field and empty content control written as «name»."""
    return _get_template_text(_load_template(source_file))


def fill_template(output_file: str, source_file: str, values: Mapping[str, str]) -> None:
    package = Package(source_file)
    with synchronize_references(package):
        _convert_to_markers(package)
        replacements = forms.match_placeholders(_get_template_text(package), values)
        for paragraph in list(_iter_paragraphs(package)):
            content = ParagraphText(paragraph)
            edits = []
            for match in forms.PLACEHOLDER.finditer(content.text):
                if match[0] in replacements:
                    value = remove_control_characters(replacements[match[0]])
                    edits.append(TextEdit(match.start(), match.end(), value, match.start(match.lastindex or 0)))
            if edits:
                content.apply_edits(edits)
    for part_name in package.find_parts(r"word/settings\.xml"):
        for setting in package.get_root(part_name).findall("{*}mailMerge"):
            remove_element(setting)  # or Word asks for the data source when it opens the result
    for override in package.get_root("[Content_Types].xml"):
        content_type = override.get("ContentType", "")
        override.set("ContentType", content_type.replace(_TEMPLATE_CONTENT_TYPE, "wordprocessingml.document.main"))
    package.save(output_file)


def _load_template(source_file: str) -> Package:
    package = Package(source_file)
    _convert_to_markers(package)
    return package


def _get_template_text(package: Package) -> str:
    return "\n".join(map(get_text, _iter_paragraphs(package)))


def _iter_paragraphs(package: Package) -> Iterator[Element]:
    for _, root in package.iter_text_roots():
        yield from root.iter("{*}p")
    for part_name in package.find_parts(_SLIDE_PARTS):
        yield from package.get_root(part_name).iter("{*}p")


def _convert_to_markers(package: Package) -> None:
    for _, root in package.iter_text_roots():
        for merge_field in list(iter_fields(root)):
            if match := _MERGE_FIELD.match(merge_field.instruction):
                _replace_field(merge_field, f"«{match[1] or match[2]}»")
        for control in root.iter("{*}sdt"):
            name = get_attribute(control.find("{*}sdtPr/{*}alias")) or get_attribute(control.find("{*}sdtPr/{*}tag"))
            if name and control.find("{*}sdtPr/{*}showingPlcHdr") is not None:
                paragraph = control.find(".//{*}p")
                content = ParagraphText(control.find("{*}sdtContent") if paragraph is None else paragraph)
                if not forms.PLACEHOLDER.fullmatch(content.text) and forms.PLACEHOLDER.fullmatch(f"[{name}]"):
                    content.apply_edits([TextEdit(0, len(content.text), f"[{name}]", 0)])


def _replace_field(merge_field: Field, text: str) -> None:
    """Replace the field with `text`, formatted like the field's result."""
    first = merge_field.elements[0]
    if get_local_name(first) == "fldSimple":
        first.getparent().replace(first, create_run(first, text, first.find("{*}r/{*}rPr")))
        return
    result = next(iter(merge_field.result_elements), first)
    result.addnext(create_run(result, text, None)[0])
    for element in merge_field.elements:
        run = find_ancestor(element, "r")
        remove_element(element)
        if run is not None and all(get_local_name(child) == "rPr" for child in run):
            remove_element(run)
