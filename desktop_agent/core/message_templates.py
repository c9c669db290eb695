"""Matching of finished English text against the templates that produced it."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

_TEMPLATE_FIELD = re.compile(r"\{\d+(?::(\w+))?\}")
_NUMBER = re.compile(r"\d[\d,.]*")
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?!]) ")
_MAX_TEMPLATE_SENTENCES = 6


class MessageTemplate(NamedTuple):
    """`literals` surround the fields. A field's kind selects how its value is translated; None copies it."""

    literals: list[str]
    field_kinds: list[str | None]
    translation: str

    @classmethod
    def parse_source(cls, source: str, translation: str) -> Self:
        parts = _TEMPLATE_FIELD.split(source)
        return cls(parts[::2], list(parts[1::2]), translation)

    @property
    def literal_length(self) -> int:
        return sum(map(len, self.literals))

    def get_priority(self) -> tuple[bool, int]:
        """A template with a prefix goes first: one that starts with a field would take that prefix as its value."""
        return bool(self.literals[0]), self.literal_length

    def extract_values(self, text: str) -> list[str] | None:
        """Return the field values, or None if `text` does not match. There is no backtracking."""
        if not self.field_kinds:
            return [] if text == self.literals[0] else None
        prefix, *separators, suffix = self.literals
        if not (text.startswith(prefix) and text[len(prefix) :].endswith(suffix)):
            return None
        remainder = text[len(prefix) : len(text) - len(suffix)]
        values = []
        for separator in separators:
            value, found, remainder = remainder.partition(separator)
            if not found:
                return None
            values.append(value)
        values.append(remainder)
        numbers = (value for value, kind in zip(values, self.field_kinds, strict=True) if kind == "number")
        return values if all(map(_NUMBER.fullmatch, numbers)) else None


class TemplateMatch(NamedTuple):
    """`template` is None if no template matches `text`."""

    text: str
    template: MessageTemplate | None = None
    values: Sequence[str] = ()


def match_template(text: str, templates: Sequence[MessageTemplate]) -> TemplateMatch:
    for template in templates:
        if (values := template.extract_values(text)) is not None:
            return TemplateMatch(text, template, values)
    return TemplateMatch(text)


def match_sentences(line: str, templates: Sequence[MessageTemplate]) -> list[TemplateMatch]:
    """Split `line` into runs of sentences, so that the templates of the runs cover as much literal text as possible.

    In a tie the longer run wins, since a field may hold several sentences.
    """
    candidates = [template for template in templates if max(template.literals, key=len) in line]
    sentences = _SENTENCE_BOUNDARY.split(line) if candidates else [line]
    count = len(sentences)
    best_by_start: dict[int, tuple[int, list[TemplateMatch]]] = {count: (0, [])}
    for start in reversed(range(count)):
        options = []
        for end in [count, *range(min(count - 1, start + _MAX_TEMPLATE_SENTENCES), start, -1)]:
            match = match_template(" ".join(sentences[start:end]), candidates)
            score, later_matches = best_by_start[end]
            if match.template:
                score += match.template.literal_length
            options.append((score, [match, *later_matches]))
        best_by_start[start] = max(options, key=lambda option: option[0])
    return best_by_start[0][1]
