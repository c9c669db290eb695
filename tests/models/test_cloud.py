import itertools
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import desktop_agent as da
from desktop_agent import AgentError, RunStopped, config
from desktop_agent.models.cloud import providers
from desktop_agent.models.cloud.reply_builder import ReplyBuilder
from tests.support import fake_ollama
from tests.support.fake_cloud import (
    build_anthropic_reply,
    build_delta,
    build_gemini_reply,
    build_openai_reply,
    build_responses_reply,
    build_text_reply,
    call_pieces,
)
from tests.support.fake_ollama import LoopbackServer
from tests.support.trees import ScriptedApprover, block, read_texts, write_files

WRITE = {"path": "hi.txt", "content": "hi"}
GEMINI = "gemini/gemini-flash-latest"
ROUTES = {
    "openai/gpt-4o": ("/v1/chat/completions", "authorization"),
    "openai/gpt-5.4-mini": ("/v1/responses", "authorization"),
    "anthropic/claude-haiku-4-5": ("/v1/messages", "x-api-key"),
    GEMINI: ("/v1/models/gemini-flash-latest:streamGenerateContent", "x-goog-api-key"),
    "azure/gpt-4o": ("/deployments/gpt-4o/chat/completions", "api-key"),
    "groq/openai/gpt-oss-120b": ("/v1/chat/completions", "authorization"),
    "together_ai/zai-org/GLM-5.3": ("/v1/chat/completions", "authorization"),
    "openrouter/acme/chat:free": ("/v1/chat/completions", "authorization"),
}


def get_last_headers(server):
    return {name.lower(): value for name, value in server.requests[-1][2].items()}


def get_notices(events):
    return [event.content for event in events if isinstance(event, da.StatusEvent) and event.kind == "notice"]


@pytest.mark.parametrize("model", ROUTES)
def test_provider_completes_task_with_own_key_and_address(remote_providers, chat, directory, monkeypatch, model):
    prefix = model.partition("/")[0]
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_API_BASE", "GROQ_API_BASE", "OLLAMA_HOST"):
        monkeypatch.setenv(name, "http://elsewhere.invalid")
    path, header = ROUTES[model]
    remote_providers.replies = {
        "/v1/responses": [build_responses_reply(call=("write_file", WRITE)), build_responses_reply("Done")],
        "/v1/messages": [build_anthropic_reply(call=("write_file", WRITE)), build_anthropic_reply("Done")],
        ROUTES[GEMINI][0]: [
            build_gemini_reply({"functionCall": {"name": "write_file", "args": WRITE}}),
            build_gemini_reply({"text": "Done"}),
        ],
    }.get(
        path, [build_openai_reply(*call_pieces("write_file", WRITE)), build_text_reply("Do", "ne")]
    )  # an early call, then `stop`
    agent = chat(model, tools=None)
    events = list(agent.stream("go"))
    assert events[-1] == da.FinalAnswerEvent("Done") and read_texts(directory) == {"hi.txt": "hi"}
    assert all(url.startswith(f"http://{prefix.replace('_', '-')}.invalid") for url, *_ in remote_providers.requests)
    assert all(path in url for url, body, _ in remote_providers.requests if body)
    assert get_last_headers(remote_providers)[header].endswith(f"key-of-{prefix}") and "Wrote hi.txt" in json.dumps(
        remote_providers.chats[1]
    )
    assert (agent.usage.input_tokens, agent.usage.output_tokens) == (2000, 200)
    assert (agent.usage.cost > 0) == (prefix != "openrouter")


def test_cost_uses_list_price_or_reported_cost(remote_providers, chat):
    agent = chat("gpt-4o")
    agent.run("hi")
    assert agent.usage.cost == pytest.approx(1000 * 2.5e-6 + 100 * 10e-6)
    remote_providers.replies = [build_text_reply("ok")]
    remote_providers.replies[0][-2]["usage"] = remote_providers.replies[0][-2]["usage"] | {"cost": 0.25}
    agent = chat("openrouter/acme/chat")
    agent.run("hi")
    assert agent.usage.cost == 0.25


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5.4-mini", "groq/llama-3.1-8b-instant"])
def test_reply_without_usage_downloads_no_tokenizer(remote_providers, chat, model):
    remote_providers.replies = [[build_delta(content="Hello there"), build_delta("stop"), b"data: [DONE]\n\n"]]
    agent = chat(model, tools=[])
    assert agent.run("hi") == "Hello there" and len(remote_providers.chats) == 1


