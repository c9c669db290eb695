"""The tools for Word and PDF files."""

import asyncio
import re

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents import images
from desktop_agent.documents.form_fields import FormField
from desktop_agent.documents.writers.letters import Letter
from desktop_agent.tools.base import Context, Effect, ToolGroup, tool
from desktop_agent.workspace import document_edits, form_edits, loss_guard, pdf_edits
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import require_new_path
from desktop_agent.workspace.pdf_edits import PageSelection

_PAGE_SELECTION = re.compile(
    r"(?P<source>.+?\.pdf)(?:[\s:]+(?P<pages>[\w\s,–-]+?))??(?:\s+rotate\s+(?P<rotation>-?\d+))?", re.IGNORECASE
)


OFFICE = ToolGroup("office", "tracked changes, templates, letters, PDF pages, forms")


@tool(effect=Effect.DRAFT, says="Drafted a tracked change to {path}", group=OFFICE)
def track_change(workspace: Workspace, path: str, old: str, new: str) -> str:
    """Replace text in a Word file as a tracked change, to be accepted or rejected later. Use it for contracts."""
    count = document_edits.replace_text(workspace, path, old, new, tracked=True)
    if not count:
        raise ToolError(f"That text is not in {path}. Read the file, and copy the text exactly.")
    return f"Tracked the change in {formatting.format_count(count, 'place')}."


@tool(effect=Effect.DRAFT, says="Drafted the letter {path}", group=OFFICE)
def write_letter(
    workspace: Workspace,
    path: str,
    body: str,
    sender: str = "",
    recipient: str = "",
    date: str = "",
    subject: str = "",
    closing: str = "",
) -> str:
    """Write a laid-out letter as .docx or .pdf. The body starts with the greeting; the closing ends with the name."""
    document_edits.save_letter(workspace, path, Letter(body, sender, recipient, date, subject, closing))
    return f"Wrote {path}."


@tool(effect=Effect.DRAFT, says="Drafted {new_path} from {path}", group=OFFICE)
def convert_document(workspace: Workspace, path: str, new_path: str) -> str:
    """Save the content of a document, text or scan as a new .pdf or .docx file."""
    document_edits.convert_document(workspace, path, new_path)
    return f"Wrote {new_path}."


@tool(effect=Effect.DRAFT, says="Drafted {new_path} from PDF pages", group=OFFICE)
def save_pdf_pages(workspace: Workspace, new_path: str, parts: list[str]) -> str:
    """Select, split, reorder, rotate or merge PDF pages. A .png or .jpg new_path gets a picture of one page.

    Args:
        parts: In order, such as ["a.pdf", "b.pdf 3,1,5-last", "b.pdf 2 rotate 90"].
    """
    selections = [_parse_selection(workspace, part) for part in parts]
    if get_suffix(new_path) == ".pdf" or get_suffix(new_path) not in images.OUTPUT_FORMATS:
        page_count = pdf_edits.save_pdf_pages(workspace, new_path, selections)
        return f"Wrote {new_path}, {formatting.format_count(page_count, 'page')}."
    match selections:
        case [PageSelection(source, [page_number], 0)]:
            pdf_edits.render_pdf_page(workspace, source, page_number, new_path)
            return f"Wrote {new_path}."
    raise ToolError('A picture holds one page, not rotated. Give one part, such as "a.pdf 2".')


@tool(effect=Effect.READ, says="Listed the fields of {path}", group=OFFICE)
def list_form_fields(workspace: Workspace, path: str) -> str:
    """List the fields of a PDF or Word form, or the placeholders of a template."""
    if fields := _list_fields(workspace, path):
        return "\n".join(map(_format_field, fields))
    return "\n".join(document_edits.list_placeholders(workspace, path)) or f"{path} has no fields or placeholders."


@tool(effect=Effect.DRAFT, says="Drafted {new_path}, with {path} filled in", group=OFFICE)
def fill_form(workspace: Workspace, path: str, new_path: str, values: dict[str, str | int | float | bool]) -> str:
    """Save a PDF or Word form, or a template, filled in with values by field name. A check box takes yes or no."""
    if _list_fields(workspace, path):
        form_edits.fill_form(workspace, path, new_path, values)
    elif get_suffix(path) == ".pdf":
        raise ToolError(f"{path} has no form fields, so it cannot be filled in. Tell the user so.")
    else:
        require_new_path(workspace, new_path)
        document_edits.fill_template(workspace, path, new_path, values)
    return f"Wrote {new_path}."


@tool(effect=Effect.DRAFT, says="Drafted {path} without some of its content", group=OFFICE)
async def accept_loss(workspace: Workspace, context: Context, path: str) -> str:
    """Keep a save that was refused for losing content, if the user wants that content removed. The user is asked."""
    resolved = await asyncio.to_thread(workspace.draft.resolve, path)
    if (refused := workspace.refused_versions.get(resolved)) is None:
        raise ToolError(f"No save of {path} was refused.")
    await context.request_approval(f"Let {resolved} lose this content?", refused.losses, "")
    await asyncio.to_thread(loss_guard.accept_refused_version, workspace, resolved)
    return f"Saved {path}."


def _list_fields(workspace: Workspace, path: str) -> list[FormField]:
    """Return nothing for a Word file that has more placeholders than fields, which makes it a template."""
    if get_suffix(path) not in form_edits.FORM_SUFFIXES:
        return []
    fields = form_edits.list_form_fields(workspace, path)
    if fields and get_suffix(path) != ".pdf":
        field_names = {field.name for field in fields}
        if len(set(document_edits.list_placeholders(workspace, path)) - field_names) > len(fields):
            return []
    return fields


def _format_field(field: FormField) -> str:
    label = f" “{field.label}”" if field.label not in ("", field.name) else ""
    kind = " / ".join(field.options) or field.kind
    return f"{field.name}{label} ({kind}): {field.value}"


def _parse_selection(workspace: Workspace, part: str) -> PageSelection:
    match = _PAGE_SELECTION.fullmatch(part.strip())
    if not match:
        raise ToolError(f'{part!r} is not a PDF\'s name with pages, such as "a.pdf 1-3,5 rotate 90".')
    page_count = pdf_edits.count_pdf_pages(workspace, match["source"])
    page_numbers = pdf_edits.parse_page_ranges(match["source"], match["pages"] or "1-last", page_count)
    return PageSelection(match["source"], page_numbers, int(match["rotation"] or 0))
