"""Creating and editing Word, PowerPoint, PDF and text documents in the draft."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents import forms, paragraph_edits
from desktop_agent.documents.editors import tables
from desktop_agent.documents.editors.word import conversion, paragraphs, replacement, templates
from desktop_agent.documents.paragraph_edits import Paragraph, ParagraphEdit
from desktop_agent.documents.worker import isolated
from desktop_agent.documents.writers import prose
from desktop_agent.documents.writers.letters import Letter
from desktop_agent.documents.writers.paper import get_paper_size
from desktop_agent.workspace import pdf_edits
from desktop_agent.workspace.contents import get_suffix, is_document
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import create_output_file, require_new_path, run_reader

DOCUMENT_SUFFIXES = (".docx", ".pptx", ".pdf")
WORD_SUFFIXES = (".docx", ".docm", ".dotx")
_PAGED_SUFFIXES = (".docx", ".pdf")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


def save_document(workspace: Workspace, path: str, text: str) -> None:
    """Write the Markdown `text` as a .docx, .pptx or .pdf file."""
    _refuse_overwrite(workspace, path)
    stopping = workspace.draft.cancel_event
    with create_output_file(workspace, path) as output_file:
        if get_suffix(path) == ".pptx":
            isolated(prose.write_slides, stopping)(output_file, text)
        else:
            isolated(prose.write_markdown, stopping)(output_file, _get_paged_suffix(path), text, get_paper_size())


def save_letter(workspace: Workspace, path: str, letter: Letter) -> None:
    """Write `letter` as a .docx or .pdf file."""
    _refuse_overwrite(workspace, path)
    write = isolated(prose.write_letter, workspace.draft.cancel_event)
    with create_output_file(workspace, path) as output_file:
        write(output_file, _get_paged_suffix(path), asdict(letter), get_paper_size())


def convert_document(workspace: Workspace, source: str, path: str) -> None:
    """Write the content of `source`, which is any file with readable text, as a new .docx or .pdf file."""
    require_new_path(workspace, path)
    suffix = _get_paged_suffix(path)
    stopping = workspace.draft.cancel_event
    if get_suffix(source) == suffix:
        workspace.copy(source, path)
    elif get_suffix(source) in WORD_SUFFIXES and suffix == ".pdf":
        source_file = str(workspace.locate(source))
        with create_output_file(workspace, path) as output_file:
            omitted_count = isolated(conversion.convert_to_pdf, stopping)(output_file, source_file, get_paper_size())
        omitted = f" Charts, drawings or equations were left out ({omitted_count})." if omitted_count else ""
        workspace.warn(f"{path} has the content of {source} in a standard layout, with other fonts.{omitted}")
    else:
        text = workspace.read_text(source)
        write = prose.write_markdown if get_suffix(source) in (".md", ".markdown") else prose.write_plain_text
        with create_output_file(workspace, path) as output_file:
            isolated(write, stopping)(output_file, suffix, text, get_paper_size())
        if is_document(source):
            workspace.warn(f"{path} has the text of {source}, without any layout or pictures.")


def replace_text(
    workspace: Workspace, path: str, old: str, new: str, *, only_one: bool = False, tracked: bool = False
) -> int:
    """Replace `old` in a text or Office file, keeping the formatting. Return the number of matches."""
    suffix = get_suffix(path)
    _check_tracking(path, tracked=tracked)
    if suffix not in (*WORD_SUFFIXES, *_WORKBOOK_SUFFIXES, ".pptx") or not old:
        return workspace.replace(path, old, new, only_one=only_one)
    source_file = str(workspace.locate(path))
    stopping = workspace.draft.cancel_event
    checkpoint = workspace.draft.create_snapshot()
    result = None
    with create_output_file(workspace, path) as output_file:
        if suffix in _WORKBOOK_SUFFIXES:
            count = isolated(tables.replace_in_workbook, stopping)(output_file, source_file, old, new)
        else:
            result = isolated(replacement.replace_everywhere, stopping)(
                output_file, source_file, old, new, tracked=tracked
            )
            count = result["count"]
    is_ambiguous = only_one and count > 1
    if is_ambiguous or not count or old == new:
        workspace.draft.restore_snapshot(checkpoint)
    elif result and result["is_tracked"]:
        _report_tracking(workspace, path)
    if is_ambiguous:
        raise ToolError(f"That text is in {path} {count} times. Include more of its surroundings.")
    if result and result["remaining_locations"]:
        locations = " and in ".join(result["remaining_locations"])
        workspace.warn(f"{path} still has “{formatting.truncate_middle(old, 60)}” in {locations}.")
    return count


def list_paragraphs(workspace: Workspace, path: str) -> list[Paragraph]:
    """Return the paragraphs of a Word file, or the lines of a text file, that have text."""
    if get_suffix(path) in WORD_SUFFIXES:
        return [Paragraph(*fields) for fields in run_reader(workspace, path, paragraphs.list_paragraphs)]
    lines = paragraph_edits.split_lines(workspace.read_editable_text(path).content)
    return [Paragraph(index, line.rstrip("\r\n")) for index, line in enumerate(lines) if line.strip()]


def edit_paragraphs(workspace: Workspace, path: str, edits: Sequence[ParagraphEdit], *, tracked: bool = False) -> None:
    """Apply all of `edits` or none. Each index refers to `list_paragraphs` before the call."""
    _check_tracking(path, tracked=tracked)
    if get_suffix(path) not in WORD_SUFFIXES:
        text = workspace.read_editable_text(path)
        try:
            content = paragraph_edits.edit_lines(text, edits)
        except ToolError as error:
            raise ToolError(f"{path} could not be changed: {error}.") from error
        workspace.write(path, text.encode(content))
    elif edits:
        source_file = str(workspace.locate(path))
        edit = isolated(paragraphs.edit_paragraphs, workspace.draft.cancel_event)
        with create_output_file(workspace, path) as output_file:
            is_tracked = edit(output_file, source_file, list(map(asdict, edits)), tracked=tracked)
        if is_tracked:
            _report_tracking(workspace, path)


def change_paragraphs(workspace: Workspace, path: str, lines: list[str], *, adding: bool) -> None:
    source_file = str(workspace.locate(path))
    editor = paragraphs.append_paragraphs if adding else paragraphs.remove_paragraphs
    with create_output_file(workspace, path) as output_file:
        isolated(editor, workspace.draft.cancel_event)(output_file, source_file, lines)


def list_placeholders(workspace: Workspace, template: str) -> list[str]:
    """Return the placeholder names of a Word, PowerPoint or text template, in order of first use."""
    return forms.list_placeholder_names(_read_template_text(workspace, template))


def fill_template(workspace: Workspace, template: str, path: str, values: Mapping[str, object]) -> None:
    """Write `template` to `path` with its placeholders filled. Case and separators in keys are ignored."""
    template_text = _read_template_text(workspace, template)
    replacements = forms.match_placeholders(template_text, values)
    is_office_template = get_suffix(template) in (*WORD_SUFFIXES, ".pptx")
    output_suffixes = (get_suffix(template).replace(".dotx", ".docx"), ".pdf")
    if is_office_template and get_suffix(path) in output_suffixes:
        _fill_office_template(workspace, template, path, values)
    elif get_suffix(template) in _WORKBOOK_SUFFIXES and get_suffix(path) == get_suffix(template):
        workspace.copy(template, path)
        for placeholder, value in replacements.items():
            replace_text(workspace, path, placeholder, value)
    else:
        text = forms.PLACEHOLDER.sub(lambda match: replacements.get(match[0], match[0]), template_text)
        if get_suffix(path) in DOCUMENT_SUFFIXES:
            save_document(workspace, path, text)
        else:
            workspace.write(path, text)
    unfilled_text = forms.PLACEHOLDER.sub(lambda match: "" if match[0] in replacements else match[0], template_text)
    if unfilled_names := forms.list_placeholder_names(unfilled_text):
        workspace.warn(f"There was no value for these in {template}: {', '.join(unfilled_names[:10])}.")


def save_merged_pdf(workspace: Workspace, path: str, sources: Iterable[str]) -> None:
    pdf_edits.save_pdf_pages(workspace, path, [pdf_edits.PageSelection(source) for source in sources], overwrite=True)


def _fill_office_template(workspace: Workspace, template: str, path: str, values: Mapping[str, object]) -> None:
    require_new_path(workspace, path)
    source_file = str(workspace.locate(template))
    stopping = workspace.draft.cancel_event
    texts = {str(name): "" if value is None else str(value) for name, value in values.items()}
    with create_output_file(workspace, path) as output_file:
        isolated(templates.fill_template, stopping)(output_file, source_file, texts)
        if get_suffix(path) == ".pdf":
            isolated(conversion.convert_to_pdf, stopping)(output_file, output_file, get_paper_size())
            workspace.warn(f"A PDF made from {template} has its content in a standard layout, with other fonts.")


def _read_template_text(workspace: Workspace, template: str) -> str:
    if get_suffix(template) in (*WORD_SUFFIXES, ".pptx"):
        return run_reader(workspace, template, templates.read_template_text)
    return workspace.read_text(template, as_source=True)


def _get_paged_suffix(path: str) -> str:
    if get_suffix(path) not in _PAGED_SUFFIXES:
        raise ToolError(f"{path} must end in .docx or .pdf.")
    return get_suffix(path)


def _refuse_overwrite(workspace: Workspace, path: str) -> None:
    if workspace.exists(path) and workspace.find(path)[1].origin:
        raise ToolError(f"Writing over {path} would lose its layout. Replace words in it, or use a new name.")


def _check_tracking(path: str, *, tracked: bool) -> None:
    if tracked and get_suffix(path) not in WORD_SUFFIXES:
        raise ToolError(f"Only a Word file can hold tracked changes, and {path} is not one.")


def _report_tracking(workspace: Workspace, path: str) -> None:
    workspace.warn(f"The edits to {path} are tracked changes: the old text stays in it until they are accepted.")
