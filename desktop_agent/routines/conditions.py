"""Conversion between a `FileSelection` and the list of conditions that the plan editor shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, get_args

from desktop_agent.core.errors import SetupError
from desktop_agent.operators.select import FileSelection, Relation

RELATIONS: tuple[str, ...] = tuple(relation for relation in get_args(Relation) if relation != "any")
_LIST_FIELDS = ("patterns", "exclude", "excluded_content")
_DATE_FIELDS = ("dated_from", "dated_to")
_SIZE_FIELDS = ("min_bytes", "max_bytes")
_BYTES_PER_MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Condition:
    """`kind` is a field of `FileSelection`, or one of `RELATIONS`, which has no `value`. A size is in megabytes."""

    kind: str
    value: str = ""


def list_conditions(selection: FileSelection) -> list[Condition]:
    conditions = []
    for name, value in vars(selection).items():
        if name == "relation":
            conditions += [Condition(value)] if value in RELATIONS else []
        elif name in _LIST_FIELDS:
            conditions += [Condition(name, item) for item in value]
        elif name in _SIZE_FIELDS and value:
            conditions.append(Condition(name, f"{Decimal(value) / _BYTES_PER_MEGABYTE:f}"))
        elif name != "is_shallow" and value:
            conditions.append(Condition(name, value))
    return conditions


def build_selection(conditions: Iterable[Condition], *, is_shallow: bool) -> FileSelection:
    """Raise `SetupError` for an empty or malformed value, and for a repeated condition that allows only one."""
    fields: dict[str, Any] = {}
    for condition in conditions:
        name = "relation" if condition.kind in RELATIONS else condition.kind
        if name in _LIST_FIELDS:
            fields[name] = (*fields.get(name, ()), _parse_value(condition))
        elif name in fields:
            raise SetupError("Two conditions are of the same kind. Remove one of them.")
        else:
            fields[name] = _parse_value(condition)
    return FileSelection(is_shallow=is_shallow, **fields)


def _parse_value(condition: Condition) -> str | int:
    text = condition.value.strip()
    if condition.kind in RELATIONS:
        return condition.kind
    if not text:
        raise SetupError("A condition is empty. Fill it in or remove it.")
    if condition.kind in _DATE_FIELDS:
        try:
            return str(date.fromisoformat(text))
        except ValueError:
            raise SetupError(f"“{text}” is not a date. Write it as year-month-day, such as 2026-12-31.") from None
    return _parse_size(text) if condition.kind in _SIZE_FIELDS else text


def _parse_size(text: str) -> int:
    try:
        byte_count = int(Decimal(text.replace(",", ".")) * _BYTES_PER_MEGABYTE)
    except ValueError, ArithmeticError:
        byte_count = 0
    if byte_count <= 0:
        raise SetupError(f"“{text}” is not a size. Give a number of megabytes, such as 2.5.")
    return byte_count
