"""The formulas of a workbook, in cells and elsewhere: names, charts, rules, sparklines and table columns."""

from collections.abc import Callable, Iterator

from desktop_agent.documents.tables.references import format_address
from desktop_agent.documents.workbooks.package import Element
from desktop_agent.documents.workbooks.workbook import Workbook

RULE_FORMULA_TAGS = ("{*}formula", "{*}formula1", "{*}formula2", "{*}f")


def iter_formula_elements(workbook: Workbook) -> Iterator[tuple[Element, str | None]]:
    """Yield each element outside the cells whose text is a formula, with the key of its sheet if it has one."""
    elements: list[tuple[Element, str | None]] = [(name, None) for name in workbook.list_defined_names()]
    elements += [(element, None) for chart in workbook.list_charts() for element in chart.iter("{*}f")]
    for sheet in workbook.sheets:
        elements += [(element, sheet.key) for element in sheet.root.iter(*RULE_FORMULA_TAGS)]
        for table in workbook.list_tables(sheet):
            formulas = table.iter("{*}calculatedColumnFormula", "{*}totalsRowFormula")
            elements += [(element, sheet.key) for element in formulas]
    return ((element, sheet_key) for element, sheet_key in elements if element.text and not len(element))


def iter_formulas(workbook: Workbook) -> Iterator[tuple[str, str]]:
    """Yield a description of each formula's location, and its text."""
    for sheet in workbook.sheets:
        for position, formula in sheet.formulas.items():
            yield f"the formula in {sheet.name}!{format_address(position)}", formula.text
    for element, _ in iter_formula_elements(workbook):
        yield f"the formula ={element.text}", element.text


def rewrite_formulas(workbook: Workbook, rewrite: Callable[[str, str | None], str]) -> None:
    """Replace every formula with `rewrite(formula, sheet_key)`."""
    for sheet in workbook.sheets:
        texts = {
            position: text
            for position, formula in sheet.formulas.items()
            if (text := rewrite(formula.text, sheet.key)) != formula.text
        }
        sheet.write_formulas(texts)
        sheet.changed_cells.update(texts)
    for element, sheet_key in iter_formula_elements(workbook):
        element.text = rewrite(element.text, sheet_key)