def test_signed_thinking_is_streamed_and_replayed_to_same_model_only(remote_providers, chat):
    remote_providers.replies = [
        build_anthropic_reply(thinking=["Let me ", "write"], call=("write_file", WRITE)),
        build_anthropic_reply("Done"),
    ]
    agent = chat("claude-haiku-4-5")
    thinking = [event.content for event in agent.stream("go") if isinstance(event, da.ThinkingEvent)]
    assert thinking == ["Let me ", "write"] and remote_providers.chats[0]["thinking"]["type"] == "enabled"
    chat("claude-haiku-4-5", session=agent.session.id).run("again")
    for request in remote_providers.chats[1:]:
        assert request["messages"][1]["content"][0] == {
            "type": "thinking",
            "thinking": "Let me write",
            "signature": "SIG",
        }
    remote_providers.replies = [build_text_reply("ok")]
    chat("gpt-4o", session=agent.session.id).run("and you")
    assert "SIG" not in json.dumps(remote_providers.chats[-1])


def test_gemini_signature_is_replayed_and_long_id_is_not_sent_to_openai(remote_providers, chat):
    signed = {"functionCall": {"name": "write_file", "args": WRITE}, "thoughtSignature": "U0lH" * 30}
    remote_providers.replies = [
        build_gemini_reply(signed),
        build_gemini_reply({"text": "Done"}),
        build_text_reply("ok"),
    ]
    agent = chat(GEMINI)
    agent.run("go")
    assert remote_providers.chats[1]["contents"][1]["parts"][0]["thoughtSignature"] == "U0lH" * 30
    chat("gpt-4o", session=agent.session.id).run("and you")
    message_sent, result = remote_providers.chats[2]["messages"][2:4]
    assert (
        len(message_sent["tool_calls"][0]["id"]) <= 40 and result["tool_call_id"] == message_sent["tool_calls"][0]["id"]
    )


@given(st.lists(st.dictionaries(st.text(max_size=5), st.text()), max_size=4), st.integers(1, 9), st.booleans())
def test_tool_call_fragments_are_reassembled_for_any_split(calls, size, numbered):
    parts = ReplyBuilder(print)
    for number, args in enumerate(calls):
        for chunk in call_pieces(f"tool{number}", args, number * numbered, f"id{number}", size):
            parts.add_chunk(chunk)
    assert [(call.id, call.name, json.loads(call.arguments)) for call in parts.calls] == [
        (f"id{number}", f"tool{number}", args) for number, args in enumerate(calls)
    ]


