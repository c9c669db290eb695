"""The file tools."""

from desktop_agent.core import formatting
from desktop_agent.core.changes import Node
from desktop_agent.core.errors import ToolError
from desktop_agent.tools.base import Context, Effect, ToolGroup, tool
from desktop_agent.workspace import search
from desktop_agent.workspace.document_edits import replace_text
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import is_lock_file
from desktop_agent.workspace.serialization import save

MANAGE = ToolGroup("manage", "move, copy, delete, append")
_MAX_PART_CHARS = 6000
_FOOTER_CHARS = 100
_PAGE_SIZE = 200


@tool(effect=Effect.READ, says="Listed {path}")
def list_files(workspace: Workspace, path: str = ".", page: int = 1) -> str:
    """List a folder."""
    directory, node = workspace.find(workspace.draft.resolve_listing_root(path))
    listing = workspace.draft.listdir(directory) if node.kind == "folder" else {directory: node}
    lines = [_format_entry(name, item) for name, item in listing.items() if not (is_lock_file(name) or item.hidden)]
    page_lines = lines[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]
    if len(lines) > page * _PAGE_SIZE:
        page_lines.append(f"[{len(lines):,} entries in all. Ask for page {page + 1} for more.]")
    return "\n".join(page_lines) or "(nothing here)"


@tool(effect=Effect.READ, says="Read {path}")
def read_file(workspace: Workspace, context: Context, path: str, part: int = 1, source: bool = False) -> str:  # noqa: FBT001, FBT002
    """Read any file as text, also PDF, Office and scans. source: raw HTML."""
    text, part_count = search.read_text_part(
        workspace, path, part, min(_MAX_PART_CHARS, context.max_result_chars - _FOOTER_CHARS), as_source=source
    )
    if not 1 <= part <= part_count:
        raise ToolError(f"{path} has {formatting.format_count(part_count, 'part')}.")
    if part_count == 1:
        return text or "(the file is empty)"
    return f"{text}\n[Part {part} of {part_count:,}. Read another part, or use search_files to find a passage.]"


@tool(effect=Effect.READ, says="Searched for {query}")
def search_files(workspace: Workspace, query: str, path: str = ".") -> str:
    """Find a word, phrase or topic in files."""
    from desktop_agent.retrieval.report import build_search_report

    return build_search_report(workspace, query, path)


@tool(effect=Effect.DRAFT, says="Drafted {path}")
def write_file(workspace: Workspace, path: str, content: str | bytes) -> str:
    """Create or overwrite a file."""
    save(workspace, path, content)
    return f"Wrote {path}."


@tool(effect=Effect.DRAFT, says="Drafted an addition to {path}", group=MANAGE)
def append_file(workspace: Workspace, path: str, content: str | bytes) -> str:
    """Add text at the very end of a file."""
    workspace.append(path, content)
    return f"Added to {path}."


@tool(effect=Effect.DRAFT, says="Drafted an edit to {path}")
def edit_file(workspace: Workspace, path: str, old: str, new: str) -> str:
    """Replace one exact passage in a file."""
    if not replace_text(workspace, path, old, new, only_one=True):
        raise ToolError(f"That text is not in {path}. Read the file, and copy the text exactly.")
    return f"Edited {path}."


@tool(effect=Effect.DRAFT, says="Planned to move {source} to {destination}", group=MANAGE)
def move_file(workspace: Workspace, source: str, destination: str) -> str:
    """Move or rename a file or folder. A destination that ends in / is a folder."""
    return f"Moved {source} to {workspace.move(source, destination)}."


@tool(effect=Effect.DRAFT, says="Planned to copy {source} to {destination}", group=MANAGE)
def copy_file(workspace: Workspace, source: str, destination: str) -> str:
    """Copy a file or folder."""
    return f"Copied {source} to {workspace.copy(source, destination)}."


@tool(effect=Effect.DRAFT, says="Planned to delete {path}", group=MANAGE)
def delete_file(workspace: Workspace, path: str) -> str:
    """Delete a file, or a folder with all that is in it."""
    workspace.delete(path)
    return f"Deleted {path}."


def _format_entry(name: str, node: Node) -> str:
    if node.kind == "folder":
        return f"{name}/"
    availability = ", online only" if node.online_only else ""
    return f"{name} ({formatting.format_size(node.size)}{availability})"
