from PySide6.QtWidgets import QLabel

from desktop_agent import FilingRule, FilingRules
from desktop_agent.ui.routines import service
from desktop_agent.ui.routines.editor import Editor
from desktop_agent.ui.routines.rules_dialog import RulesDialog
from tests.support.letters import build_filing_call, build_filing_model, list_files, write_letter


def has_label(widget, text):
    return any(text in item.text() for item in widget.findChildren(QLabel) if item.isVisible())


def test_rules_dialog_edits_removes_and_adds_rules(drive, directory):
    store = FilingRules(directory)
    store.update_rules([FilingRule("Riverside Water Ltd", "House"), FilingRule("Smile Dental", "Health")], [])

    async def scenario(user):
        await user.wait_until(lambda: user.window.dialogs._routines)
        await user.click("Routines")
        await user.click("Filing rules")
        dialog = await user.wait_for_widget(RulesDialog)
        dialog.rule_list.rows[0].directory.setText("Bills")
        await user.click("Remove")
        await user.click("Add a rule")
        dialog.rule_list.rows[-1].text.setText("Northern Savings")
        await user.click("Save")
        await user.wait_until(lambda: has_label(dialog, "needs a destination"))
        assert [rule.directory for rule in store.list_rules()] == ["House", "Health"]
        dialog.rule_list.rows[-1].directory.setText("Bank")
        await user.click("Save")
        await user.wait_until(lambda: [rule.directory for rule in store.list_rules()] == ["Bills", "Bank"])

    drive(scenario)


def test_edited_plan_files_new_arrivals(drive, directory, monkeypatch):
    monkeypatch.setattr(service, "POLL_INTERVAL_SECONDS", 0.2)
    write_letter(directory / "first.txt", "bank")

    async def scenario(user):
        await user.run_task("Move my letters into Bank, Health and House")
        await user.click("Save as routine")
        editor = await user.wait_for_widget(Editor)
        plan = editor.plan_fields[0]
        assert plan.directories.text() == "Bank; Health; House"
        editor.when.kind.setCurrentIndex(editor.when.kind.findData("arrival"))
        await user.click("Add a condition")
        condition = plan.conditions.rows[0]
        condition.kind.setCurrentIndex(condition.kind.findData("patterns"))
        await user.click("Save")
        await user.wait_until(lambda: has_label(editor, "A condition is empty"))
        condition.value.setText("scan*")
        plan.directories.setText("Scans")
        await user.click("Save")
        await user.wait_until(lambda: has_label(user.window, "Move scan* into Scans."))
        write_letter(directory / "other.txt", "dentist")
        write_letter(directory / "scan.txt", "dentist")
        await user.click("Review")
        await user.click("Allow")
        await user.wait_until(lambda: list_files(directory) == ["Bank/first.txt", "Scans/scan.txt", "other.txt"])

    drive(scenario, model=build_filing_model(build_filing_call(), "Done.", "Done."), confirm=False)
