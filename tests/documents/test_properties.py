"""Generated and mutated input: a parser returns the expected value or raises ToolError."""

import contextlib
import csv
import io
import json
import os
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent import ToolError
from desktop_agent.documents import forms
from desktop_agent.documents.passages import select_passages
from desktop_agent.documents.readers import markup, office
from desktop_agent.documents.readers.registry import extract_text
from desktop_agent.documents.tables.cells import parse_dates_by_order, parse_numbers_by_decimal_mark
from desktop_agent.documents.tables.delimited import parse_validated_csv, split_csv
from desktop_agent.documents.tables.table import parse_json_table, parse_table
from desktop_agent.documents.text import DecodedText
from desktop_agent.models.calls import parse_text_calls
from tests.documents.samples import build_docx

property_settings = settings(max_examples=int(os.environ.get("EXAMPLES", 60)))


def concatenations(*fragments, max_size=30):
    return st.lists(st.sampled_from(fragments), max_size=max_size).map("".join)


def mutations(sample, fragments):
    """Return a strategy that replaces substrings of `sample` with values from `fragments`."""

    def apply_edits(edits):
        text = sample
        for start, length, new in edits:
            text = text[:start] + new + text[start + length :]
        return text

    edit = st.tuples(st.integers(0, len(sample)), st.integers(0, 9), fragments)
    return st.lists(edit, min_size=1, max_size=4).map(apply_edits)


FRAGMENTS = [*"\n\r\",;\t:|{}[]()-+.'= 0129é²٣１$€%\0\u00a0", "sep=", "```", "Total", "e+99", "2024-02-30", "nan", "x"]
TEXTS = concatenations(*FRAGMENTS)
STATEMENT = 'Bank;1\n\nDay;Text;Sum\n31.01.24;"a;b";1.200,50\n01.02.24;c;3,00-\n;Total;1.197,50\n'
CELLS = (
    st.none() | st.booleans() | st.integers(-3, 3) | st.floats(-1e300, 1e300) | concatenations(*FRAGMENTS, max_size=3)
)
CELLS |= st.sampled_from(["Total", "Food total", "Average", "Closing balance", "2024-01-31", "1/2/2024", "$"])
JSON = st.recursive(CELLS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=9)


def is_rectangular(table):
    return len(set(table.columns)) == len(table.values) and all(len(cells) == len(table) for cells in table.values)


@property_settings
@given(TEXTS | mutations(STATEMENT, concatenations(*FRAGMENTS, max_size=3)))
def test_parse_table_any_text_is_rectangular(text):
    table = parse_table(*split_csv(text))
    assert is_rectangular(table)
    with contextlib.suppress(ToolError):
        assert parse_table(*parse_validated_csv(text)) == table


@property_settings
@given(st.lists(st.lists(CELLS, max_size=4), max_size=8))
def test_parse_table_any_grid_is_rectangular(grid):
    table = parse_table(grid)
    assert is_rectangular(table) and len(table) <= len(grid)


@property_settings
@given(JSON)
def test_parse_json_table_any_value_is_rectangular(data):
    with contextlib.suppress(ToolError):
        assert is_rectangular(parse_json_table(data))


@property_settings
@given(
    records=st.lists(st.tuples(st.dates(date(2001, 1, 1), date(2024, 1, 1)), st.integers(-(10**8), 10**8)), min_size=2),
    date_format=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]),
    number_separators=st.sampled_from([",.", ".,", " ,", "'."]),
    negative_format=st.sampled_from(["-{}", "{}-", "({})", "−{} €"]),
    separator=st.sampled_from(",;\t|"),
    preamble=st.sampled_from([[], [["Statement"]], [["Account", "123"], ["Owner", "Bo"], []]]),
    label=st.sampled_from([None, "Total", "Sum of all:", "Closing balance"]),
)
def test_parse_table_statement_in_any_layout_keeps_values(
    records, date_format, number_separators, negative_format, separator, preamble, label
):
    def format_amount(cents):
        digits = f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", number_separators))
        return negative_format.format(digits) if cents < 0 else digits

    rows = [[day.strftime(date_format), "shop", format_amount(cents)] for day, cents in records]
    if label:
        rows.append([label, "", format_amount(sum(cents for _, cents in records))])
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([*preamble, ["Day", "Text", "Sum"], *rows])
    assert parse_table(*parse_validated_csv(out.getvalue())).rows == [[str(d), "shop", c / 100] for d, c in records]


