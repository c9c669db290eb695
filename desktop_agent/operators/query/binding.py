"""Name resolution: paths become tables, and each column reference is linked to its source column."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from desktop_agent.core.errors import ToolError
from desktop_agent.core.naming import make_unique_name
from desktop_agent.operators.query.sources import ROW_ID, Kind, Source, SourceColumn, SourceLoader, normalize_name
from desktop_agent.operators.query.syntax import DIALECT, generate_sql, get_source_column, infer_kind

_MAX_LISTED_COLUMNS = 60


@dataclass(frozen=True)
class BoundQuery:
    tree: exp.Query
    sources: dict[str, Source]  # by SQL identifier
    output_names: tuple[str, ...]


def bind_query(tree: exp.Query, loader: SourceLoader) -> BoundQuery:
    """Load the tables that `tree` names, qualify its columns and expand its stars. This modifies `tree`."""
    labels = _label_outputs(tree)
    tables = _load_tables(tree, loader)
    sources = {source.identifier: source for source in loader.sources.values()}
    spellings = _normalize_identifiers(tree, sources.values())
    for table, source in tables:
        table.set("this", exp.to_identifier(source.identifier))
    schema = MappingSchema(
        {name: dict.fromkeys([*source.columns, ROW_ID], "text") for name, source in sources.items()},
        visible={name: set(source.columns) for name, source in sources.items()},
        dialect=DIALECT,
    )
    _check_column_names(tree, sources.values(), spellings)
    try:
        tree = qualify(tree, dialect=DIALECT, schema=schema, validate_qualify_columns=False)
    except SqlglotError as error:
        raise ToolError(f"{error}. {_list_columns(sources.values())}") from error
    for scope in traverse_scope(tree):
        for column in scope.find_all(exp.Column):
            _annotate_column(column, scope, sources)
    return BoundQuery(tree, sources, _get_output_names(tree, labels, spellings))


def _label_outputs(tree: exp.Query) -> dict[str, str]:
    """Alias each unnamed output expression. Return the text to display for each alias."""
    labels = {}
    for index, projection in enumerate(list(tree.selects)):
        if isinstance(projection, exp.Alias):
            labels[normalize_name(projection.alias)] = projection.alias
        elif not isinstance(projection, exp.Column | exp.Star):
            alias = f"output#{index}"
            labels[alias] = generate_sql(projection).replace('"', "")
            projection.replace(exp.Alias(this=projection.copy(), alias=exp.to_identifier(alias)))
    return labels


def _load_tables(tree: exp.Query, loader: SourceLoader) -> list[tuple[exp.Table, Source]]:
    """Give each file table an alias, and make `orders.total` refer to the table "orders.csv"."""
    cte_names = {normalize_name(cte.alias) for cte in tree.find_all(exp.CTE)}
    tables = []
    aliases: dict[str, str] = {}
    for table in tree.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier | exp.Dot):
            raise ToolError('FROM takes a path in double quotes, such as "orders.csv" or "book.xlsx#Sheet1".')
        name = ".".join(part.name for part in table.parts)
        if normalize_name(name) in cte_names:
            continue
        tables.append((table, loader.load_source(name)))
        if not table.alias:
            table.set("alias", exp.TableAlias(this=exp.to_identifier(name)))
        table.set("db", None)
        table.set("catalog", None)
        for variant in (name, PurePosixPath(name).stem, name.rpartition("#")[2]):
            aliases.setdefault(normalize_name(variant), table.alias)
    declared = {normalize_name(alias.name) for alias in tree.find_all(exp.TableAlias)}
    for column in tree.find_all(exp.Column):
        qualifier = ".".join(part.name for part in column.parts[:-1])
        key = normalize_name(qualifier)
        if qualifier:
            column.set("table", exp.to_identifier(qualifier if key in declared else aliases.get(key, qualifier)))
            column.set("db", None)
            column.set("catalog", None)
    return tables


def _normalize_identifiers(tree: exp.Query, sources: Iterable[Source]) -> dict[str, str]:
    """Return the original spelling of each identifier."""
    colliding = {
        column.name: column.identifier
        for source in sources
        for column in source.columns.values()
        if column.identifier != normalize_name(column.name)
    }
    spellings: dict[str, str] = {}
    for node in tree.find_all(exp.Identifier):
        identifier = colliding.get(node.name) or normalize_name(node.name)
        spellings.setdefault(identifier, node.name)
        node.set("this", identifier)
    return spellings


def _check_column_names(tree: exp.Query, sources: Collection[Source], spellings: dict[str, str]) -> None:
    columns = {identifier: column.name for source in sources for identifier, column in source.columns.items()}
    aliases = {alias.alias for alias in tree.find_all(exp.Alias)}
    aliases |= {column.name for alias in tree.find_all(exp.TableAlias) for column in alias.columns}
    for column in tree.find_all(exp.Column):
        is_known = column.name in columns or column.name in aliases or column.name == ROW_ID
        if is_known or column.is_star:
            continue
        nearest = [identifier for identifier in columns if column.name in identifier]
        nearest += difflib.get_close_matches(column.name, columns, n=3, cutoff=0.5)
        names = ", ".join(f'"{columns[identifier]}"' for identifier in dict.fromkeys(nearest))
        hint = f"Nearest columns: {names}." if names else "A text value takes single quotes."
        raise ToolError(f'There is no column "{spellings[column.name]}". {hint} {_list_columns(sources)}')


def _list_columns(sources: Iterable[Source]) -> str:
    sentences = []
    for source in sources:
        names = ", ".join(f'"{name}"' for name in source.table.columns[:_MAX_LISTED_COLUMNS])
        sentences.append(f"{source.name} has the columns {names}.")
    return " ".join(sentences)


def _annotate_column(column: exp.Column, scope: Scope, sources: dict[str, Source]) -> None:
    """Set `kind` and `source_column` in the node's metadata. Inner scopes are already annotated."""
    definition = _find_definition(column, scope, sources)
    if isinstance(definition, SourceColumn):
        column.meta.update(kind=definition.kind, source_column=definition)
    elif definition is not None:
        column.meta.update(kind=infer_kind(definition), source_column=get_source_column(definition.unalias()))
    elif column.name == ROW_ID:
        column.meta["kind"] = Kind.NUMBER


