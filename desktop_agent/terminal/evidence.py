"""One-line descriptions of citations and records."""

from desktop_agent.core import formatting
from desktop_agent.core.evidence import Citation, Record

_MAX_ROW_NUMBERS = 12
_MAX_QUOTE_CHARS = 200


def describe_citation(citation: Citation) -> str:
    location = citation.path
    if citation.sheet:
        location += f", sheet {citation.sheet}"
    if citation.page:
        location += f", page {citation.page}"
    if citation.rows:
        numbers = ", ".join(map(str, citation.rows[:_MAX_ROW_NUMBERS]))
        if len(citation.rows) > _MAX_ROW_NUMBERS:
            numbers += ", …"
        return formatting.escape_to_one_line(
            f"{location}: {formatting.format_count(len(citation.rows), 'row')} matched ({numbers})"
        )
    quote = " ".join(citation.quote.split())
    if len(quote) > _MAX_QUOTE_CHARS:
        quote = f"{quote[:_MAX_QUOTE_CHARS]}…"
    return formatting.escape_to_one_line(f"{location}: “{quote}”" if quote else location)


def describe_record(record: Record) -> str:
    values = (f"{value.name}: {value.text or '(empty)'}" for value in record.fields)
    return formatting.escape_to_one_line("; ".join(filter(None, [record.reason, *values])))
