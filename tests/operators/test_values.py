from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.operators.arithmetic import evaluate_expression
from desktop_agent.operators.citations import find_offset, find_unsupported_figure
from desktop_agent.operators.naming import sanitize_name
from desktop_agent.operators.select import match_pattern
from desktop_agent.operators.values import find_dates, parse_amount


@pytest.mark.parametrize(
    "text",
    ["14 March 2026", "March 14th, 2026", "14-Mar-26", "14 de marzo de 2026", "14. März 2026", "14. března 2026",
     "14.03.26", "14/03/2026 10:40", "3/14/2026", "2026-03-14", "2026年3月14日", "14 марта 2026"],
)  # fmt: skip
def test_date_is_found_in_running_text(text):
    assert [written.readings for written in find_dates(f"Issued {text}, no. 5")] == [[date(2026, 3, 14)]]


@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%b %d, %Y"]))
def test_date_readings_include_the_written_date(day, pattern):
    assert day in find_dates(day.strftime(pattern))[0].readings


@pytest.mark.parametrize(
    ("text", "expected"),
    [("£1,234.50", 1234.5), ("1.234,50 €", 1234.5), ("1 234,50", 1234.5), ("1,200", 1200), ("F-4118", None)],
)
def test_amount_is_parsed(text, expected):
    assert parse_amount(text) == expected


@pytest.mark.parametrize(
    ("answer", "evidence", "expected"),
    [("1,234.50 €", "1234.5", None), ("3.33", "3.33333", None), ("1. ten", "", None), ("77", "7", "77")],
)
def test_figure_may_be_rounded_or_respelled(answer, evidence, expected):
    assert find_unsupported_figure(answer, evidence) == expected


def test_quote_is_found_despite_case_accents_and_line_breaks():
    assert find_offset("De: CAFÉ\n  Müller", "cafe muller") == 4


@given(st.text())
def test_sanitised_name_is_one_visible_segment(text):
    name = sanitize_name(text)
    assert not set(name) & set('/\\:*?"<>|\0')
    assert not name.startswith(".")


@pytest.mark.parametrize(("expression", "expected"), [("(3 + 4) * 1.5", 10.5), ("9 ** 9 ** 9", None), ("1 / 0", None)])
def test_only_plain_arithmetic_is_evaluated(expression, expected):
    assert evaluate_expression(expression) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("*paid*", ["a paid.pdf"]), ("*.jpeg", ["x/P.JPG"]), ("x/", ["x/P.JPG"]), ("*npai*", ["a unpaid.pdf"])],
)
def test_pattern_prefers_whole_words_and_ignores_case(pattern, expected):
    assert match_pattern(["a paid.pdf", "a unpaid.pdf", "x/P.JPG"], pattern) == expected
