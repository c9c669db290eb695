"""Formulas that a user asks for: recognising them, and resolving column names in them."""

import re
from collections.abc import Mapping

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.references import TOKEN, format_address, get_token_area

# These reach outside the workbook, so a formula that calls one could leak data or run a program.
_EXTERNAL_FUNCTIONS = re.compile(
    r"WEBSERVICE|HYPERLINK|IMAGE|RTD|CALL|REGISTER.*|EXEC|DDE|IMPORT.*|PY|STOCKHISTORY|TRANSLATE|DETECTLANGUAGE|COPILOT"
)
# Functions added after Excel 2007 are stored with a prefix. Without it, Excel displays #NAME?.
_NEWER_FUNCTIONS = re.compile(
    r"CONCAT|TEXTJOIN|IFS|IFNA|SWITCH|M(AX|IN)IFS|X(LOOKUP|MATCH|OR)|DAYS|ISOWEEKNUM|NUMBERVALUE|UNIQUE|SORTBY|SEQUENCE"
    r"|TEXT(BEFORE|AFTER|SPLIT)|UNI(CHAR|CODE)|ISFORMULA|(?!(ERROR|NETWORKDAYS|WORKDAY|ISO)\.)[A-Z]+(\.[A-Z0-9]+)+"
)
_STRING_OR_COLUMN = re.compile(r'"(?:[^"]|"")*"|(?<![\w\[\],])\[@?([^\[\]]+)\]|(?<=,)\[@?([^\[\]]+)\](?!\])')
_CONSTANTS = ("TRUE", "FALSE")


def is_formula_text(text: str) -> bool:
    """Return whether `text` is a valid formula that uses a cell, a column or a function, and nothing external."""
    if not text.startswith("="):
        return False
    formula = _STRING_OR_COLUMN.sub(lambda match: match[0] if match[0].startswith('"') else "A1", text[1:])
    tokens = list(TOKEN.finditer(formula))
    has_function = any(token["function"] for token in tokens)
    has_name = any(token["name"] and token["name"].upper() not in _CONSTANTS for token in tokens)
    if not has_function and (has_name or not any(map(get_token_area, tokens))):
        return False
    return _find_problem(formula) is None


def resolve_formula(text: str, columns: Mapping[str, int], row_number: int) -> str:
    """Return the formula as a file stores it. `columns` maps case-folded column names to column numbers."""

    def resolve_column(match: re.Match[str]) -> str:
        if (name := match[1] or match[2]) is None:
            return match[0]
        if name.casefold() not in columns:
            raise ToolError(f"the formula {text} uses {name!r}, which is not a column. There are: {', '.join(columns)}")
        return format_address((row_number, columns[name.casefold()]))

    formula = _STRING_OR_COLUMN.sub(resolve_column, text.removeprefix("="))
    if problem := _find_problem(formula):
        raise ToolError(f"the formula {text} {problem}")
    return TOKEN.sub(_normalize_function, formula)


def _find_problem(formula: str) -> str | None:
    import formualizer

    tokens = list(TOKEN.finditer(formula))
    functions = [token["function"].upper().removeprefix("_XLFN.") for token in tokens if token["function"]]
    has_link = any(re.search(r"[|\\]|://|^'?\[.*\].*!", token[0]) for token in tokens if not token["string"])
    if has_link or "|" in TOKEN.sub("", formula) or any(map(_EXTERNAL_FUNCTIONS.fullmatch, functions)):
        return "refers to something outside the workbook, which is not allowed"
    try:
        formualizer.parse(f"={formula}")
    except formualizer.ParserError, formualizer.TokenizerError:
        return "is not valid. Use English function names, and commas between arguments"
    return None


def _normalize_function(token: re.Match[str]) -> str:
    if not token["function"] or token["function"].startswith("_"):
        return token[0]
    name = token["function"].upper()
    if name in ("FILTER", "SORT"):
        return f"_xlfn._xlws.{name}("
    return f"_xlfn.{name}(" if _NEWER_FUNCTIONS.fullmatch(name) else f"{name}("
