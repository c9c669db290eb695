"""Matching the words of a request against the cells of tables."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.name_matching import build_word_matcher, split_words
from desktop_agent.operators.previews import list_categories
from desktop_agent.operators.values import fold

_MAX_SEARCHED_VALUES = 5000
_MAX_MENTIONED_VALUES = 6
_MIN_MENTIONED_CHARS = 4
_MIN_SHARED_VALUES = 3


def find_mentioned_values(text: str, table: Table) -> list[tuple[str, str]]:
    """The cells that share most words with `text`, since a filter has to match their spelling."""
    is_in_request = build_word_matcher(text)
    request_words = set(re.findall(r"\w+", fold(text)))
    scores = Counter[tuple[str, str]]()
    for name, cells in zip(table.columns, table.values, strict=True):
        for value in islice(dict.fromkeys(cells), _MAX_SEARCHED_VALUES):
            if isinstance(value, str) and any(map(str.isalpha, value)):
                words = re.findall(r"\w+", fold(value))
                matched = [word for word in words if word in request_words or is_in_request(word)]
                if sum(map(len, matched)) >= _MIN_MENTIONED_CHARS and len(matched) * 3 >= len(words):
                    scores[name, value] = sum(map(len, matched))
    return [key for key, _ in scores.most_common(_MAX_MENTIONED_VALUES)]


def share_values(tables: Sequence[Table]) -> bool:
    """Whether every table could be joined to the first."""
    values = [{cell for cells in table.values for cell in cells[:_MAX_SEARCHED_VALUES] if cell} for table in tables]
    return all(len(values[0] & other) >= _MIN_SHARED_VALUES for other in values[1:])


def describe_ignored_terms(request: str, table: Table, sql: str) -> list[str]:
    """A sentence for each category, or column of categories, that `request` names and `sql` does not test.

    A small model's commonest mistake is to drop one condition.
    """
    from desktop_agent.operators.query.rewriting import find_tested_columns  # sqlglot is slow to import

    is_in_request = build_word_matcher(request)
    tested = find_tested_columns(sql)
    sentences = []
    for name, values in list_categories(table).items():
        terms = values if f'"{name}"' in sql or "*" in sql else [*values, name]
        terms = [term for term in terms if (words := split_words(term)) and all(map(is_in_request, words))]
        if terms and len(values) > 1 and name.casefold() not in tested and terms[0] not in sql:
            sentences.append(f"The request mentions “{terms[0]}”, but the rows were not chosen by {name}.")
    return sentences
