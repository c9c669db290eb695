"""Document content without a file format: the input of the Word and PDF writers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from desktop_agent.documents.tables.cells import is_numeric_text
from desktop_agent.documents.text_cleanup import remove_control_characters

type Style = Literal["body", "heading", "item", "quote", "code"]

MARGIN_POINTS = 71  # 2.5 cm
FONT_POINTS = 11
PARAGRAPH_GAP_POINTS = 8
HEADING_POINTS = (20, 15, 12.5, 11, 11, 11)
HEADING_COLOR = "1F3864"
HEADER_FILL_COLOR = "E8EDF5"
BORDER_COLOR = "B4BCC8"
LINK_COLOR = "0B57D0"
MAX_LIST_DEPTH = 3
_MAX_PORTRAIT_COLUMNS = 7
_MAX_COLUMN_CHARACTERS = 45
_CELL_PADDING_CHARACTERS = 3


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    code: bool = False
    link: str = ""


@dataclass
class TextBlock:
    spans: list[Span]
    style: Style = "body"
    level: int = 1  # of a heading or a list item
    number: int | None = None  # of an item in a numbered list
    is_continued: bool = False  # the next block is the next line of the same paragraph, so no gap follows
    alignment: Literal["left", "center", "right"] = "left"
    gap_before_points: int = 0
    keep_with_next: bool = False

    @property
    def text(self) -> str:
        return join_spans(self.spans)


@dataclass
class TableBlock:
    rows: list[list[list[Span]]]  # rectangular
    has_header: bool = True
    alignments: list[str] = field(default_factory=list)  # per column; empty where unspecified

    def get_alignments(self) -> list[str]:
        """Return the alignment of each column. Amounts are right-aligned unless `alignments` says otherwise."""
        result = []
        for index, column in enumerate(zip(*self.rows[self.has_header :] or self.rows, strict=True)):
            texts = [text for cell in column if (text := join_spans(cell).strip())]
            default = "right" if texts and all(map(is_numeric_text, texts)) else "left"
            result.append((self.alignments[index] if self.alignments else "") or default)
        return result

    def compute_column_widths(self, total_width: float) -> list[float]:
        """Give each column the width of its longest word, and share the rest by the length of its text."""
        columns = [[join_spans(cell) for cell in column] for column in zip(*self.rows, strict=True)]
        preferred = [_measure_width(column) for column in columns]
        minimum = [_measure_width(" ".join(column).split()) for column in columns]
        available = total_width / (FONT_POINTS / 2)
        flexible_width = sum(preferred) - sum(minimum)
        share = min(max((available - sum(minimum)) / flexible_width, 0), 1) if flexible_width else 0
        weights = [low + (high - low) * share for low, high in zip(minimum, preferred, strict=True)]
        return [total_width * weight / sum(weights) for weight in weights]


@dataclass
class ImageBlock:
    data: bytes
    width_points: float
    height_points: float


class RuleBlock:
    """A horizontal line."""


class PageBreakBlock:
    pass


type Block = TextBlock | TableBlock | ImageBlock | RuleBlock | PageBreakBlock


def join_spans(spans: Sequence[Span]) -> str:
    return "".join(span.text for span in spans)


def get_title(blocks: Sequence[Block]) -> str:
    return next((block.text for block in blocks if isinstance(block, TextBlock) and block.style == "heading"), "")


def orient_page(blocks: Sequence[Block], page_size: Sequence[float]) -> tuple[float, float]:
    """Return the page's width and height, in landscape if a table has too many columns for portrait."""
    width, height = page_size
    if any(isinstance(block, TableBlock) and len(block.rows[0]) > _MAX_PORTRAIT_COLUMNS for block in blocks):
        return height, width
    return width, height


def parse_plain_text(text: str) -> list[TextBlock]:
    """Return a block for each line, with no markup interpreted. Blank lines become gaps."""
    blocks = []
    for paragraph in re.split(r"\n\s*\n", remove_control_characters(text)):
        blocks += [TextBlock([Span(line)], is_continued=True) for line in paragraph.split("\n") if line.strip()]
        if blocks:
            blocks[-1].is_continued = False
    return blocks


def _measure_width(texts: Sequence[str]) -> int:
    return min(max(map(len, texts), default=0), _MAX_COLUMN_CHARACTERS) + _CELL_PADDING_CHARACTERS
