"""Rewrites that give SQL the type rules of a spreadsheet: exact arithmetic, numbers in text, normalized text."""

from sqlglot import exp

from desktop_agent.core.folding import fold_characters
from desktop_agent.operators.query import values
from desktop_agent.operators.query.functions import FOLD_COLLATION, NUMERIC_ARGUMENTS
from desktop_agent.operators.query.sources import Kind, SourceColumn
from desktop_agent.operators.query.syntax import (
    build_call,
    get_function_name,
    get_source_column,
    infer_kind,
    is_numeric_cast,
)

_OPERATOR_FUNCTIONS = {
    exp.Add: "exact_add",
    exp.Sub: "exact_subtract",
    exp.Mul: "exact_multiply",
    exp.Div: "exact_divide",
}
_ORDER_COMPARISONS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_DATE_ARGUMENT_INDEXES = {"date": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}
_MAX_LISTED_UNITS = 4


class Coercion:
    """Rewrites one bound query, and records the doubts that its conversions raise."""

    def __init__(self, collation: str) -> None:
        """`collation` is that of the table columns."""
        self._collation = collation
        self.doubts: list[str] = []

    def rewrite_query(self, tree: exp.Query) -> None:
        for select in tree.find_all(exp.Select):
            _expand_order_aliases(select)
        for node in reversed(list(tree.dfs())):  # children before their parents
            kind = infer_kind(node) if isinstance(node, exp.Add | exp.Sub) else None
            replacement = self._rewrite_node(node)
            if replacement is not None:
                replacement.meta["kind"] = kind or replacement.meta.get("kind")
                node.replace(replacement)

    def _rewrite_node(self, node: exp.Expr) -> exp.Expr | None:
        """Return a replacement, or modify `node` and return None."""
        match node:
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div():
                return self._rewrite_arithmetic(node)
            case exp.Extract():
                return build_call("date_part", exp.Literal.string(node.this.name), node.expression)
            case exp.Cast():
                return _rewrite_cast(node)
            case exp.Like() | exp.ILike():
                operands = {key: self._fold_operand(node.args[key]) for key in ("this", "expression")}
                return exp.Like(**operands, negate=node.args.get("negate"))
            case exp.Anonymous():
                self._rewrite_function(node)
            case exp.EQ() | exp.NEQ() | exp.In() | exp.LT() | exp.LTE() | exp.GT() | exp.GTE() | exp.Between():
                self._rewrite_comparison(node)
            case _:
                self._rewrite_operands(node)
        return None

    def _rewrite_operands(self, node: exp.Expr) -> None:
        match node:
            case exp.Sum() | exp.Avg() | exp.Neg() | exp.Ceil() | exp.Floor():
                operand = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
                self._convert_to_number(operand)
            case exp.Min() | exp.Max() if infer_kind(node.this) is Kind.QUANTITY:
                self._convert_to_number(node.this)
            case exp.Ordered():
                self._rewrite_sort_key(node)
            case exp.Alias() | exp.Case() if node.this:
                _apply_collation(node.this)
            case exp.Group():
                for operand in list(node.expressions):
                    self._fold_group_key(operand)
            case exp.Distinct():
                for operand in list(node.expressions):
                    _apply_collation(operand)

    def _rewrite_sort_key(self, node: exp.Ordered) -> None:
        """Empty cells sort last, unless a descending key asks otherwise: an empty cell is not the smallest value."""
        column = get_source_column(node.this)
        if column and column.has_durations:
            _wrap_operand(node.this, "to_seconds")
        elif infer_kind(node.this) is Kind.QUANTITY:
            self._check_units(node.this)
            _wrap_operand(node.this, "leading_number", _get_decimal_mark(node.this))
        else:
            _apply_collation(node.this)
        if not node.args.get("desc"):
            node.set("nulls_first", value=False)

    def _fold_group_key(self, operand: exp.Expr) -> None:
        """One call for each row is much faster than one call of the collation for each comparison."""
        has_native_collation = self._collation != FOLD_COLLATION and get_source_column(operand)
        if not has_native_collation and not isinstance(operand, exp.Literal) and infer_kind(operand) is not Kind.NUMBER:
            _wrap_operand(operand, "fold_key")

    def _rewrite_arithmetic(self, node: exp.Binary) -> exp.Expr:
        if isinstance(node.expression, exp.Interval):
            name = "date_add" if isinstance(node, exp.Add) else "date_sub"
            return build_call(name, node.this, *_get_interval_arguments(node.expression))
        is_complementary = isinstance(node, exp.Add | exp.Sub) and _are_complementary(node.this, node.expression)
        for key in ("this", "expression"):
            if infer_kind(node.args[key]) is Kind.QUANTITY:
                self._convert_to_number(node.args[key])
            if is_complementary:
                _wrap_operand(node.args[key], "coalesce", exp.Literal.number(0))
        return build_call(_OPERATOR_FUNCTIONS[type(node)], node.this, node.expression)

    def _rewrite_function(self, node: exp.Anonymous) -> None:
        name = get_function_name(node)
        arguments = node.expressions
        if arguments and isinstance(arguments[-1], exp.Interval):
            node.set("expressions", [*arguments[:-1], *_get_interval_arguments(arguments[-1])])
        elif arguments and name in NUMERIC_ARGUMENTS:
            self._convert_to_number(arguments[0])
        elif len(arguments) > (index := _DATE_ARGUMENT_INDEXES.get(name, len(arguments))):
            column = get_source_column(arguments[index])
            if column and column.kind in (Kind.TEXT, Kind.QUANTITY):
                _wrap_operand(arguments[index], "to_date")

    def _rewrite_comparison(self, node: exp.Expr) -> None:
        operands = [node.args[key] for key in ("this", "expression", "low", "high") if node.args.get(key)]
        operands += node.expressions
        if isinstance(node.this, exp.Tuple):
            return
        kinds = set(map(infer_kind, operands))
        is_ordering = isinstance(node, _ORDER_COMPARISONS)
        literals = [operand for operand in operands if operand.is_string]
        if is_ordering and any(values.parse_datetime(literal.name) for literal in literals):
            _convert_to_dates(operands)
        elif Kind.NUMBER in kinds or (is_ordering and Kind.QUANTITY in kinds):
            for operand in operands:
                self._convert_to_number(operand)
        elif not all(map(get_source_column, operands)):
            node.set("this", _build_collate(node.this, self._choose_collation(operands)))

    def _choose_collation(self, operands: list[exp.Expr]) -> str:
        """NOCASE runs inside SQLite and is much faster, but is correct only for trimmed ASCII text."""
        is_plain = all(_is_plain_text(operand) for operand in operands)
        return self._collation if is_plain else FOLD_COLLATION

    def _fold_operand(self, operand: exp.Expr) -> exp.Expr:
        if operand.is_string:
            return exp.Literal.string(fold_characters(operand.name))
        if self._collation != FOLD_COLLATION and get_source_column(operand):
            return operand
        return build_call("fold_characters", operand)

    def _convert_to_number(self, operand: exp.Expr) -> None:
        if infer_kind(operand) is Kind.NUMBER or isinstance(operand, exp.Null | exp.Star):
            return
        if operand.is_string and not operand.name.strip():
            return
        self._check_units(operand)
        _wrap_operand(operand, "to_number", _get_decimal_mark(operand))

    def _check_units(self, operand: exp.Expr) -> None:
        column = get_source_column(operand)
        if column is None or column.kind is not Kind.QUANTITY:
            return
        units = sorted(_collect_units(column))
        if len(units) > 1:
            listed = ", ".join(units[:_MAX_LISTED_UNITS])
            self.doubts.append(f'"{column.name}" mixes units ({listed}); its numbers were used without conversion.')