def _find_definition(column: exp.Column, scope: Scope, sources: dict[str, Source]) -> SourceColumn | exp.Expr | None:
    owner: Scope | None = scope
    while owner and column.table not in owner.sources:
        owner = owner.parent
    relation = owner.sources[column.table] if owner else None
    if isinstance(relation, exp.Table):
        return sources[relation.name].columns.get(column.name) if relation.name in sources else None
    if relation is None or not isinstance(relation.expression, exp.Query):
        return None
    definition = next((item for item in relation.expression.selects if item.alias_or_name == column.name), None)
    if definition is not None and isinstance(relation.expression, exp.SetOperation):
        return _merge_branch_columns(relation.expression, definition.index or 0)
    return definition


def _merge_branch_columns(query: exp.Query, index: int) -> SourceColumn | exp.Expr:
    """One column with the cells of all branches of a UNION, so that literals are matched against all of them."""
    if not isinstance(query, exp.SetOperation):
        projection: exp.Expr = query.selects[min(index, len(query.selects) - 1)]
        return get_source_column(projection.unalias()) or projection
    left = _merge_branch_columns(query.this.unnest(), index)
    right = _merge_branch_columns(query.expression.unnest(), index)
    if isinstance(left, SourceColumn) and isinstance(right, SourceColumn):
        return SourceColumn(left.name, left.identifier, [*left.cells, *right.cells], left.source)
    return right if isinstance(left, SourceColumn) else left


def _get_output_names(tree: exp.Query, labels: dict[str, str], spellings: dict[str, str]) -> tuple[str, ...]:
    names: list[str] = []
    for projection in tree.selects:
        identifier = projection.alias_or_name
        column = get_source_column(projection.unalias())
        if identifier in labels:
            name = labels[identifier]
        elif column and column.identifier == identifier:
            name = column.name
        else:
            name = spellings.get(identifier, identifier)
        names.append(make_unique_name(name, names.__contains__))
    return tuple(names)
