"""Data that duplicates a document's text and must follow an edit: link targets and bound content controls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from desktop_agent.documents.editors.word.package import (
    Element,
    Package,
    get_attribute,
    qualify_name,
    remove_element,
)
from desktop_agent.documents.editors.word.runs import get_text

_ADDRESS = re.compile(r"\S*(@|://)\S+|([\w-]+\.)+[^\W\d]{2,}(/\S*)?")
_URL_SAFE_CHARACTERS = "/:@?&=#%+~,;!$'()*"
_DATA_PARTS = r"customXml/item\d+\.xml|docProps/(core|app)\.xml"


def replace_link_targets(package: Package, parent: Element, old: str, new: str) -> int:
    """Replace the address `old` in the targets of the links below `parent`, and return the number of links changed.

    Text that is not an address is left alone: replacing a company's name must not break the links to its site.
    """
    if not _ADDRESS.fullmatch(old):
        return 0
    pattern = re.compile(rf"(?<![\w-]){re.escape(old)}(?![\w-])")
    target = quote(new, safe=_URL_SAFE_CHARACTERS)
    changed_count = 0
    for element, attribute in _iter_link_targets(package, parent):
        value, match_count = pattern.subn(lambda _: target, element.get(attribute) if attribute else element.text)
        if attribute:
            element.set(attribute, value)
        else:
            element.text = value
        changed_count += bool(match_count)
    return changed_count


def list_link_targets(source_file: str) -> list[str]:
    package = Package(source_file)
    return [
        element.get(attribute)
        for _, root in package.iter_text_roots()
        for element, attribute in _iter_link_targets(package, root)
        if attribute
    ]


def _iter_link_targets(package: Package, parent: Element) -> Iterator[tuple[Element, str | None]]:
    """Yield the element and attribute of each target. The attribute is None if the target is the element's text."""
    links = parent.iter("{*}hyperlink", "{*}hlinkClick")
    relationship_ids = {value for link in links for name, value in link.items() if name.endswith("}id")}
    if relationship_ids:
        for relationship in package.get_relationships(parent):
            if relationship.get("Id") in relationship_ids and relationship.get("TargetMode") == "External":
                yield relationship, "Target"
    for field in parent.iter("{*}fldSimple"):
        if "HYPERLINK" in get_attribute(field, "instr"):
            yield field, qualify_name(field, "instr")
    for instruction in parent.iter("{*}instrText"):
        if instruction.text:
            yield instruction, None


@contextmanager
def synchronize_references(package: Package) -> Iterator[None]:
    """Update the data behind each content control, and the target of each link, whose text changes in the block."""
    roots = [root for _, root in package.iter_text_roots()]
    snapshots = [
        (element, _get_content_text(element)) for root in roots for element in root.iter("{*}sdt", "{*}hyperlink")
    ]
    yield
    for element, old_text in snapshots:
        new_text = _get_content_text(element)
        if new_text == old_text or not any(ancestor in roots for ancestor in element.iterancestors()):
            continue
        if element.tag.endswith("}sdt"):
            _update_content_control(package, element, new_text)
        elif _ADDRESS.fullmatch(new_text.strip()) and old_text.strip() not in new_text:
            replace_link_targets(package, element, old_text.strip(), new_text.strip())


def _get_content_text(element: Element) -> str:
    return "\n".join(map(get_text, element.iter("{*}p"))) or get_text(element)


def _update_content_control(package: Package, control: Element, text: str) -> None:
    """Word overwrites the text of a bound control with the bound data when it opens the file."""
    for flag in control.findall("{*}sdtPr/{*}showingPlcHdr"):
        remove_element(flag)
        for style in list(control.iterfind("{*}sdtContent//{*}rStyle")):
            if get_attribute(style) == "PlaceholderText":
                remove_element(style)
    binding = control.find("{*}sdtPr/{*}dataBinding")
    if binding is None:
        return
    namespaces = dict(re.findall(r"""xmlns:(\w+)=['"]([^'"]+)""", get_attribute(binding, "prefixMappings")))
    for part_name in package.find_parts(_DATA_PARTS):
        for node in package.get_root(part_name).xpath(get_attribute(binding, "xpath"), namespaces=namespaces):
            if isinstance(node, str):
                node.getparent().set(node.attrname, text)  # type: ignore[attr-defined]
            else:
                node.text = text
