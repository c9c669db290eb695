"""Tracked changes, which the user can accept or reject in a word processor."""

from datetime import UTC, datetime
from itertools import count

from desktop_agent.documents.editors.word.package import (
    Element,
    Package,
    create_element,
    get_attribute,
    get_local_name,
    qualify_name,
)

AUTHOR = "Desktop Agent"
_DELETED_NAMES = {"t": "delText", "instrText": "delInstrText"}


class Tracker:
    def __init__(self, package: Package) -> None:
        used_ids = (
            get_attribute(element, "id") for _, root in package.iter_text_roots() for element in root.iter("{*}*")
        )
        self._ids = count(max((int(value) for value in used_ids if value.isdecimal()), default=0) + 1)
        self._timestamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def create_insertion(self, run: Element) -> Element:
        insertion = self._create_revision(run, "ins")
        insertion.append(run)
        return insertion

    def insert_after(self, previous: Element, insertion: Element) -> None:
        """Insertions cannot be nested, so an enclosing insertion is split."""
        parent = previous.getparent()
        if get_local_name(parent) not in ("ins", "moveTo"):
            previous.addnext(insertion)
            return
        if following := list(previous.itersiblings()):
            remainder = parent.makeelement(parent.tag, parent.attrib)
            remainder.set(qualify_name(parent, "id"), str(next(self._ids)))
            remainder.extend(following)
            parent.addnext(remainder)
        parent.addnext(insertion)

    def mark_deleted(self, run: Element) -> Element:
        deletion = self._create_revision(run, "del")
        run.addprevious(deletion)
        deletion.append(run)
        for child in run:
            if deleted_name := _DELETED_NAMES.get(get_local_name(child)):
                child.tag = qualify_name(child, deleted_name)
        return deletion

    def mark_paragraph(self, paragraph: Element, revision_name: str) -> None:
        """Mark the paragraph mark as inserted ("ins") or deleted ("del")."""
        properties = paragraph.find("{*}pPr")
        if properties is None:
            properties = create_element(paragraph, "pPr")
            paragraph.insert(0, properties)
        run_properties = properties.find("{*}rPr")
        if run_properties is None:
            run_properties = create_element(paragraph, "rPr")
            trailing_count = sum(get_local_name(child) in ("sectPr", "pPrChange") for child in properties)
            properties.insert(len(properties) - trailing_count, run_properties)
        if run_properties.find(f"{{*}}{revision_name}") is None:
            index = len(run_properties.findall("{*}ins"))  # the schema puts "ins" first, then "del"
            run_properties.insert(index, self._create_revision(paragraph, revision_name))

    def _create_revision(self, context: Element, name: str) -> Element:
        return create_element(context, name, id=str(next(self._ids)), author=AUTHOR, date=self._timestamp)


def create_tracker(package: Package, *, tracked: bool) -> Tracker | None:
    """Return a tracker if `tracked` is set, or if Track Changes is enabled in the document."""
    for part_name in package.find_parts(r"word/settings\.xml"):
        setting = package.get_root(part_name).find("{*}trackRevisions")
        if setting is not None and get_attribute(setting) not in ("0", "false", "off"):
            tracked = True
    return Tracker(package) if tracked else None
