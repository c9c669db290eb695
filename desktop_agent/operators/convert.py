"""Saving the content of a file in another format."""

from collections.abc import Sequence

from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.workspace import document_edits, pdf_edits, serialization, table_edits
from desktop_agent.workspace.contents import TABLES, get_suffix, read_file_json
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.images import is_image
from desktop_agent.workspace.output import require_new_path


def convert_file(workspace: Workspace, path: str, output: str) -> None:
    """Save the content of a document, table or scan as output, in the format of its suffix."""
    require_new_path(workspace, output)
    source_suffix = get_suffix(path)
    suffix = get_suffix(output)
    if suffix in TABLES and source_suffix == ".json":
        serialization.save(
            workspace, output, read_file_json(path, workspace.locate(path), workspace.draft.cancel_event)
        )
    elif suffix in TABLES:
        table_edits.convert_table(workspace, path, output)
    elif source_suffix in TABLES and suffix == ".json":
        serialization.save(workspace, output, list(workspace.read_table(path).records()))
    elif source_suffix in TABLES and suffix in document_edits.DOCUMENT_SUFFIXES:
        document_edits.save_document(workspace, output, _format_markdown_table(workspace, path))
    elif suffix in (".docx", ".pdf"):
        document_edits.convert_document(workspace, path, output)
    elif is_image(output):
        _render_first_page(workspace, path, output)
    elif suffix in (".txt", ".md"):
        workspace.write(output, workspace.read_text(path))
    else:
        raise ToolError(f"{path} cannot be converted to {suffix}. Use .docx, .pdf, .xlsx, .csv, .txt or .png.")


def _format_markdown_table(workspace: Workspace, path: str) -> str:
    table = workspace.read_table(path)
    rows: list[Sequence[object]] = [table.columns, *table.rows]
    lines = [" | ".join(_escape_cell(cell) for cell in row) for row in rows]
    lines.insert(1, " | ".join("---" for _ in table.columns))
    return "\n".join([_escape_cell(table.title), "", *(f"| {line} |" for line in lines)])


def _escape_cell(cell: object) -> str:
    text = "" if cell is None else " ".join(str(cell).split())
    return "".join(f"\\{char}" if char in "\\|*_`[]<>#&!" else char for char in text)


def _render_first_page(workspace: Workspace, path: str, output: str) -> None:
    pdf_path = path
    if get_suffix(path) != ".pdf":
        pdf_path = make_unique_name(output, workspace.exists, suffix=".pdf")
        convert_file(workspace, path, pdf_path)
    if pdf_edits.count_pdf_pages(workspace, pdf_path) > 1:
        workspace.warn(f"{output} shows only the first page of {path}.")
    pdf_edits.render_pdf_page(workspace, pdf_path, 1, output)
    if pdf_path != path:
        workspace.delete(pdf_path)
