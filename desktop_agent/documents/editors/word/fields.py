"""Word fields, such as merge fields and legacy form fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from desktop_agent.documents.editors.word.package import Element, get_attribute, get_local_name


@dataclass
class Field:
    """A field's instruction, and the elements that make up the field."""

    instruction: str = ""
    elements: list[Element] = field(default_factory=list)

    @property
    def result_elements(self) -> list[Element]:
        return [element for element in self.elements if get_local_name(element) == "t"]


def iter_fields(root: Element) -> Iterator[Field]:
    """Yield the fields that are not nested in another field."""
    depth = 0
    current = Field()
    for element in root.iter("{*}fldSimple", "{*}fldChar", "{*}instrText", "{*}t"):
        mark_type = get_attribute(element, "fldCharType")
        if mark_type == "begin":
            depth += 1
        if not depth:
            if get_local_name(element) == "fldSimple":
                yield Field(get_attribute(element, "instr"), [element])
            continue
        current.elements.append(element)
        if get_local_name(element) == "instrText":
            current.instruction += element.text or ""
        if mark_type == "end":
            depth -= 1
            if not depth:
                yield current
                current = Field()
