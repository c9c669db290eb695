"""An Office package whose parts are parsed on demand and saved only if they were modified."""

import copy
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.documents import archives

type Element = Any  # lxml.etree._Element; lxml is imported on first use

# Part name patterns by location, in the order in which paragraphs are indexed.
WORD_TEXT_PARTS = {
    "body": r"word/document\d*\.xml",
    "header": r"word/header\d*\.xml",
    "footer": r"word/footer\d*\.xml",
    "footnote": r"word/footnotes\d*\.xml",
    "endnote": r"word/endnotes\d*\.xml",
    "comment": r"word/comments\d*\.xml",
}


class Package:
    def __init__(self, file: str) -> None:
        self._archive = archives.open_archive(io.BytesIO(Path(file).read_bytes()))
        self.part_names = self._archive.namelist()
        self._roots: dict[str, Element] = {}
        self._serialized_on_load: dict[str, bytes] = {}

    def find_parts(self, pattern: str) -> list[str]:
        return sorted(name for name in self.part_names if re.fullmatch(pattern, name))

    def read_part(self, part_name: str) -> bytes:
        return archives.read_member(self._archive, part_name)

    def get_root(self, part_name: str) -> Element:
        if part_name not in self._roots:
            root = archives.parse_xml_bytes(self.read_part(part_name))
            self._roots[part_name] = root
            self._serialized_on_load[part_name] = _serialize_xml(root)
        return self._roots[part_name]

    def get_body(self) -> Element:
        for part_name in self.find_parts(WORD_TEXT_PARTS["body"]):
            return self.get_root(part_name).find("{*}body")
        raise ToolError("it is not a Word document")

    def iter_text_roots(self) -> Iterator[tuple[str, Element]]:
        """Yield the location and the root element of each Word part that contains paragraphs."""
        for location, pattern in WORD_TEXT_PARTS.items():
            for part_name in self.find_parts(pattern):
                yield location, self.get_root(part_name)

    def get_relationships(self, element: Element) -> list[Element]:
        """Return the relationships of the part that contains `element`."""
        root = element.getroottree().getroot()
        part_name = next(name for name, candidate in self._roots.items() if candidate is root)
        directory, _, file_name = part_name.rpartition("/")
        relationships_name = f"{directory}/_rels/{file_name}.rels"
        return list(self.get_root(relationships_name)) if relationships_name in self.part_names else []

    def save(self, output_file: str) -> None:
        with zipfile.ZipFile(output_file, "w") as output:
            for member in self._archive.infolist():
                data = archives.read_member(self._archive, member)
                if member.filename in self._roots:
                    serialized = _serialize_xml(self._roots[member.filename])
                    if serialized != self._serialized_on_load[member.filename]:
                        data = serialized
                output.writestr(copy.copy(member), data)


def _serialize_xml(root: Element) -> bytes:
    from lxml import etree

    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def qualify_name(element: Element, local_name: str) -> str:
    """Return `local_name` in the namespace of `element`, which differs between strict and transitional files."""
    return f"{element.tag.partition('}')[0]}}}{local_name}"


def create_element(context: Element, local_name: str, **attributes: str) -> Element:
    """Create a detached element in the namespace of `context`."""
    qualified_attributes = {qualify_name(context, name): value for name, value in attributes.items()}
    return context.makeelement(qualify_name(context, local_name), qualified_attributes)


def get_attribute(element: Element | None, local_name: str = "val") -> str:
    return "" if element is None else str(element.get(qualify_name(element, local_name), ""))


def find_ancestor(element: Element, *local_names: str) -> Element | None:
    return next(element.iterancestors(*(f"{{*}}{name}" for name in local_names)), None)


def remove_element(element: Element) -> None:
    element.getparent().remove(element)
