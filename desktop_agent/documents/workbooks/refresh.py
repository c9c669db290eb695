"""Updating everything that is derived from cell values after an edit."""

from desktop_agent.documents.tables.references import Area, iter_references
from desktop_agent.documents.workbooks.attachments import list_pivot_sources
from desktop_agent.documents.workbooks.excel_tables import sync_table_headers
from desktop_agent.documents.workbooks.package import Element, add_child, remove_element
from desktop_agent.documents.workbooks.recalculation import recalculate
from desktop_agent.documents.workbooks.workbook import Workbook, encode_text
from desktop_agent.documents.workbooks.worksheet import Worksheet

_MAX_CACHED_POINTS = 32_000
_MAX_LISTED_CELLS = 5


def refresh_derived_values(workbook: Workbook) -> list[str]:
    """Update table headers, formulas, chart caches and pivot tables. Return warnings for the user."""
    for sheet in workbook.sheets:
        if sheet.changed_cells:
            sync_table_headers(workbook, sheet)
    warnings = []
    if addresses := recalculate(workbook):
        warnings.append(
            f"the formulas in {summarize_addresses(addresses)} have no stored value until a spreadsheet program "
            "opens the file and recalculates them"
        )
    changed_sheets = {sheet.key: sheet for sheet in workbook.sheets if sheet.changed_cells}
    for sheet in changed_sheets.values():
        for source in list_pivot_sources(workbook, sheet):
            source.getroottree().getroot().set("refreshOnLoad", "1")
    for chart in workbook.list_charts():
        for cache in chart.iter("{*}numCache", "{*}strCache"):
            references = list(iter_references(cache.getparent().findtext("{*}f") or ""))
            if len(references) == 1 and (sheet_key := references[0][0]) in changed_sheets:
                _refresh_chart_cache(workbook, changed_sheets[sheet_key], references[0][1], cache)
    return warnings


def summarize_addresses(addresses: list[str]) -> str:
    text = ", ".join(addresses[:_MAX_LISTED_CELLS])
    return f"{text} and {len(addresses) - _MAX_LISTED_CELLS:,} more cells" if addresses[_MAX_LISTED_CELLS:] else text


def _refresh_chart_cache(workbook: Workbook, sheet: Worksheet, area: Area, cache: Element) -> None:
    """Previewers draw a chart from its cache, without reading the cells."""
    lengths = (len(area.rows.indexes), len(area.columns.indexes))
    count = cache.find("{*}ptCount")
    if count is None or min(lengths) > 1 or max(lengths) > _MAX_CACHED_POINTS:
        return
    positions = list(area.iter_positions())
    if sheet.changed_cells.isdisjoint(positions) and count.get("val") == str(len(positions)):
        return
    is_numeric = cache.tag.endswith("numCache")
    count.set("val", str(len(positions)))
    for point in cache.findall("{*}pt"):
        remove_element(point)
    for index, position in reversed(list(enumerate(positions))):
        value = workbook.read_value(sheet.read_cell(position), as_serial=is_numeric)
        if value is not None and not (is_numeric and isinstance(value, str | bool)):
            point = add_child(cache, "pt", idx=str(index))
            add_child(point, "v").text = encode_text(str(value))
            count.addnext(point)
