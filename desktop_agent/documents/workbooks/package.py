"""An Office Open XML package whose parts keep their bytes unless they are modified."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from desktop_agent.documents import archives

type Element = Any
_CONTENT_TYPES = "[Content_Types].xml"
_RELATIONSHIPS_NAMESPACE = "http://schemas.openxmlformats.org/package/2006/relationships"
_COMPRESSION_LEVEL = 3  # twice as fast as the default level, for files that are a few percent larger


class Relationship(NamedTuple):
    id: str
    kind: str  # the last segment of the relationship type, such as "worksheet"
    target: str  # a part name, or the URL of an external target
    element: Element


class Package:
    def __init__(self, data: io.BytesIO) -> None:
        self._archive = archives.open_archive(data)
        self._members = {_normalize_name(member.filename): member for member in self._archive.infolist()}
        self._written: dict[str, bytes] = {}
        self._trees: dict[str, tuple[Element, bytes]] = {}  # each with its serialization when it was parsed

    def __contains__(self, name: str) -> bool:
        return _normalize_name(name) in self._members

    def read(self, name: str) -> bytes:
        key = _normalize_name(name)
        if key in self._trees:
            root, original = self._trees[key]
            if (current := serialize_xml(root)) != original:
                return current
        if key in self._written:
            return self._written[key]
        return archives.read_member(self._archive, self._members[key])

    def read_text(self, name: str) -> str:
        """Return an XML part as text whose declaration, if it has one, names UTF-8."""
        data = self.read(name)
        if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"ISO-8859" in data[:100].upper():
            data = serialize_xml(archives.parse_xml_bytes(data))
        return data.decode()

    def write(self, name: str, data: bytes) -> None:
        key = _normalize_name(name)
        self._members.setdefault(key, zipfile.ZipInfo(name))
        self._trees.pop(key, None)
        self._written[key] = data

    def get_xml(self, name: str) -> Element:
        """Return the root element of a part. Changes to the tree are saved."""
        key = _normalize_name(name)
        if key not in self._trees:
            root = archives.parse_xml_bytes(self.read(name))
            self._trees[key] = (root, serialize_xml(root))
        return self._trees[key][0]

    def iter_relationships(self, source: str, kind: str | None = None) -> Iterator[Relationship]:
        name = _get_relationships_name(source)
        for element in list(self.get_xml(name)) if name in self else ():
            target = element.get("Target", "")
            if element.get("TargetMode") != "External":
                target = posixpath.join("/", posixpath.dirname(source), target.replace("\\", "/"))
                target = posixpath.normpath(target).lstrip("/")
            relationship = Relationship(element.get("Id"), element.get("Type", "").rpartition("/")[2], target, element)
            if kind in (None, relationship.kind):
                yield relationship

    def list_related_parts(self, source: str, kind: str) -> list[str]:
        return [related.target for related in self.iter_relationships(source, kind) if related.target in self]

    def add_part(self, name_pattern: str, data: bytes, content_type: str) -> str:
        """Store `data` under the first unused name of `name_pattern`, such as "xl/charts/chart{}.xml"."""
        name = next(name for number in count(1) if (name := name_pattern.format(number)) not in self)
        self.write(name, data)
        add_child(self.get_xml(_CONTENT_TYPES), "Override", PartName=f"/{name}", ContentType=content_type)
        return name

    def add_relationship(self, source: str, relationship_type: str, target: str) -> str:
        name = _get_relationships_name(source)
        if name not in self:
            self.write(name, f'<Relationships xmlns="{_RELATIONSHIPS_NAMESPACE}"/>'.encode())
        used_ids = {relationship.id for relationship in self.iter_relationships(source)}
        new_id = next(new_id for number in count(1) if (new_id := f"rId{number}") not in used_ids)
        relative_target = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(source)}")
        add_child(self.get_xml(name), "Relationship", Id=new_id, Type=relationship_type, Target=relative_target)
        return new_id

    def remove_related_parts(self, source: str, kind: str) -> None:
        for relationship in self.iter_relationships(source, kind):
            key = _normalize_name(relationship.target)
            self._members.pop(key, None)
            remove_element(relationship.element)
            for override in list(self.get_xml(_CONTENT_TYPES)):
                if _normalize_name(override.get("PartName", "")) == key:
                    remove_element(override)

    def save(self, output: str | IO[bytes], compression: int = zipfile.ZIP_DEFLATED) -> None:
        with zipfile.ZipFile(output, "w") as archive:
            for member in self._members.values():
                header = zipfile.ZipInfo(member.filename, member.date_time)
                archive.writestr(header, self.read(member.filename), compression, _COMPRESSION_LEVEL)


def serialize_xml(root: Element) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True))


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def get_relationship_id(element: Element) -> str | None:
    return next((str(value) for name, value in element.attrib.items() if name.endswith("}id")), None)


def add_child(parent: Element, local_name: str, /, **attributes: str) -> Element:
    """Append an element in the namespace of `parent`."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, local_name), attributes)


def remove_element(element: Element) -> None:
    element.getparent().remove(element)


def remove_list_item(element: Element) -> None:
    """Remove `element` and update its parent's count. The schema allows no empty list, so that is removed too."""
    parent = element.getparent()
    parent.remove(element)
    if "count" in parent.attrib:
        parent.set("count", str(len(parent)))
    if not len(parent) and parent.getparent() is not None:
        remove_list_item(parent)


def _normalize_name(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()


def _get_relationships_name(source: str) -> str:
    directory, file_name = posixpath.split(source)
    return posixpath.join(directory, "_rels", f"{file_name}.rels")
