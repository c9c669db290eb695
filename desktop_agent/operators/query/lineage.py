"""Row lineage: a companion query that lists the source rows behind the result of a query.

Each SELECT gets one more output column, which holds "<source index>:<row number>," for every contributing row.
"""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from desktop_agent.operators.query.functions import AGGREGATES
from desktop_agent.operators.query.sources import Source
from desktop_agent.operators.query.syntax import build_call, get_function_name

_LINEAGE = "_lineage"
_EMPTY = exp.Literal.string("")


def build_lineage_query(tree: exp.Query, sources: Mapping[str, Source]) -> exp.Select:
    """A query with one column, and one row for each row of `tree`."""
    traced = _Tracer(sources).trace_query(tree.copy())
    return exp.select(_LINEAGE).from_(traced.subquery("_result", copy=False), copy=False)


def parse_lineage(text: str) -> Iterator[tuple[int, int]]:
    """Yield the source index and the row number of each entry."""
    for entry in set(text.split(",")) - {""}:
        index, _, row_number = entry.partition(":")
        yield int(index), int(row_number)


def reads_all_rows(tree: exp.Query) -> bool:
    """Whether every row of the one table of `tree` contributes, so that no lineage query is needed."""
    selective_nodes = (exp.Where, exp.Having, exp.Limit, exp.Fetch, exp.Join, exp.Subquery, exp.With, exp.Case, exp.If)
    return isinstance(tree, exp.Select) and not tree.find(*selective_nodes)


def _is_aggregate(select: exp.Select) -> bool:
    return bool(select.args.get("group") or _find_aggregates(select))


class _Tracer:
    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._traced_ctes: set[str] = set()

    def trace_query(self, query: exp.Query) -> exp.Query:
        """Return `query` with the lineage column. `query` is consumed."""
        with_clause = query.args.get("with_")
        query.set("with_", None)
        if with_clause:
            self._trace_ctes(with_clause)
        if isinstance(query, exp.Subquery):
            traced = self.trace_query(query.this)
        elif isinstance(query, exp.Select) and not query.args.get("distinct"):
            traced = self._trace_select(query)
        elif isinstance(query, exp.Union) and not query.args.get("distinct"):
            query.set("this", self.trace_query(query.this))
            query.set("expression", self.trace_query(query.expression))
            traced = query
        else:
            traced = self._trace_distinct(query)
        if with_clause:
            traced.set("with_", with_clause)
        return traced

    def _trace_ctes(self, with_clause: exp.With) -> None:
        """Add a traced copy of each CTE; subqueries in conditions keep using the original."""
        for cte in list(with_clause.expressions):
            is_recursive = any(table.name == cte.alias for table in cte.this.find_all(exp.Table))
            if not is_recursive:
                alias = exp.TableAlias(this=exp.to_identifier(cte.alias + _LINEAGE, quoted=True))
                with_clause.append("expressions", exp.CTE(this=self.trace_query(cte.this.copy()), alias=alias))
                self._traced_ctes.add(cte.alias)

    def _trace_select(self, select: exp.Select) -> exp.Select:
        relations = [clause.this for clause in (select.args.get("from_"), *select.args.get("joins", ())) if clause]
        lineage: exp.Expr = _concatenate_values([self._trace_relation(relation) for relation in relations])
        if _is_aggregate(select):
            lineage = _aggregate_lineage(lineage, _get_shared_condition(select))
        subqueries = [
            node
            for projection in select.selects
            for node in projection.walk(prune=lambda node: isinstance(node, exp.Query))
            if isinstance(node, exp.Subquery)
        ]
        parts = [lineage]
        for subquery in subqueries:
            traced = self.trace_query(subquery.this.copy()).subquery("_inner", copy=False)
            parts.append(exp.select(_aggregate_lineage(exp.column(_LINEAGE))).from_(traced, copy=False).subquery())
        select.append("expressions", exp.alias_(_concatenate_values(parts), _LINEAGE))
        return select

    def _trace_relation(self, relation: exp.Expr) -> exp.Expr:
        alias = exp.to_identifier(relation.alias_or_name, quoted=True)
        if isinstance(relation, exp.Table) and relation.name in self._sources:
            prefix = exp.Literal.string(f"{self._sources[relation.name].index}:")
            entry = exp.DPipe(this=prefix, expression=exp.column("_row", alias))
            return exp.DPipe(this=entry, expression=exp.Literal.string(","))
        if isinstance(relation, exp.Table) and relation.name in self._traced_ctes:
            relation.set("alias", exp.TableAlias(this=alias.copy()))
            relation.set("this", exp.to_identifier(relation.name + _LINEAGE, quoted=True))
        elif isinstance(relation, exp.Subquery) and isinstance(relation.this, exp.Query):
            relation.set("this", self.trace_query(relation.this))
        else:
            return _EMPTY.copy()
        return exp.column(_LINEAGE, alias)

    def _trace_distinct(self, query: exp.Query) -> exp.Select:
        """For DISTINCT, UNION, INTERSECT and EXCEPT: join each result row to the input rows that equal it."""
        inputs = query.copy()
        for modifier in ("distinct", "order", "limit", "offset"):
            inputs.set(modifier, None)
        if isinstance(inputs, exp.Except):
            inputs = inputs.this
        elif isinstance(inputs, exp.SetOperation):
            inputs = exp.Union(this=inputs.this, expression=inputs.expression, distinct=False)
        names = [exp.to_identifier(name, quoted=True) for name in query.named_selects]
        outputs = [exp.column(name, "_output") for name in names]
        condition = exp.and_(
            *(exp.Is(this=exp.column(name, "_output"), expression=exp.column(name, "_input")) for name in names)
        )
        lineage = exp.alias_(_aggregate_lineage(exp.column(_LINEAGE, "_input")), _LINEAGE)
        select = exp.select(*(exp.alias_(output, output.this) for output in outputs), lineage)
        select = select.from_(query.subquery("_output"))
        return select.join(self.trace_query(inputs).subquery("_input"), on=condition, join_type="left").group_by(
            *outputs
        )


