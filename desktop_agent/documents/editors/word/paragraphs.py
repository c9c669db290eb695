"""Listing the paragraphs of a Word file, and editing them by index or by text."""

from collections.abc import Collection, Sequence
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.word import structure
from desktop_agent.documents.editors.word.package import Element, Package, find_ancestor, get_local_name
from desktop_agent.documents.editors.word.references import replace_link_targets, synchronize_references
from desktop_agent.documents.editors.word.replacement import Replacer, is_duplicate
from desktop_agent.documents.editors.word.runs import get_text
from desktop_agent.documents.editors.word.tracking import Tracker, create_tracker
from desktop_agent.documents.paragraph_edits import ParagraphEdit, sort_edits

_CONTAINER_LOCATIONS = {"tc": "table", "txbxContent": "text box"}


def list_paragraphs(source_file: str) -> list[tuple[int, str, str, str]]:
    """Return the index, text, location and style name of each paragraph that has text."""
    package = Package(source_file)
    style_names = structure.read_style_names(package)
    return [
        (index, text, location, structure.get_style_name(paragraph, style_names))
        for index, (location, paragraph) in enumerate(_index_paragraphs(package))
        if (text := get_text(paragraph)).strip()
    ]


def edit_paragraphs(output_file: str, source_file: str, edit_fields: list[dict[str, Any]], *, tracked: bool) -> bool:
    """Apply `ParagraphEdit` values, given as dicts. Return whether the changes are tracked."""
    package = Package(source_file)
    tracker = create_tracker(package, tracked=tracked)
    paragraphs = [paragraph for _, paragraph in _index_paragraphs(package)]
    edits = sort_edits([ParagraphEdit(**fields) for fields in edit_fields], len(paragraphs))
    copies = {edit.index: _find_copies(paragraphs[edit.index]) for edit in edits}
    with synchronize_references(package):
        for edit in edits:
            for paragraph in copies[edit.index]:
                _apply_edit(package, paragraph, edit, tracker)
    package.save(output_file)
    return bool(tracker)


def append_paragraphs(output_file: str, source_file: str, lines: Sequence[str]) -> None:
    """Append paragraphs formatted like the last one, so that a list continues, unless the last one is a heading."""
    package = Package(source_file)
    tracker = create_tracker(package, tracked=False)
    body = package.get_body()
    blocks = [block for block in body if get_local_name(block) in ("p", "tbl", "sdt", "altChunk")]
    if not blocks:
        blocks = [structure.create_paragraph(body, "", None, None)]
        body.insert(0, blocks[0])
    anchor = next((block for block in reversed(blocks) if not _is_empty_paragraph(block)), blocks[-1])
    is_plain_paragraph = get_local_name(anchor) == "p" and not structure.has_embedded_content(anchor)
    if is_plain_paragraph and not structure.is_heading(anchor, structure.read_style_names(package)):
        template = anchor
    else:
        template = None
        anchor = blocks[-1]
    for line in lines:
        paragraph = structure.create_paragraph(body, line, template, tracker)
        structure.insert_paragraph(anchor, paragraph, tracker)
        anchor = paragraph
    package.save(output_file)


def remove_paragraphs(output_file: str, source_file: str, lines: Collection[str]) -> None:
    """Remove the top-level paragraphs whose text is in `lines`. A line may start with its list marker."""
    package = Package(source_file)
    tracker = create_tracker(package, tracked=False)
    paragraphs_by_text: dict[str, list[Element]] = {}
    for paragraph in package.get_body().iterfind("{*}p"):
        if text := get_text(paragraph).strip():
            paragraphs_by_text.setdefault(text, []).append(paragraph)
    for line in map(str.strip, lines):
        text = line if line in paragraphs_by_text else line.partition(" ")[2]
        if text not in paragraphs_by_text:
            raise ToolError(f"{line!r} is in a table, or with a picture or note. Take it out in a word processor.")
        while paragraphs_by_text[text]:
            structure.delete_paragraph(paragraphs_by_text[text].pop(), tracker)
    package.save(output_file)


def _is_empty_paragraph(block: Element) -> bool:
    return get_local_name(block) == "p" and not get_text(block) and not structure.has_embedded_content(block)


def _index_paragraphs(package: Package) -> list[tuple[str, Element]]:
    package.get_body()  # raises if the package is not a Word document
    paragraphs = []
    for location, root in package.iter_text_roots():
        for paragraph in root.iter(f"{root.tag.partition('}')[0]}}}p"):
            container = find_ancestor(paragraph, *_CONTAINER_LOCATIONS)
            if is_duplicate(paragraph):
                continue
            if location == "body" and container is not None:
                paragraphs.append((_CONTAINER_LOCATIONS[get_local_name(container)], paragraph))
            else:
                paragraphs.append((location, paragraph))
    return paragraphs


def _find_copies(paragraph: Element) -> list[Element]:
    """Return `paragraph` and, if it is in a text box, its counterpart in the fallback copy."""
    choice = find_ancestor(paragraph, "Choice")
    if choice is None:
        return [paragraph]
    index = list(choice.iter(paragraph.tag)).index(paragraph)
    candidates = choice.getparent().findall(f"{{*}}Fallback//{paragraph.tag}")[index : index + 1]
    return [paragraph, *(candidate for candidate in candidates if get_text(candidate) == get_text(paragraph))]


def _apply_edit(package: Package, paragraph: Element, edit: ParagraphEdit, tracker: Tracker | None) -> None:
    if edit.action == "delete":
        structure.delete_paragraph(paragraph, tracker)
    elif edit.action == "replace":
        old = edit.old or get_text(paragraph)
        replace_link_targets(package, paragraph, old, edit.text)
        if not Replacer(package, old, edit.text, tracker).replace_in_paragraph(paragraph):
            raise ToolError(f"paragraph {edit.index} does not contain {edit.old!r}")
    else:
        before = edit.action == "insert_before"
        template = _find_template(package, paragraph, before=before)
        lines = edit.text.splitlines() or [""]
        for line in lines if before else reversed(lines):
            new_paragraph = structure.create_paragraph(paragraph, line, template, tracker)
            structure.insert_paragraph(paragraph, new_paragraph, tracker, before=before)


def _find_template(package: Package, anchor: Element, *, before: bool) -> Element | None:
    """Return the paragraph to copy formatting from: `anchor`, or next to a heading, the adjacent body text."""
    style_names = structure.read_style_names(package)
    for candidate in (anchor, next(anchor.itersiblings("{*}p", preceding=before), None)):
        if candidate is not None and not structure.is_heading(candidate, style_names):
            return candidate
    return None
