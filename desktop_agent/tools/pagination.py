"""A long text, one part at a time."""

import math

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError


def get_text_part(text: str, part: int, size: int) -> str:
    part_count = max(1, math.ceil(len(text) / size))
    if not 1 <= part <= part_count:
        raise ToolError(f"It has {formatting.format_count(part_count, 'part')}.")
    if part_count == 1:
        return text
    hint = f" Pass part={part + 1} for more." if part < part_count else ""
    return f"{text[(part - 1) * size : part * size]}\n[Part {part} of {part_count:,}.{hint}]"
