"""Evidence for answers and proposed changes: citations, extracted values and per-item explanations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Citation:
    """A location in a source file. Code has verified that `quote` occurs there."""

    path: str
    quote: str
    page: int | None = None  # 1-based; None for formats without pages
    rows: tuple[int, ...] = ()  # 1-based row numbers as a spreadsheet program displays them
    sheet: str | None = None


@dataclass(frozen=True)
class FieldValue:
    """One extracted value. `text` is normalised (ISO date, plain decimal), or empty if the source lacks the field."""

    name: str
    text: str
    citation: Citation | None = None
    doubt: str = ""  # why the value is uncertain; empty if it is not


@dataclass(frozen=True)
class Record:
    """The values extracted from one source file, and the reason for the action proposed for it."""

    path: str
    fields: tuple[FieldValue, ...] = ()
    reason: str = ""
    doubt: str = ""  # why the decision on the file is uncertain; empty if it is not

    @property
    def is_uncertain(self) -> bool:
        return bool(self.doubt) or any(field.doubt for field in self.fields)
