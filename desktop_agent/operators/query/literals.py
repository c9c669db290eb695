"""Matching of text literals against the real cell values of the column that they are compared with."""

import difflib
from collections.abc import Sequence
from functools import partial

import regex
from sqlglot import exp

from desktop_agent.operators.query.sources import Kind, SourceColumn
from desktop_agent.operators.query.syntax import build_call, get_function_name, get_source_column
from desktop_agent.operators.query.values import fold_text, format_datetime, parse_datetime

_MAX_LISTED_VALUES = 5
_MAX_SIMILARITY_CANDIDATES = 5000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.VERSION1)


class LiteralMatcher:
    """Rewrites the text comparisons of one query, and records how each literal was interpreted."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.doubts: list[str] = []
        self.unmatched: list[str] = []

    def rewrite_query(self, tree: exp.Query) -> None:
        for node in list(tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike)):
            operand, literals = _split_comparison(node)
            column = _find_text_column(operand)
            if not column or not literals or not all(literal.is_string for literal in literals):
                continue
            texts = [literal.name for literal in literals]
            if isinstance(node, exp.Like | exp.ILike) and not _is_plain_text(texts[0]):
                self._rewrite_like(node, operand, column)
                continue
            matches = [value for text in texts for value in self._match_literal(text, column)]
            condition: exp.Expr = _build_membership(operand, matches)
            if isinstance(node, exp.NEQ) or node.args.get("negate"):
                condition = exp.Not(this=condition)
            node.replace(exp.Paren(this=condition))

    def _match_literal(self, text: str, column: SourceColumn) -> list[str]:
        """The cell values that `text` stands for."""
        if column.kind is Kind.DATE:
            return self._match_date(text, column)
        key = fold_text(text)
        if not key:
            return [""]
        equal, partial_matches = _find_word_matches(text, column.distinct_texts)
        if equal and partial_matches:
            self.notes.append(f"Only cells equal to {text!r} were matched, not {_list_values(partial_matches)}.")
        elif partial_matches:
            self.notes.append(
                f'No "{column.name}" equals {text!r}, so it was matched as whole words: '
                f"{_list_values(partial_matches)}."
            )
        elif not equal:
            self._record_unmatched(text, column)
        return equal or partial_matches or [text]

    def _match_date(self, text: str, column: SourceColumn) -> list[str]:
        """A day matches each time on that day; a year or a month matches each day in it."""
        if not text.strip():
            return [""]
        timestamp = parse_datetime(text.strip())
        prefix = format_datetime(timestamp).removesuffix(":00") if timestamp else text.strip()
        matches = [value for value in column.distinct_texts if regex.match(rf"{regex.escape(prefix)}\b", value)]
        if not matches:
            self._record_unmatched(text, column)
        return matches or [text]

    def _rewrite_like(self, node: exp.Like | exp.ILike, operand: exp.Expr, column: SourceColumn) -> None:
        """LIKE '%paid%' does not match "unpaid" in a column that also has the value "paid"."""
        pattern = node.expression.name
        text = pattern.strip("%")
        if isinstance(node.parent, exp.Escape):
            return
        if _is_plain_text(text) and fold_text(text):
            containing = [value for value in column.distinct_texts if fold_text(text) in fold_text(value)]
            inner = [value for value in containing if not _starts_word(text, value)]
            if not containing:
                self._record_unmatched(text, column)
            elif inner and pattern == f"%{text}%" and fold_text(text) in map(fold_text, containing):
                self.notes.append(f"{text!r} is only part of a word in {_list_values(inner)}, which did not match.")
                condition = _build_membership(operand, sorted(set(containing) - set(inner)))
                node.replace(exp.Paren(this=exp.Not(this=condition) if node.args.get("negate") else condition))
                return
            elif inner and pattern == f"%{text}%":
                self.doubts.append(f"{text!r} also matched inside longer words: {_list_values(inner)}.")
        if node.args.get("negate") or isinstance(node.parent, exp.Not):
            node.set("this", build_call("coalesce", operand, exp.Literal.string("")))

    def _record_unmatched(self, text: str, column: SourceColumn) -> None:
        candidates = {fold_text(value): value for value in column.distinct_texts[:_MAX_SIMILARITY_CANDIDATES]}
        nearest = sorted(candidates, key=partial(_measure_similarity, fold_text(text)), reverse=True)
        values = [candidates[key] for key in nearest[:_MAX_LISTED_VALUES]]
        message = f'No "{column.name}" matches {text!r}. Nearest values: {_list_values(values)}.'
        for other in column.source.columns.values():
            if other.identifier != column.identifier and any(_find_word_matches(text, other.distinct_texts)):
                message += f' It occurs in the column "{other.name}".'
        self.unmatched.append(message)


def _split_comparison(node: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]]:
    if isinstance(node, exp.In):
        return node.this, node.expressions
    if node.this.is_string and isinstance(node, exp.EQ | exp.NEQ):
        return node.expression, [node.this]
    return node.this, [node.expression]


def _find_text_column(operand: exp.Expr) -> SourceColumn | None:
    """Look through the functions that make no difference to a comparison."""
    if isinstance(operand, exp.Trim) and not operand.expression:
        return _find_text_column(operand.this)
    if get_function_name(operand) in ("lower", "upper") and operand.expressions:
        return _find_text_column(operand.expressions[0])
    column = get_source_column(operand)
    return column if column and column.cell_types <= {str, type(None)} and column.distinct_texts else None


def _build_membership(operand: exp.Expr, values: Sequence[str]) -> exp.In:
    """An empty cell counts as '', so that `status != 'paid'` includes rows without a status."""
    text = build_call("coalesce", operand.copy(), exp.Literal.string(""))
    return exp.In(this=text, expressions=[exp.Literal.string(value) for value in values])


def _find_word_matches(text: str, values: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the values that equal `text`, and the other values that contain it as whole words."""
    key = fold_text(text)
    words = _WORD.findall(key)
    longest_word = max(words, key=len, default=key)
    phrase = f" {' '.join(words)} "
    is_searchable = any(character.isalpha() for character in key)
    equal = []
    partial_matches = []
    for value in values:
        value_key = fold_text(value)
        if value_key == key:
            equal.append(value)
        elif is_searchable and longest_word in value_key and phrase in f" {' '.join(_WORD.findall(value_key))} ":
            partial_matches.append(value)
    return equal, partial_matches


def _starts_word(text: str, value: str) -> bool:
    phrase = " ".join(_WORD.findall(fold_text(text)))
    return not phrase[:1].isalpha() or f" {phrase}" in f" {' '.join(_WORD.findall(fold_text(value)))}"


def _is_plain_text(pattern: str) -> bool:
    return "%" not in pattern and "_" not in pattern


def _measure_similarity(text: str, value: str) -> float:
    """Compare with the whole value and with its first words, since a literal often names only those."""
    matcher = difflib.SequenceMatcher(b=text[:100])
    scores = []
    for part in (value[:100], *value.split()[:3]):
        matcher.set_seq1(part)
        scores.append(matcher.ratio())
    return max(scores)


def _list_values(values: Sequence[str]) -> str:
    listed = ", ".join(repr(value[:80]) for value in values[:_MAX_LISTED_VALUES])
    omitted_count = len(values) - _MAX_LISTED_VALUES
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed
