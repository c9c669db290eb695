from desktop_agent import call
from desktop_agent.ui.routines import service
from desktop_agent.ui.routines.dialog import RoutinesDialog
from desktop_agent.ui.routines.editor import Editor


def test_saved_task_runs_on_arrival_and_awaits_approval(drive, directory, monkeypatch):
    monkeypatch.setattr(service, "POLL_INTERVAL_SECONDS", 0.2)
    (directory / "jan.csv").write_text("Shop,Amount\nAldi,12\n")
    code = "append('sums.txt', total('jan.csv', 'Amount'))"

    async def scenario(user):
        await user.run_task("Add the sum of jan.csv to sums.txt")
        await user.click("Save as routine")
        editor = await user.wait_for_widget(Editor)
        editor.when.kind.setCurrentIndex(editor.when.kind.findData("arrival"))
        await user.click("Save")
        await user.wait_for_widget(RoutinesDialog)
        (directory / "feb.csv").write_text("Shop,Amount\nAldi,5\n")
        (directory / "odd.csv").write_text("Shop,Price\nAldi,5\n")
        await user.wait_until(lambda: user.window.inbox_badge.text() == "2")
        assert (directory / "sums.txt").read_text().split() == ["12"]
        await user.click("Review")
        await user.click("Allow")
        await user.wait_until(lambda: user.window.inbox_badge.text() == "1")
        assert (directory / "sums.txt").read_text().split() == ["12", "5"]
        await user.click("Dismiss")
        await user.wait_until(lambda: user.window.inbox_badge.isHidden())

    drive(scenario, call("run_script", code=code), "Done.")
