"""Page operations on PDF files in the draft."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents import images
from desktop_agent.documents.editors.pdf import pages
from desktop_agent.documents.worker import isolated
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.output import create_output_file, require_new_path, run_reader

_RIGHT_ANGLE_DEGREES = 90


class PageSelection(NamedTuple):
    source: str
    page_numbers: Sequence[int] | None = None  # from 1, in output order; None for all pages
    rotation: int = 0  # clockwise degrees, added to each page's own rotation


def count_pdf_pages(workspace: Workspace, path: str) -> int:
    return run_reader(workspace, path, pages.count_pages)


def save_pdf_pages(
    workspace: Workspace, path: str, selections: Sequence[PageSelection], *, overwrite: bool = False
) -> int:
    """Write the selected pages to `path`, and return the page count.

    Without `overwrite`, `path` must be a new file or one of the sources.
    """
    if get_suffix(path) != ".pdf":
        raise ToolError(f"{path} must end in .pdf.")
    sources = dict.fromkeys(source for source, _, _ in selections)
    page_counts = {source: count_pdf_pages(workspace, source) for source in sources}
    if not overwrite and workspace.draft.resolve(path) not in map(workspace.draft.resolve, page_counts):
        require_new_path(workspace, path)
    file_selections: list[pages.Selection] = []
    for source, page_numbers, rotation in selections:
        if rotation % _RIGHT_ANGLE_DEGREES:
            raise ToolError(f"rotation must be 90, 180 or 270 degrees, got {rotation}.")
        numbers = list(range(1, page_counts[source] + 1) if page_numbers is None else page_numbers)
        _check_page_numbers(source, numbers, page_counts[source])
        if numbers:
            file_selections.append((str(workspace.locate(source)), numbers, rotation))
    if not file_selections:
        raise ToolError(f"{path} would have no pages.")
    with create_output_file(workspace, path) as output_file:
        return isolated(pages.assemble_pages, workspace.draft.cancel_event)(output_file, file_selections)


def render_pdf_page(workspace: Workspace, source: str, page_number: int, path: str, dots_per_inch: int = 150) -> None:
    """Write one page, numbered from 1, as an image in the format of the suffix of `path`."""
    if get_suffix(path) not in images.OUTPUT_FORMATS:
        raise ToolError(f"{path} must end in .png or .jpg.")
    require_new_path(workspace, path)
    _check_page_numbers(source, [page_number], count_pdf_pages(workspace, source))
    source_file = str(workspace.locate(source))
    render = isolated(pages.render_page, workspace.draft.cancel_event)
    with create_output_file(workspace, path) as output_file:
        render(output_file, source_file, page_number, get_suffix(path), dots_per_inch)


def parse_page_ranges(source: str, ranges: str, page_count: int) -> list[int]:
    """Expand text such as "3,1,5-last" to page numbers. A descending range reverses its pages."""
    page_numbers: list[int] = []
    for item in re.sub(r"last|end", str(page_count), ranges.casefold()).split(","):
        match = re.fullmatch(r"\s*(?:pages? )?(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?\s*", item)
        if not match:
            raise ToolError(f'{ranges!r} is not a list of pages, such as "1-3,5,8-last".')
        first = int(match[1])
        last = int(match[2] or first)
        _check_page_numbers(source, (first, last), page_count)
        step = 1 if first <= last else -1
        page_numbers += range(first, last + step, step)
    return page_numbers


def _check_page_numbers(source: str, page_numbers: Sequence[int], page_count: int) -> None:
    for number in page_numbers:
        if not 1 <= number <= page_count:
            raise ToolError(
                f"{source} has {formatting.format_count(page_count, 'page')}, so there is no page {number}."
            )
