"""The text of a paragraph, mapped to the elements in its runs, and edits of that text."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate

from desktop_agent.documents.editors.word.package import (
    Element,
    create_element,
    get_attribute,
    get_local_name,
    qualify_name,
    remove_element,
)
from desktop_agent.documents.editors.word.text_diff import TextEdit
from desktop_agent.documents.editors.word.tracking import Tracker
from desktop_agent.documents.text_cleanup import remove_control_characters

_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_CHARACTER_ELEMENTS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Deleted text, properties, phonetic guides, equations, and containers whose paragraphs are edited separately.
_SKIPPED_ELEMENTS = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt", "oMath", "txbxContent", "Fallback", "p"}


class ParagraphText:
    """A snapshot of a paragraph's text. `apply_edits` can be called once."""

    def __init__(self, paragraph: Element) -> None:
        self._paragraph = paragraph
        self._elements = list(iter_text_elements(paragraph))
        texts = [_get_element_text(element) for element in self._elements]
        self._offsets = [0, *accumulate(map(len, texts))]
        self.text = "".join(texts)

    def get_element_at(self, index: int) -> Element:
        return self._elements[self._find_element_index(index)]

    def apply_edits(self, edits: Sequence[TextEdit], tracker: Tracker | None = None) -> None:
        """Apply non-overlapping `edits`, which are in ascending order."""
        if not self._elements:
            if text := "".join(edit.text for edit in edits):
                append_run(self._paragraph, text, self._paragraph.find("{*}pPr/{*}rPr"), tracker)
            return
        # In descending order, an edit never moves the text that precedes it to another element.
        for edit in reversed(self._merge_adjacent_edits(edits) if tracker else edits):
            if tracker:
                self._apply_tracked_edit(edit, tracker)
            else:
                self._apply_edit(edit)
        if not tracker:
            for element in dict.fromkeys(self.get_element_at(edit.format_index) for edit in edits if edit.text):
                _expand_text_element(element)

    def _merge_adjacent_edits(self, edits: Sequence[TextEdit]) -> list[TextEdit]:
        """Join edits of consecutive words in one element, so that a reviewer sees one changed phrase."""
        merged: list[TextEdit] = []
        for edit in edits:
            previous = merged[-1] if merged else None
            if (
                previous
                and self.text[previous.end : edit.start] == " "
                and previous.start < previous.end
                and self.get_element_at(previous.format_index) is self.get_element_at(edit.format_index)
            ):
                merged[-1] = replace(previous, end=edit.end, text=f"{previous.text} {edit.text}")
            else:
                merged.append(edit)
        return merged

    def _find_element_index(self, index: int) -> int:
        return min(bisect_right(self._offsets, index), len(self._elements)) - 1

    def _iter_ranges(self, edit: TextEdit) -> Iterator[tuple[Element, int, int]]:
        """Yield each element that `edit` deletes text from, with the range within that element."""
        if edit.start == edit.end:
            return
        for index in range(self._find_element_index(edit.start), self._find_element_index(edit.end - 1) + 1):
            offset = self._offsets[index]
            yield self._elements[index], max(edit.start - offset, 0), min(edit.end, self._offsets[index + 1]) - offset

    def _apply_edit(self, edit: TextEdit) -> None:
        if edit.text:
            index = self._find_element_index(edit.format_index)
            element = self._elements[index]
            offset = min(edit.end, self._offsets[index + 1]) - self._offsets[index]
            if get_local_name(element) == "t":
                element.text = element.text[:offset] + edit.text + element.text[offset:]
                _preserve_spaces(element)
            else:
                _insert_next_to(element, edit.text, after=offset > 0)
        for element, start, end in self._iter_ranges(edit):
            if get_local_name(element) == "t":
                element.text = element.text[:start] + element.text[end:]
                _preserve_spaces(element)
            else:
                remove_element(element)

    def _apply_tracked_edit(self, edit: TextEdit, tracker: Tracker) -> None:
        index = self._find_element_index(edit.format_index)
        format_element = self._elements[index]
        run_properties = format_element.getparent().find("{*}rPr")
        previous = None
        for element, start, end in self._iter_ranges(edit):
            previous = tracker.mark_deleted(_isolate_range(element, start, end))
        if not edit.text:
            return
        insertion = tracker.create_insertion(create_run(self._paragraph, edit.text, run_properties))
        if previous is None:
            offset = edit.start - self._offsets[index]
            if offset == 0:
                previous = create_run(self._paragraph, "", run_properties)
                _isolate_range(format_element, 0, len(_get_element_text(format_element))).addprevious(previous)
            else:
                previous = _isolate_range(format_element, 0, offset)
        tracker.insert_after(previous, insertion)


