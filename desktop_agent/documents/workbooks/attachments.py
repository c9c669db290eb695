"""Moving what is attached to cells: rules, links, merges, filters, comments, drawings and page breaks."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy

from desktop_agent.documents.tables.references import Area, Position, parse_area, translate_formula
from desktop_agent.documents.workbooks.formula_sources import RULE_FORMULA_TAGS
from desktop_agent.documents.workbooks.moves import Deletion, Insertion, Move, Permutation, find_runs
from desktop_agent.documents.workbooks.package import (
    Element,
    get_local_name,
    get_relationship_id,
    remove_element,
    remove_list_item,
)
from desktop_agent.documents.workbooks.workbook import Workbook
from desktop_agent.documents.workbooks.worksheet import Worksheet

_RULE_TAGS = ("conditionalFormatting", "dataValidation", "sparkline", "protectedRange", "ignoredError")
_VML_SHAPE = re.compile(r"<(\w+:)shape\b.*?</\1shape>", re.DOTALL)
_VML_ANCHOR_LENGTH = 8  # column, offset, row and offset of two corners


def move_rules(sheet: Worksheet, move: Move, rewrite_formula: Callable[[str, str], str]) -> None:
    """Move the elements that apply to a list of ranges. Their relative references are based on the first cell."""
    for rule in list(sheet.root.iter(*(f"{{*}}{name}" for name in _RULE_TAGS))):
        range_element = rule.find("{*}sqref")
        areas = [
            parse_area(text)
            for text in (rule.get("sqref", "") if range_element is None else range_element.text).split()
        ]
        is_sparkline = get_local_name(rule) == "sparkline"
        may_grow = move.axis == "rows" and not is_sparkline
        new_areas = [new_area for area in areas for new_area in move.split_area(area, may_grow=may_grow)]
        if not new_areas:
            _remove_rule(rule)
            continue
        if range_element is not None:
            range_element.text = " ".join(map(str, new_areas))
        elif new_areas != areas:
            rule.set("sqref", " ".join(map(str, new_areas)))
        base = _get_top_left(areas)
        new_base = _get_top_left(new_areas)
        surviving_cell = next(cell for area in areas for cell in _iter_edge(area, move) if move.map_position(cell))
        new_survivor = move.map_position(surviving_cell) or surviving_cell
        for element in rule.iter(*RULE_FORMULA_TAGS):
            if element.text and not len(element):
                formula = rewrite_formula(_rebase_formula(element.text, base, surviving_cell), sheet.key)
                element.text = _rebase_formula(formula, new_survivor, new_base)


def move_attachments(workbook: Workbook, sheet: Worksheet, move: Move) -> None:
    _move_merges(sheet, move)
    _move_hyperlinks(workbook, sheet, move)
    _move_page_breaks(sheet, move)
    _move_comments(workbook, sheet, move)
    for root in (sheet.root, *workbook.list_tables(sheet)):
        _move_filters(root, move)
    for root in (sheet.root, *workbook.list_related_xml(sheet.part_name, "drawing")):
        _move_anchors(root, move)
    for name in workbook.package.list_related_parts(sheet.part_name, "vmlDrawing"):
        text = workbook.package.read(name).decode("latin-1")  # VML is often not well-formed XML
        text = _VML_SHAPE.sub(lambda shape: _move_vml_shape(shape[0], move), text)
        workbook.package.write(name, text.encode("latin-1"))
    for pivot_table in workbook.list_related_xml(sheet.part_name, "pivotTable"):
        _move_reference(pivot_table.find("{*}location"), move)
    for source in list_pivot_sources(workbook, sheet):
        _move_reference(source, move, may_grow=True)
    if move.axis == "columns":
        _move_column_properties(sheet, move)


def list_pivot_sources(workbook: Workbook, sheet: Worksheet) -> list[Element]:
    table_names = {table.get("displayName") for table in workbook.list_tables(sheet)}
    return [
        source
        for cache in workbook.list_related_xml(workbook.part_name, "pivotCacheDefinition")
        for source in cache.iter("{*}worksheetSource")
        if source.get("sheet", "").casefold() == sheet.key or source.get("name") in table_names
    ]


def _remove_rule(rule: Element) -> None:
    if get_local_name(rule) == "sparkline" and len(rule.getparent()) == 1:
        rule = rule.getparent().getparent()  # the group, which needs at least one sparkline
    remove_list_item(rule)


def _iter_edge(area: Area, move: Move) -> Iterator[Position]:
    if move.axis == "rows":
        return ((row, area.columns.first) for row in area.rows.indexes)
    return ((area.rows.first, column) for column in area.columns.indexes)


def _get_top_left(areas: list[Area]) -> Position:
    return min(area.rows.first for area in areas), min(area.columns.first for area in areas)


def _rebase_formula(formula: str, old_base: Position, new_base: Position) -> str:
    return translate_formula(formula, new_base[0] - old_base[0], new_base[1] - old_base[1])


def _move_reference(element: Element, move: Move, *, may_grow: bool = False) -> Area | None:
    """Update the `ref` attribute, and return the new area."""
    if not element.get("ref"):
        return None
    area = parse_area(element.get("ref"))
    new_area = move.map_area(area, may_grow=may_grow)
    if new_area and new_area != area:
        element.set("ref", str(new_area))
    return new_area


def _move_merges(sheet: Worksheet, move: Move) -> None:
    for merge in list(sheet.root.iter("{*}mergeCell")):
        old_reference = merge.get("ref")
        area = _move_reference(merge, move)
        is_single_cell = area and len(area.rows.indexes) == len(area.columns.indexes) == 1
        if area is None or (is_single_cell and merge.get("ref") != old_reference):
            remove_list_item(merge)


def _move_hyperlinks(workbook: Workbook, sheet: Worksheet, move: Move) -> None:
    removed_ids = set()
    for link in list(sheet.root.iter("{*}hyperlink")):
        areas = move.split_area(parse_area(link.get("ref")))
        for area in areas[1:]:
            link.addnext(deepcopy(link))
            link.getnext().set("ref", str(area))
        if areas:
            link.set("ref", str(areas[0]))
        else:
            removed_ids.add(get_relationship_id(link))
            remove_list_item(link)
    removed_ids -= set(map(get_relationship_id, sheet.root.iter("{*}hyperlink")))
    for relationship in workbook.package.iter_relationships(sheet.part_name, "hyperlink"):
        if relationship.id in removed_ids:
            remove_element(relationship.element)


def _move_page_breaks(sheet: Worksheet, move: Move) -> None:
    for page_break in sheet.root.iterfind("{*}rowBreaks/*" if move.axis == "rows" else "{*}colBreaks/*"):
        if not isinstance(move, Permutation):  # `id` is the index before the break
            page_break.set("id", str(_map_edge(move, int(page_break.get("id", 0)) + 1) - 1))


def _move_comments(workbook: Workbook, sheet: Worksheet, move: Move) -> None:
    for kind, tag in (("comments", "{*}comment"), ("threadedComment", "{*}threadedComment")):
        for root in workbook.list_related_xml(sheet.part_name, kind):
            for comment in list(root.iter(tag)):
                if _move_reference(comment, move) is None:
                    remove_element(comment)


def _move_filters(root: Element, move: Move) -> None:
    for element in list(root.iter("{*}autoFilter", "{*}sortState", "{*}sortCondition")):
        if not element.get("ref"):
            continue
        first_column = parse_area(element.get("ref")).columns.first
        may_grow = move.axis == "rows" or get_local_name(element) == "autoFilter"
        if (area := _move_reference(element, move, may_grow=may_grow)) is None:
            remove_element(element)
            continue
        for criterion in element.findall("{*}filterColumn") if move.axis == "columns" else ():
            if column := move.map_index(first_column + int(criterion.get("colId"))):
                criterion.set("colId", str(column - area.columns.first))
            else:
                remove_element(criterion)


def _map_edge(move: Move, index: int) -> int:
    """Map an index at which something starts. If it is deleted, the next one takes its role."""
    if isinstance(move, Deletion):
        return move.map_to_preceding(index - 1) + 1
    return move.map_index(index) or index


def _get_drawing_offset(move: Move, first: int, last: int) -> int:
    """Return the offset of a drawing between two 0-based indexes. Only one that fits a record follows a reordering."""
    if isinstance(move, Permutation) and last - first > 1:
        return 0
    if isinstance(move, Insertion):  # it must not cover the new rows, even where the cells below do not shift
        return move.count if first >= move.section.last and move.axis == "rows" else 0
    return _map_edge(move, first + 1) - 1 - first


def _move_anchors(root: Element, move: Move) -> None:
    tag = "{*}row" if move.axis == "rows" else "{*}col"
    for anchor in root.iter("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}anchor"):
        corners = [*anchor.iterfind(f"{{*}}from/{tag}"), *anchor.iterfind(f"{{*}}to/{tag}")]
        is_chart = anchor.find("{*}graphicFrame") is not None
        if not corners or anchor.get("editAs") == "absolute" or (is_chart and isinstance(move, Permutation)):
            continue
        offset = _get_drawing_offset(move, int(corners[0].text), int(corners[-1].text))
        for corner in corners if offset else ():
            corner.text = str(int(corner.text) + offset)


def _move_vml_shape(shape: str, move: Move) -> str:
    is_rows = move.axis == "rows"
    anchor = re.search(r"(?<=:Anchor>)[\d\s,]+(?=<)", shape)
    numbers = [int(number) for number in re.findall(r"\d+", anchor[0])] if anchor else []
    if not anchor or len(numbers) != _VML_ANCHOR_LENGTH:
        numbers = [0] * _VML_ANCHOR_LENGTH
    first, last = (2, 6) if is_rows else (0, 4)
    row, column = (re.search(rf":{name}>\s*(\d+)", shape) for name in ("Row", "Column"))
    if row and column:  # the box of a comment
        position = (int(row[1]) + 1, int(column[1]) + 1)
        if (new_position := move.map_position(position)) is None:
            return ""
        offset = sum(new_position) - sum(position)
        moved = row if is_rows else column
        shape = f"{shape[: moved.start(1)]}{int(moved[1]) + offset}{shape[moved.end(1) :]}"
    else:
        offset = _get_drawing_offset(move, numbers[first], numbers[last])
    if not anchor or not offset:
        return shape
    offset = max(offset, -numbers[first])
    numbers[first] += offset
    numbers[last] += offset
    return shape.replace(f":Anchor>{anchor[0]}", f":Anchor>{', '.join(map(str, numbers))}", 1)


def _move_column_properties(sheet: Worksheet, move: Move) -> None:
    columns = sheet.root.find("{*}cols")
    if columns is None or isinstance(move, Insertion):
        return
    fragments = []
    for element in list(columns):
        indexes = range(int(element.get("min")), int(element.get("max")) + 1)
        fragments += [(run, deepcopy(element)) for run in find_runs(filter(None, map(move.map_index, indexes)))]
        remove_element(element)
    for (first, last), element in sorted(fragments, key=lambda fragment: fragment[0]):
        element.attrib.update({"min": str(first), "max": str(last)})
        columns.append(element)
    if not fragments:
        remove_element(columns)
