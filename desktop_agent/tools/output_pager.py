"""Tool output that is too long for one result. The model reads the rest through `read_file`, one part at a time."""

import math
from dataclasses import dataclass

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError

_FOOTER_CHARS = 200


@dataclass(frozen=True)
class _StoredOutput:
    text: str
    part_chars: int
    unread_parts: set[int]


class OutputPager:
    def __init__(self, max_chars: int, *, can_continue: bool) -> None:
        """`can_continue` is whether the model has `read_file`."""
        self._max_chars = max_chars
        self._can_continue = can_continue
        self._outputs: dict[str, _StoredOutput] = {}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._outputs

    @property
    def has_unread_parts(self) -> bool:
        return any(output.unread_parts for output in self._outputs.values())

    def limit_output(self, text: str, *, keep_end: bool = False) -> str:
        """Return `text`, or its first part with a footer that says how much is missing and how to read on.

        With `keep_end`, the middle is omitted instead, since the cause of a failure is at the end.
        """
        if len(text) <= self._max_chars:
            return text
        if keep_end:
            return formatting.truncate_middle(text, self._max_chars)
        part_chars = max(_FOOTER_CHARS, self._max_chars - _FOOTER_CHARS)
        name = f"output:{len(self._outputs) + 1}"
        self._outputs[name] = _StoredOutput(text, part_chars, set(range(1, math.ceil(len(text) / part_chars) + 1)))
        return self.read_part(name, 1)

    def read_part(self, name: str, part: int) -> str:
        output = self._outputs[name]
        part_count = math.ceil(len(output.text) / output.part_chars)
        if not 1 <= part <= part_count:
            raise ToolError(f"{name} has {formatting.format_count(part_count, 'part')}.")
        output.unread_parts.discard(part)
        end = min(part * output.part_chars, len(output.text))
        footer = f"Part {part} of {part_count:,}."
        if part < part_count:
            footer += f" {len(output.text) - end:,} of {len(output.text):,} characters follow, not shown."
            if self._can_continue:
                footer += f' read_file(path="{name}", part={part + 1}) continues.'
        return f"{output.text[(part - 1) * output.part_chars : end]}\n[{footer}]"
