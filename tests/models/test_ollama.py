import itertools
import json
import time

import pytest

import desktop_agent as da
from desktop_agent import Agent, AgentError, SetupError
from desktop_agent.models.urls import parse_ollama_url
from tests.support.fake_ollama import DONE, LoopbackServer, make_call_chunks, make_text_chunks
from tests.support.trees import ScriptedApprover, block, read_texts, write_files

WRITE = {"path": "hi.txt", "content": "hi"}


@pytest.fixture
def make_agent(ollama, directory):
    def make(*replies, **keywords):
        ollama.replies = list(replies)
        return Agent(**{"workspace": directory, "confirm": False} | keywords)

    return make


def test_request_disables_truncation_and_context_shift(make_agent, ollama):
    agent = make_agent([{"message": {"thinking": "Hm"}}, *make_text_chunks("a\u2028", "b")])
    events = list(agent.stream("hi"))
    (request,) = ollama.chats
    assert (request["truncate"], request["shift"], request["model"]) == (False, False, "big:8b:local")
    assert request["options"]["num_ctx"] >= 8192 and "format" not in request and "$ref" not in json.dumps(request)
    assert da.ThinkingEvent("Hm") in events and events[-1].content == "a\u2028b"
    assert (agent.usage.input_tokens, agent.usage.output_tokens) == (10, 3)


def test_call_in_early_chunk_runs_and_result_has_its_id(make_agent, ollama, directory):
    make_agent(make_call_chunks("write_file", WRITE), make_text_chunks("ok")).run("go")
    assistant_message, result = ollama.chats[1]["messages"][-2:]
    assert read_texts(directory) == {"hi.txt": "hi"}
    assert (result["tool_call_id"], result["tool_name"]) == (assistant_message["tool_calls"][0]["id"], "write_file")


@pytest.mark.parametrize("size", ["8B", "3B"])
@pytest.mark.parametrize(
    "pieces",
    [
        ["<tool_", 'call>{"name": "write_file", "arguments": {"path": "hi.txt",', ' "content": "hi"}}</tool_call>'],
        ["```", 'json\n{"name": "write_file", "parameters": {"path": "hi.txt", "content": "hi",}}\n```'],
        ["[", '{"name": "write_file", "arguments": {"path": "hi.txt", "content": "hi"}}]'],
    ],
)
def test_call_in_content_runs_once_and_is_hidden(make_agent, ollama, directory, pieces, size):
    ollama.add("big:8b", size)
    write_files(directory, {"hi.txt": "old"})
    asker = ScriptedApprover(True)
    events = list(make_agent(make_text_chunks(*pieces), make_text_chunks("ok"), confirm=asker).stream("go"))
    assert read_texts(directory) == {"hi.txt": "hi"} and len(asker.requests) == 1
    assert sum(isinstance(e, da.ToolCallEvent) for e in events) == 1
    assert "".join(e.content for e in events if isinstance(e, da.TextEvent)) == "ok"


def test_string_arguments_are_decoded(make_agent, ollama, directory):
    make_agent(
        make_call_chunks("write_file", "{oops"),
        make_call_chunks("write_file", json.dumps(WRITE)),
        make_text_chunks("ok"),
    ).run("go")
    assert "not a JSON object" in ollama.chats[1]["messages"][-1]["content"]
    assert ollama.chats[2]["messages"][-2]["tool_calls"][0]["function"]["arguments"] == WRITE


