"""The document and table operators as tools. A small model's plans call the same tools."""

from desktop_agent.operators import (
    answer,
    compare,
    compose,
    convert,
    edit,
    mail_merge,
    organize,
    pages,
    summarize,
    table_matching,
    table_shaping,
    tabulate,
)
from desktop_agent.tools.base import Effect, ToolGroup, tool
from desktop_agent.workspace.files import Workspace

BULK = ToolGroup("bulk", "file, extract, ask, summarise or compare many or long documents")
TABLES = ToolGroup("tables", "edit by SQL, reconcile, look up, de-duplicate, split, pivot, mail merge")

organize_files = tool(effect=Effect.DRAFT, says="Applied a rule to the files", group=BULK)(organize.organize_files)
extract_fields = tool(effect=Effect.DRAFT, says="Read the documents", group=BULK)(tabulate.extract_fields)
extract_rows = tool(effect=Effect.DRAFT, says="Read the rows of {path}", group=BULK)(tabulate.extract_rows)
sum_field = tool(effect=Effect.READ, says="Added up the {field}", group=BULK)(tabulate.sum_field)
answer_question = tool(effect=Effect.READ, says="Looked for the answer", group=BULK)(answer.answer_question)
summarize_documents = tool(effect=Effect.READ, says="Read and summarised", group=BULK)(summarize.summarize_documents)
compare_documents = tool(effect=Effect.READ, says="Compared {old_path} with {new_path}", group=BULK)(
    compare.compare_documents
)
edit_passage = tool(effect=Effect.DRAFT, says="Edited {path}", group=BULK)(edit.edit_passage)
compose_document = tool(effect=Effect.DRAFT, says="Wrote {output}", group=BULK)(compose.compose_document)
select_pages = tool(effect=Effect.DRAFT, says="Chose pages of {path}", group=BULK)(pages.select_pages)
convert_file = tool(effect=Effect.DRAFT, says="Converted {path}", group=BULK)(convert.convert_file)
reconcile_tables = tool(effect=Effect.DRAFT, says="Compared {path} with {other_path}", group=TABLES)(
    table_matching.reconcile_tables
)
look_up_column = tool(effect=Effect.DRAFT, says="Filled in {column}", group=TABLES)(table_matching.look_up_column)
deduplicate_rows = tool(effect=Effect.DRAFT, says="Removed duplicates", group=TABLES)(table_matching.deduplicate_rows)
split_table = tool(effect=Effect.DRAFT, says="Split the rows by {column}", group=TABLES)(table_shaping.split_table)
pivot_table = tool(effect=Effect.DRAFT, says="Made a cross-table", group=TABLES)(table_shaping.pivot_table)
merge_template = tool(effect=Effect.DRAFT, says="Filled in {template}", group=TABLES)(mail_merge.merge_template)


@tool(effect=Effect.DRAFT, says="Changed the table", group=TABLES)
def edit_table(workspace: Workspace, sql: str) -> str:
    """Change a CSV file or workbook in place: UPDATE (it can set a new column), DELETE, INSERT, ALTER TABLE, or
    SELECT with ORDER BY to sort. A quoted path is a table, and rowid is the row number.
    """
    from desktop_agent.operators.table_statements import apply_statements

    return apply_statements(workspace, sql)
