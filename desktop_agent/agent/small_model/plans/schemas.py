"""The tables of a workspace as a small model reads them best: SQL definitions with plain identifiers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from posixpath import basename, splitext

from desktop_agent.agent.small_model.plans.base import PlanInput
from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.name_matching import build_word_matcher, split_words
from desktop_agent.operators.table_definitions import format_definition, map_column_aliases, to_alias
from desktop_agent.operators.table_mentions import find_mentioned_values, share_values
from desktop_agent.workspace.table_edits import list_sheet_names

_MAX_INSPECTED_FILES = 12
_MAX_SHEETS = 12
_MAX_TABLES = 3
_NAME_WEIGHT = 3
_COLUMN_WEIGHT = 2


@dataclass(frozen=True)
class TableSchema:
    path: str
    name: str  # as `run_query` takes it: the path, with the sheet if the workbook has several
    alias: str
    table: Table
    columns: Mapping[str, str]  # the real name, by alias
    description: str
    relevance: int


def describe_tables(job: PlanInput, paths: Sequence[str] = ()) -> list[TableSchema]:
    """The tables of `paths`, or of the workspace, that bear most on the request. Blocks."""
    workspace = job.operators.workspace
    referenced = [path for path in job.request.referenced_files if path in job.tables]
    schemas: list[TableSchema] = []
    for path in list(dict.fromkeys(paths or [*referenced, *job.tables]))[:_MAX_INSPECTED_FILES]:
        if job.request.files[path].online_only and path not in referenced:
            continue
        with suppress(ToolError):
            sheets = list_sheet_names(workspace, path)
            for sheet in sheets[:_MAX_SHEETS] if len(sheets) > 1 else [None]:
                with suppress(ToolError):
                    table = workspace.read_table(path, sheet)
                    schemas.append(_describe_table(job, path, sheet, table, [schema.alias for schema in schemas]))
    schemas.sort(key=lambda schema: (schema.path not in job.request.named_files, -schema.relevance))
    best = max((schema.relevance for schema in schemas), default=0)
    kept = [item for item in schemas if item.relevance * 2 >= best or item.path in job.request.named_files]
    if (
        len(schemas) <= _MAX_TABLES
        and len(referenced) != len({item.path for item in schemas})
        and share_values([schema.table for schema in schemas])
    ):
        kept = schemas
    for schema in schemas:
        if all(schema.path != item.path for item in kept[:_MAX_TABLES]):
            workspace.sources.pop(schema.path, None)
    return kept[:_MAX_TABLES]


def describe_listing(job: PlanInput) -> TableSchema:
    """The files of the workspace as a table. Blocks."""
    from desktop_agent.operators.query.listing import build_listing

    return _describe_table(job, ".", None, build_listing(job.operators.workspace, "."), [])


def format_tables(schemas: Sequence[TableSchema]) -> str:
    return "\n\n".join(schema.description for schema in schemas)


def _describe_table(job: PlanInput, path: str, sheet: str | None, table: Table, taken: Sequence[str]) -> TableSchema:
    stem = "files" if path == "." else splitext(basename(path))[0]
    alias = make_unique_name(to_alias(sheet or stem), taken.__contains__, counter="_{}")
    is_in_request = build_word_matcher(job.text)
    mentioned = find_mentioned_values(job.text, table)
    relevance = _NAME_WEIGHT * sum(map(is_in_request, split_words(f"{stem} {sheet or ''} {table.title}")))
    relevance += _COLUMN_WEIGHT * sum(map(is_in_request, split_words(" ".join(table.columns)))) + len(mentioned)
    name = f"{path}#{sheet}" if sheet else path
    description = format_definition(alias, table, mentioned, origin=path if sheet else "")
    return TableSchema(path, name, alias, table, map_column_aliases(table), description, relevance)
