"""The tables that a query reads, and what is known about their columns."""

import enum
import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from posixpath import splitext
from typing import Self

from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.core.folding import fold_characters
from desktop_agent.documents.tables.cells import NULL_MARKERS, Cell
from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.query import values
from desktop_agent.operators.query.listing import build_listing
from desktop_agent.workspace.contents import TABLES
from desktop_agent.workspace.files import Workspace

ROW_ID = "rowid"
_SAMPLE_SIZE = 1000
_MIN_QUANTITY_RATIO = 0.7
_CODE = re.compile(r"0\d|\+\d{7}|\d{16}")


class Kind(enum.Enum):
    NUMBER = enum.auto()
    QUANTITY = enum.auto()  # text that mostly holds one number, such as "1,234 km"
    DATE = enum.auto()  # text in ISO format
    TEXT = enum.auto()


def normalize_name(name: str) -> str:
    """The SQL identifier for a name: "Unit Price" and unit_price are the same column."""
    return re.sub(r"[\s_]", "", fold_characters(name)) or name


@dataclass(eq=False)
class SourceColumn:
    name: str
    identifier: str
    cells: Sequence[Cell]
    source: Source

    def __deepcopy__(self, memo: object) -> Self:
        """Syntax trees refer to columns, and copying a tree must not copy the data."""
        return self

    @cached_property
    def cell_types(self) -> set[type]:
        return set(map(type, self.cells))

    @cached_property
    def distinct_texts(self) -> list[str]:
        if str not in self.cell_types:
            return []
        try:
            return [cell for cell in dict.fromkeys(self.cells) if isinstance(cell, str)]
        except TypeError:  # JSON sources can hold lists and objects
            return list(dict.fromkeys(cell for cell in self.cells if isinstance(cell, str)))

    @cached_property
    def kind(self) -> Kind:
        if self.cell_types <= {int, float, bool, type(None)}:
            return Kind.NUMBER
        sample = list(
            islice((cell for cell in self.cells if cell is not None and str(cell) not in NULL_MARKERS), _SAMPLE_SIZE)
        )
        texts = [cell for cell in sample if isinstance(cell, str)]
        if texts and all(map(values.ISO_DATE.fullmatch, texts)):
            return Kind.DATE
        other_count = sum(not values.match_quantity(text) for text in texts)
        if any(map(_CODE.match, texts)) or other_count > len(sample) * (1 - _MIN_QUANTITY_RATIO):
            return Kind.TEXT
        return Kind.QUANTITY

    @cached_property
    def has_durations(self) -> bool:
        """Whether the cells are times such as "9:30" or "1:02.3", which do not sort as text."""
        sample = self.distinct_texts[:_SAMPLE_SIZE]
        duration_count = sum(values.parse_seconds(text) is not None for text in sample)
        return any(":" in text for text in sample) and duration_count >= len(sample) * _MIN_QUANTITY_RATIO

    @cached_property
    def decimal_mark(self) -> str:
        matches = filter(None, map(values.match_quantity, self.distinct_texts[:_SAMPLE_SIZE]))
        marks = {values.detect_decimal_mark(match["digits"]) for match in matches} - {None}
        return "," if marks == {","} else "."

    @property
    def is_plain_ascii(self) -> bool:
        """Whether SQLite's own NOCASE collation compares the cells correctly."""
        texts = self.distinct_texts
        return "".join(texts).isascii() and texts == list(map(str.strip, texts))

    def to_sql_values(self) -> Sequence[Cell]:
        has_large_integers = int in self.cell_types and any(
            type(cell) is int and abs(cell) > values.MAX_INTEGER for cell in self.cells
        )
        if not has_large_integers and self.cell_types <= {str, int, float, bool, type(None)}:
            return self.cells
        return [cell if _is_storable(cell) else str(cell) for cell in self.cells]


