"""The text of a document that has pages."""

from desktop_agent.documents.errors import NoTextError


def join_pages(pages: list[str]) -> str:
    """Prefix each page with a `[Page n]` marker, unless there is only one."""
    if not any(pages):
        raise NoTextError
    if len(pages) == 1:
        return pages[0]
    return "\n\n".join(f"[Page {number}]\n{text or '(no text)'}" for number, text in enumerate(pages, start=1))
