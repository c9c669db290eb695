"""Translation catalogs, one JSON file per language. English is the source language and the fallback.

`strings` maps a source literal to its translation, or to a list of plural forms. The library always produces English,
because models read and chats store its text, so the window matches the finished text against templates when it
displays the text. `templates` has one section for each kind of text, so that a short template matches only its kind:

- message: errors, notices, doubts and answers, one or more sentences to a line.
- plan: the plan of a task and the summary of a step.
- phrase: a reason or a doubt that is not a sentence. Several are separated by semicolons.
- selection: the files and the destination in a plan. These templates are ordered from the outermost clause inwards.

A field's format specification is one of these kinds, "changes" for a summary of changes, or "number".
"""

import json
import re
import string
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, override

from desktop_agent.core.message_templates import MessageTemplate, TemplateMatch, match_sentences, match_template

type TextKind = Literal["message", "plan", "phrase", "selection", "changes"]

_MAX_LINE_CHARS = 4000
_MAX_LINES = 200
_MAX_NESTING_DEPTH = 10
# These parse the output of `formatting.summarize_changes`.
_ACTION = r"(?:(?:create|delete|move|rename)d?|edit(?:ed)?)(?: and edit(?:ed)?)?"
_CHANGE_SEPARATOR = re.compile(rf", (?={_ACTION} )")
_CHANGE = re.compile(rf"({_ACTION}) (.+)", re.IGNORECASE)
_COUNTED_TARGET = re.compile(r"(\d[\d,]*) (files|items)(?: to (.+))?")


class Language(NamedTuple):
    native_name: str
    group_separator: str = ","
    decimal_separator: str = "."
    get_plural_index: Callable[[int], int] = lambda count: int(count != 1)


LANGUAGES = {
    "en": Language("English"),
    "de": Language("Deutsch", ".", ","),
    "es": Language("Español", ".", ","),
    "fr": Language("Français", "\u202f", ",", lambda count: int(count > 1)),
}


@dataclass
class Catalog(string.Formatter):
    language: Language = LANGUAGES["en"]
    strings: Mapping[str, Any] = field(default_factory=dict)
    templates: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        """The stem of `path` is a key of `LANGUAGES`."""
        return cls(LANGUAGES[path.stem], **json.loads(path.read_bytes()))

    def tr(self, text: str, /, **values: object) -> str:
        template: str = self.strings.get(text) or text
        return self.vformat(template, (), values) if values else template

    def tr_plural(self, singular: str, plural: str, /, count: int, **values: object) -> str:
        if forms := self.strings.get(plural):
            template = forms[self.language.get_plural_index(count)]
        else:
            template = singular if count == 1 else plural
        return self.vformat(template, (), values | {"count": count})

    def translate_message(self, text: str, kind: TextKind = "message") -> str:
        """Translate the parts of `text` that match a template of `kind`, and return the other parts unchanged."""
        if not self.templates:
            return text
        lines = text.split("\n")
        return "\n".join([*(self._translate_text(line, kind, 0) for line in lines[:_MAX_LINES]), *lines[_MAX_LINES:]])

    @override
    def format_field(self, value: object, format_spec: str) -> str:
        text = format(value, format_spec)
        return self._localize_number(text) if isinstance(value, int | float) and format_spec else text

    def _translate_text(self, text: str, kind: str | None, depth: int) -> str:
        if kind is None or depth > _MAX_NESTING_DEPTH or len(text) > _MAX_LINE_CHARS:
            return text
        templates = self._parsed_templates.get(kind, [])
        match kind:
            case "number":
                return self._localize_number(text)
            case "changes":
                summary = ", ".join(map(self._translate_change, _CHANGE_SEPARATOR.split(text)))
                return summary[:1].upper() + summary[1:] if _CHANGE.match(text) else text
            case "message":
                return " ".join(self._render_match(match, depth) for match in match_sentences(text, templates))
            case "phrase":
                return "; ".join(self._translate_phrase(phrase, depth) for phrase in text.split("; "))
        match = match_template(text, templates)
        if kind == "plan" and not match.template:  # a plan that is held in a variable is collected as a message
            return self._translate_text(text, "message", depth)
        return self._render_match(match, depth)

    def _translate_phrase(self, phrase: str, depth: int) -> str:
        """The doubt of a field has the prefix "name: "."""
        templates = self._parsed_templates.get("phrase", [])
        match = match_template(phrase, templates)
        name, separator, doubt = phrase.partition(": ")
        if match.template or not separator:
            return self._render_match(match, depth)
        return f"{name}: {self._render_match(match_template(doubt, templates), depth)}"

    def _translate_change(self, text: str) -> str:
        if not (change := _CHANGE.fullmatch(text)):
            return text
        action, target = change.groups()
        if counted := _COUNTED_TARGET.fullmatch(target):
            digits, noun, directory = counted.groups()
            count = int(digits.replace(",", ""))
            if noun == "files":
                target = self.tr_plural("{count:,} file", "{count:,} files", count)
            else:
                target = self.tr_plural("{count:,} item", "{count:,} items", count)
            if directory == "the top folder":
                target = self.tr("{files} to the top folder", files=target)
            elif directory:
                target = self.tr("{files} to {folder}", files=target, folder=directory)
        source = f"{action.lower()} {{target}}"
        return str(self.strings.get(source) or source).format(target=target)

    def _render_match(self, match: TemplateMatch, depth: int) -> str:
        if not match.template:
            return match.text
        fields = zip(match.values, match.template.field_kinds, strict=True)
        return match.template.translation.format(*(self._translate_text(*pair, depth + 1) for pair in fields))

    def _localize_number(self, text: str) -> str:
        return text.translate({ord(","): self.language.group_separator, ord("."): self.language.decimal_separator})

    @cached_property
    def _parsed_templates(self) -> dict[str, list[MessageTemplate]]:
        """The translated templates of each kind, in matching order."""
        sections = {}
        for kind, entries in self.templates.items():
            sections[kind] = [MessageTemplate.parse_source(source, text) for source, text in entries.items() if text]
            if kind != "selection":
                sections[kind].sort(key=MessageTemplate.get_priority, reverse=True)
        return sections


ENGLISH = Catalog()