FAULTS = {
    "parse": ((500, "error parsing tool call"), "error parsing tool call"),
    "late error": ([{"message": {"content": "Hal"}}, {"error": "runner crashed"}], "runner crashed"),
    "cut": ([{"message": {"content": "Hal"}}], "cut short"),
    "half a line": ([b'{"message": {"con'], "cut short"),
    "empty": (make_text_chunks(""), "empty"),
    "endless": (lambda _: itertools.repeat({"message": {"content": "Next I will save the list. "}}), "without end"),
    "cut-off call": ([make_call_chunks("write_file", WRITE)[0], DONE | {"done_reason": "length"}], "without end"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_reply_is_retried_up_to_limit(make_agent, ollama, directory, fault):
    bad, reason = FAULTS[fault]
    agent = make_agent(bad)
    with pytest.raises(AgentError, match=reason):
        agent.run("go")
    assert len(ollama.chats) == 3 and read_texts(directory) == {}
    ollama.replies = [bad, make_text_chunks("Fine.")]
    assert agent.run("again") == "Fine."


def test_model_without_tool_support_falls_back_to_scripts(make_agent, ollama, directory):
    def reply(request):
        if "tools" in request:
            return 400, "big:8b does not support tools"
        return (
            (500, "cannot parse")
            if "<tool_call>" in json.dumps(request)
            else make_text_chunks(block("write('hi.txt', 'hi')"))
        )

    make_agent(reply).run("go")
    assert read_texts(directory) == {"hi.txt": "hi"}


def test_context_overflow_increases_size_then_compacts(make_agent, ollama):
    full = (400, "the input length exceeds the context length")
    assert make_agent(full, make_text_chunks("ok")).run("go") == "ok"
    assert ollama.chats[1]["options"]["num_ctx"] > ollama.chats[0]["options"]["num_ctx"]
    with pytest.raises(AgentError, match="does not fit"):
        make_agent(full, context_size=4096).run("go")


def test_long_request_increases_context_or_raises(make_agent, ollama):
    make_agent(make_text_chunks("ok")).run("word " * 12_000)
    assert ollama.chats[0]["options"]["num_ctx"] >= 16384
    ollama.add("big:8b", "8B", context=2048)
    with pytest.raises(AgentError, match="does not fit in the 2,048 tokens"):
        make_agent(make_text_chunks("ok")).run("word " * 6000)


def test_compaction_truncates_oldest_results_first(make_agent, ollama, directory):
    write_files(directory, {f"{n}.txt": f"invoice {n} " * 400 for n in range(10)})
    make_agent(
        *(make_call_chunks("read_file", {"path": f"{n}.txt"}) for n in range(10)),
        make_text_chunks("ok"),
        context_size=8192,
    ).run("Sum the invoices")
    messages = ollama.chats[-1]["messages"]
    results = [m["content"] for m in messages if m["role"] == "tool"]
    assert messages[0] == ollama.chats[0]["messages"][0] and messages[1]["content"].endswith("Sum the invoices")
    assert len(results) == 10 and "cut" in results[0] and "cut" not in results[-1]


def test_long_chat_is_summarized(create_agent):
    chat = create_agent(*(f"Answer {n} " + "blah " * 60 for n in range(40)), context=4096, tools=[])
    for n in range(40):
        chat.run(f"Question {n}")
    messages = chat.model.prompts[-1].messages
    assert (
        "in short" in messages[1].content
        and "Question 0" in messages[1].content
        and messages[-1].content == "Question 39"
    )


async def test_silent_model_is_cancellable_and_times_out(make_agent, ollama):
    def silent(_):
        agent.stop()
        ollama.closing.wait(20)
        return []

    agent = make_agent(silent)
    started = time.monotonic()
    events = [event async for event in agent.astream("go")]
    assert (
        da.StatusEvent("Loading the model") in events
        and events[-1].reason == "user"
        and time.monotonic() - started < 10
    )
    with pytest.raises(AgentError, match="reply_timeout"):
        await make_agent(silent, reply_timeout=2).arun("go")
    assert len(ollama.chats) == 2


async def test_default_model_is_largest_local_model_that_fits(make_agent, ollama):
    ollama.add("huge:400b", "400B", size=9e12)
    ollama.add("far:120b", "120B", remote_host="https://ollama.com")
    ollama.add("embed:9b", "9B", capabilities=["embedding"])
    ollama.add("a-plain:8b", "8.0B", capabilities=["completion"])
    assert (await make_agent().prepare()).name == "big:8b"
    assert (await make_agent(model="far:120b").prepare()).location == "in Ollama's cloud"


@pytest.mark.parametrize("model", ["absent:1b", "gpt-oss", "owner/absent:1b", "hf.co/owner/absent"])
def test_missing_model_error_includes_setup_command(make_agent, model):
    with pytest.raises(AgentError, match=f"--setup --model ollama/{model}"):
        make_agent(model=model).run("go")


async def test_server_below_minimum_version_is_rejected(make_agent, ollama):
    ollama.version = "0.9.0"
    with pytest.raises(SetupError, match="too old"):
        await make_agent().prepare()


def test_loopback_server_bypasses_proxy(make_agent, ollama, monkeypatch):
    with LoopbackServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.host}")
        monkeypatch.setenv("OLLAMA_HOST", f"0.0.0.0:{ollama.server_port}")
        assert make_agent(make_text_chunks("ok")).run("go") == "ok" and proxy.requests == []


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("http://box", "http://box:80"),
        ("https://box/llm/", "https://box:443/llm"),
        (":1234", "http://127.0.0.1:1234"),
        ("[::]:5", "http://[::1]:5"),
        ("::", "http://[::1]:11434"),
    ],
)
def test_ollama_url_parses_host_variable_forms(host, url):
    assert parse_ollama_url(host) == url
