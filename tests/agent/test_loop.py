import asyncio
import json
import subprocess
import sys
import threading
from typing import Literal

import pytest
from pydantic import BaseModel

import desktop_agent as da
from desktop_agent import Agent, RunStopped, ScriptedModel, call, tool
from desktop_agent.core.errors import ModelError
from desktop_agent.tools import registry
from tests.support.trees import delete, read_texts, shell, write, write_files


def test_stream_yields_typed_events_and_one_final_event(create_agent, directory):
    events = [
        event
        for event in create_agent(write("a.txt", "hi"), "Done.").stream("Make it")
        if not isinstance(event, da.StatusEvent)
    ]
    assert [type(event) for event in events] == [
        da.ToolCallEvent,
        da.ToolResultEvent,
        da.TextEvent,
        da.ChangesEvent,
        da.FinalAnswerEvent,
    ]
    assert (events[0].tool, events[0].args["path"], events[-1].content) == ("write_file", "a.txt", "Done.")
    assert read_texts(directory) == {"a.txt": "hi"}


def test_tools_read_draft_while_workspace_is_unchanged(create_agent, directory):
    def peek() -> list[str]:
        """Look at the real folder."""
        return sorted(read_texts(directory))

    agent = create_agent(
        write("a.txt", "hi"),
        [call("read_file", path="a.txt"), call("peek")],
        "ok",
        tools=["write_file", "read_file", peek],
    )
    agent.run("go")
    assert [message.content for message in agent.model.prompts[-1].messages[-2:]] == ["hi", "[]"]


async def test_sync_and_async_api_work_inside_running_loop(create_agent):
    agent = create_agent("one", "two")
    assert (agent.run("a"), await agent.arun("b")) == ("one", "two")


def test_saved_chat_resumes_with_history_and_usage(create_agent, directory):
    first = create_agent("Hello, Ada.")
    first.run("I am Ada")
    model = ScriptedModel("Ada.")
    with Agent(session=first.session.id, model=model) as resumed:
        resumed.run("Who am I?")
        assert "Hello, Ada." in [message.content for message in model.prompts[0].messages]
        assert (resumed.workspace, resumed.usage.output_tokens) == (directory, 2)
        assert [session.title for session in resumed.list_sessions()] == ["I am Ada"]


def test_step_limit_leaves_workspace_unchanged_and_keeps_draft(create_agent, directory):
    agent = create_agent(*(write(f"{index}.txt") for index in range(3)), "hello", max_steps=3)
    with pytest.raises(RunStopped) as stopped:
        agent.run("go")
    assert stopped.value.reason == "max_steps" and read_texts(directory) == {}
    agent.run("hi")
    assert any("None of its changes were made" in message.content for message in agent.model.prompts[-1].messages)
    asyncio.run(agent.keep_draft(agent.history()[0].id))
    assert len(read_texts(directory)) == 3


def test_repeating_model_is_warned_then_stopped(create_agent, directory):
    write_files(directory, {"docs/a.txt": ""})
    agent = create_agent(*(call("list_files", path="docs") for _ in range(10)))
    with pytest.raises(RunStopped) as stopped:
        agent.run("go")
    assert stopped.value.reason == "repeating" and "repeating" in agent.model.last_result
    assert len(agent.model.prompts) == 4


def test_claim_without_file_is_returned_to_model(create_agent, directory):
    agent = create_agent("It is in summary.txt.", write("summary.txt"), "Saved.")
    assert agent.run("Save a summary") == "Saved." and read_texts(directory) == {"summary.txt": "x"}
    repeating_agent = create_agent("It is in other.txt.", "It is in other.txt.")
    assert "no file was changed" in repeating_agent.run("Save a summary")


async def test_stop_gives_every_call_a_result_and_chat_resumes(create_agent, directory):
    agent = create_agent([write("a.txt"), shell("echo started; sleep 30"), write("b.txt")])
    async for event in agent.astream("go"):
        if event == da.StatusEvent("started\n", "output"):
            agent.stop()
    assert event.reason == "user" and read_texts(directory) == {}
    resumed = create_agent("Hi.", session=agent.session.id)
    assert await resumed.arun("hello") == "Hi."
    results = [message.content for message in resumed.model.prompts[0].messages if message.role == "tool"]
    assert len(results) == 3 and all("Cancelled" in text for text in results[1:])


