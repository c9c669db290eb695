"""Paragraphs addressed by index, and edits of them. In a text file, a paragraph is a line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.text import DecodedText

type Action = Literal["replace", "insert_before", "insert_after", "delete"]


@dataclass(frozen=True)
class Paragraph:
    index: int  # counts empty paragraphs too, so it changes only when a paragraph is inserted or deleted
    text: str
    location: str = "body"  # or table, text box, header, footer, footnote, endnote, comment
    style: str = ""


@dataclass(frozen=True)
class ParagraphEdit:
    action: Action
    index: int
    text: str = ""
    old: str = ""  # for "replace": the text to replace within the paragraph; empty for the whole paragraph


def sort_edits(edits: Sequence[ParagraphEdit], paragraph_count: int) -> list[ParagraphEdit]:
    """Validate the indexes, and order `edits` so that applying them one by one keeps inserted text in order."""
    for edit in edits:
        if not 0 <= edit.index < paragraph_count:
            raise ToolError(f"there is no paragraph {edit.index}; the indexes are 0 to {paragraph_count - 1}")
    return [
        *(edit for edit in edits if edit.action == "insert_before"),
        *(edit for edit in reversed(edits) if edit.action == "insert_after"),
        *(edit for edit in edits if edit.action == "replace"),
        *{edit.index: edit for edit in edits if edit.action == "delete"}.values(),
    ]


def split_lines(content: str) -> list[str]:
    """Split `content` into lines that keep their line endings."""
    return re.findall(r"[^\n]*\n|[^\n]+", content)


def edit_lines(text: DecodedText, edits: Sequence[ParagraphEdit]) -> str:
    """Return the content of `text` with `edits` applied."""
    has_final_newline = text.content.endswith("\n")
    lines = split_lines(text.content if has_final_newline else text.content + text.convert_line_endings("\n"))
    prefixes = [""] * len(lines)
    suffixes = [""] * len(lines)
    for edit in sort_edits(edits, len(lines)):
        line = lines[edit.index].rstrip("\r\n")
        if edit.action == "insert_before":
            prefixes[edit.index] += text.convert_line_endings(edit.text + "\n")
        elif edit.action == "insert_after":
            suffixes[edit.index] = text.convert_line_endings(edit.text + "\n") + suffixes[edit.index]
        elif edit.action == "delete":
            lines[edit.index] = ""
        elif edit.old in line:
            new_line = (
                line.replace(edit.old, text.convert_line_endings(edit.text))
                if edit.old
                else text.convert_line_endings(edit.text)
            )
            lines[edit.index] = new_line + lines[edit.index][len(line) :]
        else:
            raise ToolError(f"paragraph {edit.index} does not contain {edit.old!r}")
    content = "".join(map("".join, zip(prefixes, lines, suffixes, strict=True)))
    return content if has_final_newline else content.removesuffix("\n").removesuffix("\r")
