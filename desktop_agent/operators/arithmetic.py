"""Evaluating the arithmetic that a model writes down, so that it never has to calculate."""

import ast
import operator
from collections.abc import Callable

_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
EXPRESSION_SCHEMA = {"type": "string", "pattern": r"^[0-9.(][0-9.+*/() -]{0,120}$"}


def evaluate_expression(expression: str) -> float | None:
    """The value of numbers joined by + - * / and brackets, or None for anything else."""
    try:
        return round(_evaluate_node(ast.parse(expression.strip(), mode="eval").body), 6)
    except SyntaxError, ValueError, ArithmeticError, RecursionError:
        return None


def _evaluate_node(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate_node(operand)
        case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
            return _OPERATORS[type(symbol)](_evaluate_node(left), _evaluate_node(right))
    raise ValueError(f"Unsupported expression: {ast.unparse(node)}")
