"""Parsing of SQL text, and helpers for the syntax tree."""

import logging
import re

from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError
from sqlglot.parsers.sqlite import SQLiteParser

from desktop_agent.core.errors import ToolError
from desktop_agent.operators.query.functions import DATE_UNITS, NUMERIC_RESULTS
from desktop_agent.operators.query.sources import Kind, SourceColumn

MAX_SQL_LENGTH = 50_000
DIALECT = SQLite()
_SELECT_TOP = re.compile(r"\s*SELECT\s+TOP\s*\(?(\d+)\)?\s(.*?)[;\s]*", re.IGNORECASE | re.DOTALL)
_UNIT_FIRST_FUNCTIONS = {"datediff", "date_diff", "timestampdiff", "dateadd", "datepart", "date_part", "date_trunc"}
_NUMERIC_NODES = (exp.Count, exp.Sum, exp.Avg, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Ceil, exp.Floor, exp.StrPosition)

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class _Parser(SQLiteParser):
    """Leaves scalar functions as `Anonymous` nodes, so that sqlglot does not translate them."""

    FUNCTIONS = {name: SQLiteParser.FUNCTIONS[name] for name in ("COUNT", "SUM", "AVG", "MIN", "MAX")}  # noqa: RUF012


def parse_query(sql: str) -> exp.Query:
    if len(sql) > MAX_SQL_LENGTH:
        raise ToolError(f"The query has {len(sql):,} characters; the limit is {MAX_SQL_LENGTH:,}.")
    if top := _SELECT_TOP.fullmatch(sql):
        sql = f"SELECT {top[2]} LIMIT {top[1]}"
    try:
        parsed = _Parser(dialect=DIALECT).parse(DIALECT.tokenize(sql), sql)
    except SqlglotError as error:
        location = f" near {error.errors[0]['highlight']!r}" if isinstance(error, ParseError) and error.errors else ""
        raise ToolError(
            f"SQL syntax error{location}. Put paths and column names in double quotes, and text in single quotes."
        ) from error
    statements = [statement for statement in parsed if statement and not isinstance(statement, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(query := statements[0].unnest(), exp.Query):
        raise ToolError("Only a single SELECT statement is allowed. A query never changes a table.")
    for function in query.find_all(exp.Anonymous):
        _quote_date_unit(function)
    return query


def generate_sql(node: exp.Expr) -> str:
    return node.sql(DIALECT, unsupported_level=ErrorLevel.IGNORE, comments=False)


def build_call(name: str, *arguments: exp.Expr) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(arguments))


def get_function_name(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else ""


def get_source_column(node: exp.Expr) -> SourceColumn | None:
    """The table column whose cells `node` yields unchanged."""
    column: SourceColumn | None = node.unnest().meta.get("source_column")
    return column


def infer_kind(node: exp.Expr) -> Kind:
    """TEXT also stands for a kind that is not known before execution."""
    if kind := node.meta.get("kind"):
        return Kind(kind)
    if isinstance(node, exp.Alias | exp.Paren | exp.Subquery | exp.Window | exp.Filter | exp.Collate):
        return infer_kind(node.this)
    if isinstance(node, exp.Select):
        return infer_kind(node.selects[0])
    if isinstance(node, exp.Min | exp.Max):
        kind = infer_kind(node.this)
        return Kind.NUMBER if kind is Kind.QUANTITY else kind
    if isinstance(node, exp.Add | exp.Sub):
        return _infer_sum_kind(node)
    if get_function_name(node) in ("coalesce", "ifnull", "nullif") and node.expressions:
        return infer_kind(node.expressions[0])
    return Kind.NUMBER if _is_numeric(node) else Kind.TEXT


def is_numeric_cast(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.NUMERIC_TYPES)


def _is_numeric(node: exp.Expr) -> bool:
    if isinstance(node, exp.Literal):
        return not node.is_string
    return (
        isinstance(node, (*_NUMERIC_NODES, exp.Extract))
        or is_numeric_cast(node)
        or get_function_name(node) in NUMERIC_RESULTS
    )


def _infer_sum_kind(node: exp.Add | exp.Sub) -> Kind:
    left = infer_kind(node.this)
    if left is Kind.DATE:
        return Kind.NUMBER if infer_kind(node.expression) is Kind.DATE else Kind.DATE
    return Kind.TEXT if left is Kind.TEXT else Kind.NUMBER


def _quote_date_unit(function: exp.Anonymous) -> None:
    """In DATEDIFF(day, a, b), `day` is a keyword and not a column."""
    name = get_function_name(function)
    if name not in _UNIT_FIRST_FUNCTIONS or not function.expressions:
        return
    unit, *arguments = function.expressions
    has_unit = len(arguments) > 1 or name not in ("datediff", "date_diff")
    if has_unit and isinstance(unit, exp.Column) and unit.name.lower() in DATE_UNITS:
        unit.replace(exp.Literal.string(unit.name))
