"""Counts of the features in an Office package, by the names that users know."""

import difflib
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Set
from pathlib import Path

from desktop_agent.documents import archives
from desktop_agent.documents.editors.word.package import WORD_TEXT_PARTS, Element, get_attribute, get_local_name
from desktop_agent.documents.editors.word.runs import get_text

type Features = Counter[str]

FORMULA = "formula"
SHEET_PREFIX = "sheet “"

# Features that are stored as one part each. Libraries rename parts, so the patterns match the kind and not the number.
_PART_FEATURES = {
    r"vbaProject\.bin$": "macro",
    r"/charts/chart(Ex)?\d*\.xml$": "chart",
    r"/pivotTables/[^/]+\.xml$": "pivot table",
    r"/(slicers|timelines)/[^/]+\.xml$": "slicer",
    r"/embeddings/[^/]+$": "embedded file",
    r"/(ctrlProps|activeX)/[^/]+\.xml$": "form control",
    r"/diagrams/data\d*\.xml$": "SmartArt diagram",
    r"^xl/tables/[^/]+\.xml$": "table",
    r"^xl/externalLinks/[^/]+\.xml$": "link to another workbook",
    r"^xl/(connections\.xml|model/[^/]+)$": "data connection",
    r"^xl/richData/rdrichvalue\.xml$": "picture in a cell",
    r"^xl/featurePropertyBag/[^/]+\.xml$": "check box",
    r"^xl/metadata\.xml$": "dynamic array",
    r"^customXml/item\d+\.xml$": "custom data part",
    r"^customUI/[^/]+\.xml$": "custom ribbon",
    r"^word/(header|footer)\d*\.xml$": "header or footer",
    r"^word/fonts/[^/]+$": "embedded font",
    r"^ppt/notesSlides/[^/]+\.xml$": "speaker note",
}
_DRAWING_FEATURES = {"sp": "shape or text box", "cxnSp": "shape or text box", "pic": "picture", "hlinkClick": "link"}
_CHART_FEATURES = {"ser": "chart series", "trendline": "trend line", "errBars": "error bar", "dLbls": "data label"}
_SHEET_FEATURES = {
    "sparkline": "sparkline",
    "dataValidation": "data validation",
    "cfRule": "conditional format",
    "hyperlink": "link",
    "mergeCell": "merged cell",
    "protectedRange": "protected range",
    "sheetProtection": "sheet protection",
    "autoFilter": "filter",
    "picture": "background picture",
    "legacyDrawingHF": "header or footer picture",
    "ignoredError": "ignored error mark",
}
_WORD_FEATURES = {
    "drawing": "picture or drawing",
    "pict": "picture or drawing",
    "object": "embedded object",
    "oMath": "equation",
    "hyperlink": "link",
    "footnoteReference": "footnote",
    "endnoteReference": "endnote",
    "commentReference": "comment",
    "fldSimple": "field",
    "sdt": "content control",
    "ins": "tracked change",
    "del": "tracked change",
}
# Features that any writer must keep, and features that go with the rows or paragraphs that an edit deletes.
_STRUCTURAL_ELEMENTS = {
    r"xl/drawings/[^/]+\.xml": _DRAWING_FEATURES,
    r".*/charts/chart\d*\.xml": _CHART_FEATURES,
    r"xl/workbook\.xml": {"definedName": "named range", "workbookProtection": "workbook protection"},
    r"ppt/presentation\.xml": {"sldId": "slide"},
    r"ppt/slides/[^/]+\.xml": {"pic": "picture", "hlinkClick": "link", "tbl": "table", "timing": "animation"},
}
_CELL_ELEMENTS = {
    r"xl/(comments/)?comments?\d*\.xml": {"comment": "comment"},
    r"xl/threadedComments/[^/]+\.xml": {"threadedComment": "threaded comment"},
}
_WORD_PARTS = "|".join(WORD_TEXT_PARTS.values())
_SHEET_PARTS = r"xl/worksheets/[^/]+\.xml"
_EMPHASIS_PROPERTIES = {"b", "i", "u", "strike", "color", "highlight", "vertAlign", "rStyle", "sz", "caps"}
_LEGACY_CONTROL = re.compile(rb'ObjectType="(?!Note")')
_MIN_PARAGRAPH_SIMILARITY = 0.5


def find_lost_features(old_file: str, new_file: str, *, is_patched: bool) -> Features:
    """Return the features of `old_file` that `new_file` lacks.

    `is_patched` says that one of this package's editors wrote `new_file`. Cells and paragraphs are then not compared,
    because those editors remove only what they were told to.
    """
    with _open_package(old_file) as old, _open_package(new_file) as new:
        unchanged_parts = {name for name, _, _ in _list_checksums(old) & _list_checksums(new)}
        old_counts, new_counts = (
            _count_features(archive, unchanged_parts, include_cells=not is_patched) for archive in (old, new)
        )
        lost = old_counts - new_counts
        if len(_list_sheets(new_counts)) >= len(_list_sheets(old_counts)):
            lost -= Counter(_list_sheets(lost))  # renamed, not lost
        if any(name.startswith("_xmlsignatures/sig") for name in old.namelist()):
            lost["digital signature"] = 1  # any edit invalidates it
        if not is_patched:
            lost += _find_lost_word_features(old, new, unchanged_parts)
    return lost


def _open_package(file: str) -> zipfile.ZipFile:
    return archives.open_archive(io.BytesIO(Path(file).read_bytes()))


def _list_sheets(counts: Features) -> list[str]:
    return [feature for feature in counts if feature.startswith(SHEET_PREFIX)]