FAULTS = {
    "wrong key": ((401, "Incorrect API key provided: key-of-openai"), 1, "did not accept the key"),
    "no credit": ((429, "You exceeded your current quota"), 1, "no credit left"),
    "no model": ((404, "no such model"), 1, "no model called gpt-4o"),
    "refused": ((400, "Bad thing from key-of-openai"), 1, "refused the request: Bad thing from …"),
    "rate limit": ((429, "slow down", ("Retry-After", "0")), 3, "limiting how fast"),
    "long rate limit": ((429, "slow down", ("Retry-After", "600")), 1, "in 10 minutes"),
    "fault": ((503, "overloaded"), 3, "had a fault: overloaded"),
    "cut": (call_pieces("write_file", WRITE), 3, "cut short"),
    "withheld": (
        build_openai_reply(*call_pieces("write_file", WRITE), finish="content_filter"),
        1,
        "withheld the reply",
    ),
    "too long": (build_openai_reply(*call_pieces("write_file", WRITE), finish="length"), 3, "without end"),
    "endless": (
        lambda: itertools.cycle([build_delta(content="Next I will "), build_delta(content="save the list. " * 9)]),
        3,
        "without end",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_failure_is_reported_after_bounded_retries_and_chat_continues(remote_providers, chat, directory, caplog, fault):
    failing_reply, attempt_count, expected_message = FAULTS[fault]
    remote_providers.replies = [failing_reply]
    agent = chat("gpt-4o")
    *_, terminal_event = agent.stream("go")
    assert expected_message in terminal_event.message and "key-of" not in terminal_event.message + caplog.text
    assert terminal_event.missing == ("key" if fault == "wrong key" else None)
    assert len(remote_providers.chats) == attempt_count and read_texts(directory) == {}
    remote_providers.replies = [build_text_reply("Fine.")]
    assert agent.run("again") == "Fine."


@pytest.mark.parametrize(
    ("model", "failure", "attempt_count", "sentence"),
    [
        ("claude-haiku-4-5", (401, "invalid x-api-key"), 1, "did not accept the key"),
        ("claude-haiku-4-5", (429, "slow down", ("Retry-After", "600")), 1, "in 10 minutes"),
        ("claude-haiku-4-5", build_anthropic_reply(call=("write_file", WRITE))[:-2], 3, "cut short"),
        ("gpt-5.4-mini", build_responses_reply(call=("write_file", WRITE))[:-1], 3, "cut short"),
        ("gpt-5.4-mini", (401, "wrong"), 1, "did not accept the key"),
        (GEMINI, (400, "API key not valid. Please pass a valid API key."), 1, "did not accept the key"),
        (GEMINI, (429, "You exceeded your current quota", ("Retry-After", "600")), 1, "in 10 minutes"),
        ("groq/x", (401, "Invalid API Key"), 1, "did not accept the key"),
        ("azure/x", (429, "slow down", ("Retry-After", "600")), 1, "in 10 minutes"),
    ],
)
def test_failure_messages_match_across_protocols(
    remote_providers, chat, directory, model, failure, attempt_count, sentence
):
    remote_providers.replies = [failure]
    with pytest.raises(AgentError, match=sentence):
        chat(model).run("go")
    assert len(remote_providers.chats) == attempt_count and read_texts(directory) == {}


def test_unreachable_server_error_names_host(chat):
    with LoopbackServer() as stopped_server:
        pass
    with pytest.raises(AgentError, match=f"{stopped_server.host} does not answer"):
        chat("openai/x", base_url=stopped_server.host).run("go")


def test_unsupported_tools_fall_back_to_scripts_and_full_context_is_compacted(remote_providers, chat, directory):
    full = 400, "This model's maximum context length is 4097 tokens."
    remote_providers.replies = [
        full,
        (400, "chat does not support tools"),
        build_text_reply(block("write('hi.txt', 'hi')")),
    ]
    chat("openrouter/acme/chat").run("go")
    assert read_texts(directory) == {"hi.txt": "hi"} and "tools" not in remote_providers.chats[-1]


@pytest.mark.parametrize("route", ["proxy", "direct"])
def test_stop_closes_connection(remote_providers, chat, route):
    disconnected = threading.Event()

    def stream_forever():
        try:
            yield build_delta(content="Well")
            agent.stop()
            while not remote_providers.closing.wait(0.01):
                yield b": still thinking\n\n"
        finally:
            disconnected.set()

    remote_providers.replies = [stream_forever]
    agent = chat("gpt-4o", base_url=remote_providers.url if route == "direct" else None)
    with pytest.raises(RunStopped):
        agent.run("go")
    assert disconnected.wait(30)


@pytest.mark.parametrize(
    "model", ["openai/x", "anthropic/x", "lm_studio/x", "hosted_vllm/x", "together_ai/x", "azure/x"]
)
def test_local_server_bypasses_proxy_and_gets_no_saved_key(remote_providers, chat, model):
    with type(remote_providers)() as local:
        local.replies = [build_anthropic_reply("ok") if "anthropic" in model else build_text_reply("ok")]
        events = list(chat(model, base_url=local.url).stream("hi"))
    assert events[-1].content == "ok" and remote_providers.requests == [] and not get_notices(events)
    assert "key-of" not in json.dumps(local.requests)


def test_agents_with_different_keys_coexist(remote_providers, chat):
    agents = {key: chat("gpt-4o", api_key=key) for key in ("first-key", "second-key")}
    for key in [*agents, *agents]:
        agents[key].run("hi")
        assert get_last_headers(remote_providers)["authorization"] == f"Bearer {key}"


def test_added_server_gets_own_key_or_none(cloud, chat, memory_keyring, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    server = providers.add_server("LM Studio", cloud.host)
    assert (
        providers.verify_provider(server)
        == ["lm-studio/chat-a", "lm-studio/chat-b"]
        == list(providers.list_providers()[-1].models)
    )
    assert chat("lm-studio/chat-a:q4").run("hi") == "ok" and cloud.chats[0]["model"] == "chat-a:q4"
    assert "for-openai" not in json.dumps(cloud.requests)
    server.save_key("for-studio")
    chat("lm-studio/chat-a").run("hi")
    assert get_last_headers(cloud)["authorization"] == "Bearer for-studio"
    assert providers.add_server("LM Studio", "elsewhere.invalid").get_key() is None
    providers.remove_server(server)
    assert memory_keyring == {} and [item.prefix for item in providers.list_providers() if item.is_user_server] == [
        "lm-studio-2"
    ]


def test_chat_switches_between_ollama_and_cloud_after_consent(remote_providers, ollama, chat, directory):
    write_files(directory, {"secret.txt": "tulip"})
    ollama.replies = [
        fake_ollama.make_call_chunks("read_file", {"path": "secret.txt"}),
        fake_ollama.make_text_chunks("A flower"),
    ]
    local = chat("big:8b", ask_with=ScriptedApprover())
    local.run("What is it?")
    approver = ScriptedApprover(False, True)
    cloud_agent = chat("gpt-4o", session=local.session.id, ask_with=approver)
    with pytest.raises(RunStopped, match="Nothing was sent to OpenAI"):
        cloud_agent.run("Save it")
    assert remote_providers.requests == [] and str(directory) in approver.requests[0].commands[0]
    assert "this chat so far" in approver.requests[0].commands[0] and "OpenAI" in approver.requests[0].act
    remote_providers.replies = [build_openai_reply(*call_pieces("write_file", WRITE)), build_text_reply("Saved")]
    assert cloud_agent.run("Save it") == "Saved" and cloud_agent.run("Thanks") and len(approver.requests) == 2
    message_sent, result = remote_providers.chats[0]["messages"][2:4]
    assert (result["content"], result["tool_call_id"]) == ("tulip", message_sent["tool_calls"][0]["id"])
    local.run("What did you save?")
    assert [m["tool_calls"][0]["function"]["arguments"] for m in ollama.chats[-1]["messages"] if "tool_calls" in m][
        1
    ] == WRITE
    approver = ScriptedApprover(True)
    chat("gpt-4o", session=local.session.id, ask_with=approver).run("And now?")
    assert (
        "this chat so far" in approver.requests[0].commands[0]
        and str(directory) not in approver.requests[0].commands[0]
    )


async def test_consent_is_remembered_per_directory_and_provider(remote_providers, ollama, chat, directory, tmp_path):
    ollama.add("far:120b", "120B", remote_host="https://ollama.com")
    ollama.replies = [fake_ollama.make_text_chunks("ok")]
    (tmp_path / "other").mkdir()

    async def count_consent_requests(model, extra_directory=None):
        agent = chat(model, ask_with=(approver := ScriptedApprover(True)))
        if extra_directory:
            agent.add_folder(extra_directory)
        sent = len(remote_providers.requests) + sum(path == "/api/chat" for path, *_ in ollama.requests)
        await agent.warm()
        assert sent == len(remote_providers.requests) + sum(path == "/api/chat" for path, *_ in ollama.requests)
        await agent.arun("hi")
        await agent.arun("again")
        return len(approver.requests)

    assert [
        await count_consent_requests(model) for model in ("gpt-4o", "gpt-4o-mini", "groq/x", "far:120b", "far:120b")
    ] == [
        1,
        0,
        1,
        1,
        0,
    ]
    assert await count_consent_requests("gpt-4o", tmp_path / "other") == 1
    config.save_settings(shared_folders={})
    assert await count_consent_requests("gpt-4o") == 1


def test_library_caller_gets_one_notice_and_no_prompt(remote_providers, chat, directory):
    agent = chat("gpt-4o", confirm=(approver := ScriptedApprover()))
    (notice,) = get_notices(agent.stream("hi"))
    assert "OpenAI" in notice and str(directory) in notice and not approver.requests
    assert not get_notices(agent.stream("again")) and "in the cloud, at OpenAI" in agent.where_does_it_run()


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        ("gpt-4o", "OPENAI_API_KEY"),
        ("o3-mini", "OPENAI_API_KEY"),
        ("claude-haiku-4-5", "ANTHROPIC_API_KEY"),
        ("gemini/gemini-2.0-flash", "GOOGLE_API_KEY"),
        ("azure/mine", "AZURE_API_BASE"),
        ("mistral/mistral-large-latest", "MISTRAL_API_KEY"),
        ("acme/thing", "not a known provider. For an Ollama model write ollama/acme/thing"),
    ],
)
def test_missing_configuration_error_names_remedy(chat, model, remedy):
    with pytest.raises(AgentError, match=remedy):
        chat(model).run("go")
