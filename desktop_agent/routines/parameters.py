"""A routine's parameters: the dates and file names that differ between runs."""

import ast
import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from posixpath import basename, splitext
from typing import Literal, get_args

from desktop_agent.core.errors import RunStopped
from desktop_agent.core.messages import Json

Moment = Literal["today", "yesterday", "this month", "last month", "this year", "last year"]
Meaning = Moment | Literal["the new file", "fixed"]
_DAYS = ("%Y-%m-%d", "%Y_%m_%d", "%Y%m%d", "%d-%m-%Y", "%d.%m.%Y", "%d/%m/%Y", "%m-%d-%Y", "%m/%d/%Y")
_MONTHS = ("%Y-%m", "%Y_%m", "%Y/%m", "%Y%m", "%m-%Y", "%m/%Y", "%B", "%b")
_FORMS: dict[Moment, Sequence[str]] = dict(
    zip(get_args(Moment), (_DAYS, _DAYS, _MONTHS, _MONTHS, ("%Y",), ("%Y",)), strict=True)
)
SQL_LITERAL = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|(?<![\w.])\d+(?:\.\d+)?""")
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;|&<>()])+""")


@dataclass(frozen=True)
class Blank:
    """`was` stands in the request and the code. A date has a strftime `form`; a `fixed` blank may have a `value`."""

    was: str
    means: Meaning = "fixed"
    form: str = ""
    value: str = ""

    def get_value(self, today: date, arrived: str | None = None) -> str:
        if self.means == "the new file":
            return arrived or self.was
        if self.means == "fixed":
            return self.value or self.was
        return _resolve_day(self.means, today).strftime(self.form)


def find_date_parameters(request: str, today: date, code: str = "") -> list[Blank]:
    """Return a parameter for each date in a task that ran on `today`."""
    found: dict[str, Blank] = {}
    for moment, forms in _FORMS.items():
        spelled = {form: _resolve_day(moment, today).strftime(form) for form in (*forms, "%Y")}
        present = [form for form, was in spelled.items() if re.search(_build_date_pattern(was), f"{request}\n{code}")]
        if "%b" in present and re.search(
            _build_date_pattern(spelled["%b"]), request
        ):  # the Jan of a request may well be a person
            present = [form for form in present if form != "%b"]
        # The year beside a month's name goes with that month, so that 2026/December is still right in January.
        for form in present if {"%B", "%b"} & set(present) else (form for form in present if form in forms):
            found.setdefault(spelled[form], Blank(spelled[form], moment, form))
    return list(found.values())


class ParameterBinder:
    """The parameter values of one run. A value is substituted as text, never as code."""

    def __init__(self, blanks: Sequence[Blank], today: date, arrived: str | None = None) -> None:
        substitutions: list[tuple[str, str, str]] = []  # the old text, its pattern, and the new text
        dates = [_build_date_pattern(blank.was) for blank in blanks if blank.form]
        for blank in blanks:
            old = blank.was
            new = blank.get_value(today, arrived)
            if blank.form:
                substitutions.append((old, _build_date_pattern(old), new))
                continue
            if blank.means == "fixed" and not blank.value and any(re.search(p, old) for p in dates):
                continue  # the date parameter inside this name is substituted instead
            substitutions += [
                (old, _build_name_pattern(old), new),
                (basename(old), _build_name_pattern(basename(old)), basename(new)),
            ]
            if blank.means == "the new file":  # what is named after the file, such as "may-total.xlsx"
                stem = splitext(basename(old))[0]
                pattern = rf"(?<![^\W_]){re.escape(stem)}(?=([_-][\w-]*)?\.[^\W\d]\w{{1,3}}\b)"
                substitutions.append((stem, pattern, splitext(basename(new))[0]))
        self._substitutions = sorted(substitutions, key=lambda substitution: -len(substitution[0]))
        self._pattern = re.compile(
            "|".join(f"(?P<_{index}>{substitution[1]})" for index, substitution in enumerate(self._substitutions))
            or "(?!)"
        )

    def bind_text(self, text: str) -> str:
        return self._pattern.sub(self._substitute, text)

    def remove_parameters(self, text: str) -> str:
        return self._pattern.sub(" ", text)

    def bind_arguments(self, args: Json) -> Json:
        return {key: self._bind_value(key, value) for key, value in args.items()}

    def _bind_value(self, key: str, value: object) -> object:
        binders = {
            "code": self._bind_python,
            "command": self._bind_shell,
            "sql": self._bind_sql,
            "listed_in_sql": self._bind_sql,
        }
        match value:
            case str():
                return binders.get(key, self.bind_text)(value)
            case list() | tuple():
                return [self._bind_value("", item) for item in value]
            case dict():
                return self.bind_arguments(value)
        return value

    def _bind_sql(self, sql: str) -> str:
        def bind_token(match: re.Match[str]) -> str:
            token = match[0]
            if token[0].isdecimal():
                return value if (value := self.bind_text(token)).isdecimal() else token
            quote = token[0]
            return quote + self.bind_text(token[1:-1].replace(quote * 2, quote)).replace(quote, quote * 2) + quote

        return SQL_LITERAL.sub(bind_token, sql)

    def _substitute(self, found: re.Match[str]) -> str:
        old, _, new = self._substitutions[int(str(found.lastgroup)[1:])]
        return new if found[0] == old else new.upper() if found[0].isupper() else new.lower()

    def _bind_python(self, code: str) -> str:
        tree = ast.parse(textwrap.dedent(code))
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = self.bind_text(node.value)
            elif isinstance(node, ast.Constant) and type(node.value) is int:  # a year
                node.value = int(new) if (new := self.bind_text(str(node.value))).isdecimal() else node.value
        return ast.unparse(tree)

    def _bind_shell(self, command: str) -> str:
        def bind_word(found: re.Match[str]) -> str:
            (old,) = shlex.split(found[0])
            if (new := self.bind_text(old)) == old:
                return found[0]
            if not re.search(r"[*?$`\[{~]", self.remove_parameters(old)):
                return shlex.quote(f"./{new}" if new.startswith("-") and not old.startswith("-") else new)
            if all(re.fullmatch(r"\w[\w./-]*", self._substitute(blank)) for blank in self._pattern.finditer(old)):
                return self.bind_text(found[0])
            raise RunStopped("blocked", f"The name in {new} cannot be put safely into the saved command.")

        return _SHELL_WORD.sub(bind_word, command)


def _resolve_day(moment: Moment, today: date) -> date:
    match moment:
        case "yesterday":
            return today - timedelta(days=1)
        case "last month":
            return today.replace(day=1) - timedelta(days=1)
        case "last year":
            return date(today.year - 1, 12, 31)
    return today


def _build_date_pattern(text: str) -> str:
    """Never a part of a longer date or word. In lower case and between words, "may" and "march" are verbs."""
    if text[0].isdigit():
        return rf"(?<!\d)(?<!\d[-./_]){re.escape(text)}(?![-./_]?\d)"
    return rf"(?<![^\W\d_])(?!(?<= )(?:may|march|mar) )(?i:{re.escape(text)})(?![^\W\d_])"


def _build_name_pattern(name: str) -> str:
    return rf"(?<![\w-]){re.escape(name)}(?![\w-]|\.\w)"
