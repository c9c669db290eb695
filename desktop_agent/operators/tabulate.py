"""Extracting the same fields from many documents, into a table or a total."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import FieldValue, Record
from desktop_agent.documents.tables.cells import Cell, find_currencies
from desktop_agent.documents.tables.edits import AppendRows, NewTable
from desktop_agent.operators import values
from desktop_agent.operators.citations import cite_offset, find_offset
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.extract import (
    DATE_FIELD,
    DocumentQuery,
    compact_text,
    describe_doubts,
    read_content,
    read_documents,
)
from desktop_agent.operators.inference import STRING, list_of, object_of
from desktop_agent.operators.select import FileSelection, select_files
from desktop_agent.operators.table_matching import require_column
from desktop_agent.workspace.output import require_new_path
from desktop_agent.workspace.table_edits import apply_table_edits, write_tables

NO_MATCH = "No document matches that."
_SOURCE_COLUMN = "File"
_MAX_LISTED_RECORDS = 30
_MAX_ROWS_PER_DOCUMENT = 60
_MAX_LIST_CHARS = 4000


async def extract_fields(
    context: OperatorContext, files: FileSelection, fields: tuple[str, ...], output: str = "", *, append: bool = False
) -> OperatorResult:
    """Read the same fields from any number of documents or scans, optionally into output (.xlsx or .csv).
    With append, output exists, fields are its columns, and rows that it has already are skipped.
    """
    if output and not append:
        await context.run_blocking(require_new_path, context.workspace, output)
    records, selected = await _extract_records(context, files, fields)
    if not selected:
        return OperatorResult(f"{NO_MATCH} Nothing was changed.", doubts=tuple(describe_doubts(records)))
    if output:
        approved = await context.review_records(selected, output)
        records = [*approved, *(record for record in records if record not in selected)]
        row_count = await context.run_blocking(
            _append_records if append else _write_records, context, output, fields, approved
        )
        text = f"Saved {formatting.format_count(row_count, 'row')} in {output}."
    else:
        text = _format_records(selected)
    citations = tuple(value.citation for record in selected for value in record.fields[-1:] if value.citation)
    return OperatorResult(text, () if output else citations, tuple(records), tuple(describe_doubts(records)))


async def sum_field(context: OperatorContext, files: FileSelection, field: str) -> OperatorResult:
    """Add up one amount, such as the total, over any number of documents or scans."""
    records, selected = await _extract_records(context, files, (field,))
    counted = [record for record in selected if values.parse_amount(record.fields[0].text) is not None]
    doubts = describe_doubts(records)
    doubts += [f"{record.path} has no {field}, so it is not counted." for record in selected if record not in counted]
    if not counted:
        return OperatorResult(NO_MATCH, doubts=tuple(doubts))
    total = sum(Decimal(str(values.parse_amount(record.fields[0].text))) for record in counted)
    citations = tuple(record.fields[0].citation for record in counted if record.fields[0].citation)
    symbols = find_currencies([citation.quote for citation in citations])
    if len(symbols) > 1:
        doubts.insert(0, f"The amounts are in different currencies: {', '.join(sorted(symbols))}.")
    unit = f" {next(iter(symbols))}" if len(symbols) == 1 else ""
    heading = (
        f"{values.format_number(float(total))}{unit} in all, from {formatting.format_count(len(counted), 'document')}:"
    )
    return OperatorResult(f"{heading}\n\n{_format_records(counted)}", citations, tuple(records), tuple(doubts))


async def extract_rows(
    context: OperatorContext,
    path: str,
    fields: tuple[str, ...],
    output: str,
    instruction: str = "All rows.",
    *,
    append: bool = False,
) -> OperatorResult:
    """Copy a list or table out of one document or scan into output (.xlsx or .csv). instruction says which rows."""
    if not append:
        await context.run_blocking(require_new_path, context.workspace, output)
    text = await context.run_blocking(read_content, context, path)
    excerpt = compact_text(text)
    if len(excerpt) > _MAX_LIST_CHARS:
        raise ToolError(f"{path} has over {_MAX_LIST_CHARS:,} characters, which is the limit. Split it into pages.")
    prompt = f'Document:\n"""\n{excerpt}\n"""\nTask: {instruction}\nAs JSON: the rows, each with {", ".join(fields)}'
    schema = {"rows": list_of(object_of(dict.fromkeys(fields, STRING)), _MAX_ROWS_PER_DOCUMENT)}
    rows = (await context.inference.fill([prompt], schema, max_tokens=1200))["rows"]
    records = [Record(path, tuple(_verify_cell(name, row[name], path, text) for name in fields)) for row in rows]
    if not records:
        return OperatorResult(f"{path} has no such rows. Nothing was changed.")
    approved = await context.review_records(records, output)
    row_count = await context.run_blocking(
        _append_records if append else _write_records, context, output, fields, approved
    )
    summary = f"Saved {formatting.format_count(row_count, 'row')} from {path} in {output}."
    return OperatorResult(summary, records=tuple(approved), doubts=tuple(describe_doubts(approved)))


async def _extract_records(
    context: OperatorContext, files: FileSelection, fields: Sequence[str]
) -> tuple[list[Record], list[Record]]:
    """Every record, and those that pass the conditions of `files`. A date range applies to the documents' own dates."""
    paths = await context.run_blocking(select_files, context.workspace, replace(files, dated_from="", dated_to=""))
    query_fields = [*fields, DATE_FIELD] if files.has_date_range and DATE_FIELD not in fields else fields
    readings = await read_documents(
        context, paths, DocumentQuery(files.content, files.excluded_content, (), query_fields)
    )
    records = []
    selected = []
    for record in readings.records:
        day = next((value.text for value in record.fields if value.name == DATE_FIELD), "")
        is_in_range = not day or files.includes_date(day)
        doubt = "it has no date" if files.has_date_range and record.fields and not day else record.doubt
        record = replace(record, fields=record.fields[: len(fields)] if is_in_range else (), doubt=doubt)
        records.append(record)
        if record.fields:
            selected.append(record)
    return records, selected


