"""Changing a table in place by SQL. Each statement becomes a query, and edits of the rows that it returns."""

from dataclasses import dataclass

from sqlglot import exp

from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.documents.tables import edits
from desktop_agent.operators.query import run_query
from desktop_agent.operators.query.result import QueryResult
from desktop_agent.operators.query.rewriting import parse_statements
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.table_edits import apply_table_edits

_FORMULA_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_SUPPORTED = "sql must be UPDATE, DELETE, INSERT, ALTER TABLE, or SELECT with ORDER BY to sort."


@dataclass(frozen=True)
class StatementSummary:
    """What the statements of one text would do."""

    targets: frozenset[str]  # the tables that they change
    is_insertion: bool
    is_lookup: bool  # an UPDATE reads another table
    is_deduplication: bool
    deletes_all_rows: bool
    added_columns: frozenset[str]  # by ALTER TABLE
    assigned_columns: frozenset[str]
    constants: tuple[str, ...]  # the literals that become cell values as they are


class NoRowsError(ToolError):
    """The condition of a statement matches no row."""


def apply_statements(workspace: Workspace, sql: str) -> str:
    """Apply each statement of `sql` to the table that it names, and describe the outcome. Blocks."""
    outcomes = []
    for statement in parse_statements(sql):
        table, path, sheet = _locate_table(workspace, statement)
        table_edits, outcome = _translate_statement(workspace, statement, table, path, sheet)
        apply_table_edits(workspace, path, table_edits, sheet=sheet)
        outcomes.append(f"{outcome} in {table.name}.")
    return " ".join(outcomes)


def check_statements(workspace: Workspace, sql: str) -> None:
    """Raise the ToolError of a statement that cannot be applied to the table as it is now. Blocks."""
    added_columns: set[str] = set()
    for statement in parse_statements(sql):
        reads = {node.name for node in statement.find_all(exp.Column) if not _is_assigned(node)}
        if added_columns.isdisjoint(reads):
            _translate_statement(workspace, statement, *_locate_table(workspace, statement))
        added_columns |= {node.name for node in statement.find_all(exp.ColumnDef)}


def summarize_statements(sql: str) -> StatementSummary:
    statements = parse_statements(sql)

    def find_nodes[T: exp.Expr](kind: type[T]) -> list[T]:
        return [node for statement in statements for node in statement.find_all(kind)]

    assignments = [assignment for update in find_nodes(exp.Update) for assignment in update.expressions]
    values = [assignment.expression for assignment in assignments]
    values += [cell for rows in find_nodes(exp.Values) for row in rows.expressions for cell in row.expressions]
    has_groups = any(find_nodes(exp.Group) + find_nodes(exp.Distinct) + find_nodes(exp.Window))
    return StatementSummary(
        targets=frozenset(_find_target(statement).name for statement in statements),
        is_insertion=bool(find_nodes(exp.Insert)),
        is_lookup=bool(assignments) and len({table.name for table in find_nodes(exp.Table)}) > 1,
        is_deduplication=has_groups and not assignments and not find_nodes(exp.Insert),
        deletes_all_rows=any(
            not node.args.get("where") and not node.args.get("limit") for node in find_nodes(exp.Delete)
        ),
        added_columns=frozenset(node.name for node in find_nodes(exp.ColumnDef)),
        assigned_columns=frozenset(assignment.this.name for assignment in assignments),
        constants=tuple(value.name for value in values if isinstance(value, exp.Literal)),
    )


def _is_assigned(column: exp.Column) -> bool:
    return column.arg_key == "this" and column.parent is not None and isinstance(column.parent.parent, exp.Update)


def _find_target(statement: exp.Expr) -> exp.Table:
    if table := statement.this.find(exp.Table) if isinstance(statement.this, exp.Expr) else statement.find(exp.Table):
        return table
    raise ToolError(_SUPPORTED)


def _locate_table(workspace: Workspace, statement: exp.Expr) -> tuple[exp.Table, str, str | None]:
    """The table that `statement` changes, its path, and its sheet if it names one."""
    table = _find_target(statement)
    path, _, sheet = table.name.rpartition("#")
    if not path or workspace.exists(table.name):
        return table, table.name, None
    return table, path, sheet or None


