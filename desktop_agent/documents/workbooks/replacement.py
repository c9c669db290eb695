"""Replacing text in a workbook: in cells, in the formulas and filters that match on it, in notes and in drawings."""

import operator
import re
from collections.abc import Iterator
from itertools import accumulate, takewhile

from lxml import etree

from desktop_agent.documents import archives
from desktop_agent.documents.tables.cells import parse_number
from desktop_agent.documents.tables.references import TOKEN, Position
from desktop_agent.documents.workbooks.cell_values import retarget_hyperlink, store_value
from desktop_agent.documents.workbooks.formula_sources import rewrite_formulas
from desktop_agent.documents.workbooks.package import Element, get_local_name
from desktop_agent.documents.workbooks.refresh import refresh_derived_values
from desktop_agent.documents.workbooks.workbook import (
    Workbook,
    decode_text,
    encode_text,
    extract_text,
    split_string_item,
)
from desktop_agent.documents.workbooks.worksheet import Worksheet, XmlCell

_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_CRITERION = re.compile(r"([=<>*]*)(.*?)(\**)", re.DOTALL)  # an operator or wildcard, the text, and a wildcard
_HEADER_CODE = re.compile(r'(&"[^"]*"|&K[\dA-F+-]{6}|&\d+|&.)')


class WorkbookReplacer:
    def __init__(self, workbook: Workbook, old: str, new: str) -> None:
        self._workbook = workbook
        self._old = old
        self._new = new
        self._is_plain = bool(re.fullmatch(r"[A-Za-z\d .,@/-]+", old))
        self._match_count = 0
        self._renamed: dict[str, str] = {}  # the new text of each changed cell, by its case-folded old text
        self._old_strings: dict[str, str] = {}  # the old text of each changed shared string, by its index

    def replace(self) -> int:
        """Return the number of matches. Formulas that compare with a changed text are updated, and not counted."""
        workbook = self._workbook
        self._replace_in_shared_strings()
        for sheet in workbook.sheets:
            for row_number in self._list_candidate_rows(sheet):
                for column, cell in sheet.read_row(row_number).cells.items():
                    self._replace_in_cell(sheet, (row_number, column), cell)
            self._replace_outside_cells(sheet)
        for chart in workbook.list_charts():
            self._replace_in_paragraphs(chart, "{*}p")
        rewrite_formulas(workbook, lambda formula, _: TOKEN.sub(self._replace_in_literal, formula))
        for sheet in workbook.sheets:
            for root in (sheet.root, *workbook.list_tables(sheet)):
                for criterion in root.iter("{*}filter", "{*}customFilter", "{*}cfRule"):
                    for name in {"val", "text"} & set(criterion.attrib):
                        criterion.set(name, self._rename_criterion(criterion.get(name)))
        refresh_derived_values(workbook)
        return self._match_count

    def _replace_in_shared_strings(self) -> None:
        items = {}
        for index, xml in enumerate(self._workbook.shared_strings[1:]):
            if self._may_match(xml) and self._old in (text := extract_text(xml)):
                self._old_strings[str(index)] = text
                items[index] = self._replace_in_fragment(split_string_item(xml)[0])
        self._workbook.write_shared_strings(items)

    def _list_candidate_rows(self, sheet: Worksheet) -> list[int]:
        rows = set(sheet.find_rows_with_values([*self._old_strings, self._old]))
        if "inlineStr" in sheet.source_rows:
            rows.update(number for number, xml in sheet.rows.items() if "inlineStr" in xml and self._may_match(xml))
        return sorted(rows)

    def _may_match(self, xml: str) -> bool:
        """A quick test. Text can be split into runs, and only plain characters are certain to be stored unescaped."""
        return self._old in xml or "r>" in xml or not self._is_plain

    def _replace_in_cell(self, sheet: Worksheet, position: Position, cell: XmlCell) -> None:
        if cell.has_formula:
            return
        if cell.data_type == "n" and cell.stored_value == self._old:
            number = parse_number(self._new)
            store_value(self._workbook, cell, self._new if number is None else number)
            sheet.write_cell(position, cell)
            text = self._old
        elif cell.data_type == "s" and cell.stored_value in self._old_strings:
            text = self._old_strings[cell.stored_value]
        elif cell.data_type == "inlineStr" and self._old in (text := extract_text(cell.content)):
            cell.content = self._replace_in_fragment(cell.content)
            sheet.write_cell(position, cell)
        else:
            return
        new_text = text.replace(self._old, self._new)
        self._match_count += text.count(self._old)
        self._renamed[text.casefold()] = new_text
        sheet.changed_cells.add(position)
        retarget_hyperlink(self._workbook, sheet, position, text, new_text)

    def _replace_outside_cells(self, sheet: Worksheet) -> None:
        for kind, tag in (("comments", "{*}text"), ("drawing", "{*}p"), ("threadedComment", "{*}threadedComment")):
            for root in self._workbook.list_related_xml(sheet.part_name, kind):
                self._replace_in_paragraphs(root, tag)
        for element in sheet.root.iterfind("{*}headerFooter/*"):
            fragments = _HEADER_CODE.split(element.text or "")
            if match_count := sum(fragment.count(self._old) for fragment in fragments[::2]):
                fragments[::2] = [
                    fragment.replace(self._old, self._new.replace("&", "&&")) for fragment in fragments[::2]
                ]
                element.text = encode_text("".join(fragments))
                self._match_count += match_count

    def _replace_in_paragraphs(self, root: Element, tag: str) -> None:
        for paragraph in root.iter(tag):
            self._match_count += self._replace_in_runs(list(_iter_runs(paragraph)))

    def _replace_in_fragment(self, xml: str) -> str:
        """Replace in an `si` or `is` element, whose namespace prefixes are declared elsewhere."""
        declarations = "".join(f' xmlns:{prefix}="urn:{prefix}"' for prefix in set(re.findall(r"<(\w+):", xml)))
        root = archives.parse_xml_bytes(f"<root{declarations}>{xml}</root>".encode())
        self._replace_in_runs(list(_iter_runs(root)))
        return str(etree.tostring(root, encoding="unicode")).partition(">")[2].removesuffix("</root>")

    def _replace_in_runs(self, runs: list[Element]) -> int:
        """Change only the characters that differ. A match that spans runs takes the format of its first change."""
        texts = [decode_text(run.text or "") for run in runs]
        starts = [0, *accumulate(map(len, texts))]
        matches = list(re.finditer(re.escape(self._old), "".join(texts)))
        prefix_length = _count_common_prefix(self._old[:-1], self._new)
        suffix_length = _count_common_prefix(self._old[:prefix_length:-1], self._new[prefix_length:][::-1])
        inserted = self._new[prefix_length : len(self._new) - suffix_length]
        for match in reversed(matches):
            first = match.start() + prefix_length
            last = match.end() - suffix_length
            for index, run in enumerate(runs):
                if starts[index] < last and first < starts[index + 1]:
                    head = texts[index][: first - starts[index]] + inserted if first >= starts[index] else ""
                    texts[index] = head + texts[index][last - starts[index] :]
                    run.text = encode_text(texts[index])
                    if run.text != run.text.strip() and "drawingml" not in run.tag and get_local_name(run) == "t":
                        run.set(_XML_SPACE, "preserve")
        return len(matches)

    def _replace_in_literal(self, token: re.Match[str]) -> str:
        if not token["string"]:
            return token[0]
        text = token[0][1:-1].replace('""', '"')
        new_text = self._rename_criterion(text)
        if new_text == text:  # the choices of a list validation are one comma-separated literal
            new_text = ",".join(map(self._rename_criterion, text.split(",")))
        return '"' + new_text.replace('"', '""') + '"'

    def _rename_criterion(self, criterion: str) -> str:
        match = _CRITERION.fullmatch(criterion)
        assert match
        key = match[2].casefold()
        if key in self._renamed and not key.isdecimal():
            return match[1] + self._renamed[key] + match[3]
        if self._renamed and "*" in criterion and key == self._old.casefold():
            return match[1] + self._new + match[3]
        return criterion


def _count_common_prefix(first: str, second: str) -> int:
    return sum(1 for _ in takewhile(bool, map(operator.eq, first, second, strict=False)))


def _iter_runs(parent: Element) -> Iterator[Element]:
    for element in parent.iter("{*}t", "{*}text"):
        if not len(element) and get_local_name(element.getparent()) != "rPh":
            yield element