class Source:
    def __init__(self, name: str, table: Table, path: str | None, index: int) -> None:
        """`path` is None for a table that was passed in memory."""
        self.name = name
        self.table = table
        self.path = path
        self.index = index
        self.identifier = f"_table{index}"
        self.row_numbers: Sequence[int] = table.row_numbers or range(1, len(table) + 1)
        self.columns: dict[str, SourceColumn] = {}
        for column_name, cells in zip(table.columns, table.values, strict=True):
            identifier = normalize_name(column_name)
            if identifier in self.columns:
                identifier += f"_{len(self.columns)}"
            self.columns[identifier] = SourceColumn(column_name, identifier, cells, self)

    def insert_into(self, connection: sqlite3.Connection, columns: Sequence[SourceColumn], collation: str) -> None:
        """Create the table with only `columns`. Its rowid is the spreadsheet row number."""
        definitions = ["_row INTEGER PRIMARY KEY"]
        for column in columns:
            affinity = "NUMERIC" if column.kind is Kind.NUMBER else ""
            quoted_name = column.identifier.replace('"', '""')
            definitions.append(f'"{quoted_name}" {affinity} COLLATE {collation}')
        connection.execute(f"CREATE TABLE {self.identifier} ({', '.join(definitions)})")
        rows = zip(self.row_numbers, *(column.to_sql_values() for column in columns), strict=True)
        connection.executemany(f"INSERT INTO {self.identifier} VALUES ({', '.join('?' * len(definitions))})", rows)

    def build_citation(self, path: str, row_numbers: tuple[int, ...]) -> Citation:
        """The quote is the longest cell of the first row that has the same spelling in the file."""
        index = self.row_numbers.index(row_numbers[0])
        cells = [column[index] for column in self.table.values if column[index] is not None]
        texts = [cell for cell in cells if isinstance(cell, str) and not values.ISO_DATE.fullmatch(cell)]
        quote = max(texts or map(str, cells), key=len, default="")
        return Citation(path, quote, rows=row_numbers, sheet=self.table.sheet)


class SourceLoader:
    """Reads each table once, when a query names it."""

    def __init__(self, workspace: Workspace, tables: Mapping[str, Table]) -> None:
        self._workspace = workspace
        self._tables = {normalize_name(name): table for name, table in tables.items()}
        self.sources: dict[str, Source] = {}

    def load_source(self, name: str) -> Source:
        if name not in self.sources:
            path = None
            table = self._tables.get(normalize_name(name))
            if table is None and self._is_directory(name):
                table = build_listing(self._workspace, name)
            elif table is None:
                path, sheet = self._resolve_name(name)
                table = self._workspace.read_table(path, sheet)
                self._workspace.user_warnings.update(dict.fromkeys(f"{path}: {warning}" for warning in table.warnings))
            if not table.columns:
                raise ToolError(f"{name} is empty: it has no columns.")
            self.sources[name] = Source(name, table, path, len(self.sources))
        return self.sources[name]

    def _is_directory(self, name: str) -> bool:
        """A table file takes precedence over a directory that has its stem as a name."""
        workspace = self._workspace
        is_directory = workspace.exists(name) and workspace.find(name)[1].kind == "folder"
        return is_directory and (name == "." or not any(workspace.exists(name + suffix) for suffix in TABLES))

    def _resolve_name(self, name: str) -> tuple[str, str | None]:
        """Return the path and the sheet. The suffix may be omitted if only one table file has that stem."""
        path = name
        sheet = None
        if "#" in name and not self._workspace.exists(name):
            splits = [(name[: mark.start()], name[mark.end() :]) for mark in re.finditer("#", name)]
            path, sheet = next((split for split in splits if self._workspace.exists(split[0])), splits[-1])
        if not splitext(path)[1]:
            candidates = [path + suffix for suffix in TABLES if self._workspace.exists(path + suffix)]
            if len(candidates) == 1:
                path = candidates[0]
        return self._workspace.find(path)[0], sheet


def _is_storable(cell: object) -> bool:
    if isinstance(cell, int):
        return abs(cell) <= values.MAX_INTEGER
    return isinstance(cell, str | float | None)