def _translate_statement(
    workspace: Workspace, statement: exp.Expr, table: exp.Table, path: str, sheet: str | None
) -> tuple[list[edits.TableEdit], str]:
    match statement:
        case exp.Update():
            columns = {name.casefold() for name in workspace.read_table(path, sheet or None).columns}
            return _translate_update(workspace, statement, table, columns)
        case exp.Delete():
            rows = _select_rows(workspace, table, statement).rows
            return [
                edits.DeleteRows([int(str(row[0])) for row in rows])
            ], f"Deleted {formatting.format_count(len(rows), 'row')}"
        case exp.Insert():
            names = [column.name for column in statement.this.expressions]
            source = statement.expression
            queries = (
                [exp.select(*row.expressions) for row in source.expressions]
                if isinstance(source, exp.Values)
                else [source]
            )
            values = [row for query in queries for row in run_query(workspace, query.sql("sqlite")).rows]
            records = [dict(zip(names, row, strict=False)) if names else list(row) for row in values]
            return [edits.AppendRows(records)], f"Added {formatting.format_count(len(records), 'row')}"
        case exp.Alter():
            return [_translate_alteration(action) for action in statement.actions], "Changed the columns"
        case exp.Select() if statement.args.get("order"):
            rows = _select_rows(workspace, table, statement).rows
            return [
                edits.ReorderRows([int(str(row[0])) for row in rows])
            ], f"Sorted {formatting.format_count(len(rows), 'row')}"
    raise ToolError(_SUPPORTED)


def _translate_update(
    workspace: Workspace, statement: exp.Update, table: exp.Table, columns: set[str]
) -> tuple[list[edits.TableEdit], str]:
    """Assigning to a column that does not exist adds it. Arithmetic that fills a whole column becomes formulas."""
    assignments = statement.expressions
    rows = _select_rows(workspace, table, statement, *(item.expression for item in assignments)).rows
    result: list[edits.TableEdit] = []
    for index, assignment in enumerate(assignments, start=1):
        name = assignment.this.name
        values = {int(str(row[0])): row[index] for row in rows}
        reads_itself = any(
            column.name.casefold() == name.casefold() for column in assignment.expression.find_all(exp.Column)
        )
        formula = None if statement.args.get("where") or reads_itself else _to_formula(assignment.expression)
        live = edits.Formula(f"={formula}") if formula and "[" in formula else None
        if name.casefold() in columns:
            result += [edits.SetCell(row_number, name, live or value) for row_number, value in values.items()]
        else:
            result.append(edits.AddColumn(name, live or values))
    names = ", ".join(item.this.name for item in assignments)
    return result, f"Set {names} for {formatting.format_count(len(rows), 'row')}"


def _translate_alteration(action: exp.Expr) -> edits.TableEdit:
    match action:
        case exp.ColumnDef():
            return edits.AddColumn(action.name, {})
        case exp.RenameColumn():
            return edits.RenameColumn(action.this.name, action.args["to"].name)
        case exp.Drop() if column := action.find(exp.Identifier):
            return edits.DeleteColumn(column.name)
    raise ToolError("ALTER TABLE can add, drop or rename a column.")


def _select_rows(workspace: Workspace, table: exp.Table, statement: exp.Expr, *values: exp.Expr) -> QueryResult:
    query = exp.select("rowid", *values).from_(table.copy())
    for clause in ("where", "order", "limit"):
        if node := statement.args.get(clause):
            query.set(clause, node.copy())
    result = run_query(workspace, query.sql("sqlite"))
    if not result.rows:
        raise NoRowsError(" ".join([f"No row of {table.name} matches, so nothing was changed.", *result.notes]))
    return result


def _to_formula(node: exp.Expr) -> str | None:
    """The spreadsheet formula for plain arithmetic on columns, or None for any other expression."""
    match node:
        case exp.Column():
            return None if set(node.name) & set("[]") else f"[{node.name}]"
        case exp.Literal():
            return None if node.is_string else node.name
        case exp.Coalesce() if [item.sql() for item in node.expressions] == ["0"]:
            return _to_formula(node.this)
        case exp.Paren():
            return (inner := _to_formula(node.this)) and f"({inner})"
        case exp.Round():
            decimals = node.args.get("decimals")
            return (inner := _to_formula(node.this)) and f"ROUND({inner},{decimals.sql() if decimals else 0})"
        case exp.Binary() if symbol := _FORMULA_OPERATORS.get(type(node)):
            left = _to_formula(node.left)
            right = _to_formula(node.right)
            return left and right and f"{left}{symbol}{right}"
    return None
