"""Which formulas depend on the changed cells of a workbook, directly or through other formulas."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from desktop_agent.documents.tables.references import (
    ALL_COLUMNS,
    ALL_ROWS,
    TOKEN,
    Area,
    Position,
    get_token_area,
    get_token_sheet,
    parse_area,
)
from desktop_agent.documents.workbooks.workbook import Workbook

type CellKey = tuple[str, Position]  # a case-folded sheet name and a position
# The inputs of these functions cannot be derived from the references in their arguments.
_OPAQUE_FUNCTIONS = {"INDIRECT", "OFFSET", "CELL"}
_EVERY_CELL = Area(ALL_ROWS, ALL_COLUMNS)
_MAX_INDEXED_WIDTH = 64  # wider areas share the bucket of column 0
_MAX_SCANNED_AREAS = 200  # a longer bucket is invalidated as a whole, which keeps the search linear


class DependencyIndex:
    def __init__(self, workbook: Workbook) -> None:
        self._sheet_keys = [sheet.key for sheet in workbook.sheets]
        self._formulas = {sheet.key: sheet.formulas for sheet in workbook.sheets}
        self._names: dict[str, list[str]] = defaultdict(list)
        for element in workbook.list_defined_names():
            self._names[element.get("name").casefold()].append(element.text or "")
        self._tables = {
            table.get("displayName", "").casefold(): (sheet.key, parse_area(table.get("ref")))
            for sheet in workbook.sheets
            for table in workbook.list_tables(sheet)
        }

    def find_dependents(self, changed: Iterable[CellKey]) -> set[CellKey]:
        """Return the formulas among `changed` and all formulas that depend on those cells."""
        by_row, by_column = self._build_buckets()
        pending = list(changed)
        visited = set(pending)
        while pending:
            sheet_key, position = pending.pop()
            dependents = [
                *_pop_matches(by_row.get((sheet_key, position[0])), position),
                *_pop_matches(by_column.get((sheet_key, position[1])), position),
                *_pop_matches(by_column.get((sheet_key, 0)), position),
            ]
            if (formula := self._formulas[sheet_key].get(position)) and formula.output_area:
                dependents += [(sheet_key, output) for output in formula.output_area.iter_positions()]
            for key in dependents:
                if key not in visited:
                    visited.add(key)
                    pending.append(key)
        return {key for key in visited if key[1] in self._formulas[key[0]]}

    def iter_precedents(self, formula: str, sheet_key: str, names: tuple[str, ...] = ()) -> Iterator[tuple[str, Area]]:
        """Yield a superset of the areas that `formula` reads. `names` are the defined names being expanded."""
        for token in TOKEN.finditer(formula):
            name = (token["name"] or token["table"] or token["function"] or token["area"] or "").casefold()
            if area := get_token_area(token):
                target = get_token_sheet(token) or sheet_key
                is_relative = not (area.rows.is_first_absolute and area.columns.is_first_absolute)
                for key in self._sheet_keys if ":" in target else [target]:
                    yield key, _EVERY_CELL if names and is_relative else area
            elif token["colon"] or (token["function"] or "").upper() in _OPAQUE_FUNCTIONS:
                yield from ((key, _EVERY_CELL) for key in self._sheet_keys)
            elif name in self._tables:
                yield self._tables[name]
            elif token["specifier"]:
                yield from (table for table in self._tables.values() if table[0] == sheet_key)
            elif name not in names:
                for definition in self._names.get(name, ()):
                    yield from self.iter_precedents(definition, sheet_key, (*names, name))

    def _build_buckets(self) -> tuple[_Buckets, _Buckets]:
        by_row: _Buckets = defaultdict(dict)
        by_column: _Buckets = defaultdict(dict)
        for sheet_key, formulas in self._formulas.items():
            for position, formula in formulas.items():
                for target, area in self.iter_precedents(formula.text, sheet_key):
                    if area.rows.first == area.rows.last:
                        buckets = [by_row[target, area.rows.first]]
                    elif len(area.columns.indexes) > _MAX_INDEXED_WIDTH:
                        buckets = [by_column[target, 0]]
                    else:
                        buckets = [by_column[target, column] for column in area.columns.indexes]
                    for bucket in buckets:
                        bucket.setdefault(area, []).append((sheet_key, position))
        return by_row, by_column


type _Buckets = dict[tuple[str, int], dict[Area, list[CellKey]]]


def _pop_matches(bucket: dict[Area, list[CellKey]] | None, position: Position) -> list[CellKey]:
    if not bucket:
        return []
    areas = [area for area in bucket if len(bucket) > _MAX_SCANNED_AREAS or area.contains(position)]
    return [key for area in areas for key in bucket.pop(area)]