def _list_checksums(archive: zipfile.ZipFile) -> set[tuple[str, int, int]]:
    return {(member.filename, member.CRC, member.file_size) for member in archive.infolist()}


def _parse_part(archive: zipfile.ZipFile, name: str) -> Element:
    return archives.parse_xml_bytes(archives.read_member(archive, name))


def _count_features(archive: zipfile.ZipFile, skipped_parts: Set[str], *, include_cells: bool) -> Features:
    counts: Features = Counter()
    element_features = _STRUCTURAL_ELEMENTS | _CELL_ELEMENTS if include_cells else _STRUCTURAL_ELEMENTS
    for name in archive.namelist():
        if name in skipped_parts:
            continue
        counts.update(feature for pattern, feature in _PART_FEATURES.items() if re.search(pattern, name))
        for pattern, features in element_features.items():
            if re.fullmatch(pattern, name):
                counts.update(_iter_element_features(_parse_part(archive, name), features))
        if name == "xl/workbook.xml":
            counts.update(
                f"{SHEET_PREFIX}{sheet.get('name')}”" for sheet in _parse_part(archive, name).iter("{*}sheet")
            )
        if name.startswith("xl/") and name.endswith(".vml"):  # not always well-formed XML
            counts["button or control"] += len(_LEGACY_CONTROL.findall(archives.read_member(archive, name)))
        if include_cells and re.fullmatch(_SHEET_PARTS, name):
            counts += _count_sheet_features(archives.read_member(archive, name))
    return counts


def _iter_element_features(root: Element, features: dict[str, str]) -> Iterator[str]:
    for element in root.iter(*(f"{{*}}{name}" for name in features)):
        if len(element) or element.attrib:  # openpyxl writes empty placeholders
            yield features[get_local_name(element)]


def _count_sheet_features(data: bytes) -> Features:
    """Search the bytes, because a sheet can be too large to parse. The features are stored after the cells."""
    trailer = data[max(data.rfind(b"sheetData"), 0) :]
    names = (name.decode() for name in re.findall(rb"<(?:\w+:)?(\w+)[\s>]", trailer))
    counts = Counter(_SHEET_FEATURES[name] for name in names if name in _SHEET_FEATURES)
    counts[FORMULA] = len(re.findall(rb"<(?:\w+:)?f[\s>/]", data[: len(data) - len(trailer)]))
    return counts


def _find_lost_word_features(old: zipfile.ZipFile, new: zipfile.ZipFile, skipped_parts: Set[str]) -> Features:
    old_roots, new_roots = (
        [
            _parse_part(archive, name)
            for name in sorted(archive.namelist())
            if name not in skipped_parts and re.fullmatch(_WORD_PARTS, name)
        ]
        for archive in (old, new)
    )
    old_paragraphs, new_paragraphs = (
        [paragraph for root in roots for paragraph in root.iter("{*}p")] for roots in (old_roots, new_roots)
    )
    old_counts = Counter(feature for root in old_roots for feature in _iter_word_features(root))
    new_counts = Counter(feature for root in new_roots for feature in _iter_word_features(root))
    flattened_count = 0
    for old_paragraph, new_paragraph in _pair_changed_paragraphs(old_paragraphs, new_paragraphs):
        if new_paragraph is None:  # the approval shows a deleted paragraph, so what it held is not lost unseen
            old_counts.subtract(_iter_word_features(old_paragraph))
        else:
            flattened_count += _has_lost_formatting(old_paragraph, new_paragraph)
    lost = old_counts - new_counts
    return lost + Counter({"formatted passage": flattened_count})


def _iter_word_features(parent: Element) -> Iterator[str]:
    yield from _iter_element_features(parent, _WORD_FEATURES)
    for element in parent.iter("{*}fldChar", "{*}bookmarkStart", "{*}tbl"):
        if get_attribute(element, "fldCharType") == "begin":
            yield "field"
        elif get_local_name(element) == "tbl":
            yield "table"
        elif get_attribute(element, "name") not in ("", "_GoBack"):
            yield "bookmark"


def _pair_changed_paragraphs(old: list[Element], new: list[Element]) -> Iterator[tuple[Element, Element | None]]:
    """Yield each old paragraph that has text, with its counterpart, or with None if it was deleted."""
    old_texts = list(map(get_text, old))
    new_texts = list(map(get_text, new))
    for operation, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        None, old_texts, new_texts
    ).get_opcodes():
        has_same_count = old_end - old_start == new_end - new_start
        for offset, index in enumerate(range(old_start, old_end)):
            if not old_texts[index].strip():
                continue
            if has_same_count:
                yield old[index], new[new_start + offset]
            elif operation == "delete":
                yield old[index], None
            else:
                candidates = new_texts[new_start:new_end]
                closest = difflib.get_close_matches(old_texts[index], candidates, 1, _MIN_PARAGRAPH_SIMILARITY)
                yield old[index], new[new_start + candidates.index(closest[0])] if closest else None


def _has_lost_formatting(old: Element, new: Element) -> bool:
    """Return whether formatted text survives with no character formatting, as after `paragraph.text = ...`."""
    return any(_iter_emphasized_texts(old)) and not any(_iter_emphasized_texts(new)) and bool(get_text(new))


def _iter_emphasized_texts(paragraph: Element) -> Iterator[str]:
    for run in paragraph.iter("{*}r"):
        properties = run.iterfind("{*}rPr/*")
        if any(get_local_name(element) in _EMPHASIS_PROPERTIES for element in properties):
            yield from filter(None, [get_text(run).strip()])