def _find_aggregates(select: exp.Select) -> list[exp.Expr]:
    """The aggregate calls in the outputs of `select`, without window functions and those of subqueries."""
    aggregates = []
    for projection in select.selects:
        for node in projection.walk(prune=lambda node: isinstance(node, exp.Query)):
            is_scalar = isinstance(node, exp.Min | exp.Max) and node.expressions
            call = node.parent if isinstance(node.parent, exp.Filter) else node
            is_windowed = isinstance(call.parent, exp.Window) and call.arg_key == "this"
            is_aggregate_call = isinstance(node, exp.AggFunc) or get_function_name(node) in AGGREGATES
            if is_aggregate_call and not is_scalar and not is_windowed:
                aggregates.append(node)
    return aggregates


def _get_shared_condition(select: exp.Select) -> exp.Expr | None:
    """If every aggregate is conditional, as in SUM(CASE WHEN ...), the condition under which a row counts in any."""
    conditions: list[exp.Expr] = []
    for aggregate in _find_aggregates(select):
        if isinstance(aggregate.parent, exp.Filter):
            conditions.append(aggregate.parent.expression.this)
        elif isinstance(aggregate, exp.Sum | exp.Count) and aggregate.find(exp.Case, exp.If):
            unused = exp.Null() if isinstance(aggregate, exp.Count) else exp.Literal.number(0)
            if isinstance(aggregate.this, exp.Distinct):
                return None
            conditions.append(
                exp.Is(this=build_call("nullif", aggregate.this.copy(), unused), expression=exp.Null()).not_()
            )
        else:
            return None
    return exp.or_(*conditions) if conditions else None


def _aggregate_lineage(lineage: exp.Expr, condition: exp.Expr | None = None) -> exp.Expr:
    call = build_call("group_concat", lineage, _EMPTY.copy())
    return exp.Filter(this=call, expression=exp.Where(this=condition)) if condition else call


def _concatenate_values(parts: list[exp.Expr]) -> exp.Expr:
    """CONCAT skips the NULL of an unmatched outer join."""
    return build_call("concat", *parts or [_EMPTY.copy()])
