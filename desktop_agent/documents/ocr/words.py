"""The output types of OCR. They are plain tuples, so that marshal can serialise them."""

from typing import NamedTuple

from desktop_agent.documents.errors import OMISSION_MARKER

type Rectangle = tuple[float, float, float, float]  # left, top, right, bottom; 0..1 from the page's top left corner


class Word(NamedTuple):
    text: str
    separator: str  # the whitespace that follows the word: a space, a tab between columns, or a newline
    confidence: float  # the lowest probability among its characters
    rectangle: Rectangle


ILLEGIBLE_TEXT_NOTE = Word(
    f"{OMISSION_MARKER} some of the text is illegible, or in an alphabet that is not supported)",
    "\n",
    0.0,
    (0, 0, 0, 0),
)


def join_words(words: list[Word]) -> str:
    return "".join(word.text + word.separator for word in words).strip()