def _collect_units(column: SourceColumn) -> set[str]:
    matches = filter(None, map(values.match_quantity, column.distinct_texts))
    return {values.get_unit(match).casefold() for match in matches} - {""}


def _expand_order_aliases(select: exp.Select) -> None:
    """Replace an output name in ORDER BY with its expression, if that must be sorted as a number."""
    projections = {projection.alias: projection.unalias() for projection in select.selects}
    order = select.args.get("order")
    for key in order.expressions if order else ():
        is_output_name = isinstance(key.this, exp.Column) and not key.this.table and key.this.name in projections
        if not is_output_name:
            continue
        expression = projections[key.this.name]
        column = get_source_column(expression)
        if infer_kind(expression) is Kind.QUANTITY or (column and column.has_durations):
            key.set("this", expression.copy())


def _rewrite_cast(node: exp.Cast) -> exp.Expr | None:
    if node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        return build_call("date" if node.to.is_type("date") else "datetime", build_call("to_date", node.this))
    if is_numeric_cast(node) and infer_kind(node.this) is not Kind.NUMBER:
        _wrap_operand(node.this, "leading_number", _get_decimal_mark(node.this))
    return None


def _convert_to_dates(operands: list[exp.Expr]) -> None:
    """With literals that have no time of day, `<= '2024-01-31'` includes the whole of that day."""
    has_time = any(operand.is_string and ":" in operand.name for operand in operands)
    for operand in operands:
        if infer_kind(operand) is not Kind.DATE:
            operand = _wrap_operand(operand, "to_date")
        _wrap_operand(operand, "datetime" if has_time else "date")


def _are_complementary(left: exp.Expr, right: exp.Expr) -> bool:
    """Whether no row fills both columns, as with debit and credit. An empty cell then counts as zero."""
    first = get_source_column(left)
    second = get_source_column(right)
    if not first or not second or first.source is not second.source or len(first.cells) != len(second.cells):
        return False
    return all(None in pair for pair in zip(first.cells, second.cells, strict=True))


def _is_plain_text(operand: exp.Expr) -> bool:
    if operand.is_string:
        return operand.name.isascii() and operand.name == operand.name.strip()
    if get_function_name(operand) == "coalesce":
        return all(map(_is_plain_text, operand.expressions))
    return get_source_column(operand) is not None


def _apply_collation(operand: exp.Expr) -> None:
    """A column carries its collation; a computed text needs an explicit one."""
    if not isinstance(operand, exp.Column | exp.Literal | exp.Collate) and infer_kind(operand) is not Kind.NUMBER:
        operand.replace(_build_collate(operand.copy(), FOLD_COLLATION))


def _build_collate(operand: exp.Expr, collation: str) -> exp.Collate:
    return exp.Collate(this=exp.Paren(this=operand), expression=exp.var(collation))


def _wrap_operand(operand: exp.Expr, function_name: str, *arguments: exp.Expr) -> exp.Expr:
    call = build_call(function_name)
    operand.replace(call)
    call.set("expressions", [operand, *arguments])
    return call


def _get_decimal_mark(operand: exp.Expr) -> exp.Literal:
    column = get_source_column(operand)
    return exp.Literal.string(column.decimal_mark if column else ".")


def _get_interval_arguments(interval: exp.Interval) -> list[exp.Expr]:
    return [interval.this, exp.Literal.string(interval.text("unit") or "day")]
