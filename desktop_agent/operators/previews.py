"""As much of one file as a model needs to start on a request."""

from itertools import islice

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.passages import select_passages
from desktop_agent.documents.tables.table import Table
from desktop_agent.workspace.contents import TABLES, get_suffix, is_document
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.images import is_image

_MAX_BYTES = 20_000_000
_MAX_SEARCHED_CHARS = 2_000_000
_SAMPLE_ROW_COUNT = 2
_SAMPLE_LINE_COUNT = 4
_MAX_COLUMNS = 12
_MAX_CATEGORIES = 6
_MAX_CATEGORY_CHARS = 30
_MAX_NOTES = 3


def build_preview(workspace: Workspace, path: str, request: str, *, max_chars: int) -> str:
    node = workspace.find(path)[1]
    if node.online_only:
        return f"{path}: {formatting.format_size(node.size)}, only online"
    if node.size > _MAX_BYTES or node.kind != "file" or is_image(path):
        return f"{path}: {formatting.format_size(node.size)}"
    try:
        if get_suffix(path) in TABLES:
            return _preview_table(workspace.read_table(path), path, max_chars)
        text = workspace.read_text(path, as_source=True).replace("\r\n", "\n").strip("\n")
    except (ToolError, OSError) as error:
        return str(error) if is_document(path) else ""
    return _preview_text(text, path, request, max_chars)


def list_categories(table: Table) -> dict[str, list[str]]:
    """The values of each text column that repeats a few, since a filter has to match their spelling."""
    categories = {}
    for name, cells in islice(zip(table.columns, table.values, strict=True), _MAX_COLUMNS):
        values = [value for value in dict.fromkeys(cells) if value is not None]
        texts = [value for value in values if isinstance(value, str) and len(value) < _MAX_CATEGORY_CHARS]
        if texts == values and 0 < len(texts) <= min(_MAX_CATEGORIES, len(table) // 2):
            categories[name] = texts
    return categories


def _preview_table(table: Table, path: str, max_chars: int) -> str:
    rows = [repr(record)[:max_chars] for record in islice(table.records(), _SAMPLE_ROW_COUNT)]
    lines = [
        f'table("{path}") has {formatting.format_count(len(table), "row")}, such as:',
        *(rows or [str(table.columns)]),
    ]
    lines += [f"{name} is one of {values}" for name, values in list_categories(table).items()]
    return "\n".join([*lines, *table.notes[:_MAX_NOTES]])


def _preview_text(text: str, path: str, request: str, max_chars: int) -> str:
    if len(text) <= max_chars:
        return f'{path}:\n"""\n{text}\n"""'
    heading = f"{path} has {formatting.format_count(len(text.splitlines()), 'line')}"
    is_prose = is_document(path) or get_suffix(path) in (".txt", ".md")
    if is_prose and (passages := select_passages(text[:_MAX_SEARCHED_CHARS], request, max_chars)):
        return f'{heading}. Those that best match the request:\n"""\n' + "\n".join(passages) + '\n"""'
    return (
        f'{heading}. It starts:\n"""\n' + "\n".join(text[: max_chars // 3].splitlines()[:_SAMPLE_LINE_COUNT]) + '\n"""'
    )