@property_settings
@given(st.lists(concatenations(*"0129٣.,-/ '()$", "e+9", "May", "\0", "\n", ":", max_size=9), min_size=1, max_size=3))
def test_column_parsing_matches_cell_parsing(texts):
    for read in (parse_numbers_by_decimal_mark, parse_dates_by_order):
        for convention, values in read(texts).items():
            assert values == {text: read([text])[convention][text] for text in texts}


@property_settings
@given(TEXTS, concatenations(*FRAGMENTS, max_size=3))
def test_form_functions_accept_any_text(text, label):
    assert forms.find_labelled_value(text, "absent") is None
    assert all(passage in text for passage in select_passages(text, label, 100))
    with contextlib.suppress(ToolError):
        assert forms.find_labelled_value(text, label) != ""
    with contextlib.suppress(ToolError):
        assert all(placeholder in text for placeholder in forms.match_placeholders(text, {"x": 1}))


@property_settings
@given(st.binary(max_size=40) | st.builds(str.encode, TEXTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
def test_decoded_text_round_trips(data):
    text = DecodedText.decode(data)
    with contextlib.suppress(ToolError):  # some older encodings have two codes for one character
        encoded = text.encode(text.content) if text else data
        assert encoded == data or ("utf" not in text.encoding and encoded.decode(text.encoding) == text.content)


NAMES = st.sampled_from(["p", "r", "t", "tbl", "tr", "tc", "br", "txbxContent", "ser", "sdt"])
ELEMENTS = st.recursive(
    st.just("<w:p><w:r><w:t>needle</w:t></w:r></w:p>"),
    lambda inner: st.builds(lambda name, parts: f"<w:{name}>{''.join(parts)}</w:{name}>", NAMES, st.lists(inner)),
    max_leaves=8,
)


@property_settings
@given(ELEMENTS)
def test_read_word_text_never_duplicates_text(body):
    assert office.read_word_text(io.BytesIO(build_docx(body))).count("needle") <= body.count("needle")


@property_settings
@given(
    concatenations(
        "<table>", "</table>", "<tr>", "<td>", "<td rowspan=3>", "<th colspan=2>", "<td colspan=²>", "<p>", "x"
    )
)
def test_html_table_any_markup_is_rectangular(page):
    assert is_rectangular(parse_table(markup.extract_largest_table(markup.parse_html(page))))


MAIL = (
    'From: "A" <a@example.org>\nSubject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\nContent-Type: multipart/mixed; boundary=b\n\n'
    "--b\nContent-Type: text/html; charset=latin-1\n\n<p>Hello\n"
    "--b\nContent-Disposition: attachment; filename=a.txt\nContent-Transfer-Encoding: base64\n\nSGk=\n--b--\n"
)


@property_settings
@given(mutations(MAIL, concatenations(*'\n ;:="<@*é', "--b", "message/rfc822", "multipart/", "hex", max_size=2)))
def test_extract_text_corrupt_mail_returns_intact_prefix(mail):
    with contextlib.suppress(ToolError):
        text = extract_text(io.BytesIO(mail.encode()), ".eml")
        assert "Hello" in text or not mail.startswith(MAIL[: MAIL.index("--b\nContent-Disp") + 4])


@property_settings
@given(st.dictionaries(st.text(max_size=5), JSON, max_size=3), st.sampled_from(["{}", "```json\n{}\n```", "[{}]"]))
def test_parse_text_calls_preserves_arguments(arguments, template):
    _, (tool_call,) = parse_text_calls(template.format(json.dumps({"name": "read", "arguments": arguments})), ["read"])
    assert (tool_call.name, tool_call.args) == ("read", arguments)


@property_settings
@given(mutations('<tool_call>{"name": "read", "arguments": {"path": "a", "n": [1]}}</tool_call>', TEXTS))
def test_parse_text_calls_corrupt_call_has_dict_arguments(text):
    assert all(isinstance(tool_call.args, dict) for tool_call in parse_text_calls(text, ["read"])[1])


@pytest.mark.timeout(60)
@pytest.mark.parametrize("fragment", [" ", "\n", "\t", "1", "1,", "[", "{", "Total ", "Total\ta\tb\n", "*"], ids=repr)
@pytest.mark.parametrize("prefix", ["{{", "Total"])
def test_parsers_finish_on_long_repetitions(prefix, fragment):
    text = prefix + fragment * 100_000
    assert (
        parse_numbers_by_decimal_mark([text]) == parse_dates_by_order([text]) == {}
        and parse_text_calls(text[2:] + "x", [])[1] == ()
    )
    assert forms.match_placeholders(text + " {x}", {"x": 1}) == {"{x}": "1"}
    with contextlib.suppress(ToolError):
        assert forms.find_labelled_value(text, "Total sum") != ""
