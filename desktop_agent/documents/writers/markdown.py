"""Markdown to document content. Raw HTML stays text, and each line of the source stays a line."""

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from desktop_agent.documents.text_cleanup import remove_control_characters
from desktop_agent.documents.writers.content import (
    MAX_LIST_DEPTH,
    Block,
    RuleBlock,
    Span,
    Style,
    TableBlock,
    TextBlock,
)

_LINK_SCHEMES = ("http://", "https://", "mailto:", "tel:")
_FENCE = re.compile(r"\s*(```|~~~)")
_BLOCK_START = re.compile(r"\s|([-*+]|\d+[.)]) |>|$")
_LIST_ITEM = re.compile(r"\s*([-*+]|\d+[.)]) |>")
# Characters that Markdown would consume where the author meant them literally: a line to sign on, a
# multiplication sign, and the backslashes of a Windows path.
_LITERAL_TEXT = re.compile(r"`[^`]*`|(_{3,}|(?<=\d)\*(?=\d)|\\(?=\\\w)|(?<=\w)\\(?=[.$])|\\$)")


def parse_markdown(text: str) -> list[Block]:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "lheading", "reference"])
    tokens = parser.parse("\n".join(_normalize_lines(remove_control_characters(text))))
    return list(_convert_blocks(SyntaxTreeNode(tokens), "body", 0))


def _normalize_lines(text: str) -> Iterator[str]:
    """Escape literal characters, and end a list or table at the first line that is not a part of it."""
    is_code = False
    previous = ""
    for source_line in text.split("\n"):
        line = source_line
        if _FENCE.match(line):
            is_code = not is_code
        elif not is_code:
            line = re.sub(r"^(\s*)• ", r"\1- ", line)
            line = _LITERAL_TEXT.sub(lambda match: re.sub("(.)", r"\\\1", match[1]) if match[1] else match[0], line)
            ends_list = _LIST_ITEM.match(previous) and not _BLOCK_START.match(line)
            if ends_list or ("|" in previous and "|" not in line):
                yield ""
        yield line
        previous = line


def _convert_blocks(parent: SyntaxTreeNode, style: Style, depth: int) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "heading":
                yield TextBlock(_convert_inline(node), "heading", int(node.tag[1]))
            case "paragraph":
                yield from _split_lines(_convert_inline(node), style)
            case "fence":
                yield from _split_lines([Span(node.content.removesuffix("\n"))], "code")
            case "bullet_list" | "ordered_list":
                yield from _convert_list(node, depth + 1)
            case "blockquote":
                yield from _convert_blocks(node, "quote", depth)
            case "table":
                yield _convert_table(node)
            case "hr":
                yield RuleBlock()


def _convert_list(node: SyntaxTreeNode, depth: int) -> Iterator[Block]:
    written_numbers = [int(item.info) for item in node.children if item.info]
    if len(set(written_numbers)) == 1:  # "1." on every line asks for automatic numbers
        written_numbers = list(range(written_numbers[0], written_numbers[0] + len(written_numbers)))
    for index, item in enumerate(node.children):
        spans: list[Span] = []
        while item.children and item.children[0].type == "paragraph":
            if spans:
                spans.append(Span("\n"))
            spans += _convert_inline(item.children.pop(0))
        number = written_numbers[index] if written_numbers else None
        yield TextBlock(spans, "item", min(depth, MAX_LIST_DEPTH), number)
        yield from _convert_blocks(item, "body", depth)


def _convert_table(node: SyntaxTreeNode) -> TableBlock:
    rows = [row for section in node.children for row in section.children]
    alignments = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in rows[0].children]
    cells = [
        [[replace(span, text=re.sub(r"<br ?/?>", "\n", span.text)) for span in _convert_inline(cell)] for cell in row]
        for row in (row.children for row in rows)
    ]
    has_header = any(span.text for cell in cells[0] for span in cell)
    return TableBlock(cells if has_header else cells[1:] or cells, has_header, alignments)


def _convert_inline(parent: SyntaxTreeNode, inherited: Span | None = None) -> list[Span]:
    inherited = inherited or Span("")
    spans = []
    for node in parent.children:
        match node.type:
            case "softbreak" | "hardbreak":
                spans.append(replace(inherited, text="\n"))
            case "code_inline":
                spans.append(replace(inherited, text=node.content, code=True))
            case "strong":
                spans += _convert_inline(node, replace(inherited, bold=True))
            case "em":
                spans += _convert_inline(node, replace(inherited, italic=True))
            case "link":
                target = str(node.attrs["href"])
                spans += _convert_inline(
                    node, replace(inherited, link=target if target.startswith(_LINK_SCHEMES) else "")
                )
            case "inline" | "image":
                spans += _convert_inline(node, inherited)
            case _ if node.content:
                spans.append(replace(inherited, text=node.content))
    return spans


def _split_lines(spans: list[Span], style: Style) -> list[TextBlock]:
    blocks = [TextBlock([], style)]
    for span in spans:
        for index, fragment in enumerate(span.text.split("\n")):
            if index:
                blocks[-1].is_continued = True
                blocks.append(TextBlock([], style))
            if fragment:
                blocks[-1].spans.append(replace(span, text=fragment))
    return blocks
