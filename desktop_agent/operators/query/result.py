"""The result of a query."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass, field

from desktop_agent.core.evidence import Citation
from desktop_agent.documents.tables.cells import Cell

NO_MATCH = "No rows match."


@dataclass(frozen=True)
class QueryResult:
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]  # empty if no source row matched, even for COUNT or SUM
    notes: tuple[str, ...] = ()  # how the tables and the literals were interpreted
    doubts: tuple[str, ...] = ()  # reasons why the result may be wrong
    citations: tuple[Citation, ...] = ()  # one for each file or sheet, with all contributing rows
    source_rows: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # by table name, in-memory tables too

    def to_records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def format_text(self, max_chars: int = 6000) -> str:
        """The rows as CSV, followed by the notes and the doubts. Omitted rows are reported."""
        messages = [*self.doubts, *self.notes]
        if not self.rows:
            return "\n".join([NO_MATCH, *messages])
        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\n")
        writer.writerow(self.columns)
        available_chars = max_chars - sum(map(len, messages))
        for shown_count, row in enumerate(self.rows):
            if shown_count and output.tell() + len(str(row)) > available_chars:
                messages.insert(
                    0, f"[First {shown_count:,} of {len(self.rows):,} rows. Use LIMIT and OFFSET for more.]"
                )
                break
            writer.writerow(row)
        return "\n".join([output.getvalue().removesuffix("\n"), *messages])
