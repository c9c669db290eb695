import pytest

from desktop_agent import RunStopped, ScriptedModel, Task, Team, call


async def test_tasks_run_in_order_and_see_earlier_results_and_files(create_agent, directory):
    writer = create_agent(call("write_file", path="a.txt", content="seven"), "Wrote it.")
    second_model = ScriptedModel(call("read_file", path="a.txt"), "It says seven.")
    async with Team([writer], [Task("Write", name="Drafting")]) as team:
        team.add_task(Task("Read it", "One line", {"model": second_model, "workspace": directory}))
        assert await team.arun() == "It says seven."
    asked = second_model.prompts[0].messages[-1].content
    assert "Result of Drafting:\nWrote it." in asked and "Expected output: One line" in asked
    assert second_model.last_result == "seven"


def test_members_share_place_unless_configured(create_agent):
    member = create_agent("a")
    independent_agent = create_agent("b", tools_run_on="local")
    guest = create_agent("c")
    with Team(
        [member, independent_agent],
        [Task("1"), Task("2", agent=independent_agent), Task("3", agent=guest)],
        tools_run_on="host",
    ) as team:
        assert team.run() == "c"
        assert member.tool_place is guest.tool_place is team.tool_place is not independent_agent.tool_place
        assert not member.adopt_tool_place(independent_agent.tool_place) and member.tool_place is team.tool_place


def test_task_without_answer_ends_run(create_agent):
    second = create_agent("never")
    with pytest.raises(RunStopped):
        Team([create_agent(call("list_files"), max_steps=1)], [Task("1"), Task("2", agent=second)]).run()
    assert not second.model.prompts


@pytest.mark.parametrize("keywords", [{"process": "parallel"}, {"tools_run_on": "moon"}])
def test_unknown_name_is_rejected_at_construction(keywords):
    with pytest.raises(ValueError, match="Unknown"):
        Team([], **keywords)
