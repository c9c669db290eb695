"""The smallest edits that turn one string into another."""

import difflib
import re
from dataclasses import dataclass, replace
from itertools import accumulate
from os.path import commonprefix

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d\u3040-\u9fff]+|.", re.DOTALL)
_MAX_EXACT_DIFF_TOKENS = 2000  # above this, difflib skips frequent tokens to avoid quadratic time


@dataclass(frozen=True)
class TextEdit:
    """Replace the characters from `start` to `end` with `text`, formatted like the character at `format_index`."""

    start: int
    end: int
    text: str
    format_index: int

    def shift(self, offset: int) -> TextEdit:
        return TextEdit(self.start + offset, self.end + offset, self.text, self.format_index + offset)


def diff_words(old: str, new: str) -> list[TextEdit]:
    """Return edits of whole words, in ascending order."""
    old_tokens = _TOKEN.findall(old)
    new_tokens = _TOKEN.findall(new)
    offsets = [0, *accumulate(map(len, old_tokens))]
    matcher = difflib.SequenceMatcher(None, old_tokens, new_tokens, len(new_tokens) > _MAX_EXACT_DIFF_TOKENS)
    edits = []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            start = offsets[old_start]
            format_index = max(start - 1, 0) if operation == "insert" else start
            edits.append(TextEdit(start, offsets[old_end], "".join(new_tokens[new_start:new_end]), format_index))
    return edits


def diff_characters(old: str, new: str) -> list[TextEdit]:
    """Return the edits of `diff_words`, without the characters that a word shares with its replacement at each end."""
    return [_trim_edit(edit, old[edit.start : edit.end]) for edit in diff_words(old, new)]


def _trim_edit(edit: TextEdit, removed: str) -> TextEdit:
    if not removed:
        return edit
    prefix_length = len(commonprefix([removed, edit.text]))  # noqa: RUF071
    suffix_length = len(commonprefix([removed[prefix_length:][::-1], edit.text[prefix_length:][::-1]]))  # noqa: RUF071
    start = edit.start + prefix_length
    return replace(
        edit,
        start=start,
        end=edit.end - suffix_length,
        text=edit.text[prefix_length : len(edit.text) - suffix_length],
        format_index=min(start, edit.end - 1),
    )
