"""Inserting and deleting paragraph elements."""

from copy import deepcopy

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.word.package import (
    Element,
    Package,
    create_element,
    find_ancestor,
    get_attribute,
    get_local_name,
    remove_element,
)
from desktop_agent.documents.editors.word.runs import (
    ParagraphText,
    append_run,
    get_text,
    is_page_break,
    iter_text_elements,
)
from desktop_agent.documents.editors.word.text_diff import TextEdit
from desktop_agent.documents.editors.word.tracking import Tracker

# Content that a paragraph's text does not show.
_EMBEDDED_ELEMENTS = (
    "drawing",
    "pict",
    "object",
    "oMath",
    "sectPr",
    "footnoteReference",
    "endnoteReference",
    "commentReference",
)
_RANGE_MARKERS = ("bookmarkStart", "bookmarkEnd", "commentRangeStart", "commentRangeEnd", "permStart", "permEnd")
_UNCOPIED_PROPERTIES = ("sectPr", "pPrChange", "pageBreakBefore", "framePr", "rPr")


def read_style_names(package: Package) -> dict[str, str]:
    """Map style ids, which are localised, to style names, which are English for built-in styles."""
    return {
        get_attribute(style, "styleId"): get_attribute(style.find("{*}name"))
        for part_name in package.find_parts(r"word/styles\d*\.xml")
        for style in package.get_root(part_name).iterfind("{*}style")
    }


def get_style_name(paragraph: Element, style_names: dict[str, str]) -> str:
    return style_names.get(get_attribute(paragraph.find("{*}pPr/{*}pStyle")), "")


def is_heading(paragraph: Element, style_names: dict[str, str]) -> bool:
    return get_style_name(paragraph, style_names).casefold().startswith(("heading", "title", "subtitle"))


def is_list_item(paragraph: Element, style_names: dict[str, str]) -> bool:
    has_numbering = paragraph.find("{*}pPr/{*}numPr") is not None
    return has_numbering or get_style_name(paragraph, style_names).casefold().startswith("list ")


def has_embedded_content(paragraph: Element) -> bool:
    return next(paragraph.iter(*(f"{{*}}{name}" for name in _EMBEDDED_ELEMENTS)), None) is not None


def create_paragraph(context: Element, text: str, template: Element | None, tracker: Tracker | None) -> Element:
    """Create a detached paragraph with the properties of `template` and the formatting of most of its text."""
    paragraph = create_element(context, "p")
    run_properties = None
    if template is not None:
        if (properties := template.find("{*}pPr")) is not None:
            paragraph.append(deepcopy(properties))
            for child in list(paragraph[0]):
                if get_local_name(child) in _UNCOPIED_PROPERTIES:
                    remove_element(child)
        elements = [element for element in iter_text_elements(template) if find_ancestor(element, "hyperlink") is None]
        if elements:
            run_properties = (
                max(reversed(elements), key=lambda element: len(element.text or "")).getparent().find("{*}rPr")
            )
    if text:
        append_run(paragraph, text, run_properties, tracker)
    return paragraph


def insert_paragraph(anchor: Element, paragraph: Element, tracker: Tracker | None, *, before: bool = False) -> None:
    if before:
        anchor.addprevious(paragraph)
    else:
        anchor.addnext(paragraph)
    if tracker:
        # Word cannot reject the last paragraph mark of a container, so the preceding mark counts as the inserted one.
        is_last = _is_last_paragraph(paragraph) and _is_paragraph(anchor)
        tracker.mark_paragraph(anchor if is_last else paragraph, "ins")


def delete_paragraph(paragraph: Element, tracker: Tracker | None) -> None:
    field_marks = [get_attribute(mark, "fldCharType") for mark in paragraph.iter("{*}fldChar")]
    if has_embedded_content(paragraph) or field_marks.count("begin") != field_marks.count("end"):
        raise ToolError(
            f"{get_text(paragraph)[:80]!r} is with a picture, equation, note, field or section break. "
            "Take it out in a word processor."
        )
    if any(map(is_page_break, paragraph.iter("{*}br"))):
        content = ParagraphText(paragraph)
        content.apply_edits([TextEdit(0, len(content.text), "", 0)], tracker)
        return
    is_required = _is_last_paragraph(paragraph) and not _is_paragraph(paragraph.getprevious())
    if tracker:
        for run in list(paragraph.iter("{*}r")):
            if find_ancestor(run, "del", "moveFrom") is None:
                tracker.mark_deleted(run)
        if not is_required:
            tracker.mark_paragraph(paragraph, "del")
        return
    for marker in list(paragraph.iter(*(f"{{*}}{name}" for name in _RANGE_MARKERS))):
        paragraph.addprevious(marker)
    is_between_tables = all(
        sibling is not None and get_local_name(sibling) == "tbl"
        for sibling in (paragraph.getprevious(), paragraph.getnext())
    )
    if is_required or is_between_tables:
        paragraph[:] = paragraph.findall("{*}pPr")
    else:
        remove_element(paragraph)


def _is_paragraph(element: Element | None) -> bool:
    return element is not None and get_local_name(element) == "p"


def _is_last_paragraph(paragraph: Element) -> bool:
    """A cell, header, note or body must end with a paragraph."""
    return next(paragraph.itersiblings("{*}p", "{*}sdt"), None) is None
