"""Approval requests and the decisions that answer them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from desktop_agent.core.changes import Change
from desktop_agent.core.errors import RunStopped
from desktop_agent.core.evidence import FieldValue, Record

_REVIEWS_RECORDS = "reviews_records"


@dataclass(frozen=True)
class Request:
    """One of: `changes` to apply, an `act` to run, or `records` to write to `output_path`."""

    changes: tuple[Change, ...] = ()
    commands: tuple[str, ...] = ()  # the commands that produced `changes`, or the exact text of `act`
    act: str | None = None
    warnings: Mapping[str, str] = field(default_factory=dict)  # by path
    standing: str = ""  # the grant that `allow_for_chat` stores for an action, such as a site; empty if there is none
    in_words: bool = False  # `commands` is prose from the app, and `Decision.reason` is ignored
    diff: Callable[[Change], str] = field(default=lambda change: "", compare=False, repr=False)
    records: tuple[Record, ...] = ()  # the evidence for `changes`; `Record.path` is a change's `old_path` or a source
    output_path: str = ""  # set only for a confirmer that is marked with `reviews_records`
    edits: Decision | None = None  # the approval that the user had prepared when they postponed these `changes`
    # Blocking. Maps the proposed path of each invalid override in a decision to an error message.
    validate: Callable[[Decision], Mapping[str, str]] = field(default=lambda decision: {}, compare=False, repr=False)
    # Maps a workspace path, or a change, to the file that holds its content. For a change, that is the new content.
    locate: Callable[[str | Change], str] = field(default=lambda item: "", compare=False, repr=False)


@dataclass(frozen=True)
class Decision:
    allowed: bool
    only: frozenset[str] | None = None
    for_chat: bool = False
    reason: str = ""
    postponed: bool = False
    destinations: Mapping[str, str] = field(default_factory=dict, hash=False)  # proposed path to new path
    remembered: frozenset[str] = frozenset()  # the keys of `destinations` to keep as rules
    records: tuple[Record, ...] | None = None  # replaces `Request.records`

    @classmethod
    def allow(cls) -> Decision:
        return cls(allowed=True)

    @classmethod
    def allow_only(cls, paths: Iterable[str]) -> Decision:
        """Allow the changes with these paths. A move is identified by its destination."""
        return cls(allowed=True, only=frozenset(paths))

    @classmethod
    def override_destinations(
        cls, destinations: Mapping[str, str], *, only: Iterable[str] | None = None, remember: Iterable[str] = ()
    ) -> Decision:
        """Allow the changes, with each proposed path in `destinations` replaced by its new path.

        A key may be a directory, which redirects every file proposed for it. A value that ends in "/" keeps the
        file name. `only` and `remember` hold proposed paths.
        """
        allowed_paths = None if only is None else frozenset(only)
        return cls(allowed=True, only=allowed_paths, destinations=dict(destinations), remembered=frozenset(remember))

    @classmethod
    def correct_records(cls, records: Iterable[Record]) -> Decision:
        """Allow a request that has an `output_path`, and write `records` instead of the proposed ones."""
        return cls(allowed=True, records=tuple(records))

    @classmethod
    def allow_for_chat(cls) -> Decision:
        """Allow this, and later changes of the same kinds in this chat."""
        return cls(allowed=True, for_chat=True)

    @classmethod
    def postpone(cls, edits: Decision | None = None) -> Decision:
        """Change nothing now, and keep the draft for `keep_draft`, which passes `edits` back as `Request.edits`."""
        return replace(edits or cls.allow(), allowed=False, postponed=True)

    @classmethod
    def refuse(cls, reason: str = "") -> Decision:
        """Refuse. A non-empty `reason` is sent to the model, which proposes another draft."""
        return cls(allowed=False, reason=reason)


Confirmer = Callable[[Request], bool | Decision | Awaitable[bool | Decision]]
Confirm = bool | Literal["always"] | Confirmer


@dataclass(frozen=True)
class DestinationOverride:
    """One file that the user redirected. `old_path` is the `Record.path` of its evidence."""

    old_path: str
    proposed_path: str
    new_path: str
    remember: bool = False


class RecordsRefused(RunStopped):
    """The user refused extracted records. `correction` is their instruction, or empty if they gave none."""

    def __init__(self, message: str, correction: str = "") -> None:
        super().__init__("refused", message)
        self.correction = correction


def reviews_records[Function: Callable[..., object]](confirmer: Function) -> Function:
    """Decorator: also call `confirmer` with extracted records before they are written."""
    vars(confirmer)[_REVIEWS_RECORDS] = True
    return confirmer


def can_review_records(confirmer: Confirmer | None) -> bool:
    return hasattr(confirmer, _REVIEWS_RECORDS)


def correct_field(record: Record, name: str, text: str) -> Record:
    """Return `record` with the user's `text` for the field `name`. The field is no longer uncertain."""
    fields = list(record.fields)
    if all(value.name != name for value in fields):
        fields.append(FieldValue(name, ""))
    corrected = (replace(value, text=text.strip(), doubt="") if value.name == name else value for value in fields)
    return replace(record, fields=tuple(corrected))


def describe_doubts(record: Record) -> str:
    """Return why `record` is uncertain, or an empty string if it is not."""
    field_doubts = (f"{value.name}: {value.doubt}" for value in record.fields if value.doubt)
    return "; ".join(filter(None, [record.doubt, *field_doubts]))
