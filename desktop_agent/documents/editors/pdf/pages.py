"""Assembling a PDF from pages of other PDFs, with their form fields, links, bookmarks and attachments."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.editors.pdf.loading import get_entry, open_pdf

if TYPE_CHECKING:
    from pypdf import PdfReader, PdfWriter

type Selection = tuple[str, Sequence[int], int]  # file, page numbers from 1, clockwise degrees

_POINTS_PER_INCH = 72
_MAX_RENDERED_SIDE_PIXELS = 8000


def count_pages(file: str) -> int:
    return len(open_pdf(file).pages)


def assemble_pages(output_file: str, selections: Sequence[Selection]) -> int:
    """Write the selected pages in order, and return the page count."""
    from pypdf import PdfWriter

    readers = {file: open_pdf(file) for file in dict.fromkeys(file for file, _, _ in selections)}
    order = [(file, number - 1, rotation) for file, numbers, rotation in selections for number in numbers]
    writer = PdfWriter()
    copied_pages: dict[tuple[str, int], Any] = {}
    # One call for each source, because pypdf keeps only the links between the pages of one call.
    for source_number, (file, reader) in enumerate(readers.items(), start=1):
        indexes = sorted({index for other_file, index, _ in order if other_file == file})
        first_index = len(writer.pages)
        if len(readers) == 1 and len(indexes) == len(reader.pages):
            writer = PdfWriter(clone_from=reader)  # which also keeps tags, page labels and viewer preferences
        else:
            _append_source(writer, reader, indexes, source_number)
        copied_pages |= {(file, index): writer.pages[first_index + offset] for offset, index in enumerate(indexes)}
    _arrange_pages(writer, [(copied_pages[file, index], rotation) for file, index, rotation in order])
    if len(readers) == 1 and (metadata := next(iter(readers.values())).metadata):
        writer.add_metadata(metadata)
    writer.write(output_file)
    return len(order)


def render_page(output_file: str, source_file: str, page_number: int, suffix: str, dots_per_inch: int) -> None:
    import pypdfium2

    from desktop_agent.documents.images import OUTPUT_FORMATS

    with pypdfium2.PdfDocument(source_file) as document:
        document.init_forms()
        page = document[page_number - 1]
        scale = min(dots_per_inch / _POINTS_PER_INCH, _MAX_RENDERED_SIDE_PIXELS / max(page.get_size()))
        page.render(scale=scale).to_pil().convert("RGB").save(output_file, OUTPUT_FORMATS[suffix], quality=90)


def _append_source(writer: PdfWriter, reader: PdfReader, indexes: list[int], source_number: int) -> None:
    from pypdf.generic import NameObject, TextStringObject

    form = get_entry(reader.root_object, "/AcroForm", {})
    if "/XFA" in form and not get_entry(form, "/Fields"):
        raise ToolError("a PDF is a dynamic XFA form, whose pages exist only in Adobe Reader. Print it to PDF there")
    is_partial = len(indexes) < len(reader.pages)
    if is_partial:
        _prune_fields(form, reader, indexes)
    # Viewers show one value in all fields that have the same name.
    used_names = {get_entry(field, "/T") for field in _iter_top_fields(writer.root_object)}
    for field in _iter_top_fields(reader.root_object):
        name = get_entry(field, "/T")
        while get_entry(field, "/T") in used_names and name is not None:
            field.setdefault(NameObject("/TU"), TextStringObject(name))
            field[NameObject("/T")] = TextStringObject(f"{field['/T']}_{source_number}")
    writer.append(reader, pages=indexes)
    if (layers := get_entry(reader.root_object, "/OCProperties")) and "/OCProperties" not in writer.root_object:
        writer.root_object[NameObject("/OCProperties")] = layers.clone(writer)  # or hidden layers become visible
    merged_form = get_entry(writer.root_object, "/AcroForm", {})
    merged_form.pop("/XFA", None)  # it describes one source, and viewers prefer it to the fields
    if not is_partial:
        for name, contents in reader.attachments.items():
            for data in contents:
                writer.add_attachment(name, data)


def _iter_top_fields(catalog: Any) -> Iterator[Any]:
    for reference in get_entry(get_entry(catalog, "/AcroForm", {}), "/Fields", []):
        yield reference.get_object()


def _prune_fields(form: Any, reader: PdfReader, indexes: list[int]) -> None:
    """Remove the fields of unselected pages from `reader`, so that their values do not reach the output."""
    kept_ids = {
        id(widget.get_object()) for index in indexes for widget in get_entry(reader.pages[index], "/Annots", [])
    }

    def prune_children(parent: Any, key: str) -> bool:
        children = get_entry(parent, key, [])
        children[:] = [
            child
            for child in children
            if id(child.get_object()) in kept_ids or prune_children(child.get_object(), "/Kids")
        ]
        return bool(children)

    prune_children(form, "/Fields")
    form.pop("/CO", None)  # the calculation order refers to removed fields


def _arrange_pages(writer: PdfWriter, pages: list[tuple[Any, int]]) -> None:
    from pypdf.generic import ArrayObject, NameObject, NumberObject

    base_rotations = {id(page): page.rotation for page, _ in pages}
    references = ArrayObject()
    used_ids = set()
    for page, rotation in pages:
        target = page
        if id(page) in used_ids:  # a page object can be in the page tree only once
            target = writer.add_blank_page(1, 1)
            target.update(page)
        used_ids.add(id(page))
        target.rotation = base_rotations[id(page)] + rotation
        target[NameObject("/Parent")] = writer.root_object.raw_get("/Pages")
        references.append(target.indirect_reference)
    page_tree: Any = writer.root_object["/Pages"]
    page_tree[NameObject("/Kids")] = references
    page_tree[NameObject("/Count")] = NumberObject(len(references))
