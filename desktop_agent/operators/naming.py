"""Templates for file and directory names, such as "{year}/{date} {sender}"."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from posixpath import basename, dirname, splitext

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
DATE_FORMATS = {"date": "%Y-%m-%d", "year": "%Y", "month": "%m", "month name": "%B", "day": "%d"}
NAME_CASES = {"lowercase name": str.lower, "uppercase name": str.upper, "capitalized name": str.title}
_PATH_PLACEHOLDERS = ("name", "folder", "extension", "number", "today")
_UNSAFE = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f\u200b-\u200f\u2028-\u202e\u2066-\u2069]+')
_MAX_VALUE_CHARS = 80


def list_content_fields(template: str) -> list[str]:
    """The placeholders of `template` whose values have to be extracted from the document."""
    names = dict.fromkeys(PLACEHOLDER.findall(template))
    return [name for name in names if name not in (*_PATH_PLACEHOLDERS, *DATE_FORMATS, *NAME_CASES)]


def needs_date(template: str) -> bool:
    return any(name in DATE_FORMATS for name in PLACEHOLDER.findall(template))


def get_path_values(path: str, number: str, day: date | None) -> dict[str, str]:
    stem, suffix = splitext(basename(path))
    values = dict(
        zip(
            _PATH_PLACEHOLDERS,
            (stem, basename(dirname(path)), suffix[1:].lower(), number, str(date.today())),
            strict=True,
        )
    )
    values |= {name: convert(stem) for name, convert in NAME_CASES.items()}
    if day:
        values |= {name: day.strftime(pattern) for name, pattern in DATE_FORMATS.items()}
    return values


def render_template(template: str, values: Mapping[str, str]) -> str:
    """Raises KeyError for a placeholder without a usable value. A value can never add a path segment."""

    def substitute(match: re.Match[str]) -> str:
        if value := sanitize_name(values.get(match[1], "")):
            return value
        raise KeyError(match[1])

    return PLACEHOLDER.sub(substitute, template)


def render_name(path: str, template: str, values: Mapping[str, str], substitution: Sequence[str] = ()) -> str:
    """The new name of `path`. `substitution` is an old and a new text: the whole suffix, or any part of the rest."""
    stem, suffix = splitext(basename(path))
    if template:
        stem = render_template(template, values)
        if suffix and stem.lower().endswith(suffix.lower()):
            stem, suffix = splitext(stem)
    if substitution:
        old, new = substitution
        if old.lower() == suffix.lower():
            return stem + _UNSAFE.sub("-", new)
        stem = stem.replace(old, _UNSAFE.sub("-", new)).strip() or stem
    return stem + suffix


def split_name(name: str) -> list[str]:
    """Into runs of letters, runs of digits and single other characters."""
    return re.findall(r"[^\W\d_]+|\d+|.", name)


def sanitize_name(value: str) -> str:
    return " ".join(_UNSAFE.sub("-", value).split())[:_MAX_VALUE_CHARS].strip(" .-~")
