import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import desktop_agent as da
from desktop_agent import ComputeError, ComputeToolPlace, LocalCompute, Task, Team, call, tool
from desktop_agent.api import places
from desktop_agent.execution import templates
from tests.support.trees import ScriptedApprover, python, read_texts, shell, write, write_files

BUILT_IN = ["daytona", "docker", "e2b", "flyio", "host", "local", "modal", "novita"]


class Runtime:
    async def execute(self, prompt):
        return {"fail": lambda: 1 / 0}.get(prompt, prompt.upper)()


class CustomPlace:
    place_name = "elsewhere"
    closed = False

    async def run_tool(self, name, args, run):
        return f"did {args['command']}" if name == "execute_command" else await run()

    async def close(self):
        self.closed = True


@tool
def greet(who: str) -> str:
    """Greet someone."""
    return "from the function"


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"run_on": Runtime(), "tools_run_on": "local"}, "either run_on or tools_run_on"),
        ({"tools_run_on": "moon"}, ", ".join(BUILT_IN)),
        ({"run_on": "moon"}, "Unknown runtime"),
        ({"run_on": "docker"}, "Give it as tools_run_on"),
        ({"run_on": CustomPlace()}, "Give a place as tools_run_on"),
        ({"tools_run_on": Runtime()}, "Give a runtime as run_on"),
        ({"tools_run_on": 7}, "needs place_name and run_tool"),
        ({"tools_run_on": "modal"}, "MODAL_TOKEN_ID and MODAL_TOKEN_SECRET"),
    ],
)
def test_invalid_place_is_rejected_at_construction(create_agent, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        create_agent(**keywords)


def test_runtime_receives_whole_task(create_agent):
    da.register_managed_runtime("far", Runtime)
    try:
        chat_agent = create_agent(run_on="far")
        with pytest.raises(ValueError, match="is a runtime"):
            create_agent(tools_run_on="far")
    finally:
        da.unregister_managed_runtime("far")
    assert chat_agent.run("hi") == "HI" and not chat_agent.model.prompts and create_agent().runtime is None
    assert isinstance(chat_agent.runtime, da.ManagedRuntime) and "in the runtime far" in chat_agent.where_does_it_run()
    with pytest.raises(ComputeError, match="division by zero"):
        chat_agent.run("fail")


def test_custom_place_receives_calls_and_receipt_lists_them(create_agent, directory):
    chat_agent = create_agent(write("a"), shell("rm a"), "ok", tools_run_on=(place := CustomPlace()))
    chat_agent.run("go")
    assert chat_agent.model.last_result == "did rm a" and read_texts(directory) == {"a": "x"}
    assert chat_agent.history()[0].outside == ("elsewhere ran execute_command",)
    lines = chat_agent.where_does_it_run().splitlines()
    for tool_name, is_routed in (("read_file", True), ("download_file", False)):
        assert [("elsewhere" in line) for line in lines if tool_name in line] == [is_routed]
    chat_agent.close()
    assert chat_agent.tool_place is place and place.closed


def test_confirm_always_asks_once_for_custom_place(create_agent):
    asker = ScriptedApprover(False, True)
    steps = shell("rm a"), python("6 * 7"), "ok"
    events = list(create_agent(*steps, tools_run_on=CustomPlace(), confirm="always", ask_with=asker).stream("go"))
    denied, passed_back = (event.content for event in events if isinstance(event, da.ToolResultEvent))
    assert "denied" in denied and passed_back == "42" and len(asker.requests) == 2


def test_provider_registration_also_registers_place(create_agent):
    assert da.list_compute_providers() == da.tool_place_names() == BUILT_IN
    da.register_compute_provider("mine", LocalCompute)
    da.register_tool_place("other", CustomPlace)
    try:
        assert create_agent(tools_run_on="mine").tool_place.place_name == "mine"
        assert isinstance(create_agent(tools_run_on="other").tool_place, CustomPlace)
        assert set(da.tool_place_names()) - set(da.list_compute_providers()) == {"other"}
    finally:
        da.unregister_tool_place("mine")
        da.unregister_tool_place("other")
    assert da.list_compute_providers() == da.tool_place_names() == BUILT_IN
    for change in (da.unregister_tool_place, lambda name: da.register_tool_place(name, CustomPlace)):
        with pytest.raises(ValueError, match="cannot be removed"):
            change(da.LOCAL_TOOL_PLACE)


def test_entry_points_register_places(tmp_path):
    points = "[desktop_agent.compute_providers]\nplug = desktop_agent:LocalCompute\ndocker = absent:x\nbad = absent:x"
    write_files(tmp_path, {"p-1.dist-info/entry_points.txt": points, "p-1.dist-info/METADATA": "Name: p\nVersion: 1"})
    code = """
import sys
from desktop_agent import *
assert not {"docker", "yaml", "desktop_agent.execution.remote.compute"} & set(sys.modules)
print([Team([], tools_run_on=name).tool_place.compute.name for name in ("plug", "docker")])
Team([], tools_run_on="bad")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "['local', 'docker']\n" and "ValueError: absent:x cannot be loaded" in done.stderr


@pytest.mark.parametrize("sandboxed", [True, False])
def test_template_replaces_function_and_uses_draft(results, directory, sandboxed):
    place = ComputeToolPlace(LocalCompute(sandboxed), {"greet": "echo hello-{{who}}"})
    keywords = {"tools": [greet], "tools_run_on": place}
    assert results(call("greet", who="a; $(touch b) 'c'"), **keywords) == ["hello-a; $(touch b) 'c'"]
    place.set_command("greet", "cp {{ who }} copy")
    write_files(directory, {"a b": "1"})
    _, failed = results(call("greet", who="a b"), call("greet", who="absent"), **keywords)
    assert read_texts(directory) == {"a b": "1", "copy": "1"} and "failed on" in failed and "No such file" in failed


async def test_failing_template_raises_compute_error():
    with ComputeToolPlace(LocalCompute(), {"a": "exit 3", "b": "echo {{x}}", "c": "echo $(({{x}} + 1))"}) as place:
        assert await place.run_tool("c", {"x": 2}, None) == "3"
        for name, args, cause in (("a", {}, "status 3"), ("b", {}, "has {{x}}"), ("c", {"x": "a[1]"}, "whole number")):
            with pytest.raises(ComputeError, match=cause):
                await place.run_tool(name, args, None)


@settings(max_examples=40)
@given(st.text("a '\"`$(){}\\;&|*\n#!é"))
@example("{{y}}")
def test_template_value_stays_literal_in_any_quoting(value):
    template = """printf '<%s>' {{x}} a{{x}} "b {{x}}" 'c {{x}}' "\\"{{x}}" "$(printf '%s.' {{x}})" {{y}}"""
    line = templates.render_template(template, {"x": value, "y": 1}, has_shell=True)
    printed = subprocess.run(["sh", "-c", line], capture_output=True, encoding="utf-8").stdout
    assert printed == f'<{value}><a{value}><b {value}><c {value}><"{value}><{value}.><1>'


@pytest.mark.parametrize(("place", "warnings"), [("local", 0), ("docker", 1)])
def test_custom_tool_runs_locally_and_warns_once(create_agent, caplog, place, warnings):
    chat_agent = create_agent(call("greet", who="a"), call("greet", who="b"), "ok", tools=[greet], tools_run_on=place)
    notices = [event for event in chat_agent.stream("go") if getattr(event, "kind", "") == "notice"]
    assert (
        chat_agent.model.last_result == "from the function"
        and "greet: on this computer" in chat_agent.where_does_it_run()
    )
    assert caplog.text.count("set_command") == len(notices) == warnings


def test_team_place_keeps_state_until_closed(create_agent, home):
    first = create_agent(shell("echo seven > ~/n"), "ok")
    second = create_agent(shell("cat ~/n"), "ok")
    with Team([first], [Task("1"), Task("2", agent=second)], tools_run_on="local") as team:
        team.run()
    assert second.model.last_result == "seven" and not list((home / "scratch").iterdir())


async def test_each_place_reports_status_and_passes_trial(monkeypatch):
    monkeypatch.setenv("FLY_API_TOKEN", "key")
    states = {place.name: places.get_place_status(place.name).state for place in places.list_places()}
    assert states == dict.fromkeys(BUILT_IN, "needs_key") | {
        "local": "ready",
        "host": "no_sandbox",
        "docker": "broken",
        "flyio": "untried",
    }
    await places.verify_place("local")
    with pytest.raises(ComputeError, match="Docker is not running"):
        await places.verify_place("docker")