def test_closing_stream_stops_task(create_agent, directory):
    agent = create_agent(write("a.txt"), shell("sleep 30"), "again")
    for event in (events := agent.stream("go")):
        if getattr(event, "tool", "") == "execute_command":
            events.close()
    assert read_texts(directory) == {} and agent.run("hello") == "again"


def test_stop_from_other_thread_cancels_pending_approval(create_agent, directory):
    async def stop_and_block(request):
        threading.Thread(target=agent.stop).start()
        await asyncio.sleep(30)

    write_files(directory, {"a.txt": "x"})
    agent = create_agent(delete("a.txt"), "Gone.", confirm=stop_and_block)
    with pytest.raises(RunStopped):
        agent.run("go")
    assert read_texts(directory) == {"a.txt": "x"}


@pytest.mark.parametrize("stop_event", [da.StatusEvent("Making the changes"), da.ChangesEvent])
async def test_stop_after_commit_starts_reports_changes(create_agent, directory, stop_event):
    agent = create_agent(write("a.txt"), "Done.")
    async for event in agent.astream("go"):
        if stop_event in (event, type(event)):
            agent.stop()
    assert isinstance(event, da.FinalAnswerEvent) and read_texts(directory) == {"a.txt": "x"}


def test_model_error_keeps_chat_history(create_agent):
    agent = create_agent(ModelError("It broke."), "Fine.")
    assert list(agent.stream("first"))[-1] == da.ErrorEvent("It broke.")
    agent.run("second")
    assert any("first" in message.content for message in agent.model.prompts[-1].messages)


@pytest.mark.parametrize(
    ("invalid_call", "expected"),
    [
        (call("fly"), "There is no tool fly"),
        (call("read_file"), "path: Field required"),
        (call("read_file", path="notes.txt"), "Did you mean notes.md?"),
        (call("read_file", path="../x"), "outside the folder"),
    ],
)
def test_failed_call_returns_error_to_model(create_agent, directory, invalid_call, expected):
    write_files(directory, {"notes.md": ""})
    agent = create_agent(invalid_call, "Sorry.")
    assert agent.run("go") == "Sorry." and expected in agent.model.last_result


def test_tool_schema_is_derived_from_function_signature(create_agent):
    class Place(BaseModel):
        town: str

    @tool
    def weather(place: Place, unit: Literal["C", "F"] = "C", days: int | None = None) -> dict:
        """Look up the weather.

        Args:
            unit: The scale.
        """
        return {"town": place.town, "days": days}

    assert weather.schema["function"]["parameters"] == {
        "type": "object",
        "required": ["place"],
        "properties": {
            "place": {"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]},
            "unit": {"type": "string", "enum": ["C", "F"], "description": "The scale. Default: 'C'."},
            "days": {"type": "integer"},
        },
    }
    agent = create_agent(call("weather", place={"town": "Oslo"}, days="2"), "Cold.", tools=[weather])
    (receipt,) = [event.receipt for event in agent.stream("go") if isinstance(event, da.ChangesEvent)]
    assert json.loads(agent.model.last_result) == {"town": "Oslo", "days": 2}
    assert receipt.outside == ("Used weather",)
    assert "weather" not in create_agent().tools


def test_only_listed_and_registered_tools_are_callable(create_agent, directory, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    da.register_tool(len)
    assert "len" in create_agent().tools
    agent = create_agent(
        write("a.txt"), call("run_script", code="open('b.txt', 'w').write('x')"), "No.", tools=["read_file"]
    )
    agent.run("go")
    assert read_texts(directory) == {}
    toolless_agent = create_agent("Hi.", tools=[])
    assert toolless_agent.run("hi") == "Hi." and toolless_agent.model.prompts[0].tools == []
    with pytest.raises(ValueError, match="Unknown tool 'nope'"):
        create_agent(tools=["nope"])


def test_audit_log_records_each_step_without_content(create_agent, directory, home):
    write_files(directory, {"a.txt": "old-secret"})
    create_agent(
        call("read_file", path="a.txt"), write("a.txt", "new-secret"), "ok", confirm=lambda _: True, name="clerk"
    ).run("go")
    log = next((home / "logs").glob("audit_*.jsonl")).read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["event"] for line in lines] == ["call", "result", "call", "result", "confirmation", "landed"]
    assert "secret" not in log and lines[2]["args"]["content"]["bytes"] == 10 and lines[0]["agent"] == "clerk"


def test_package_import_loads_no_heavy_libraries():
    code = "import sys, desktop_agent; print({'PySide6', 'litellm', 'httpx', 'pydantic', 'ollama'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
