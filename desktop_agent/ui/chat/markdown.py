"""A model's Markdown as blocks of Qt rich text. Raw HTML and images are disabled, so nothing is loaded."""

import html
import threading
from dataclasses import dataclass
from functools import cache, lru_cache

from markdown_it import MarkdownIt

from desktop_agent.ui.theme import get_color

_MIN_BLOCK_CHARS = 1200  # a streamed reply redraws only its last blocks
_REPARSED_BLOCKS = 2
_MAX_HIGHLIGHTED_CHARS = 30_000
_import_lock = threading.Lock()


@dataclass(frozen=True)
class Block:
    """Rich text, or plain code if `language` is not None."""

    text: str
    language: str | None = None


class BlockParser:
    """Splits a text that may grow. Only its last two blocks are parsed again."""

    def __init__(self) -> None:
        self._final_blocks: list[Block] = []
        self._offset = 0

    def parse(self, markdown: str) -> list[Block]:
        source = markdown.replace("\r\n", "\n").replace("\r", "\n")[self._offset :]
        parsed_blocks = _split_blocks(source)
        blocks = self._final_blocks + [block for _, block in parsed_blocks]
        if len(parsed_blocks) > _REPARSED_BLOCKS:
            self._final_blocks = blocks[:-_REPARSED_BLOCKS]
            self._offset += sum(len(line) + 1 for line in source.split("\n")[: parsed_blocks[-_REPARSED_BLOCKS][0]])
        return blocks


def build_style_sheet() -> str:
    return f"""
        p, ul, ol, blockquote {{ margin-top: 0; margin-bottom: 8px; }}
        p, li {{ line-height: 112%; }}
        h1, h2, h3, h4, h5, h6 {{ margin-top: 10px; margin-bottom: 5px; font-weight: 600; }}
        h1 {{ font-size: x-large; }} h2, h3 {{ font-size: large; }} h4, h5, h6 {{ font-size: medium; }}
        strong {{ font-weight: 600; }}
        a {{ color: {get_color("accent")}; text-decoration: none; }}
        blockquote {{ margin-left: 16px; color: {get_color("muted")}; }}
        code {{ background: {get_color("soft")}; }}
        pre {{ white-space: pre-wrap; margin: 0; }}
        table {{ border-collapse: collapse; margin-top: 2px; margin-bottom: 10px; }}
        th, td {{ border-bottom: 1px solid {get_color("line")}; padding: 5px 22px 5px 0; }}
        th {{ color: {get_color("muted")}; font-weight: 600; border-bottom-color: {get_color("edge")};
            text-align: left; }}
    """


def format_plain_code(code: str) -> str:
    return f"<pre>{html.escape(code)}</pre>"


@lru_cache(64)
def highlight_code(code: str, language: str, *, dark: bool) -> str:
    """Return highlighted HTML. This blocks: the first use of a language compiles its lexer."""
    with _import_lock:  # pygments replaces its modules during import, which is not thread-safe
        from pygments import highlight
        from pygments.formatters import HtmlFormatter
        from pygments.lexers import get_lexer_by_name
        from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return format_plain_code(code)
    if len(code) > _MAX_HIGHLIGHTED_CHARS:
        return format_plain_code(code)
    spans = highlight(code, lexer, HtmlFormatter(style="one-dark" if dark else "xcode", noclasses=True, nowrap=True))
    return "<pre>" + str(spans).removesuffix("\n") + "</pre>"


@cache
def _get_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]
    return parser.disable("image")


def _split_blocks(source: str) -> list[tuple[int, Block]]:
    """Return each block with the index of its first line."""
    parser = _get_parser()
    blocks = list[tuple[int, Block]]()
    tokens = parser.parse(source)
    starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.nesting >= 0]
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False):
        first = tokens[start]
        line = first.map[0] if first.map else 0
        if first.type in ("fence", "code_block"):
            blocks.append((line, Block(first.content.removesuffix("\n"), first.info.strip().partition(" ")[0])))
            continue
        text = parser.renderer.render(tokens[start:end], parser.options, {})
        if blocks and blocks[-1][1].language is None and len(blocks[-1][1].text) < _MIN_BLOCK_CHARS:
            line, previous_block = blocks.pop()
            text = previous_block.text + text
        blocks.append((line, Block(text)))
    return blocks
