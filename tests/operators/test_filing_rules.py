from dataclasses import replace

import docx
import pytest

from desktop_agent import Decision, FilingRule, FilingRules, SetupError, StatusEvent
from desktop_agent.operators.rule_matching import match_rules
from tests.support.letters import FOLDERS, build_filing_call, build_filing_model, list_files, write_letter


@pytest.fixture
def file_letters(create_agent):
    def run(decision=True, folders=FOLDERS):
        requests = []
        model = build_filing_model(build_filing_call(folders), "Done.", "Done.")
        worker = create_agent(model=model, confirm=lambda request: requests.append(request) or decision)
        events = list(worker.stream("Move my letters into folders"))
        notices = [event.content for event in events if isinstance(event, StatusEvent) and event.kind == "notice"]
        return requests[0], model, notices

    return run


def correct_water_letter(proposed="Bank/a.txt", new="House/"):
    return Decision.override_destinations({proposed: new}, remember=[proposed])


def test_remembered_correction_files_next_letter_without_model(file_letters, directory):
    for day, (name, sender) in enumerate({"a": "water", "b": "bank", "c": "dentist", "d": "water"}.items(), 1):
        write_letter(directory / f"{name}.txt", sender, day)
    _, _, notices = file_letters(correct_water_letter())
    assert notices == ["Remembered for this folder: documents from “Riverside Water Ltd” go to House."]
    write_letter(directory / "e.txt", "water", 20)
    write_letter(directory / "f.txt", "dentist", 21)
    request, model, _ = file_letters()
    assert {"House/a.txt", "House/e.txt", "Health/f.txt"} <= set(list_files(directory))
    assert request.records[0].reason == "Your rule: documents from “Riverside Water Ltd” go to House"
    assert sum(bool(prompt.schema) for prompt in model.prompts) == 1


def test_correction_without_remember_saves_no_rule(file_letters, directory):
    write_letter(directory / "a.txt", "water")
    file_letters(Decision.override_destinations({"Bank/a.txt": "House/"}))
    assert list_files(directory) == ["House/a.txt"]
    assert FilingRules(directory).list_rules() == []


def test_remembered_rename_reports_that_no_rule_was_saved(file_letters, directory):
    write_letter(directory / "a.txt", "water")
    _, _, notices = file_letters(correct_water_letter(new="Bank/water.txt"))
    assert "was not remembered" in notices[0]
    assert FilingRules(directory).list_rules() == []


@pytest.mark.parametrize(("requested", "expected"), [("Taxes", "Taxes/a.txt"), ("Bank", "House/a.txt")])
def test_single_requested_directory_wins_unless_rule_corrected_it(file_letters, directory, requested, expected):
    FilingRules(directory).save_rule(FilingRule("riverside WATER", "House", overridden_directory="Bank"))
    write_letter(directory / "a.txt", "water")
    file_letters(folders=[requested])
    assert list_files(directory) == [expected]


def test_rules_are_edited_and_removed_per_workspace(directory, tmp_path):
    rules = FilingRules(directory)
    rule = rules.save_rule(FilingRule("Riverside", "House/"))
    rules.save_rule(replace(rule, directory="Bills"))
    assert [item.directory for item in FilingRules(directory).list_rules()] == ["Bills"]
    assert FilingRules(tmp_path / "user").list_rules() == []
    rules.remove_rule(rules.save_rule(FilingRule("RIVERSIDE", "Water")))
    assert rules.list_rules() == []


@pytest.mark.parametrize(("text", "destination"), [("Riverside", "../Elsewhere"), (" - ", "House"), ("Riverside", " ")])
def test_invalid_rule_is_refused(directory, text, destination):
    with pytest.raises(SetupError):
        FilingRules(directory).save_rule(FilingRule(text, destination))


def test_sender_rule_matches_whole_words_in_letterhead_only():
    rules = [FilingRule("Müller", "House")]
    assert match_rules(rules, "a.txt", "MULLER & Sons\nInvoice")
    assert not match_rules(rules, "a.txt", "Müllerei\nInvoice")
    assert not match_rules(rules, "a.txt", "Bank\n" + "payment\n" * 10 + "Müller")


def test_conflicting_rules_make_match_uncertain():
    match = match_rules([FilingRule("Water", "House"), FilingRule("scan", "Scans", "name")], "scan1.txt", "Water")
    assert (match.rule.directory, match.doubt) == ("House", "another rule says Scans")


def test_rule_is_learned_from_the_page_header_of_a_word_file(file_letters, directory):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Riverside Water Ltd"
    for line in ["Robin Ash", "Your meter", *["More text."] * 10]:
        document.add_paragraph(line)
    document.save(directory / "a.docx")
    _, _, notices = file_letters(correct_water_letter("Bank/a.docx"))
    assert notices == ["Remembered for this folder: documents from “Riverside Water Ltd” go to House."]
