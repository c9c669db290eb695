"""Appending and removing the paragraphs of a Word file from a script."""

import docx
import pytest

from desktop_agent.documents.forms import match_placeholders
from tests.support.trees import script


@pytest.fixture
def run_script_on_agenda(create_agent, directory):
    def run(code, last_heading=None):
        document = docx.Document()
        document.add_heading("Agenda")
        document.add_table(1, 1).cell(0, 0).text = "Hall"
        for item in ("Kit", "Fees"):
            document.add_paragraph(style="List Number").add_run(item).italic = True
        if last_heading:
            document.add_heading(last_heading)
        else:
            document.add_paragraph()
        document.save(directory / "a.docx")
        chat = create_agent(script(code), "ok")
        chat.run("go")
        result = docx.Document(directory / "a.docx")
        assert result.tables[0].cell(0, 0).text == "Hall"
        return [(p.text, p.style.name, any(r.italic for r in p.runs)) for p in result.paragraphs[1:]], chat.model

    return run


def test_append_after_list_continues_list(run_script_on_agenda):
    paragraphs, _ = run_script_on_agenda("append('a.docx', ['Fair', 'Web'])")
    assert paragraphs[2:] == [("Fair", "List Number", True), ("Web", "List Number", True), ("", "Normal", False)]


def test_append_after_heading_uses_body_style(run_script_on_agenda):
    assert run_script_on_agenda("append('a.docx', 'None')", "Apologies")[0][-1] == ("None", "Normal", False)


def test_remove_deletes_whole_paragraph(run_script_on_agenda):
    assert run_script_on_agenda("remove('a.docx', 'Kit')")[0] == [("Fees", "List Number", True), ("", "Normal", False)]


def test_remove_in_table_is_refused(run_script_on_agenda):
    paragraphs, model = run_script_on_agenda("remove('a.docx', 'Hall')")
    assert len(paragraphs) == 3 and "in a table" in model.last_result


def test_placeholder_value_drops_repeated_unit():
    values = {"sum": "17 euros", "who": "the club"}
    assert match_placeholders("{sum} euros for {who} club", values) == {"{sum}": "17", "{who}": "the club"}
