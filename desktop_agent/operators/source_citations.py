"""Citations for an answer that a model wrote freely, from the files that its task read."""

from contextlib import suppress

from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.operators.citations import cite_answer
from desktop_agent.workspace.contents import TABLES, get_suffix, read_file_text
from desktop_agent.workspace.files import Workspace

_MAX_CITED_FILES = 20
_MAX_CITED_BYTES = 20_000_000
_MAX_CITED_CHARS = 2_000_000  # for all files together; a text full of figures takes about a second per million


def cite_sources(answer: str, question: str, workspace: Workspace) -> tuple[Citation, ...]:
    """The most recently read files are searched first, as the likeliest sources. Blocks."""
    texts: dict[str, str] = {}
    remaining_chars = _MAX_CITED_CHARS
    for path in reversed(list(workspace.sources)[-_MAX_CITED_FILES:]):
        with suppress(ToolError, OSError):
            if remaining_chars and workspace.find(path)[1].size <= _MAX_CITED_BYTES and get_suffix(path) not in TABLES:
                text = read_file_text(path, workspace.locate(path), workspace.draft.cancel_event, ocr_deadline=0)
                texts = {path: text[:remaining_chars]} | texts
                remaining_chars -= len(texts[path])
    return cite_answer(answer, question, texts)
