"""Text replacement in Word and PowerPoint files."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from typing import TypedDict

from desktop_agent.documents.editors.word import structure
from desktop_agent.documents.editors.word.package import (
    WORD_TEXT_PARTS,
    Element,
    Package,
    find_ancestor,
)
from desktop_agent.documents.editors.word.references import replace_link_targets, synchronize_references
from desktop_agent.documents.editors.word.runs import ParagraphText, get_text
from desktop_agent.documents.editors.word.text_diff import TextEdit, diff_characters, diff_words
from desktop_agent.documents.editors.word.tracking import Tracker, create_tracker
from desktop_agent.documents.text_cleanup import remove_control_characters

_WORD_PARTS = "|".join(WORD_TEXT_PARTS.values())
_DRAWING_PARTS = (
    r"ppt/(slides/slide|notesSlides/notesSlide|comments/modernComment)\w*\.xml"
    r"|(word|ppt)/(charts/chart|diagrams/data|diagrams/drawing)\d*\.xml"
)
# Characters that a word processor substitutes while the user types.
_EQUIVALENT_CHARACTERS = (" \u00a0\u202f", "'‘’", '"“”„', "-\u2011")
# Where text can remain after a replacement: part name pattern, XPath of the values, and description.
_UNEDITED_LOCATIONS = (
    (_WORD_PARTS, "//*[local-name()='delText']/text()", "text deleted by a tracked change"),
    (_WORD_PARTS, "//@*[local-name()='author']", "the author of a comment or tracked change"),
    (_WORD_PARTS, "//*[local-name()='docPr']/@descr", "the description of a picture"),
    (_WORD_PARTS, "//*[local-name()='instrText']/text()", "a field code"),
    (_WORD_PARTS, "//*[local-name()='oMath']//text()", "an equation"),
    (r"(word|ppt/slides)/_rels/.+\.rels", "//*[@TargetMode='External']/@Target", "the target of a link"),
    (r"(word|ppt)/charts/chart\d*\.xml", "//*[local-name()='v']/text()", "the data of a chart"),
    (r"ppt/slide(Master|Layout)s/\w+\.xml", "//*[local-name()='t']/text()", "the slide master"),
    (r"docProps/core\.xml", "/*/*[not(@*)]/text()", "the document properties"),
)


class ReplacementResult(TypedDict):
    count: int
    is_tracked: bool
    remaining_locations: list[str]


class Replacer:
    """Replaces `old` with `new` in paragraphs, and changes only the characters that differ."""

    def __init__(self, package: Package, old: str, new: str, tracker: Tracker | None) -> None:
        self._old = remove_control_characters(old)
        self._new = remove_control_characters(new)
        self._tracker = tracker
        self._style_names = structure.read_style_names(package)
        self._pattern = _compile_pattern(self._old)

    def replace_in_paragraph(self, paragraph: Element) -> int:
        """Return the number of matches."""
        content = ParagraphText(paragraph)
        matches = list(self._pattern.finditer(content.text))
        if not matches:
            return 0
        is_whole_paragraph = matches[0][0] == content.text and "\n" not in content.text
        if is_whole_paragraph and "\n" in self._new and structure.is_list_item(paragraph, self._style_names):
            self._replace_lines([paragraph], 0, len(content.text))
        else:
            edits = [edit.shift(match.start()) for match in matches for edit in self._diff_match(match[0])]
            content.apply_edits(edits, self._tracker)
        return len(matches)

    def replace_across_paragraphs(self, root: Element) -> int:
        """Replace the matches that span paragraphs, in which each newline is the end of a non-empty paragraph."""
        old_lines = [line for line in self._old.split("\n") if line.strip()]
        if "\n" not in self._old or not old_lines:
            return 0
        patterns = [_compile_pattern(line) for line in old_lines]
        paragraphs = [paragraph for paragraph in root.iter("{*}p") if get_text(paragraph).strip()]
        match_count = 0
        index = 0
        while index + len(old_lines) <= len(paragraphs):
            window = paragraphs[index : index + len(old_lines)]
            if span := _match_paragraphs(window, patterns):
                self._replace_lines(window, *span)
                match_count += not is_duplicate(window[0])
                index += len(old_lines)
            else:
                index += 1
        return match_count

    def _diff_match(self, matched: str) -> list[TextEdit]:
        # Where the match differs from `old` only in equivalent characters, the document keeps its own.
        return self._diff_texts(self._old if len(matched) == len(self._old) else matched, self._new)

    def _diff_texts(self, old: str, new: str) -> list[TextEdit]:
        return diff_words(old, new) if self._tracker else diff_characters(old, new)

    def _replace_lines(self, paragraphs: list[Element], start: int, end: int) -> None:
        """Replace the text from offset `start` in the first of `paragraphs` to offset `end` in the last."""
        old_lines = [get_text(paragraph) for paragraph in paragraphs]
        new_text = old_lines[0][:start] + self._new + old_lines[-1][end:]
        new_lines = [line for line in new_text.split("\n") if line.strip()]
        opcodes = difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        for _, old_start, old_end, new_start, new_end in reversed(opcodes):
            paired_count = min(old_end - old_start, new_end - new_start)
            anchor_index = old_start + paired_count - 1
            anchor = paragraphs[max(anchor_index, 0)]
            added_lines = new_lines[new_start + paired_count : new_end]
            template = None if structure.is_heading(anchor, self._style_names) else anchor
            for line in added_lines if anchor_index < 0 else reversed(added_lines):
                paragraph = structure.create_paragraph(anchor, line, template, self._tracker)
                structure.insert_paragraph(anchor, paragraph, self._tracker, before=anchor_index < 0)
            for offset in range(paired_count):
                content = ParagraphText(paragraphs[old_start + offset])
                content.apply_edits(self._diff_texts(content.text, new_lines[new_start + offset]), self._tracker)
            for paragraph in paragraphs[old_start + paired_count : old_end]:
                structure.delete_paragraph(paragraph, self._tracker)


def replace_everywhere(output_file: str, source_file: str, old: str, new: str, *, tracked: bool) -> ReplacementResult:
    package = Package(source_file)
    tracker = create_tracker(package, tracked=tracked)
    text_count = 0
    link_count = 0
    with synchronize_references(package):
        for pattern, part_tracker in ((_WORD_PARTS, tracker), (_DRAWING_PARTS, None)):
            replacer = Replacer(package, old, new, part_tracker)
            for part_name in package.find_parts(pattern):
                root = package.get_root(part_name)
                link_count += replace_link_targets(package, root, old, new)
                part_count = _replace_in_part(root, replacer)
                if "/diagrams/drawing" not in part_name:  # a rendering of the diagram's data part
                    text_count += part_count
    package.save(output_file)
    remaining_locations = [] if old in new else list(_iter_remaining_locations(package, old, tracker))
    return {"count": text_count or link_count, "is_tracked": bool(tracker), "remaining_locations": remaining_locations}


def is_duplicate(paragraph: Element) -> bool:
    """Return whether `paragraph` is in the second copy of a text box, which Word stores for older programs."""
    return find_ancestor(paragraph, "Fallback") is not None


def _replace_in_part(root: Element, replacer: Replacer) -> int:
    match_count = 0
    for paragraph in list(root.iter("{*}p")):
        paragraph_count = replacer.replace_in_paragraph(paragraph)
        if paragraph_count and not is_duplicate(paragraph):
            match_count += paragraph_count
    return match_count or replacer.replace_across_paragraphs(root)


def _compile_pattern(text: str) -> re.Pattern[str]:
    character_classes = {character: f"[{re.escape(group)}]" for group in _EQUIVALENT_CHARACTERS for character in group}
    forms = dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
    return re.compile(
        "|".join(
            "".join(
                character_classes[character] if character in " '\"-" else re.escape(character) for character in form
            )
            for form in forms
        )
    )


def _match_paragraphs(paragraphs: list[Element], patterns: list[re.Pattern[str]]) -> tuple[int, int] | None:
    """Return the start offset in the first paragraph and the end offset in the last, if each matches its pattern."""
    first_match = re.search(rf"(?:{patterns[0].pattern})\s*\Z", get_text(paragraphs[0]))
    if first_match and len(paragraphs) == 1:
        return first_match.span()
    if not first_match or not (last_match := patterns[-1].match(get_text(paragraphs[-1]))):
        return None
    inner_pairs = zip(paragraphs[1:-1], patterns[1:-1], strict=True)
    if all(pattern.fullmatch(get_text(paragraph)) for paragraph, pattern in inner_pairs):
        return first_match.start(), last_match.end()
    return None


def _iter_remaining_locations(package: Package, old: str, tracker: Tracker | None) -> Iterator[str]:
    if tracker:
        return
    word_pattern = re.compile(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])")
    for part_pattern, xpath, description in _UNEDITED_LOCATIONS:
        values = (value for name in package.find_parts(part_pattern) for value in package.get_root(name).xpath(xpath))
        if any(map(word_pattern.search, values)):
            yield description
