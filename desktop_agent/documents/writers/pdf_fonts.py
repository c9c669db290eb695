"""The fonts of a new PDF, and reportlab markup that selects a font for each character."""

import functools
import importlib.util
import re
import unicodedata
from html import escape
from itertools import groupby
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

from desktop_agent.core.errors import ToolError

SANS = "DejaVuSans"
MONO = "DejaVuSansMono"
# Standard fonts that PDF viewers supply, each with an encoding that approximates its character set.
_CJK_FONTS = {"STSong-Light": "gbk", "HeiseiKakuGo-W5": "cp932", "HYGothic-Medium": "euc_kr"}


@functools.cache
def register_fonts() -> dict[str, frozenset[int]]:
    """Register both families, and return the code points of each. The files come with matplotlib."""
    specification = importlib.util.find_spec("matplotlib")
    assert specification and specification.origin
    directory = Path(specification.origin).parent / "mpl-data/fonts/ttf"
    code_points = {}
    for family in (SANS, MONO):
        names = [f"{family}{variant}" for variant in ("", "-Bold", "-Oblique", "-BoldOblique")]
        fonts = [TTFont(name, str(directory / f"{name}.ttf")) for name in names]
        for font in fonts:
            pdfmetrics.registerFont(font)
        pdfmetrics.registerFontFamily(family, *names)
        code_points[family] = frozenset(fonts[0].face.charToGlyph)
    for name in _CJK_FONTS:
        pdfmetrics.registerFont(UnicodeCIDFont(name))
    return code_points


def create_markup(text: str, family: str) -> str:
    """Escape `text`, and switch fonts where `family` has no glyph. Raise `ToolError` if no font has one."""
    text = unicodedata.normalize("NFC", text).expandtabs(4)
    cjk_fonts = sorted(_CJK_FONTS, key=lambda name: name != _guess_cjk_font(text))
    fragments = []
    for font, characters in groupby(text, lambda character: _select_font(character, family, tuple(cjk_fonts))):
        fragment = escape("".join(characters), quote=False).replace("\n", "<br/>")
        fragment = re.sub(r" (?= )", "&nbsp;", fragment)
        fragments.append(f'<font face="{font}">{fragment}</font>' if font else fragment)
    return "".join(fragments)


def _guess_cjk_font(text: str) -> str:
    if re.search("[\u3040-\u30ff]", text):
        return "HeiseiKakuGo-W5"
    return "HYGothic-Medium" if re.search("[\uac00-\ud7af]", text) else "STSong-Light"


@functools.cache
def _select_font(character: str, family: str, cjk_fonts: tuple[str, ...]) -> str | None:
    """Return None for the paragraph's own font."""
    code_points = register_fonts()
    if unicodedata.bidirectional(character) in ("R", "AL"):
        raise ToolError(f"a PDF cannot be set right to left, as {character!r} requires; save it as .docx")
    if character.isspace() or ord(character) in code_points[family]:
        return None
    if ord(character) in code_points[SANS]:
        return SANS
    for name in cjk_fonts:
        if character.encode(_CJK_FONTS[name], "ignore"):
            return name
    raise ToolError(f"the PDF font has no {character!r}; save it as .docx")