def _verify_cell(name: str, value: str, path: str, text: str) -> FieldValue:
    offset = find_offset(text, value)
    if offset is None:
        return FieldValue(name, value, doubt=f"{value} is not in the document" if value else "")
    return FieldValue(name, value, cite_offset(path, text, offset))


def _format_records(records: Sequence[Record]) -> str:
    lines = [f"- {record.path}: {', '.join(value.text for value in record.fields)}" for record in records]
    if len(lines) > _MAX_LISTED_RECORDS:
        lines[_MAX_LISTED_RECORDS:] = [f"- … and {len(lines) - _MAX_LISTED_RECORDS:,} more"]
    return "\n".join(lines)


def _write_records(context: OperatorContext, output: str, fields: Sequence[str], records: Sequence[Record]) -> int:
    names = [name[:1].upper() + name[1:] for name in fields]
    columns = _convert_records(fields, records)
    if len({record.path for record in records}) > 1 and _SOURCE_COLUMN not in names:
        names.append(_SOURCE_COLUMN)
        columns.append([record.path for record in records])
    write_tables(context.workspace, output, [NewTable("Sheet1", names, list(zip(*columns, strict=True)))])
    return len(records)


def _append_records(context: OperatorContext, output: str, fields: Sequence[str], records: Sequence[Record]) -> int:
    """Return the number of rows that were added. Each existing row accounts for one equal record."""
    table = context.workspace.read_table(output)
    existing = Counter(map(_to_row_key, zip(*(require_column(table, name) for name in fields), strict=True)))
    rows = []
    for row in zip(*_convert_records(fields, records), strict=True):
        existing[key := _to_row_key(row)] -= 1
        if existing[key] < 0:
            rows.append(dict(zip(fields, row, strict=True)))
    if rows:
        apply_table_edits(context.workspace, output, [AppendRows(rows)])
    return len(rows)


def _to_row_key(row: Sequence[Cell]) -> tuple[Cell, ...]:
    return tuple(values.fold(cell) if isinstance(cell, str) else cell for cell in row)


def _convert_records(fields: Sequence[str], records: Sequence[Record]) -> list[list[Cell]]:
    return [_convert_column([record.fields[index].text for record in records]) for index in range(len(fields))]


def _convert_column(texts: Sequence[str]) -> list[Cell]:
    """A column becomes numeric only as a whole, so that reference numbers keep one type."""
    numbers = [values.parse_amount(text) if text else None for text in texts]
    is_numeric = all(number is not None for number, text in zip(numbers, texts, strict=True) if text)
    return list(numbers) if is_numeric else [_normalize_date(text) or None for text in texts]


def _normalize_date(text: str) -> str:
    """A cell that the user corrected arrives as typed."""
    dates = values.find_dates(text)
    return str(dates[0].readings[0]) if dates and dates[0].text == text and len(dates[0].readings) == 1 else text
