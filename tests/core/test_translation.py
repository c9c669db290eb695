import itertools
import re
import runpy
import string
from pathlib import Path

import pytest

from desktop_agent.config import get_resource_path
from desktop_agent.core.changes import Change, Node
from desktop_agent.core.decisions import describe_doubts
from desktop_agent.core.errors import ConflictError
from desktop_agent.core.evidence import FieldValue, Record
from desktop_agent.core.formatting import summarize_changes
from desktop_agent.core.translation import ENGLISH, LANGUAGES, Catalog
from desktop_agent.operators.select import FileSelection
from desktop_agent.routines import FilingPlan

LANGUAGE_CODES = sorted(LANGUAGES.keys() - {"en"})


def load_catalog(code):
    return Catalog.load_file(get_resource_path(f"translations/{code}.json"))


def list_fields(template):
    return sorted((name, spec) for _, name, spec, _ in string.Formatter().parse(template) if name is not None)


@pytest.mark.parametrize("code", LANGUAGE_CODES)
def test_every_translation_has_same_placeholders_as_its_source(code):
    catalog = load_catalog(code)
    assert any(catalog.strings.values())
    for source, translation in catalog.strings.items():
        is_plural = isinstance(translation, list)
        assert not is_plural or len(translation) in (0, 2), source
        for form in filter(None, translation if is_plural else [translation]):
            assert list_fields(form) == list_fields(source), source
    for source, translation in (item for entries in catalog.templates.values() for item in entries.items()):
        expected_fields = [(name, "") for name, _ in list_fields(source)]
        assert not translation or list_fields(translation) == expected_fields, source


@pytest.mark.parametrize("code", LANGUAGE_CODES)
def test_every_translated_message_matches_its_own_template(code):
    catalog = load_catalog(code)
    mismatches = []
    for kind, entries in catalog.templates.items():
        for source, translation in entries.items():
            values = [str(index + 7) for index in range(len(list_fields(source)))]
            text = re.sub(r":\w+}", "}", source).format(*values)
            if translation and (actual := catalog.translate_message(text, kind)) != translation.format(*values):
                mismatches.append((source, actual))
    assert mismatches == []


def test_string_without_translation_falls_back_to_english():
    catalog = Catalog(LANGUAGES["de"], {"Empty {name}": "", "{count} cats": []}, {"message": {"No {0} here.": ""}})
    assert catalog.tr("Empty {name}", name="{a}") == "Empty {a}"
    assert catalog.tr("Unknown") == "Unknown"
    assert catalog.tr_plural("{count} cat", "{count} cats", 1) == "1 cat"
    assert catalog.translate_message("No cat here.") == "No cat here."


@pytest.mark.parametrize(
    ("code", "expected"),
    [("de", ["0 Dateien", "1 Datei", "1.200 Dateien"]), ("fr", ["0 fichier", "1 fichier", "1\u202f200 fichiers"])],
)
def test_plural_form_and_digit_grouping_follow_language(code, expected):
    catalog = load_catalog(code)
    assert [catalog.tr_plural("{count:,} file", "{count:,} files", count) for count in (0, 1, 1200)] == expected


def test_multiline_message_is_translated_by_line_and_keeps_paths():
    message = str(ConflictError({"{0} 1,5.txt": "is no longer there.", "b.txt": "has an unknown problem."}))
    expected = "Nichts wurde geändert.\n{0} 1,5.txt ist nicht mehr da.\nb.txt has an unknown problem."
    assert load_catalog("de").translate_message(message) == expected
    assert ENGLISH.translate_message(message) == message


def test_nested_message_is_translated_inside_its_wrapper():
    messages = {"Failed: {0:message}": "Fehler: {0}", "{0} is open in another program.": "{0} ist offen."}
    catalog = Catalog(templates={"message": messages})
    assert catalog.translate_message("Failed: a.txt is open in another program.") == "Fehler: a.txt ist offen."


def test_sentences_of_one_line_are_translated_separately():
    message = "Odd. No rows match. A Co. 1.pdf could not be read: it is damaged, or not a picture. No rows match."
    expected = "Odd. Keine Zeile passt. A Co. 1.pdf konnte nicht gelesen werden: die Datei ist beschädigt"
    assert load_catalog("de").translate_message(message) == f"{expected} oder kein Bild. Keine Zeile passt."


def test_composed_plan_is_translated_by_clause_and_keeps_names():
    files = FileSelection(patterns=("*.pdf", "*.jpg"), content="bill", dated_from="2026-01-01", exclude=("a in b",))
    plan = str(FilingPlan("move", files, ("Tax or VAT", "Work in progress"), "{date}"))
    assert load_catalog("es").translate_message(plan, "plan") == (
        "Mover *.pdf o *.jpg (bill; con fecha desde 2026-01-01) excepto a in b "
        "a la carpeta que corresponda entre Tax or VAT, Work in progress, con el nombre {date}."
    )
    assert load_catalog("es").translate_message(plan) == plan


def test_plan_without_plan_template_uses_message_template():
    catalog = Catalog(templates={"message": {"Count {0}.": "{0} zählen."}})
    assert catalog.translate_message("Count a.csv.", "plan") == "a.csv zählen."


def test_doubts_of_record_are_translated_by_phrase():
    record = Record("a.pdf", (FieldValue("date", "", doubt="not found"),), doubt="could also be Bank")
    translation = load_catalog("de").translate_message(describe_doubts(record), "phrase")
    assert translation == "könnte auch Bank sein; date: nicht gefunden"


@pytest.mark.parametrize("code", LANGUAGE_CODES)
@pytest.mark.parametrize("past", [False, True])
def test_translated_summary_equals_summary_formatted_in_that_language(code, past):
    catalog = load_catalog(code)
    node = Node("file", digest="1")
    groups = [
        [Change("old, older.log", node, None)],
        [Change(f"New/{index}", node, node, f"{index}") for index in range(1200)],
        [Change(f"{index}", node, Node("file", digest="2"), f"Old/{index}") for index in range(2)],
        [Change(f"d{index}", None, Node("folder")) for index in range(2)],
        [Change("b", node, node, "a")],
    ]
    for first, second in itertools.combinations(groups, 2):
        english = summarize_changes(first + second, past=past)
        assert catalog.translate_message(english, "changes") == summarize_changes(first + second, catalog, past=past)


def test_collector_finds_strings_plurals_and_library_messages():
    entries = runpy.run_path(str(Path(__file__).parents[2] / "scripts/strings.py"))["collect_entries"]()
    expected = {"Summarise {name}", "{count:,} files", "{0} is no longer there.", "Nothing was changed: {0:message}"}
    expected.add("Run this on a draft of the folder?")
    assert expected <= {*entries["strings"], *entries["message"]}
    assert {"Compare {0} with {1}.", "Searched for {0}"} <= entries["plan"].keys()
