"""The cells of a CSV file. Rows and fields that are not edited keep their source text."""

import re
from collections.abc import Mapping, Sequence

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.tables.editor import TableEditor, can_use_sample
from desktop_agent.documents.tables.delimited import escape_formula, parse_validated_csv, split_source_rows
from desktop_agent.documents.tables.edits import AppendRows, Formula, NewTable, TableEdit, Value
from desktop_agent.documents.tables.evaluation import evaluate_formulas
from desktop_agent.documents.tables.references import Position, Span
from desktop_agent.documents.tables.spelling import Sample, Spelling, find_decimal_mark
from desktop_agent.documents.tables.table import SAMPLE_SIZE, parse_table
from desktop_agent.documents.workbooks.moves import Insertion, Move

_SAMPLED_CHARACTERS = 50_000  # at each end of a long file


def edit_csv_text(text: str, edits: Sequence[TableEdit], decimal: str | None) -> tuple[str, list[str]]:
    """Return the new text and warnings for the user."""
    if cut := _find_sample_cut(text, edits):
        head_end, tail_start = cut
        store = CsvStore(text[:head_end] + text[tail_start:], decimal)
        if can_use_sample(edits, store.table):
            warnings = TableEditor(store, store.table).apply(edits)
            return text[:tail_start] + store.format_text()[head_end:], warnings
    store = CsvStore(text, decimal)
    warnings = TableEditor(store, store.table).apply(edits)
    return store.format_text(), warnings


def _find_sample_cut(text: str, edits: Sequence[TableEdit]) -> tuple[int, int] | None:
    """Return the offsets of the middle of a long file, which appending constants does not need to parse."""
    rows = [row for edit in edits if isinstance(edit, AppendRows) for row in edit.rows]
    values = (value for row in rows for value in (row.values() if isinstance(row, Mapping) else row))
    if not all(isinstance(edit, AppendRows) for edit in edits) or any(isinstance(value, Formula) for value in values):
        return None
    head_end = text.find("\n", _SAMPLED_CHARACTERS) + 1
    tail_start = text.rfind("\n", 0, max(0, len(text) - _SAMPLED_CHARACTERS)) + 1
    is_inside_quotes = text.count('"', 0, head_end) % 2 or text.count('"', tail_start) % 2
    is_verbatim = "\0" not in text and not text.lstrip().startswith("```")
    return (head_end, tail_start) if 0 < head_end < tail_start and is_verbatim and not is_inside_quotes else None


class CsvStore:
    def __init__(self, text: str, decimal: str | None) -> None:
        grid, self._separator = parse_validated_csv(text)
        self._decimal = decimal
        self.table = parse_table(grid, self._separator, decimal)
        self._preamble, self._rows = split_source_rows(text)
        self._newline = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"
        self._lacks_final_newline = bool(self._rows) and not self._rows[-1].endswith(("\r", "\n"))
        if self._lacks_final_newline:
            self._rows[-1] += self._newline
        separator = re.escape(self._separator)
        self._field = re.compile(rf'{separator}((?: *"(?:[^"]|"")*")?[^{separator}]*)')
        self._formulas: dict[Position, str] = {}
        samples = self._collect_samples()
        decimal_mark = decimal or find_decimal_mark([sample for column in samples.values() for sample in column]) or "."
        self._default_spelling = Spelling([], decimal_mark)
        self._spellings = {column: Spelling(samples[column], decimal_mark) for column in samples}
        self._quotes_every_field = bool(self._rows) and all(
            field.startswith('"') for row in self.table.row_numbers[-1:] or [1] for field in self._split_row(row)
        )

    def format_text(self) -> str:
        self._evaluate_pending_formulas()
        text = self._preamble + "".join(self._rows)
        return text.removesuffix(self._newline) if self._lacks_final_newline else text

    def write(self, position: Position, value: Value, *, keep_formula: bool = False) -> None:
        row, column = position
        if isinstance(value, Formula):
            self._formulas[position] = value.text
            return
        self._rows += [self._newline] * (row - len(self._rows))
        fields = self._split_row(row)
        fields += [""] * (column - len(fields))
        text = self._spellings.get(column, self._default_spelling).format(value)
        text = escape_formula(text) if isinstance(value, str) else text
        is_quoted = fields[column - 1].startswith('"') or self._quotes_every_field
        if is_quoted or self._separator in text or re.search(r'["\r\n]|^ ', text):
            text = '"' + text.replace('"', '""') + '"'
        fields[column - 1] = text
        self._join_row(row, fields)

    def has_formula(self, position: Position) -> bool:
        return False

    def has_content(self, row_number: int) -> bool:
        return any(field.strip(' "') for field in self._split_row(row_number))

    def insert_rows(self, section: Span, count: int, records: Sequence[int], *, is_total: bool) -> Move:
        self._evaluate_pending_formulas()
        width = max(len(self._split_row(section.last)), *self._spellings)
        self._rows[section.last : section.last] = [self._separator * (width - 1) + self._newline] * count
        self._lacks_final_newline = False
        return Insertion("rows", section, count, shifts=True)

    def add_column(self, column: int, header_row: int | None, records: Sequence[int]) -> None:
        self._evaluate_pending_formulas()
        self._spellings[column] = self._default_spelling
        for row in range(header_row or 1, len(self._rows) + 1):
            if len(fields := self._split_row(row)) == column - 1 and self.has_content(row):
                self._join_row(row, [*fields, ""])

    def apply_move(self, move: Move, header_row: int | None, records: Sequence[int]) -> None:
        self._evaluate_pending_formulas()
        if move.axis == "rows":
            self._rows = move.map_items(self._rows)
            return
        self._spellings = {new: spelling for old, spelling in self._spellings.items() if (new := move.map_index(old))}
        table_rows = {header_row, *records}
        width = max(self._spellings, default=0)
        for row in range(header_row or 1, len(self._rows) + 1):
            fields = self._split_row(row)
            if row in table_rows or len(fields) > 1:
                self._join_row(row, move.map_items(fields + [""] * (width - len(fields))))

    def add_sheet(self, table: NewTable) -> None:
        raise ToolError("a CSV file holds one table and has no sheets. Use an .xlsx file")

    def clear(self) -> None:
        self._rows = []
        self._spellings = {}

    def _split_row(self, row_number: int) -> list[str]:
        return self._field.findall(self._separator + self._rows[row_number - 1].rstrip("\r\n"))

    def _join_row(self, row_number: int, fields: list[str]) -> None:
        old = self._rows[row_number - 1]
        self._rows[row_number - 1] = self._separator.join(fields) + old[len(old.rstrip("\r\n")) :]

    def _collect_samples(self) -> dict[int, list[Sample]]:
        table = self.table
        samples: dict[int, list[Sample]] = {column: [] for column in table.column_numbers}
        for index, row_number in enumerate(table.row_numbers[:SAMPLE_SIZE]):
            fields = self._split_row(row_number)
            for column, values in zip(table.column_numbers, table.values, strict=True):
                if column <= len(fields):
                    samples[column].append((values[index], fields[column - 1].strip(' "')))
        return samples

    def _evaluate_pending_formulas(self) -> None:
        if formulas := self._formulas:
            self._formulas = {}
            table = parse_table(*parse_validated_csv(self._preamble + "".join(self._rows)), self._decimal)
            for position, value in evaluate_formulas(table, formulas).items():
                self.write(position, value)