def iter_text_elements(parent: Element) -> Iterator[Element]:
    for child in parent:
        name = get_local_name(child)
        if is_page_break(child):
            continue
        if name in _CHARACTER_ELEMENTS or (name == "t" and child.text):
            yield child
        elif name not in _SKIPPED_ELEMENTS:
            yield from iter_text_elements(child)


def is_page_break(element: Element) -> bool:
    """A page or column break is not a part of the text, so that replacing the text keeps it."""
    return element.tag.endswith("}br") and get_attribute(element, "type") in ("page", "column")


def get_text(parent: Element) -> str:
    return "".join(map(_get_element_text, iter_text_elements(parent)))


def create_run(context: Element, text: str, run_properties: Element | None) -> Element:
    run = create_element(context, "r")
    if run_properties is not None:
        run.append(deepcopy(run_properties))
        for revision in list(run.iter("{*}ins", "{*}del", "{*}moveFrom", "{*}moveTo", "{*}rPrChange")):
            remove_element(revision)
    run.extend(_create_text_elements(context, text))
    return run


def append_run(paragraph: Element, text: str, run_properties: Element | None, tracker: Tracker | None) -> None:
    run = create_run(paragraph, text, run_properties)
    paragraph.append(tracker.create_insertion(run) if tracker else run)


def _get_element_text(element: Element) -> str:
    return _CHARACTER_ELEMENTS.get(get_local_name(element)) or element.text or ""


def _is_drawing_text(element: Element) -> bool:
    """Return whether `element` is DrawingML, in which a tab is a character and a line break is a sibling of runs."""
    return "drawingml" in element.tag


def _preserve_spaces(element: Element) -> None:
    if not _is_drawing_text(element) and element.text != element.text.strip():
        element.set(_XML_SPACE, "preserve")


def _create_text_elements(context: Element, text: str) -> list[Element]:
    elements = []
    separators = r"(\n)" if _is_drawing_text(context) else r"([\n\t])"
    for fragment in filter(None, re.split(separators, remove_control_characters(text))):
        if re.fullmatch(separators, fragment):
            elements.append(create_element(context, "br" if fragment == "\n" else "tab"))
        else:
            element = create_element(context, "t")
            element.text = fragment
            _preserve_spaces(element)
            elements.append(element)
    return elements


def _insert_next_to(element: Element, text: str, *, after: bool) -> None:
    """Insert `text` next to a tab, line break or hyphen element."""
    new_element = create_element(element, "t")
    new_element.text = text
    sibling = new_element
    if _is_drawing_text(element):
        sibling = create_run(element, "", element.find("{*}rPr"))
        sibling.append(new_element)
    if after:
        element.addnext(sibling)
    else:
        element.addprevious(sibling)
    _preserve_spaces(new_element)
    _expand_text_element(new_element)


def _expand_text_element(element: Element) -> None:
    """Convert the newlines and tabs in a text element to elements, because Word renders those characters as spaces."""
    if not re.search(r"[\n\t]", element.text or ""):
        return
    replacements = _create_text_elements(element, element.text)
    run = element.getparent()
    if not _is_drawing_text(element):
        index = run.index(element)
        run[index : index + 1] = replacements
        return
    for replacement in replacements:
        sibling = create_run(run, "", run.find("{*}rPr"))
        if get_local_name(replacement) == "br":
            sibling.tag = qualify_name(run, "br")
        else:
            sibling.append(replacement)
        run.addprevious(sibling)
    remove_element(run)


def _isolate_range(element: Element, start: int, end: int) -> Element:
    """Split runs so that one run contains exactly that range of `element`, and return it.

    The text before `start` stays in `element`.
    """
    if get_local_name(element) == "t":
        _split_text_element(element, end)
        if start:
            element = _split_text_element(element, start)
    run = element.getparent()
    run_properties = run.find("{*}rPr")
    if following := list(element.itersiblings()):
        run.addnext(_wrap_in_run(run, run_properties, following))
    if any(sibling is not run_properties for sibling in element.itersiblings(preceding=True)):
        run.addnext(_wrap_in_run(run, run_properties, [element]))
    return element.getparent()


def _wrap_in_run(context: Element, run_properties: Element | None, elements: list[Element]) -> Element:
    run = context.makeelement(context.tag)
    if run_properties is not None:
        run.append(deepcopy(run_properties))
    run.extend(elements)
    return run


def _split_text_element(element: Element, offset: int) -> Element:
    if offset >= len(element.text):
        return element
    tail = element.makeelement(element.tag)
    tail.text = element.text[offset:]
    element.text = element.text[:offset]
    element.addnext(tail)
    _preserve_spaces(element)
    _preserve_spaces(tail)
    return tail
