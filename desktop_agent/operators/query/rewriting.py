"""Rewriting SQL text before it runs: from plain identifiers to real names, and into variants that check a result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from posixpath import basename

import sqlglot
from sqlglot import exp

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.table_definitions import get_row_offset


@dataclass(frozen=True)
class AliasedTable:
    name: str  # as `run_query` takes it
    path: str
    table: Table
    columns: Mapping[str, str]  # the real name, by alias


def parse_statements(sql: str) -> list[exp.Expr]:
    try:
        statements = sqlglot.parse(sql, dialect="sqlite")
    except sqlglot.errors.SqlglotError as error:
        raise ToolError(f"sql could not be parsed: {str(error).splitlines()[0]}") from error
    return [statement for statement in statements if statement and not isinstance(statement, exp.Semicolon)]


def resolve_aliases(sql: str, tables: Mapping[str, AliasedTable], request: str = "") -> str:
    """Replace aliases by the real names. An empty cell counts as 0 in a sum or difference, as in a spreadsheet."""
    statements = parse_statements(sql)
    for statement in statements:
        _normalize_table_names(statement, tables)
        used = [tables[node.name] for node in statement.find_all(exp.Table) if node.name in tables]
        columns = {alias: name for item in reversed(used or [*tables.values()]) for alias, name in item.columns.items()}
        for node in list(statement.find_all(exp.Identifier)):
            alias = node.name.casefold()
            is_table = isinstance(node.parent, exp.Table) or node.arg_key == "table"
            name = (tables[alias].name if alias in tables else None) if is_table else columns.get(alias)
            if name and not isinstance(node.parent, exp.TableAlias):
                node.replace(exp.to_identifier(name, quoted=True))
        if isinstance(statement, exp.Select) and len(statement.expressions) > 1:
            statement.set("expressions", [item for item in statement.expressions if not _is_row_number(item)])
        if used:
            _shift_row_numbers(statement, get_row_offset(used[0].table), request)
        _drop_inserted_row_numbers(statement)
        _coalesce_empty_operands(statement, [item.table for item in used])
    return "; ".join(statement.sql("sqlite", comments=False) for statement in statements)


def add_row_label(sql: str, tables: Mapping[str, Table]) -> str:
    """Select the rows that hold a lone MAX or MIN, with their first text column: the question may ask who has it."""
    statement = sqlglot.parse_one(sql, dialect="sqlite")
    if not isinstance(statement, exp.Select) or statement.find(exp.Group, exp.Join, exp.Subquery):
        return sql
    extreme, *others = (item.unalias() for item in statement.expressions)
    if others or not isinstance(extreme, exp.Max | exp.Min) or not isinstance(extreme.this, exp.Column):
        return sql
    labels = [
        name
        for node in statement.find_all(exp.Table)
        if (table := tables.get(node.name))
        for name, cells in zip(table.columns, table.values, strict=True)
        if name != extreme.this.name and isinstance(cells[0], str) and cells[0][:1].isalpha()
    ]
    if not labels:
        return sql
    rows = statement.select(exp.column(labels[0], quoted=True), extreme.this.copy(), append=False)
    return rows.where(extreme.this.eq(statement.subquery())).sql("sqlite")


def remove_sign_filters(sql: str) -> str:
    """Remove each `> 0` condition, which a model adds from habit."""
    statement = sqlglot.parse_one(sql, dialect="sqlite")
    for comparison in list(statement.find_all(exp.GT)):
        if isinstance(comparison.parent, exp.Where | exp.And) and comparison.expression == exp.Literal.number(0):
            comparison.replace(exp.true())
    return statement.sql("sqlite")


def aggregates_numbers(sql: str, table: Table) -> bool:
    """Whether `sql` computes a sum, a maximum or the like of a numeric column of `table`."""
    functions = sqlglot.parse_one(sql, dialect="sqlite").find_all(exp.Sum, exp.Avg, exp.Max, exp.Min)
    columns = (table.column(node.name) or () for function in functions for node in function.find_all(exp.Column))
    return any(isinstance(cell, int | float) for cells in columns for cell in cells)


def find_tested_columns(sql: str) -> set[str]:
    """The columns that `sql` does more with than to output them."""
    columns = (node for statement in parse_statements(sql) for node in statement.find_all(exp.Column))
    return {node.name.casefold() for node in columns if not isinstance(node.parent, exp.Select | exp.Alias)}


def find_unknown_columns(sql: str, tables: Sequence[Table]) -> set[str]:
    statement = sqlglot.parse_one(sql, dialect="sqlite")
    known = {name.casefold() for table in tables for name in table.columns}
    known |= {alias.alias.casefold() for alias in statement.find_all(exp.Alias)}
    return {column.name.casefold() for column in statement.find_all(exp.Column)} - known - {"rowid", "*"}


def _normalize_table_names(statement: exp.Expr, tables: Mapping[str, AliasedTable]) -> None:
    """A model also names a table by its file, quoted or not, or with a prefix of its own."""
    aliases = {
        name.casefold(): alias
        for alias, item in reversed([*tables.items()])
        for name in (item.path, basename(item.path))
    }
    aliases |= {alias: alias for alias in tables}
    defined_names = {node.name.casefold() for node in statement.find_all(exp.TableAlias)}
    for node in statement.find_all(exp.Table, exp.Column):
        key = "this" if isinstance(node, exp.Table) else "table"
        name = ".".join(filter(None, [node.text("db"), node.text(key)])).casefold()
        if name not in defined_names and (matches := get_close_matches(name, aliases, 1)):
            node.set("db", None)
            node.set(key, exp.to_identifier(aliases[matches[0]]))


def _is_row_number(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column | exp.Identifier) and node.name.casefold() == "rowid"


def _shift_row_numbers(statement: exp.Expr, offset: int, request: str) -> None:
    """From a record's position to its spreadsheet row. A single row that `request` gives in digits is one already."""
    for literal in list(statement.find_all(exp.Literal)):
        comparison = literal.parent
        if literal.is_int and isinstance(comparison, exp.Predicate) and _is_row_number(comparison.this):
            is_sheet_row = isinstance(comparison, exp.EQ) and literal.name in re.findall(r"\w+", request)
            literal.replace(exp.Literal.number(int(literal.name) + (0 if is_sheet_row else offset)))


def _drop_inserted_row_numbers(statement: exp.Expr) -> None:
    if isinstance(statement, exp.Insert) and any(map(_is_row_number, statement.this.expressions[:1])):
        source = statement.expression
        for row in (statement.this, *(source.expressions if isinstance(source, exp.Values) else ())):
            row.set("expressions", row.expressions[1:])


def _coalesce_empty_operands(statement: exp.Expr, tables: Sequence[Table]) -> None:
    sparse = {
        name for table in tables for name, cells in zip(table.columns, table.values, strict=True) if None in cells
    }
    for column in list(statement.find_all(exp.Column)):
        if column.name in sparse and isinstance(column.parent, exp.Add | exp.Sub):
            column.replace(exp.Coalesce(this=column.copy(), expressions=[exp.Literal.number(0)]))
