"""Formatting of changes, sizes and untrusted text. `catalog` defaults to English, which text for a model must be."""

import re
from collections.abc import Sequence
from posixpath import basename

from desktop_agent.core.changes import Change, Receipt, group_by_kind
from desktop_agent.core.messages import Progress
from desktop_agent.core.translation import ENGLISH, Catalog

_UNIT_FACTOR = 1000
_INVISIBLE_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape_invisible(text: str) -> str:
    """Escape control and bidirectional characters, which could disguise the displayed text."""
    return _INVISIBLE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_to_one_line(text: str) -> str:
    return escape_invisible(text).replace("\n", "\\n").replace("\t", "\\t")


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_size(number: float, catalog: Catalog = ENGLISH) -> str:
    if number < _UNIT_FACTOR:
        return catalog.tr("{size:.0f} bytes", size=number)
    if number < _UNIT_FACTOR**2:
        return catalog.tr("{size:.0f} KB", size=number / _UNIT_FACTOR)
    if number < _UNIT_FACTOR**3:
        return catalog.tr("{size:.0f} MB", size=number / _UNIT_FACTOR**2)
    return catalog.tr("{size:.1f} GB", size=number / _UNIT_FACTOR**3)


def format_progress(state: Progress, catalog: Catalog = ENGLISH) -> str:
    text = catalog.translate_message(state.text)
    if not state.total:
        return f"{text}…"
    return catalog.tr(
        "{text}: {done} of {total}",
        text=text,
        done=format_size(state.done, catalog),
        total=format_size(state.total, catalog),
    )


def truncate_middle(text: str, limit: int) -> str:
    """Truncate the middle of `text` to about `limit` characters, and state the number omitted."""
    if len(text) <= limit:
        return text
    head_chars = limit * 2 // 3
    tail_chars = limit // 3
    omitted_chars = len(text) - head_chars - tail_chars
    return f"{text[:head_chars]}\n[… {omitted_chars:,} characters cut …]\n{text[len(text) - tail_chars :]}"


def _get_action(change: Change) -> str:
    action = "rename" if _is_rename(change) else change.kind
    return f"{action} and edit" if change.source and change.rewrites else action


def _format_action(action: str, target: str, catalog: Catalog, *, past: bool) -> str:
    """Each phrase is translated whole, since languages differ in word order."""
    match action:
        case "create":
            templates = catalog.tr("create {target}"), catalog.tr("created {target}")
        case "edit":
            templates = catalog.tr("edit {target}"), catalog.tr("edited {target}")
        case "delete":
            templates = catalog.tr("delete {target}"), catalog.tr("deleted {target}")
        case "move":
            templates = catalog.tr("move {target}"), catalog.tr("moved {target}")
        case "rename":
            templates = catalog.tr("rename {target}"), catalog.tr("renamed {target}")
        case "move and edit":
            templates = catalog.tr("move and edit {target}"), catalog.tr("moved and edited {target}")
        case _:
            templates = catalog.tr("rename and edit {target}"), catalog.tr("renamed and edited {target}")
    return templates[past].format(target=target)


def _capitalize_first(text: str) -> str:
    return text[0].upper() + text[1:]


def _is_rename(change: Change) -> bool:
    return change.source is not None and change.source.rpartition("/")[0] == change.path.rpartition("/")[0]


def format_subject(change: Change) -> str:
    path = escape_to_one_line(change.path)
    if change.is_folder:
        path += "/"
    return f"{escape_to_one_line(change.source)} → {path}" if change.source else path


def describe_change(change: Change, catalog: Catalog = ENGLISH, *, past: bool = False) -> str:
    return _capitalize_first(_summarise_group([change], catalog, past=past))


def summarize_changes(changes: Sequence[Change], catalog: Catalog = ENGLISH, *, past: bool = False) -> str:
    """For example "Delete old.log, move 60 files to Photos"."""
    parts = [_summarise_group(group, catalog, past=past) for group in group_by_kind(changes).values() if group]
    return _capitalize_first(", ".join(parts)) if parts else catalog.tr("No files changed")


def _summarise_group(changes: Sequence[Change], catalog: Catalog, *, past: bool) -> str:
    """All of `changes` have the same kind."""
    if len(changes) == 1:
        return _format_action(_get_action(changes[0]), format_subject(changes[0]), catalog, past=past)
    representatives = {(_is_rename(change), change.rewrites): change for change in changes}
    actions = set(map(_get_action, representatives.values()))
    action = actions.pop() if len(actions) == 1 else changes[0].kind
    if any(change.is_folder for change in changes):
        target = catalog.tr_plural("{count:,} item", "{count:,} items", len(changes))
    else:
        target = catalog.tr_plural("{count:,} file", "{count:,} files", len(changes))
    directories = {change.path.rpartition("/")[0] for change in changes}
    if len(directories) == 1 and action.startswith("move"):
        if name := escape_to_one_line(basename(directories.pop())):
            target = catalog.tr("{files} to {folder}", files=target, folder=name)
        else:
            target = catalog.tr("{files} to the top folder", files=target)
    return _format_action(action, target, catalog, past=past)


def format_headline(receipt: Receipt, catalog: Catalog = ENGLISH) -> str:
    if receipt.changes and not receipt.landed:
        return catalog.tr("Not done yet: {changes}", changes=summarize_changes(receipt.changes, catalog))
    if receipt.undone and receipt.standing:
        return catalog.tr("Partly undone: {changes}", changes=summarize_changes(receipt.changes, catalog))
    if receipt.undone:
        return catalog.tr("Undone: {changes}", changes=summarize_changes(receipt.changes, catalog))
    return summarize_changes(receipt.changes, catalog, past=True)
