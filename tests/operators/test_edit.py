from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.documents.paragraph_edits import Paragraph, edit_lines
from desktop_agent.documents.text import DecodedText
from desktop_agent.operators.edit import diff_paragraphs

LINES = st.lists(st.sampled_from(["a", "b", "c", "d"]), min_size=1, max_size=8)


@given(LINES, LINES)
def test_diff_turns_the_old_lines_into_the_new_ones(old_lines, new_lines):
    edits = diff_paragraphs([Paragraph(index, line) for index, line in enumerate(old_lines)], new_lines)
    assert edit_lines(DecodedText.decode("\n".join(old_lines).encode()), edits).splitlines() == new_lines


def test_diff_ignores_spacing_and_the_form_of_quotes():
    assert diff_paragraphs([Paragraph(0, "It’s  “fine”")], ["", 'It\'s "fine" ']) == []
